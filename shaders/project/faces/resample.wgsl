// Sums images that are each scaled and moved: planes into a face, or if TRANSPOSED, faces into a
// plane. An output takes each input for their overlap.
//
// A thread has RUN lines of COLUMNS lanes, 32 apart. It resamples four lines across at a time, and
// sweeps down them. A workgroup has the same place of neighbouring faces or planes, which read
// nearly the same values, so the device's own cache serves them and no barrier is needed.

@group(0) @binding(3) var<storage, read> source: array<vec4<f32>>;
@group(0) @binding(4) var<storage, read_write> destination: array<f32>;

const STEPS = vec4(0.0, 1.0, 2.0, 3.0);

var<private> sums: array<f32, RUN * COLUMNS>;
// For each column: its first lane, and the weights of three, or if WIDE where it starts and ends.
var<private> firsts: array<u32, COLUMNS>;
var<private> weights: array<vec3<f32>, COLUMNS>;
// Four resampled lines, and the part of them that earlier outputs took.
var<private> quads: array<vec4<f32>, COLUMNS>;
var<private> taken: array<f32, COLUMNS>;

// Where an output starts among the inputs, as a whole number and a small rest.
fn locate(lattice: Lattice, plane: u32, output: u32, cell: f32) -> vec2<f32> {
    let start = fma(lattice.coarse.y, f32(plane), lattice.coarse.x);
    let ray = select(f32(output), clamp(round((f32(output) - start) / cell), -1e6, 1e6), TRANSPOSED);
    let fine = lattice.fine.x + lattice.fine.y * plane + u32(i32(ray)) * (lattice.fine.z + lattice.fine.w * plane);
    let fraction = bitcast<f32>((fine >> 9u) | 0x3f800000u) - 1.0;
    let whole = round(fma(ray, cell, start) - fraction);
    return select(vec2(whole, fraction), vec2(ray, (f32(output) - whole - fraction) / cell), TRANSPOSED);
}

// `start` is that of four lines.
fn resample_across(start: u32, step: f32, lanes: u32) {
    for (var c = 0u; c < COLUMNS; c++) { // unroll
        let at = start + firsts[c];
        if WIDE {
            quads[c] = vec4(0.0);
            for (var tap = 0u; f32(tap) < weights[c].y && firsts[c] + tap < lanes; tap++) {
                let overlap = saturate(weights[c].y - f32(tap)) - saturate(weights[c].x - f32(tap));
                quads[c] += overlap * weights[c].z * source[at + tap];
            }
        } else {
            quads[c] = fma(weights[c].xxxx, source[at], weights[c].y * source[at + 1u]);
        }
    }
    if !WIDE && step > 1.0 {
        for (var c = 0u; c < COLUMNS; c++) { // unroll
            quads[c] = fma(weights[c].zzzz, source[start + firsts[c] + 2u], quads[c]);
        }
    }
}

// Adds an image of `size`, which starts at `image`, to the outputs from `corner` on.
fn add(along_lines: Lattice, along_lanes: Lattice, plane: u32, image: u32, size: vec2<u32>, corner: vec2<u32>) {
    let cells = fma(vec2(along_lines.coarse.w, along_lanes.coarse.w), vec2(f32(plane)), vec2(along_lines.coarse.z, along_lanes.coarse.z));
    let step = select(cells, 1.0 / cells, TRANSPOSED);
    let line = locate(along_lines, plane, corner.x, cells.x);
    let lane = locate(along_lanes, plane, corner.y, cells.y);
    let low = vec2(line.x + line.y, lane.x + lane.y);
    let high = fma(step, vec2(f32(RUN), f32(32u * COLUMNS - 31u)), low);
    if any(cells <= vec2(LEAST_CELL)) || any(high <= vec2(0.0)) || any(low >= vec2<f32>(size)) {
        return;
    }
    let gain = select(1.0 / (cells.x * cells.y), 1.0, TRANSPOSED);
    for (var c = 0u; c < COLUMNS; c++) { // unroll
        let rest = fma(f32(32u * c), step.y, lane.y);
        let first = clamp(lane.x + floor(rest), 0.0, f32(size.y));
        let begins = lane.x - first + rest;
        firsts[c] = u32(first);
        weights[c] = vec3(begins, begins + step.y, gain);
        if !WIDE {
            weights[c] = gain * (saturate(begins + step.y - STEPS.xyz) - saturate(begins - STEPS.xyz));
        }
    }

    let pitch = size.y + 3u;
    let end = image + (size.x + 3u) / 4u * pitch;
    let quad = clamp(floor(0.25 * (line.x + floor(line.y))), 0.0, f32((size.x - 1u) / 4u));
    var start = image + u32(quad) * pitch;
    // Where the next output starts, from the first of the four lines in hand.
    var edge = fma(-4.0, quad, line.x) + line.y;
    resample_across(start, step.y, size.y);
    for (var c = 0u; c < COLUMNS; c++) { // unroll
        taken[c] = dot(quads[c], saturate(edge - STEPS));
    }
    for (var k = 0u; k < RUN; k++) { // unroll
        edge += step.x;
        while edge > 4.0 && start + pitch < end {
            for (var c = 0u; c < COLUMNS; c++) { // unroll
                taken[c] -= dot(quads[c], vec4(1.0));
            }
            edge -= 4.0;
            start += pitch;
            resample_across(start, step.y, size.y);
        }
        let shares = saturate(edge - STEPS);
        for (var c = 0u; c < COLUMNS; c++) { // unroll
            let before = dot(quads[c], shares);
            sums[k * COLUMNS + c] += before - taken[c];
            taken[c] = before;
        }
    }
}

fn run(group: u32, thread: u32) {
    let outputs = select(args.slots.zxy, args.extent.xyz, TRANSPOSED);
    let tile = vec3(THREADS / 32u, RUN, 32u * COLUMNS);
    let tiles = (outputs + tile - 1u) / tile;
    let output = group / tiles.z / tiles.y * tile.x + thread / 32u;
    let corner = vec2(group / tiles.z % tiles.y * RUN, group % tiles.z * tile.z + thread % 32u);
    let face = faces[select(min(output, outputs.x - 1u), 0u, TRANSPOSED)];
    let size = select(face.size.xy, outputs.yz, TRANSPOSED);
    if output >= outputs.x || any(corner >= size) {
        return;
    }
    for (var k = 0u; k < SUMS; k++) { // unroll
        sums[k] = 0.0;
    }
    let plane_size = padded(args.extent.yz);
    let image_len = select(plane_size.x * plane_size.y, slot_len(), TRANSPOSED) / 4u;
    for (var input = args.summed.x; input < args.summed.y; input++) {
        var along_lines = face.along_lines;
        var along_lanes = face.along_lanes;
        var held = args.extent.yz;
        if TRANSPOSED {
            along_lines = faces[input].along_lines;
            along_lanes = faces[input].along_lanes;
            held = faces[input].size.xy;
        }
        add(along_lines, along_lanes, select(input, output, TRANSPOSED), input * image_len, held, corner);
    }
    for (var k = 0u; k < SUMS; k++) { // unroll
        let at = corner + vec2(k / COLUMNS, k % COLUMNS * 32u);
        if all(at < size) && (!TRANSPOSED || is_kept(vec3(output, at))) {
            let in_face = output * slot_len() + at.x * args.slots.y + at.y;
            let index = select(in_face, args.voxels + dot(vec3(output, at), args.strides.xyz), TRANSPOSED);
            if args.accumulate != 0u {
                sums[k] += destination[index];
            }
            destination[index] = sums[k];
        }
    }
}
