// The transpose of project/cone.wgsl, as a gather: each voxel traces the few rays that can pass
// within a voxel of it. A thread has RUN voxels along z, WIDTH slices apart.
//
// The source is (views, columns, rows), already weighted by each ray's slant, with TAPS zeros before
// and after each column.

// Each row's first kept column.
@group(0) @binding(6) var<storage, read> mask: array<u32>;

// The first and the last column and row whose rays can touch a voxel.
fn footprint(view: View, voxel: vec3<f32>) -> vec4<f32> {
    let point = voxel - SHIFT;
    let depth = fma(CURVATURE, dot(view.along.xyz, point), 1.0);
    let seen = vec2(dot(view.across.xyz, point), dot(view.down.xyz, point)) / depth;
    // A ray is sampled within one voxel along two of the three axes.
    let across = abs(view.across.xyz - seen.x * CURVATURE * view.along.xyz);
    let down = abs(view.down.xyz - seen.y * CURVATURE * view.along.xyz);
    var reach = vec2(max(across.x, across.y), 0.0);
    if !UPRIGHT {
        let pairs = array(across + across.yzx, down + down.yzx);
        reach = vec2(max(pairs[0].x, max(pairs[0].y, pairs[0].z)), max(pairs[1].x, max(pairs[1].y, pairs[1].z)));
    }
    reach = reach / max(depth - 1.42 * CURVATURE, 0.02) + 0.01;
    let middle = seen + vec2(view.across.w, view.down.w);
    return vec4(ceil(middle - reach), floor(middle + reach));
}

fn add_column(view: View, column: i32, start: u32, voxel: vec3<f32>) {
    let ray = trace(view, column, 0);
    let place = fma(ray.slope, vec3(dot(voxel, ray.axis)), ray.intercept);
    let aside = select(place.x - voxel.x, place.y - voxel.y, ray.axis.x > 0.0);
    // Halved, so that no weight passes 1.
    let share = saturate(1.0 - abs(aside)) * 0.5 * ray.stride;
    // From one row to the next, its rays rise by this many slices here.
    let scale = max(place.z, 0.02);
    let rows = 1.0 / scale;
    // Rows are counted from the axis's, where f32 has the most digits for them.
    let level = floor(view.down.w);
    let lowest = fma(voxel.z - SHIFT.z, rows, view.down.w - level);
    let first = to_integer(level) + i32(TAPS - TAPS / 2u) - args.first_row;
    for (var k = 0u; k < RUN; k++) { // unroll
        let row = fma(f32(k * WIDTH), rows, lowest);
        let at = start + min(u32(to_integer(round(row)) + first), args.rows + TAPS);
        let past = row - round(row);
        for (var tap = 0u; tap < TAPS; tap++) { // unroll
            let away = f32(i32(tap) - i32(TAPS / 2u));
            let nearer = select(sign(away) * past, -abs(past), away == 0.0);
            let weight = saturate(fma(nearer, scale * share, share - abs(away) * scale * share));
            sums[k] = fma(weight, source[at + tap], sums[k]);
        }
    }
}

fn add_pixel(view: View, column: i32, row: i32, start: u32, voxel: vec3<f32>) {
    let ray = trace(view, column, row);
    let gaps = fma(ray.slope, vec3(dot(voxel, ray.axis)), ray.intercept) - voxel;
    let shares = max(1.0 - abs(gaps), ray.axis);
    let value = source[start + u32(row + i32(TAPS) - args.first_row)];
    sums[0] = fma(shares.x * shares.y * shares.z * ray.stride, value, sums[0]);
}

fn sum_views(voxel: vec3<f32>) {
    let pitch = args.rows + 2u * TAPS;
    let last_row = f32(args.first_row + i32(args.rows) - 1);
    for (var angle = 0u; angle < args.views; angle++) {
        let view = views[args.first_view + angle];
        let near = footprint(view, voxel);
        for (var column = max(near.x, 0.0); column <= min(near.z, f32(COLUMNS - 1u)); column += 1.0) {
            let start = (angle * COLUMNS + u32(to_integer(column))) * pitch;
            if UPRIGHT {
                add_column(view, to_integer(column), start, voxel);
            } else {
                for (var row = max(near.y, f32(args.first_row)); row <= min(near.w, last_row); row += 1.0) {
                    add_pixel(view, to_integer(column), to_integer(row), start, voxel);
                }
            }
        }
    }
}

fn run(group: u32, thread: u32) {
    let tiles = (SIZE + vec2(TILE_X, TILE_Y) - 1u) / vec2(TILE_X, TILE_Y);
    let x = group % tiles.x * TILE_X + thread / WIDTH % TILE_X;
    let y = group / tiles.x % tiles.y * TILE_Y + thread / WIDTH / TILE_X;
    let slice = group / tiles.x / tiles.y * (RUN * WIDTH) + thread % WIDTH;
    if x >= SIZE || y >= SIZE || slice >= args.slices {
        return;
    }
    for (var k = 0u; k < RUN; k++) { // unroll
        sums[k] = 0.0;
    }
    if min(x, SIZE - 1u - x) >= mask[y] {
        sum_views(vec3<f32>(vec3<i32>(vec3(x, y, slice)) + vec3(EDGE, EDGE, args.bottom)));
    }
    for (var k = 0u; k < RUN; k++) { // unroll
        if slice + k * WIDTH < args.slices {
            store(((slice + k * WIDTH) * SIZE + y) * SIZE + x, sums[k] * select(1.0, 2.0, UPRIGHT));
        }
    }
}
