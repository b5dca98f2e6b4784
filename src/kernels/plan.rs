//! What every kernel compiles to: a list of dispatches.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use wgpu::{Buffer, BufferSlice, BufferUsages, CommandEncoder};

use crate::gpu::{Dispatch, Gpu, Pipeline, Resource, Span};
use crate::{Error, Result};

/// A buffer that a plan works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    Input,
    Output,
    Scratch(usize),
}

#[derive(Clone)]
pub(crate) enum Binding {
    Data(Operand, Range<u64>),
    Fixed(Resource),
}

#[derive(Clone)]
struct Launch {
    pipeline: Arc<Pipeline>,
    span: Span,
    bindings: Vec<(u32, Binding)>,
    work: f64,
}

/// A plan under construction.
pub(crate) struct PlanBuilder {
    pub(crate) gpu: Arc<Gpu>,
    launches: Vec<Launch>,
    /// Each launch's span and arguments, one aligned slot each.
    uniforms: Vec<u8>,
    scratch: Vec<u64>,
}

impl PlanBuilder {
    pub(crate) fn new(gpu: &Arc<Gpu>) -> Self {
        Self { gpu: gpu.clone(), launches: Vec::new(), uniforms: Vec::new(), scratch: Vec::new() }
    }

    /// Uploads a table for the launches to read.
    pub(crate) fn table<T: Pod>(&self, values: &[T]) -> Result<Resource> {
        Error::check_limit(
            "bytes in one binding",
            size_of_val(values) as u64,
            self.gpu.max_binding(),
        )?;
        let empty = [T::zeroed()];
        Ok(Resource::whole(&self.gpu.upload(if values.is_empty() { &empty } else { values })?))
    }

    /// Adds a dispatch. `work` is its rough cost, in pixel updates or bytes moved.
    pub(crate) fn push(
        &mut self,
        pipeline: &Arc<Pipeline>,
        groups: usize,
        work: usize,
        args: &impl Pod,
        bindings: Vec<(u32, Binding)>,
    ) {
        self.reserve(&bindings);
        let span = Span::new(&self.gpu.limits, 0..groups as u32);
        for bytes in [bytemuck::bytes_of(&span), bytemuck::bytes_of(args)] {
            self.uniforms.extend_from_slice(bytes);
            self.uniforms
                .resize(self.uniforms.len().next_multiple_of(slot_size(&self.gpu) as usize), 0);
        }
        self.launches.push(Launch {
            pipeline: pipeline.clone(),
            span,
            bindings,
            work: work as f64,
        });
    }

    fn reserve(&mut self, bindings: &[(u32, Binding)]) {
        for (_, binding) in bindings {
            if let Binding::Data(Operand::Scratch(index), bytes) = binding {
                self.scratch.resize(self.scratch.len().max(index + 1), 0);
                self.scratch[*index] = self.scratch[*index].max(bytes.end);
            }
        }
    }

    /// Adds another plan's dispatches, between two of the first two scratch buffers. Its own
    /// scratch comes after those.
    pub(crate) fn append(&mut self, plan: &Plan, [from, to]: [usize; 2]) {
        for mut launch in plan.launches.iter().cloned() {
            for (_, binding) in &mut launch.bindings {
                if let Binding::Data(operand, _) = binding {
                    *operand = Operand::Scratch(match *operand {
                        Operand::Input => from,
                        Operand::Output => to,
                        Operand::Scratch(index) => 2 + index,
                    });
                }
            }
            self.reserve(&launch.bindings);
            self.launches.push(launch);
        }
        self.uniforms.extend_from_slice(&plan.arguments);
    }

    /// `input_size` is `None` for a plan that works in place.
    pub(crate) fn finish(
        self,
        description: String,
        input_size: Option<u64>,
        output_size: u64,
    ) -> Result<Plan> {
        self.finish_sharing(&mut Vec::new(), description, input_size, output_size)
    }

    /// The same for one of several plans that never run at once, and so share their scratch.
    pub(crate) fn finish_sharing(
        self,
        shared: &mut Vec<Buffer>,
        description: String,
        input_size: Option<u64>,
        output_size: u64,
    ) -> Result<Plan> {
        let Self { gpu, launches, uniforms, scratch } = self;
        for (index, &bytes) in scratch.iter().enumerate() {
            match shared.get_mut(index) {
                Some(buffer) if buffer.size() >= bytes => {}
                Some(buffer) => *buffer = gpu.storage(bytes)?,
                None => shared.push(gpu.storage(bytes)?),
            }
        }
        Ok(Plan {
            uniforms: gpu.uniforms(&uniforms)?,
            arguments: uniforms,
            scratch: shared[..scratch.len()].into(),
            unread_receipts: gpu.storage(4)?,
            gpu,
            launches,
            description,
            input_size,
            output_size,
        })
    }
}

fn slot_size(gpu: &Gpu) -> u64 {
    gpu.limits.min_uniform_buffer_offset_alignment.max(128).into()
}

