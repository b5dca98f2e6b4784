//! The order of lookup in the parameter table, and the tuned file.

use backray::Interpolation;
use backray::kernels::Element;
use backray::params::{Kernel, Table};
use backray::wgpu::{AdapterInfo, Backend, DeviceType, Limits};

use crate::support::{PlainTest, tests};

pub const TESTS: &[PlainTest] = tests![
    the_closest_row_wins,
    clblast_rows_are_found_under_the_names_that_drivers_report,
    every_kernel_has_a_row_for_each_architecture,
    every_built_in_row_is_valid,
    rows_over_the_limits_fall_through,
    a_texture_needs_leave,
    tuned_files_of_format_1_are_read,
    a_tuned_row_outlives_a_change_of_its_vendors_name,
];

const TRANSPOSE: Kernel = Kernel::Transpose(Element::F32);
const LINEAR: Kernel = Kernel::Backproject(Interpolation::Linear);

fn adapter(name: &str, vendor: u32, device: u32) -> AdapterInfo {
    let kind = if name.contains("pipe") || name.contains("Swift") {
        DeviceType::Cpu
    } else {
        DeviceType::DiscreteGpu
    };
    AdapterInfo {
        name: name.into(),
        vendor,
        device,
        driver: "some driver".into(),
        ..AdapterInfo::new(kind, Backend::Vulkan)
    }
}

fn roomy() -> Limits {
    Limits {
        max_compute_invocations_per_workgroup: 1024,
        max_compute_workgroup_size_x: 1024,
        max_compute_workgroup_storage_size: 65_536,
        ..Limits::default()
    }
}

fn row(info: &AdapterInfo, kernel: Kernel) -> String {
    Table::built_in(info).choose(kernel, &roomy(), false).unwrap().row
}

fn the_closest_row_wins() {
    for (info, kernel, start) in [
        (adapter("renamed by a driver", 0x10de, 0x2335), LINEAR, "NVIDIA H200, measured"),
        (adapter("NVIDIA H200/PCIe/SSE2", 0x10de, 0), LINEAR, "NVIDIA H200, measured"),
        (
            adapter("NVIDIA GeForce GTX 980", 0x10de, 0x13c0),
            Kernel::PadTranspose(Element::F32),
            "GeForce GTX 980, carried over from CLBlast",
        ),
        (
            adapter("NVIDIA GeForce GTX 980 Ti", 0x10de, 0x17c8),
            Kernel::PadTranspose(Element::F32),
            "SM5.2 architecture",
        ),
        (
            adapter("AMD RADV TONGA", 0x1002, 0x6939),
            Kernel::PadTranspose(Element::F32),
            "Tonga architecture, carried over from CLBlast",
        ),
        (
            adapter("Tesla K40m", 0x10de, 0x1023),
            Kernel::Backproject(Interpolation::Nearest),
            "Kepler architecture, carried over from PyHST",
        ),
        (adapter("NVIDIA Something New", 0x10de, 0x7777), LINEAR, "NVIDIA default"),
        (adapter("SwiftShader Device", 0x1ae0, 0xc0de), LINEAR, "cpu default"),
        (adapter("Something new", 0x1234, 1), LINEAR, "global default"),
    ] {
        assert!(row(&info, kernel).starts_with(start), "{}: {}", info.name, row(&info, kernel));
    }
}

