// Keeps in workgroup memory the window of each view that the tile's shadow
// falls on. A device's own bounds check on a buffer would cost more than a tap's arithmetic.
// The next window is read while this one is summed.

var<workgroup> cache: array<f32, WINDOW_COLUMNS * PITCH>;
var<private> staged: array<f32, FILLS>;

fn fetch(at: u32) -> f32 {
    return cache[at];
}

// The host makes the window large enough.
fn bounded(row: i32) -> u32 {
    return u32(row);
}

// Reads this thread's share of a view's window, and returns the window's first column and row.
fn stage(angle: u32, middle: vec3<f32>, thread: u32) -> vec2<i32> {
    let around = footprint(views[args.first_view + angle], middle);
    let center = vec2<i32>(clamp(floor(0.5 * (around.xy + around.zw)), vec2(-1e6), vec2(1e6)));
    let first = center - vec2(i32(WINDOW_COLUMNS / 2u), i32(PITCH / 2u));
    let column = u32(first.x) + thread / PITCH;
    let row = u32(first.y - args.first_row) + thread % PITCH;
    let pitch = args.rows + 2u * TAPS;
    let at = (angle * COLUMNS + column) * pitch + TAPS + row;
    let limit = select(0u, COLUMNS, row < args.rows);
    for (var turn = 0u; turn < FILLS; turn++) { // unroll
        staged[turn] = 0.0;
        if column + turn * (THREADS / PITCH) < limit {
            staged[turn] = source[at + turn * (THREADS / PITCH) * pitch];
        }
    }
    return first;
}

fn publish(thread: u32) {
    let step = THREADS / PITCH * PITCH;
    for (var turn = 0u; turn < FILLS; turn++) { // unroll
        if thread < min(step, WINDOW_COLUMNS * PITCH - turn * step) {
            cache[turn * step + thread] = staged[turn];
        }
    }
}

// Where slices are nearly a row apart, four of them share six rows.
fn add_in_fours(sheaf: Sheaf, start: u32, top: i32) {
    var at = 0u;
    var offset = 0.0;
    var rows = vec3(0.0);
    for (var k = 0u; k < RUN; k++) { // unroll
        if k % 4u == 0u {
            // Where the first would be, were the others exactly a row apart.
            let row = fma(f32(k) + 1.5, sheaf.rows, sheaf.lowest - 1.5);
            at = start + u32(to_integer(round(row)) + (sheaf.level - 1 - top));
            offset = row - round(row);
            rows = vec3(0.0, cache[at], cache[at + 1u]);
        }
        rows = vec3(rows.yz, cache[at + k % 4u + 2u]);
        let past = fma(f32(k % 4u) - 1.5, sheaf.rows - 1.0, offset);
        sums[k] = fma(weight(sheaf, -1.0, past), rows.x, sums[k]);
        sums[k] = fma(weight(sheaf, 0.0, past), rows.y, sums[k]);
        sums[k] = fma(weight(sheaf, 1.0, past), rows.z, sums[k]);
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
    var next = stage(0u, middle, thread);
    // Every thread makes every turn: Mesa's OpenGL loses those that leave a loop before a barrier.
    for (var angle = 0u; angle < args.views; angle++) {
        let first = next;
        workgroupBarrier();
        publish(thread);
        workgroupBarrier();
        next = stage(min(angle + 1u, args.views - 1u), middle, thread);
        let view = views[args.first_view + angle];
        let near = footprint(view, voxel);
        let is_seen = first.y + i32(PITCH) > args.first_row && first.y < args.first_row + i32(args.rows);
        for (var tap = 0u; tap < COLUMN_TAPS; tap++) {
            if kept && is_seen && ceil(near.x) + f32(tap) <= near.z {
                let column = to_integer(ceil(near.x)) + i32(tap);
                let sheaf = meet(view, column, voxel);
                if sheaf.rows > 0.7 && sheaf.rows < 1.2 {
                    add_in_fours(sheaf, u32(column - first.x) * PITCH, first.y);
                } else {
                    add_column(sheaf, u32(column - first.x) * PITCH, first.y);
                }
            }
        }
    }
    store_run(own);
}
