//! Bruker's SkyScan `.log`. The keys' meanings agree with the readers of TIGRE and Tomviz.

use std::path::PathBuf;

use super::found::Found;
use super::laboratory::{FAR, helical, origin};
use crate::Result;
use crate::io::containers::ini::{Ini, Section};
use crate::io::containers::series::Listing;
use crate::io::containers::table::{self, Column};
use crate::settings::Direction;

/// Later sections repeat some of this one's keys, for the reconstructed slices.
const SCAN: &str = "Acquisition";
const AXIS: &str = "Object to Source (mm)";
const DETECTOR: &str = "Camera to Source (mm)";
const PIXEL: &str = "Image Pixel Size (um)";
const STEP: &str = "Rotation Step (deg)";
const LEVEL: &str = "Reference Intensity";

pub(super) fn is_own(file: &Ini) -> bool {
    let scanner = file.section("System").text("Scanner").ok().flatten().unwrap_or_default();
    let scan = file.section(SCAN);
    !matches!(scan.text(AXIS), Ok(None))
        || (scan.exists() && scanner.to_lowercase().contains("skyscan"))
}

/// What its images are called.
pub(super) fn name(file: &Ini) -> Result<&str> {
    file.section(SCAN).need("Filename Prefix", Section::text)
}

/// Refuses a scan that is not one circle.
pub(super) fn check_orbit(found: &Found, file: &Ini) -> Result<()> {
    let scan = file.section(SCAN);
    if let Some(path) = scan.text("Scanning Trajectory")?.filter(|path| !is(path, "ROUND")) {
        let sign = format!("Scanning Trajectory={path}");
        let is_helix = ["spiral", "heli"].iter().any(|word| path.to_lowercase().contains(word));
        let other = file.error(format!("it has {sign}, and only ROUND is supported"));
        return Err(if is_helix { helical(&file.path, &sign) } else { other });
    }
    let prefix = name(file).unwrap_or_default();
    let is_part = prefix
        .rsplit_once('~')
        .is_some_and(|(_, part)| part.len() == 2 && part.parse::<u8>().is_ok());
    match scan.number("Number of connected scans")? {
        Some(parts) if parts > 1.0 => {
            found.refuse_stack(&file.path, &format!("{parts} connected scans"))
        }
        None if is_part => found.refuse_stack(&file.path, &format!("Filename Prefix={prefix}")),
        _ => Ok(()),
    }
}

fn is(value: &str, word: &str) -> bool {
    value.eq_ignore_ascii_case(word)
}

pub(super) fn read(found: &mut Found, file: &Ini) -> Result<()> {
    let (scan, path, listing) = (file.section(SCAN), &file.path, Listing::beside(&file.path)?);
    check_orbit(found, file)?;
    found.info.format = "Bruker SkyScan".into();
    read_beam(found, scan)?;

    let count = || scan.need("Number of Files", Section::count);
    let mut is_one_short = false;
    found.set_images(scan, ["Number of Rows", "Number of Columns"], || {
        let files = images(scan, &listing, count()?)?;
        is_one_short = files.len() < count()?;
        Ok(files)
    })?;
    if is_one_short {
        found.assume(origin(path, "Number of Files is one more than the projections, and is taken to count the _arc image"));
    }
    if found.angles.is_none() {
        let start = scan.number("Scanning Start Angle")?.unwrap_or(0.0);
        let (step, count) = (scan.need(STEP, Section::number)?, found.in_use(count()?));
        found.set_steps(start, step, count, origin(path, STEP));
    }
    read_level(found, scan)?;
    if let Some(table) = name(file).ok().and_then(|name| listing.find(&format!("{name}_TS.csv"))) {
        read_shifts(found, scan, table)?;
    }
    if let Some(offset) = file.section("Reconstruction").number("Postalignment").ok().flatten() {
        found.set_center_offset(offset);
    }

    let mut unused = scan.other_than(0.0, &["Image Rotation"]);
    if !scan.text("Geometrical Correction")?.is_some_and(|state| is(state, "ON")) {
        unused
            .extend(file.section("System").other_than(1.0, &["CameraXYRatio", "Camera X/Y Ratio"]));
    }
    if let (Some(table), None) = (scan.text("TS modified according to")?, &found.shifts) {
        unused.push(format!("the shifts in {}", table.rsplit('/').next().unwrap_or(table)));
    }
    found.pass_over(path, &unused);
    Ok(())
}

