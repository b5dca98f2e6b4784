// From counts to attenuation, on (angles, rows, columns). Bad pixels are filled along their row.
// Values are tested as bits, since a compiler with fast math may assume that there is no NaN.

struct Args {
    source: u32,
    destination: u32,
    first_angle: u32,
}

@group(0) @binding(3) var<storage, read> source: array<u32>;
@group(0) @binding(4) var<storage, read_write> destination: array<f32>;
// Frames of (rows, columns): the dark, then flat − dark for each series of flats.
@group(0) @binding(5) var<storage, read> fields: array<f32>;
// For each angle: where it lies among the series of flats, and its dose.
@group(0) @binding(6) var<storage, read> exposures: array<vec2<f32>>;
// For each row: pixels filled from neighbours, and pixels that had none.
@group(0) @binding(7) var<storage, read_write> bad_pixels: array<atomic<u32>>;

struct Pixel {
    value: f32,
    good: bool,
}

// `row` counts through all angles of the dispatch.
fn attenuation(row: u32, column: u32) -> Pixel {
    let index = args.source + row * COLUMNS + column;
    var bits: u32;
    if U16 {
        bits = bitcast<u32>(f32((source[index / 2u] >> (index % 2u * 16u)) & 0xffffu));
    } else {
        bits = source[index];
    }
    let finite = (bits & 0x7fffffffu) <= bitcast<u32>(LARGEST);
    var signal = bitcast<f32>(select(0u, bits, finite));
    if !LOGARITHM {
        return Pixel(signal, finite);
    }

    var gain = 1.0;
    var weakest = 1.0;
    if SERIES > 0u {
        let at = row % ROWS * COLUMNS + column;
        let exposure = exposures[args.first_angle + row / ROWS];
        let place = exposure.x;
        let before = fields[at + (1u + u32(place)) * ROWS * COLUMNS];
        let after = fields[at + min(2u + u32(place), SERIES) * ROWS * COLUMNS];
        signal -= fields[at];
        gain = fma(fract(place), after - before, before) * exposure.y;
        weakest = min(before, after);
    }
    let good = finite && min(signal, weakest) >= 1.0 / LARGEST;
    return Pixel(-log(select(1.0, signal / gain, good)), good);
}

// (value, distance) of the nearest good pixel in one direction. The distance is 0 if none is near.
fn neighbour(row: u32, column: u32, direction: i32) -> vec2<f32> {
    for (var distance = 1; distance <= i32(REACH); distance++) {
        let other = u32(i32(column) + direction * distance);
        if other >= COLUMNS {
            break;
        }
        let pixel = attenuation(row, other);
        if pixel.good {
            return vec2(pixel.value, f32(distance));
        }
    }
    return vec2(0.0);
}

fn fill(row: u32, column: u32) -> f32 {
    let left = neighbour(row, column, -1);
    let right = neighbour(row, column, 1);
    atomicAdd(&bad_pixels[row % ROWS * 2u + u32(left.y + right.y == 0.0)], 1u);
    if left.y == 0.0 || right.y == 0.0 {
        return left.x + right.x;
    }
    return (left.x * right.y + right.x * left.y) / (left.y + right.y);
}

fn run(group: u32, thread: u32) {
    let row = group / GROUPS_PER_ROW;
    let first = group % GROUPS_PER_ROW * THREADS * WORK + thread;
    var pixels: array<Pixel, WORK>;
    for (var k = 0u; k < WORK; k++) { // unroll
        pixels[k] = attenuation(row, min(first + k * THREADS, COLUMNS - 1u));
    }
    for (var k = 0u; k < WORK; k++) { // unroll
        let column = first + k * THREADS;
        if column < COLUMNS {
            if !pixels[k].good {
                pixels[k].value = fill(row, column);
            }
            destination[args.destination + row * COLUMNS + column] = pixels[k].value;
        }
    }
}