/// A kernel compiled for one device and one size of work. It prints as what it will run.
///
/// Buffers may be larger than needed; a slice must start at a multiple of the device's
/// `min_storage_buffer_offset_alignment`. Any thread may use a plan, but its scratch is one, so do
/// not submit it from one thread while [`Plan::run`] runs it on another.
pub struct Plan {
    gpu: Arc<Gpu>,
    launches: Vec<Launch>,
    uniforms: Buffer,
    /// What `uniforms` holds.
    arguments: Vec<u8>,
    scratch: Vec<Buffer>,
    unread_receipts: Buffer,
    description: String,
    input_size: Option<u64>,
    output_size: u64,
}

impl Plan {
    /// The bytes that the input must hold.
    pub fn input_size(&self) -> u64 {
        self.input_size.unwrap_or(self.output_size)
    }

    /// The bytes that the output must hold.
    pub fn output_size(&self) -> u64 {
        self.output_size
    }

    /// The bytes of scratch buffers that the plan owns.
    pub fn scratch_size(&self) -> u64 {
        self.scratch.iter().map(Buffer::size).sum()
    }

    /// Records the work into your encoder. The input is left as it is. A plan made in place takes
    /// the same slice twice.
    pub fn encode(
        &self,
        encoder: &mut CommandEncoder,
        input: BufferSlice<'_>,
        output: BufferSlice<'_>,
    ) -> Result<()> {
        let dispatches = self.bind(input, output)?;
        self.gpu.guard(|| {
            let mut pass = encoder.begin_compute_pass(&Default::default());
            for dispatch in &dispatches {
                dispatch.encode(&self.gpu, &mut pass, &self.unread_receipts);
            }
            Ok(())
        })
    }

    /// Submits the work in pieces of about 100 ms, waits for it, and confirms that it ran. Use
    /// this for long work, which Windows and macOS would kill if it were submitted whole.
    pub fn run(&self, input: BufferSlice<'_>, output: BufferSlice<'_>) -> Result<()> {
        let dispatches = self.bind(input, output)?;
        self.gpu.run(|batch| batch.dispatch(&dispatches))
    }

    /// Runs it from host memory to host memory, for the Python package.
    #[doc(hidden)]
    pub fn apply(&self, data: &[u8], out: &mut [u8]) -> Result<()> {
        let (input, output) = (self.gpu.upload(data)?, self.gpu.storage(out.len() as u64)?);
        self.run(input.slice(..), output.slice(..))?;
        self.gpu.read_back(&output, |bytes| out.copy_from_slice(&bytes[..out.len()]))
    }

    pub(crate) fn bind(
        &self,
        input: BufferSlice<'_>,
        output: BufferSlice<'_>,
    ) -> Result<Vec<Dispatch>> {
        self.check("input", input, self.input_size())?;
        self.check("output", output, self.output_size)?;
        let shared = input.buffer() == output.buffer();
        if self.input_size.is_some() && shared {
            return Err(Error::BuffersOverlap);
        }
        if self.input_size.is_none() && !(shared && input.offset() == output.offset()) {
            let reason = "a plan made in place takes the same slice as input and output";
            return Err(Error::BufferUnusable(reason.into()));
        }

        let resolve = |binding: &Binding| match binding {
            Binding::Fixed(resource) => resource.clone(),
            Binding::Data(place, bytes) => {
                let (buffer, offset) = match *place {
                    Operand::Input => (input.buffer(), input.offset()),
                    Operand::Output => (output.buffer(), output.offset()),
                    Operand::Scratch(index) => (&self.scratch[index], 0),
                };
                Resource::Buffer(buffer.clone(), offset + bytes.start..offset + bytes.end)
            }
        };
        let size = slot_size(&self.gpu);
        let slot =
            |index: u64| Resource::Buffer(self.uniforms.clone(), index * size..(index + 1) * size);
        let dispatch = |(launch, index): (&Launch, u64)| {
            let own = launch.bindings.iter().map(|(number, binding)| (*number, resolve(binding)));
            Dispatch {
                pipeline: launch.pipeline.clone(),
                span: launch.span,
                uniform: slot(2 * index),
                resources: own.chain([(1, slot(2 * index + 1))]).collect(),
                work: launch.work,
            }
        };
        Ok(self.launches.iter().zip(0..).map(dispatch).collect())
    }

    fn check(&self, buffer: &'static str, slice: BufferSlice<'_>, needed: u64) -> Result<()> {
        let alignment = self.gpu.limits.min_storage_buffer_offset_alignment.into();
        if slice.size() < needed {
            Err(Error::BufferTooSmall { buffer, needed, found: slice.size() })
        } else if !slice.buffer().usage().contains(BufferUsages::STORAGE) {
            Err(Error::BufferUnusable(format!("the {buffer} buffer lacks the STORAGE usage")))
        } else if !slice.offset().is_multiple_of(alignment) {
            let offset = slice.offset();
            Err(Error::BufferUnusable(format!(
                "the {buffer} starts at byte {offset}, which is not a multiple of {alignment}"
            )))
        } else {
            Ok(())
        }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Plan({self}, {} dispatches)", self.launches.len())
    }
}
