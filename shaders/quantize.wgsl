// Turns slices into whole levels, PER_WORD to a word. After a slice's WORDS of those, each of its
// GROUPS workgroups leaves its least value, its greatest, and how many it clipped.

struct Args {
    source: u32,
    destination: u32,
    low: f32,
    gain: f32,
}

@group(0) @binding(3) var<storage, read> source: array<f32>;
@group(0) @binding(4) var<storage, read_write> destination: array<u32>;

var<workgroup> found: array<vec3<f32>, THREADS>;

fn joined(a: vec3<f32>, b: vec3<f32>) -> vec3<f32> {
    return vec3(min(a.x, b.x), max(a.y, b.y), a.z + b.z);
}

fn run(group: u32, thread: u32) {
    let slice = args.source + group / GROUPS * PIXELS;
    let stored = args.destination + group / GROUPS * (WORDS + 3u * GROUPS);
    var met = vec3(3.4e38, -3.4e38, 0.0);
    for (var turn = 0u; turn < WORK; turn++) { // unroll
        let word = (group % GROUPS * WORK + turn) * THREADS + thread;
        var bits = 0u;
        for (var k = 0u; k < PER_WORD; k++) { // unroll
            if word * PER_WORD + k < PIXELS {
                let value = source[slice + word * PER_WORD + k];
                let level = floor((value - args.low) * args.gain + 0.5);
                met = joined(met, vec3(value, value, f32(level < 0.0 || level > TOP)));
                bits |= u32(clamp(level, 0.0, TOP)) << (k * (32u / PER_WORD));
            }
        }
        if word < WORDS {
            destination[stored + word] = bits;
        }
    }
    found[thread] = met;
    for (var turn = 0u; turn < HALVINGS; turn++) { // unroll
        workgroupBarrier();
        if thread < (THREADS >> (turn + 1u)) {
            found[thread] = joined(found[thread], found[thread + (THREADS >> (turn + 1u))]);
        }
    }
    if thread == 0u {
        let at = stored + WORDS + 3u * (group % GROUPS);
        destination[at] = bitcast<u32>(found[0].x);
        destination[at + 1u] = bitcast<u32>(found[0].y);
        destination[at + 2u] = bitcast<u32>(found[0].z);
    }
}
