// Adds some views to a slab of the volume, along any beam, with weight m² and exact bilinear
// interpolation. A thread has a run of RUN voxels along z, and a workgroup a tile of such runs.
// Runs start at multiples of RUN in the whole volume, so no sum depends on the slab that it is in.
// circle.wgsl or helix.wgsl says what share of each view the voxels take, SPAN of them at a time.
// frames.wgsl or patches.wgsl says which tile a workgroup has, and where its views' pixels are.

@group(0) @binding(3) var<storage, read> source: array<Sample>;
@group(0) @binding(4) var<storage, read_write> destination: array<f32>;
// For each row, the columns from x up to y that any slice keeps. Then the same for each slice of the slab.
@group(0) @binding(7) var<storage, read> mask: array<vec2<u32>>;

var<private> sums: array<f32, RUN>;

// The column at which the middle of one of a run's spans is seen, from where its lowest voxel is.
fn span_column(view: View, seen: vec3<f32>, part: u32) -> f32 {
    let rise = f32(part * SPAN) + 0.5 * f32(SPAN - 1u);
    return view.across.w + fma(view.across.z, rise, seen.x) / max(fma(view.depth.z, rise, seen.z), 0.01);
}

fn keeps_any(span: vec2<u32>, left: u32, right: u32) -> bool {
    return right >= span.x && left < span.y;
}

fn run(group: u32, thread: u32) {
    let start = written_slices().x;
    let end = written_slices().y;
    let origin = find_tile(group);
    let corner = origin.xy;
    let first = origin.z;
    var has_work = false;
    for (var row = 0u; row < TILE_Y; row++) { // unroll
        has_work |= keeps_any(mask[min(corner.y + row, HEIGHT - 1u)], corner.x, corner.x + TILE_X - 1u);
    }

    let has_views = has_work && tile_takes_any(vec3(corner, first));

    if first < end && (has_views || placement.accumulate == 0u || (has_work && placement.finish != 0u)) {
        // 32 neighbouring threads make a patch of 8 by 4, which touches few columns.
        let patch_x = thread / 32u % (TILE_X / 8u);
        let patch_y = thread / 32u / (TILE_X / 8u);
        let pixel = corner + vec2(patch_x * 8u + thread % 8u, patch_y * 4u + thread / 8u % 4u);
        let stored = select(0u, end - start, pixel.x < WIDTH && pixel.y < HEIGHT && start < end);
        let kept = keeps_any(mask[min(pixel.y, HEIGHT - 1u)], pixel.x, pixel.x);
        let at = args.destination + pixel.y * WIDTH + pixel.x;

        let summed = select(0u, stored, placement.accumulate != 0u);
        for (var k = 0u; k < RUN; k++) { // unroll
            sums[k] = 0.0;
            if first + k - start < summed {
                sums[k] = destination[at + (first + k - start) * (WIDTH * HEIGHT)];
            }
        }
        if has_views {
            find_shares(vec3(pixel, first));
            sum_views(position(corner, first), position(pixel, first), thread, kept && stored > 0u);
        }
        for (var k = 0u; k < RUN; k++) { // unroll
            if first + k - start < stored {
                let span = mask[placement.finish * (1u + first + k - placement.first_slice) * HEIGHT + pixel.y];
                let is_kept = keeps_any(span, pixel.x, pixel.x);
                destination[at + (first + k - start) * (WIDTH * HEIGHT)] = select(0.0, sums[k], is_kept);
            }
        }
    }
}
