// Resamples each frame onto another detector. Its edges are extended, but only rows from FIRST_SEEN
// up to SEEN_END were measured.

// For each frame: where the first pixel lies on it, and the steps with columns and with rows.
@group(0) @binding(5) var<storage, read> places: array<vec2<f32>>;

fn compute(frame: u32, row: u32, column: u32) -> f32 {
    let unbounded = places[3u * frame] + f32(column) * places[3u * frame + 1u] + f32(row) * places[3u * frame + 2u];
    let last = vec2(SOURCE_COLUMNS - 1u, SOURCE_ROWS - 1u);
    let place = clamp(unbounded, vec2(0.0), vec2<f32>(last));
    let low = vec2<u32>(place);
    let high = min(low + 1u, last);
    let way = fract(place);
    let upper = mix(value_at(frame, low.y, low.x), value_at(frame, low.y, high.x), way.x);
    let value = mix(upper, mix(value_at(frame, high.y, low.x), value_at(frame, high.y, high.x), way.x), way.y);
    return select(0.0, value, row >= FIRST_SEEN && row < SEEN_END);
}
