//! What a first run on a new device and driver checks, and what follows from a mismatch.

use std::path::Path;

use backray::gpu::Fault;
use backray::kernels::{Context, Element, Projection, Transpose};
use backray::params::Table;
use backray::wgpu::{AdapterInfo, Backend, DeviceType};
use backray::{Beam, Device, Error, Monitor, Pair, Projector, Reconstruction, check_small_cases};
use backray_reference::compare::relative_l2;

use crate::pipeline::small_job;
use crate::recon::geometry;
use crate::support::{GpuTest, TestGpu, noise, reconstruct, run, tests, wide};

pub const TESTS: &[GpuTest] = tests![
    a_pass_is_remembered_for_one_driver,
    a_wrong_row_gives_way_to_the_portable_one,
    so_does_one_that_is_wrong_at_one_width_only,
    every_step_has_a_case_that_tells_right_from_wrong,
    every_projector_has_one_too,
    the_cpu_takes_over_only_if_the_choice_was_left_open,
    a_record_names_the_device_that_did_the_work,
];

const ALL_WRONG: Fault = Fault::Miscompile("", "");

/// As if it were an NVIDIA card that has this driver, with its passes kept in a folder.
fn met_anew(context: &Context, driver: &str, folder: &Path) -> Context {
    let info = AdapterInfo {
        name: "Some card".into(),
        vendor: 0x10de,
        driver: driver.into(),
        ..AdapterInfo::new(DeviceType::DiscreteGpu, Backend::Vulkan)
    };
    let table = Table::built_in(&info).with_tuned_file(&info, &folder.join("tuned.toml"));
    context.clone().with_table(table)
}

/// With its own rows, and no pass yet.
fn unknown(context: &Context, folder: &Path) -> Context {
    let info = context.device().adapter_info();
    context
        .clone()
        .with_table(Table::built_in(&info).with_tuned_file(&info, &folder.join("t.toml")))
}

fn a_pass_is_remembered_for_one_driver(gpu: &TestGpu) {
    let (folder, wrong) = (tempfile::tempdir().unwrap(), gpu.full.clone().with_fault(ALL_WRONG));
    let plan = |context: &Context, driver: &str| {
        Transpose::new(3, 5, Element::F32).plan(&met_anew(context, driver, folder.path()))
    };
    let refusal = plan(&wrong, "one").unwrap_err().to_string();
    assert!(refusal.starts_with("Some card on vulkan with one is refused"), "{refusal}");
    plan(&gpu.full, "one").unwrap();
    // It would fail, if it were checked again.
    plan(&wrong, "one").unwrap();
    assert!(matches!(plan(&wrong, "two"), Err(Error::FailedCheck { .. })));
}

fn a_wrong_row_gives_way_to_the_portable_one(gpu: &TestGpu) {
    let folder = tempfile::tempdir().unwrap();
    // NVIDIA's tile is 8, and the portable one 16. For this element, FXC gets that row too.
    let fault = Fault::Miscompile("pad_transpose", "TILE = 8u");
    let context = met_anew(&gpu.full.clone().with_fault(fault), "one", folder.path());
    let plan = Transpose::new(2, 2, Element::ComplexF32).plan(&context).unwrap();
    assert_eq!(
        run::<u32, u32>(&context, &plan, &[1, 2, 3, 4, 5, 6, 7, 8]),
        [1, 2, 5, 6, 3, 4, 7, 8]
    );
    let notices = Device::from(context).notices();
    assert!(matches!(&notices[..], [only] if only.text.contains("a portable one is used")));
}

