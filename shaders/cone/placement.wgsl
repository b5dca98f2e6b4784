// Where in the scan a dispatch of cone.wgsl or merge.wgsl is.

struct Args {
    destination: u32,
    // The part of the slab that this dispatch writes.
    first: u32,
    slices: u32,
    // The tiles whose patches are at hand, if views are merged.
    tile: u32,
    tiles: u32,
}

struct Placement {
    first_slice: u32,
    slices: u32,
    first_row: i32,
    rows: i32,
    // Those that are summed, and those that they were merged from.
    views: u32,
    frames: u32,
    // Whether the slab has had views before these, and whether these are its last.
    accumulate: u32,
    finish: u32,
}

// A point p is seen at (across.w, down.w) + (across·p, down·p) / (1 + depth·p).
struct View {
    across: vec4<f32>,
    down: vec4<f32>,
    depth: vec4<f32>,
}

@group(0) @binding(5) var<storage, read> views: array<View>;
@group(0) @binding(6) var<storage, read> placement: Placement;

// The first slice that this dispatch writes, and the one after its last.
fn written_slices() -> vec2<u32> {
    return placement.first_slice + vec2(args.first, min(args.first + args.slices, placement.slices));
}

// A voxel, from the pivot.
fn position(pixel: vec2<u32>, slice: u32) -> vec3<f32> {
    return vec3(vec2<f32>(pixel) + vec2(LEFT, TOP), f32(slice) + BOTTOM);
}

// The numerators of a point's column and row, and their denominator.
fn homogeneous(view: View, point: vec3<f32>) -> vec3<f32> {
    return vec3(dot(view.across.xyz, point), dot(view.down.xyz, point), 1.0 + dot(view.depth.xyz, point));
}

// The first column and row that a box of voxels reads, and the last.
fn find_window(view: View, corner: vec3<f32>, sides: vec3<u32>, margin: vec2<f32>) -> vec4<i32> {
    var low = vec2(3e38);
    var high = vec2(-3e38);
    for (var k = 0u; k < 8u; k++) {
        let far = vec3(k & 1u, (k >> 1u) & 1u, k >> 2u) * (sides - 1u);
        let seen = homogeneous(view, corner + vec3<f32>(far));
        let place = seen.xy / seen.z + vec2(view.across.w, view.down.w);
        low = min(low, place);
        high = max(high, place);
    }
    return vec4<i32>(vec4(floor(low - margin), floor(high + margin) + 1.0));
}
