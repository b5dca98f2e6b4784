//! Which chip an adapter has. The ids are from the PCI ID Repository and from Mesa.

use std::ops::RangeInclusive;

pub(super) struct Chip {
    pub(super) vendor: &'static str,
    /// As the table names them: CLBlast's name for the chip, and the family that shares its rows.
    pub(super) architectures: &'static [&'static str],
    pub(super) ids: &'static [RangeInclusive<u32>],
    /// What Mesa calls it in an adapter's name. OpenGL gives no id.
    pub(super) words: &'static [&'static str],
}

const fn chip(
    vendor: &'static str,
    architectures: &'static [&'static str],
    ids: &'static [RangeInclusive<u32>],
    words: &'static [&'static str],
) -> Chip {
    Chip { vendor, architectures, ids, words }
}

#[rustfmt::skip]
pub(super) const CHIPS: &[Chip] = &[
    chip("NVIDIA", &["SM2.0"], &[0x06c0..=0x06df, 0x1080..=0x109f], &[]),
    chip("NVIDIA", &["SM3.0", "Kepler"], &[0x0fc0..=0x0fff, 0x1180..=0x11ff], &[]),
    chip("NVIDIA", &["SM3.5", "Kepler"], &[0x1000..=0x103f, 0x1280..=0x12bf], &[]),
    chip("NVIDIA", &["SM5.0"], &[0x1340..=0x13bf, 0x174d..=0x179c], &[]),
    chip("NVIDIA", &["SM5.2"], &[0x13c0..=0x143f, 0x1617..=0x1667, 0x17c0..=0x17ff], &[]),
    chip("NVIDIA", &["SM6.0"], &[0x15f0..=0x15ff], &[]),
    chip("NVIDIA", &["SM6.1"], &[0x1b00..=0x1d7f], &[]),
    chip("NVIDIA", &["SM7.0"], &[0x1d80..=0x1dff], &[]),
    chip("NVIDIA", &["SM7.5"], &[0x1e00..=0x1fff, 0x2180..=0x21ff], &[]),
    chip("NVIDIA", &["SM8.0"], &[0x2080..=0x20ff], &[]),
    chip("NVIDIA", &["SM8.6"], &[0x2200..=0x22ff, 0x2400..=0x25ff], &[]),
    chip("NVIDIA", &["SM8.9"], &[0x2680..=0x28ff], &[]),
    chip("NVIDIA", &["SM12.0"], &[0x2b80..=0x2fff], &[]),
    chip("AMD", &["Cypress"], &[0x6880..=0x689f], &["cypress"]),
    chip("AMD", &["Turks"], &[0x6740..=0x675f], &["turks"]),
    chip("AMD", &["Tahiti", "GCN"], &[0x6780..=0x679f], &["tahiti"]),
    chip("AMD", &["Pitcairn", "GCN"], &[0x6800..=0x681f], &["pitcairn"]),
    chip("AMD", &["Oland", "GCN"], &[0x6600..=0x663f], &["oland"]),
    chip("AMD", &["Hawaii", "GCN"], &[0x67a0..=0x67bf], &["hawaii"]),
    chip("AMD", &["Tonga", "GCN"], &[0x6920..=0x693f], &["tonga"]),
    chip("AMD", &["Fiji", "GCN"], &[0x7300..=0x730f], &["fiji"]),
    chip("AMD", &["Ellesmere", "GCN"], &[0x67c0..=0x67df, 0x6fdf..=0x6fdf], &["polaris10"]),
    chip("AMD", &["Vega", "GCN"], &[0x6860..=0x687f], &["vega10"]),
    chip("AMD", &["gfx902", "GCN"], &[0x15d8..=0x15d8, 0x15dd..=0x15dd], &["raven", "raven2"]),
    chip("AMD", &["gfx906", "GCN"], &[0x66a0..=0x66af], &["vega20"]),
    chip("AMD", &["gfx90c", "GCN"], &[0x15e7..=0x15e7, 0x1636..=0x1638, 0x164c..=0x164c], &["renoir"]),
    chip("AMD", &["GCN"], &[0x6640..=0x666f, 0x6820..=0x683f, 0x6900..=0x6907], &["bonaire", "hainan", "verde", "iceland"]),
    chip("AMD", &["GCN"], &[0x67e0..=0x67ff, 0x694c..=0x69af], &["polaris11", "polaris12", "vegam", "vega12"]),
    chip("AMD", &["GCN"], &[0x1304..=0x131d, 0x9830..=0x98e4], &["kaveri", "kabini", "carrizo", "stoney"]),
    chip("AMD", &["gfx1010", "RDNA"], &[0x7310..=0x731f], &["navi10"]),
    chip("AMD", &["gfx1030", "RDNA"], &[0x73a0..=0x73bf], &["navi21"]),
    chip("AMD", &["gfx1031", "RDNA"], &[0x73c0..=0x73df], &["navi22"]),
    chip("AMD", &["gfx1032", "RDNA"], &[0x73e0..=0x73ff], &["navi23"]),
    chip("AMD", &["gfx1034", "RDNA"], &[0x7420..=0x743f], &["navi24"]),
    chip("AMD", &["gfx1035", "RDNA"], &[0x164d..=0x164d, 0x1681..=0x1681], &["rembrandt"]),
    chip("AMD", &["gfx1036", "RDNA"], &[0x13c0..=0x13c0, 0x1506..=0x1506, 0x164e..=0x164e], &["mendocino"]),
    chip("AMD", &["RDNA"], &[0x7340..=0x736f, 0x1435..=0x1435, 0x163f..=0x163f], &["navi12", "navi14", "vangogh"]),
    chip("AMD", &["gfx1100", "RDNA3"], &[0x7440..=0x745f], &["navi31"]),
    chip("AMD", &["gfx1101", "RDNA3"], &[0x7460..=0x747f], &["navi32"]),
    chip("AMD", &["gfx1102", "RDNA3"], &[0x7480..=0x749f], &["navi33"]),
    chip("AMD", &["gfx1103", "RDNA3"], &[0x15bf..=0x15bf, 0x15c8..=0x15c8, 0x1900..=0x1901], &["phoenix", "phoenix2"]),
    chip("AMD", &["RDNA3"], &[0x1114..=0x1114, 0x150e..=0x150e, 0x1586..=0x1586], &["strix", "strix1", "krackan1"]),
    chip("AMD", &["gfx1201", "RDNA4"], &[0x7550..=0x755f], &["gfx1201"]),
    chip("AMD", &["RDNA4"], &[0x7590..=0x759f], &["gfx1200"]),
    chip("Intel", &["Gen9"], &[0x1900..=0x193f, 0x5900..=0x593f, 0x87c0..=0x87ca], &["skl", "kbl", "aml"]),
    chip("Intel", &["Gen9"], &[0x3e90..=0x3eaf, 0x9b21..=0x9bff], &["cfl", "whl", "cml"]),
    chip("Intel", &["Gen9"], &[0x3184..=0x3185, 0x5a84..=0x5a85], &["glk", "apl"]),
    chip("Intel", &["Gen9"], &[0x4541..=0x4571, 0x4e51..=0x4e71, 0x8a50..=0x8a71], &["ehl", "jsl", "icl"]),
    chip("Intel", &["Xe"], &[0x4c8a..=0x4c9a, 0x9a40..=0x9aff], &["rkl", "tgl"]),
    chip("Intel", &["Xe"], &[0x4626..=0x46d4, 0xa720..=0xa7ad], &["adl", "rpl"]),
    chip("Intel", &["Xe"], &[0x4905..=0x4909, 0x5690..=0x56c2], &["dg1", "dg2"]),
    chip("Intel", &["Xe"], &[0x7d40..=0x7dd5, 0xb640..=0xb640], &["mtl", "arl"]),
    chip("Intel", &["Xe2"], &[0x6420..=0x64b0, 0xe202..=0xe223], &["lnl", "bmg"]),
];
