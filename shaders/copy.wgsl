// A plain copy: the benchmark's ceiling for the kernels that only move memory.

fn compute(frame: u32, row: u32, column: u32) -> f32 {
    return value_at(frame, row, column);
}