/// The figures are those of CLBlast's transpose_32.hpp and padtranspose_32.hpp.
fn clblast_rows_are_found_under_the_names_that_drivers_report() {
    #[rustfmt::skip]
    let reported = [
        ("NVIDIA GeForce RTX 4090", 0x10de, 0x2684, "GeForce RTX 4090", [8, 4]),
        ("NVIDIA GeForce RTX 3060 (NVK GA106)", 0x10de, 0x2503, "GeForce RTX 3060", [4, 4]),
        ("NVIDIA GeForce RTX 3060 Laptop GPU", 0x10de, 0x2520, "GeForce RTX 3060 Laptop GPU", [4, 8]),
        ("NVIDIA GeForce GTX 1080 Ti/PCIe/SSE2", 0, 0, "GeForce GTX 1080 Ti", [4, 4]),
        ("NVIDIA A100-PCIE-40GB", 0x10de, 0x20f1, "A100-PCIE-40GB", [8, 4]),
        ("NVIDIA GeForce RTX 5090", 0x10de, 0x2b85, "SM12.0 architecture", [16, 2]),
        ("AMD Radeon RX 6800 XT (RADV NAVI21)", 0x1002, 0x73bf, "Radeon RX 6800 XT", [4, 4]),
        ("AMD Radeon RX 7900 XTX", 0x1002, 0x744c, "Radeon RX 7900 XTX", [8, 2]),
        ("AMD Radeon RX 9070 XT (RADV GFX1201)", 0x1002, 0x7550, "Radeon RX 9070 XT", [4, 4]),
        ("Radeon RX 570 Series", 0x1002, 0x67df, "Ellesmere architecture", [16, 4]),
        ("AMD Radeon(TM) Graphics", 0x1002, 0x164e, "gfx1036 architecture", [8, 4]),
        ("AMD Radeon Graphics (radeonsi, renoir, ACO, DRM 3.61)", 0, 0, "gfx90c architecture", [16, 4]),
        ("AMD Radeon Pro 580", 0, 0, "Radeon Pro 580", [16, 4]),
        ("Intel(R) Arc(tm) A770 Graphics (DG2)", 0x8086, 0x56a0, "Arc A770 Graphics", [4, 4]),
        ("Intel(R) Iris(R) Xe Graphics", 0x8086, 0x9a49, "Iris Xe Graphics", [4, 4]),
        ("Mesa Intel(R) UHD Graphics 620 (KBL GT2)", 0x8086, 0, "UHD Graphics 620", [16, 4]),
        ("Intel(R) HD Graphics 5500 (BDW GT2)", 0x8086, 0x1616, "HD Graphics 5500", [16, 4]),
        ("Apple M1", 0, 0, "Apple M1", [8, 4]),
        ("Apple M2 Max (G14C B1)", 0x10005, 0, "Apple M2 Max", [16, 2]),
        ("Turnip Adreno (TM) 740", 0x5143, 0x4305_0a01, "Adreno 740", [8, 2]),
        ("Mali-G610 MC6", 0x13b5, 0xa867_0000, "Mali-G610 MC6", [16, 4]),
    ];
    for (name, vendor, device, scope, [tile, work]) in reported {
        let table = Table::built_in(&adapter(name, vendor, device));
        let choice = table.choose(TRANSPOSE, &roomy(), false).unwrap();
        assert_eq!(choice.row, format!("{scope}, carried over from CLBlast"), "{name}");
        let figures = format!("{{ tile = {tile}, work_per_thread = {work},");
        assert!(choice.params.to_string().starts_with(&figures), "{name}: {}", choice.params);
    }
}

fn every_kernel_has_a_row_for_each_architecture() {
    for (name, vendor, device, scope) in [
        ("AMD Radeon RX 550 (RADV POLARIS12)", 0x1002, 0x699f, "GCN architecture"),
        ("AMD Radeon RX 5500 XT", 0x1002, 0x7340, "RDNA architecture"),
        ("AMD Radeon 890M Graphics", 0x1002, 0x150e, "RDNA3 architecture"),
        ("AMD Radeon RX 9060 XT (RADV GFX1200)", 0x1002, 0x7590, "RDNA4 architecture"),
        ("Intel(R) UHD Graphics 630 (CFL GT2)", 0x8086, 0x3e92, "Gen9 architecture"),
        ("Intel(R) Arc(tm) Graphics (MTL)", 0x8086, 0x7d55, "Xe architecture"),
        ("Intel(R) Arc(TM) B580 Graphics", 0x8086, 0xe20b, "Xe2 architecture"),
        ("AMD Radeon Pro 5500M", 0, 0, "AMD default"),
        ("Intel(R) Something New", 0x8086, 0xffff, "Intel default"),
        ("Apple M3 Max", 0, 0, "Apple default"),
        ("Apple M1 Pro (G13S C0)", 0x10005, 0, "Apple default"),
    ] {
        for kernel in Kernel::all() {
            let row = row(&adapter(name, vendor, device), kernel);
            // A vendor's default that CLBlast has timed comes first.
            let is_timed = row == format!("{scope}, carried over from CLBlast");
            assert!(is_timed || row.starts_with(&format!("{scope}, compiled")), "{name}: {row}");
        }
    }
}

