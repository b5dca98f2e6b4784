// The frame of a kernel that computes each output value by itself, as compute(frame, row, column).

fn run(group: u32, thread: u32) {
    let line = group / GROUPS_PER_ROW;
    for (var k = 0u; k < WORK; k++) { // unroll
        let column = (group % GROUPS_PER_ROW * WORK + k) * THREADS + thread;
        if column < COLUMNS {
            destination[args.destination + line * COLUMNS + column] = compute(line / ROWS, line % ROWS, column);
        }
    }
}
