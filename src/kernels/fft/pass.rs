//! Specialises `fft.wgsl` for one pass, and makes its tables.

use std::sync::Arc;

use backray_math::fourier::root;
use num_complex::{Complex32, Complex64};
use rayon::prelude::*;

use super::recipe::{Pass, Stage};
use super::{looped, straight};
use crate::Result;
use crate::gpu::{Pipeline, Resource, Shader, Slot, shader_struct, wgsl};
use crate::kernels::plan::PlanBuilder;

shader_struct!(
    pub(crate) struct Args {
        source: u32,
        destination: u32,
        lines: u32,
        angles: u32,
        slices: u32,
        angle_stride: u32,
        slice_stride: u32,
    }
);

/// How a signal is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Format {
    Complex,
    Real,
    /// The first half of a real signal's spectrum.
    Hermitian,
    /// Two detector rows of this many columns.
    Pairs(usize),
}

/// One end of a pass. Reading conjugates and then weighs; writing weighs and then conjugates.
#[derive(Clone, Copy)]
pub(crate) struct End<'a> {
    pub(crate) format: Format,
    /// Points from here on are read as zero, or not written.
    pub(crate) len: usize,
    pub(crate) conjugate: bool,
    pub(crate) weights: &'a [Complex32],
}

impl End<'_> {
    pub(crate) fn plain(format: Format, len: usize) -> Self {
        Self { format, len, conjugate: false, weights: &[] }
    }
}

/// A pass in its place within a transform along the middle axis of (items, total, inner).
pub(super) struct Setting<'a> {
    pub(super) pass: &'a Pass,
    pub(super) total: usize,
    pub(super) inner: usize,
    /// The product of the earlier passes' lengths.
    pub(super) done: usize,
    pub(super) read: End<'a>,
    pub(super) write: End<'a>,
    pub(super) scale: f32,
    /// If not empty, the pass multiplies its result by this, conjugates it, and transforms again.
    pub(super) response: &'a [Complex32],
    pub(super) in_place: bool,
}

pub(super) struct Compiled {
    pub(super) pipeline: Arc<Pipeline>,
    pub(super) twiddles: Resource,
    pub(super) factors: Resource,
    pub(super) lines_per_item: usize,
    pub(super) lines_per_group: usize,
}

pub(crate) fn narrow(value: Complex64) -> Complex32 {
    Complex32::new(value.re as f32, value.im as f32)
}

/// For each multiplier, the roots `multiplier · k` of `n` for k below `count`.
fn roots(multipliers: impl Iterator<Item = usize>, count: usize, n: usize) -> Vec<Complex32> {
    let multipliers: Vec<_> = multipliers.collect();
    let indices = (0..multipliers.len() * count).into_par_iter().with_min_len(4096);
    indices.map(|index| narrow(root(multipliers[index / count] * (index % count), n))).collect()
}

impl Setting<'_> {
    pub(super) fn compile(&self, builder: &PlanBuilder) -> Result<Compiled> {
        let pass = self.pass;
        let mut twiddles = Vec::new();
        if self.done > 1 {
            let stride = pass.len / pass.radices[0];
            twiddles = roots(
                (0..stride).chain((0..pass.len).step_by(stride)),
                self.done,
                self.done * pass.len,
            );
        }
        let stages = self.stages(&mut twiddles);
        let middle = (!self.response.is_empty()).then(|| pass.radices.len() - 1);
        let repeats = stages.windows(2).any(|pair| pair[0].radix == pair[1].radix);
        let add = if builder.gpu.has_fxc() && repeats { looped::stages } else { straight::stages };
        let shader = add(self.ends(self.prelude()), pass, &stages, middle);
        let slots = [(3, Slot::Read), (4, Slot::Write), (5, Slot::Read), (6, Slot::Read)];
        Ok(Compiled {
            pipeline: builder.gpu.compile(shader, &slots)?,
            twiddles: builder.table(&twiddles)?,
            factors: builder
                .table(&[self.read.weights, self.write.weights, self.response].concat())?,
            lines_per_item: self.total / pass.len * self.inner,
            lines_per_group: pass.lines,
        })
    }

    fn prelude(&self) -> Shader {
        let Self { pass, read, write, .. } = self;
        Shader::new("fft", &[Args::LAYOUT])
            .count("TOTAL", self.total)
            .count("INNER", self.inner)
            .count("DONE", self.done)
            .count("LEN", pass.len)
            .count("TEAM", pass.team)
            .count("LINES", pass.lines)
            .count("VALUES", pass.radices.iter().map(|&r| pass.rounds(r) * r).max().unwrap_or(1))
            .count("PITCH", pass.pitch)
            .count("EXCHANGE_LEN", pass.exchange_len())
            .flag("SPLIT", pass.split)
            .count("HALVES", pass.halves)
            .vector("Exchanged", "f32", 2 - usize::from(pass.split))
            .count("READ_LEN", read.len)
            .count("WRITE_LEN", write.len)
            .flag("CONJUGATE_INPUT", read.conjugate)
            .flag("CONJUGATE_OUTPUT", write.conjugate)
            .flag("WEIGH_INPUT", !read.weights.is_empty())
            .flag("WEIGH_OUTPUT", !write.weights.is_empty())
            .count("INPUT_FACTORS", 0)
            .count("OUTPUT_FACTORS", read.weights.len())
            .count("RESPONSE", read.weights.len() + write.weights.len())
            .float("SCALE", self.scale)
            .file(wgsl!("common/complex.wgsl"))
            .file(wgsl!("fft.wgsl"))
    }

    fn ends(&self, shader: Shader) -> Shader {
        let lanes = |format| if format == Format::Real { 1 } else { 2 };
        let (shader, reader) = match self.read.format {
            Format::Pairs(width) => (shader.count("WIDTH", width), wgsl!("fft/read_pairs.wgsl")),
            format => {
                let shader = shader.flag("HERMITIAN", format == Format::Hermitian);
                (shader.vector("Source", "f32", lanes(format)), wgsl!("fft/read_plain.wgsl"))
            }
        };
        // wgpu refuses one buffer as both source and destination.
        let shader = shader.template(
            reader,
            "source[",
            if self.in_place { "destination[" } else { "source[" },
        );
        match self.write.format {
            Format::Pairs(_) => shader.file(wgsl!("fft/write_pairs.wgsl")),
            format => shader
                .vector("Destination", "f32", lanes(format))
                .file(wgsl!("fft/write_plain.wgsl")),
        }
    }

    /// The stages in order. Their twiddles are added to the table.
    fn stages(&self, table: &mut Vec<Complex32>) -> Vec<Stage> {
        let pass = self.pass;
        let mut radices = pass.radices.clone();
        if !self.response.is_empty() {
            radices.extend(pass.radices.iter().rev());
        }
        let (last, mut next) = (radices.len() - 1, 1);
        let stage = |(s, radix): (usize, usize)| {
            let done = if s == pass.radices.len() { 1 } else { next };
            let adjacent_lines = if s == last && s > 0 { self.done } else { self.total / pass.len };
            let twiddles = table.len();
            next = done * radix;
            table.extend(roots(0..radix, done, next));
            Stage { radix, done, twiddles, across: adjacent_lines > 1 || self.inner > 1 }
        };
        radices.into_iter().enumerate().map(stage).collect()
    }
}
