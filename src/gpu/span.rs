//! The workgroups of one launch, as `common/launch.wgsl` numbers them.

use std::ops::Range;

use super::shader_struct;

/// One workgroup in this many leaves a receipt: more would queue on the counter.
pub(super) const RECEIPT_PERIOD: u32 = 64;

shader_struct!(
    pub(crate) struct Span {
        first: u32,
        end: u32,
        grid_width: u32,
        receipt_period: u32,
    }
);

impl Span {
    pub(crate) fn new(limits: &wgpu::Limits, groups: Range<u32>) -> Self {
        let count = groups.end - groups.start;
        let rows = count.div_ceil(limits.max_compute_workgroups_per_dimension.min(65_535));
        let grid_width = count.div_ceil(rows);
        Self { first: groups.start, end: groups.end, grid_width, receipt_period: RECEIPT_PERIOD }
    }

    pub(super) fn receipts(&self) -> u32 {
        self.end.div_ceil(RECEIPT_PERIOD) - self.first / RECEIPT_PERIOD
    }
}
