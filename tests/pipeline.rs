//! Devices that are short of memory, broken, or more than one; the tuner; and real scans.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use backray::gpu::Fault;
use backray::kernels::{Context, Element, Projection, Transpose};
use backray::params::{Kernel, Table};
use backray::tune::{Tuner, Workload};
use backray::{
    Beam, Device, Error, Filter, Geometry, InputKind, InputLayout, Interpolation, Job, Method,
    Monitor, Padding, Projector, Reconstruction, Scan, ScanOptions, Solver,
};
use backray_reference::fbp;
use backray_reference::normalize::attenuation;

use crate::recon::{assert_methods_agree, geometry};
use crate::support::{
    DeviceTest, GpuTest, PlainTest, TestGpu, assert_close, noise, reconstruct, tests, tuned_file,
    wide,
};

pub const TESTS: &[GpuTest] = tests![
    tight_limits_and_refused_allocations_give_smaller_slabs,
    a_small_card_is_not_overfilled_and_gives_the_same_bits,
    two_devices_share_the_slabs,
    a_broken_gpu_fails_the_run,
    the_tuner_saves_rows_that_are_then_used,
    a_row_tuned_with_other_shaders_is_used_if_it_passes_its_check,
    kernels_declare_their_shader_files,
];

/// These need `BACKRAY_SCANS`.
pub const ON_REAL_SCANS: &[DeviceTest] = tests![the_tooth_equals_the_reference];

pub const PLAIN: &[PlainTest] = tests![notices_come_back_with_their_own_job];

/// Saves a sinogram of 30 angles and 20 columns, and gives the job that reconstructs it.
pub fn small_job(scan: &std::path::Path, output: &std::path::Path, values: &[f32]) -> Job {
    let header =
        format!("{:117}\n", "{'descr': '<f4', 'fortran_order': False, 'shape': (30, 20), }");
    let file = [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), bytemuck::cast_slice(values)];
    std::fs::write(scan, file.concat()).unwrap();
    let mut job = Job::new(ScanOptions::new(scan), output);
    (job.scan.input_kind, job.scan.angles) = (InputKind::Attenuation, Some("0:180".into()));
    job.center = Some(9.5);
    job
}

fn notices_come_back_with_their_own_job() {
    let folder = tempfile::tempdir().unwrap();
    let job = |bad: usize| {
        let (mut values, scan) = (noise(30 * 20), folder.path().join(format!("{bad}.npy")));
        (0..bad).for_each(|k| values[25 * k] = f32::NAN);
        let mut job = small_job(&scan, &scan.with_extension("tif"), &values);
        job.energy = Some(20.0);
        let notices = job.run(&Device::cpu(), &Monitor::default()).unwrap().notices;
        let texts: Vec<_> = notices.iter().map(ToString::to_string).collect();
        let filled = format!("{bad} bad pixels were filled from their neighbours");
        assert_eq!(texts, ["`energy` and `distance` do nothing without `paganin`", &filled]);
        let again = job.run(&Device::cpu(), &Monitor::default()).unwrap_err().to_string();
        assert!(again.contains("`overwrite=true`"), "{again}");
    };
    std::thread::scope(|scope| (1..9).for_each(|bad| drop(scope.spawn(move || job(bad)))));
}

fn volume(device: &Device, method: Method) -> Vec<f32> {
    let geometry = geometry(160, 120);
    reconstruct(
        device,
        Reconstruction::new(&geometry).method(method),
        &geometry,
        &noise(160 * 120 * 40),
    )
}

fn tight_limits_and_refused_allocations_give_smaller_slabs(gpu: &TestGpu) {
    for method in [Method::Direct, Method::Fourier] {
        let expected = volume(&gpu.full.clone().into(), method);
        assert!(
            volume(&gpu.full.clone().with_fault(Fault::RefuseAllocation(1_000_000)).into(), method)
                == expected
        );
        assert_close(&volume(&gpu.tight.clone().into(), method), &wide(&expected), 1e-5, method);
    }
    let starved = Device::from(gpu.full.clone().with_fault(Fault::RefuseAllocation(100)));
    let result = Reconstruction::new(&geometry(8, 8))
        .prepare(&starved)
        .unwrap()
        .run(&[0.0; 64], &mut [0.0; 64]);
    assert!(matches!(result, Err(Error::OutOfMemory)));
}

fn a_small_card_is_not_overfilled_and_gives_the_same_bits(gpu: &TestGpu) {
    const CARD: u64 = 5 << 20;
    let (geometry, projections) = (geometry(256, 4), noise(256 * 4 * 64));
    let (plain, cone) = (Reconstruction::new(&geometry), Beam::cone(900.0));
    for work in [Some(plain.clone()), Some(plain.beam(cone)), None] {
        let [large, small] = [1 << 40, CARD].map(|bytes| {
            let context = gpu.fresh().with_fault(Fault::SmallCard(bytes));
            let (device, peak) = (context.device().clone(), Arc::new(AtomicU64::new(0)));
            let noted = peak.clone();
            let monitor = Monitor::default().on_progress(move |_, _, _| {
                let all = device
                    .generate_allocator_report()
                    .into_iter()
                    .flat_map(|report| report.allocations);
                let on_card = all.filter(|buffer| buffer.name == "storage");
                noted.fetch_max(on_card.map(|buffer| buffer.size).sum(), Relaxed);
            });
            let (device, mut volume) = (context.into(), vec![0.0; 256 * 256 * 64]);
            if let Some(work) = &work {
                let mut reconstructor = work.prepare(&device).unwrap();
                reconstructor.set_monitor(&monitor);
                reconstructor.run(&projections, &mut volume).unwrap();
            } else {
                let projector = Projector::new(&Projection::new(&geometry).slices(64), &device);
                let solver = Solver::cgls().iterations(1).monitor(&monitor);
                solver.run(&projector.unwrap(), &projections, &mut volume).unwrap();
            }
            (volume, peak.load(Relaxed))
        });
        assert!(large.0 == small.0);
        // A solver finds its size by trying, and buffers under 4 MiB are left to a real card's reserve.
        let most = if work.is_some() { CARD } else { 2 * CARD };
        // OpenGL has no report.
        assert!(small.1 <= most && (large.1 == 0 || small.1 < large.1), "{:?}", [large.1, small.1]);
    }
}

