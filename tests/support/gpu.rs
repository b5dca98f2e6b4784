//! One adapter, opened in the ways that the tests need.

use std::collections::HashSet;
use std::sync::Mutex;

use backray::gpu::{Adapter, Compiler, adapters};
use backray::kernels::{Context, Plan};
use backray::params::{Kernel, Params, Table};
use backray::wgpu;
use bytemuck::Pod;

use super::translate::translate;

pub struct TestGpu {
    pub label: String,
    pub adapter: Adapter,
    /// The device as backray opens it.
    pub full: Context,
    /// WebGPU's default limits, 1 MiB bindings, no optional feature, and wgpu's checks on.
    pub tight: Context,
    /// `full`, with the short shaders that FXC is given.
    pub short: Context,
    translated: Mutex<HashSet<String>>,
}

impl TestGpu {
    pub fn all() -> Vec<Self> {
        let open = |(index, adapter): (usize, Adapter)| {
            let full = Context::open(&adapter)
                .inspect_err(|error| eprintln!("passed over: {error}"))
                .ok()?;
            let limits = wgpu::Limits {
                max_storage_buffer_binding_size: 1 << 20,
                ..wgpu::Limits::default().or_worse_values_from(&full.device().limits())
            };
            let request = wgpu::DeviceDescriptor { required_limits: limits, ..Default::default() };
            let (device, queue) =
                pollster::block_on(adapter.wgpu().request_device(&request)).unwrap();
            let name = adapter.info().name.split([' ', '/']).next().unwrap().to_lowercase();
            Some(Self {
                label: format!("{index}-{name}-{}", adapter.info().backend),
                short: built_in(full.clone()).with_compiler(Compiler::Fxc),
                full: built_in(full),
                tight: built_in(Context::new(&device, &queue)).with_bounds_checks(true),
                adapter,
                translated: Mutex::default(),
            })
        };
        adapters().unwrap().into_iter().enumerate().filter_map(open).collect()
    }

    pub fn both(&self) -> [&Context; 2] {
        [&self.full, &self.tight]
    }

    /// Whether a test may compile these. FXC is given no long shader, and takes minutes over some.
    pub fn compiles(&self, kernel: Kernel, params: Params) -> bool {
        !self.has_fxc() || kernel.suits_fxc(params)
    }

    /// Whether it can take the larger cases. Wine passes off a software adapter as a real card.
    pub fn is_quick(&self) -> bool {
        self.adapter.is_hardware() && !self.has_fxc()
    }

    pub fn has_fxc(&self) -> bool {
        self.adapter.compiler() == Some(Compiler::Fxc)
    }

    /// A device of its own, for a test that breaks it.
    pub fn fresh(&self) -> Context {
        built_in(Context::open(&self.adapter).unwrap())
    }

    /// Runs a test, then takes each shader that it compiled through the other back ends.
    pub fn run(&self, test: impl Fn(&Self) + Sync) {
        // OpenGL has one context, and wgpu gives up on it if another thread holds it for long.
        static OPENGL: Mutex<()> = Mutex::new(());
        let gl = self.adapter.info().backend == wgpu::Backend::Gl;
        let _turn = gl.then(|| OPENGL.lock().unwrap_or_else(std::sync::PoisonError::into_inner));
        if gl {
            rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| test(self));
        } else {
            test(self);
        }
        if self.label.starts_with("0-") {
            for context in [&self.tight, &self.full, &self.short] {
                for source in context.sources() {
                    if self.translated.lock().unwrap().insert(source.text.clone()) {
                        translate(&source, &context.device().limits());
                    }
                }
            }
        }
    }
}

/// Whatever the machine's owner has tuned, the tests see the shipped table.
fn built_in(context: Context) -> Context {
    let table = Table::built_in(&context.device().adapter_info());
    context.with_table(table)
}

/// Runs a plan into an output full of NaN, and checks that it left its input alone.
pub fn run<T: Pod, U: Pod>(context: &Context, plan: &Plan, input: &[T]) -> Vec<U> {
    bytemuck::pod_collect_to_vec(&run_over(
        context,
        plan,
        input,
        &vec![u32::MAX; plan.output_size() as usize / 4],
    ))
}

/// Runs a plan over an output that starts as `before`.
pub fn run_over<T: Pod, U: Pod>(
    context: &Context,
    plan: &Plan,
    input: &[T],
    before: &[U],
) -> Vec<U> {
    const FENCE: [u8; 256] = [0xa5; 256];
    let fenced = [&FENCE, bytemuck::cast_slice(before), &FENCE].concat();
    let (source, destination) = (context.upload(input).unwrap(), context.upload(&fenced).unwrap());
    plan.run(source.slice(..), destination.slice(256..)).unwrap();

    let bytes: &[u8] = bytemuck::cast_slice(input);
    assert!(
        context.download::<u8>(&source).unwrap().starts_with(bytes),
        "{plan} changed its input"
    );
    let after = context.download::<u8>(&destination).unwrap();
    let (output, rest) = after[256..].split_at(size_of_val(before));
    assert!(
        after.starts_with(&FENCE) && rest.starts_with(&FENCE),
        "{plan} wrote outside its output"
    );
    bytemuck::pod_collect_to_vec(output)
}

/// Runs an in-place plan through an encoder of the caller's own.
pub fn run_in_place<T: Pod>(context: &Context, plan: &Plan, data: &[T]) -> Vec<T> {
    let device = context.device();
    let buffer = context.upload(data).unwrap();
    let mut encoder = device.create_command_encoder(&Default::default());
    plan.encode(&mut encoder, buffer.slice(..), buffer.slice(..)).unwrap();
    context.queue().submit([encoder.finish()]);
    context.download(&buffer).unwrap()
}
