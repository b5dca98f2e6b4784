// The general transpose: any shape, offset and leading dimension, with zero fill, cropping,
// conjugation and scaling. A file in transpose/ supplies load, convert and store for the element.
//
// Writing part of a memory sector is dear. So where rows do not start on one, each row of a tile
// is moved left to where one starts, and the cache holds MARGIN more columns on that side.

const WIDTH = MARGIN + SIDE;
const PITCH = WIDTH + PAD;
var<workgroup> cache: array<Element, SIDE * PITCH>;

// A thread's `k`th element: how far along a line of SIDE it is, and on which line.
fn taken(thread: u32, k: u32) -> vec2<u32> {
    return vec2(thread % SIDE + k * THREADS % SIDE, thread / SIDE + k * THREADS / SIDE);
}

fn is_cached(thread: u32, k: u32) -> bool {
    return (k + 1u) * THREADS <= SIDE * WIDTH || taken(thread, k).y < WIDTH;
}

// Columns left of the first wrap round, and so fail the same test as those past the last.
fn read_tile(tile: vec3<u32>, thread: u32, inner: bool) {
    // Every read is issued before any is used.
    var values: array<Element, READS>;
    let read_at = args.source + tile.z * args.source_stride;
    for (var k = 0u; k < READS; k++) { // unroll
        let at = tile.xy + taken(thread, k).yx - vec2(MARGIN, 0u);
        if is_cached(thread, k) && (inner || all(at < vec2(args.covered_columns, args.covered_rows))) {
            values[k] = convert(load(read_at + at.x * args.source_leading + at.y));
        }
    }
    for (var k = 0u; k < READS; k++) { // unroll
        if is_cached(thread, k) {
            cache[taken(thread, k).x * PITCH + taken(thread, k).y] = values[k];
        }
    }
}

fn write_tile(tile: vec3<u32>, thread: u32, inner: bool) {
    let write_at = args.destination + tile.z * args.destination_stride;
    for (var k = 0u; k < MOVES; k++) { // unroll
        let place = taken(thread, k);
        let row = write_at + (tile.y + place.y) * args.destination_leading;
        let x = place.x - row % max(MARGIN, 1u);
        let at = tile.xy + vec2(x, place.y);
        if inner || all(at < vec2(args.columns, args.rows)) {
            let first = place.x == 0u || at.x == 0u;
            let last = place.x + 1u == SIDE || at.x + 1u == args.columns;
            store(row + at.x, place.y * PITCH + MARGIN + x, first, last);
        }
    }
}

fn run(group: u32, thread: u32) {
    let tile = find_tile(group);
    // Most tiles touch no edge, and get a copy of the code that tests for none.
    let inner = tile.x >= MARGIN && all(tile.xy + SIDE <= vec2(args.covered_columns, args.covered_rows));
    if inner {
        read_tile(tile, thread, true);
    } else {
        read_tile(tile, thread, false);
    }
    workgroupBarrier();
    if inner {
        write_tile(tile, thread, true);
    } else {
        write_tile(tile, thread, false);
    }
}
