// Picks rows out of frames.

// The source's row for each row of the result.
@group(0) @binding(5) var<storage, read> slots: array<u32>;

fn compute(frame: u32, row: u32, column: u32) -> f32 {
    return value_at(frame, slots[row], column);
}