fn so_does_one_that_is_wrong_at_one_width_only(gpu: &TestGpu) {
    let (folder, geometry, projections) =
        (tempfile::tempdir().unwrap(), geometry(256, 4), noise(256 * 4));
    // NVIDIA's row gives a line of 512 to 32 threads, and the portable one to 64.
    let fault = Fault::Miscompile("fft", "LEN = 512u;\nconst TEAM = 32u");
    let device = met_anew(&gpu.full.clone().with_fault(fault), "one", folder.path()).into();
    let [found, expected] = [&device, &Device::cpu()]
        .map(|device| reconstruct(device, Reconstruction::new(&geometry), &geometry, &projections));
    assert!(relative_l2(&found, &wide(&expected)) < 1e-4);
    // FXC gets the portable row from the start.
    let is_told = device.notices().iter().any(|notice| notice.text.contains("256-column filter"));
    assert!(is_told || gpu.full.device().adapter_info().backend == Backend::Dx12);
}

fn every_step_has_a_case_that_tells_right_from_wrong(gpu: &TestGpu) {
    let [first, second] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let device = unknown(&gpu.full, first.path()).into();
    check_small_cases(&device).into_iter().for_each(|verdict| verdict.unwrap());
    let device = unknown(&gpu.full.clone().with_fault(ALL_WRONG), second.path()).into();
    for (index, verdict) in check_small_cases(&device).into_iter().enumerate() {
        assert!(matches!(verdict, Err(Error::FailedCheck { .. })), "case {index}: {verdict:?}");
    }
}

fn every_projector_has_one_too(gpu: &TestGpu) {
    let (folder, plain) =
        (tempfile::tempdir().unwrap(), Projection::new(&geometry(16, 8)).slices(4));
    let cone = Beam::cone(60.0);
    for (projection, shader) in [
        (plain.clone(), "vectors"),
        (plain.clone().pair(Pair::Fourier), "gridding_transposed"),
        (plain.clone().beam(cone.clone()), "project_cone"),
        (plain.beam(cone.with_tilt(0.1)), "project_faces"),
    ] {
        let project = |context: &Context| {
            let projector = Projector::new(&projection, &unknown(context, folder.path()).into())?;
            projector.forward(&[1.0; 4 * 16 * 16], &mut [0.0; 8 * 4 * 16], &Monitor::default())
        };
        let refused = project(&gpu.full.clone().with_fault(Fault::Miscompile(shader, "")));
        assert!(matches!(refused, Err(Error::FailedCheck { .. })), "{shader}: {refused:?}");
        project(&gpu.full).unwrap();
    }
}

fn the_cpu_takes_over_only_if_the_choice_was_left_open(gpu: &TestGpu) {
    let (geometry, projections) = (geometry(16, 8), noise(16 * 8 * 4));
    let cone = || Reconstruction::new(&geometry).beam(Beam::cone(60.0));
    let expected = reconstruct(&Device::cpu(), cone(), &geometry, &projections);
    let folder = tempfile::tempdir().unwrap();
    for shader in ["normalize", "cone"] {
        let wrong = gpu.full.clone().with_fault(Fault::Miscompile(shader, ""));
        let named = Device::from(unknown(&wrong, folder.path()));
        let refused = cone().prepare(&named).unwrap().run(&projections, &mut [0.0; 16 * 16 * 4]);
        assert!(matches!(refused, Err(Error::FailedCheck { .. })), "{shader}: {refused:?}");

        let automatic = Device::from(unknown(&wrong, folder.path())).automatic();
        assert!(reconstruct(&automatic, cone(), &geometry, &projections) == expected);
        assert!(automatic.notices()[0].text.ends_with("the CPU does the work"));
        assert_eq!(automatic.to_string(), "the CPU");
    }
}

fn a_record_names_the_device_that_did_the_work(gpu: &TestGpu) {
    let folder = tempfile::tempdir().unwrap();
    let (scan, output) = (folder.path().join("scan.npy"), folder.path().join("slices"));
    let job = small_job(&scan, &output, &noise(30 * 20));
    let wrong = gpu.full.clone().with_fault(Fault::Miscompile("normalize", ""));
    let device = Device::from(unknown(&wrong, folder.path())).automatic();
    job.run(&device, &Monitor::default()).unwrap();
    let record = std::fs::read_to_string(output.join("backray.json")).unwrap();
    assert!(record.contains(r#""device": "the CPU""#), "{record}");
    assert!(device.notices()[0].text.ends_with("the CPU does the work"));
}
