// The source is whole frames, as (views, ROWS, COLUMNS).

fn find_tile(group: u32) -> vec3<u32> {
    let layer = written_slices().x / RUN + group / (TILES_X * TILES_Y);
    return vec3(group % TILES_X * TILE_X, group / TILES_X % TILES_Y * TILE_Y, layer * RUN);
}

// Zero beyond the column and the row `last`. The first and the last row stand for one more each.
fn sample_at(view: u32, pixel: vec2<i32>, last: vec2<i32>) -> Sample {
    let first_row = placement.first_row;
    let rows = placement.rows;
    let end = clamp(last.y + 2 - first_row, 0, rows + 2);
    let limit = select(0u, u32(end), pixel.x <= last.x && u32(pixel.x) < COLUMNS);
    let at = view * ROWS * COLUMNS + u32(pixel.x);
    let row = pixel.y - first_row;
    var value = Sample();
    if u32(row + 1) < limit {
        value = source[at + u32(clamp(row, 0, rows - 1)) * COLUMNS];
    }
    return value;
}
