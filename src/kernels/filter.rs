use backray_math::filter::gains;
use backray_math::{Filter, GeometryError, MAX_WIDTH, Padding};

use super::fft::chain::Chain;
use super::fft::params::{FftKernel, FftParams};
use super::fft::pass::{Args, End, Format, narrow};
use super::fft::recipe::Budget;
use super::plan::{Operand, PlanBuilder};
use super::regions::{Strided, split};
use super::{Context, Layout, Plan};
use crate::frames::pieces;
use crate::{Error, Result};

/// Filters f32 detector rows for backprojection. Padding, transform, multiplication, inverse and
/// cropping are one pass over memory wherever a workgroup can hold a padded row.
///
/// Rows are padded to the power of two that is at least twice their width, and at least 64.
///
/// ```
/// use backray::gpu::adapters;
/// use backray::kernels::{Context, RowFilter};
///
/// let context = Context::open(&adapters()?[0])?;
/// let plan = RowFilter::new(3, 1).in_place(true).plan(&context)?;
/// let row = context.upload(&[0f32, 1.0, 0.0])?;
/// plan.run(row.slice(..), row.slice(..))?;
/// assert!((context.download::<f32>(&row)?[1] - 0.25).abs() < 1e-6); // the ramp's middle tap
/// # Ok::<(), backray::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct RowFilter {
    columns: usize,
    angles: usize,
    slices: usize,
    layout: Layout,
    filter: Filter,
    padding: Padding,
    in_place: bool,
    params: Option<FftParams>,
}

impl RowFilter {
    /// The ramp, with edge padding, on one sinogram.
    pub fn new(columns: usize, angles: usize) -> Self {
        let (layout, filter, padding) = Default::default();
        Self { columns, angles, slices: 1, layout, filter, padding, in_place: false, params: None }
    }

    /// The number of sinograms. None affects another, even by rounding.
    pub fn slices(self, slices: usize) -> Self {
        Self { slices, ..self }
    }

    /// The order of input and output. Columns must be innermost.
    pub fn layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// The filter.
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter, ..self }
    }

    /// What rows are padded with.
    pub fn pad(self, padding: Padding) -> Self {
        Self { padding, ..self }
    }

    /// Whether input and output are the same buffer.
    pub fn in_place(self, in_place: bool) -> Self {
        Self { in_place, ..self }
    }

    /// Overrides the table.
    pub fn params(self, params: FftParams) -> Self {
        Self { params: Some(params), ..self }
    }

    /// Compiles the plan.
    pub fn plan(&self, context: &Context) -> Result<Plan> {
        self.plan_with(context, |columns| gains(self.filter, columns))
    }

    /// The same with other [`gains`] than its filter's.
    pub(crate) fn plan_with(
        &self,
        context: &Context,
        gains: impl FnOnce(usize) -> Vec<f64>,
    ) -> Result<Plan> {
        let gpu = &context.gpu;
        let &Self { columns, angles, slices, .. } = self;
        if !(1..=MAX_WIDTH).contains(&columns) {
            return Err(GeometryError::Width(columns).into());
        }
        if self.layout == Layout::Interleaved {
            return Err(Error::Parameter(
                "the filter needs a layout with columns innermost".into(),
            ));
        }
        let size = Strided::items(slices, angles.saturating_mul(columns), 4).size(gpu)?;
        let params = context.params(FftKernel::Filter, self.params, false)?;

        let response: Vec<_> = gains(columns).iter().map(|gain| narrow(gain.into())).collect();
        let len = response.len();
        let rows = Format::Pairs(columns);
        let chain = Chain {
            len,
            inner: 1,
            read: End::plain(rows, if self.padding == Padding::Zero { columns } else { len }),
            write: End { conjugate: true, ..End::plain(rows, columns) },
            scale: 1.0,
            response: &response,
            from: if self.in_place { Operand::Output } else { Operand::Input },
            to: Operand::Output,
        };
        let mut builder = PlanBuilder::new(gpu);
        let chain = chain.compile(&builder, &Budget::new(params, &gpu.limits))?;

        let [slice_stride, angle_stride, _] = self.layout.strides(slices, angles, columns);
        let extent = [slices, angles];
        let array = Strided {
            offset: 0,
            strides: [slice_stride, angle_stride],
            extent,
            run: columns,
            element: 4,
        };
        let most = chain.most_items(&builder);
        for [slices, angles] in split(gpu, extent, [1, 2], &[array])? {
            for slices in pieces(slices, most) {
                for angles in pieces(angles.clone(), (most / slices.len()).saturating_mul(2)) {
                    let args = Args {
                        angles: angles.len() as u32,
                        slices: slices.len() as u32,
                        angle_stride: angle_stride as u32,
                        slice_stride: slice_stride as u32,
                        ..Args::default()
                    };
                    let pairs = slices.len() * angles.len().div_ceil(2);
                    let region = [slices.clone(), angles];
                    chain.push(
                        &mut builder,
                        pairs,
                        [(); 2].map(|()| array.window(gpu, &region)),
                        args,
                    );
                }
            }
        }
        builder.finish(
            format!("filter of {}", chain.description),
            (!self.in_place).then_some(size),
            size,
        )
    }
}
