// The transpose of project/cone.wgsl, as a gather: each voxel traces the few rays that can pass
// within a voxel of it. A thread has RUN voxels along z, WIDTH slices apart.
// gather_direct.wgsl or gather_cache.wgsl sums the views.
//
// The source is (views, columns, rows), already weighted by each ray's slant, with TAPS zeros before
// and after each column.

// Each row's first kept column.
@group(0) @binding(6) var<storage, read> mask: array<u32>;

// The least column whose rays can touch a voxel, with its row, and the same of the greatest.
fn footprint(view: View, voxel: vec3<f32>) -> vec4<f32> {
    let point = voxel - SHIFT;
    let depth = fma(INVERSE_DISTANCE, dot(view.along.xyz, point), 1.0);
    let seen = vec2(dot(view.across.xyz, point), point.z) / depth;
    // A ray is sampled within one voxel along x or y.
    let across = abs(view.across.xy - seen.x * INVERSE_DISTANCE * view.along.xy);
    let reach = vec2(max(across.x, across.y), 0.0) / max(depth - 1.42 * INVERSE_DISTANCE, 0.02) + 0.01;
    let middle = seen + vec2(view.across.w, view.along.w);
    return vec4(middle - reach, middle + reach);
}

// How the rays of one column pass a run of voxels.
struct Sheaf {
    // The weight of a ray at a voxel's own height, and what it loses for each row away from there.
    share: f32,
    fall: f32,
    // The row at the first voxel's height, and the rows to each slice. They are counted from
    // `level`, near the axis's, where f32 has the most digits for them.
    lowest: f32,
    rows: f32,
    level: i32,
}

fn meet(view: View, column: i32, voxel: vec3<f32>) -> Sheaf {
    let ray = trace(view, column);
    let place = fma(ray.slope, vec3(dot(voxel, ray.axis)), ray.intercept);
    let aside = select(place.x - voxel.x, place.y - voxel.y, ray.axis.x > 0.0);
    // Halved, so that no weight passes 1.
    let share = saturate(1.0 - abs(aside)) * 0.5 * ray.stride;
    let scale = max(place.z, 0.02);
    let level = floor(view.along.w);
    let lowest = fma(voxel.z - SHIFT.z, 1.0 / scale, view.along.w - level);
    return Sheaf(share, share * scale, lowest, 1.0 / scale, to_integer(level));
}

// The weight of the row that is `away` from the nearest, for a voxel that lies `past` the nearest.
fn weight(sheaf: Sheaf, away: f32, past: f32) -> f32 {
    let nearer = select(sign(away) * past, -abs(past), away == 0.0);
    return saturate(fma(nearer, sheaf.fall, sheaf.share - abs(away) * sheaf.fall));
}

// The column is at `start`, from row `top` on.
fn add_column(sheaf: Sheaf, start: u32, top: i32) {
    for (var k = 0u; k < RUN; k++) { // unroll
        let row = fma(f32(k * WIDTH), sheaf.rows, sheaf.lowest);
        let at = start + bounded(to_integer(round(row)) + (sheaf.level - i32(TAPS / 2u) - top));
        for (var tap = 0u; tap < TAPS; tap++) { // unroll
            let away = f32(i32(tap) - i32(TAPS / 2u));
            sums[k] = fma(weight(sheaf, away, row - round(row)), fetch(at + tap), sums[k]);
        }
    }
}

// A workgroup's first column, row and slice, and a thread's from there.
fn corner(group: u32) -> vec3<u32> {
    let tiles = (SIZE + vec2(TILE_X, TILE_Y) - 1u) / vec2(TILE_X, TILE_Y);
    return vec3(group % tiles.x * TILE_X, group / tiles.x % tiles.y * TILE_Y, group / tiles.x / tiles.y * (RUN * WIDTH));
}

// Neighbouring threads make a patch 8 wide, which touches few columns.
fn within(thread: u32) -> vec3<u32> {
    let place = thread / WIDTH;
    let wide = min(TILE_X, 8u);
    return vec3(place % wide + place / wide / TILE_Y * wide, place / wide % TILE_Y, thread % WIDTH);
}

fn coordinates(own: vec3<u32>) -> vec3<f32> {
    return vec3<f32>(vec3<i32>(own) + vec3(EDGE, EDGE, args.bottom));
}

fn is_kept(own: vec3<u32>) -> bool {
    return all(own < vec3(SIZE, SIZE, args.slices)) && min(own.x, SIZE - 1u - own.x) >= mask[min(own.y, SIZE - 1u)];
}

fn store_run(own: vec3<u32>) {
    for (var k = 0u; k < RUN; k++) { // unroll
        if all(vec3(own.xy, own.z + k * WIDTH) < vec3(SIZE, SIZE, args.slices)) {
            store(((own.z + k * WIDTH) * SIZE + own.y) * SIZE + own.x, sums[k] * 2.0);
        }
    }
}
