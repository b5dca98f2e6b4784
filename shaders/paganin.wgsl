// The three steps of phase retrieval around its two transforms.

// The filter's damping for each row of the spectrum, then for each column.
@group(0) @binding(5) var<storage, read> damping: array<f32>;

// The transform is circular, so the far half of the padding lies before the first pixel.
fn edge_padded(index: u32, len: u32, padded: u32) -> u32 {
    return select(0u, min(index, len - 1u), index < (len + padded) / 2u);
}

fn compute(frame: u32, row: u32, column: u32) -> f32 {
    if STEP == 0u {
        let y = edge_padded(row, SOURCE_ROWS, ROWS);
        return exp(min(-value_at(frame, y, edge_padded(column, SOURCE_COLUMNS, COLUMNS)), 40.0));
    }
    if STEP == 1u {
        return value_at(frame, row, column) / (1.0 + damping[row] + damping[ROWS + column / 2u]);
    }
    return -log(max(value_at(frame, row, column), LEAST_TRANSMISSION));
}
