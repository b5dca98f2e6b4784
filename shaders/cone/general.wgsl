// Places each voxel by itself, for any views.

fn sum_view(index: u32, view: View, seen: vec3<f32>, origin: vec2<f32>) {
    let steady = 1.0 / seen.z;
    for (var part = 0u; part < SPANS; part++) { // unroll
        let weight = share(index, part, span_column(view, seen, part));
        for (var step = 0u; step < SPAN; step++) { // unroll
            let k = part * SPAN + step;
            var m = steady;
            if LEANS {
                m = 1.0 / fma(view.depth.z, f32(k), seen.z);
            }
            let place = fma(fma(vec2(view.across.z, view.down.z), vec2(f32(k)), seen.xy), vec2(m), origin);
            let whole = floor(place);
            let way = place - whole;
            let at = to_index(fma(whole.x, f32(PITCH), whole.y));
            let upper = fma(Sample(way.x), cache[at + PITCH] - cache[at], cache[at]);
            let lower = fma(Sample(way.x), cache[at + PITCH + 1u] - cache[at + 1u], cache[at + 1u]);
            sums[k] = fma(m * m, total(weight * fma(Sample(way.y), lower - upper, upper)), sums[k]);
        }
    }
}
