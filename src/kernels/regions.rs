//! Cuts work into regions whose data fit the device's bindings.

use std::ops::Range;

use crate::gpu::Gpu;
use crate::{Error, Result};

/// A range of indices along each axis of the work.
pub(crate) type Region<const N: usize> = [Range<usize>; N];

/// Where the work's data lie in one buffer. All but `element` count elements.
#[derive(Clone, Copy)]
pub(crate) struct Strided<const N: usize> {
    pub(crate) offset: usize,
    pub(crate) strides: [usize; N],
    /// The buffer holds nothing for indices from here on.
    pub(crate) extent: [usize; N],
    /// How many adjacent elements each index stands for.
    pub(crate) run: usize,
    /// Bytes in an element.
    pub(crate) element: usize,
}

/// The part of a buffer to bind for a region.
pub(crate) struct Window {
    pub(crate) bytes: Range<u64>,
    /// The region's first element, counted from the start of the binding.
    pub(crate) first: u32,
}

/// A product that may not fit a 32-bit `usize`. Saturated, it is still too large for any buffer.
pub(crate) fn product<const N: usize>(factors: [usize; N]) -> usize {
    factors.into_iter().fold(1, usize::saturating_mul)
}

impl Strided<1> {
    /// `count` adjacent items of `len` elements.
    pub(crate) fn items(count: usize, len: usize, element: usize) -> Self {
        Self { offset: 0, strides: [len], extent: [count], run: len, element }
    }
}

impl<const N: usize> Strided<N> {
    /// The bytes that a buffer needs. Checking this first rules out overflow everywhere else.
    pub(crate) fn size(&self, gpu: &Gpu) -> Result<u64> {
        if self.run == 0 || self.extent.contains(&0) {
            return Err(Error::Shape("every size and count must be at least 1".into()));
        }
        let reach =
            |axis: usize| (self.extent[axis] as u64 - 1).saturating_mul(self.strides[axis] as u64);
        let start = (self.offset as u64).saturating_add(self.run as u64);
        let bytes =
            (0..N).map(reach).fold(start, u64::saturating_add).saturating_mul(self.element as u64);
        Error::check_limit("bytes in one buffer", bytes, gpu.max_buffer())?;
        Ok(bytes.next_multiple_of(4))
    }

    /// How many indices of the region the buffer holds along each axis.
    pub(crate) fn held(&self, region: &Region<N>) -> [usize; N] {
        std::array::from_fn(|axis| {
            region[axis].end.min(self.extent[axis]).saturating_sub(region[axis].start)
        })
    }

    pub(crate) fn window(&self, gpu: &Gpu, region: &Region<N>) -> Window {
        let held = self.held(region);
        let at = |index: &dyn Fn(usize) -> usize| {
            self.offset + (0..N).map(|axis| index(axis) * self.strides[axis]).sum::<usize>()
        };
        // Even a region that reads nothing needs something bound.
        let (first, end) = if held.contains(&0) {
            (self.offset, self.offset + 1)
        } else {
            (
                at(&|axis| region[axis].start),
                at(&|axis| region[axis].start + held[axis] - 1) + self.run,
            )
        };
        let (first, end) = ((first * self.element) as u64, (end * self.element) as u64);
        let start = first - first % gpu.alignment();
        Window {
            bytes: start..end.next_multiple_of(4),
            first: ((first - start) / self.element as u64) as u32,
        }
    }
}

/// Cuts `extent`, at multiples of `granule`, until each array's part of each region fits a binding.
pub(crate) fn split<const N: usize>(
    gpu: &Gpu,
    extent: [usize; N],
    granule: [usize; N],
    arrays: &[Strided<N>],
) -> Result<Vec<Region<N>>> {
    let limit = gpu.max_binding();
    let mut regions = Vec::new();
    let mut pending = vec![extent.map(|len| 0..len)];
    while let Some(region) = pending.pop() {
        let needs = |array: &Strided<N>| {
            let bytes = array.window(gpu, &region).bytes;
            bytes.end - bytes.start
        };
        let Some(array) = arrays.iter().find(|array| needs(array) > limit) else {
            regions.push(region);
            continue;
        };
        let divisible = (0..N).filter(|&axis| region[axis].len() > granule[axis]);
        let reach = |&axis: &usize| (array.held(&region)[axis] - 1) * array.strides[axis];
        // Cutting is futile once what cannot be cut is too large by itself.
        let smallest = std::array::from_fn(|axis| {
            region[axis].start..region[axis].end.min(region[axis].start + granule[axis])
        });
        let least = array.window(gpu, &smallest).bytes;
        Error::check_limit("bytes in one binding", least.end - least.start, limit)?;
        let axis = divisible.max_by_key(reach).unwrap_or(0);
        let middle =
            region[axis].start + region[axis].len().div_ceil(granule[axis]) / 2 * granule[axis];
        let (mut low, mut high) = (region.clone(), region);
        (low[axis].end, high[axis].start) = (middle, middle);
        pending.extend([high, low]);
    }
    Ok(regions)
}
