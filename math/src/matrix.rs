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
