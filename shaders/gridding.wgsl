// Spreads the projections' spectra onto half of the slice's spectrum, by gathering: each cell
// sums the samples near it, so nothing is atomic and every run gives the same bits.
//
// A thread sums four slices. Cells near the origin meet most of the angles, so they are left to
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
const QUADS = (SLICES + 3u) / 4u;

struct Quad {
    low: vec4<f32>,
    high: vec4<f32>,
}

var<workgroup> shares: array<Quad, THREADS>;

// Grows from 0 to 2 as a direction makes half a turn, and needs no trigonometry.
fn slope(direction: vec2<f32>) -> f32 {
    let upper = select(direction, -direction, direction.y < 0.0);
    return 1.0 - upper.x / (abs(upper.x) + upper.y);
}

// Adds `factor` times each value, or times its conjugate if `sign` is −1.
fn add_product(sum: Quad, values: Quad, factor: vec2<f32>, sign: f32) -> Quad {
    let of_re = factor.xyxy;
    let of_im = vec2(-factor.y, factor.x).xyxy * sign;
    return Quad(
        fma(values.low.xxzz, of_re, fma(values.low.yyww, of_im, sum.low)),
        fma(values.high.xxzz, of_re, fma(values.high.yyww, of_im, sum.high)),
    );
}

fn add_line(start: Quad, line: Line, point: vec2<f32>, quad: u32) -> Quad {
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
    let row = args.source + line.row * (PERIOD / 2u + 1u) * QUADS * 2u + quad * 2u;
    for (var sample = first; sample <= last; sample++) {
        let away = fma(vec2(f32(sample)), step, -point) * (1.0 / RADIUS);
        let semicircle = sqrt(max(1.0 - away * away, vec2(0.0)));
        let weight = line.weight * exp(BETA * (semicircle.x + semicircle.y - 2.0));
        // A real row's spectrum repeats, and is conjugated at negative frequencies.
        let frequency = u32(abs(sample));
        let folded = min(frequency, PERIOD - frequency);
        let gain = factors[frequency] * vec2(weight, select(weight, -weight, sample < 0));
        let at = row + folded * QUADS * 2u;
        let conjugated = (folded != frequency) != (sample < 0);
        sum = add_product(sum, Quad(source[at], source[at + 1u]), gain, select(1.0, -1.0, conjugated));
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
fn gather(cell: vec2<i32>, quad: u32, offset: u32, stride: u32) -> Quad {
    var total: Quad;
    for (var repeat = 0; repeat < 9; repeat++) {
        let at = cell + (vec2(repeat % 3, repeat / 3) - 1) * i32(SIDE);
        let point = vec2<f32>(at);
        let nearest = max(abs(point) - RADIUS, vec2(0.0));
        if dot(nearest, nearest) < f32(SIDE) * f32(SIDE) {
            let near = lines_near(point);
            var sum = Quad();
            for (var k = offset; k < near.y; k += stride) {
                let index = near.x + k;
                sum = add_line(sum, lines[select(index, index - args.lines, index >= args.lines)], point, quad);
            }
            total = add_product(total, sum, factors[i32(PERIOD + 3u * SIDE) + at.x + at.y], 1.0);
        }
    }
    return total;
}

fn store(cell: vec2<i32>, quad: u32, sum: Quad) {
    let values = array(sum.low.xy, sum.low.zw, sum.high.xy, sum.high.zw);
    let row = u32(cell.y + i32(SIDE)) % SIDE;
    for (var lane = 0u; lane < LANES; lane++) { // unroll
        if quad * 4u + lane < SLICES {
            let at = ((quad * 4u + lane) * SIDE + row) * HALF + u32(cell.x);
            var value = values[lane];
            if args.accumulate != 0u {
                value += destination[at];
            }
            destination[at] = value;
        }
    }
}

fn run(group: u32, thread: u32) {
    if CENTRAL {
        let index = group / QUADS;
        let cell = vec2(i32(index % CORE), i32(index / CORE) - i32(CORE));
        shares[thread] = gather(cell, group % QUADS, thread, THREADS);
        for (var apart = THREADS / 2u; apart > 0u; apart /= 2u) {
            workgroupBarrier();
            if thread < apart {
                let other = shares[thread + apart];
                shares[thread] = Quad(shares[thread].low + other.low, shares[thread].high + other.high);
            }
        }
        if thread == 0u {
            store(cell, group % QUADS, shares[0]);
        }
        return;
    }
    // Neighbouring threads take the slices of one cell, then the cells of a patch 4 wide.
    let patches_across = (HALF + 3u) / 4u;
    let index = group % QUADS * THREADS + thread;
    let place = index / QUADS;
    let patch_index = group / QUADS;
    let x = patch_index % patches_across * 4u + place % 4u;
    let y = patch_index / patches_across * (THREADS / 4u) + place / 4u;
    let cell = vec2(i32(x), i32(y) - i32(SIDE / 2u));
    let central = x < CORE && u32(cell.y + i32(CORE)) < 2u * CORE;
    if x < HALF && y < SIDE && !central {
        store(cell, index % QUADS, gather(cell, index % QUADS, 0u, 1u));
    }
}
