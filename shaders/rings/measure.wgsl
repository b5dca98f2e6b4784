// For each segment of angles, the median of the second difference across columns. Then for each,
// the mean.

// The angles that each segment takes.
@group(0) @binding(5) var<storage, read> angles: array<u32>;

fn mean(segment: u32, row: u32, column: u32) -> f32 {
    let first = segment * ANGLES / SEGMENTS;
    let end = (segment + 1u) * ANGLES / SEGMENTS;
    var sum = 0.0;
    for (var angle = first; angle < end; angle++) {
        sum += value_at(angle, row, column);
    }
    return sum / f32(end - first);
}

fn compute(segment: u32, row: u32, column: u32) -> f32 {
    if segment >= SEGMENTS {
        return mean(segment - SEGMENTS, row, column);
    }
    if column == 0u || column + 1u == COLUMNS {
        return 0.0;
    }
    var sorted: array<f32, TAKEN>;
    for (var count = 0u; count < TAKEN; count++) {
        let angle = angles[segment * TAKEN + count];
        let sides = value_at(angle, row, column - 1u) + value_at(angle, row, column + 1u);
        var value = sides - 2.0 * value_at(angle, row, column);
        // An insertion with no branch, which keeps the array in registers.
        for (var k = 0u; k < TAKEN; k++) { // unroll
            let held = select(3e38, sorted[k], k < count);
            sorted[k] = min(held, value);
            value = max(held, value);
        }
    }
    return 0.5 * (sorted[(TAKEN - 1u) / 2u] + sorted[TAKEN / 2u]);
}