fn binning(scan: Section) -> Result<f64> {
    let text = scan.text("Camera binning")?.unwrap_or("1");
    let factor = text.split(['x', 'X']).next().and_then(|factor| factor.trim().parse::<u8>().ok());
    let wrong = || scan.file.error(format!("its Camera binning is {text}, and not such as 2x2"));
    factor.filter(|&factor| factor > 0).map(f64::from).ok_or_else(wrong)
}

fn read_beam(found: &mut Found, scan: Section) -> Result<()> {
    let path = &scan.file.path;
    let length = |key| scan.need(key, Section::positive).map(|mm| (mm * 1e-3, key));
    let (axis, mut magnification) = (length(AXIS)?, 1.0);
    // Synchrotron scans are given such logs too, so that Bruker's software will take them.
    if axis.0 < FAR {
        let detector = length(DETECTOR)?;
        magnification = detector.0 / axis.0;
        found.set_cone(path, axis, Some(detector))?;
        found.set_center_row(scan, "Optical Axis (line)")?;
        // Tomviz found a real CC scan to be sharp with what is forward here.
        found.info.geometry.direction = match scan.text("Rotation Direction")? {
            Some(way) if is(way, "CC") || is(way, "CCW") => Some(Direction::Forward),
            Some(way) if is(way, "CW") => Some(Direction::Reverse),
            _ => None,
        };
        if found.info.geometry.direction.is_some() {
            found.credit("direction", path, "Rotation Direction");
        }
    }
    let pixel =
        match (scan.text(PIXEL)?, scan.file.section("System").positive("Camera Pixel Size (um)")) {
            (None, Ok(Some(pitch))) => (
                pitch * 1e-6 * binning(scan)? / magnification,
                "Camera Pixel Size (um) and Camera binning, over the magnification",
            ),
            _ => (scan.need(PIXEL, Section::positive)? * 1e-6, PIXEL),
        };
    found.set_pixel(path, pixel)
}

fn images(scan: Section, listing: &Listing, count: usize) -> Result<Vec<PathBuf>> {
    if let Some(format) =
        scan.text("Image Format")?.filter(|format| !format.to_lowercase().contains("tif"))
    {
        return Err(scan
            .file
            .error(format!("its Image Format is {format}, and only TIFF is supported")));
    }
    let prefix = name(scan.file)?;
    let digits = scan.count("Filename Index Length")?.into_iter().chain(4..=8);
    let namings: Vec<_> = digits.map(|digits| (prefix, digits)).collect();
    // Older models count a picture for the archive among the files.
    let has_arc = count > 1 && listing.find(&format!("{prefix}_arc.tif")).is_some();
    listing.series(&namings, 0..count).or_else(|missing| {
        has_arc.then(|| listing.series(&namings, 0..count - 1).ok()).flatten().ok_or(missing)
    })
}

fn read_level(found: &mut Found, scan: Section) -> Result<()> {
    let path = &scan.file.path;
    if scan.text("Flat Field Correction")?.is_some_and(|state| is(state, "OFF")) {
        found.why_no_flats = Some(origin(path, "Flat Field Correction is OFF"));
    } else if let (None, Some(bits @ 1..=32)) = (scan.text(LEVEL)?, scan.count("Depth (bits)")?) {
        let level = 2f32.powi(bits as i32) - 1.0;
        found.white_level = Some(level);
        found.doubt_of_level = Some(origin(
            path,
            &format!(
                "it has no {LEVEL}, so the open beam is taken for {level}; `air_columns` measures it"
            ),
        ));
    } else {
        found.set_white_level(scan, LEVEL);
    }
    Ok(())
}

/// The thermal drift. Its columns, sign and unbinned pixels are as TIGRE takes them.
fn read_shifts(found: &mut Found, scan: Section, file: PathBuf) -> Result<()> {
    let (count, factor) =
        (found.data.as_ref().map_or(0, |data| data.frames.shape()[0]), binning(scan)?);
    let column = |place| {
        let moves = table::read(&file, Column::At(place), count)?;
        Ok(moves.into_iter().map(|pixels| pixels / factor).collect())
    };
    match column(1).and_then(|x| Ok([x, column(2)?])) {
        Ok(moves) => found.set_moves(moves, &file, "columns 2 and 3, whose sign is unconfirmed"),
        // The scan is whole without it, and its layout is known only at second hand.
        Err::<_, crate::Error>(error) => {
            found.assume(format!("{error}, so its shifts are not applied"))
        }
    }
    found.files.push(file);
    Ok(())
}
