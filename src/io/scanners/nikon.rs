//! Nikon's `.xtekct`. The keys' meanings agree with the readers of CIL and TIGRE.

use std::path::{Path, PathBuf};

use super::found::Found;
use super::laboratory::{helical, origin};
use crate::io::containers::ini::{Ini, Section};
use crate::io::containers::series::Listing;
use crate::io::containers::table::Column;
use crate::{Result, units};

const CIRCLE: &str = "XTekCT";
const HELIX: &str = "XTekHelixCT";

pub(super) fn is_own(file: &Ini) -> bool {
    file.section(CIRCLE).exists() || file.section(HELIX).exists()
}

/// What its images are called.
pub(super) fn name(file: &Ini) -> Result<&str> {
    let scan = file.section(CIRCLE);
    scan.text("InputName")?.map_or_else(|| scan.need("Name", Section::text), Ok)
}

pub(super) fn read(found: &mut Found, file: &Ini) -> Result<()> {
    let (scan, path) = (file.section(CIRCLE), &file.path);
    if file.section(HELIX).exists() {
        return Err(helical(path, &format!("[{HELIX}]")));
    }
    if let [pitch] = &scan.other_than(0.0, &["Pitch"])[..] {
        return Err(helical(path, pitch));
    }
    found.info.format = "Nikon".into();
    let unit = scan.text("Units")?.unwrap_or("mm");
    let scale = units::metres(unit)
        .ok_or_else(|| file.error(format!("its Units, {unit}, is not a unit of length")))?;
    let length = |key| scan.need(key, Section::positive).map(|length| (length * scale, key));
    let (axis, detector) = (length("SrcToObject")?, length("SrcToDetector")?);
    found.set_cone(path, axis, Some(detector))?;
    let (pitch, _) = length("DetectorPixelSizeX")?;
    let pixel = pitch * axis.0 / detector.0;
    found.set_pixel(path, (pixel, "DetectorPixelSizeX, over the magnification"))?;

    let count = || scan.need("Projections", Section::count);
    found.set_images(scan, ["DetectorPixelsY", "DetectorPixelsX"], || {
        let prefix = format!("{}{}", name(file)?, scan.text("InputSeparator")?.unwrap_or("_"));
        let digits = scan.count("InputDigits")?.unwrap_or(4);
        let namings = [(&*prefix, digits), (&prefix, 5), (&prefix, 6), (name(file)?, digits)];
        Listing::new(&image_folder(scan)?)?.series(&namings, 1..count()? + 1)
    })?;
    if found.angles.is_none() {
        read_angles(found, scan, found.in_use(count()?))?;
    }
    found.set_white_level(scan, "WhiteLevel");

    let [top, bottom] =
        [scan.number("CentreOfRotationTop")?, scan.number("CentreOfRotationBottom")?];
    let at_detector = top.zip(bottom).map(|(top, bottom)| (top + bottom) / 2.0 / pitch);
    let at_axis = scan.number("ObjectOffsetX")?.map(|offset| offset / pixel);
    // Both are zero until the scanner's software has looked for the axis.
    if let Some(offset) = at_axis.into_iter().chain(at_detector).find(|&offset| offset != 0.0) {
        found.set_center_offset(offset * scale);
    }
    let places =
        ["ObjectRoll", "ObjectTilt", "ObjectOffsetY", "DetectorOffsetX", "DetectorOffsetY"];
    let unused = [
        scan.other_than(0.0, &places),
        scan.other_than(top.unwrap_or(0.0), &["CentreOfRotationBottom"]),
        scan.other_than(scan.need("DetectorPixelSizeX", Section::number)?, &["DetectorPixelSizeY"]),
        scan.other_than(0.0, &["Scattering", "CoefX2", "CoefX3", "CoefX4"]),
    ];
    found.pass_over(path, &unused.concat());
    Ok(())
}

/// A full path is that of the scanner's own computer, so only its last folder is looked for.
fn image_folder(scan: Section) -> Result<PathBuf> {
    let own = scan.file.path.parent().unwrap_or(Path::new(""));
    let stated = scan.text("InputFolderName")?.unwrap_or_default().trim_end_matches('/');
    let is_relative =
        |path: &&str| !path.is_empty() && !path.starts_with('/') && !path.contains(':');
    let tries =
        [stated, stated.rsplit('/').next().unwrap_or_default()].into_iter().filter(is_relative);
    Ok(tries.map(|path| own.join(path)).find(|path| path.is_dir()).unwrap_or(own.into()))
}

fn read_angles(found: &mut Found, scan: Section, count: usize) -> Result<()> {
    let (path, name) = (&scan.file.path, name(scan.file).unwrap_or_default());
    let stem = path.file_stem().unwrap_or_default().display();
    let tables = [
        format!("{stem}.ang"),
        format!("{name}.ang"),
        format!("{name}_ctdata.txt"),
        "_ctdata.txt".into(),
    ];
    for listing in [Listing::beside(path)?, Listing::new(&image_folder(scan)?)?] {
        if let Some(table) = tables.iter().find_map(|table| listing.find(table)) {
            return found.read_degrees(table, Column::At(1), count);
        }
    }
    let start = scan.need("InitialAngle", Section::number)?;
    let step = scan.need("AngularStep", Section::number)?;
    found.set_steps(start, step, count, origin(path, "InitialAngle and AngularStep"));
    Ok(())
}
