//! Waygate's (once GE's) `.pca`. The keys' meanings agree with the reader of Tomviz.

use super::found::Found;
use super::laboratory::{helical, origin};
use crate::Result;
use crate::io::containers::ini::{Ini, Section};
use crate::io::containers::series::Listing;
use crate::io::containers::table::Column;

pub(super) fn is_own(file: &Ini) -> bool {
    let has = |section, key| !matches!(file.section(section).text(key), Ok(None));
    has("Geometry", "FOD") || has("Geometry", "FDD") || has("CT", "NumberImages")
}

/// What its images are called.
pub(super) fn name(file: &Ini) -> String {
    file.path.file_stem().unwrap_or_default().to_string_lossy().into()
}

/// Refuses a scan that is not one circle.
pub(super) fn check_orbit(found: &Found, file: &Ini) -> Result<()> {
    let is_active = |section| !file.section(section).other_than(0.0, &["Active"]).is_empty();
    if is_active("Helixscan") {
        return Err(helical(&file.path, "[Helixscan] is active"));
    }
    if is_active("Trajectory") {
        return Err(file.error("its [Trajectory] is active, and only circular scans are supported"));
    }
    if is_active("Multiscan") && file.section("Multiscan").number("NrScans")? != Some(1.0) {
        found.refuse_stack(&file.path, "[Multiscan] is active")?;
    }
    Ok(())
}

pub(super) fn read(found: &mut Found, file: &Ini) -> Result<()> {
    let [geometry, scan, image] = ["Geometry", "CT", "Image"].map(|name| file.section(name));
    let (path, name, listing) = (&file.path, name(file), Listing::beside(&file.path)?);
    check_orbit(found, file)?;
    found.info.format = "Waygate".into();
    let length = |key| geometry.need(key, Section::positive).map(|mm| (mm * 1e-3, key));
    let (axis, detector) = (length("FOD")?, length("FDD")?);
    found.set_cone(path, axis, Some(detector))?;
    let panel = file.section("Detector");
    let is_unbinned = panel.other_than(0.0, &["Binning"]).is_empty()
        && file.section("ImgProc").other_than(1.0, &["SwBin"]).is_empty();
    let pixel = match (geometry.text("VoxelSizeX")?, panel.positive("PixelsizeX")) {
        (None, Ok(Some(mm))) if is_unbinned => {
            (mm * 1e-3 * axis.0 / detector.0, "PixelsizeX, over the magnification")
        }
        _ => length("VoxelSizeX")?,
    };
    found.set_pixel(path, pixel)?;
    found.set_center_row(geometry, "cy")?;

    let count = || scan.need("NumberImages", Section::count);
    found.set_images(image, ["DimY", "DimX"], || {
        listing.series(&[(&name, 5), (&format!("{name}_"), 5)], 1..count()? + 1)
    })?;
    if found.angles.is_none() {
        let used = found.in_use(count()?);
        if let Some(table) = listing.find(&format!("{name}.pcp")) {
            found.read_degrees(table, Column::Named("RotPos"), used)?;
        } else {
            let step = scan.need("RotationSector", Section::number)? / count()? as f64;
            found.set_steps(0.0, step, used, origin(path, "RotationSector"));
        }
    }
    found.set_white_level(image, "FreeRay");

    let offset = geometry.number("CalibValue")?.unwrap_or(0.0);
    found.info.center_hint = geometry.number("cx")?.map(|column| column + offset);
    let width = geometry.number("VoxelSizeX")?;
    let unused = [
        geometry.other_than(0.0, &["Tilt", "DetectorRot"]),
        image.other_than(0.0, &["Rotation"]),
        width.map(|width| geometry.other_than(width, &["VoxelSizeY"])).unwrap_or_default(),
    ];
    found.pass_over(path, &unused.concat());
    Ok(())
}
