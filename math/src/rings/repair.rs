//! What is decided for each column.

/// What is wrong with a column, beyond its offset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Defect {
    /// Nothing.
    #[default]
    None,
    /// Its offset changes during the scan.
    Partial,
    /// It does not follow the beam.
    Dead,
}

/// How to repair one column.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Repair {
    /// What to subtract.
    pub offset: f64,
    /// What else is wrong.
    pub defect: Defect,
    /// The nearest sound columns on each side, or twice the one that there is.
    pub neighbours: [usize; 2],
}
