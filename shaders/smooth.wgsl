// Convolves with a triangle of TAPS values: down the columns if DOWN, where the source has the
// margins, and else along the rows, whose ends are repeated.

@group(0) @binding(5) var<storage, read> weights: array<f32>;

fn compute(frame: u32, row: u32, column: u32) -> f32 {
    var sum = 0.0;
    for (var tap = 0u; tap < TAPS; tap++) {
        let beside = min(max(column + tap, TAPS / 2u) - TAPS / 2u, COLUMNS - 1u);
        sum += weights[tap] * value_at(frame, select(row, row + tap, DOWN), select(beside, column, DOWN));
    }
    return sum;
}
