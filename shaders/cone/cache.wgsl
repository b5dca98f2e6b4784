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

fn is_taken(index: u32) -> bool {
    return TAKES_ALL || windows[index].z >= windows[index].x;
}

fn stage(index: u32, thread: u32) {
    let window = windows[index];
    let first = window.xy + vec2<i32>(vec2(thread % LANES, thread / LANES));
    for (var fill = 0u; fill < FILLS; fill++) { // unroll
        staged[fill] = sample_at(index, first + vec2(0, i32(fill * ROW_STEP)), window.zw);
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
            let margin = vec2(SLACK, SLACK + f32(SPARE_ROWS));
            let window = find_window(views[index], corner, vec3(TILE_X, TILE_Y, RUN), margin);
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
