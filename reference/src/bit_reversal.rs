//! The bit-reversal permutation.

use rayon::prelude::*;

/// Moves element `i` of each run of `len`, a power of two, to the index with `i`'s bits reversed.
pub fn bit_reversal<T: Copy + Send + Sync>(data: &[T], len: usize) -> Vec<T> {
    assert!(len.is_power_of_two());
    let reversed = |i: usize| (0..len.ilog2()).fold(0, |sum, bit| sum * 2 + (i >> bit) % 2);
    (0..data.len()).into_par_iter().map(|i| data[i - i % len + reversed(i % len)]).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn eight_elements_take_the_textbook_order() {
        let data: Vec<u8> = (0..16).collect();
        let expected = [0, 4, 2, 6, 1, 5, 3, 7, 8, 12, 10, 14, 9, 13, 11, 15];
        assert_eq!(super::bit_reversal(&data, 8), expected);
    }
}
