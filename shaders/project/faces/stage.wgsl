// Copies a slab's planes into the form in which they are resampled. A workgroup has neighbouring
// planes, since those across x share their cache lines.

@group(0) @binding(3) var<storage, read> source: array<f32>;
@group(0) @binding(4) var<storage, read_write> destination: array<vec4<f32>>;

fn run(group: u32, thread: u32) {
    let size = padded(args.extent.yz) / vec2(4u, 1u);
    let tiles = (size.y + 31u) / 32u;
    let lane = group % tiles * 32u + thread % 32u;
    let quad = group / tiles % size.x;
    let plane = group / tiles / size.x * (THREADS / 32u) + thread / 32u;
    if lane < size.y && plane < args.extent.x {
        var values = vec4(0.0);
        for (var k = 0u; k < QUAD; k++) { // unroll
            let voxel = vec3(plane, 4u * quad + k, lane);
            if all(voxel < args.extent.xyz) && is_kept(voxel) {
                let value = source[args.voxels + dot(voxel, args.strides.xyz)];
                values = select(values, vec4(value), vec4(0u, 1u, 2u, 3u) == vec4(k));
            }
        }
        destination[(plane * size.x + quad) * size.y + lane] = values;
    }
}
