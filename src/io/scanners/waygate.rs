//! Waygate's (once GE's) `.pca`. The keys' meanings agree with the reader of Tomviz.

use std::path::{Path, PathBuf};

use super::found::{Found, Monitored};
use super::laboratory::{StatedBeam, missing_part, origin};
use crate::Result;
use crate::io::containers::folder;
use crate::io::containers::ini::{Ini, Section};
use crate::io::containers::series::Listing;
use crate::io::containers::table::{self, Column};
use crate::settings::{Axis, ScanOptions};

const STACK: &str = "Multiscan";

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
        found.need_pitch(&file.path, "[Helixscan] is active")?;
    }
    if is_active("Trajectory") {
        return Err(file.error("its [Trajectory] is active, and only circular scans are supported"));
    }
    if count_parts(file)? > 1 {
        found.refuse_stack(&file.path, "[Multiscan] is active")?;
    }
    Ok(())
}

fn count_parts(file: &Ini) -> Result<usize> {
    let stack = file.section(STACK);
    if stack.other_than(0.0, &["Active"]).is_empty() {
        Ok(1)
    } else {
        stack.need("NrScans", Section::count)
    }
}

/// What the parts of its stack are called, before their number.
pub(super) fn stack_name(file: &Ini) -> Option<String> {
    let is_numbering = |letter: char| letter.is_ascii_digit() || "_- ".contains(letter);
    count_parts(file)
        .is_ok_and(|count| count > 1)
        .then(|| name(file).trim_end_matches(is_numbering).into())
}

/// The descriptions of its stack's parts, if it has several. They lie beside it, or each in a folder
/// that is called as the part is.
pub(super) fn parts(file: &Ini) -> Result<Vec<PathBuf>> {
    let (count, Some(stack)) = (count_parts(file)?, stack_name(file)) else {
        return Ok(Vec::new());
    };
    let own = std::path::absolute(&file.path).unwrap_or(file.path.clone());
    let own = own.parent().unwrap_or(&own);
    let mut paths = folder::list(own)?;
    let around = own.parent().and_then(|outer| folder::list(outer).ok()).unwrap_or_default();
    paths.extend(Vec::from_iter(
        paths.iter().chain(&around).filter_map(|folder| in_own_folder(folder)),
    ));
    paths.retain(|path| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("pca")));
    paths.sort();
    paths.dedup();
    let has_images = |file: &Ini| {
        let name = name(file);
        Listing::beside(&file.path).is_ok_and(|listing| {
            listing.series(&[(&name, 5), (&format!("{name}_"), 5)], 1..2).is_ok()
        })
    };
    let distance = |file: &Ini| file.section("Geometry").number("FOD").ok().flatten();
    let described = paths.iter().filter_map(|path| Ini::open(path).ok());
    let all = Vec::from_iter(described.filter(|other| {
        stack_name(other).as_ref() == Some(&stack)
            && distance(other) == distance(file)
            && has_images(other)
    }));
    let part = |number: usize| {
        let is_it = |other: &&Ini| {
            other.section(STACK).count("ActNrScans").is_ok_and(|own| own == Some(number))
        };
        match Vec::from_iter(all.iter().filter(is_it))[..] {
            [] => Err(missing_part(file, count, &format!("that with ActNrScans={number}"))),
            [only] => Ok(only.path.clone()),
            [first, second, ..] => Err(file.error(format!(
                "both {} and {} could be part {number} of its stack; give the parts as inputs with `stitch=true`",
                first.path.display(), second.path.display()
            ))),
        }
    };
    (1..=count).map(part).collect()
}

/// The description that is called as its folder is, if there is one.
pub(super) fn in_own_folder(folder: &Path) -> Option<PathBuf> {
    let mut name = folder.file_name()?.to_owned();
    name.push(".pca");
    Some(folder.join(name)).filter(|path| path.is_file())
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
    found.set_images(image, &["DimY", "DimX"], || {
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

    let stack = file.section(STACK);
    if let (Ok(Some(number)), Ok(Some(step))) = (stack.number("ActNrScans"), stack.number("Dist")) {
        // Which way the parts run is left to the frames.
        found.place[1] = Some(1e-3 * step * number);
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
