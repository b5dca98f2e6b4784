// What Joseph's projection along any beam shares with its transpose. Both find a ray with the same
// arithmetic, so their weights agree however large the volume is.
//
// Voxels have whole coordinates, with zero within a voxel of the axis and the centre row. SHIFT is
// where that point lies in them.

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

// `across.w` and `down.w` are the column and the row of the axis. The leans are a ray's direction
// in whole numbers.
struct View {
    across: vec4<f32>,
    down: vec4<f32>,
    along: vec4<f32>,
    lean: vec4<i32>,
    lean_across: vec4<i32>,
    lean_down: vec4<i32>,
}

@group(0) @binding(3) var<storage, read> source: array<f32>;
@group(0) @binding(4) var<storage, read_write> destination: array<f32>;
@group(0) @binding(5) var<storage, read> views: array<View>;

const SHIFT = vec3(SHIFT_ACROSS, SHIFT_ACROSS, SHIFT_DOWN);
// The coordinate of a slice's first row and column.
const EDGE = -i32((SIZE - 1u) / 2u);

var<private> sums: array<f32, RUN>;

// It crosses plane s of its axis at slope·s + intercept. If the axis is UPRIGHT it stands for a
// whole column, and z is that for each row from the axis's, without the shift.
struct Ray {
    // 1 along its axis, and else 0.
    axis: vec3<f32>,
    slope: vec3<f32>,
    intercept: vec3<f32>,
    // Its length between two planes, but for its slant to the detector.
    stride: f32,
}

fn trace(view: View, column: i32, row: i32) -> Ray {
    let lean = abs(view.lean.xyz + column * view.lean_across.xyz + row * view.lean_down.xyz);
    let on_x = lean.x >= max(lean.y, lean.z);
    let on_z = !UPRIGHT && !on_x && lean.y < lean.z;
    let axis = select(vec3(0.0), vec3(1.0), vec3(on_x, !on_x && !on_z, on_z));

    let below = select((f32(row) - view.down.w) * view.down.xyz, vec3(0.0, 0.0, 1.0), UPRIGHT);
    let point = fma(vec3(f32(column) - view.across.w), view.across.xyz, below);
    let direction = fma(vec3(CURVATURE), point, view.along.xyz);
    let stride = 1.0 / dot(direction, axis);
    let slope = direction * stride;
    let through = point + vec3(SHIFT.xy, select(SHIFT.z, 0.0, UPRIGHT));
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