fn every_built_in_row_is_valid() {
    let limits = Limits { max_compute_workgroup_storage_size: u32::MAX, ..roomy() };
    let rows = Table::built_in_rows().unwrap();
    assert!(rows.len() > 1500);
    rows.into_iter().for_each(|(kernel, params)| params.check(kernel, &limits).unwrap());
}

fn rows_over_the_limits_fall_through() {
    for info in [
        adapter("NVIDIA H200", 0x10de, 0x2335),
        adapter("GeForce GTX TITAN X", 0x10de, 1),
        adapter("Tahiti", 0x1002, 1),
        adapter("llvmpipe", 0x10005, 0),
    ] {
        for kernel in Kernel::all() {
            let choice = Table::built_in(&info).choose(kernel, &Limits::default(), false).unwrap();
            choice.params.check(kernel, &Limits::default()).unwrap();
        }
    }
    let (titan, kernel) =
        (adapter("GeForce GTX TITAN X", 0x10de, 1), Kernel::PadTranspose(Element::F32));
    assert!(row(&titan, kernel).contains("CLBlast"));
    assert!(
        Table::built_in(&titan)
            .choose(kernel, &Limits::default(), false)
            .unwrap()
            .row
            .starts_with("NVIDIA default")
    );
}

fn a_texture_needs_leave() {
    let table = Table::built_in(&adapter("Tesla K20m", 0x10de, 0x1028));
    let is_texture = |low_precision| {
        table
            .choose(LINEAR, &roomy(), low_precision)
            .unwrap()
            .params
            .to_string()
            .contains("texture")
    };
    assert_eq!([true, false].map(is_texture), [true, false]);
}

fn a_tuned_row_outlives_a_change_of_its_vendors_name() {
    let (folder, info) = (tempfile::tempdir().unwrap(), adapter("Apple M1 (G13G B1)", 0x10005, 0));
    let path = folder.path().join("tuned.toml");
    let text = "version = 1\nrows = [{ kernel = 'transpose/f32', vendor = 'Mesa', backend = 'vulkan', \
                device = 'Apple M1 (G13G B1)', driver = 'some driver', origin = 'measured', \
                params = { tile = 8, work_per_thread = 1, pad = false, shuffle = true } }]";
    std::fs::write(&path, text).unwrap();
    let choice =
        Table::built_in(&info).with_tuned_file(&info, &path).choose(TRANSPOSE, &roomy(), false);
    assert!(choice.unwrap().row.starts_with("tuned file"));
}

fn tuned_files_of_format_1_are_read() {
    let (folder, info) = (tempfile::tempdir().unwrap(), adapter("Something new", 0x1234, 1));
    let good = format!(
        "version = 1\nrows = [{{ kernel = \"transpose/f32\", device = \"Something new\", ids = \"1234:0001\", backend = \"vulkan\", \
         driver = \"some driver\", shader = \"{}\", origin = \"measured\", params = {{ tile = 8, work_per_thread = 1, pad = false, shuffle = true }} }}]\n",
        TRANSPOSE.fingerprint()
    );
    let is_used = |text: &str| {
        let path = folder.path().join("tuned.toml");
        std::fs::write(&path, text).unwrap();
        Table::built_in(&info)
            .with_tuned_file(&info, &path)
            .choose(TRANSPOSE, &Limits::default(), false)
            .unwrap()
            .row
            .starts_with("tuned file")
    };
    assert!(is_used(&good) && is_used(&format!("\u{feff}{}", good.replace('\n', "\r\n"))));
    assert!(
        is_used(&good.replace("shader = \"", "shader = \"0")),
        "other shaders leave it to the check"
    );
    for (old, new) in [
        ("some driver", "older"),
        ("vulkan", "metal"),
        ("tile = 8", "tile = 32"),
        ("tile = 8", "tile = 0"),
        ("version = 1", "version = 99"),
        ("rows = [", "rows ["),
    ] {
        assert!(!is_used(&good.replace(old, new)), "{new}");
    }
}
