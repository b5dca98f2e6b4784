//! Waygate's (once GE's) `.pca`. The keys' meanings agree with the reader of Tomviz.

use std::path::PathBuf;

use super::found::{Found, Monitored};
use super::laboratory::{StatedBeam, helical, origin};
use crate::Result;
use crate::io::containers::ini::{Ini, Section};
use crate::io::containers::series::Listing;
use crate::io::containers::table::{self, Column};
use crate::settings::{Axis, ScanOptions};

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

pub(super) fn read(found: &mut Found, file: &Ini, options: &ScanOptions) -> Result<()> {
    let [geometry, scan, image] = ["Geometry", "CT", "Image"].map(|name| file.section(name));
    let (path, name, listing) = (&file.path, name(file), Listing::beside(&file.path)?);
    check_orbit(found, file)?;
    found.info.format = "Waygate".into();
    let length = |key| geometry.need(key, Section::positive).map(|mm| (mm * 1e-3, key));

    let panel = file.section("Detector");
    let is_unbinned = panel.other_than(0.0, &["Binning"]).is_empty()
        && file.section("ImgProc").other_than(1.0, &["SwBin"]).is_empty();
    let pitch = panel.positive("PixelsizeX").ok().flatten().filter(|_| is_unbinned);
    let beam = StatedBeam {
        axis: length("FOD"),
        detector: length("FDD"),
        pixel: geometry.text("VoxelSizeX")?.map(|_| length("VoxelSizeX")).transpose(),
        pitch: pitch.map_or_else(|| length("VoxelSizeX"), |mm| Ok((mm * 1e-3, "PixelsizeX"))),
    };
    found.set_beam(path, beam)?;

    let count = || scan.need("NumberImages", Section::count);
    found.set_images(image, ["DimY", "DimX"], || {
        listing.series(&[(&name, 5), (&format!("{name}_"), 5)], 1..count()? + 1)
    })?;
    let table = listing.find(&format!("{name}.pcp"));
    if found.angles.is_none() {
        let used = found.in_use(count()?);
        if let Some(table) = table.clone() {
            found.read_degrees(table, Column::Named("RotPos"), used)?;
        } else {
            let step = scan.need("RotationSector", Section::number)? / count()? as f64;
            found.set_steps(0.0, step, used, origin(path, "RotationSector"));
        }
    }
    found.set_white_level(image, "FreeRay");
    if let Some(table) = table.filter(|_| options.flats.is_none()) {
        read_levels(found, table);
    }

    let offset = geometry.number("CalibValue")?.unwrap_or(0.0);
    found.info.center_hint = geometry.number("cx")?.map(|column| column + offset);
    if let Some(row) = geometry.number("cy")? {
        found.set_center_row(origin(path, "cy"), &[row, found.rows() - 1.0 - row]);
    }
    if let (Ok(Some(width)), Ok(Some(height))) =
        (geometry.positive("VoxelSizeX"), geometry.positive("VoxelSizeY"))
    {
        found.check_square(&origin(path, "VoxelSizeY"), height / width);
    }
    // No file has been seen to use these, so their unit and sign are left to the frames.
    let mut turns = vec![0.0];
    for key in ["Tilt", "DetectorRot"] {
        let Some(turn) = geometry.number(key)?.filter(|&turn| turn != 0.0) else { continue };
        turns.extend([turn, turn.to_degrees()].into_iter().flat_map(|degrees| [degrees, -degrees]));
        found.set_tilt(origin(path, key), &turns);
    }
    if let ([turn], Axis::Auto) = (&image.other_than(0.0, &["Rotation"])[..], options.axis) {
        found.refuse(origin(path, &format!("it has {turn}, so say with `axis` how the axis lies")));
    }
    Ok(())
}

/// Each image's open beam, of which `FreeRay` is the greatest.
fn read_levels(found: &mut Found, table: PathBuf) {
    let count = found.data.as_ref().map_or(0, |data| data.frames.shape()[0]);
    let levels =
        table::read(&table, |bytes| table::per_image(bytes, Column::Named("MeanGV"), count));
    if let (Ok(Some(counts)), Some(level)) = (levels, found.white_level.map(f64::from))
        && counts.iter().any(|count| (count / level - 1.0).abs() < 0.1)
    {
        let name = origin(&table, "MeanGV");
        found.monitor = Some(Monitored { counts, flats: vec![level], is_rate: true, name });
    }
    found.consulted.push(table);
}
