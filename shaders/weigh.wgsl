// Weighs each ray by its slant, and by its share of its line through the sample.

// The block's first row, from the detector's middle. Then, for each frame: six linear functions of a
// pixel, and the share of each column of an ideal detector. The functions are the ray's direction,
// its gain, and the two parts of the fraction that is its ideal column.
@group(0) @binding(5) var<storage, read> table: array<f32>;

fn linear(at: u32, pixel: vec2<f32>) -> f32 {
    return table[at] + table[at + 1u] * pixel.x + table[at + 2u] * pixel.y;
}

fn compute(frame: u32, row: u32, column: u32) -> f32 {
    let first = 1u + frame * (COLUMNS + 18u);
    let pixel = vec2(f32(column) - 0.5 * f32(COLUMNS - 1u), table[0] + f32(row));
    let ray = vec3(linear(first, pixel), linear(first + 3u, pixel), linear(first + 6u, pixel));
    let ideal = clamp(linear(first + 12u, pixel) / max(linear(first + 15u, pixel), 1e-6), 0.0, f32(COLUMNS - 1u));
    let left = u32(ideal);
    let share = mix(table[first + 18u + left], table[first + 18u + min(left + 1u, COLUMNS - 1u)], fract(ideal));
    return value_at(frame, row, column) * share * linear(first + 9u, pixel) * inverseSqrt(dot(ray, ray));
}
