// About an upright axis, a run has one column and one magnification. GROUP voxels then lie within
// a row of GROUP successive rows, so they share GROUP + 2 values that are interpolated across.

fn sum_view(index: u32, view: View, seen: vec3<f32>, origin: vec2<f32>) {
    let m = 1.0 / seen.z;
    let place = fma(seen.xy, vec2(m), origin);
    let column = floor(place.x);
    let right = m * m * (place.x - column);
    let left = m * m - right;
    let line = to_index(column) * PITCH;
    let rise = m * view.down.z;
    let drift = rise - 1.0;
    let half = 0.5 * f32(GROUP - 1u);

    for (var part = 0u; part < GROUPS; part++) { // unroll
        // Where the group's first voxel would be, were the others exactly a row apart.
        let start = fma(rise, f32(part * GROUP) + half, place.y - half);
        let before = floor(start - 0.5);
        let offset = start - before - 1.0;
        let at = line + to_index(before);
        let weight = share(index, part * GROUP / SPAN, fma(seen.x, m, view.across.w));
        var rows: array<f32, SHARED>;
        for (var k = 0u; k < SHARED; k++) { // unroll
            rows[k] = total(fma(left * weight, cache[at + k], right * weight * cache[at + k + PITCH]));
        }
        for (var k = 0u; k < GROUP; k++) { // unroll
            let way = fma(drift, f32(k) - half, offset);
            // The row on the far side gets a weight of exactly zero, so it need not have been read.
            var sum = sums[part * GROUP + k] + rows[k + 1u];
            sum = fma(saturate(way), rows[k + 2u] - rows[k + 1u], sum);
            sums[part * GROUP + k] = fma(-saturate(-way), rows[k + 1u] - rows[k], sum);
        }
    }
}
