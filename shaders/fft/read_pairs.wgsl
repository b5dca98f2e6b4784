// Reads two padded detector rows as one complex signal. They are neighbouring angles of one
// slice, so neither rounding nor a bad value passes from slice to slice.

@group(0) @binding(3) var<storage, read> source: array<f32>;

fn read_point(item: u32, index: u32, column: u32) -> vec2<f32> {
    let angle = item / args.slices * 2u;
    let row = args.source + angle * args.angle_stride + item % args.slices * args.slice_stride;
    let partner = select(row, row + args.angle_stride, angle + 1u < args.angles);
    // The transform is circular, so the far half of the padding lies before the first column.
    let at = select(0u, min(index, WIDTH - 1u), index < (WIDTH + TOTAL) / 2u);
    return vec2(source[row + at], source[partner + at]);
}
