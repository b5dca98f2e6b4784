//! The CPU seconds that the first adapter takes to compile the default job's shaders, with the
//! slowest built-in row that each kernel can get. It matters on DX12, where nothing is kept from
//! one run to the next.
//!
//!     cargo bench --bench compile [-- --candidates]
//!     scripts/test-windows bench [--candidates]
//!
//! `--candidates` times what `backray tune --quick` may try instead.

use std::collections::HashSet;

use backray::gpu::{Adapter, Compiler, ShaderText, adapters};
use backray::kernels::{Backprojection, Context, Element, Layout, RowFilter, Transpose};
use backray::params::{Kernel, Params, Table};
use backray::{Angles, Geometry, Interpolation, Job, Monitor, Result, ScanOptions, wgpu};
use sysinfo::{ProcessesToUpdate, System};

const WIDTH: usize = 2048;
const ANGLES: usize = 64;
const SLICES: usize = 16;

fn cpu_seconds() -> f64 {
    let (mut system, own) = (System::new().unwrap(), sysinfo::get_current_pid().unwrap());
    system.refresh_processes(ProcessesToUpdate::Some(&[own]), false);
    system.process(own).unwrap().accumulated_cpu_time() as f64 / 1e3
}

/// The seconds from WGSL to a pipeline, on a device that has not seen the shader.
fn seconds(adapter: &Adapter, shader: &ShaderText) -> Result<f64> {
    let context = Context::open(adapter)?;
    let (device, start) = (context.device(), cpu_seconds());
    let source = wgpu::ShaderSource::Wgsl(shader.text.as_str().into());
    let module = device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
    let _compiled = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &module,
        entry_point: None,
        compilation_options: wgpu::PipelineCompilationOptions {
            constants: &[],
            zero_initialize_workgroup_memory: false,
        },
        cache: None,
    });
    Ok(cpu_seconds() - start)
}

/// Plans a kernel as the job does, and returns the seconds that the process took.
fn plan(adapter: &Adapter, kernel: Kernel, params: Params) -> Result<f64> {
    let context = Context::open(adapter)?;
    let geometry = Geometry::new(WIDTH, Angles::half_turn(ANGLES)?)?;
    // A small region keeps all the slices within any adapter's binding.
    let backprojection = Backprojection::new(&geometry.with_roi(0..256, 0..256)?)
        .slices(if matches!(kernel, Kernel::BackprojectOne(_)) { 1 } else { SLICES })
        .layout(Layout::Interleaved);
    let transpose = Transpose::new(256, WIDTH, Element::F32);
    let start = cpu_seconds();
    match params {
        Params::Backproject(params) => backprojection.params(params).plan(&context),
        Params::Fft(params) => RowFilter::new(WIDTH, ANGLES).params(params).plan(&context),
        Params::Transpose(params) => transpose.params(params).plan(&context),
        Params::PadTranspose(params) => transpose.pad_params(params).plan(&context),
        _ => unreachable!("the job has no kernel with {params}"),
    }?;
    Ok(cpu_seconds() - start)
}

/// The shaders of the default job, from counts to slices.
fn job(adapter: &Adapter) -> Result<Vec<ShaderText>> {
    let context = Context::open(adapter)?.with_table(Table::built_in(adapter.info()));
    let folder = tempfile::tempdir().unwrap();
    let scan = folder.path().join("scan.h5");
    let line = format!("backray simulate --quiet --width {WIDTH} --rows 8 --angles 32 -o");
    assert_eq!(backray::cli::main(line.split(' ').map(Into::into).chain([scan.clone().into()])), 0);
    let mut job = Job::new(ScanOptions::new(scan), folder.path().join("slices"));
    job.center = Some(WIDTH as f64 / 2.0);
    job.run(&context.clone().into(), &Monitor::default())?;
    Ok(context.sources())
}

fn main() -> Result<()> {
    let adapter = &adapters()?.into_iter().next().expect("no adapter was found");
    let context = Context::open(adapter)?;
    let compiler = adapter.compiler().map_or("its driver".into(), |compiler| compiler.to_string());
    println!("{adapter}, compiled by {compiler}");
    let candidates = std::env::args().any(|argument| argument == "--candidates");
    let slowest = |kernel: Kernel| -> Result<f64> {
        let rows = Table::built_in_rows()?.into_iter().filter(|row| row.0 == kernel);
        let mut rows: HashSet<_> = rows.map(|row| row.1).collect();
        rows.retain(|params| params.check(kernel, &context.device().limits()).is_ok());
        rows.retain(|&params| {
            adapter.compiler() != Some(Compiler::Fxc) || kernel.suits_fxc(params)
        });
        if candidates {
            rows = context.search_space(kernel).into_iter().collect();
        }
        let timed = rows.iter().map(|&params| Ok((plan(adapter, kernel, params)?, params)));
        let timed = timed.collect::<Result<Vec<_>>>()?;
        let (seconds, params) = timed.iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        println!("{seconds:5.2} s  {kernel}, the slowest of {}: {params}", timed.len());
        Ok(*seconds)
    };

    let (linear, f32) = (Interpolation::Linear, Element::F32);
    let filter = slowest(Kernel::Filter)?;
    let (transpose, backprojection) =
        (slowest(Kernel::Transpose(f32))?, slowest(Kernel::Backproject(linear))?);
    if candidates {
        return Ok(());
    }
    // A job takes one of each pair, by its shape.
    let mut total = filter
        + transpose.max(slowest(Kernel::PadTranspose(f32))?)
        + backprojection.max(slowest(Kernel::BackprojectOne(linear))?);
    let mut own = 0.0;
    for shader in job(adapter)? {
        let seconds = seconds(adapter, &shader)?;
        println!("{seconds:5.2} s  {} in this adapter's job", shader.name);
        own += seconds;
        if !["fft", "transpose", "pad_transpose", "backproject"].contains(&shader.name) {
            total += seconds;
        }
    }
    println!(
        "{own:5.2} s  the job with this adapter's rows\n{total:5.2} s  the job with the slowest"
    );
    Ok(())
}
