//! An output that another program has open.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use backray::{Device, InputKind, Job, Monitor, ScanOptions};

use crate::support::{PlainTest, noise, tests};

pub const TESTS: &[PlainTest] = tests![a_volume_and_its_record_are_replaced_together];

/// As Fiji and Python open files: Windows then lets nobody rename or delete them.
fn view(path: &Path) -> File {
    let mut options = File::options();
    #[cfg(windows)]
    std::os::windows::fs::OpenOptionsExt::share_mode(&mut options, 3);
    options.read(true).open(path).unwrap()
}

fn a_volume_and_its_record_are_replaced_together() {
    let folder = tempfile::tempdir().unwrap();
    let scan = folder.path().join("scan.npy");
    let header =
        format!("{:117}\n", "{'descr': '<f4', 'fortran_order': False, 'shape': (30, 20), }");
    let values = noise(30 * 20);
    let parts = [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), bytemuck::cast_slice(&values)];
    fs::write(&scan, parts.concat()).unwrap();

    for (name, held) in [("a.tif", "a.tif"), ("b.npy", "b.npy.json")] {
        let (output, held) = (folder.path().join(name), folder.path().join(held));
        let run = |center: f64, resume: bool| {
            let mut job = Job::new(ScanOptions::new(&scan), &output);
            (job.scan.input_kind, job.scan.angles) = (InputKind::Attenuation, Some("0:180".into()));
            (job.center, job.overwrite, job.resume) = (Some(center), true, resume);
            job.run(&Device::cpu(), &Monitor::default())
        };
        let both = || [&output, &output.with_added_extension("json")].map(|p| fs::read(p).unwrap());
        run(9.5, false).unwrap();
        let (before, mut viewer) = (both(), view(&held));

        let replaced = run(8.0, false);
        if cfg!(windows) {
            let error = replaced.unwrap_err().to_string();
            assert!(error.contains(name) && error.contains("close the program"), "{error}");
            assert!(both() == before);
        } else {
            replaced.unwrap();
        }
        let mut seen = Vec::new();
        viewer.read_to_end(&mut seen).unwrap();
        assert!(before.contains(&seen));

        drop(viewer);
        assert_eq!(run(8.0, true).unwrap().computed, 0);
        assert!(both().iter().zip(&before).all(|(new, old)| new != old));
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 5);
}
