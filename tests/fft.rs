use backray::Error;
use backray::kernels::{Context, Fft};
use backray::params::{FftParams, FftStrategy, Kernel, Params};
use backray_reference::{Complex64, fft};
use proptest::prelude::*;
use rayon::prelude::*;

use crate::support::{
    GpuTest, TestGpu, assert_close, for_all, noise, run, run_in_place, tests, wide,
};

pub const TESTS: &[GpuTest] = tests![
    every_short_length_in_both_directions,
    long_lengths,
    any_shape_with_any_parameters,
    wide_workgroups_save_a_pass,
    radix_2_in_place_or_not,
    seventy_thousand_transforms,
    the_inverse_can_leave_its_scale,
    impossible_transforms_are_refused,
];

#[derive(Clone, Copy, Debug, Default)]
struct Case {
    rows: usize,
    columns: usize,
    batch: usize,
    inverse: bool,
    real: bool,
    in_place: bool,
    params: Option<FftParams>,
}

impl Case {
    fn of(columns: usize, batch: usize, inverse: bool) -> Self {
        Self { rows: 1, columns, batch, inverse, ..Self::default() }
    }

    fn check(self, context: &Context) -> String {
        let Self { rows, columns, batch, inverse, real, in_place, params } = self;
        let work =
            Fft::new_2d(rows, columns).batch(batch).inverse(inverse).real(real).in_place(in_place);
        let plan = params.map_or(work.clone(), |params| work.params(params)).plan(context).unwrap();

        let values = wide(&noise(rows * columns * batch * if real { 1 } else { 2 }));
        let signal: Vec<Complex64> = if real {
            values.iter().map(Complex64::from).collect()
        } else {
            bytemuck::cast_slice(&values).to_vec()
        };
        let kept = if real { columns / 2 + 1 } else { columns };
        let spectrum = fft::both_axes(&signal, rows, columns, fft::forward);
        let spectrum: Vec<f64> = spectrum
            .chunks(columns)
            .flat_map(|row| &row[..kept])
            .flat_map(|v| [v.re, v.im])
            .collect();

        let (input, expected) = if inverse { (spectrum, values) } else { (values, spectrum) };
        let input: Vec<f32> = input.iter().map(|&value| value as f32).collect();
        let found = if in_place {
            run_in_place(context, &plan, &input)
        } else {
            run(context, &plan, &input)
        };
        assert_close(&found, &expected, 1e-6, (self, &plan));
        plan.to_string()
    }
}

/// `BACKRAY_FFT_LENGTHS=N` widens this to every length up to N.
fn every_short_length_in_both_directions(gpu: &TestGpu) {
    let longest = std::env::var("BACKRAY_FFT_LENGTHS").map_or(36, |text| text.parse().unwrap());
    (1..=longest).into_par_iter().for_each(|len: usize| {
        for inverse in [false, true] {
            Case::of(len, 5, inverse).check(&gpu.full);
        }
    });
}

fn long_lengths(gpu: &TestGpu) {
    for (index, len) in [256, 343, 512, 1000, 2048, 3000, 4096, 4099, 8192, 16_384, 30_011, 65_536]
        .into_iter()
        .enumerate()
    {
        Case::of(len, 3, index % 2 == 0).check(&gpu.full);
        Case::of(len, 3, index % 2 == 1).check(&gpu.tight);
    }
    let longest: &[usize] =
        if gpu.is_quick() { &[1 << 24, (1 << 24) - 3, 14_348_907] } else { &[1 << 20] };
    longest.par_iter().for_each(|&len| drop(Case::of(len, 1, len % 2 == 1).check(&gpu.full)));
}

