use backray::kernels::{Backprojection, Context, Layout};
use backray::params::BackprojectStrategy::{Blocks, Cache, Direct, Texture};
use backray::params::{BackprojectParams, BackprojectStrategy, Kernel, Params, Table};
use backray::{Angles, Error, Geometry, Interpolation};
use backray_reference::backproject::{backproject, tie_slack};
use backray_reference::compare::excess_l2;
use backray_reference::transpose::transpose;
use proptest::prelude::*;
use proptest::sample::select;

use crate::support::{
    GpuTest, TestGpu, assert_close, for_all, noise, run, tests, tuned_file, wide,
};

pub const TESTS: &[GpuTest] = tests![
    every_strategy_and_interpolation,
    any_geometry_with_any_parameters,
    seventy_thousand_angles,
    more_workgroups_than_a_dimension_holds,
    data_larger_than_a_binding,
    the_corner_of_the_widest_slice,
    an_axis_far_off_the_detector,
    impossible_parameters_are_refused,
    a_texture_row_is_taken_only_with_leave,
];

const LAYOUTS: &[Layout] = &[Layout::Sinograms, Layout::Projections, Layout::Interleaved];

fn params(
    strategy: BackprojectStrategy,
    threads: u32,
    pixels: u32,
    slices: u32,
) -> BackprojectParams {
    let mut params = BackprojectParams::default();
    (params.strategy, params.threads, params.pixels, params.slices, params.angles) =
        (strategy, threads, pixels, slices, 4);
    params
}

fn geometry(width: usize, angles: usize) -> Geometry {
    Geometry::new(width, Angles::half_turn(angles).unwrap()).unwrap()
}

fn check(
    context: &Context,
    geometry: &Geometry,
    slices: usize,
    layout: Layout,
    how: Interpolation,
    params: Option<BackprojectParams>,
) -> String {
    let work = Backprojection::new(geometry).slices(slices).layout(layout).interpolation(how);
    let plan = params.map_or(work.clone(), |params| work.params(params)).plan(context).unwrap();
    let sinograms = noise(slices * geometry.sinogram_len());
    let input = match layout {
        Layout::Sinograms => sinograms.clone(),
        Layout::Interleaved => transpose(&sinograms, slices, geometry.sinogram_len()),
        _ => transpose(
            &sinograms.chunks(geometry.width()).collect::<Vec<_>>(),
            slices,
            geometry.angles().len(),
        )
        .concat(),
    };
    let found: Vec<f32> = run(context, &plan, &input);
    assert!(found == run::<_, f32>(context, &plan, &input), "{plan} is not repeatable");

    let tolerance = if plan.to_string().contains("texture") { 1e-2 } else { 2e-5 };
    for (found, sinogram) in
        found.chunks(geometry.slice_len()).zip(wide(&sinograms).chunks(geometry.sinogram_len()))
    {
        let error = excess_l2(
            found,
            &backproject(sinogram, geometry, how),
            tie_slack(sinogram, geometry, how, 1e-4),
        );
        assert!(error <= tolerance, "error {error:e}: {plan}, {slices} slices as {layout:?}");
    }
    plan.to_string()
}

fn every_strategy_and_interpolation(gpu: &TestGpu) {
    let geometry = geometry(67, 139).with_center(31.37).unwrap();
    let filters =
        gpu.full.device().features().contains(backray::wgpu::Features::FLOAT32_FILTERABLE);
    for strategy in [Direct, Texture, Cache, Blocks] {
        for (&how, per_pass) in Interpolation::ALL.iter().zip([4, 2, 1]) {
            let params = Some(params(strategy, 64, 4, per_pass));
            let full = check(&gpu.full, &geometry, 6, Layout::Interleaved, how, params);
            let tight = check(&gpu.tight, &geometry, 5, Layout::Sinograms, how, params);
            assert_eq!(full.contains("texture"), strategy == Texture && filters);
            assert!(!tight.contains("texture"));
        }
    }
}

fn any_geometry_with_any_parameters(gpu: &TestGpu) {
    let degrees = proptest::collection::vec(
        prop_oneof![-720.0..720.0, (0..8u8).prop_map(|k| 45.0 * f64::from(k))],
        1..90,
    )
    .prop_filter("turns", |degrees| Angles::from_degrees(degrees).is_ok());
    let geometry = (1..120usize, degrees, -0.2..1.2, any::<bool>(), [0.0..1.0, 0.0..1.0]).prop_map(
        |(width, degrees, axis, masked, cut)| {
            let [x, y] = cut.map(|cut: f64| (cut * cut * width as f64 / 2.0) as usize);
            let geometry = Geometry::new(width, Angles::from_degrees(&degrees).unwrap())
                .unwrap()
                .with_mask(masked);
            geometry
                .with_center(axis * width as f64)
                .unwrap()
                .with_roi(x..width - y, y..width)
                .unwrap()
        },
    );
    let shape = (
        select(&[Direct, Texture, Cache, Blocks][..]),
        6..10u32,
        select(&[1, 2, 4, 6, 8, 12, 16, 32][..]),
        1..=16u32,
    );
    let any_params = (shape, 1..6u32, any::<bool>()).prop_map(
        |((strategy, threads, pixels, slices), angles, prefetch)| {
            let mut params = params(strategy, 1 << threads, pixels, slices);
            (params.angles, params.prefetch) = (1 << angles, prefetch);
            params
        },
    );
    // A software adapter takes seconds to compile each of the largest.
    let (cases, most_sums) = if gpu.is_quick() { (150, 256) } else { (20, 64) };
    let cases = if gpu.has_fxc() { 10 } else { cases };
    for context in gpu.both() {
        let limits = context.device().limits();
        let fitting =
            (select(Interpolation::ALL), &any_params).prop_filter("fits", |&(how, params)| {
                params.pixels * params.slices <= most_sums
                    && Params::Backproject(params).check(Kernel::Backproject(how), &limits).is_ok()
            });
        for_all(
            cases,
            (&geometry, 1..22usize, select(LAYOUTS), fitting),
            |(geometry, slices, layout, (how, mut params))| {
                while !gpu.compiles(Kernel::Backproject(how), Params::Backproject(params)) {
                    match params {
                        BackprojectParams { pixels: 5.., .. } => params.pixels = 4,
                        BackprojectParams { angles: 3.., .. } => params.angles /= 2,
                        _ => params.slices /= 2,
                    }
                }
                check(context, &geometry, slices, layout, how, Some(params));
            },
        );
    }
}

