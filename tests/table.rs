//! The order of lookup in the parameter table, and the tuned file.

use backray::Interpolation;
use backray::kernels::Element;
use backray::params::{Kernel, Table};
use backray::wgpu::{AdapterInfo, Backend, DeviceType, Limits};

use crate::support::{PlainTest, tests};

pub const TESTS: &[PlainTest] = tests![
    the_closest_row_wins,
    rows_over_the_limits_fall_through,
    a_texture_needs_leave,
    tuned_files_of_format_1_are_read,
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
            "NVIDIA default",
        ),
        (
            adapter("AMD RADV TONGA", 0x1002, 0x6939),
            Kernel::PadTranspose(Element::F32),
            "Tonga, carried over from CLBlast",
        ),
        (
            adapter("Tesla K40m", 0x10de, 0x1023),
            Kernel::Backproject(Interpolation::Nearest),
            "Kepler architecture, carried over from PyHST",
        ),
        (adapter("Apple M3 Max", 0, 0), LINEAR, "Apple default, unmeasured"),
        (adapter("Intel(R) Arc(tm) A770 Graphics (DG2)", 0x8086, 0x56a0), LINEAR, "Intel default"),
        (adapter("SwiftShader Device", 0x1ae0, 0xc0de), LINEAR, "cpu default"),
        (adapter("Something new", 0x1234, 1), LINEAR, "global default"),
    ] {
        assert!(row(&info, kernel).starts_with(start), "{}: {}", info.name, row(&info, kernel));
    }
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
