//! Transposition, plain and with padding.

use rayon::prelude::*;

/// Transposes each `rows` by `columns` matrix of a batch.
pub fn transpose<T: Copy + Send + Sync>(data: &[T], rows: usize, columns: usize) -> Vec<T> {
    let source = |index: usize| {
        let within = index % (rows * columns);
        data[index - within + within % rows * columns + within / rows]
    };
    (0..data.len()).into_par_iter().map(source).collect()
}

/// Where a batch of row-major matrices lies in a buffer. Everything counts elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Matrix {
    /// Rows of each matrix.
    pub rows: usize,
    /// Columns of each matrix.
    pub columns: usize,
    /// The first element of the first matrix.
    pub offset: usize,
    /// From one row to the next.
    pub leading: usize,
    /// From one matrix to the next.
    pub stride: usize,
}

impl Matrix {
    /// Matrices with no gaps, from the start of the buffer.
    pub fn new(rows: usize, columns: usize) -> Self {
        Self { rows, columns, offset: 0, leading: columns, stride: rows.saturating_mul(columns) }
    }

    /// Starts the first matrix `offset` elements in.
    #[must_use]
    pub fn with_offset(self, offset: usize) -> Self {
        Self { offset, ..self }
    }

    /// Puts rows `leading` elements apart, and matrices `rows · leading` apart.
    #[must_use]
    pub fn with_leading(self, leading: usize) -> Self {
        Self { leading, stride: self.rows.saturating_mul(leading), ..self }
    }

    /// Puts matrices `stride` elements apart. Call it after [`Matrix::with_leading`].
    #[must_use]
    pub fn with_stride(self, stride: usize) -> Self {
        Self { stride, ..self }
    }

    /// The position of one element.
    #[doc(hidden)]
    pub fn index(&self, matrix: usize, row: usize, column: usize) -> usize {
        self.offset + matrix * self.stride + row * self.leading + column
    }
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
