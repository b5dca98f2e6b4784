// The frame of a kernel that computes each output value by itself, as compute(frame, row, column).
// The source is (frames, SOURCE_ROWS, SOURCE_COLUMNS) and the destination (frames, ROWS, COLUMNS).

struct Args {
    source: u32,
    destination: u32,
}

@group(0) @binding(3) var<storage, read> source: array<f32>;
@group(0) @binding(4) var<storage, read_write> destination: array<f32>;

fn value_at(frame: u32, row: u32, column: u32) -> f32 {
    return source[args.source + (frame * SOURCE_ROWS + row) * SOURCE_COLUMNS + column];
}

fn run(group: u32, thread: u32) {
    let line = group / GROUPS_PER_ROW;
    for (var k = 0u; k < WORK; k++) { // unroll
        let column = (group % GROUPS_PER_ROW * WORK + k) * THREADS + thread;
        if column < COLUMNS {
            destination[args.destination + line * COLUMNS + column] = compute(line / ROWS, line % ROWS, column);
        }
    }
}
