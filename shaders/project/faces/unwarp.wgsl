// The transpose of warp.wgsl, as a gather: each ray of a face takes from the pixels that lie within
// two rays of it. A thread has four lines of one lane.

@group(0) @binding(3) var<storage, read> source: array<f32>;
@group(0) @binding(4) var<storage, read_write> destination: array<vec4<f32>>;

// The first column and row that can lie between two places, and the last.
fn pixels_between(face: Face, low: vec2<f32>, high: vec2<f32>) -> vec4<f32> {
    let lines = vec4(low.x, low.x, high.x, high.x);
    let lanes = vec4(low.y, high.y, low.y, high.y);
    let columns = face.unwarp.x * lines + face.unwarp.y * lanes;
    let rows = face.unwarp.z * lines + face.unwarp.w * lanes;
    let depths = 1.0 - face.perspective.x * columns - face.perspective.y * rows;
    // Places beyond the detector's horizon have no pixel.
    if any(depths < vec4(1e-4)) {
        return select(face.pixels, vec4(1.0, 1.0, 0.0, 0.0), all(depths < vec4(1e-4)));
    }
    let a = vec4(columns.xy / depths.xy, rows.xy / depths.xy);
    let b = vec4(columns.zw / depths.zw, rows.zw / depths.zw);
    let first = ceil(min(min(a.xz, a.yw), min(b.xz, b.yw)) + face.perspective.zw);
    let last = floor(max(max(a.xz, a.yw), max(b.xz, b.yw)) + face.perspective.zw);
    return vec4(max(first, face.pixels.xy), min(last, face.pixels.zw));
}

fn run(group: u32, thread: u32) {
    let tile = vec2(THREADS / 32u, 32u);
    let tiles = (padded(args.slots.xy) / vec2(4u, 1u) + tile - 1u) / tile;
    let index = group / tiles.x / tiles.y;
    let face = faces[index];
    let quad = group / tiles.y % tiles.x * tile.x + thread / 32u;
    let lane = group % tiles.y * 32u + thread % 32u;
    let size = padded(face.size.xy);
    if 4u * quad >= size.x || lane >= size.y {
        return;
    }
    let ray = vec2(f32(4u * quad), f32(lane)) - face.shift.xy;
    let near = pixels_between(face, ray - 2.0, ray + vec2(5.0, 2.0));
    var sums = vec4(0.0);
    for (var row = near.y; row <= near.w; row += 1.0) {
        for (var column = near.x; column <= near.z; column += 1.0) {
            let at = place(face, vec2(column, row));
            let away = at - ray;
            let value = source[ray_index(face, vec2<u32>(vec2(column, row)))] * stride(face, at);
            sums += cubic(away.x - vec4(0.0, 1.0, 2.0, 3.0)) * (cubic(away.yyyy).x * value);
        }
    }
    let is_held = 4u * quad + vec4(0u, 1u, 2u, 3u) < select(vec4(0u), face.size.xxxx, lane < face.size.y);
    destination[index * (slot_len() / 4u) + quad * size.y + lane] = select(vec4(0.0), sums, is_held);
}
