//! The ramp filter.

use std::sync::OnceLock;

use backray_math::{Filter, Padding};

use super::{Block, GpuForm, Needs, Program, Sizes, Step};
use crate::kernels::{Context, Layout, RowFilter};
use crate::{Result, cpu};

pub(crate) struct Ramp {
    filter: Filter,
    padding: Padding,
    on_cpu: OnceLock<cpu::RowFilter>,
}

impl Ramp {
    pub(crate) fn new(filter: Filter, padding: Padding) -> Self {
        Self { filter, padding, on_cpu: OnceLock::new() }
    }
}

impl Step for Ramp {
    fn name(&self) -> &'static str {
        "filter"
    }

    /// Two angles share a transform, so the last bits depend on where a block starts.
    fn needs(&self) -> Needs<'_> {
        Needs::Pairs
    }

    fn apply(&self, mut values: Vec<f32>, block: &Block<'_>) -> Result<Vec<f32>> {
        let [_, rows, columns] = block.input;
        let kernel =
            self.on_cpu.get_or_init(|| cpu::RowFilter::new(columns, self.filter, self.padding));
        kernel.apply(&mut values, rows);
        Ok(values)
    }

    fn gpu_form(&self) -> Option<&dyn GpuForm> {
        Some(self)
    }
}

impl GpuForm for Ramp {
    fn plan(
        &self,
        context: &Context,
        Sizes { input: [angles, rows, columns], .. }: Sizes,
    ) -> Result<Program> {
        let work = RowFilter::new(columns, angles).slices(rows).layout(Layout::Projections);
        Ok(Program::chain([(
            self.name(),
            work.filter(self.filter).pad(self.padding).plan(context)?,
        )]))
    }
}
