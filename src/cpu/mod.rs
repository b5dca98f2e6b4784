//! The kernels for machines with no GPU: Rayon across cores, and slices across SIMD lanes.

mod backproject;
pub(crate) mod cone;
mod filter;
mod gridding;
pub(crate) mod project;
mod resample;
pub(crate) mod vectors;

pub(crate) use backproject::Backprojector;
pub(crate) use filter::RowFilter;
pub(crate) use gridding::Gridder;

/// Slices that are summed together. One value of each fills a cache line.
pub(crate) const LANES: usize = 16;

/// Runs `work` with the widest vectors that the processor has. Only what is inlined gets them, and
/// pulp would call a closure that could be called twice through a function that is not.
#[inline(always)]
pub(crate) fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}
