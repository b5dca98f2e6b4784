// Undoes beam hardening with a polynomial in the attenuation.

// From the highest power down to the first.
@group(0) @binding(5) var<storage, read> coefficients: array<f32>;

fn compute(frame: u32, row: u32, column: u32) -> f32 {
    let value = value_at(frame, row, column);
    var sum = 0.0;
    for (var k = 0u; k < TERMS; k++) { // unroll
        sum = clamp((sum + coefficients[k]) * value, -LARGEST, LARGEST);
    }
    return sum;
}
