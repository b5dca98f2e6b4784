use backray::Error;
use backray::kernels::{Context, Element, Matrix, Transpose};
use backray::params::{Kernel, PadTransposeParams, Params};
use backray::tune::Workload;
use backray_reference::Complex64;
use backray_reference::random::Random;
use backray_reference::transpose::pad_transpose;
use half::f16;
use proptest::prelude::*;

use crate::support::{GpuTest, TestGpu, assert_close, for_all, noise, run, run_over, tests, wide};

pub const TESTS: &[GpuTest] = tests![
    any_layout_is_moved_bit_for_bit,
    unaligned_rows_are_whole_at_every_tile_boundary,
    every_setting_is_right_for_every_element,
    one_call_picks_the_kernel,
    a_row_of_five_million,
    matrices_larger_than_a_binding,
    scaling_follows_conjugation,
    every_f16_is_scaled_exactly,
    impossible_layouts_are_refused,
];

fn check(
    context: &Context,
    from: Matrix,
    to: Matrix,
    batch: usize,
    element: Element,
    conjugate: bool,
) -> String {
    let work = Transpose::between(from, to, element).batch(batch).conjugate(conjugate);
    let complex = matches!(element, Element::ComplexF32 | Element::ComplexF64);
    let sign = u128::from(conjugate && complex) << (8 * element.bytes() - 1);
    compare(context, &work, from, to, batch, element, sign)
}

/// Moves random bits, NaNs among them, and returns the plan's description. `sign` gets flipped.
fn compare(
    context: &Context,
    work: &Transpose,
    from: Matrix,
    to: Matrix,
    batch: usize,
    element: Element,
    sign: u128,
) -> String {
    let plan = work.plan(context).unwrap();
    let mut random = Random::new(plan.output_size());
    let mut bytes = |len: u64| (0..len).map(|_| random.bits() as u8).collect::<Vec<_>>();
    let (input, before) = (bytes(plan.input_size()), bytes(plan.output_size()));
    let found = run_over(context, &plan, &input, &before);

    let size = element.bytes();
    let elements = |bytes: &[u8]| -> Vec<u128> {
        bytes
            .chunks(size)
            .map(|bytes| bytes.iter().rev().fold(0, |sum, &byte| sum << 8 | u128::from(byte)))
            .collect()
    };
    let mut expected = elements(&before);
    pad_transpose((&elements(&input), from), (&mut expected, to), batch, |bits| bits ^ sign);
    assert!(elements(&found) == expected, "{plan}: {batch} of {from:?} to {to:?}");
    plan.to_string()
}

fn plain(context: &Context, rows: usize, columns: usize, element: Element) -> String {
    check(context, Matrix::new(rows, columns), Matrix::new(columns, rows), 1, element, false)
}

fn any_layout_is_moved_bit_for_bit(gpu: &TestGpu) {
    let matrix = || {
        (1..80usize, 1..80usize, 0..70usize, 0..5usize, 0..4usize).prop_map(
            |(rows, columns, offset, gap, between)| {
                let matrix =
                    Matrix::new(rows, columns).with_offset(offset).with_leading(columns + gap);
                matrix.with_stride(matrix.stride + between)
            },
        )
    };
    for &element in Element::ALL {
        for_all(
            16,
            (matrix(), matrix(), 1..4usize, any::<bool>(), 0..2usize),
            |(from, to, batch, conjugate, device)| {
                check(gpu.both()[device], from, to, batch, element, conjugate);
            },
        );
    }
}

fn unaligned_rows_are_whole_at_every_tile_boundary(gpu: &TestGpu) {
    let mut params = PadTransposeParams::default();
    for &element in Element::ALL {
        (params.tile, params.work_per_thread) = (if element == Element::F16 { 16 } else { 8 }, 4);
        // Rows that end just before, at and after a tile's end; filled, exact and cropped.
        for (columns, covered) in [(191, 191), (192, 150), (193, 200), (186, 186)] {
            let to = Matrix::new(67, columns).with_offset(3).with_leading(197);
            let from = Matrix::new(covered, 66);
            let work = Transpose::between(from, to, element).batch(2).pad_params(params);
            compare(&gpu.full, &work, from, to, 2, element, 0);
        }
    }
    assert!(gpu.full.sources().iter().any(|source| source.text.contains("MARGIN = 16u")));
}

fn every_setting_is_right_for_every_element(gpu: &TestGpu) {
    for &element in Element::ALL {
        for kernel in [Kernel::Transpose(element), Kernel::PadTranspose(element)] {
            let workload = Workload::awkward(&gpu.full, kernel).unwrap();
            // A stride prime to every axis of the space meets each value of each parameter.
            let stride = if gpu.is_quick() { 1 } else { 7 };
            for params in kernel.candidates(&gpu.full.device().limits()).into_iter().step_by(stride)
            {
                let trial = workload.trial(params).unwrap();
                assert!(trial.description.starts_with(&kernel.to_string()));
                assert_eq!(workload.error(&trial).unwrap(), 0.0, "{}", trial.description);
            }
        }
    }
}

