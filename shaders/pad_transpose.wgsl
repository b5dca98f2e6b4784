// The general transpose: any shape, offset and leading dimension, with zero fill, cropping,
// conjugation and scaling. A file in transpose/ supplies load, convert and store for the element.

const PITCH = SIDE + PAD;
var<workgroup> cache: array<Element, SIDE * PITCH>;

fn run(group: u32, thread: u32) {
    let tile = find_tile(group);

    // Every read is issued before any is used.
    var values: array<Element, MOVES>;
    let read_at = args.source + tile.z * args.source_stride;
    for (var k = 0u; k < MOVES; k++) { // unroll
        let index = thread + k * THREADS;
        let at = tile.xy + vec2(index / SIDE, index % SIDE);
        if at.x < args.covered_columns && at.y < args.covered_rows {
            values[k] = convert(load(read_at + at.x * args.source_leading + at.y));
        }
    }
    for (var k = 0u; k < MOVES; k++) { // unroll
        let index = thread + k * THREADS;
        cache[index % SIDE * PITCH + index / SIDE] = values[k];
    }
    workgroupBarrier();

    let write_at = args.destination + tile.z * args.destination_stride;
    for (var k = 0u; k < MOVES; k++) { // unroll
        let index = thread + k * THREADS;
        let x = index % SIDE;
        let at = tile.xy + vec2(x, index / SIDE);
        if at.x < args.columns && at.y < args.rows {
            let last = x + 1u == SIDE || at.x + 1u == args.columns;
            let entry = index / SIDE * PITCH + x;
            store(write_at + at.y * args.destination_leading + at.x, entry, x == 0u, last);
        }
    }
}
