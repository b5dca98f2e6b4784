// What Joseph's projection about a level circle shares with its transpose. Both find a ray with the same
// arithmetic, so their weights agree however large the volume is.
//
// Voxels have whole coordinates, with zero within a voxel of the pivot. SHIFT is where the pivot
// lies in them.

struct Args {
    destination: u32,
    accumulate: u32,
    first_view: u32,
    views: u32,
    first_row: i32,
    rows: u32,
    // The first slice's coordinate.
    bottom: i32,
    slices: u32,
}

// `across.w` and `along.w` are the pivot's column and row. `lean` is the first column's direction in
// whole numbers, and then its change with each column.
struct View {
    across: vec4<f32>,
    along: vec4<f32>,
    lean: vec4<i32>,
}

@group(0) @binding(3) var<storage, read> source: array<f32>;
@group(0) @binding(4) var<storage, read_write> destination: array<f32>;
@group(0) @binding(5) var<storage, read> views: array<View>;

const SHIFT = vec3(SHIFT_ACROSS, SHIFT_ACROSS, SHIFT_DOWN);
// The coordinate of a slice's first row and column.
const EDGE = -i32((SIZE - 1u) / 2u);

var<private> sums: array<f32, RUN>;

// A column's rays cross plane s of their axis at slope·s + intercept. Its z is that for each row from
// the pivot's, without the shift.
struct Ray {
    // 1 along its axis, and else 0.
    axis: vec3<f32>,
    slope: vec3<f32>,
    intercept: vec3<f32>,
    // Its length between two planes, but for its slant to the detector.
    stride: f32,
}

fn trace(view: View, column: i32) -> Ray {
    let lean = abs(view.lean.xy + column * view.lean.zw);
    let axis = select(vec3(0.0, 1.0, 0.0), vec3(1.0, 0.0, 0.0), lean.x >= lean.y);
    let point = vec3((f32(column) - view.across.w) * view.across.xy, 1.0);
    let direction = fma(vec3(INVERSE_DISTANCE), point, view.along.xyz);
    let stride = 1.0 / dot(direction, axis);
    let slope = direction * stride;
    let through = point + vec3(SHIFT.xy, 0.0);
    return Ray(axis, slope, fma(vec3(-dot(through, axis)), slope, through), abs(stride));
}

// A whole number as an integer, without the clamps and the slow unit of a conversion.
fn to_integer(whole: f32) -> i32 {
    return bitcast<i32>(whole + 12582912.0) - 0x4b400000i;
}

fn store(at: u32, sum: f32) {
    var value = sum;
    if args.accumulate != 0u {
        value += destination[args.destination + at];
    }
    destination[args.destination + at] = value;
}
