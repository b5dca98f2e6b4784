// The transpose of gridding.wgsl: reads each projection's spectrum off the slice's, with the same
// kernel. A thread has one frequency of one angle, in 2·VECTORS slices.

struct Args {
    angles: u32,
}

// (SIDE, SIDE / 2 + 1, slices), two complex values to a vector.
@group(0) @binding(3) var<storage, read> source: array<vec4<f32>>;
// (slices, angles, PERIOD / 2 + 1).
@group(0) @binding(4) var<storage, read_write> destination: array<vec2<f32>>;
// For each angle, the step from one sample of its line to the next.
@group(0) @binding(5) var<storage, read> steps: array<vec2<f32>>;
// The gain at each frequency of a row, then the phase for each coordinate of a cell.
@group(0) @binding(6) var<storage, read> factors: array<vec2<f32>>;

const HALF = SIDE / 2u + 1u;
const FREQUENCIES = PERIOD / 2u + 1u;

alias Sums = array<vec4<f32>, VECTORS>;

// Adds `factor` times both values, or times their conjugates if `sign` is −1.
fn add_product(sum: vec4<f32>, values: vec4<f32>, factor: vec2<f32>, sign: f32) -> vec4<f32> {
    return fma(values.xxzz, factor.xyxy, fma(values.yyww, vec2(-factor.y, factor.x).xyxy * sign, sum));
}

// A cell's weight along one axis, with its phase undone.
fn tap(sample: f32, step: f32, cell: i32) -> vec2<f32> {
    let away = fma(sample, step, -f32(cell)) * (1.0 / RADIUS);
    let weight = exp(BETA * (sqrt(max(1.0 - away * away, 0.0)) - 1.0));
    return factors[i32(PERIOD + 3u * SIDE) + cell] * vec2(weight, -weight);
}

fn interpolate(step: vec2<f32>, sample: f32, part: u32) -> Sums {
    let first = vec2<i32>(floor(sample * step)) + 1 - i32(TAPS / 2u);
    var down: array<vec2<f32>, TAPS>;
    var rows: array<u32, TAPS>;
    for (var j = 0u; j < TAPS; j++) { // unroll
        down[j] = tap(sample, step.y, first.y + i32(j));
        rows[j] = u32(first.y + i32(j + 2u * SIDE)) % SIDE;
    }
    var total = Sums();
    for (var i = 0; i < i32(TAPS); i++) {
        // The half of the spectrum that is not stored is the conjugate of the other.
        let x = u32(first.x + i + i32(2u * SIDE)) % SIDE;
        let mirrored = x >= HALF;
        var sum = Sums();
        for (var j = 0u; j < TAPS; j++) { // unroll
            let y = select(rows[j], SIDE - rows[j], mirrored && rows[j] > 0u);
            let at = (y * HALF + select(x, SIDE - x, mirrored)) * PARTS * VECTORS + part;
            for (var k = 0u; k < VECTORS; k++) { // unroll
                sum[k] = add_product(sum[k], source[at + k * PARTS], down[j], select(1.0, -1.0, mirrored));
            }
        }
        let across = tap(sample, step.x, first.x + i);
        for (var k = 0u; k < VECTORS; k++) { // unroll
            total[k] = add_product(total[k], sum[k], across, 1.0);
        }
    }
    return total;
}

fn run(group: u32, thread: u32) {
    // A workgroup has a few frequencies of a few neighbouring angles, which share cells.
    let tiles = (FREQUENCIES + 7u) / 8u;
    let part = thread % PARTS;
    let frequency = group % tiles * 8u + thread / PARTS % 8u;
    let angle = group / tiles * (THREADS / PARTS / 8u) + thread / PARTS / 8u;
    if frequency >= FREQUENCIES || angle >= args.angles {
        return;
    }
    // A row's spectrum repeats, so the negative frequency one period below this one adds to it.
    var total = Sums();
    for (var repeat = 0u; repeat < min(frequency + 1u, 2u); repeat++) {
        let sample = select(frequency, PERIOD - frequency, repeat == 1u);
        let sign = select(1.0, -1.0, repeat == 1u);
        let sum = interpolate(steps[angle], f32(sample), part);
        for (var k = 0u; k < VECTORS; k++) { // unroll
            total[k] = add_product(total[k], sum[k], factors[sample] * vec2(1.0, -sign), sign);
        }
    }
    for (var k = 0u; k < VECTORS; k++) { // unroll
        let slice = 2u * (k * PARTS + part);
        let at = (slice * args.angles + angle) * FREQUENCIES + frequency;
        if slice < SLICES {
            destination[at] = total[k].xy;
        }
        if slice + 1u < SLICES {
            destination[at + args.angles * FREQUENCIES] = total[k].zw;
        }
    }
}
