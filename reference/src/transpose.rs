//! Transposition, plain and with padding.

pub use backray_math::Matrix;
use rayon::prelude::*;

/// Transposes each `rows` by `columns` matrix of a batch.
pub fn transpose<T: Copy + Send + Sync>(data: &[T], rows: usize, columns: usize) -> Vec<T> {
    let source = |index: usize| {
        let within = index % (rows * columns);
        data[index - within + within % rows * columns + within / rows]
    };
    (0..data.len()).into_par_iter().map(source).collect()
}

/// Writes `map` of the source's transpose to the destination, cropped where the destination is
/// smaller and filled with `T::default()` where it is larger. Gaps stay as they are.
pub fn pad_transpose<T: Copy + Default + Send + Sync>(
    (source, from): (&[T], Matrix),
    (destination, to): (&mut [T], Matrix),
    batch: usize,
    map: impl Fn(T) -> T + Sync,
) {
    for matrix in 0..batch {
        let lines = destination[to.index(matrix, 0, 0)..].par_chunks_mut(to.leading);
        lines.take(to.rows).enumerate().for_each(|(row, line)| {
            for (column, value) in line[..to.columns].iter_mut().enumerate() {
                let inside = column < from.rows && row < from.columns;
                *value = if inside {
                    map(source[from.index(matrix, column, row)])
                } else {
                    T::default()
                };
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_is_transposed_matrix_by_matrix() {
        let data: Vec<u8> = (0..12).collect();
        assert_eq!(transpose(&data, 2, 3), [0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11]);
    }

    #[test]
    fn padding_crops_fills_and_spares_gaps() {
        let mut out = [9; 9];
        let to = Matrix::new(2, 3).with_offset(1).with_leading(4);
        pad_transpose((&[1, 2, 3, 4, 5, 6], Matrix::new(2, 3)), (&mut out, to), 1, |v| -v);
        assert_eq!(out, [9, -1, -4, 0, 9, -2, -5, 0, 9]);
    }
}
