//! Bruker's SkyScan `.log`. The keys' meanings agree with the readers of TIGRE and Tomviz.

use std::path::PathBuf;

use super::found::Found;
use super::laboratory::{FAR, StatedBeam, missing_part, or_give, origin, per_image};
use crate::Result;
use crate::io::containers::ini::{Ini, Section};
use crate::io::containers::series::Listing;
use crate::io::containers::table::Column;
use crate::settings::Direction;

/// Later sections repeat some of this one's keys, for the reconstructed slices.
const SCAN: &str = "Acquisition";
const AXIS: &str = "Object to Source (mm)";
const DETECTOR: &str = "Camera to Source (mm)";
const PIXEL: &str = "Image Pixel Size (um)";
const STEP: &str = "Rotation Step (deg)";
const ROW: &str = "Optical Axis (line)";

const COLUMNS: &str = "Number of Columns";
const POSITIONS: &str = "Number Of Horizontal Offset Positions";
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

/// Refuses a scan that is not one circle, or one helix with a pitch.
pub(super) fn check_orbit(found: &Found, file: &Ini) -> Result<()> {
    if let Some(path) =
        file.section(SCAN).text("Scanning Trajectory")?.filter(|path| !is(path, "ROUND"))
    {
        let sign = format!("Scanning Trajectory={path}");
        if !["spiral", "heli"].iter().any(|word| path.to_lowercase().contains(word)) {
            return Err(file.error(format!("it has {sign}, and only ROUND is supported")));
        }
        found.need_pitch(&file.path, &sign)?;
    }
    match count_parts(file)? {
        parts @ 2.. => found.refuse_stack(&file.path, &format!("{parts} connected scans")),
        _ => Ok(()),
    }
}

/// What the parts of its stack are called, before their `~` and their number.
pub(super) fn stack_name(file: &Ini) -> Option<&str> {
    let (stack, part) = name(file).ok()?.rsplit_once('~')?;
    (part.len() == 2 && part.parse::<u8>().is_ok()).then_some(stack)
}

fn part_log(file: &Ini, part: usize) -> String {
    format!("{}~{part:02}.log", stack_name(file).or(name(file).ok()).unwrap_or_default())
}

fn count_parts(file: &Ini) -> Result<usize> {
    match file.section(SCAN).count("Number of connected scans")? {
        Some(parts) => Ok(parts),
        None if stack_name(file).is_none() => Ok(1),
        None => {
            let listing = Listing::beside(&file.path)?;
            Ok((0..100).take_while(|&part| listing.find(&part_log(file, part)).is_some()).count())
        }
    }
}

/// The logs of its stack's parts, if it has several.
pub(super) fn parts(file: &Ini) -> Result<Vec<PathBuf>> {
    let (count, listing) = (count_parts(file)?, Listing::beside(&file.path)?);
    // Files may have been renamed since.
    let stem = file.path.file_stem().unwrap_or_default().to_string_lossy();
    let renamed = |part: usize| {
        format!("{}~{part:02}.log", stem.rsplit_once('~').map_or(&*stem, |(stack, _)| stack))
    };
    let log = |part| {
        let log = listing.find(&part_log(file, part)).or_else(|| listing.find(&renamed(part)));
        log.ok_or_else(|| missing_part(file, count, &part_log(file, part)))
    };
    (0..count).filter(|_| count > 1).map(log).collect()
}

fn is(value: &str, word: &str) -> bool {
    value.eq_ignore_ascii_case(word)
}

pub(super) fn read(found: &mut Found, file: &Ini) -> Result<()> {
    let (scan, path) = (file.section(SCAN), &file.path);
    let mut listing = Listing::beside(path)?;
    check_orbit(found, file)?;
    found.info.format = "Bruker SkyScan".into();
    let is_cone = read_beam(found, scan)?;

    let count = || scan.need("Number of Files", Section::count);
    let mut is_one_short = false;
    let has_two_positions = scan.count(POSITIONS)?.is_some_and(|positions| positions > 1);
    let size = &["Number of Rows", COLUMNS][..if has_two_positions { 1 } else { 2 }];
    found.set_images(scan, size, || {
        let files = images(scan, &mut listing, count()?)?;
        is_one_short = files.len() < count()?;
        Ok(files)
    })?;
    if has_two_positions {
        read_positions(found, scan)?;
    }
    // A later part lies beyond the first row of the one before it.
    let position = scan
        .text("Scanning position")?
        .and_then(|text| text.replace(',', ".").trim_end_matches("mm").trim().parse::<f64>().ok());
    found.place[1] = position
        .filter(|millimetres| millimetres.is_finite())
        .map(|millimetres| -1e-3 * millimetres);
    if is_one_short {
        found.assume(origin(path, "Number of Files is one more than the projections, and is taken to count the _arc image"));
    }
    if found.angles.is_none() {
        let start = scan.number("Scanning Start Angle")?.unwrap_or(0.0);
        let (step, count) = (scan.need(STEP, Section::number)?, found.in_use(count()?));
        found.set_steps(start, step, count, origin(path, STEP));
    }
    read_level(found, scan)?;
    let drift = name(file).ok().and_then(|name| listing.find(&format!("{name}_TS.csv")));
    if let Some(table) = drift.clone().filter(|_| !found.has_given_shifts) {
        read_shifts(found, scan, table)?;
    }
    if let Some(offset) = file.section("Reconstruction").number("Postalignment").ok().flatten() {
        found.set_center_offset(offset);
    }

    if let Some(line) = scan.number(ROW)?.filter(|_| is_cone) {
        found.set_center_row(origin(path, ROW), &[found.rows() - line, line]);
    }
    // The scanner may have turned its images already.
    if let Some(turn) = scan.number("Image Rotation")? {
        found.set_tilt(origin(path, "Image Rotation"), &[0.0, turn, -turn]);
    }
    let is_corrected = scan.text("Geometrical Correction")?.is_some_and(|state| is(state, "ON"));
    for key in ["CameraXYRatio", "Camera X/Y Ratio"].into_iter().filter(|_| !is_corrected) {
        if let Ok(Some(ratio)) = file.section("System").positive(key) {
            found.check_square(&origin(path, key), ratio.recip());
        }
    }
    if let (Some(table), None, false) =
        (scan.text("TS modified according to")?, drift, found.has_given_shifts)
    {
        let table = table.rsplit('/').next().unwrap_or(table);
        found.assume(origin(
            path,
            &format!("the drift that the scanner found, from {table}, is not among its files"),
        ));
    }
    Ok(())
}

