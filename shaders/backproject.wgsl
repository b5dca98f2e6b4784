// Backprojection. A workgroup owns a tile of pixels in SLICES slices. Each thread owns CELLS
// cells, which are pixels or 2×2 blocks of them. backproject/cache.wgsl or
// backproject/direct.wgsl sums the views.
//
// Threads see the tile mirrored, so that detector position grows along both of its axes.

// For each row of the whole slice, the first column that the mask keeps.
@group(0) @binding(4) var<storage, read> first_kept: array<u32>;
@group(0) @binding(5) var<storage, read_write> destination: array<f32>;

var<private> sums: array<vec4<f32>, PIXELS * VECTORS>;

// A view as one tile sees it: its lowest pixel is `fraction` past `column`.
struct Ray {
    column: i32,
    fraction: f32,
    step: vec2<f32>,
}

fn cast_ray(view: View, corner: vec2<i32>) -> Ray {
    let whole = view.base + corner.x * view.step_x + corner.y * view.step_y;
    let rests = fma(f32(corner.x), view.rest_x, fma(f32(corner.y), view.rest_y, view.base_rest));
    let rest = (f32(whole & 8191) + rests) / 8192.0;
    let step = vec2(f32(view.step_x) + view.rest_x, f32(view.step_y) + view.rest_y) / 8192.0;
    return Ray((whole >> 13u) + i32(floor(rest)), rest - floor(rest), abs(step));
}

// The transpose of Joseph's projection reads through a narrower triangle, of this half-width and
// the same area. Weights leave out a factor of 1 / half-width², which goes with the view's own.
fn half_width(step: vec2<f32>) -> f32 {
    return max(step.x, step.y);
}

fn weight_of(view: View, ray: Ray) -> f32 {
    return select(view.weight, view.weight / (half_width(ray.step) * half_width(ray.step)), JOSEPH);
}

// The weights of the columns before and after a position.
fn between(fraction: f32, step: vec2<f32>) -> vec2<f32> {
    if JOSEPH {
        return saturate(vec2(half_width(step) - fraction, (half_width(step) - 1.0) + fraction));
    }
    return vec2(1.0 - fraction, fraction);
}

// Where a cell starts in the mirrored tile. Threads go in Z order, so that neighbours read
// neighbouring columns.
fn cell_origin(thread: u32, cell: u32) -> vec2<u32> {
    var at = vec2(thread, thread >> 1u) & vec2(0x155u);
    at = (at | (at >> vec2(1u))) & vec2(0x133u);
    at = (at | (at >> vec2(2u))) & vec2(0x10fu);
    at = (at | (at >> vec2(4u))) & vec2(0x1fu);
    return (at + vec2(cell % CELLS_X * THREADS_X, cell / CELLS_X * THREADS_Y)) * CELL_SIDE;
}

fn past_corner(start: f32, step: vec2<f32>, thread: u32, cell: u32) -> f32 {
    let origin = vec2<f32>(cell_origin(thread, cell));
    return fma(origin.x, step.x, fma(origin.y, step.y, start));
}

fn add(pixel: u32, vector: u32, weight: f32, value: vec4<f32>) {
    sums[pixel * VECTORS + vector] = fma(vec4(weight), value, sums[pixel * VECTORS + vector]);
}

fn unmirror(tile: vec2<u32>, within: vec2<u32>) -> vec2<u32> {
    let mirrored = vec2(args.mirror_x, args.mirror_y) != vec2(0u);
    return tile + select(within, vec2(TILE_X, TILE_Y) - 1u - within, mirrored);
}

// Whether the mask keeps any of `count` pixels of a row, from `at` on.
fn kept(at: vec2<u32>, count: u32) -> bool {
    let first = first_kept[at.y];
    return at.x + count > first && at.x < args.size - first;
}

fn store(at: vec2<u32>, pixel: u32, first_slice: u32) {
    let within = at - vec2(args.left, args.top);
    if within.x >= args.width || within.y >= args.height {
        return;
    }
    let inside = kept(at, 1u);
    let start = args.destination + within.y * args.width + within.x;
    for (var slice = 0u; slice < SLICES; slice++) { // unroll
        if first_slice + slice < args.slices {
            let index = start + (first_slice + slice) * args.slice_len;
            let lanes = sums[pixel * VECTORS + slice / LANES];
            var sum = select(0.0, lanes[slice % LANES], inside);
            if args.accumulate != 0u {
                sum += destination[index];
            }
            destination[index] = sum;
        }
    }
}

fn run(group: u32, thread: u32) {
    let index = group % args.tiles;
    let first_slice = group / args.tiles * SLICES;
    let place = vec2(index % args.tiles_across, index / args.tiles_across);
    let tile = vec2(args.left, args.top) + place * vec2(TILE_X, TILE_Y);

    let widest_row = clamp(args.size / 2u, tile.y, tile.y + TILE_Y - 1u);
    if kept(vec2(tile.x, widest_row), TILE_X) {
        sum_views(vec2<i32>(unmirror(tile, vec2(0u))), first_slice, thread);
    }

    for (var pixel = 0u; pixel < PIXELS; pixel++) { // unroll
        let corner = pixel % (CELL_SIDE * CELL_SIDE);
        let origin = cell_origin(thread, pixel / (CELL_SIDE * CELL_SIDE));
        store(unmirror(tile, origin + vec2(corner % 2u, corner / 2u)), pixel, first_slice);
    }
}
