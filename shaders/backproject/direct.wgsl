// Sums the views with one read of the source for each update.

// Rounds a position as the interpolation asks. STEPS is 0 for linear.
fn quantise(position: f32) -> f32 {
    if STEPS == 0u {
        return position;
    }
    return floor(fma(position, f32(STEPS), 0.5)) * (1.0 / f32(max(STEPS, 1u)));
}

fn sum_views(corner: vec2<i32>, first_slice: u32, thread: u32) {
    for (var index = 0u; index < args.view_count; index++) {
        let view = views[args.first_view + index];
        let ray = cast_ray(view, corner);
        for (var vector = 0u; vector < VECTORS; vector++) { // unroll
            let row = find_row(index, first_slice + vector * LANES);
            for (var pixel = 0u; pixel < PIXELS; pixel++) { // unroll
                let offset = quantise(past_corner(ray.fraction, ray.step, thread, pixel));
                if JOSEPH {
                    let left = ray.column + i32(to_index(floor(offset)));
                    let weights = weight_of(view, ray) * between(offset - floor(offset), ray.step);
                    add(pixel, vector, weights.x, fetch(row, left));
                    add(pixel, vector, weights.y, fetch(row, left + 1));
                } else if STEPS == 1u {
                    add(pixel, vector, view.weight, fetch(row, ray.column + i32(to_index(offset))));
                } else {
                    add(pixel, vector, view.weight, interpolate(row, ray.column, offset));
                }
            }
        }
    }
}
