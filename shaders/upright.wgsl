// Turns each frame about its centre until the axis is upright. Its edges are extended.

// Where each frame's centre is.
@group(0) @binding(5) var<storage, read> centers: array<vec2<f32>>;

fn compute(frame: u32, row: u32, column: u32) -> f32 {
    let a = f32(column) - CENTER;
    let b = f32(row) - CENTER_ROW;
    let last = vec2(COLUMNS - 1u, ROWS - 1u);
    let place = clamp(centers[frame] + vec2(a * COS + b * SIN, b * COS - a * SIN), vec2(0.0), vec2<f32>(last));
    let low = vec2<u32>(place);
    let high = min(low + 1u, last);
    let way = fract(place);
    let upper = mix(value_at(frame, low.y, low.x), value_at(frame, low.y, high.x), way.x);
    return mix(upper, mix(value_at(frame, high.y, low.x), value_at(frame, high.y, high.x), way.x), way.y);
}
