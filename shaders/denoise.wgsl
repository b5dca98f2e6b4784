// A bilateral filter over 27 voxels, with Tukey's biweight. Voxels that are exactly 0 are masked.

// For each result, three slices of the source.
@group(0) @binding(5) var<storage, read> slices: array<u32>;

fn compute(slice: u32, row: u32, column: u32) -> f32 {
    let own = value_at(slices[3u * slice + 1u], row, column);
    if own == 0.0 {
        return 0.0;
    }
    var sum = 0.0;
    var total = 0.0;
    for (var k = 0u; k < NEIGHBOURS; k++) { // unroll
        let y = min(max(row + k / 3u % 3u, 1u) - 1u, ROWS - 1u);
        let x = min(max(column + k % 3u, 1u) - 1u, COLUMNS - 1u);
        let near = value_at(slices[3u * slice + k / 9u], y, x);
        let apart = (near - own) * GAIN;
        let likeness = select(1.0 - apart * apart, 0.0, near == 0.0 || abs(apart) >= 1.0);
        sum += likeness * likeness * (near - own);
        total += likeness * likeness;
    }
    return own + sum / total;
}
