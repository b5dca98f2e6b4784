//! The solvers' arithmetic on stacks of planes.

use std::collections::HashMap;
use std::sync::Arc;

use wgpu::Buffer;

use crate::Result;
use crate::gpu::{Dispatch, Gpu, Pipeline, Resource, Shader, Slot, Span, shader_struct, wgsl};

const THREADS: usize = 256;
const WORK: usize = 8;

shader_struct!(
    pub(crate) struct Args {
        plane_len: u32,
        planes: u32,
        size: u32,
        continues: u32,
        beyond: u32,
        limit: f32,
        step: f32,
        least: f32,
        period: u32,
    }
);

/// Each is a file of `shaders/vectors`, which says what it does and what it binds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Operation {
    Mix,
    Divide,
    Dot,
    Ascend,
    Diverge,
    Weigh,
}

impl Operation {
    pub(crate) const ALL: [Self; 6] =
        [Self::Mix, Self::Divide, Self::Dot, Self::Ascend, Self::Diverge, Self::Weigh];
}

/// What rays are multiplied by: `least`, plus the rest of 1 times exp(`rate`·attenuation −
/// `ceiling`) if that is less than 1.
#[derive(Clone, Copy)]
pub(crate) struct Weighing {
    pub(crate) least: f32,
    pub(crate) rate: f32,
    pub(crate) ceiling: f32,
    /// Unless this is zero, the middle one of so many views is multiplied by zero.
    pub(crate) period: u32,
}

impl Weighing {
    pub(crate) const EVEN: Self = Self { least: 1.0, rate: 0.0, ceiling: 0.0, period: 0 };

    pub(crate) fn at(&self, attenuation: f32) -> f32 {
        self.least + (1.0 - self.least) * (self.rate * attenuation - self.ceiling).min(0.0).exp()
    }
}

/// The workgroups for each plane, and so its shares of an inner product.
pub(crate) fn groups(plane_len: usize) -> usize {
    plane_len.div_ceil(THREADS * WORK)
}

pub(crate) struct Vectors {
    gpu: Arc<Gpu>,
    pipelines: HashMap<Operation, Arc<Pipeline>>,
}

impl Vectors {
    pub(crate) fn new(gpu: &Arc<Gpu>) -> Self {
        Self { gpu: gpu.clone(), pipelines: HashMap::new() }
    }

    /// `buffers` are in the order of their bindings, and each must fit one whole.
    pub(crate) fn dispatch(
        &mut self,
        operation: Operation,
        args: Args,
        buffers: &[&Buffer],
    ) -> Result<Dispatch> {
        let pipeline = match self.pipelines.get(&operation) {
            Some(pipeline) => pipeline.clone(),
            None => self.compile(operation)?,
        };
        self.pipelines.insert(operation, pipeline.clone());
        let span =
            Span::new(&self.gpu.limits, 0..args.planes * groups(args.plane_len as usize) as u32);
        let slot = self.gpu.limits.min_uniform_buffer_offset_alignment.max(64) as usize;
        let mut bytes = vec![0; 2 * slot];
        bytes[..size_of::<Span>()].copy_from_slice(bytemuck::bytes_of(&span));
        bytes[slot..][..size_of::<Args>()].copy_from_slice(bytemuck::bytes_of(&args));
        let (uniforms, slot) = (self.gpu.uniforms(&bytes)?, slot as u64);
        let own = (3..).zip(buffers.iter().map(|buffer| Resource::whole(buffer)));
        Ok(Dispatch {
            pipeline,
            span,
            resources: own
                .chain([(1, Resource::Buffer(uniforms.clone(), slot..2 * slot))])
                .collect(),
            uniform: Resource::Buffer(uniforms, 0..slot),
            work: 6.0 * buffers.len() as f64 * f64::from(args.planes) * f64::from(args.plane_len),
        })
    }

    pub(crate) fn compile(&self, operation: Operation) -> Result<Arc<Pipeline>> {
        use Slot::{Read, Write};
        let (file, slots): (_, &[Slot]) = match operation {
            Operation::Mix => (wgsl!("vectors/mix.wgsl"), &[Write, Read, Read]),
            Operation::Divide => (wgsl!("vectors/divide.wgsl"), &[Write, Read]),
            Operation::Weigh => (wgsl!("vectors/weigh.wgsl"), &[Write, Read]),
            Operation::Dot => (wgsl!("vectors/dot.wgsl"), &[Write, Read, Read]),
            Operation::Ascend => (wgsl!("vectors/ascend.wgsl"), &[Write, Read, Read, Write, Write]),
            Operation::Diverge => {
                (wgsl!("vectors/diverge.wgsl"), &[Write, Read, Read, Read, Read, Read])
            }
        };
        let mut shader =
            Shader::new("vectors", &[Args::LAYOUT]).count("THREADS", THREADS).count("WORK", WORK);
        if operation != Operation::Dot {
            shader = shader.text("fn finish(group: u32, thread: u32, sum: f32) {}");
        }
        let shader = shader.file(wgsl!("vectors.wgsl")).file(file).rolled(self.gpu.has_fxc());
        self.gpu.compile(shader, &Vec::from_iter((3..).zip(slots.iter().copied())))
    }
}