fn two_devices_share_the_slabs(gpu: &TestGpu) {
    let (geometry, projections) = (geometry(32, 20), noise(32 * 20 * 64));
    let run = |gpus: &[Context]| {
        let mut slices = vec![0.0; 64 * 32 * 32];
        let mut reconstructor = Reconstruction::new(&geometry)
            .slab_rows(2)
            .prepare(&Device::from_gpus(gpus.to_vec()))?;
        reconstructor.run(&projections, &mut slices).map(|_| slices)
    };
    let (first, second) = (gpu.fresh(), gpu.fresh());
    assert!(
        run(&[first.clone(), second.clone()]).unwrap()
            == run(std::slice::from_ref(&first)).unwrap()
    );
    // Only a device that gets work can fail.
    let broken = second.with_fault(Fault::DropDispatch(1));
    assert!((0..20).any(|_| run(&[first.clone(), broken.clone()]).is_err()));
}

fn a_broken_gpu_fails_the_run(gpu: &TestGpu) {
    for fault in [Fault::DropDispatch(1), Fault::DropDispatch(3), Fault::LoseDevice(2)] {
        let mut reconstructor = Reconstruction::new(&geometry(16, 8))
            .slab_rows(2)
            .prepare(&gpu.fresh().with_fault(fault).into())
            .unwrap();
        // wgpu cannot destroy a device while another worker fills a buffer, so that gets one block.
        let rows = if matches!(fault, Fault::LoseDevice(_)) { 2 } else { 8 };
        let result = reconstructor.run(&noise(16 * 8 * rows), &mut vec![0.0; 16 * 16 * rows]);
        assert!(matches!(result, Err(Error::Gpu(_))), "{fault:?}: {result:?}");
    }
}

fn the_tuner_saves_rows_that_are_then_used(gpu: &TestGpu) {
    let (folder, info) = (tempfile::tempdir().unwrap(), gpu.adapter.info());
    let (file, kernels) =
        (folder.path().join("tuned.toml"), [Element::F16, Element::F32].map(Kernel::Transpose));
    // Stopped, as by Ctrl-C, when the second kernel starts.
    let stopper = Monitor::default();
    let monitor = stopper.clone().on_progress(move |_, done, _| {
        if done == 1 {
            stopper.stop()
        }
    });
    let stopped = Tuner::new().kernels(&kernels).file(&file).monitor(&monitor).run(&gpu.fresh());
    assert!(matches!(stopped, Err(Error::Interrupted)));
    let table = Table::built_in(info).with_tuned_file(info, &file);
    let is_tuned = |kernel| {
        table
            .choose(kernel, &gpu.full.device().limits(), false)
            .unwrap()
            .row
            .starts_with("tuned file")
    };
    assert_eq!(kernels.map(is_tuned), [true, false]);
}

fn a_row_tuned_with_other_shaders_is_used_if_it_passes_its_check(gpu: &TestGpu) {
    let (info, params) =
        (gpu.adapter.info(), "{ tile = 4, work_per_thread = 1, pad = false, shuffle = true }");
    let folder = tuned_file(info, Kernel::Transpose(Element::F32), "edited", params);
    let file = folder.path().join("tuned.toml");
    let text = std::fs::read_to_string(&file).unwrap();
    let is_used = |context: Context| {
        let context = context.with_table(Table::built_in(info).with_tuned_file(info, &file));
        let plan = Transpose::new(64, 64, Element::F32).plan(&context).unwrap().to_string();
        let row = context.choice(Kernel::Transpose(Element::F32)).unwrap().row;
        assert_eq!(plan.contains("tile = 4"), row.starts_with("tuned file"), "{plan}; {row}");
        row.starts_with("tuned file")
    };
    // On this device the row fails, so it shows when the check runs.
    let broken = || gpu.full.clone().with_fault(Fault::Miscompile("transpose", "TILE = 4u"));
    assert_eq!([broken(), gpu.full.clone(), broken()].map(is_used), [false, true, true]);
    assert_eq!(std::fs::read_to_string(&file).unwrap(), text);
}

fn kernels_declare_their_shader_files(gpu: &TestGpu) {
    for kernel in Kernel::all() {
        let context = gpu.full.clone().with_bounds_checks(false);
        let workload = Workload::awkward(&context, kernel).unwrap();
        // The first candidate of each strategy.
        let mut candidates = kernel.candidates(&context.device().limits());
        candidates.dedup_by_key(|params| params.to_string().split('"').nth(1).map(String::from));
        candidates.into_iter().for_each(|params| drop(workload.trial(params).unwrap()));
        let used: Vec<_> = context.sources().into_iter().flat_map(|shader| shader.files).collect();
        assert!(
            !used.is_empty() && used.iter().all(|file| kernel.shader_files().contains(file)),
            "{kernel}: {used:?}"
        );
    }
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
