// Sums the views from workgroup memory. For ANGLES views at a time, it caches the few columns
// that the tile touches, already weighted. The rate is set by the arithmetic, so whatever a
// workgroup can work out once is kept here too.

var<workgroup> cache: array<Cached, ANGLES * VECTORS * PITCH>;
// A ring of views, cast CAST at a time: (fraction, step along x, step along y, weight), and
// (first column, where the row starts).
var<workgroup> rays: array<vec4<f32>, RING>;
var<workgroup> origins: array<vec2<u32>, RING>;

// This thread's share of the next fill, on its way from the source to the cache.
var<private> staged: array<vec4<f32>, FILLS>;
var<private> staged_weight: f32;

const RING = 2u * CAST;
const FILLERS = THREADS / ANGLES;
const UNIT = select(1.0f, f32(max(STEPS, 1u)), CELL_SIDE == 2u);

// The (entry, vector) that a thread fills, ordered so that neighbours read adjacent memory.
fn filled(thread: u32, fill: u32) -> vec2<u32> {
    let index = thread % FILLERS + fill * FILLERS;
    if VECTOR_LOADS {
        return vec2(index / VECTORS, index % VECTORS);
    }
    return vec2(index % ENTRIES, index / ENTRIES);
}

fn cast_rays(first_view: u32, corner: vec2<i32>, thread: u32) {
    if thread < CAST {
        let view = views[args.first_view + min(first_view + thread, args.view_count - 1u)];
        let ray = cast_ray(view, corner);
        let slot = first_view % RING + thread;
        rays[slot] = vec4(ray.fraction, ray.step, weight_of(view, ray) / UNIT);
        origins[slot] = vec2(bitcast<u32>(ray.column), row_start(view));
    }
}

fn stage(first_view: u32, first_slice: u32, thread: u32) {
    let slot = first_view % RING + thread / FILLERS;
    let origin = origins[slot];
    let column = bitcast<i32>(origin.x);
    staged_weight = rays[slot].w;
    for (var fill = 0u; fill < FILLS; fill++) { // unroll
        let at = filled(thread, fill);
        let row = row_from(origin.y, first_slice + at.y * LANES);
        if ENTRIES_PER_COLUMN == 1u {
            staged[fill] = fetch(row, column + i32(at.x));
        } else {
            staged[fill] = interpolate(row, column, f32(at.x) / f32(ENTRIES_PER_COLUMN));
        }
    }
}

fn publish(thread: u32) {
    let angle = thread / FILLERS;
    for (var fill = 0u; fill < FILLS; fill++) { // unroll
        let at = filled(thread, fill);
        if (fill + 1u) * FILLERS <= ENTRIES * VECTORS || (at.x < ENTRIES && at.y < VECTORS) {
            cache[(angle * VECTORS + at.y) * PITCH + at.x] = to_Cached(staged_weight * staged[fill]);
        }
    }
}

fn cached(entry: u32, vector: u32) -> vec4<f32> {
    return from_Cached(cache[entry + vector * PITCH]);
}

// One pixel: two reads for linear interpolation, else one.
fn sum_pixel(first_entry: u32, position: f32, step: vec2<f32>, pixel: u32) {
    let whole = floor(select(fma(position, f32(STEPS), 0.5), position, STEPS == 0u));
    let entry = first_entry + to_index(whole);
    let weights = between(position - whole, step);
    for (var vector = 0u; vector < VECTORS; vector++) { // unroll
        if STEPS == 0u {
            add(pixel, vector, weights.x, cached(entry, vector));
            add(pixel, vector, weights.y, cached(entry + 1u, vector));
        } else {
            add(pixel, vector, 1.0, cached(entry, vector));
        }
    }
}

// A position in units of 1 / UNIT columns. Blocks keep their weights in those units, which saves
// scaling each one back: the cache is divided by UNIT instead.
fn in_units(fraction: f32, shift: f32) -> f32 {
    if STEPS == 0u {
        return fraction + shift;
    }
    return floor(fma(shift, UNIT, fma(fraction, UNIT, 0.5)));
}

// The weights of three columns, for a position within one column of the middle one.
fn hat(offset: f32, step: vec2<f32>) -> vec3<f32> {
    if JOSEPH {
        let short = half_width(step) - 1.0;
        return saturate(vec3(short - offset, half_width(step) - abs(offset), short + offset));
    }
    return vec3(max(-offset, 0.0), UNIT - abs(offset), max(offset, 0.0));
}

// A 2×2 block: four reads serve four pixels. Both steps are in [0, 1] and their sum is in
// [1, √2], so it is known in advance which two or three of the columns each pixel can touch.
fn sum_block(first_entry: u32, position: f32, step: vec2<f32>, pixel: u32) {
    let whole = floor(position);
    let entry = first_entry + to_index(whole);
    let fraction = position - whole;
    let plain = vec2(UNIT - in_units(fraction, 0.0), in_units(fraction, 0.0));
    let near = select(plain, between(fraction, step), JOSEPH);
    let along_x = hat(in_units(fraction, step.x - 1.0), step);
    let along_y = hat(in_units(fraction, step.y - 1.0), step);
    let far = hat(in_units(fraction, (step.x - 1.0) + (step.y - 1.0)), step);
    for (var vector = 0u; vector < VECTORS; vector++) { // unroll
        let first = cached(entry, vector);
        let second = cached(entry + 1u, vector);
        let third = cached(entry + 2u, vector);
        let fourth = cached(entry + 3u, vector);
        add(pixel, vector, near.x, first);
        add(pixel + 1u, vector, along_x.x, first);
        add(pixel + 2u, vector, along_y.x, first);
        add(pixel, vector, near.y, second);
        add(pixel + 1u, vector, along_x.y, second);
        add(pixel + 2u, vector, along_y.y, second);
        add(pixel + 3u, vector, far.x, second);
        add(pixel + 1u, vector, along_x.z, third);
        add(pixel + 2u, vector, along_y.z, third);
        add(pixel + 3u, vector, far.y, third);
        add(pixel + 3u, vector, far.z, fourth);
    }
}

fn sum_view(first_view: u32, angle: u32, thread: u32) {
    let ray = rays[first_view % RING + angle];
    for (var cell = 0u; cell < CELLS; cell++) { // unroll
        let position = past_corner(ray.x, ray.yz, thread, cell);
        if CELL_SIDE == 2u {
            sum_block(angle * VECTORS * PITCH, position, ray.yz, cell * 4u);
        } else {
            sum_pixel(angle * VECTORS * PITCH, position, ray.yz, cell);
        }
    }
}

fn sum_views(corner: vec2<i32>, first_slice: u32, thread: u32) {
    cast_rays(0u, corner, thread);
    workgroupBarrier();
    stage(0u, first_slice, thread);
    for (var next = ANGLES; next <= args.view_count; next += ANGLES) {
        workgroupBarrier();
        publish(thread);
        if next % CAST == 0u {
            cast_rays(next, corner, thread);
        }
        workgroupBarrier();
        // Early, the reads hide behind the sums; late, they hold no registers meanwhile.
        if PREFETCH {
            stage(next, first_slice, thread);
        }
        for (var first = 0u; first < ANGLES; first += OVERLAPPED) {
            // Unrolled, one view's reads wait behind another's sums.
            for (var angle = 0u; angle < OVERLAPPED; angle++) { // unroll
                sum_view(next - ANGLES, first + angle, thread);
            }
        }
        if !PREFETCH {
            stage(next, first_slice, thread);
        }
    }
}