fn any_shape_with_any_parameters(gpu: &TestGpu) {
    let len = || {
        prop_oneof![
            1..40usize,
            (0..4u32, 0..3u32, 0..2u32, 0..2u32).prop_map(|(a, b, c, d)| {
                2usize.pow(2 * a) * 3usize.pow(b) * 5usize.pow(c) * 7usize.pow(d) % 6000
            })
        ]
    };
    let shape = prop_oneof![(Just(1), len()), (2..70usize, 1..70usize), (Just(600), 1..9usize)];
    let cases = if gpu.is_quick() { 150 } else { 24 };
    let (cases, most_radix) = if gpu.has_fxc() { (10, 8) } else { (cases, u32::MAX) };
    for context in gpu.both() {
        let space = proptest::sample::select(Kernel::Fft.candidates(&context.device().limits()));
        for_all(
            cases,
            (&shape, 1..4usize, any::<[bool; 3]>(), space),
            |((rows, columns), batch, flags, params)| {
                let ([inverse, real, in_place], Params::Fft(mut params)) = (flags, params) else {
                    panic!()
                };
                params.radix = params.radix.min(most_radix);
                let (columns, in_place) = (columns.max(1), in_place && !real);
                Case { rows, columns, batch, inverse, real, in_place, params: Some(params) }
                    .check(context);
            },
        );
    }
}

fn wide_workgroups_save_a_pass(gpu: &TestGpu) {
    let limits = gpu.full.device().limits();
    let is_roomy = limits.max_compute_workgroup_storage_size >= 32_768
        && limits.max_compute_invocations_per_workgroup >= 1024;
    let mut params = FftParams::default();
    params.wide = true;
    // One line, and lines side by side. FXC would take minutes over the first.
    let shapes = [(16_384, 1), (1 << 18, 2)].into_iter().skip(gpu.has_fxc().into());
    for (len, passes) in shapes {
        let plan = Case { params: Some(params), ..Case::of(len, 2, false) }.check(&gpu.full);
        assert_eq!(plan.matches('[').count() == passes, is_roomy, "{plan}");
    }
}

fn radix_2_in_place_or_not(gpu: &TestGpu) {
    let mut params = FftParams::default();
    params.strategy = FftStrategy::Radix2;
    for (rows, columns, batch) in [(1, 2, 3), (1, 4096, 40), (32, 8, 3)] {
        for (context, in_place) in gpu.both().into_iter().zip([false, true]) {
            for inverse in [false, true] {
                let case = Case {
                    rows,
                    columns,
                    batch,
                    inverse,
                    real: false,
                    in_place,
                    params: Some(params),
                };
                assert!(case.check(context).contains("radix 2"));
            }
        }
    }
}

fn seventy_thousand_transforms(gpu: &TestGpu) {
    // At one transform to a workgroup, this passes 65,535 workgroups.
    let mut params = FftParams::default();
    (params.radix, params.threads) = (4, 64);
    Case { params: Some(params), ..Case::of(160, 70_000, false) }.check(&gpu.full);
    Case::of(11, 70_000, true).check(&gpu.tight);
    Case { real: true, ..Case::of(9000, 70, false) }.check(&gpu.tight);
}

fn the_inverse_can_leave_its_scale(gpu: &TestGpu) {
    let plan = Fft::new(2).inverse(true).normalize(false).plan(&gpu.full).unwrap();
    assert_eq!(run::<_, f32>(&gpu.full, &plan, &[1f32, 0.0, 2.0, 0.0]), [3.0, 0.0, -1.0, 0.0]);
}

fn impossible_transforms_are_refused(gpu: &TestGpu) {
    let plan = |work: Fft| work.plan(&gpu.tight);
    assert!(matches!(plan(Fft::new(0)), Err(Error::Shape(_))));
    assert!(matches!(plan(Fft::new((1 << 24) + 1)), Err(Error::Shape(_))));
    assert!(matches!(plan(Fft::new(8).batch(0)), Err(Error::Shape(_))));
    assert!(matches!(plan(Fft::new(8).batch(usize::MAX)), Err(Error::OverLimit { .. })));
    assert!(matches!(plan(Fft::new(1 << 20)), Err(Error::OverLimit { .. })));
    assert!(matches!(plan(Fft::new(8).real(true).in_place(true)), Err(Error::Parameter(_))));
    let mut params = FftParams::default();
    params.threads = 1024;
    assert!(matches!(plan(Fft::new(8).params(params)), Err(Error::OverLimit { .. })));
}
