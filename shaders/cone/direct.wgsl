// Reads each voxel's four pixels straight from the buffer.

fn sum_views(corner: vec3<f32>, point: vec3<f32>, thread: u32, wanted: bool) {
    for (var index = 0u; index < select(0u, placement.views, wanted); index++) {
        let view = views[index];
        let base = homogeneous(view, point);
        for (var k = 0u; k < RUN; k++) { // unroll
            let seen = base + f32(k) * vec3(view.across.z, view.down.z, view.depth.z);
            // A voxel that overhangs the volume may lie behind the source.
            let m = 1.0 / max(seen.z, 0.01);
            let place = seen.xy * m + vec2(view.across.w, view.down.w);
            let at = vec2<i32>(floor(place));
            let way = place - floor(place);
            let last = at + 1;
            let upper = mix(sample_at(index, at, last), sample_at(index, at + vec2(1, 0), last), way.x);
            let lower = mix(sample_at(index, at + vec2(0, 1), last), sample_at(index, last, last), way.x);
            let weight = share(index, k / SPAN, span_column(view, base, k / SPAN));
            sums[k] += m * m * total(weight * (upper * (1.0 - way.y) + lower * way.y));
        }
    }
}
