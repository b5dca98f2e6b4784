// Weighs each ray by the cosine of its slant, and by its share of its line through the sample.

// The block's first row. Then, for each frame: where the central ray meets it, and the share of
// each column of the centre row.
@group(0) @binding(5) var<storage, read> table: array<f32>;

fn compute(frame: u32, row: u32, column: u32) -> f32 {
    let own = 1u + frame * (COLUMNS + 2u);
    let place = vec2(f32(column) - table[own], table[0] + f32(row) - table[own + 1u]);
    let level = clamp(place.x * COS - place.y * SIN + CENTER, 0.0, f32(COLUMNS - 1u));
    let left = u32(level);
    let share = mix(table[own + 2u + left], table[own + 2u + min(left + 1u, COLUMNS - 1u)], fract(level));
    let slant = place * CURVATURE;
    return value_at(frame, row, column) * share * inverseSqrt(1.0 + dot(slant, slant));
}
