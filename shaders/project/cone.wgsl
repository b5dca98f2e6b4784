// Joseph's projection about a level circle. A thread has RUN rays of one detector column, WIDTH rows
// apart. A workgroup has a few columns of a few views, which cross nearly the same voxels.
//
// The source is (y, x, z), with one zero before each axis and two after it. Off the volume, an
// index is that of the last two.

// The planes at which slope·plane + intercept is positive.
fn clip(planes: vec2<f32>, slope: f32, intercept: f32) -> vec2<f32> {
    if abs(slope) < 1e-12 {
        return select(vec2(planes.x, -1e9), planes, intercept > -0.01);
    }
    let edge = -(intercept + 0.01) / slope;
    return select(vec2(planes.x, min(planes.y, edge)), vec2(max(planes.x, edge), planes.y), slope > 0.0);
}

// Those at which it is within a voxel of `count` voxels from `first` on.
fn clip_to(planes: vec2<f32>, line: vec2<f32>, first: i32, count: u32) -> vec2<f32> {
    let above = clip(planes, line.x, line.y - f32(first - 1));
    return clip(above, -line.x, f32(first + i32(count)) - line.y);
}

fn index(whole: f32, first: i32, count: u32) -> u32 {
    return min(u32(to_integer(whole) + 1 - first), count + 1u);
}

// The rays of a column share their way across the slices, and differ only in height.
fn sum_column(view: View, column: i32, row: i32, tile_row: i32) -> f32 {
    let ray = trace(view, column);
    let on_x = ray.axis.x > 0.0;
    let side = select(vec2(ray.slope.x, ray.intercept.x), vec2(ray.slope.y, ray.intercept.y), on_x);
    let rise = vec2(ray.slope.z, ray.intercept.z);
    let pitch = args.slices + 3u;
    let strides = select(vec2((SIZE + 3u) * pitch, pitch), vec2(pitch, (SIZE + 3u) * pitch), on_x);

    var planes = clip_to(vec2(f32(EDGE), f32(EDGE + i32(SIZE) - 1)), side, EDGE, SIZE);
    let lowest = (f32(tile_row) - view.along.w) * rise;
    let highest = (f32(tile_row + i32(RUN * WIDTH) - 1) - view.along.w) * rise;
    planes = clip(planes, highest.x, highest.y + SHIFT.z - f32(args.bottom - 1));
    planes = clip(planes, -lowest.x, f32(args.bottom + i32(args.slices)) - lowest.y - SHIFT.z);

    var heights: array<f32, RUN>;
    for (var k = 0u; k < RUN; k++) { // unroll
        heights[k] = f32(row + i32(k * WIDTH)) - view.along.w;
    }
    for (var plane = ceil(planes.x); plane <= planes.y; plane += 1.0) {
        let place = fma(side.x, plane, side.y);
        let right = place - floor(place);
        let start = index(plane, EDGE, SIZE) * strides.x + index(floor(place), EDGE, SIZE) * strides.y;
        let scale = fma(rise.x, plane, rise.y);
        for (var k = 0u; k < RUN; k++) { // unroll
            let z = fma(scale, heights[k], SHIFT.z);
            let at = start + index(floor(z), args.bottom, args.slices);
            let lower = fma(right, source[at + strides.y] - source[at], source[at]);
            let upper = fma(right, source[at + strides.y + 1u] - source[at + 1u], source[at + 1u]);
            sums[k] += fma(z - floor(z), upper - lower, lower);
        }
    }
    return ray.stride;
}

fn run(group: u32, thread: u32) {
    let across = (COLUMNS + TILE_X - 1u) / TILE_X;
    let turns = (args.views + TILE_Y - 1u) / TILE_Y;
    let column = group % across * TILE_X + thread / WIDTH % TILE_X;
    let angle = group / across % turns * TILE_Y + thread / WIDTH / TILE_X;
    let tile_row = group / across / turns * (RUN * WIDTH);
    let row = tile_row + thread % WIDTH;
    if column >= COLUMNS || angle >= args.views || row >= args.rows {
        return;
    }
    for (var k = 0u; k < RUN; k++) { // unroll
        sums[k] = 0.0;
    }
    let view = views[angle];
    let stride = sum_column(view, i32(column), args.first_row + i32(row), args.first_row + i32(tile_row));
    for (var k = 0u; k < RUN; k++) { // unroll
        let own = row + k * WIDTH;
        if own < args.rows {
            let pixel = vec2(f32(column), f32(args.first_row + i32(own)));
            let slope = (pixel - vec2(view.across.w, view.along.w)) * INVERSE_DISTANCE;
            store((own * args.views + angle) * COLUMNS + column, sums[k] * stride * sqrt(1.0 + dot(slope, slope)));
        }
    }
}
