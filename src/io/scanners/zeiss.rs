//! Zeiss's `.txrm`. The properties' meanings agree with the readers of DXchange, CIL and Tomviz.

use std::path::Path;

use super::found::Found;
use super::laboratory::{helical, origin, spread};
use crate::Result;
use crate::io::containers::xradia::Xradia;
use crate::settings::{InputKind, ScanOptions};
use crate::units::length_text;

const ANGLES: &str = "ImageInfo/Angles";
const PIXEL: &str = "ImageInfo/PixelSize";

/// Whether a name is that of a short series which the scanner takes beside the scan.
pub(super) fn is_auxiliary(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    stem.rsplit_once('_').is_some_and(|(_, last)| last == "drift" || last.starts_with("warmup"))
}

pub(super) fn read(found: &mut Found, path: &Path, options: &ScanOptions) -> Result<()> {
    let file = Xradia::open(path)?;
    let count = file.count()?;
    let need = |name, count| file.reals(name, count)?.ok_or_else(|| file.lacks(name));
    found.info.format = "Zeiss".into();
    found.set_pixel(path, (need(PIXEL, 1)?[0] * 1e-6, PIXEL))?;
    check_orbit(&file, count, found.info.pixel_size.unwrap_or_default())?;
    if found.data.is_none() {
        found.data = Some(file.images()?);
    }
    if found.angles.is_none() {
        found.set_degrees(need(ANGLES, count)?, origin(path, ANGLES));
    }
    let has_keyed_flats = found.keys.as_ref().is_some_and(|keys| keys.contains(&1.0));
    if found.flats.is_empty() && !has_keyed_flats && options.input_kind == InputKind::Counts {
        read_reference(found, &file)?;
    }

    // The distances of a parallel beam are dummies.
    let beam = "ImageInfo/XrayGeometry";
    if file.whole(beam)?.ok_or_else(|| file.lacks(beam))? == 1 {
        let distance = |name| {
            let held = file.size(name).map_or(1, |size| size / 4).clamp(1, count as u64);
            match need(name, held as usize)? {
                all if spread(&all) <= 0.01 * all[0].abs() => Ok(all[0].abs() * 1e-3),
                _ => Err(file
                    .error(format!("its {name} changes, and only circular scans are supported"))),
            }
        };
        let (axis, behind) =
            (distance("ImageInfo/StoRADistance")?, distance("ImageInfo/DtoRADistance")?);
        let detector = (axis + behind, "ImageInfo/StoRADistance and DtoRADistance");
        found.set_cone(path, (axis, "ImageInfo/StoRADistance"), Some(detector))?;
    }
    let moves =
        [file.reals("Alignment/X-Shifts", count)?, file.reals("Alignment/Y-Shifts", count)?];
    if moves.iter().any(Option::is_some) {
        let moves = moves.map(|moves| moves.unwrap_or(vec![0.0; count]));
        found.set_moves(moves, path, "Alignment/X-Shifts and Y-Shifts");
    }
    if let Ok(Some(offset)) = file.reals("AutoRecon/CenterShift", 1) {
        found.set_center_offset(offset[0]);
    }
    Ok(())
}

fn check_orbit(file: &Xradia, count: usize, pixel: f64) -> Result<()> {
    // The misspelling is the format's.
    for tiles in ["ImageInfo/MosiacRows", "ImageInfo/MosiacColumns"] {
        if let Some(number @ 2..) = file.whole(tiles)? {
            return Err(
                file.error(format!("it is a mosaic or stacked scan: its {tiles} is {number}"))
            );
        }
    }
    if let Some(mode @ 1..) = file.whole("ImageInfo/AcquisitionMode")? {
        return Err(file.error(format!(
            "it holds slices or single pictures, and not a scan's projections: its ImageInfo/AcquisitionMode is {mode}"
        )));
    }
    // The stage also moves by some pixels against rings, which the shifts undo.
    let heights = file.reals("ImageInfo/YPosition", count).ok().flatten();
    let travel = heights.map_or(0.0, |micrometres| spread(&micrometres) * 1e-6);
    if travel > pixel * file.rows()? as f64 / 2.0 {
        let sign =
            format!("or a stacked one: ImageInfo/YPosition moves by {}", length_text(travel));
        return Err(helical(&file.path, &sign));
    }
    Ok(())
}

fn read_reference(found: &mut Found, file: &Xradia) -> Result<()> {
    let several = (1..).map(|n| format!("MultiReferenceData/Image{n}"));
    let mut several = several.take_while(|name| file.size(name).is_some()).peekable();
    let flats = if several.peek().is_some() {
        file.stack(several, "MultiReferenceData/DataType")?
    } else if file.size("ReferenceData/Image").is_some() {
        file.stack(["ReferenceData/Image".into()].into_iter(), "ReferenceData/DataType")?
    } else {
        found.why_no_flats = Some(file.lacks("ReferenceData/Image").to_string());
        return Ok(());
    };
    found.flats.push((0, flats));
    found.needs_no_darks = true;
    Ok(())
}
