// One stage of fft.wgsl. The plan copies it for each stage, with the stage's number for _S.
//
// Earlier stages have made transforms of length DONE_S within the line. Each thread does
// ROUNDS_S of this stage's butterflies, of RADIX_S points each.

const BUTTERFLIES_S = LEN / RADIX_S;

fn butterfly_S(thread: u32, turn: u32) -> u32 {
    return seat(thread, ACROSS_S).y + turn * TEAM;
}

fn busy_S(thread: u32, turn: u32) -> bool {
    return (turn + 1u) * TEAM <= BUTTERFLIES_S || butterfly_S(thread, turn) < BUTTERFLIES_S;
}

// Most twiddles are the product of two others, which is cheaper than a read.
fn twiddle_S(k: u32, point: u32) -> vec2<f32> {
    let at = TWIDDLES_S + k;
    if point < 4u || point % 4u == 0u {
        return twiddles[at + point * DONE_S];
    }
    return multiply(twiddles[at + point % 4u * DONE_S], twiddles[at + point / 4u * 4u * DONE_S]);
}

fn transform_S(thread: u32) {
    for (var turn = 0u; turn < ROUNDS_S; turn++) { // unroll
        if busy_S(thread, turn) {
            let k = butterfly_S(thread, turn) % DONE_S;
            var points: array<vec2<f32>, RADIX_S>;
            for (var point = 0u; point < RADIX_S; point++) { // unroll
                points[point] = values[turn * RADIX_S + point];
                if TWIDDLED_S && point > 0u {
                    points[point] = multiply(points[point], twiddle_S(k, point));
                }
            }
            points = dft_S(points);
            for (var point = 0u; point < RADIX_S; point++) { // unroll
                values[turn * RADIX_S + point] = points[point];
            }
        }
    }
}

fn load_S(group: u32, thread: u32) {
    // Spare teams repeat the last line, and store nothing.
    let at = find_line(min(group * LINES + seat(thread, ACROSS_S).x, args.lines - 1u));
    for (var turn = 0u; turn < ROUNDS_S; turn++) { // unroll
        if busy_S(thread, turn) {
            let j = butterfly_S(thread, turn);
            for (var point = 0u; point < RADIX_S; point++) { // unroll
                var value = load(at, j, point * BUTTERFLIES_S);
                // The twiddle between passes, from two short tables.
                if DONE > 1u {
                    let coarse = twiddles[(BUTTERFLIES_S + point) * DONE + at.phase];
                    value = multiply(value, multiply(twiddles[j * DONE + at.phase], coarse));
                }
                values[turn * RADIX_S + point] = value;
            }
        }
    }
}

fn store_S(group: u32, thread: u32) {
    let index = group * LINES + seat(thread, ACROSS_S).x;
    let at = find_line(index);
    for (var turn = 0u; turn < ROUNDS_S; turn++) { // unroll
        if index < args.lines && busy_S(thread, turn) {
            for (var point = 0u; point < RADIX_S; point++) { // unroll
                store(at, butterfly_S(thread, turn), point * DONE_S, values[turn * RADIX_S + point]);
            }
        }
    }
}

// The middle of a convolution. The transform back takes the radices in reverse, so each thread
// already holds the points that it needs next; conjugating lets it be a forward transform too.
fn weigh_S(thread: u32) {
    for (var turn = 0u; turn < ROUNDS_S; turn++) { // unroll
        if busy_S(thread, turn) {
            for (var point = 0u; point < RADIX_S; point++) { // unroll
                let gain = factors[RESPONSE + butterfly_S(thread, turn) + point * DONE_S];
                let slot = turn * RADIX_S + point;
                values[slot] = conjugate(multiply(values[slot], gain));
            }
        }
    }
}

// A butterfly's points all go to one half of the line, and come from both.
fn send_S(thread: u32, part: u32) {
    if HALVES > 1u && part == 0u {
        leaving = values;
    }
    for (var turn = 0u; turn < ROUNDS_S; turn++) { // unroll
        let j = butterfly_S(thread, turn);
        if busy_S(thread, turn) && (HALVES == 1u || j * HALVES / BUTTERFLIES_S == part % HALVES) {
            let first = j / DONE_S * DONE_S * RADIX_S + j % DONE_S - part % HALVES * (LEN / HALVES);
            let base = seat(thread, ACROSS_S).x * PITCH + spaced(first, BLOCK_S, GAP_S);
            for (var point = 0u; point < RADIX_S; point++) { // unroll
                send(base + spaced(point * DONE_S, BLOCK_S, GAP_S), turn * RADIX_S + point, part);
            }
        }
    }
}

// `block` and `gap` are those of the stage that sent.
fn receive_S(thread: u32, part: u32, block: u32, gap: u32) {
    for (var turn = 0u; turn < ROUNDS_S; turn++) { // unroll
        if busy_S(thread, turn) {
            let base = seat(thread, ACROSS_S).x * PITCH + spaced(butterfly_S(thread, turn), block, gap);
            for (var point = 0u; point < RADIX_S; point++) { // unroll
                if point * HALVES / RADIX_S == part % HALVES {
                    let offset = spaced(point * BUTTERFLIES_S % (LEN / HALVES), block, gap);
                    receive(base + offset, turn * RADIX_S + point, part);
                }
            }
        }
    }
}
