// Gathers straight from the buffer. Neighbouring threads have neighbouring slices.

fn fetch(at: u32) -> f32 {
    return source[at];
}

// Off the band, the zeros after it are read.
fn bounded(row: i32) -> u32 {
    return min(u32(row), args.rows + TAPS);
}

fn run(group: u32, thread: u32) {
    let own = corner(group) + within(thread);
    for (var k = 0u; k < RUN; k++) { // unroll
        sums[k] = 0.0;
    }
    let voxel = coordinates(own);
    for (var angle = 0u; angle < select(0u, args.views, is_kept(own)); angle++) {
        let view = views[args.first_view + angle];
        let near = footprint(view, voxel);
        for (var column = max(ceil(near.x), 0.0); column <= min(near.z, f32(COLUMNS - 1u)); column += 1.0) {
            let start = (angle * COLUMNS + u32(to_integer(column))) * (args.rows + 2u * TAPS);
            add_column(meet(view, to_integer(column), voxel), start, args.first_row - i32(TAPS));
        }
    }
    store_run(own);
}
