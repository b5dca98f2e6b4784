//! Recognises one GPU under the names that different drivers give it.

use wgpu::{AdapterInfo, DeviceType};

use super::chips::CHIPS;

/// Each vendor's name in the table, its PCI id, and words that mark it in an adapter's name.
/// Mesa's own id says nothing, since its driver for Apple's GPUs reports it too.
const VENDORS: &[(&str, Option<u32>, &[&str])] = &[
    ("NVIDIA", Some(0x10de), &["nvidia", "geforce", "tesla", "quadro"]),
    ("AMD", Some(0x1002), &["amd", "ati", "radeon", "radv"]),
    ("Intel", Some(0x8086), &["intel"]),
    ("Apple", Some(0x106b), &["apple"]),
    ("ARM", Some(0x13b5), &["mali"]),
    ("Qualcomm", Some(0x5143), &["adreno"]),
    ("Imagination", Some(0x1010), &["powervr"]),
    ("Mesa", None, &["llvmpipe"]),
];

/// Words that one driver adds and another does not.
const NOISE: &str = "nvidia amd ati intel qualcomm mesa dri radv turnip graphics gpu series";

pub(super) struct Identity {
    pub(super) vendor: Option<&'static str>,
    /// Those of its chip, if that is known.
    pub(super) architectures: &'static [&'static str],
    pub(super) device_type: &'static str,
    /// Its normalised name, then those that it gives in brackets.
    pub(super) names: Vec<String>,
}

impl Identity {
    pub(super) fn of(info: &AdapterInfo) -> Self {
        let words = words(&info.name);
        let by_id = VENDORS.iter().find(|(_, id, _)| *id == Some(info.vendor));
        let marked = |marks: &[&str]| words.iter().any(|word| marks.contains(&word.as_str()));
        let vendor = by_id.or_else(|| VENDORS.iter().find(|v| marked(v.2))).map(|v| v.0);
        let chips = CHIPS.iter().filter(|chip| Some(chip.vendor) == vendor);
        let numbered =
            chips.clone().find(|chip| chip.ids.iter().any(|ids| ids.contains(&info.device)));
        let chip = numbered.or_else(|| chips.clone().find(|chip| marked(chip.words)));
        let device_type = match info.device_type {
            DeviceType::Cpu => "cpu",
            DeviceType::IntegratedGpu => "integrated",
            DeviceType::DiscreteGpu => "discrete",
            DeviceType::VirtualGpu | DeviceType::Other => "other",
        };
        Self {
            vendor,
            architectures: chip.map_or(&[], |chip| chip.architectures),
            device_type,
            names: names(&info.name),
        }
    }
}

pub(super) fn names(name: &str) -> Vec<String> {
    let name = name.to_lowercase().replace("(r)", "").replace("(tm)", "");
    // OpenGL appends the bus, as in "GeForce GTX 980/PCIe/SSE2".
    let parts = name.split('/').next().unwrap_or_default().split(['(', ')', ',']);
    let normalise = |part: &str| {
        let kept: Vec<_> =
            words(part).into_iter().filter(|w| !NOISE.split(' ').any(|noise| noise == w)).collect();
        kept.join(" ")
    };
    parts.map(normalise).filter(|name| !name.is_empty()).collect()
}

fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|w| !w.is_empty())
        .map(str::to_lowercase)
        .collect()
}
