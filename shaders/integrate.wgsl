// Puts beside each value of a filtered row the row's integral up to there. A workgroup has one row.

// For each column, the share of its value that the integral starts below zero.
@group(0) @binding(5) var<storage, read> offsets: array<f32>;

// For each thread's columns: their sum, and what they take off the start.
var<workgroup> pieces: array<vec2<f32>, THREADS>;

const PIECE = (SOURCE_COLUMNS + THREADS - 1u) / THREADS;

fn run(group: u32, thread: u32) {
    let first = thread * PIECE;
    let end = min(first + PIECE, SOURCE_COLUMNS);
    var piece = vec2(0.0);
    for (var column = first; column < end; column++) {
        piece += value_at(0u, group, column) * vec2(1.0, offsets[column]);
    }
    pieces[thread] = piece;
    workgroupBarrier();
    var integral = 0.0;
    for (var other = 0u; other < THREADS; other++) {
        integral += select(0.0, pieces[other].x, other < thread) - pieces[other].y;
    }
    for (var column = first; column < end; column++) {
        let value = value_at(0u, group, column);
        let at = args.destination + group * COLUMNS + 2u * column;
        destination[at] = value;
        destination[at + 1u] = integral + 0.5 * value;
        integral += value;
    }
}
