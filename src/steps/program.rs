//! A step's GPU form. It names values and not buffers, so that the steps of a pass can share those.

use wgpu::Buffer;

use super::Block;
use crate::Result;
use crate::gpu::Batch;
use crate::kernels::Plan;

/// The step's input, or what one of its kernels gave.
#[derive(Clone, Copy)]
pub(crate) struct Value(pub(crate) usize);

type Host = dyn Fn(&mut Batch<'_>, &Buffer, &Block<'_>) -> Result<()> + Send + Sync;
type Consult = dyn Fn(&[u8]) -> Result<Vec<u8>> + Send + Sync;

pub(crate) enum Action {
    Kernel(Plan),
    /// Work on the host between two kernels, such as filling a table for the next.
    Host(Box<Host>),
    /// Long work on the host, from a value's bytes to those of a table. Other blocks have the GPU
    /// meanwhile.
    Consult(Box<Consult>, Buffer),
}

/// Actions in order, each with its name and the value that it reads. The last kernel gives the result.
#[derive(Default)]
pub(crate) struct Program {
    pub(crate) actions: Vec<(&'static str, Value, Action)>,
    /// The [`BadPixels`](super::BadPixels) of each output row, if its kernels count any.
    pub(crate) counters: Option<Buffer>,
    kernels: usize,
}

impl Program {
    pub(super) const INPUT: Value = Value(0);

    /// Kernels that each read the last one's result.
    pub(super) fn chain(plans: impl IntoIterator<Item = (&'static str, Plan)>) -> Self {
        let mut program = Self::default();
        plans
            .into_iter()
            .fold(Self::INPUT, |value, (name, plan)| program.kernel(name, plan, value));
        program
    }

    pub(super) fn kernel(&mut self, name: &'static str, plan: Plan, input: Value) -> Value {
        self.actions.push((name, input, Action::Kernel(plan)));
        self.kernels += 1;
        Value(self.kernels)
    }

    /// `work` gets the bytes of `input`, and what it returns fills `table`.
    pub(super) fn consult(
        &mut self,
        name: &'static str,
        input: Value,
        table: Buffer,
        work: impl Fn(&[u8]) -> Result<Vec<u8>> + Send + Sync + 'static,
    ) {
        self.actions.push((name, input, Action::Consult(Box::new(work), table)));
    }

    /// `work` gets the buffer that holds `input`.
    pub(super) fn host(
        &mut self,
        name: &'static str,
        input: Value,
        work: impl Fn(&mut Batch<'_>, &Buffer, &Block<'_>) -> Result<()> + Send + Sync + 'static,
    ) {
        self.actions.push((name, input, Action::Host(Box::new(work))));
    }
}
