//! Recognises one GPU under the names that different drivers give it.

use std::ops::RangeInclusive;

use wgpu::{AdapterInfo, DeviceType};

/// Each vendor's name in the table, its PCI id, and words that mark it in an adapter's name.
const VENDORS: &[(&str, u32, &[&str])] = &[
    ("NVIDIA", 0x10de, &["nvidia", "geforce", "tesla", "quadro"]),
    ("AMD", 0x1002, &["amd", "ati", "radeon", "radv"]),
    ("Intel", 0x8086, &["intel"]),
    ("Apple", 0x106b, &["apple"]),
    ("Mesa", 0x1_0005, &["llvmpipe"]),
];

/// Device ids from the PCI ID Repository.
const ARCHITECTURES: &[(&str, &str, &[RangeInclusive<u32>])] = &[
    ("NVIDIA", "Kepler", &[0x0fc0..=0x103f, 0x1180..=0x11ff, 0x1280..=0x12bf]),
    ("NVIDIA", "Hopper", &[0x2300..=0x237f]),
    ("AMD", "Cypress", &[0x6880..=0x689f]),
];

/// Words that one driver adds and another does not.
const NOISE: &[&str] = &["nvidia", "amd", "ati", "intel", "mesa", "dri", "radv", "graphics"];

pub(super) struct Identity {
    pub(super) vendor: Option<&'static str>,
    pub(super) architecture: Option<&'static str>,
    pub(super) device_type: &'static str,
    /// Its normalised name, then those that it gives in brackets.
    pub(super) names: Vec<String>,
}

impl Identity {
    pub(super) fn of(info: &AdapterInfo) -> Self {
        let words = words(&info.name);
        let by_id = VENDORS.iter().find(|(_, id, _)| *id == info.vendor);
        let marked = |marks: &[&str]| words.iter().any(|word| marks.contains(&word.as_str()));
        let vendor = by_id.or_else(|| VENDORS.iter().find(|v| marked(v.2))).map(|v| v.0);
        let architecture = ARCHITECTURES.iter().find(|(maker, name, ids)| {
            let known = ids.iter().any(|range| range.contains(&info.device));
            vendor == Some(maker) && (known || marked(&[&name.to_lowercase()]))
        });
        let device_type = match info.device_type {
            DeviceType::Cpu => "cpu",
            DeviceType::IntegratedGpu => "integrated",
            DeviceType::DiscreteGpu => "discrete",
            DeviceType::VirtualGpu | DeviceType::Other => "other",
        };
        Self {
            vendor,
            architecture: architecture.map(|a| a.1),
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
            words(part).into_iter().filter(|w| !NOISE.contains(&w.as_str())).collect();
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
