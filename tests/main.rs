//! Everything that needs a device or the command, in one binary, since linking wgpu is slow.
//!
//! Each GPU test runs once on each adapter, as `<adapter>::<module>::<test>`. A machine with no
//! adapter fails; `scripts/test` installs a software one.

mod backproject;
mod bit_reversal;
mod fft;
mod filter;
mod plan;
mod support;
mod transpose;

use std::sync::Arc;

use libtest_mimic::{Arguments, Trial};
use support::Rig;

fn main() {
    let on_each_adapter = [
        backproject::TESTS,
        bit_reversal::TESTS,
        fft::TESTS,
        filter::TESTS,
        plan::TESTS,
        transpose::TESTS,
    ];
    let rigs: Vec<_> = Rig::all().into_iter().map(Arc::new).collect();
    let found = rigs.len();
    let mut trials = vec![Trial::test("an_adapter_is_present", move || {
        if found > 0 { Ok(()) } else { Err("no adapter opens: run scripts/test".into()) }
    })];
    for rig in rigs {
        for &(name, test) in on_each_adapter.concat().iter() {
            let rig = rig.clone();
            trials.push(Trial::test(
                format!("{}::{}", rig.label, support::short(name)),
                move || {
                    rig.run(test);
                    Ok(())
                },
            ));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
