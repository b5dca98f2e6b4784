//! Everything that needs the library, in one binary, since linking wgpu is slow. The command and
//! the file formats are tested from `python/`, where other people's libraries write the files.
//!
//! Each GPU test runs once on each adapter, as `<adapter>::<module>::<test>`. A machine with no
//! adapter fails; `scripts/test` installs a software one.

mod backproject;
mod bit_reversal;
mod center;
mod checks;
mod cone;
mod fft;
mod filter;
mod helix;
mod iterative;
mod parsers;
mod pipeline;
mod plan;
mod portable;
mod project;
mod recon;
mod released;
mod steps;
mod support;
mod table;
mod transpose;
mod viewer;

use std::sync::Arc;

use backray::Device;
use libtest_mimic::{Arguments, Trial};
use support::TestGpu;

fn trial(prefix: &str, path: &str, test: impl FnOnce() + Send + 'static) -> Trial {
    let needs_scans = pipeline::ON_REAL_SCANS.iter().any(|(own, _)| *own == path);
    let ignored = needs_scans && std::env::var_os("BACKRAY_SCANS").is_none();
    let name = format!("{prefix}{}", path.split_once("::").unwrap().1);
    let run = move || {
        test();
        support::driver_errors().map_or(Ok(()), |errors| Err(errors.into()))
    };
    Trial::test(name, run).with_ignored_flag(ignored).with_kind(if ignored {
        "needs BACKRAY_SCANS"
    } else {
        ""
    })
}

fn main() {
    let arguments = Arguments::from_args();
    support::watch_the_driver();
    let on_adapters = [
        backproject::TESTS,
        bit_reversal::TESTS,
        checks::TESTS,
        cone::ON_GPUS,
        fft::TESTS,
        filter::TESTS,
        pipeline::TESTS,
        plan::TESTS,
        portable::TESTS,
        project::ON_GPUS,
        iterative::ON_GPUS,
        transpose::TESTS,
    ]
    .concat();
    let on_devices = [
        steps::TESTS,
        cone::TESTS,
        helix::TESTS,
        project::TESTS,
        iterative::TESTS,
        recon::TESTS,
        pipeline::ON_REAL_SCANS,
    ]
    .concat();
    let plain = [
        center::TESTS,
        parsers::TESTS,
        pipeline::PLAIN,
        portable::PLAIN,
        table::TESTS,
        viewer::TESTS,
    ]
    .concat();

    let gpus: Vec<_> = TestGpu::all().into_iter().map(Arc::new).collect();
    let found = gpus.len();
    let mut trials = vec![trial("", "::an_adapter_is_present", move || {
        assert!(found > 0, "no adapter opens: run scripts/test")
    })];
    trials.extend(plain.into_iter().map(|(path, test)| trial("", path, test)));
    trials.extend(
        on_devices.iter().map(|&(path, test)| trial("cpu::", path, move || test(&Device::cpu()))),
    );
    // Adapters take turns, so that one that allows a single thread does not hold up the rest.
    for &(path, test) in &on_adapters {
        trials.extend(
            gpus.iter()
                .cloned()
                .map(|gpu| trial(&format!("{}::", gpu.label), path, move || gpu.run(test))),
        );
    }
    for &(path, test) in &on_devices {
        let on = |gpu: Arc<TestGpu>| {
            trial(&format!("{}::", gpu.label), path, move || {
                gpu.run(|gpu| test(&gpu.full.clone().into()))
            })
        };
        trials.extend(gpus.iter().cloned().map(on));
    }
    libtest_mimic::run(&arguments, trials).exit();
}
