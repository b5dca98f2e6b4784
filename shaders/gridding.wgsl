// Spreads the projections' spectra onto half of the slice's spectrum, by gathering: each cell
// sums the samples near it, so nothing is atomic and every run gives the same bits.
//
// A thread sums LANES slices. Cells near the origin meet most of the angles, so they are left to
// a second dispatch (CENTRAL) that gives each a whole workgroup.

struct Args {
    source: u32,
    lines: u32,
    accumulate: u32,
}

// A projection's line through the origin, as the step from one of its samples to the next.
struct Line {
    step_x: f32,
    step_y: f32,
    weight: f32,
    row: u32,
}

// (angles, PERIOD / 2 + 1, slices), two complex values to a vector.
@group(0) @binding(3) var<storage, read> source: array<vec4<f32>>;
// (slices, SIDE, SIDE / 2 + 1).
@group(0) @binding(4) var<storage, read_write> destination: array<vec2<f32>>;
// Sorted by slope().
@group(0) @binding(5) var<storage, read> lines: array<Line>;
// For each of the even steps of slope(), how many lines lie before it.
@group(0) @binding(6) var<storage, read> lines_before: array<u32>;
// The gain at each frequency of a row, then the phase for each sum of a cell's coordinates.
@group(0) @binding(7) var<storage, read> factors: array<vec2<f32>>;

const HALF = SIDE / 2u + 1u;
const PARTS = (SLICES + LANES - 1u) / LANES;

// One thread's slices, two to a vector.
alias Sums = array<vec4<f32>, VECTORS>;

var<workgroup> shares: array<vec4<f32>, THREADS>;

// Grows from 0 to 2 as a direction makes half a turn, and needs no trigonometry.
fn slope(direction: vec2<f32>) -> f32 {
    let upper = select(direction, -direction, direction.y < 0.0);
    return 1.0 - upper.x / (abs(upper.x) + upper.y);
}

// Adds `factor` times both values, or times their conjugates if `sign` is −1.
fn add_product(sum: vec4<f32>, values: vec4<f32>, factor: vec2<f32>, sign: f32) -> vec4<f32> {
    return fma(values.xxzz, factor.xyxy, fma(values.yyww, vec2(-factor.y, factor.x).xyxy * sign, sum));
}

fn add_line(start: Sums, line: Line, point: vec2<f32>, part: u32) -> Sums {
    let step = vec2(line.step_x, line.step_y);
    // The samples inside the kernel's square. No step is exactly zero.
    let one_side = (point - RADIUS) / step;
    let other_side = (point + RADIUS) / step;
    let enters = min(one_side, other_side);
    let leaves = max(one_side, other_side);
    let limit = f32(PERIOD - 1u);
    let first = i32(ceil(clamp(max(enters.x, enters.y), -limit, limit + 1.0)));
    let last = i32(floor(clamp(min(leaves.x, leaves.y), -limit - 1.0, limit)));

    var sum = start;
    let row = args.source + line.row * (PERIOD / 2u + 1u) * PARTS * VECTORS + part;
    for (var sample = first; sample <= last; sample++) {
        let away = fma(vec2(f32(sample)), step, -point) * (1.0 / RADIUS);
        let semicircle = sqrt(max(1.0 - away * away, vec2(0.0)));
        let weight = line.weight * exp(BETA * (semicircle.x + semicircle.y - 2.0));
        // A real row's spectrum repeats, and is conjugated at negative frequencies.
        let frequency = u32(abs(sample));
        let folded = min(frequency, PERIOD - frequency);
        let gain = factors[frequency] * vec2(weight, select(weight, -weight, sample < 0));
        let at = row + folded * PARTS * VECTORS;
        let sign = select(1.0, -1.0, (folded != frequency) != (sample < 0));
        for (var k = 0u; k < VECTORS; k++) { // unroll
            sum[k] = add_product(sum[k], source[at + k * PARTS], gain, sign);
        }
    }
    return sum;
}

