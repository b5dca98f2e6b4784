//! What other back ends need, as far as any adapter can show it.

use backray::gpu::Compiler;
use backray::kernels::{Context, Element, Fft, RowFilter, Transpose};
use backray::params::{FftParams, Kernel, Table};
use backray::tune::Workload;
use backray::wgpu::{AdapterInfo, Backend, DeviceType};
use backray::{Error, Filter, Padding};
use backray_reference::filter::filter_rows;
use backray_reference::{Complex64, fft};
use naga::valid::{Capabilities, ValidationFlags, Validator};

use crate::support::{GpuTest, PlainTest, TestGpu, assert_close, metal, noise, run, tests, wide};

pub const TESTS: &[GpuTest] = tests![
    only_vulkan_goes_without_bounds_checks,
    fxc_gets_short_rows_and_candidates,
    looped_stages_are_right,
    rolled_transposes_are_right,
    a_download_need_not_block,
];
pub const PLAIN: &[PlainTest] = tests![what_metal_cannot_hold_is_noticed];

fn only_vulkan_goes_without_bounds_checks(gpu: &TestGpu) {
    let own = Context::new(gpu.tight.device(), gpu.tight.queue());
    for context in [&gpu.full, &own] {
        assert_eq!(context.has_bounds_checks(), gpu.adapter.info().backend != Backend::Vulkan);
    }
}

fn fxc_gets_short_rows_and_candidates(gpu: &TestGpu) {
    for vendor in [0x10de, 0x1002, 0x8086, 0] {
        for kind in [DeviceType::DiscreteGpu, DeviceType::Cpu] {
            let info = AdapterInfo { vendor, ..AdapterInfo::new(kind, Backend::Dx12) };
            let [fxc, dxc] = [Compiler::Fxc, Compiler::Dxc].map(|compiler| {
                gpu.full.clone().with_table(Table::built_in(&info)).with_compiler(compiler)
            });
            let is_short = |context: &Context, kernel: Kernel| {
                kernel.suits_fxc(context.choice(kernel).unwrap().params)
            };
            assert!(Kernel::all().into_iter().all(|kernel| is_short(&fxc, kernel)));
            assert!(!Kernel::all().into_iter().all(|kernel| is_short(&dxc, kernel)));
        }
    }
    let dxc = gpu.full.clone().with_compiler(Compiler::Dxc);
    for kernel in Kernel::all() {
        let space = gpu.short.search_space(kernel);
        assert!((2..dxc.search_space(kernel).len()).contains(&space.len()), "{kernel}");
        assert!(space.iter().all(|&params| kernel.suits_fxc(params)), "{kernel}");
        check_row(&gpu.short, kernel, gpu.short.choice(kernel).unwrap().params);
    }
}

fn check_row(context: &Context, kernel: Kernel, params: backray::params::Params) {
    let workload = Workload::awkward(context, kernel).unwrap();
    let error = workload.error(&workload.trial(params).unwrap()).unwrap();
    assert!(error <= workload.tolerance(params), "error {error:e}: {kernel} {params}");
}

fn looped_stages_are_right(gpu: &TestGpu) {
    let context = &gpu.short;
    let mut split = FftParams::default();
    (split.radix, split.split) = (4, true);
    // One radix and several, in one pass and in more; along columns; and as a convolution.
    for (rows, columns, params) in [
        (1, 512, FftParams::default()),
        (1, 2048, split),
        (1, 3000, FftParams::default()),
        (1, 65_536, FftParams::default()),
        (64, 36, split),
        (1, 251, FftParams::default()),
    ] {
        let plan = Fft::new_2d(rows, columns).batch(3).params(params).plan(context).unwrap();
        let input = noise(2 * 3 * rows * columns);
        let signal: Vec<Complex64> = bytemuck::cast_slice(&wide(&input)).to_vec();
        let expected = fft::both_axes(&signal, rows, columns, fft::forward);
        assert_close(&run(context, &plan, &input), bytemuck::cast_slice(&expected), 1e-6, &plan);
    }
    for columns in [20, 1000, 2048] {
        let (plan, input) = (RowFilter::new(columns, 3).plan(context).unwrap(), noise(3 * columns));
        let expected = filter_rows(&wide(&input), columns, Filter::Ramp, Padding::Edge);
        assert_close(&run(context, &plan, &input), &expected, 1e-6, &plan);
    }
    let looped = context.sources().into_iter().filter(|source| source.text.contains("STAGES"));
    assert!(looped.count() >= 9);
}

fn rolled_transposes_are_right(gpu: &TestGpu) {
    for element in [Element::F16, Element::ComplexF32] {
        for kernel in [Kernel::Transpose(element), Kernel::PadTranspose(element)] {
            let mut space = kernel.candidates(&gpu.short.device().limits()).into_iter();
            check_row(
                &gpu.short,
                kernel,
                space.rfind(|&params| !kernel.suits_fxc(params)).unwrap(),
            );
        }
    }
    let rolled = gpu.short.sources().into_iter().filter(|source| source.text.contains("// unroll"));
    assert!(rolled.count() >= 4);
}

fn a_download_need_not_block(gpu: &TestGpu) {
    let context = gpu.fresh();
    let plan = Transpose::new(2, 3, Element::F32).plan(&context).unwrap();
    let [input, output] =
        [[1u32, 2, 3, 4, 5, 6], [0; 6]].map(|data| context.upload(&data).unwrap());
    let mut encoder = context.device().create_command_encoder(&Default::default());
    plan.encode(&mut encoder, input.slice(..), output.slice(..)).unwrap();
    context.queue().submit([encoder.finish()]);
    let download = || pollster::block_on(context.download_async::<u32>(&output));
    assert_eq!(download().unwrap(), [1, 4, 2, 5, 3, 6]);
    context.device().destroy();
    assert!(matches!(download(), Err(Error::Gpu(_))));
}

fn what_metal_cannot_hold_is_noticed() {
    let check = |declarations: &str, threads: u32| {
        let text = format!("{declarations} @compute @workgroup_size({threads}) fn main() {{}}");
        let module = naga::front::wgsl::parse_str(&text).unwrap();
        let mut validator = Validator::new(ValidationFlags::all(), Capabilities::empty());
        metal::check(&module, &validator.validate(&module).unwrap(), metal::WORKGROUP_MEMORY)
    };
    let buffers = |count: u32| -> String {
        (0..count).map(|n| format!("@group(0) @binding({n}) var<storage> b{n}: u32;")).collect()
    };
    assert_eq!(
        check(&format!("var<workgroup> a: array<f32, 8192>; {}", buffers(29)), 1024),
        Ok(())
    );
    let unaligned = "var<workgroup> a: array<f32, 8191>; var<workgroup> b: f32;";
    assert!(check(unaligned, 1).unwrap_err().contains("32784 bytes"));
    assert!(check("", 1025).unwrap_err().contains("1025 threads"));
    assert!(check(&buffers(30), 1).unwrap_err().contains("30 buffers"));
}
