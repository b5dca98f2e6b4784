// Gives even and odd frames each their sign.

@group(0) @binding(5) var<storage, read> signs: array<f32>;

fn compute(frame: u32, row: u32, column: u32) -> f32 {
    return signs[frame % 2u] * value_at(frame, row, column);
}
