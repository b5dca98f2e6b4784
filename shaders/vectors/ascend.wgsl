// Adds the operand's gradient to a field of vectors, and shortens those that pass the limit.
// The result is the field's part along x.

@group(0) @binding(5) var<storage, read> after: array<f32>;
@group(0) @binding(6) var<storage, read_write> along_y: array<f32>;
@group(0) @binding(7) var<storage, read_write> along_z: array<f32>;

fn visit(plane: u32, within: u32, at: u32) -> f32 {
    var next = vec3(operand[at]);
    if within % args.size + 1u < args.size {
        next.x = operand[at + 1u];
    }
    if within + args.size < args.plane_len {
        next.y = operand[at + args.size];
    }
    if plane + 1u < args.planes {
        next.z = operand[at + args.plane_len];
    } else if args.continues != 0u {
        next.z = after[args.beyond + within];
    }
    var field = vec3(result[at], along_y[at], along_z[at]) + args.step * (next - operand[at]);
    field *= args.limit / max(length(field), args.limit);
    result[at] = field.x;
    along_y[at] = field.y;
    along_z[at] = field.z;
    return 0.0;
}
