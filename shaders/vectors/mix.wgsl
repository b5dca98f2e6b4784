// A weighted sum of the result and the operand.

// The two weights, for each plane.
@group(0) @binding(5) var<storage, read> weights: array<vec2<f32>>;

fn visit(plane: u32, within: u32, at: u32) -> f32 {
    let sum = weights[plane].x * result[at] + weights[plane].y * operand[at];
    result[at] = select(sum, args.limit, sum < args.limit);
    return 0.0;
}
