//! Zeiss's `.txrm`. The properties' meanings agree with the readers of DXchange, CIL and Tomviz.

use std::path::Path;
use std::sync::Arc;

use super::found::Found;
use super::laboratory::{StatedBeam, or_give, origin, spread};
use crate::Result;
use crate::io::containers::folder;
use crate::io::containers::stack::Stack;
use crate::io::containers::views::Selected;
use crate::io::containers::xradia::Xradia;
use crate::settings::{BeamKind, InputKind, ScanOptions};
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

    found.info.format = "Zeiss".into();
    read_beam(found, &file, count)?;
    check_orbit(found, &file, count, found.pixel_size().unwrap_or_default())?;
    if found.data.is_none() {
        let images = file.images()?;
        found.times = images.times.clone().map(|times| (times, origin(path, "ImageInfo/ExpTimes")));
        found.data = Some(images);
        if let Some(planned) =
            file.whole("ImageInfo/NoOfImages")?.filter(|&planned| planned > count)
        {
            found.assume(origin(
                path,
                &format!("the scan stopped after {count} of its {planned} images"),
            ));
        }
    }
    if found.angles.is_none() {
        found.set_degrees(need(&file, ANGLES, count)?, origin(path, ANGLES));
    }
    let has_keyed_flats = found.keys.as_ref().is_some_and(|keys| keys.contains(&1.0));
    if found.flats.is_empty() && !has_keyed_flats && options.input_kind == InputKind::Counts {
        read_reference(found, &file, count)?;
    }
    let times = found.flats.iter().map(|(_, flats)| flats.times.clone());
    found.flat_times = times.collect::<Option<Vec<_>>>().unwrap_or_default().concat();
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

fn need(file: &Xradia, name: &str, count: usize) -> Result<Vec<f64>> {
    file.reals(name, count)?.ok_or_else(|| file.lacks(name))
}

fn read_beam(found: &mut Found, file: &Xradia, count: usize) -> Result<()> {
    const KIND: &str = "ImageInfo/XrayGeometry";
    const SOURCE: &str = "ImageInfo/StoRADistance";
    let given = found.given;
    let pixel = need(file, PIXEL, 1).and_then(|sizes| match sizes[0] * 1e-6 {
        size if size > 0.0 => Ok((size, PIXEL)),
        size => Err(file.error(format!("its {PIXEL} gives a pixel of {size} m"))),
    });
    let is_cone =
        match (file.whole(KIND)?, given.kind.or(given.source_to_axis.map(|_| BeamKind::Cone))) {
            (Some(kind), _) => kind == 1,
            (None, Some(kind)) => kind == BeamKind::Cone,
            (None, None) => return Err(or_give(file.lacks(KIND), "`beam`")),
        };
    // The distances of a parallel beam are dummies.
    if !is_cone {
        return match pixel {
            Err(_) if found.pixel_size().is_some() => Ok(()),
            pixel => {
                found.set_pixel(&file.path, pixel.map_err(|error| or_give(error, "`pixel_size`"))?)
            }
        };
    }
    let distance = |name| {
        let held = file.size(name).map_or(1, |size| size / 4).clamp(1, count as u64);
        need(file, name, held as usize).map(|all| (all[0].abs() * 1e-3, spread(&all) * 1e-3))
    };
    for name in [SOURCE, "ImageInfo/DtoRADistance"] {
        if distance(name).is_ok_and(|(first, change)| change > 0.01 * first) {
            return Err(
                file.error(format!("its {name} changes, and only circular scans are supported"))
            );
        }
    }
    let axis = distance(SOURCE).and_then(|(axis, _)| match axis {
        0.0 => Err(file.error(format!("its {SOURCE} puts the source on the axis"))),
        _ => Ok((axis, SOURCE)),
    });
    let before = axis.as_ref().map(|(axis, _)| *axis).ok().or(given.source_to_axis).unwrap_or(0.0);
    let behind = distance("ImageInfo/DtoRADistance");
    let detector =
        behind.map(|(behind, _)| (before + behind, "ImageInfo/StoRADistance and DtoRADistance"));
    let beam = StatedBeam { axis, detector, pixel: pixel.map(Some), pitch: Err(file.lacks(PIXEL)) };
    found.set_beam(&file.path, beam)
}

fn check_orbit(found: &Found, file: &Xradia, count: usize, pixel: f64) -> Result<()> {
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
    if pixel > 0.0 && travel > pixel * file.rows()? as f64 / 2.0 {
        let sign =
            format!("or a stacked one: ImageInfo/YPosition moves by {}", length_text(travel));
        found.need_pitch(&file.path, &sign)?;
    }
    Ok(())
}

fn read_reference(found: &mut Found, file: &Xradia, count: usize) -> Result<()> {
    let several = (1..).map(|n| format!("MultiReferenceData/Image{n}"));
    let several = Vec::from_iter(several.take_while(|name| file.size(name).is_some()));
    if !several.is_empty() {
        let all = file.stack(several.iter().cloned(), "MultiReferenceData/DataType")?;
        let dates = file.dates("ImageInfo/Date", count);
        let dates = dates.zip(file.dates("MultiReferenceData/ImageInfo/Date", several.len()));
        // The scanner takes them at even intervals, so that is the order where there are no dates.
        let before = |&index: &usize| match &dates {
            Some((images, references)) => {
                images.iter().filter(|date| **date < references[index]).count()
            }
            None => folder::spread(index, several.len(), count),
        };
        let mut order = Vec::from_iter(0..several.len());
        order.sort_by_cached_key(before);
        for series in order.chunk_by(|a, b| before(a) == before(b)) {
            let frames = Arc::new(Selected { inner: all.frames.clone(), frames: series.into() });
            let times =
                all.times.as_ref().map(|times| series.iter().map(|&index| times[index]).collect());
            found.flats.push((before(&series[0]), Stack { frames, times, ..all.clone() }));
        }
    } else if file.size("ReferenceData/Image").is_some() {
        let names = ["ReferenceData/Image".into()].into_iter();
        found.flats.push((0, file.stack(names, "ReferenceData/DataType")?));
    } else {
        found.why_no_flats = Some(file.lacks("ReferenceData/Image").to_string());
        return Ok(());
    }
    found.needs_no_darks = true;
    Ok(())
}
