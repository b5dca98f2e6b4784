//! Discrete Fourier transforms of any length. The forward one is `X[k] = Σ x[j]·e^(−2πijk/n)`,
//! and the inverse divides by `n`.

use std::f64::consts::TAU;

use rayon::prelude::*;

use crate::Complex64;
use crate::bit_reversal::bit_reversal;
use crate::transpose::transpose;

/// `e^(−2πi·k/n)`.
pub fn root(k: usize, n: usize) -> Complex64 {
    Complex64::cis(-TAU * (k % n) as f64 / n as f64)
}

/// The first length from `least` on that is 1, 3, 5 or 9 times a power of two.
pub fn fast_len(least: usize) -> usize {
    let lens = [1, 3, 5, 9].map(|odd| odd * least.div_ceil(odd).next_power_of_two());
    lens.into_iter().fold(usize::MAX, usize::min)
}

/// The forward transform of each run of `len` values.
pub fn forward(data: &[Complex64], len: usize) -> Vec<Complex64> {
    if len.is_power_of_two() { radix2(data, len) } else { chirp_z(data, len) }
}

/// The inverse transform of each run of `len` values.
pub fn inverse(data: &[Complex64], len: usize) -> Vec<Complex64> {
    let conjugated: Vec<_> = data.iter().map(Complex64::conj).collect();
    forward(&conjugated, len).iter().map(|value| value.conj() / len as f64).collect()
}

/// Applies [`forward`] or [`inverse`] along both axes of each `rows` by `columns` image.
pub fn both_axes(
    data: &[Complex64],
    rows: usize,
    columns: usize,
    transform: fn(&[Complex64], usize) -> Vec<Complex64>,
) -> Vec<Complex64> {
    let turned = transpose(&transform(data, columns), rows, columns);
    transpose(&transform(&turned, rows), columns, rows)
}

fn radix2(data: &[Complex64], len: usize) -> Vec<Complex64> {
    let roots: Vec<_> = (0..len / 2).into_par_iter().map(|k| root(k, len)).collect();
    let mut data = bit_reversal(data, len);
    data.par_chunks_mut(len).for_each(|run| {
        for half in (0..len.ilog2()).map(|level| 1 << level) {
            for block in run.chunks_mut(2 * half) {
                let (evens, odds) = block.split_at_mut(half);
                for (k, (even, odd)) in evens.iter_mut().zip(odds).enumerate() {
                    let turned = *odd * roots[k * (len / 2 / half)];
                    (*even, *odd) = (*even + turned, *even - turned);
                }
            }
        }
    });
    data
}

/// Since 2jk = j² + k² − (k − j)², a transform of any length is a convolution.
fn chirp_z(data: &[Complex64], len: usize) -> Vec<Complex64> {
    let padded = (2 * len).next_power_of_two();
    let square = |j: usize| (j as u64 * j as u64 % (2 * len as u64)) as usize;
    let chirp: Vec<_> = (0..len).map(|j| root(square(j), 2 * len)).collect();
    let tap = |j: usize| chirp.get(j.min(padded - j)).map_or(Complex64::ZERO, Complex64::conj);
    let response = radix2(&(0..padded).map(tap).collect::<Vec<_>>(), padded);
    let product = |a: &[Complex64], b: &[Complex64]| -> Vec<Complex64> {
        a.iter().zip(b).map(|(a, b)| a * b).collect()
    };
    data.par_chunks(len)
        .flat_map_iter(|run| {
            let mut run = product(run, &chirp);
            run.resize(padded, Complex64::ZERO);
            product(&inverse(&product(&radix2(&run, padded), &response), padded), &chirp)
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;
    use crate::random::Random;

    fn noise(len: usize) -> Vec<Complex64> {
        let mut random = Random::new(len as u64);
        (0..len).map(|_| Complex64::new(random.normal(), random.normal())).collect()
    }

    #[test]
    fn every_length_equals_the_direct_sum() {
        for n in (1..=70).chain([128, 545, 1024]) {
            let data = noise(n);
            let spectrum = forward(&data, n);
            let restored = inverse(&spectrum, n);
            for k in 0..n {
                let term = |j: usize| data[j] * Complex64::cis(-TAU * (j * k) as f64 / n as f64);
                let direct: Complex64 = (0..n).map(term).sum();
                assert_abs_diff_eq!((spectrum[k] - direct).norm(), 0.0, epsilon = 1e-9);
                assert_abs_diff_eq!((restored[k] - data[k]).norm(), 0.0, epsilon = 1e-12);
            }
        }
    }

    #[test]
    fn two_axes_equal_the_direct_sum() {
        let data = noise(30);
        for (k, value) in both_axes(&data, 5, 6, forward).iter().enumerate() {
            let term = |j: usize| data[j] * root(j / 6 * (k / 6), 5) * root(j % 6 * (k % 6), 6);
            let direct: Complex64 = (0..30).map(term).sum();
            assert_abs_diff_eq!((value - direct).norm(), 0.0, epsilon = 1e-12);
        }
    }
}
