// Complex numbers, as (real, imaginary).

fn multiply(a: vec2<f32>, b: vec2<f32>) -> vec2<f32> {
    return vec2(fma(a.x, b.x, -a.y * b.y), fma(a.x, b.y, a.y * b.x));
}

fn conjugate(a: vec2<f32>) -> vec2<f32> {
    return vec2(a.x, -a.y);
}

fn times_minus_i(a: vec2<f32>) -> vec2<f32> {
    return vec2(a.y, -a.x);
}
