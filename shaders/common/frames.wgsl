// Frames in and frames out.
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
