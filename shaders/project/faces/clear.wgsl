// Zeroes a result that faces are then added to. It has `extent.w` values.

@group(0) @binding(4) var<storage, read_write> destination: array<f32>;

fn run(group: u32, thread: u32) {
    for (var k = 0u; k < QUAD; k++) { // unroll
        let at = (group * QUAD + k) * THREADS + thread;
        if at < args.extent.w {
            destination[args.voxels + at] = 0.0;
        }
    }
}
