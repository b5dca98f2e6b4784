// scikit-image's projection: the image is turned, by bilinear interpolation, and its columns summed.

// Each angle's cosine and sine.
@group(0) @binding(5) var<storage, read> turns: array<vec2<f32>>;

fn pixel(at: vec2<i32>) -> f32 {
    if u32(at.x) >= COLUMNS || u32(at.y) >= COLUMNS {
        return 0.0;
    }
    return value_at(0u, u32(at.y), u32(at.x));
}

fn compute(frame: u32, angle: u32, column: u32) -> f32 {
    let turn = turns[angle];
    let middle = i32(COLUMNS / 2u);
    let start = f32(i32(column) - middle) * vec2(turn.x, -turn.y);
    var sum = 0.0;
    for (var row = -middle; row < i32(COLUMNS) - middle; row++) {
        let place = fma(vec2(f32(row)), turn.yx, start);
        let at = vec2<i32>(floor(place)) + middle;
        let way = place - floor(place);
        let upper = mix(pixel(at), pixel(at + vec2(1, 0)), way.x);
        sum += mix(upper, mix(pixel(at + vec2(0, 1)), pixel(at + 1), way.x), way.y);
    }
    return sum;
}
