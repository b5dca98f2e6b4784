// One pass of a Stockham FFT over device memory, along the middle axis of (items, TOTAL, INNER).
//
// A pass splits each transform into lines of LEN points; a short transform is one line. A team
// of threads keeps a line in registers, and workgroup memory only carries it from one stage to
// the next. The plan adds a copy of fft/stage.wgsl for each stage, a reader and a writer from
// fft/, and the run() that calls the stages in order.
//
// Earlier passes have made transforms of length DONE. This one makes them DONE · LEN long.

struct Args {
    source: u32,
    destination: u32,
    lines: u32,
    // For fft/read_pairs.wgsl and fft/write_pairs.wgsl.
    angles: u32,
    slices: u32,
    angle_stride: u32,
    slice_stride: u32,
}

@group(0) @binding(5) var<storage, read> twiddles: array<vec2<f32>>;
// A chirp or a frequency response, whichever the pass multiplies by.
@group(0) @binding(6) var<storage, read> factors: array<vec2<f32>>;

const THREADS = LINES * TEAM;
const LINES_PER_ITEM = TOTAL / LEN * INNER;

var<workgroup> exchange: array<Exchanged, EXCHANGE_LEN>;
var<private> values: array<vec2<f32>, VALUES>;
// Those still to be sent, while the first half of a line arrives in `values`.
var<private> leaving: array<vec2<f32>, VALUES>;

// A thread's (line, place in the team). Neighbouring threads take neighbouring lines, `across`,
// where those are what is adjacent in device memory.
fn seat(thread: u32, across: bool) -> vec2<u32> {
    return select(vec2(thread / TEAM, thread % TEAM), vec2(thread % LINES, thread / LINES), across);
}

struct Line {
    item: u32,
    column: u32,
    // Its number within the transform, and that modulo DONE.
    number: u32,
    phase: u32,
}

fn find_line(index: u32) -> Line {
    let number = index % LINES_PER_ITEM / INNER;
    return Line(index / LINES_PER_ITEM, index % INNER, number, number % DONE);
}

// Point `base + offset` of a line. The offset is a constant, so known zeros cost nothing.
fn load(at: Line, base: u32, offset: u32) -> vec2<f32> {
    let index = at.number + (base + offset) * (TOTAL / LEN);
    if READ_LEN < TOTAL && (offset * (TOTAL / LEN) >= READ_LEN || index >= READ_LEN) {
        return vec2(0.0);
    }
    var value = read_point(at.item, index, at.column);
    if CONJUGATE_INPUT {
        value = conjugate(value);
    }
    if WEIGH_INPUT {
        value = multiply(value, factors[INPUT_FACTORS + index]);
    }
    return value;
}

fn store(at: Line, base: u32, offset: u32, result: vec2<f32>) {
    let index = (at.number - at.phase) * LEN + at.phase + (base + offset) * DONE;
    if WRITE_LEN < TOTAL && (offset * DONE >= WRITE_LEN || index >= WRITE_LEN) {
        return;
    }
    var value = result;
    if WEIGH_OUTPUT {
        value = multiply(value, factors[OUTPUT_FACTORS + index]);
    }
    if CONJUGATE_OUTPUT {
        value = conjugate(value);
    }
    write_point(at.item, index, at.column, value * SCALE);
}

// The exchange carries whole values, or with SPLIT the real and then the imaginary parts. With two
// HALVES, each of those takes two turns: one for each half of the line.
fn send(index: u32, slot: u32, part: u32) {
    var value = values[slot];
    if HALVES > 1u {
        value = leaving[slot];
    }
    exchange[index] = to_Exchanged(select(value.xyxy, value.yyyy, part >= HALVES));
}

fn receive(index: u32, slot: u32, part: u32) {
    let value = from_Exchanged(exchange[index]);
    if !SPLIT {
        values[slot] = value.xy;
    } else if part < HALVES {
        values[slot].x = value.x;
    } else {
        values[slot].y = value.x;
    }
}

// Leaves a gap after each block, to spread a stage's writes over the memory banks. There are
// gaps only where LEN is a power of two, so a base and an offset can be spaced separately.
fn spaced(index: u32, block: u32, gap: u32) -> u32 {
    return index + index / block * gap;
}
