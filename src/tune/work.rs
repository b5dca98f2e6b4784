//! Jobs on random data that can be timed, and checked against the reference.

use std::fmt;

use backray_reference::backproject::{backproject, tie_slack};
use backray_reference::compare::{excess_l2, relative_l2};
use backray_reference::filter::filter_rows;
use backray_reference::random::Random;
use backray_reference::transpose::transpose;
use backray_reference::{Angles, Complex64, Filter, Geometry, Interpolation, Padding, fft};
use rayon::prelude::*;
use wgpu::Buffer;

use crate::gpu::Dispatch;
use crate::kernels::{Backprojection, Context, Element, Fft, Layout, Plan, RowFilter, Transpose};
use crate::params::{Kernel, Params};
use crate::{Error, Result};

/// A kernel at one size.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Work {
    /// Unmasked, from interleaved sinograms.
    Backproject {
        size: usize,
        angles: usize,
        slices: usize,
        interpolation: Interpolation,
    },
    Filter {
        columns: usize,
        angles: usize,
        slices: usize,
    },
    Fft {
        rows: usize,
        columns: usize,
        batch: usize,
    },
    /// `general` keeps it on pad-transpose even where the fast kernel would do.
    Transpose {
        rows: usize,
        columns: usize,
        batch: usize,
        element: Element,
        general: bool,
    },
}

impl Work {
    /// The kernel whose parameters it takes.
    pub fn kernel(self) -> Kernel {
        match self {
            Self::Backproject { slices: 1, interpolation, .. } => {
                Kernel::BackprojectOne(interpolation)
            }
            Self::Backproject { interpolation, .. } => Kernel::Backproject(interpolation),
            Self::Filter { .. } => Kernel::Filter,
            Self::Fft { .. } => Kernel::Fft,
            Self::Transpose { element, general: false, .. } => Kernel::Transpose(element),
            Self::Transpose { element, .. } => Kernel::PadTranspose(element),
        }
    }

    /// The words of its input and of its output.
    pub fn words(self) -> [usize; 2] {
        match self {
            Self::Backproject { size, angles, slices, .. } => {
                [angles, size].map(|n| n * size * slices)
            }
            Self::Filter { columns, angles, slices } => [columns * angles * slices; 2],
            Self::Fft { rows, columns, batch } => [2 * rows * columns * batch; 2],
            Self::Transpose { rows, columns, batch, element, .. } => {
                [(rows * columns * batch * element.bytes()).div_ceil(4); 2]
            }
        }
    }

    /// The largest relative error that is right for these parameters.
    pub fn tolerance(self, params: Params) -> f64 {
        if params.is_low_precision() { 1e-2 } else { self.full_tolerance() }
    }

    /// The same at full precision.
    pub(crate) fn full_tolerance(self) -> f64 {
        match self {
            Self::Backproject { .. } => 1e-4,
            Self::Filter { .. } | Self::Fft { .. } => 1e-6,
            Self::Transpose { .. } => 0.0,
        }
    }

    fn plan(self, context: &Context, params: Params) -> Result<Plan> {
        match (self, params) {
            (
                Self::Backproject { size, angles, slices, interpolation },
                Params::Backproject(params),
            ) => {
                let work =
                    Backprojection::new(&geometry(size, angles)?).interpolation(interpolation);
                work.slices(slices).layout(Layout::Interleaved).params(params).plan(context)
            }
            (Self::Filter { columns, angles, slices }, Params::Fft(params)) => {
                RowFilter::new(columns, angles).slices(slices).params(params).plan(context)
            }
            (Self::Fft { rows, columns, batch }, Params::Fft(params)) => {
                Fft::new_2d(rows, columns).batch(batch).params(params).plan(context)
            }
            (Self::Transpose { rows, columns, batch, element, .. }, Params::Transpose(params)) => {
                Transpose::new(rows, columns, element).batch(batch).params(params).plan(context)
            }
            (
                Self::Transpose { rows, columns, batch, element, .. },
                Params::PadTranspose(params),
            ) => {
                Transpose::new(rows, columns, element).batch(batch).pad_params(params).plan(context)
            }
            _ => Err(Error::Parameter(format!("{params} do not suit {}", self.kernel()))),
        }
    }

