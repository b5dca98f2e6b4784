use super::plan::{Binding, Operand, PlanBuilder};
use super::regions::{Strided, product, split};
use super::{Context, Element, Plan};
use crate::gpu::{Shader, Slot, shader_struct, wgsl};
use crate::{Error, Result};

const THREADS: usize = 128;

shader_struct!(
    struct Args {
        source: u32,
        destination: u32,
        count: u32,
    }
);

/// Moves element `i` of each run to the index with the bits of `i` reversed.
///
/// ```
/// use backray::gpu::adapters;
/// use backray::kernels::{BitReversal, Context, Element};
///
/// let context = Context::open(&adapters()?[0])?;
/// let plan = BitReversal::new(8, Element::F32).in_place(true).plan(&context)?;
/// let data = context.upload(&[0u32, 1, 2, 3, 4, 5, 6, 7])?;
/// plan.run(data.slice(..), data.slice(..))?;
/// assert_eq!(context.download::<u32>(&data)?, [0, 4, 2, 6, 1, 5, 3, 7]);
/// # Ok::<(), backray::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct BitReversal {
    len: usize,
    element: Element,
    batch: usize,
    in_place: bool,
}

impl BitReversal {
    /// A run of `len` elements, a power of two. They are moved as bits, and are 4 bytes or more.
    pub fn new(len: usize, element: Element) -> Self {
        Self { len, element, batch: 1, in_place: false }
    }

    /// The number of runs, one after another.
    pub fn batch(self, batch: usize) -> Self {
        Self { batch, ..self }
    }

    /// Whether input and output are the same buffer.
    pub fn in_place(self, in_place: bool) -> Self {
        Self { in_place, ..self }
    }

    /// Compiles the plan.
    pub fn plan(&self, context: &Context) -> Result<Plan> {
        if !self.len.is_power_of_two() {
            return Err(Error::Shape(format!(
                "bit reversal needs a power of two, not {}",
                self.len
            )));
        }
        if self.element == Element::F16 {
            return Err(Error::Parameter(
                "bit reversal moves elements of 4 bytes or more, not f16".into(),
            ));
        }
        let size = Strided::items(self.batch, self.len, self.element.bytes()).size(&context.gpu)?;
        let mut builder = PlanBuilder::new(&context.gpu);
        let from = if self.in_place { Operand::Output } else { Operand::Input };
        self.push(&mut builder, 1, from, Operand::Output)?;
        builder.finish(
            format!("bit reversal of {}", self.len),
            (!self.in_place).then_some(size),
            size,
        )
    }

    /// Adds the permutation of the middle axis of (batch, len, inner).
    pub(super) fn push(
        &self,
        builder: &mut PlanBuilder,
        inner: usize,
        from: Operand,
        to: Operand,
    ) -> Result<()> {
        let gpu = builder.gpu.clone();
        let array = Strided::items(self.batch, self.len * inner, self.element.bytes());
        let shader = Shader::new("bit_reversal", &[Args::LAYOUT])
            .count("THREADS", THREADS)
            .count("BITS", self.len.ilog2() as usize)
            .count("INNER", inner)
            .flag("IN_PLACE", from == to)
            .vector("Element", "u32", self.element.bytes() / 4)
            .file(wgsl!("bit_reversal.wgsl"));
        let regions = split(&gpu, [self.batch], [1], &[array])?;
        let pipeline = gpu.compile(shader, &[(3, Slot::Read), (4, Slot::Write)])?;
        // wgpu refuses one buffer as both source and destination, even if the source goes unread.
        let unread = builder.table::<[u32; 4]>(&[])?;
        for region in regions {
            let window = array.window(&gpu, &region);
            let count = region[0].len() * array.run;
            let args =
                Args { source: window.first, destination: window.first, count: count as u32 };
            let source = if from == to {
                Binding::Fixed(unread.clone())
            } else {
                Binding::Data(from, window.bytes.clone())
            };
            let bindings = vec![(3, source), (4, Binding::Data(to, window.bytes))];
            builder.push(
                &pipeline,
                count.div_ceil(THREADS),
                product([8, count, array.element]),
                &args,
                bindings,
            );
        }
        Ok(())
    }
}
