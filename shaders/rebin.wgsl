// Resamples each frame onto another detector, by Keys's cubic. Its edges are extended, but only rows
// from FIRST_SEEN up to SEEN_END were measured.

// The source's first row and the destination's. Then, for each frame: where the new detector's
// first pixel lies on the old one, and the steps with columns and with rows.
@group(0) @binding(5) var<storage, read> places: array<vec2<f32>>;

// The weights of four pixels, for a place that is this far from the second to the third.
fn cubic(way: f32) -> vec4<f32> {
    return vec4(0.0, 1.0, 0.0, 0.0) + way * (vec4(-0.5, 0.0, 0.5, 0.0) + way * (vec4(1.0, -2.5, 2.0, -0.5) + way * vec4(-0.5, 1.5, -1.5, 0.5)));
}

fn along_row(frame: u32, row: u32, columns: vec4<u32>) -> vec4<f32> {
    return vec4(value_at(frame, row, columns.x), value_at(frame, row, columns.y), value_at(frame, row, columns.z), value_at(frame, row, columns.w));
}

fn compute(frame: u32, held_row: u32, column: u32) -> f32 {
    let row = held_row + u32(places[0].y);
    let at = 1u + 3u * frame;
    let place = places[at] + f32(column) * places[at + 1u] + f32(row) * places[at + 2u];
    let whole = floor(place);
    let taps = vec4(-1.0, 0.0, 1.0, 2.0);
    let columns = vec4<u32>(clamp(whole.x + taps, vec4(0.0), vec4(f32(SOURCE_COLUMNS - 1u))));
    let on_detector = clamp(whole.y + taps, vec4(0.0), vec4(f32(DETECTOR_ROWS - 1u)));
    let rows = vec4<u32>(clamp(on_detector - places[0].x, vec4(0.0), vec4(f32(SOURCE_ROWS - 1u))));
    let pixels = mat4x4(along_row(frame, rows.x, columns), along_row(frame, rows.y, columns), along_row(frame, rows.z, columns), along_row(frame, rows.w, columns));
    let value = dot(cubic(place.x - whole.x), pixels * cubic(place.y - whole.y));
    return select(0.0, value, row >= FIRST_SEEN && row < SEEN_END);
}
