// Adds to each pixel what it interpolates from its face, which is stored as (lines, lanes).
// `summed.zw` are the most columns and rows that a face has.

@group(0) @binding(3) var<storage, read> source: array<f32>;
@group(0) @binding(4) var<storage, read_write> destination: array<f32>;

fn run(group: u32, thread: u32) {
    let tile = vec2(32u, THREADS / 32u);
    let tiles = (args.summed.zw + tile - 1u) / tile;
    let index = group / tiles.x / tiles.y;
    let face = faces[index];
    let within = vec2(group % tiles.x, group / tiles.x % tiles.y) * tile + vec2(thread % 32u, thread / 32u);
    let pixel = face.pixels.xy + vec2<f32>(within);
    if any(pixel > face.pixels.zw) {
        return;
    }
    let at = place(face, pixel);
    let steps = vec4(-1.0, 0.0, 1.0, 2.0);
    let lines = floor(at.x) + steps + face.shift.x;
    let lanes = floor(at.y) + steps + face.shift.y;
    let last = vec2<f32>(face.size.xy - 1u);
    let held_lines = clamp(lines, vec4(0.0), last.xxxx);
    let held_lanes = clamp(lanes, vec4(0.0), last.yyyy);
    let along_lines = select(vec4(0.0), cubic(at.x - floor(at.x) - steps), lines == held_lines);
    let along_lanes = select(vec4(0.0), cubic(at.y - floor(at.y) - steps), lanes == held_lanes);
    let starts = index * slot_len() + vec4<u32>(held_lines) * args.slots.y;
    var sum = 0.0;
    for (var k = 0u; k < QUAD; k++) { // unroll
        let taps = starts[k] + vec4<u32>(held_lanes);
        sum += along_lines[k] * dot(along_lanes, vec4(source[taps.x], source[taps.y], source[taps.z], source[taps.w]));
    }
    destination[ray_index(face, vec2<u32>(pixel))] += sum * stride(face, at);
}
