// Adds up each GROUP of frames on the patch of their mean view that a tile's shadow falls on.
// A workgroup makes one patch, and a thread a run of its rows. math/src/merging.rs has the method.

@group(0) @binding(3) var<storage, read> source: array<f32>;
@group(0) @binding(4) var<storage, read_write> patches: array<f32>;
@group(0) @binding(7) var<storage, read> frames: array<View>;
@group(0) @binding(8) var<storage, read> normals: array<vec4<f32>>;
// Whether a layer's tiles have any voxel in the field.
@group(0) @binding(9) var<storage, read> in_field: array<u32>;

const HALF_RUN = 0.5 * f32(RUN - 1u);

// The weights of four samples, for a place that is so far from the first.
fn cubic(place: f32) -> vec4<f32> {
    let d = min(abs(place - vec4(0.0, 1.0, 2.0, 3.0)), vec4(2.0));
    let near = ((SHARPNESS + 2.0) * d - (SHARPNESS + 3.0)) * d * d + 1.0;
    return select(SHARPNESS * (d - 1.0) * (d - 2.0) * (d - 2.0), near, d < vec4(1.0));
}

// The point of the plane through `middle` that a mean view has at this column and row.
fn point_at(view: View, normal: vec3<f32>, middle: vec3<f32>, pixel: vec2<f32>) -> vec3<f32> {
    let place = pixel - vec2(view.across.w, view.down.w);
    let across = view.across.xyz - place.x * view.depth.xyz;
    let down = view.down.xyz - place.y * view.depth.xyz;
    let with_column = cross(down, normal);
    let step = (place.x - dot(across, middle)) * with_column + (place.y - dot(down, middle)) * cross(normal, across);
    return middle + step / dot(across, with_column);
}

fn between_columns(weights: vec4<f32>, at: u32) -> f32 {
    return dot(weights, vec4(source[at], source[at + 1u], source[at + 2u], source[at + 3u]));
}

fn merge_run(held: u32, index: u32, middle: vec3<f32>, pixel: vec2<i32>) {
    let point = point_at(views[index], normals[index].xyz, middle, vec2<f32>(pixel) + vec2(0.0, HALF_RUN));
    let distance = homogeneous(views[index], point).z;
    let first_row = placement.first_row;
    let rows = placement.rows;
    var sums: array<f32, RUN>;
    for (var frame = index * GROUP; frame < min(index * GROUP + GROUP, placement.frames); frame++) {
        let view = frames[frame];
        let seen = homogeneous(view, point);
        let m = 1.0 / seen.z;
        let place = fma(seen.xy, vec2(m), vec2(view.across.w, view.down.w - HALF_RUN));
        // Columns off the detector are zero, so the four nearest that are on it will do.
        let left = clamp(floor(place.x) - 1.0, 0.0, f32(COLUMNS - 4u));
        let top = floor(place.y) - 1.0;
        let linear = max(1.0 - abs(place.x - left - vec4(0.0, 1.0, 2.0, 3.0)), vec4(0.0));
        let across = select(cubic(place.x - left), linear, FINE) * (m * m * distance * distance);
        let down = cubic(place.y - top);
        let start = frame * ROWS * COLUMNS + u32(left);
        let first = i32(top) - first_row;
        var line: array<f32, READ>;
        if first >= 0 && first + i32(READ) <= rows {
            let at = start + u32(first) * COLUMNS;
            for (var k = 0u; k < READ; k++) { // unroll
                line[k] = between_columns(across, at + k * COLUMNS);
            }
        } else {
            for (var k = 0u; k < READ; k++) { // unroll
                let row = first + i32(k);
                let value = between_columns(across, start + u32(clamp(row, 0, rows - 1)) * COLUMNS);
                line[k] = select(0.0, value, u32(row + i32(REPEATED)) < u32(rows) + 2u * REPEATED);
            }
        }
        for (var k = 0u; k < RUN; k++) { // unroll
            sums[k] += dot(down, vec4(line[k], line[k + 1u], line[k + 2u], line[k + 3u]));
        }
    }
    let at = patch_index(held, index, pixel);
    for (var k = 0u; k < RUN; k++) { // unroll
        patches[at + k * PATCH_COLUMNS] = sums[k];
    }
}

fn run(group: u32, thread: u32) {
    // Workgroups that run together read the same few frames, which then stay in the cache.
    let held = group % args.tiles;
    let index = group / args.tiles;
    let corner = merged_corner(held);
    let first = max(corner.z, written_slices().x);
    let end = min(corner.z + TALL, written_slices().y);
    if first < end && index < placement.views && in_field[(args.tile + held) % (MERGED_X * MERGED_Y)] != 0u {
        let window = find_window(views[index], position(corner.xy, first), vec3(SIDE, SIDE, end - first), vec2(SLACK));
        let middle = position(corner.xy, corner.z) + 0.5 * vec3<f32>(vec3(SIDE, SIDE, TALL) - 1u);
        let top = window.y & -i32(RUN);
        let columns = min(u32(window.z + 1 - window.x), PATCH_COLUMNS);
        let runs = min(u32(window.w - top) / RUN + 1u, PATCH_ROWS / RUN);
        for (var item = thread; item < columns * runs; item += THREADS) {
            merge_run(held, index, middle, vec2(window.x + i32(item % columns), top + i32(item / columns * RUN)));
        }
    }
}
