//! `cargo bench`: each kernel on the best adapter, for comparing one change with the next.

use std::time::Duration;

use backray::gpu::adapters;
use backray::kernels::{BitReversal, Context, Element};
use backray::tune::{Job, Work};
use backray::{Interpolation, Result};
use criterion::Criterion;

fn main() -> Result<()> {
    let adapters = adapters()?;
    let adapter =
        adapters.first().ok_or(backray::Error::NoAdapter("no adapter was found".into()))?;
    let (context, size) = (Context::open(adapter)?, if adapter.is_hardware() { 2048 } else { 128 });
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();

    let backproject = |&interpolation: &Interpolation| Work::Backproject {
        size,
        angles: size,
        slices: 16,
        interpolation,
    };
    let fft = |columns: usize| Work::Fft { rows: 1, columns, batch: 8 * size * size / columns };
    let transpose = |general: bool| Work::Transpose {
        rows: 4 * size,
        columns: 4 * size,
        batch: 1,
        element: Element::F32,
        general,
    };
    let works = (Interpolation::ALL.iter().map(backproject))
        .chain([Work::Filter { columns: size, angles: size, slices: 16 }])
        .chain([1024, 3000, 4099, 65_536].map(fft))
        .chain([false, true].map(transpose));
    for work in works {
        let (job, params) = (Job::new(&context, work)?, context.choice(work.kernel())?.params);
        let trial = job.trial(params)?;
        assert!(
            job.error(&trial)? <= work.tolerance(params),
            "{work} disagrees with the reference"
        );
        criterion.bench_function(&work.to_string(), |bencher| {
            bencher.iter_custom(|runs| {
                let each = (0..runs).map(|_| trial.time(1, 0.0).expect("it has run before"));
                Duration::from_secs_f64(each.sum())
            });
        });
    }

    let plan =
        BitReversal::new(4096, Element::ComplexF32).batch(size * size / 512).plan(&context)?;
    let data = backray_reference::random::Random::new(0).noise(16 * size * size);
    let (input, output) = (context.upload(&data)?, context.upload(&data)?);
    criterion.bench_function("bit reversal", |bencher| {
        bencher.iter(|| plan.run(input.slice(..), output.slice(..)))
    });
    criterion.final_summary();
    Ok(())
}
