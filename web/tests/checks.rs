//! The kernels against the reference, in a browser. A failed check panics or returns an error.

#![cfg(target_arch = "wasm32")]

use std::fmt::Debug;

use backray::kernels::{
    Backprojection, BitReversal, Context, Element, Fft, Layout, Matrix, RowFilter, Transpose,
};
use backray::{Angles, Error, Filter, Geometry, Interpolation, Padding, Result, wgpu};
use backray_math::random::Random;
use backray_reference::backproject::{backproject, tie_slack};
use backray_reference::bit_reversal::bit_reversal;
use backray_reference::compare::{excess_l2, relative_l2};
use backray_reference::filter::filter_rows;
use backray_reference::transpose::{pad_transpose, transpose};
use backray_reference::{Complex64, fft};
use backray_web::{open, run};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = console)]
    fn error(text: &str);
}

macro_rules! checks {
    ($($name:ident),* $(,)?) => {
        /// The names of the checks.
        #[wasm_bindgen]
        pub fn names() -> Vec<String> {
            vec![$(stringify!($name).into()),*]
        }

        /// Runs one on a device of its own, and returns its largest error.
        #[wasm_bindgen]
        pub async fn check(name: String) -> Result<f64, JsError> {
            std::panic::set_hook(Box::new(|panic| error(&panic.to_string())));
            let context = open().await?;
            let limits = context.device().limits();
            assert_eq!(limits.max_compute_invocations_per_workgroup, 256);
            assert_eq!(limits.max_compute_workgroup_storage_size, 16_384);
            match &*name {
                $(stringify!($name) => Ok($name(&context).await?),)*
                _ => Err(JsError::new("there is no such check")),
            }
        }
    };
}

checks![
    complex_fft,
    real_fft,
    an_fft_whose_chirp_passes_32_bits,
    bit_reversals,
    fast_transpose,
    general_transpose,
    filter,
    backprojection,
    large_work_is_planned_or_refused,
    blocking_calls_are_refused,
    a_late_error_is_reported,
];

fn noise(len: usize) -> Vec<f32> {
    Random::new(len as u64).noise(len)
}

fn wide(values: &[f32]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}

fn within(tolerance: f64, error: f64, what: impl Debug) -> f64 {
    assert!(error <= tolerance, "error {error:e} exceeds {tolerance:e}: {what:?}");
    error
}

async fn complex_fft(context: &Context) -> Result<f64> {
    let mut worst = 0f64;
    for (rows, columns, inverse) in
        [(1, 256, false), (1, 3000, true), (1, 251, false), (1, 16_384, false), (22, 30, true)]
    {
        let plan = Fft::new_2d(rows, columns).batch(3).inverse(inverse).plan(context)?;
        let input = noise(2 * 3 * rows * columns);
        let transform = if inverse { fft::inverse } else { fft::forward };
        let expected =
            fft::both_axes(bytemuck::cast_slice(&wide(&input)), rows, columns, transform);
        let error =
            relative_l2(&run(context, &[plan], &input).await?, bytemuck::cast_slice(&expected));
        worst = worst.max(within(1e-6, error, (rows, columns)));
    }
    Ok(worst)
}

async fn real_fft(context: &Context) -> Result<f64> {
    let (work, input) = (Fft::new(360).real(true), noise(360));
    let signal: Vec<_> = wide(&input).iter().map(Complex64::from).collect();
    let spectrum = run(context, &[work.plan(context)?], &input).await?;
    let forward = relative_l2(&spectrum, bytemuck::cast_slice(&fft::forward(&signal, 360)[..181]));
    let back = run(context, &[work.inverse(true).plan(context)?], &spectrum).await?;
    Ok(within(1e-6, forward, "forward").max(within(
        1e-6,
        relative_l2(&back, &wide(&input)),
        "back",
    )))
}

async fn an_fft_whose_chirp_passes_32_bits(context: &Context) -> Result<f64> {
    const PRIME: usize = 70_001;
    let input = noise(2 * PRIME);
    let expected = fft::forward(bytemuck::cast_slice(&wide(&input)), PRIME);
    let found = run(context, &[Fft::new(PRIME).plan(context)?], &input).await?;
    Ok(within(1e-6, relative_l2(&found, bytemuck::cast_slice(&expected)), PRIME))
}

async fn bit_reversals(context: &Context) -> Result<f64> {
    let input: Vec<u64> = (0..3 * 4096).map(|n| n << 32 | !n >> 32).collect();
    let plan = BitReversal::new(4096, Element::ComplexF32).batch(3).plan(context)?;
    assert!(run(context, &[plan], &input).await? == bit_reversal(&input, 4096));
    Ok(0.0)
}

async fn fast_transpose(context: &Context) -> Result<f64> {
    let input: Vec<u32> = (0..2 * 256 * 384).collect();
    let plan = Transpose::new(256, 384, Element::F32).batch(2).plan(context)?;
    assert!(plan.to_string().starts_with("transpose"), "{plan}");
    assert!(run(context, &[plan], &input).await? == transpose(&input, 256, 384));
    Ok(0.0)
}