/// The log has one camera position's columns. The images have those of all, joined or side by side.
fn read_positions(found: &mut Found, scan: Section) -> Result<()> {
    let [positions, columns] =
        [scan.need(POSITIONS, Section::count)?, scan.need(COLUMNS, Section::count)?];
    let width = found.data.as_ref().map_or(0, |data| data.frames.shape()[2]);
    if positions == 2 && width == 2 * columns {
        found.shared_columns = Some(scan.need("Horizontal Overlap (pixel)", Section::count)?);
        if !found.may_be_part {
            found
                .refuse("each image holds two camera positions, which only a reconstruction joins");
        }
    } else if !((columns + 1..positions.saturating_mul(columns)).contains(&width)
        || width == columns && found.may_be_part)
    {
        return Err(scan.file.error(format!(
            "it has {positions} camera positions of {columns} columns, but the images have {width}; if each position has its own images, give them as inputs with `stitch=true`"
        )));
    }
    Ok(())
}

fn binning(scan: Section) -> Result<f64> {
    let text = scan.text("Camera binning")?.unwrap_or("1");
    let factor = text.split(['x', 'X']).next().and_then(|factor| factor.trim().parse::<u8>().ok());
    let wrong = || scan.file.error(format!("its Camera binning is {text}, and not such as 2x2"));
    factor.filter(|&factor| factor > 0).map(f64::from).ok_or_else(wrong)
}

/// Returns whether it is a cone.
fn read_beam(found: &mut Found, scan: Section) -> Result<bool> {
    let path = &scan.file.path;
    let length =
        |key, metres: f64| scan.need(key, Section::positive).map(|length| (length * metres, key));
    let axis = length(AXIS, 1e-3);
    let pixel = scan.text(PIXEL)?.map(|_| length(PIXEL, 1e-6)).transpose();
    let pitch = match scan.file.section("System").positive("Camera Pixel Size (um)") {
        Ok(Some(pitch)) => binning(scan)
            .map(|factor| (pitch * 1e-6 * factor, "Camera Pixel Size (um) and Camera binning")),
        _ => length(PIXEL, 1e-6),
    };
    // Synchrotron scans are given such logs too, so that Bruker's software will take them.
    if axis.as_ref().is_ok_and(|(metres, _)| *metres >= FAR) {
        if let Ok(pixel) = pixel.transpose().unwrap_or(pitch) {
            found.set_pixel(path, pixel)?;
        }
        return Ok(false);
    }
    found.set_beam(path, StatedBeam { axis, detector: length(DETECTOR, 1e-3), pixel, pitch })?;
    // Tomviz found a real CC scan to be sharp with what is forward here.
    found.info.geometry.direction = match scan.text("Rotation Direction")? {
        Some(way) if is(way, "CC") || is(way, "CCW") => Some(Direction::Forward),
        Some(way) if is(way, "CW") => Some(Direction::Reverse),
        _ => None,
    };
    if found.info.geometry.direction.is_some() {
        found.credit("direction", path, "Rotation Direction");
    }
    Ok(true)
}

fn images(scan: Section, listing: &mut Listing, count: usize) -> Result<Vec<PathBuf>> {
    let format = scan.text("Image Format")?.unwrap_or("TIFF");
    let formats: [&[&str]; 4] = [&["tif", "tiff"], &["bmp"], &["png"], &["jpg", "jpeg"]];
    let is_stated =
        |extensions: &&[&str]| extensions.iter().any(|end| format.to_lowercase().contains(end));
    listing.extensions = formats.into_iter().find(is_stated).ok_or_else(|| {
        scan.file.error(format!("its Image Format is {format}, and not TIFF, BMP, PNG or JPG"))
    })?;
    let prefix = name(scan.file)?;
    let digits = scan.count("Filename Index Length")?.into_iter().chain(4..=8);
    let stem = scan.file.path.file_stem().unwrap_or_default().to_string_lossy();
    let namings: Vec<_> = digits.flat_map(|digits| [(prefix, digits), (&*stem, digits)]).collect();
    // Older models count a picture for the archive among the files.
    let has_arc =
        count > 1 && listing.find(&format!("{prefix}_arc.{}", listing.extensions[0])).is_some();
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
        let moves = per_image(&file, Column::At(place), count);
        let moves = moves.map_err(|error| or_give(error, "`shifts=none` to do without it"))?;
        Ok::<_, crate::Error>(moves.into_iter().map(|pixels| pixels / factor).collect())
    };
    found.set_moves([column(1)?, column(2)?], &file, "columns 2 and 3");
    found.files.push(file);
    Ok(())
}
