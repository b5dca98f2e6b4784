// What the kernels of the general projector share. math/src/faces.rs has the method.
//
// An image is a plane of voxels, or a face. It has lines, each of some lanes. To be resampled, it is
// stored as (lines / 4, lanes + 3, 4), with zeros beyond its last line and its last lane.

struct Args {
    // The first element of the volume's slab, and of the detector's band.
    voxels: u32,
    rays: u32,
    accumulate: u32,
    // From one slice's rows to the next one's in the mask.
    mask_pitch: u32,
    // The slab's planes, lines and lanes.
    extent: vec4<u32>,
    // From one of those to the next in the volume, and which of x, y and z each runs along.
    strides: vec4<u32>,
    order: vec4<u32>,
    // The most lines and lanes that a face has, which make its slot, and then the faces.
    slots: vec4<u32>,
    // The planes or faces that this dispatch sums, from x up to y.
    summed: vec4<u32>,
    // The detector's columns, and its views.
    detector: vec4<u32>,
}

// Along one axis, ray r's cell in plane p starts at x + y·p + r·(z + w·p). `fine` holds only the
// fractions, in units of 2⁻³², so that both directions find the same edges in any size of volume.
struct Lattice {
    coarse: vec4<f32>,
    fine: vec4<u32>,
}

struct Face {
    along_lines: Lattice,
    along_lanes: Lattice,
    // Its lines and lanes, and its view.
    size: vec4<u32>,
    // Its first column and row, and its last.
    pixels: vec4<f32>,
    // A pixel that is d from the anchor, zw, lies at (warp.xy·d, warp.zw·d) / (1 + xy·d).
    perspective: vec4<f32>,
    warp: vec4<f32>,
    // The inverse of that matrix.
    unwarp: vec4<f32>,
    // The line and the lane of the anchor's ray, and its slopes.
    shift: vec4<f32>,
}

@group(0) @binding(5) var<storage, read> faces: array<Face>;

// The lines and lanes that an image is stored with.
fn padded(size: vec2<u32>) -> vec2<u32> {
    return vec2((size.x + 3u) / 4u * 4u, size.y + 3u);
}

fn slot_len() -> u32 {
    let size = padded(args.slots.xy);
    return size.x * size.y;
}

// Where a pixel lies among a face's rays, before the shift.
fn place(face: Face, pixel: vec2<f32>) -> vec2<f32> {
    let d = pixel - face.perspective.zw;
    let scale = 1.0 / fma(face.perspective.x, d.x, fma(face.perspective.y, d.y, 1.0));
    return fma(face.warp.xz, d.xx, face.warp.yw * d.y) * scale;
}

// The length in one plane of the ray at such a place.
fn stride(face: Face, at: vec2<f32>) -> f32 {
    let spread = vec2(face.along_lines.coarse.w, face.along_lanes.coarse.w);
    let slope = fma(spread, at, face.shift.zw);
    return sqrt(1.0 + dot(slope, slope));
}

// Keys's kernel.
fn cubic(away: vec4<f32>) -> vec4<f32> {
    let x = min(abs(away), vec4(2.0));
    return select(-0.5 * (x - 1.0) * (x - 2.0) * (x - 2.0), (1.5 * x - 2.5) * x * x + 1.0, x < vec4(1.0));
}

fn ray_index(face: Face, pixel: vec2<u32>) -> u32 {
    return args.rays + (pixel.y * args.detector.y + face.size.z) * args.detector.x + pixel.x;
}
