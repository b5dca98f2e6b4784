// Multiplies each ray by its variance, which follows from the attenuation in the operand. Views
// that are held out become zero.

fn visit(plane: u32, within: u32, at: u32) -> f32 {
    let variance = args.least + (1.0 - args.least) * exp(min(args.step * operand[at] - args.limit, 0.0));
    let is_held = args.period > 0u && within / args.size % max(args.period, 1u) == args.period / 2u;
    result[at] *= select(variance, 0.0, is_held);
    return 0.0;
}
