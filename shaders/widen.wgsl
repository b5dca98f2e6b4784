// Extends each row of a half acquisition with zeros, and weighs its columns.

@group(0) @binding(5) var<storage, read> weights: array<f32>;

fn compute(frame: u32, row: u32, column: u32) -> f32 {
    let detector = column - FIRST;
    if detector >= SOURCE_COLUMNS {
        return 0.0;
    }
    return weights[detector] * value_at(frame, row, detector);
}
