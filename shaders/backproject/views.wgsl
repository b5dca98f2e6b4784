// What every backprojection shader is given.

struct Args {
    source: u32,
    slice_stride: u32,
    angle_stride: u32,
    column_stride: u32,
    columns: u32,
    slices: u32,
    first_view: u32,
    view_count: u32,
    destination: u32,
    slice_len: u32,
    // The rectangle to fill, and the side of the whole slice.
    left: u32,
    top: u32,
    width: u32,
    height: u32,
    size: u32,
    // All views of a dispatch lie in one quadrant. These say along which axes position falls.
    mirror_x: u32,
    mirror_y: u32,
    accumulate: u32,
    tiles_across: u32,
    tiles: u32,
}

// One angle. Pixel (x, y) lies at detector position base + x·step_x + y·step_y. Each term counts
// 1/8192 columns, as a whole number and a remainder: f32 alone is too coarse on wide slices.
struct View {
    base: i32,
    step_x: i32,
    step_y: i32,
    row: u32,
    base_rest: f32,
    rest_x: f32,
    rest_y: f32,
    weight: f32,
}

@group(0) @binding(3) var<storage, read> views: array<View>;

// A whole number below 2¹⁶ as an index, without the clamps and the slow unit of a conversion.
fn to_index(whole: f32) -> u32 {
    return bitcast<u32>(whole + 8388608.0) & 0xffffu;
}