fn seventy_thousand_angles(gpu: &TestGpu) {
    for strategy in [Blocks, Direct] {
        check(
            &gpu.tight,
            &geometry(6, 70_000),
            1,
            Layout::Sinograms,
            Interpolation::Linear,
            Some(params(strategy, 64, 4, 1)),
        );
    }
    // Equal terms are the worst case for a running sum in f32.
    let plan = Backprojection::new(&geometry(5, 70_000)).plan(&gpu.full).unwrap();
    let middle = run::<_, f32>(&gpu.full, &plan, &vec![1f32; 5 * 70_000])[12];
    approx::assert_relative_eq!(middle, std::f32::consts::PI, max_relative = 1e-4);
}

fn more_workgroups_than_a_dimension_holds(gpu: &TestGpu) {
    let params = Some(params(Direct, 64, 1, 1));
    check(&gpu.full, &geometry(2048, 2), 1, Layout::Sinograms, Interpolation::Linear, params);
}

fn data_larger_than_a_binding(gpu: &TestGpu) {
    let small_slice = geometry(300, 1000).with_roi(140..160, 10..30).unwrap();
    for &layout in LAYOUTS {
        check(&gpu.tight, &small_slice, 4, layout, Interpolation::Linear, None);
        check(&gpu.tight, &geometry(190, 5), 21, layout, Interpolation::Linear, None);
    }
    check(&gpu.tight, &geometry(601, 3), 2, Layout::Interleaved, Interpolation::Linear, None);
}

fn the_corner_of_the_widest_slice(gpu: &TestGpu) {
    for masked in [false, true] {
        let corner =
            geometry(65_536, 7).with_mask(masked).with_roi(55_900..55_970, 55_900..55_970).unwrap();
        check(&gpu.full, &corner, 1, Layout::Sinograms, Interpolation::Linear, None);
    }
}

fn an_axis_far_off_the_detector(gpu: &TestGpu) {
    for center in [-20.5, 3e5, -1e300] {
        let geometry = geometry(64, 9).with_center(center).unwrap();
        check(&gpu.full, &geometry, 1, Layout::Sinograms, Interpolation::Linear, None);
    }
}

fn impossible_parameters_are_refused(gpu: &TestGpu) {
    let work = Backprojection::new(&geometry(8, 8));
    let plan = |params| work.clone().slices(16).params(params).plan(&gpu.tight);
    assert!(matches!(plan(params(Blocks, 64, 6, 4)), Err(Error::Parameter(_))));
    assert!(matches!(plan(params(Cache, 64, 4, 17)), Err(Error::Parameter(_))));
    assert!(matches!(plan(params(Cache, 512, 4, 4)), Err(Error::OverLimit { .. })));
    assert!(matches!(plan(params(Blocks, 256, 16, 16)), Err(Error::OverLimit { .. })));
    assert!(matches!(work.slices(0).plan(&gpu.tight), Err(Error::Shape(_))));
}

fn a_texture_row_is_taken_only_with_leave(gpu: &TestGpu) {
    let (info, kernel) = (gpu.adapter.info(), Kernel::BackprojectOne(Interpolation::Linear));
    let file = tuned_file(
        info,
        kernel,
        &kernel.fingerprint(),
        Params::Backproject(params(Texture, 64, 4, 1)),
    );
    let context = gpu
        .full
        .clone()
        .with_table(Table::built_in(info).with_tuned_file(info, &file.path().join("tuned.toml")));
    let filters = context.device().features().contains(backray::wgpu::Features::FLOAT32_FILTERABLE);
    let (geometry, sinogram) = (geometry(50, 30), noise(50 * 30));
    let expected = backproject(&wide(&sinogram), &geometry, Interpolation::Linear);
    for (leave, tolerance) in [(false, 2e-5), (true, 1e-2)] {
        let plan =
            Backprojection::new(&geometry).allow_low_precision(leave).plan(&context).unwrap();
        assert_eq!(
            plan.to_string().contains(if filters { "texture" } else { "direct" }),
            leave,
            "{plan}"
        );
        assert_close(&run(&context, &plan, &sinogram), &expected, tolerance, leave);
    }
}