fn one_call_picks_the_kernel(gpu: &TestGpu) {
    for context in gpu.both() {
        for &element in Element::ALL {
            let from = Matrix::new(128, 256).with_offset(24).with_leading(264);
            let to = Matrix::new(256, 128).with_offset(8).with_leading(136);
            assert!(check(context, from, to, 2, element, false).starts_with("transpose"));
            assert!(plain(context, 127, 256, element).starts_with("pad-transpose"));
        }
    }
}

fn a_row_of_five_million(gpu: &TestGpu) {
    plain(&gpu.full, 1, 5_000_000, Element::F32);
    plain(&gpu.tight, 1_100_001, 1, Element::F16);
}

fn matrices_larger_than_a_binding(gpu: &TestGpu) {
    plain(&gpu.tight, 1024, 768, Element::F32);
    plain(&gpu.tight, 64, 16_384, Element::F32);
    check(
        &gpu.tight,
        Matrix::new(700, 901).with_offset(3),
        Matrix::new(1203, 555),
        2,
        Element::F16,
        false,
    );
}

fn scaling_follows_conjugation(gpu: &TestGpu) {
    let input = noise(2 * 19 * 23);
    let (from, to) = (Matrix::new(19, 23), Matrix::new(25, 19));
    let mut expected = vec![Complex64::ZERO; 25 * 19];
    let source = wide(&input);
    let alpha = Complex64::new(0.3, -1.7);
    pad_transpose((bytemuck::cast_slice(&source), from), (&mut expected, to), 1, |v: Complex64| {
        v.conj() * alpha
    });
    let expected: &[f64] = bytemuck::cast_slice(&expected);
    let complex =
        |element| Transpose::between(from, to, element).conjugate(true).scale(alpha.re, alpha.im);
    let real = |element| Transpose::new(1, input.len(), element).scale(-0.1, 0.0);
    let tenths: Vec<_> = source.iter().map(|value| value * -0.1).collect();

    for context in gpu.both() {
        for (single, double, expected) in [
            (complex(Element::ComplexF32), complex(Element::ComplexF64), expected),
            (real(Element::F32), real(Element::F64), &tenths[..]),
        ] {
            assert_close(
                &run(context, &single.plan(context).unwrap(), &input),
                expected,
                2e-7,
                &single,
            );
            if context.device().features().contains(backray::wgpu::Features::SHADER_F64) {
                let found: Vec<f64> = run(context, &double.plan(context).unwrap(), &source);
                approx::assert_abs_diff_eq!(found[..], *expected, epsilon = 1e-15);
            } else {
                assert!(matches!(double.plan(context), Err(Error::MissingFeature(_))));
            }
        }
    }
}

fn every_f16_is_scaled_exactly(gpu: &TestGpu) {
    let input: Vec<u16> = (0..=u16::MAX).collect();
    for alpha in [-0.37f32, 3.0] {
        let plan = Transpose::new(1, input.len(), Element::F16)
            .scale(alpha.into(), 0.0)
            .plan(&gpu.tight)
            .unwrap();
        for (&bits, found) in input.iter().zip(run::<_, u16>(&gpu.tight, &plan, &input)) {
            let (expected, found) =
                (f16::from_f32(f16::from_bits(bits).to_f32() * alpha), f16::from_bits(found));
            assert!(
                found.to_bits() == expected.to_bits() || found.is_nan() && expected.is_nan(),
                "{bits:#x}"
            );
        }
    }
}

fn impossible_layouts_are_refused(gpu: &TestGpu) {
    let square = Matrix::new(4, 4);
    let plan =
        |from, to, batch| Transpose::between(from, to, Element::F32).batch(batch).plan(&gpu.tight);
    assert!(matches!(plan(Matrix::new(0, 4), square, 1), Err(Error::Shape(_))));
    assert!(matches!(plan(square, square, 0), Err(Error::Shape(_))));
    assert!(matches!(plan(square.with_leading(3), square, 1), Err(Error::Shape(_))));
    assert!(matches!(plan(square, square.with_stride(15), 2), Err(Error::Shape(_))));
    assert!(matches!(
        plan(Matrix::new(usize::MAX, usize::MAX), square, 1),
        Err(Error::OverLimit { .. })
    ));

    let real = Transpose::new(64, 64, Element::F32);
    assert!(matches!(real.clone().scale(1.0, 1.0).plan(&gpu.tight), Err(Error::Parameter(_))));
    let Params::Transpose(mut params) =
        gpu.tight.choice(Kernel::Transpose(Element::F32)).unwrap().params
    else {
        panic!()
    };
    params.tile = 32;
    assert!(matches!(real.clone().params(params).plan(&gpu.tight), Err(Error::OverLimit { .. })));
    params.tile = 7;
    assert!(matches!(real.params(params).plan(&gpu.tight), Err(Error::Parameter(_))));
}
