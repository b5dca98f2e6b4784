//! Arithmetic on points and directions in space.

/// Along x, y and z.
pub type Vector = [f64; 3];

/// The inner product.
#[inline]
pub fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// The cross product.
#[inline]
pub fn cross(a: Vector, b: Vector) -> Vector {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

/// `a + times·b`.
#[inline]
pub fn plus(a: Vector, times: f64, b: Vector) -> Vector {
    [a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]]
}

/// `a − b`.
#[inline]
pub fn minus(a: Vector, b: Vector) -> Vector {
    plus(a, -1.0, b)
}

/// `times·a`.
#[inline]
pub fn scaled(times: f64, a: Vector) -> Vector {
    a.map(|part| times * part)
}

/// The length.
pub fn norm(a: Vector) -> f64 {
    dot(a, a).sqrt()
}

/// The same direction with a length of 1.
pub fn unit(a: Vector) -> Vector {
    scaled(norm(a).recip(), a)
}

/// The part of `a` that is square to a unit vector.
pub fn square_to(a: Vector, direction: Vector) -> Vector {
    plus(a, -dot(a, direction), direction)
}

/// The rows of the inverse of the matrix that has these columns.
pub fn inverse([a, b, c]: [Vector; 3]) -> [Vector; 3] {
    let determinant = dot(a, cross(b, c));
    [cross(b, c), cross(c, a), cross(a, b)].map(|row| scaled(determinant.recip(), row))
}