async fn general_transpose(context: &Context) -> Result<f64> {
    let (from, to) = (Matrix::new(131, 66), Matrix::new(70, 129));
    let input: Vec<u16> = (1..=2 * 131 * 66).collect();
    let mut expected = vec![0; 2 * 70 * 129];
    pad_transpose((&input, from), (&mut expected, to), 2, |bits| bits);
    let plan = Transpose::between(from, to, Element::F16).batch(2).plan(context)?;
    assert!(plan.to_string().starts_with("pad-transpose"), "{plan}");
    assert!(run(context, &[plan], &input).await? == expected);

    let input: Vec<u32> = (0..131 * 67).collect();
    let plan = Transpose::new(131, 67, Element::F32).plan(context)?;
    assert!(run(context, &[plan], &input).await? == transpose(&input, 131, 67));
    Ok(0.0)
}

async fn filter(context: &Context) -> Result<f64> {
    let mut worst = 0f64;
    for (columns, filter, padding) in
        [(101, Filter::Hann, Padding::Zero), (2048, Filter::Ramp, Padding::Edge)]
    {
        let work = RowFilter::new(columns, 5).slices(2).filter(filter).pad(padding);
        let input = noise(10 * columns);
        let found = run(context, &[work.plan(context)?], &input).await?;
        let expected = filter_rows(&wide(&input), columns, filter, padding);
        worst = worst.max(within(1e-6, relative_l2(&found, &expected), work));
    }
    Ok(worst)
}

async fn backprojection(context: &Context) -> Result<f64> {
    let geometry = Geometry::new(67, Angles::half_turn(139)?)?.with_center(31.37)?;
    let mut worst = 0f64;
    for (&how, slices) in Interpolation::ALL.iter().cycle().zip([8, 1, 3, 1]) {
        let work = Backprojection::new(&geometry).slices(slices).interpolation(how);
        let plan = work.layout(Layout::Interleaved).plan(context)?;
        let sinograms = noise(slices * geometry.sinogram_len());
        let input = transpose(&sinograms, slices, geometry.sinogram_len());
        let found = run(context, &[plan], &input).await?;
        assert_eq!(found.len(), slices * geometry.slice_len());
        let pairs =
            found.chunks(geometry.slice_len()).zip(sinograms.chunks(geometry.sinogram_len()));
        for (found, sinogram) in pairs {
            let sinogram = wide(sinogram);
            let slack = tie_slack(&sinogram, &geometry, how, 1e-4);
            let error = excess_l2(found, &backproject(&sinogram, &geometry, how), slack);
            worst = worst.max(within(2e-5, error, (how, slices)));
        }
    }
    Ok(worst)
}

/// These are built with overflow checks, and each has a product beyond 32 bits.
async fn large_work_is_planned_or_refused(context: &Context) -> Result<f64> {
    let geometry = |width, angles| Geometry::new(width, Angles::half_turn(angles)?);
    let plan = Backprojection::new(&geometry(2048, 2048)?).slices(8).plan(context)?;
    assert_eq!(plan.output_size(), 8 << 24);
    assert_eq!(Fft::new(4096).batch(8192).plan(context)?.output_size(), 1 << 28);
    for plan in [
        Backprojection::new(&geometry(65_536, 2)?).plan(context),
        Backprojection::new(&geometry(65_536, 65_536)?.with_roi(0..8, 0..8)?).plan(context),
        Fft::new_2d(65_536, 65_536).plan(context),
        Fft::new(65_536).batch(65_536).plan(context),
        RowFilter::new(65_536, 65_536).plan(context),
        Transpose::new(65_536, 65_536, Element::F32).plan(context),
        BitReversal::new(65_536, Element::F32).batch(65_536).plan(context),
    ] {
        assert!(matches!(plan, Err(Error::OverLimit { .. })), "{plan:?}");
    }
    Ok(0.0)
}

async fn blocking_calls_are_refused(context: &Context) -> Result<f64> {
    let plan = BitReversal::new(2, Element::F32).in_place(true).plan(context)?;
    let data = context.upload(&[1f32, 2.0])?;
    for refusal in
        [plan.run(data.slice(..), data.slice(..)), context.download::<f32>(&data).map(drop)]
    {
        assert!(refusal.unwrap_err().to_string().contains("download_async"));
    }
    assert!(backray::gpu::adapters().unwrap_err().to_string().contains("Context::new"));
    assert_eq!(context.download_async::<f32>(&data).await?, [1.0, 2.0]);
    Ok(0.0)
}

/// The browser refuses the copy only later, and would otherwise give back zeros.
async fn a_late_error_is_reported(context: &Context) -> Result<f64> {
    let unreadable = context.device().create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: 4,
        usage: wgpu::BufferUsages::STORAGE,
        mapped_at_creation: false,
    });
    for buffer in [unreadable, context.upload(&[1f32])?] {
        let error = context.download_async::<f32>(&buffer).await.unwrap_err();
        assert!(error.to_string().contains("CopySrc"), "{error}");
    }
    Ok(0.0)
}