// The first line that can cross the kernel's square, and how many can.
fn lines_near(point: vec2<f32>) -> vec2<u32> {
    let distance = length(point);
    if distance < 4.0 * RADIUS {
        return vec2(0u, args.lines);
    }
    // The square lies within this reach of the point, along its radius and across it.
    let reach = RADIUS * (abs(point.x) + abs(point.y)) / distance + 0.02;
    let across = vec2(-point.y, point.x) * (reach / (distance - reach));
    let slopes = vec2(slope(point - across), slope(point + across));
    let steps = min(vec2<u32>(slopes * f32(SLOPE_STEPS / 2u)), vec2(SLOPE_STEPS - 1u));
    let first = lines_before[steps.x];
    let end = lines_before[steps.y + 1u] + select(0u, args.lines, slopes.y < slopes.x);
    return vec2(first, end - first);
}

// One in every `stride` of the lines near a cell and its repeats. The spectra reach twice as far
// as the grid, so they wrap around it.
fn gather(cell: vec2<i32>, part: u32, offset: u32, stride: u32) -> Sums {
    var total: Sums;
    for (var repeat = 0; repeat < 9; repeat++) {
        let at = cell + (vec2(repeat % 3, repeat / 3) - 1) * i32(SIDE);
        let point = vec2<f32>(at);
        let nearest = max(abs(point) - RADIUS, vec2(0.0));
        if dot(nearest, nearest) < f32(SIDE) * f32(SIDE) {
            let near = lines_near(point);
            var sum = Sums();
            for (var k = offset; k < near.y; k += stride) {
                let index = near.x + k;
                sum = add_line(sum, lines[select(index, index - args.lines, index >= args.lines)], point, part);
            }
            let phase = factors[i32(PERIOD + 3u * SIDE) + at.x + at.y];
            for (var k = 0u; k < VECTORS; k++) { // unroll
                total[k] = add_product(total[k], sum[k], phase, 1.0);
            }
        }
    }
    return total;
}

fn store(cell: vec2<i32>, slice: u32, sum: vec2<f32>) {
    if slice < SLICES {
        let at = (slice * SIDE + u32(cell.y + i32(SIDE)) % SIDE) * HALF + u32(cell.x);
        var value = sum;
        if args.accumulate != 0u {
            value += destination[at];
        }
        destination[at] = value;
    }
}

// The parts take a cell's vectors in turn, so that neighbouring threads read adjacent memory.
fn store_pair(cell: vec2<i32>, part: u32, vector: u32, sum: vec4<f32>) {
    store(cell, 2u * (vector * PARTS + part), sum.xy);
    store(cell, 2u * (vector * PARTS + part) + 1u, sum.zw);
}

fn sum_of_group(thread: u32, share: vec4<f32>) -> vec4<f32> {
    shares[thread] = share;
    for (var apart = THREADS / 2u; apart > 0u; apart /= 2u) {
        workgroupBarrier();
        if thread < apart {
            shares[thread] += shares[thread + apart];
        }
    }
    workgroupBarrier();
    return shares[thread];
}

fn run(group: u32, thread: u32) {
    if CENTRAL {
        let index = group / PARTS;
        let cell = vec2(i32(index % CORE), i32(index / CORE) - i32(CORE));
        let own = gather(cell, group % PARTS, thread, THREADS);
        for (var k = 0u; k < VECTORS; k++) { // unroll
            let sum = sum_of_group(thread, own[k]);
            if thread == 0u {
                store_pair(cell, group % PARTS, k, sum);
            }
        }
        return;
    }
    // Neighbouring threads take the slices of one cell, then the cells of a patch 4 wide.
    let patches_across = (HALF + 3u) / 4u;
    let index = group % PARTS * THREADS + thread;
    let place = index / PARTS;
    let patch_index = group / PARTS;
    let x = patch_index % patches_across * 4u + place % 4u;
    let y = patch_index / patches_across * (THREADS / 4u) + place / 4u;
    let cell = vec2(i32(x), i32(y) - i32(SIDE / 2u));
    let central = x < CORE && u32(cell.y + i32(CORE)) < 2u * CORE;
    if x < HALF && y < SIDE && !central {
        let sums = gather(cell, index % PARTS, 0u, 1u);
        for (var k = 0u; k < VECTORS; k++) { // unroll
            store_pair(cell, index % PARTS, k, sums[k]);
        }
    }
}
