//! Devices that are short of memory, broken, or more than one; the tuner; and real scans.

use std::path::PathBuf;

use backray::gpu::Fault;
use backray::kernels::{Context, Element};
use backray::params::{Kernel, Table};
use backray::tune::Tuner;
use backray::{
    Device, Error, Filter, Geometry, InputKind, InputLayout, Interpolation, Job, Method, Monitor,
    Padding, Reconstruction, Scan, ScanOptions,
};
use backray_reference::fbp;
use backray_reference::normalize::attenuation;

use crate::recon::{assert_methods_agree, geometry};
use crate::support::{DeviceTest, GpuTest, Rig, assert_close, noise, reconstruct, tests, wide};

pub const TESTS: &[GpuTest] = tests![
    tight_limits_and_refused_allocations_give_smaller_slabs,
    two_devices_share_the_slabs,
    a_broken_gpu_fails_the_run,
    the_tuner_saves_rows_that_are_then_used,
];

/// These need `BACKRAY_SCANS`.
pub const ON_REAL_SCANS: &[DeviceTest] = tests![the_tooth_equals_the_reference];

fn volume(device: &Device, method: Method) -> Vec<f32> {
    let geometry = geometry(160, 120);
    reconstruct(
        device,
        Reconstruction::new(&geometry).method(method),
        &geometry,
        &noise(160 * 120 * 40),
    )
}

fn tight_limits_and_refused_allocations_give_smaller_slabs(rig: &Rig) {
    for method in [Method::Direct, Method::Fourier] {
        let expected = volume(&rig.full.clone().into(), method);
        assert!(
            volume(&rig.full.clone().with_fault(Fault::RefuseAllocation(1_000_000)).into(), method)
                == expected
        );
        assert_close(&volume(&rig.tight.clone().into(), method), &wide(&expected), 1e-5, method);
    }
    let starved = Device::from(rig.full.clone().with_fault(Fault::RefuseAllocation(100)));
    let result = Reconstruction::new(&geometry(8, 8))
        .prepare(&starved)
        .unwrap()
        .run(&[0.0; 64], &mut [0.0; 64]);
    assert!(matches!(result, Err(Error::OutOfMemory)));
}

fn two_devices_share_the_slabs(rig: &Rig) {
    let (geometry, projections) = (geometry(32, 20), noise(32 * 20 * 64));
    let run = |gpus: &[Context]| {
        let mut slices = vec![0.0; 64 * 32 * 32];
        let mut reconstructor = Reconstruction::new(&geometry)
            .slab_rows(2)
            .prepare(&Device::from_gpus(gpus.to_vec()))?;
        reconstructor.run(&projections, &mut slices).map(|_| slices)
    };
    let (first, second) = (rig.fresh(), rig.fresh());
    assert!(
        run(&[first.clone(), second.clone()]).unwrap()
            == run(std::slice::from_ref(&first)).unwrap()
    );
    // Only a device that gets work can fail.
    let broken = second.with_fault(Fault::DropDispatch(1));
    assert!((0..20).any(|_| run(&[first.clone(), broken.clone()]).is_err()));
}

fn a_broken_gpu_fails_the_run(rig: &Rig) {
    for fault in [Fault::DropDispatch(1), Fault::DropDispatch(3), Fault::LoseDevice(2)] {
        let mut reconstructor = Reconstruction::new(&geometry(16, 8))
            .slab_rows(2)
            .prepare(&rig.fresh().with_fault(fault).into())
            .unwrap();
        let result = reconstructor.run(&noise(16 * 8 * 8), &mut [0.0; 16 * 16 * 8]);
        assert!(matches!(result, Err(Error::Gpu(_))), "{fault:?}: {result:?}");
    }
}

fn the_tuner_saves_rows_that_are_then_used(rig: &Rig) {
    let (folder, info) = (tempfile::tempdir().unwrap(), rig.adapter.info());
    let (file, kernels) =
        (folder.path().join("tuned.toml"), [Element::F16, Element::F32].map(Kernel::Transpose));
    // Stopped, as by Ctrl-C, when the second kernel starts.
    let stopper = Monitor::default();
    let monitor = stopper.clone().on_progress(move |_, done, _| {
        if done == 1 {
            stopper.stop()
        }
    });
    let stopped = Tuner::new().kernels(&kernels).file(&file).monitor(&monitor).run(&rig.fresh());
    assert!(matches!(stopped, Err(Error::Interrupted)));
    let table = Table::built_in(info).with_tuned_file(info, &file);
    let is_tuned = |kernel| {
        table
            .choose(kernel, &rig.full.device().limits(), false)
            .unwrap()
            .row
            .starts_with("tuned file")
    };
    assert_eq!(kernels.map(is_tuned), [true, false]);
}

fn the_tooth_equals_the_reference(device: &Device) {
    let options = ScanOptions::new(
        PathBuf::from(std::env::var_os("BACKRAY_SCANS").unwrap()).join("tooth/tooth.h5"),
    );
    let folder = tempfile::tempdir().unwrap();
    let [direct, fourier] = [Method::Direct, Method::Fourier].map(|method| {
        let mut job = Job::new(options.clone(), folder.path().join(format!("{method:?}.npy")));
        (job.center, job.method) = (Some(295.6), method);
        assert_eq!(job.run(device, &Monitor::default()).unwrap().shape, [2, 640, 640]);
        let mut written = ScanOptions::new(job.output);
        (written.input_kind, written.layout) =
            (InputKind::Attenuation, Some(InputLayout::Projections));
        Scan::open(&written).unwrap().read_projections(&Monitor::default()).unwrap()
    });
    assert_methods_agree(&direct, &fourier);

    let scan = Scan::open(&options).unwrap();
    let mean = |frames: Vec<f32>| {
        (0..1280)
            .map(|at| wide(&frames[at..]).iter().step_by(1280).sum::<f64>() / 10.0)
            .collect::<Vec<_>>()
    };
    let (counts, flat, dark) = (
        wide(&scan.read_projections(&Monitor::default()).unwrap()),
        mean(scan.read_flats(&Monitor::default()).unwrap()),
        mean(scan.read_darks(&Monitor::default()).unwrap()),
    );
    let geometry =
        Geometry::new(640, scan.angles().unwrap().clone()).unwrap().with_center(295.6).unwrap();
    let slice = |row: usize| {
        let own = (0..counts.len()).filter(|at| at / 640 % 2 == row);
        let sinogram: Vec<_> = own
            .map(|at| attenuation(counts[at], flat[at % 1280], dark[at % 1280]).unwrap())
            .collect();
        fbp(&sinogram, &geometry, Filter::Ramp, Padding::Edge, Interpolation::Linear)
    };
    assert_close(&direct, &[slice(0), slice(1)].concat(), 1e-4, "tooth");
}
