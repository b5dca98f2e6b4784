// For an upright axis: keeps in workgroup memory the window of each view that the tile's shadow
// falls on. A device's own bounds check on a buffer would cost more than a tap's arithmetic.

var<workgroup> cache: array<f32, WINDOW_COLUMNS * PITCH>;

fn fetch(at: u32) -> f32 {
    return cache[at];
}

// The host makes the window large enough.
fn bounded(row: i32) -> u32 {
    return u32(row);
}

fn fill(angle: u32, first: vec2<i32>, thread: u32) {
    for (var turn = 0u; turn < FILLS; turn++) { // unroll
        let at = turn * THREADS + thread;
        let column = u32(first.x) + at / PITCH;
        let row = u32(first.y - args.first_row) + at % PITCH;
        var value = 0.0;
        if column < COLUMNS && row < args.rows {
            value = source[(angle * COLUMNS + column) * (args.rows + 2u * TAPS) + TAPS + row];
        }
        if at < WINDOW_COLUMNS * PITCH {
            cache[at] = value;
        }
    }
}

fn run(group: u32, thread: u32) {
    let own = corner(group) + within(thread);
    for (var k = 0u; k < RUN; k++) { // unroll
        sums[k] = 0.0;
    }
    let voxel = coordinates(own);
    let kept = is_kept(own);
    let middle = coordinates(corner(group)) + 0.5 * vec3(f32(TILE_X - 1u), f32(TILE_Y - 1u), f32(RUN - 1u));
    // Every thread makes every turn: Mesa's OpenGL loses those that leave a loop before a barrier.
    for (var angle = 0u; angle < args.views; angle++) {
        let view = views[args.first_view + angle];
        let around = footprint(view, middle);
        let center = vec2<i32>(clamp(floor(0.5 * (around.xy + around.zw)), vec2(-1e6), vec2(1e6)));
        let first = center - vec2(i32(WINDOW_COLUMNS / 2u), i32(PITCH / 2u));
        let is_seen = first.y + i32(PITCH) > args.first_row && first.y < args.first_row + i32(args.rows);
        workgroupBarrier();
        if is_seen {
            fill(angle, first, thread);
        }
        workgroupBarrier();
        let near = footprint(view, voxel);
        for (var tap = 0u; tap < COLUMN_TAPS; tap++) {
            let column = to_integer(ceil(near.x)) + i32(tap);
            if kept && is_seen && ceil(near.x) + f32(tap) <= near.z {
                add_column(view, column, u32(column - first.x) * PITCH, first.y, voxel);
            }
        }
    }
    store_run(own);
}
