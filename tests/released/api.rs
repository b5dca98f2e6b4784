//! The released interface of `backray`.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use backray::gpu::Adapter;
use backray::kernels::{
    Backprojection, BitReversal, Context, Fft, Layout, Matrix, Plan, RowFilter, Transpose,
};
use backray::params::{
    BackprojectParams, BackprojectStrategy, Choice, Element, FftParams, FftStrategy, Kernel,
    PadTransposeParams, Params, Table, TransposeParams,
};
use backray::tune::{Tuned, Tuner};
use backray::{
    AngleUnit, Angles, Center, Corrections, DataType, Device, Error, Filter, Geometry,
    GeometryError, InputKind, InputLayout, Interpolation, Job, Method, Monitor, Padding, Paganin,
    Reconstruction, Reconstructor, Report, Result, Scan, ScanInfo, ScanOptions, Summary, Units,
    gpu, wgpu,
};
use bytemuck::Pod;
use serde::Serialize;

use super::{Serde, Threads, Unwinds, Value};

// backray

same!(Result<u8>, std::result::Result<u8, Error>);
same!(Result<u8, i8>, std::result::Result<u8, i8>);
same!(backray::wgpu::Device, ::wgpu::Device);
const _: fn(&[f32], usize, &Angles) -> Result<Center> = backray::find_center;

