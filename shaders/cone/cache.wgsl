// For one view at a time, keeps in workgroup memory the window of the detector that the tile's
// shadow falls on, with rows innermost. The next window is read while this one is summed.

var<workgroup> cache: array<Sample, WINDOW_COLUMNS * PITCH>;
// For each view: the window's first column and row, and its last. They are NONE if the tile does not take it.
var<workgroup> windows: array<vec4<i32>, MOST_VIEWS>;
var<private> staged: array<Sample, FILLS>;

const NONE = vec4(0, 0, -1, -1);
const ROW_STEP = THREADS / LANES;

// The low bits of this sum are the whole number, and a conversion would cost more.
fn to_index(whole: f32) -> u32 {
    return bitcast<u32>(whole + 8388608.0) & 0xffffu;
}

fn find_window(view: View, corner: vec3<f32>) -> vec4<i32> {
    var low = vec2(3e38);
    var high = vec2(-3e38);
    for (var k = 0u; k < 8u; k++) {
        let far = vec3(k & 1u, (k >> 1u) & 1u, k >> 2u) * vec3(TILE_X - 1u, TILE_Y - 1u, RUN - 1u);
        let seen = homogeneous(view, corner + vec3<f32>(far));
        let place = seen.xy / seen.z + vec2(view.across.w, view.down.w);
        low = min(low, place);
        high = max(high, place);
    }
    let margin = vec2(SLACK, SLACK + f32(SPARE_ROWS));
    return vec4<i32>(vec4(floor(low - margin), floor(high + margin) + 1.0));
}

fn is_taken(index: u32) -> bool {
    return TAKES_ALL || windows[index].z >= windows[index].x;
}

fn stage(index: u32, thread: u32) {
    let window = windows[index];
    let column = window.x + i32(thread % LANES);
    let first = window.y - placement.first_row + i32(thread / LANES);
    // The first and the last row stand for one more each.
    let end = clamp(window.w + 2 - placement.first_row, 0, placement.rows + 2);
    let limit = select(0u, u32(end), column <= window.z && u32(column) < COLUMNS);
    let at = index * ROWS * COLUMNS + u32(column);
    for (var fill = 0u; fill < FILLS; fill++) { // unroll
        let row = first + i32(fill * ROW_STEP);
        staged[fill] = Sample();
        if u32(row + 1) < limit {
            staged[fill] = source[at + u32(clamp(row, 0, placement.rows - 1)) * COLUMNS];
        }
    }
}

fn publish(thread: u32) {
    if thread % LANES < WINDOW_COLUMNS {
        let at = thread % LANES * PITCH + thread / LANES;
        for (var fill = 0u; fill < FILLS; fill++) { // unroll
            cache[at + fill * ROW_STEP] = staged[fill];
        }
    }
}

fn sum_views(corner: vec3<f32>, point: vec3<f32>, thread: u32, wanted: bool) {
    // Every thread makes every turn: Mesa's OpenGL loses those that leave a loop before a barrier.
    for (var first = 0u; first < placement.views; first += THREADS) {
        let index = first + thread;
        if index < placement.views {
            let window = find_window(views[index], corner);
            windows[index] = select(NONE, window, tile_takes(index, window));
        }
    }
    workgroupBarrier();
    stage(0u, thread);
    for (var index = 0u; index < placement.views; index++) {
        if is_taken(index) {
            publish(thread);
        }
        workgroupBarrier();
        let next = min(index + 1u, placement.views - 1u);
        if is_taken(next) {
            stage(next, thread);
        }
        if is_taken(index) {
            let view = views[index];
            let origin = vec2(view.across.w, view.down.w) - vec2<f32>(windows[index].xy);
            sum_view(index, view, homogeneous(view, point), origin);
        }
        workgroupBarrier();
    }
}