    /// The error of a result: of all of a small one, and of the ends of a large one.
    pub(crate) fn error(self, input: &[f32], output: &[f32]) -> Result<f64> {
        let ends = |count: usize| {
            if input.len() < 1 << 18 { (0..count).collect() } else { vec![0, count - 1] }
        };
        let wide =
            |values: &[f32]| values.iter().map(|&value| f64::from(value)).collect::<Vec<_>>();
        let errors: Vec<f64> = match self {
            Self::Backproject { size, angles, slices, interpolation } => {
                let geometry = geometry(size, angles)?;
                let check = |slice: usize| {
                    let sinogram: Vec<_> =
                        input[slice..].iter().step_by(slices).map(|&v| f64::from(v)).collect();
                    patch_error(&output[slice * size * size..][..size * size], &geometry, |patch| {
                        let slack = tie_slack(&sinogram, patch, interpolation, 1e-4);
                        (backproject(&sinogram, patch, interpolation), slack)
                    })
                };
                ends(slices).into_iter().map(check).collect::<Result<_>>()?
            }
            Self::Filter { columns, angles, slices } => {
                let check = |row: usize| {
                    let row = row * columns..(row + 1) * columns;
                    let expected = filter_rows(
                        &wide(&input[row.clone()]),
                        columns,
                        Filter::Ramp,
                        Padding::Edge,
                    );
                    relative_l2(&output[row], &expected)
                };
                ends(angles * slices).into_iter().map(check).collect()
            }
            Self::Fft { rows, columns, batch } => {
                let check = |item: usize| {
                    let item = 2 * item * rows * columns..2 * (item + 1) * rows * columns;
                    let signal = wide(&input[item.clone()]);
                    let signal: &[Complex64] = bytemuck::cast_slice(&signal);
                    let expected = fft::both_axes(signal, rows, columns, fft::forward);
                    relative_l2(&output[item], bytemuck::cast_slice(&expected))
                };
                ends(batch).into_iter().map(check).collect()
            }
            Self::Transpose { rows, columns, batch, element, .. } => {
                fn same<const N: usize>(
                    input: &[u8],
                    output: &[u8],
                    rows: usize,
                    columns: usize,
                ) -> bool {
                    transpose(input.as_chunks::<N>().0, rows, columns).as_flattened() == output
                }
                let bytes = rows * columns * batch * element.bytes();
                let [input, output] =
                    [input, output].map(|words| &bytemuck::cast_slice(words)[..bytes]);
                let same = [same::<2>, same::<4>, same::<8>, same::<16>]
                    [element.bytes().ilog2() as usize - 1];
                vec![if same(input, output, rows, columns) { 0.0 } else { f64::INFINITY }]
            }
        };
        Ok(errors.into_iter().fold(0.0, f64::max))
    }
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kernel = self.kernel();
        match *self {
            Self::Backproject { .. } | Self::Filter { .. } => write!(f, "{kernel}"),
            Self::Fft { rows: 1, columns, .. } => write!(f, "fft {columns}"),
            Self::Fft { rows, columns, .. } | Self::Transpose { rows, columns, .. } => {
                write!(f, "{kernel} {rows}x{columns}")
            }
        }
    }
}

/// An axis off the middle, so that the detector's edge is met.
pub(crate) fn geometry(size: usize, angles: usize) -> Result<Geometry> {
    let geometry = Geometry::new(size, Angles::half_turn(angles)?)?;
    Ok(geometry.with_center(size as f64 / 2.0 + 0.3)?.with_mask(false))
}

/// A slice's error against what `expect` gives, with its slack: all of a small slice, and the
/// middle and two corners of a large one.
pub(crate) fn patch_error(
    slice: &[f32],
    geometry: &Geometry,
    expect: impl Fn(&Geometry) -> (Vec<f64>, Vec<f64>),
) -> Result<f64> {
    let size = geometry.size();
    let side = if size > 160 { 40 } else { size };
    let mut starts = vec![0, (size - side) / 2, size - side];
    starts.dedup();
    let (mut found, mut expected, mut slack) = (Vec::<f32>::new(), Vec::new(), Vec::new());
    for range in starts.into_iter().map(|start| start..start + side) {
        found.extend(
            slice.chunks(size).skip(range.start).take(side).flat_map(|row| &row[range.clone()]),
        );
        let (values, allowed) = expect(&geometry.clone().with_roi(range.clone(), range)?);
        expected.extend(values);
        slack.extend(allowed);
    }
    Ok(excess_l2(&found, &expected, slack.into_iter().chain(std::iter::repeat(0.0))))
}

/// White noise. Zeros would hide wrong indices, and can run faster than real data.
pub(crate) fn noise(len: usize) -> Vec<f32> {
    let mut values = vec![0.0; len];
    values.par_chunks_mut(1 << 16).enumerate().for_each(|(seed, chunk)| {
        chunk.copy_from_slice(&Random::new(Random::new(seed as u64).bits()).noise(chunk.len()));
    });
    values
}

/// A work's data on a device.
pub struct Job {
    work: Work,
    context: Context,
    values: Vec<f32>,
    input: Buffer,
    output: Buffer,
}

/// A job with its parameters, ready to run.
pub struct Trial {
    pub(super) context: Context,
    pub(super) dispatches: Vec<Dispatch>,
    /// What it runs.
    pub description: String,
}

impl Job {
    /// Makes and uploads the data.
    pub fn new(context: &Context, work: Work) -> Result<Self> {
        let [input, output] = work.words();
        let output = context.gpu.storage(4 * output as u64)?;
        let values = noise(input);
        Ok(Self { work, context: context.clone(), input: context.upload(&values)?, output, values })
    }

    /// Its work.
    pub fn work(&self) -> Work {
        self.work
    }

    /// Compiles it.
    pub fn trial(&self, params: Params) -> Result<Trial> {
        let plan = self.work.plan(&self.context, params)?;
        let dispatches = plan.bind(self.input.slice(..), self.output.slice(..))?;
        Ok(Trial { context: self.context.clone(), dispatches, description: plan.to_string() })
    }

    /// Runs a trial once over a spoilt output, and returns its error against the reference.
    pub fn error(&self, trial: &Trial) -> Result<f64> {
        let poison = self.context.upload(&vec![f32::NAN; (1 << 20).min(self.work.words()[1])])?;
        self.context.gpu.run(|batch| {
            for start in (0..self.output.size()).step_by(poison.size() as usize) {
                let bytes = poison.size().min(self.output.size() - start);
                batch.encoder().copy_buffer_to_buffer(&poison, 0, &self.output, start, bytes);
            }
            batch.dispatch(&trial.dispatches)
        })?;
        self.work.error(&self.values, &self.context.download(&self.output)?)
    }
}