implements!(Error: Debug, Display, From<GeometryError>, std::error::Error, Threads, Unwinds);
const _: fn(GeometryError) -> Error = Error::Geometry;
const _: fn(String) -> Error = Error::Shape;
const _: fn(String) -> Error = Error::Parameter;
const _: fn(String) -> Error = Error::Data;
fields! { Error::BufferTooSmall => buffer: &'static str, needed: u64, found: u64 }
const _: fn(String) -> Error = Error::BufferUnusable;
const _: fn() -> Error = || Error::BuffersOverlap;
fields! { Error::OverLimit => what: &'static str, needed: u64, limit: u64 }
const _: fn(String) -> Error = Error::MissingFeature;
const _: fn(String) -> Error = Error::NoAdapter;
const _: fn() -> Error = || Error::OutOfMemory;
const _: fn(String) -> Error = Error::Gpu;
fields! { Error::File => path: PathBuf, reason: String, kind: ErrorKind }
const _: fn() -> Error = || Error::Interrupted;

implements!(AngleUnit: Value, Eq, Serde, Threads, Unwinds);
variants!(AngleUnit: Degrees, Radians);

implements!(DataType: Value, Default, Eq, Serde, Threads, Unwinds);
variants!(DataType: F32, U16, U8);

implements!(InputKind: Value, Default, Eq, Serde, Threads, Unwinds);
variants!(InputKind: Counts, Transmission, Attenuation);

implements!(InputLayout: Value, Eq, Serde, Threads, Unwinds);
variants!(InputLayout: Projections, Sinograms);

implements!(Scan: Debug, Threads);
const _: fn(&ScanOptions) -> Result<Scan> = Scan::open;
const _: fn(&Scan) -> &ScanInfo = Scan::info;
const _: fn(&Scan) -> Option<&Angles> = Scan::angles;
const _: fn(&Scan) -> [usize; 3] = Scan::shape;
const _: fn(&Scan, &Monitor) -> Result<Vec<f32>> = Scan::read_projections;
const _: fn(&Scan, &Monitor) -> Result<Vec<f32>> = Scan::read_flats;
const _: fn(&Scan, &Monitor) -> Result<Vec<f32>> = Scan::read_darks;
const _: fn(&Scan, &Monitor) -> Result<Center> = Scan::find_center;

implements!(ScanInfo: Clone, Debug, Default, Serialize, Threads, Unwinds);
fields! { ScanInfo:
    format: String, data: String, shape: [usize; 3], dtype: String, input_kind: InputKind,
    angles: Option<String>, angle_range: Option<[f64; 2]>, flats: Vec<usize>, darks: usize,
    pixel_size: Option<f64>, energy: Option<f64>, distance: Option<f64>, center_hint: Option<f64>,
    assumptions: Vec<String>, missing: Vec<String>
}

implements!(ScanOptions: Clone, Debug, Default, Serialize, Threads, Unwinds);
fields! { ScanOptions:
    input: PathBuf, data: Option<String>, flats: Option<String>, darks: Option<String>,
    keys: Option<String>, entry: Option<String>, angles: Option<String>, endpoint: bool,
    angle_unit: Option<AngleUnit>, input_kind: InputKind, air_columns: Option<Range<usize>>,
    layout: Option<InputLayout>, rows: Option<Range<usize>>, bin: Option<usize>
}
fn scan_options_new<A: Into<PathBuf>>() {
    let _: fn(A) -> ScanOptions = ScanOptions::new;
}

implements!(Monitor: Clone, Debug, Default, Threads);
const _: fn(&Monitor) = Monitor::stop;
fn monitor_on_progress<A: Fn(&str, usize, usize) + Send + Sync + 'static>() {
    let _: fn(Monitor, A) -> Monitor = Monitor::on_progress;
}

implements!(Job: Clone, Debug, Default, Serialize, Threads, Unwinds);
fields! { Job:
    scan: ScanOptions, output: PathBuf, center: Option<f64>, half_acquisition: bool,
    roi: Option<[Range<usize>; 2]>, no_mask: bool, pixel_size: Option<f64>, units: Units,
    rings: Option<f64>, zingers: bool, paganin: Option<f64>, energy: Option<f64>,
    distance: Option<f64>, method: Method, interpolation: Interpolation, filter: Filter,
    pad: Padding, dtype: DataType, range: Option<[f64; 2]>, memory: Option<usize>,
    shard: Option<(usize, usize)>, resume: bool, overwrite: bool, preview: Option<PathBuf>,
    profile: bool
}
const _: fn(&Job, &[f64], &Device, &Monitor) -> Result<()> = Job::try_centers;
const _: fn(&Job, &Device, &Monitor) -> Result<Summary> = Job::run;
fn job_new<A: Into<PathBuf>>() {
    let _: fn(ScanOptions, A) -> Job = Job::new;
}

implements!(Summary: Clone, Debug, Default, Threads, Unwinds);
fields! { Summary:
    shape: [usize; 3], center: f64, range: Option<[f64; 2]>, computed: usize, complete: bool,
    report: Report, times: Vec<(&'static str, f64)>
}

implements!(Units: Value, Default, Eq, Serde, Threads, Unwinds);
variants!(Units: Pixel, Cm);

implements!(Center: Clone, Debug, PartialEq, Serialize, Threads, Unwinds);
fields! { Center:
    center: f64, confidence: f64, cross_check: f64, rows: Vec<(usize, f64)>, drift: Option<f64>
}

implements!(Corrections<'static>: Clone, Debug, Default, Threads);
fn corrections<'a>(_: &'a [f32]) {
    let _: fn() -> Corrections<'a> = Corrections::new;
    let _: fn(Corrections<'a>, &'a [f32]) -> Corrections<'a> = Corrections::flats;
    let _: fn(Corrections<'a>, &'a [f32]) -> Corrections<'a> = Corrections::darks;
    let _: fn(Corrections<'a>, bool) -> Corrections<'a> = Corrections::zingers;
    let _: fn(Corrections<'a>, Option<Paganin>) -> Corrections<'a> = Corrections::paganin;
    let _: fn(Corrections<'a>, Option<f64>) -> Corrections<'a> = Corrections::rings;
    let _: fn(Corrections<'a>, &Monitor) -> Corrections<'a> = Corrections::monitor;
    let _: fn(&Corrections<'a>, &Device, &[f32], [usize; 3], &mut [f32]) -> Result<Report> =
        Corrections::run;
}

implements!(Device: Clone, Debug, Display, From<Context>, Threads);
const _: fn() -> Device = Device::cpu;
const _: fn(&str) -> Result<Device> = Device::open;
const _: fn(&Device) -> &[Context] = Device::gpus;
fn device_from_gpus<A: IntoIterator<Item = Context>>() {
    let _: fn(A) -> Device = Device::from_gpus;
}

implements!(Method: Value, Default, Eq, Hash, Serde, Threads, Unwinds);
variants!(Method: Direct, Fourier);

implements!(Reconstruction: Clone, Debug, Threads, Unwinds);
const _: fn(&Geometry) -> Reconstruction = Reconstruction::new;
const _: fn(Reconstruction, Filter) -> Reconstruction = Reconstruction::filter;
const _: fn(Reconstruction, Padding) -> Reconstruction = Reconstruction::pad;
const _: fn(Reconstruction, Interpolation) -> Reconstruction = Reconstruction::interpolation;
const _: fn(Reconstruction, Method) -> Reconstruction = Reconstruction::method;
const _: fn(Reconstruction, f64) -> Reconstruction = Reconstruction::scale;
const _: fn(Reconstruction, Option<f64>) -> Reconstruction = Reconstruction::rings;
const _: fn(Reconstruction, bool) -> Reconstruction = Reconstruction::zingers;
const _: fn(Reconstruction, bool) -> Reconstruction = Reconstruction::half_acquisition;
const _: fn(Reconstruction, usize) -> Reconstruction = Reconstruction::slab_rows;
const _: fn(&Reconstruction, &Device) -> Result<Reconstructor> = Reconstruction::prepare;

implements!(Reconstructor: Debug, Threads);
const _: fn(&Reconstructor) -> [usize; 2] = Reconstructor::slice_shape;
const _: fn(&mut Reconstructor, &Monitor) = Reconstructor::set_monitor;
const _: fn(&mut Reconstructor, &[f32], &mut [f32]) -> Result<Report> = Reconstructor::run;

implements!(Report: Clone, Debug, Default, PartialEq, Threads, Unwinds);
fields! { Report: filled_pixels: u64, unfilled_pixels: u64 }

// backray::gpu

const _: fn() -> Result<Vec<Adapter>> = gpu::adapters;
const _: fn() -> &'static str = gpu::driver_advice;

implements!(Adapter: Clone, Debug, Display, Threads);
const _: fn(&Adapter) -> &wgpu::AdapterInfo = Adapter::info;
const _: fn(&Adapter) -> bool = Adapter::is_hardware;
const _: fn(&Adapter) -> &wgpu::Adapter = Adapter::wgpu;

// backray::kernels

same!(backray::kernels::Element, Element);

implements!(Backprojection: Clone, Debug, Threads, Unwinds);
const _: fn(&Geometry) -> Backprojection = Backprojection::new;
const _: fn(Backprojection, usize) -> Backprojection = Backprojection::slices;
const _: fn(Backprojection, Layout) -> Backprojection = Backprojection::layout;
const _: fn(Backprojection, Interpolation) -> Backprojection = Backprojection::interpolation;
const _: fn(Backprojection, f64) -> Backprojection = Backprojection::scale;
const _: fn(Backprojection, bool) -> Backprojection = Backprojection::allow_low_precision;
const _: fn(Backprojection, BackprojectParams) -> Backprojection = Backprojection::params;
const _: fn(&Backprojection, &Context) -> Result<Plan> = Backprojection::plan;

implements!(BitReversal: Clone, Debug, Threads, Unwinds);
const _: fn(usize, Element) -> BitReversal = BitReversal::new;
const _: fn(BitReversal, usize) -> BitReversal = BitReversal::batch;
const _: fn(BitReversal, bool) -> BitReversal = BitReversal::in_place;
const _: fn(&BitReversal, &Context) -> Result<Plan> = BitReversal::plan;

implements!(Context: Clone, Debug, Threads);
const _: fn(&Adapter) -> Result<Context> = Context::open;
const _: fn(&wgpu::Device, &wgpu::Queue) -> Context = Context::new;
const _: fn(Context, Table) -> Context = Context::with_table;
const _: fn(Context, bool) -> Context = Context::with_bounds_checks;
const _: fn(&Context) -> &wgpu::Device = Context::device;
const _: fn(&Context) -> &wgpu::Queue = Context::queue;
const _: fn(&Context, Kernel) -> Result<Choice> = Context::choice;
fn context_upload<T: Pod>() {
    let _: fn(&Context, &[T]) -> Result<wgpu::Buffer> = Context::upload;
}
fn context_download<T: Pod>() {
    let _: fn(&Context, &wgpu::Buffer) -> Result<Vec<T>> = Context::download;
}

implements!(Fft: Clone, Debug, Threads, Unwinds);
const _: fn(usize) -> Fft = Fft::new;
const _: fn(usize, usize) -> Fft = Fft::new_2d;
const _: fn(Fft, usize) -> Fft = Fft::batch;
const _: fn(Fft, bool) -> Fft = Fft::inverse;
const _: fn(Fft, bool) -> Fft = Fft::real;
const _: fn(Fft, bool) -> Fft = Fft::normalize;
const _: fn(Fft, bool) -> Fft = Fft::in_place;
const _: fn(Fft, FftParams) -> Fft = Fft::params;
const _: fn(&Fft, &Context) -> Result<Plan> = Fft::plan;

implements!(RowFilter: Clone, Debug, Threads, Unwinds);
const _: fn(usize, usize) -> RowFilter = RowFilter::new;
const _: fn(RowFilter, usize) -> RowFilter = RowFilter::slices;
const _: fn(RowFilter, Layout) -> RowFilter = RowFilter::layout;
const _: fn(RowFilter, Filter) -> RowFilter = RowFilter::filter;
const _: fn(RowFilter, Padding) -> RowFilter = RowFilter::pad;
const _: fn(RowFilter, bool) -> RowFilter = RowFilter::in_place;
const _: fn(RowFilter, FftParams) -> RowFilter = RowFilter::params;
const _: fn(&RowFilter, &Context) -> Result<Plan> = RowFilter::plan;

implements!(Layout: Value, Default, Eq, Threads, Unwinds);
variants!(Layout: Sinograms, Projections, Interleaved);

implements!(Plan: Debug, Display, Threads);
const _: fn(&Plan) -> u64 = Plan::input_size;
const _: fn(&Plan) -> u64 = Plan::output_size;
const _: fn(&Plan) -> u64 = Plan::scratch_size;
const _: fn(
    &Plan,
    &mut wgpu::CommandEncoder,
    wgpu::BufferSlice<'_>,
    wgpu::BufferSlice<'_>,
) -> Result<()> = Plan::encode;
const _: fn(&Plan, wgpu::BufferSlice<'_>, wgpu::BufferSlice<'_>) -> Result<()> = Plan::run;

implements!(Transpose: Clone, Debug, Threads, Unwinds);
const _: fn(usize, usize, Element) -> Transpose = Transpose::new;
const _: fn(Matrix, Matrix, Element) -> Transpose = Transpose::between;
const _: fn(Transpose, usize) -> Transpose = Transpose::batch;
const _: fn(Transpose, bool) -> Transpose = Transpose::conjugate;
const _: fn(Transpose, f64, f64) -> Transpose = Transpose::scale;
const _: fn(Transpose, TransposeParams) -> Transpose = Transpose::params;
const _: fn(Transpose, PadTransposeParams) -> Transpose = Transpose::pad_params;
const _: fn(&Transpose, &Context) -> Result<Plan> = Transpose::plan;

// backray::params

implements!(BackprojectParams: Value, Default, Eq, Hash, Serde, Threads, Unwinds);
fields! { BackprojectParams:
    strategy: BackprojectStrategy, threads: u32, pixels: u32, slices: u32, angles: u32,
    prefetch: bool
}
const _: fn(&BackprojectParams, Interpolation) -> Result<u32> = BackprojectParams::workgroup_memory;

implements!(BackprojectStrategy: Value, Eq, Hash, Serde, Threads, Unwinds);
variants!(BackprojectStrategy: Direct, Texture, Cache, Blocks);

implements!(FftParams: Value, Default, Eq, Hash, Serde, Threads, Unwinds);
fields! { FftParams: strategy: FftStrategy, radix: u32, threads: u32, lines: u32, split: bool }

implements!(FftStrategy: Value, Eq, Hash, Serde, Threads, Unwinds);
variants!(FftStrategy: Stockham, Radix2);

implements!(Choice: Clone, Debug, PartialEq, Serialize, Threads, Unwinds);
fields! { Choice: params: Params, row: String }

implements!(Table: Clone, Debug, Threads, Unwinds);
const _: fn(&wgpu::AdapterInfo) -> Table = Table::load;
const _: fn(&wgpu::AdapterInfo) -> Table = Table::built_in;
const _: fn(&wgpu::AdapterInfo) -> Table = Table::global_defaults;
const _: fn(Table, &wgpu::AdapterInfo, &Path) -> Table = Table::with_tuned_file;
const _: fn(&Table, Kernel, &wgpu::Limits, bool) -> Result<Choice> = Table::choose;

implements!(PadTransposeParams: Value, Default, Eq, Hash, Serde, Threads, Unwinds);
fields! { PadTransposeParams: tile: u32, work_per_thread: u32, pad: bool }
const _: fn(&PadTransposeParams, Element) -> Result<u32> = PadTransposeParams::workgroup_memory;

implements!(TransposeParams: Value, Default, Eq, Hash, Serde, Threads, Unwinds);
fields! { TransposeParams: tile: u32, work_per_thread: u32, pad: bool, shuffle: bool }
const _: fn(&TransposeParams, Element) -> Result<u32> = TransposeParams::workgroup_memory;

implements!(Element: Value, Display, Eq, Hash, Threads, Unwinds);
variants!(Element: F16, F32, ComplexF32, F64, ComplexF64);
const _: &[Element] = Element::ALL;
const _: fn(Element) -> usize = Element::bytes;

implements!(Kernel: Value, Display, Eq, FromStr<Err = Error>, Hash, Threads, Unwinds);
const _: fn(Interpolation) -> Kernel = Kernel::Backproject;
const _: fn(Interpolation) -> Kernel = Kernel::BackprojectOne;
const _: fn() -> Kernel = || Kernel::Filter;
const _: fn() -> Kernel = || Kernel::Fft;
const _: fn(Element) -> Kernel = Kernel::Transpose;
const _: fn(Element) -> Kernel = Kernel::PadTranspose;
const _: fn() -> Vec<Kernel> = Kernel::all;
const _: fn(Kernel, &wgpu::Limits) -> Vec<Params> = Kernel::candidates;

implements!(Params: Value, Display, Eq, Hash, Serde, Threads, Unwinds);
const _: fn(BackprojectParams) -> Params = Params::Backproject;
const _: fn(FftParams) -> Params = Params::Fft;
const _: fn(TransposeParams) -> Params = Params::Transpose;
const _: fn(PadTransposeParams) -> Params = Params::PadTranspose;
const _: fn(&Params, Kernel, &wgpu::Limits) -> Result<()> = Params::check;

// backray::tune

implements!(Tuned: Clone, Debug, Threads, Unwinds);
fields! { Tuned: kernel: Kernel, params: Params, speedup: Option<f64>, tried: usize }

implements!(Tuner: Clone, Debug, Default, Threads);
const _: fn() -> Tuner = Tuner::new;
const _: fn(Tuner, bool) -> Tuner = Tuner::quick;
const _: fn(Tuner, &[Kernel]) -> Tuner = Tuner::kernels;
const _: fn(Tuner, &Monitor) -> Tuner = Tuner::monitor;
const _: fn() -> Result<PathBuf> = Tuner::default_file;
const _: fn(&Tuner, &Context) -> Result<Vec<Tuned>> = Tuner::run;
fn tuner_file<A: Into<PathBuf>>() {
    let _: fn(Tuner, A) -> Tuner = Tuner::file;
}
