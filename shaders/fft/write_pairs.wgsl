// Writes the two rows that fft/read_pairs.wgsl joined.

@group(0) @binding(4) var<storage, read_write> destination: array<f32>;

fn write_point(item: u32, index: u32, column: u32, value: vec2<f32>) {
    let angle = item / args.slices * 2u;
    let row = args.destination + angle * args.angle_stride + item % args.slices * args.slice_stride;
    destination[row + index] = value.x;
    if angle + 1u < args.angles {
        destination[row + args.angle_stride + index] = value.y;
    }
}
