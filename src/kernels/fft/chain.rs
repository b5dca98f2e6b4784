//! Strings passes into a transform or a convolution, and schedules it over a batch.

use num_complex::Complex32;

use super::pass::{Args, Compiled, End, Format, Setting};
use super::recipe::Budget;
use crate::kernels::plan::{Binding, Operand, PlanBuilder};
use crate::kernels::regions::{Window, product};
use crate::{Error, Result};

/// Scratch is cut to about this many bytes, where the batch allows.
const SCRATCH_BYTES: usize = 256 << 20;

/// A forward transform along the middle axis of (items, len, inner), for a smooth `len`.
///
/// With a `response`, the spectrum is multiplied by it, conjugated and transformed again, which
/// gives `len` times the conjugate of the circular convolution.
pub(crate) struct Chain<'a> {
    pub(crate) len: usize,
    pub(crate) inner: usize,
    pub(crate) read: End<'a>,
    pub(crate) write: End<'a>,
    pub(crate) scale: f32,
    pub(crate) response: &'a [Complex32],
    pub(crate) from: Operand,
    pub(crate) to: Operand,
}

pub(crate) struct CompiledChain {
    passes: Vec<Compiled>,
    item_bytes: usize,
    from: Operand,
    to: Operand,
    pub(crate) description: String,
}

impl Chain<'_> {
    pub(crate) fn compile(&self, builder: &PlanBuilder, budget: &Budget) -> Result<CompiledChain> {
        let recipe = budget.passes(self.len, self.inner > 1);
        let item_bytes = product([8, self.len, self.inner]);
        match recipe.len() {
            0 => {
                return Err(Error::Parameter(
                    "the device's workgroups are too small for an FFT".into(),
                ));
            }
            1 => {}
            _ => Error::check_limit(
                "bytes in one binding",
                item_bytes as u64,
                builder.gpu.max_binding(),
            )?,
        }
        let fused = recipe.len() == 1;
        let count = if fused || self.response.is_empty() { recipe.len() } else { 2 * recipe.len() };
        let between = End::plain(Format::Complex, self.len);
        let compile = |index: usize| {
            let (position, last) = (index % recipe.len(), index + 1 == count);
            let write = match index + 1 {
                _ if last => self.write,
                next if next == recipe.len() => {
                    End { conjugate: true, weights: self.response, ..between }
                }
                _ => between,
            };
            let setting = Setting {
                pass: &recipe[position],
                total: self.len,
                inner: self.inner,
                done: recipe[..position].iter().map(|pass| pass.len).product(),
                read: if index == 0 { self.read } else { between },
                write,
                scale: if last { self.scale } else { 1.0 },
                response: if fused { self.response } else { &[] },
                in_place: fused && self.from == self.to,
            };
            setting.compile(builder)
        };
        let radices: Vec<_> = recipe.iter().map(|pass| format!("{:?}", pass.radices)).collect();
        Ok(CompiledChain {
            passes: (0..count).map(compile).collect::<Result<_>>()?,
            item_bytes,
            from: self.from,
            to: self.to,
            description: format!("{} in passes of radices {}", self.len, radices.join(" ")),
        })
    }
}

impl CompiledChain {
    /// How many items one [`CompiledChain::push`] may take.
    pub(crate) fn most_items(&self, builder: &PlanBuilder) -> usize {
        let scratch = SCRATCH_BYTES.min(builder.gpu.max_binding() as usize);
        if self.passes.len() == 1 { usize::MAX } else { (scratch / self.item_bytes).max(1) }
    }

    /// Adds the passes over `items` items. `args` describes the rows of the pair format.
    pub(crate) fn push(
        &self,
        builder: &mut PlanBuilder,
        items: usize,
        [read, written]: [Window; 2],
        args: Args,
    ) {
        let scratch =
            |index: usize| (Operand::Scratch(index % 2), 0..(items * self.item_bytes) as u64, 0);
        for (index, pass) in self.passes.iter().enumerate() {
            let (from, read, source) = match index {
                0 => (self.from, read.bytes.clone(), read.first),
                _ => scratch(index - 1),
            };
            let (to, written, destination) = match self.passes.len() - index {
                1 => (self.to, written.bytes.clone(), written.first),
                _ => scratch(index),
            };
            let lines = items * pass.lines_per_item;
            let bindings = vec![
                (
                    3,
                    if from == to {
                        Binding::Fixed(pass.twiddles.clone())
                    } else {
                        Binding::Data(from, read)
                    },
                ),
                (4, Binding::Data(to, written)),
                (5, Binding::Fixed(pass.twiddles.clone())),
                (6, Binding::Fixed(pass.factors.clone())),
            ];
            let args = Args { source, destination, lines: lines as u32, ..args };
            let groups = lines.div_ceil(pass.lines_per_group);
            builder.push(
                &pass.pipeline,
                groups,
                product([4, items, self.item_bytes]),
                &args,
                bindings,
            );
        }
    }
}
