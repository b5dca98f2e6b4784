// Multiplies each voxel by the first number, and adds the second.

@group(0) @binding(5) var<storage, read> numbers: array<f32>;

fn compute(slice: u32, row: u32, column: u32) -> f32 {
    return value_at(slice, row, column) * numbers[0] + numbers[1];
}
