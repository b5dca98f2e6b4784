//! Nikon's `.xtekct`. The keys' meanings agree with the readers of CIL and TIGRE.

use std::path::{Path, PathBuf};

use super::found::Found;
use super::laboratory::{StatedBeam, origin, per_image};
use crate::io::containers::ini::{Ini, Section};
use crate::io::containers::series::Listing;
use crate::io::containers::table::Column;
use crate::{Result, units};

const CIRCLE: &str = "XTekCT";
const HELIX: &str = "XTekHelixCT";

pub(super) fn is_own(file: &Ini) -> bool {
    file.section(CIRCLE).exists() || file.section(HELIX).exists()
}

fn scan_of(file: &Ini) -> Section<'_> {
    file.section(if file.section(HELIX).exists() { HELIX } else { CIRCLE })
}

/// What its images are called.
pub(super) fn name(file: &Ini) -> Result<&str> {
    let scan = scan_of(file);
    scan.text("InputName")?.map_or_else(|| scan.need("Name", Section::text), Ok)
}

pub(super) fn read(found: &mut Found, file: &Ini) -> Result<()> {
    let (scan, path) = (scan_of(file), &file.path);
    if file.section(HELIX).exists() {
        found.need_pitch(path, &format!("[{HELIX}]"))?;
    }
    if let [pitch] = &scan.other_than(0.0, &["Pitch"])[..] {
        found.need_pitch(path, pitch)?;
    }
    found.info.format = "Nikon".into();
    let unit = scan.text("Units")?.unwrap_or("mm");
    let scale = units::metres(unit)
        .ok_or_else(|| file.error(format!("its Units, {unit}, is not a unit of length")))?;
    let length = |key| scan.need(key, Section::positive).map(|length| (length * scale, key));
    let pitch = scan.positive("DetectorPixelSizeX").ok().flatten();
    let beam = StatedBeam {
        axis: length("SrcToObject"),
        detector: length("SrcToDetector"),
        pixel: Ok(None),
        pitch: length("DetectorPixelSizeX"),
    };
    found.set_beam(path, beam)?;

    let count = || scan.need("Projections", Section::count);
    found.set_images(scan, &["DetectorPixelsY", "DetectorPixelsX"], || {
        let prefix = format!("{}{}", name(file)?, scan.text("InputSeparator")?.unwrap_or("_"));
        let digits = scan.count("InputDigits")?.unwrap_or(4);
        let namings = [(&*prefix, digits), (&prefix, 5), (&prefix, 6), (name(file)?, digits)];
        Listing::new(&image_folder(scan)?)?.series(&namings, 1..count()? + 1)
    })?;
    if found.angles.is_none() {
        read_angles(found, scan, found.in_use(count()?))?;
    }
    found.set_white_level(scan, "WhiteLevel");

    if let Some((width, height)) = pitch.zip(scan.positive("DetectorPixelSizeY")?) {
        found.check_square(&origin(path, "DetectorPixelSizeY"), height / width);
    }
    let pitch = pitch.or(found.given.detector_pixel_size.map(|metres| metres / scale));
    read_pose(found, scan, pitch, scale)
}

/// `pitch` is in the file's unit, of which `scale` is the metres. Readers disagree on every sign.
fn read_pose(found: &mut Found, scan: Section, pitch: Option<f64>, scale: f64) -> Result<()> {
    let path = &scan.file.path;
    let stated = |key| Ok::<_, crate::Error>(scan.number(key)?.filter(|&value| value != 0.0));
    let ends = scan.number("CentreOfRotationTop")?.zip(scan.number("CentreOfRotationBottom")?);
    let ends = ends.zip(pitch).map(|((top, bottom), pitch)| [top / pitch, bottom / pitch]);
    let at_axis = stated("ObjectOffsetX")?.zip(found.info.pixel_size);
    let at_axis = at_axis.map(|(offset, pixel)| offset * scale / pixel);
    // Both are zero until the scanner's software has looked for the axis.
    let at_detector =
        ends.map(|[top, bottom]| (top + bottom) / 2.0).filter(|&offset| offset != 0.0);
    if let Some(offset) = at_axis.or(at_detector) {
        found.set_center_offset(offset);
    }

    if let Some(roll) = stated("ObjectRoll")? {
        found.set_tilt(origin(path, "ObjectRoll"), &[roll, -roll]);
    } else if let Some([top, bottom]) = ends {
        let roll = ((bottom - top) / found.rows()).atan().to_degrees();
        found.set_tilt(origin(path, "CentreOfRotationTop and Bottom"), &[roll, -roll]);
    }
    found.set_lamino(origin(path, "ObjectTilt"), stated("ObjectTilt")?.unwrap_or(0.0));
    if let Some((offset, pitch)) = stated("DetectorOffsetY")?.zip(pitch) {
        let (middle, rows) = ((found.rows() - 1.0) / 2.0, offset / pitch);
        found.set_center_row(origin(path, "DetectorOffsetY"), &[middle + rows, middle - rows]);
    }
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
            let mut degrees = per_image(&table, Column::At(1), count)?;
            // The stage's angles may wrap round at 360°, also just before the start.
            let mut before = if degrees[0] > 359.0 { 0.0 } else { degrees[0] };
            for angle in &mut degrees {
                *angle -= 360.0 * ((*angle - before) / 360.0).round();
                before = *angle;
            }
            // That table counts from the scan's start, and the other has the stage's own angles.
            let is_relative = !table.extension().is_some_and(|end| end.eq_ignore_ascii_case("ang"));
            let start = scan
                .number("InitialAngle")?
                .filter(|start| is_relative && degrees[0].abs() < (degrees[0] - start).abs());
            let step = scan.number("AngularStep")?.unwrap_or(0.0);
            let is_opposed = is_relative && step * (degrees[degrees.len() - 1] - degrees[0]) < 0.0;
            for angle in &mut degrees {
                *angle = start.unwrap_or(0.0) + if is_opposed { -*angle } else { *angle };
            }
            found.set_degrees(degrees, table.display().to_string());
            found.files.push(table);
            return Ok(());
        }
    }
    let start = scan.need("InitialAngle", Section::number)?;
    let step = scan.need("AngularStep", Section::number)?;
    found.set_steps(start, step, count, origin(path, "InitialAngle and AngularStep"));
    Ok(())
}
