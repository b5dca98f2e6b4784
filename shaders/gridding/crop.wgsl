// Cuts the slices out of their transformed grids, undoes the kernel's taper, and masks.

// For each row or column of the whole slice: its gain, and the first column that the mask keeps.
@group(0) @binding(5) var<storage, read> table: array<vec2<f32>>;

fn compute(slice: u32, row: u32, column: u32) -> f32 {
    let x = LEFT + column;
    let y = TOP + row;
    let first = u32(table[y].y);
    return select(0.0, value_at(slice, y, x) * table[x].x * table[y].x, x >= first && x < SIZE - first);
}
