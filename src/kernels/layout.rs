/// The order of a stack of sinograms in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// (slices, angles, columns).
    #[default]
    Sinograms,
    /// (angles, slices, columns), as a detector delivers them.
    Projections,
    /// (angles, columns, slices), which the backprojection reads fastest.
    Interleaved,
}

impl Layout {
    /// The steps from one slice, one angle and one column to the next.
    pub(crate) fn strides(self, slices: usize, angles: usize, columns: usize) -> [usize; 3] {
        match self {
            Self::Sinograms => [angles * columns, columns, 1],
            Self::Projections => [columns, slices * columns, 1],
            Self::Interleaved => [1, columns * slices, slices],
        }
    }
}
