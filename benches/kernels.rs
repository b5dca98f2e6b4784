//! `cargo bench`: each kernel on the best adapter, for comparing one change with the next.

use std::time::Duration;

use backray::Result;
use backray::gpu::adapters;
use backray::kernels::{BitReversal, Context, Element};
use backray::params::Kernel;
use backray::tune::Workload;
use criterion::Criterion;

fn main() -> Result<()> {
    let adapters = adapters()?;
    let adapter =
        adapters.first().ok_or(backray::Error::NoAdapter("no adapter was found".into()))?;
    let (context, size) = (Context::open(adapter)?, if adapter.is_hardware() { 2048 } else { 128 });
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();

    let benched =
        |kernel| Workload::benched(&context, kernel, size).map(move |each| (kernel, each));
    for (kernel, workload) in Kernel::all().into_iter().flat_map(benched) {
        let (workload, params) = (workload?, context.choice(kernel)?.params);
        let (name, trial) = (workload.name(), workload.trial(params)?);
        assert!(
            workload.error(&trial)? <= workload.tolerance(params),
            "{name} disagrees with the reference"
        );
        criterion.bench_function(&name, |bencher| {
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
