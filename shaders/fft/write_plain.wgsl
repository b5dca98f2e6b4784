// Writes complex points, or their real parts.

@group(0) @binding(4) var<storage, read_write> destination: array<Destination>;

fn write_point(item: u32, index: u32, column: u32, value: vec2<f32>) {
    let at = args.destination + (item * WRITE_LEN + index) * INNER + column;
    destination[at] = to_Destination(value.xyxy);
}
