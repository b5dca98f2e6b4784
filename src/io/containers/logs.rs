//! Logs that give each projection's angle among other things: SerialEM's `.mdoc`, and IMAT's.

use std::collections::BTreeMap;
use std::path::Path;

use super::text;
use crate::Result;
use crate::error::InFile;

const MAX_BYTES: u64 = 16 << 20;

/// What a log has for each image, in the images' order.
#[derive(Debug, Default, PartialEq)]
pub struct Log {
    /// In degrees. A log of flats has none.
    pub angles: Vec<f64>,
    /// The monitor's counts during each exposure, if it has them.
    pub doses: Vec<f64>,
    /// In metres.
    pub pixel_size: Option<f64>,
    /// The tilt axis's angle from the columns, in degrees, as IMOD counts it.
    pub axis_angle: Option<f64>,
}

/// The number after `name =` in a title that is in lower case.
pub(super) fn titled_angle(title: &str, name: &str) -> Option<f64> {
    let rest = title.split_once(name)?.1.trim_start().strip_prefix('=')?;
    let word = rest.split_whitespace().next()?.trim_end_matches([',', ']', '\0']);
    text::number(word).filter(|angle| angle.abs() <= 360.0)
}

/// `None` for any other text.
pub(in crate::io) fn read(path: &Path) -> Result<Option<Log>> {
    parse(&text::read(path, MAX_BYTES)?).in_file(path)
}

/// `None` for any other text.
pub fn parse(bytes: &[u8]) -> Result<Option<Log>, String> {
    if bytes.len() as u64 > MAX_BYTES {
        return Ok(None);
    }
    let decoded = encoding_rs::UTF_8.decode(bytes).0.to_lowercase();
    let lines = || text::lines(&decoded).zip(1..).filter(|(line, _)| !line.starts_with('#'));
    if lines().any(|(line, _)| line.starts_with("[zvalue")) {
        mdoc(lines()).map(Some)
    } else if lines().any(|(line, _)| {
        line.contains("angle:") && line.contains("projection:")
            || line.contains("before:") && line.contains("after:")
    }) {
        imat(lines()).map(Some)
    } else {
        Ok(None)
    }
}

/// The values of images that are numbered from 0 or 1 with none left out.
fn in_order(numbered: BTreeMap<usize, f64>) -> Result<Vec<f64>, String> {
    let first = numbered.keys().next().map_or(0, |&first| first.min(1));
    match numbered.keys().zip(first..).find(|(own, expected)| *own != expected) {
        Some((_, missing)) => Err(format!("it has nothing for image {missing}")),
        None => Ok(numbered.into_values().collect()),
    }
}

fn mdoc<'a>(lines: impl Iterator<Item = (&'a str, usize)>) -> Result<Log, String> {
    let (mut tilts, mut image, mut pixel_size) = (BTreeMap::new(), None, None);
    let (mut serial_em, mut tomo5, mut rotation) = (None, None, None);
    for (line, at) in lines {
        serial_em = serial_em.or(titled_angle(line, "tilt axis angle"));
        tomo5 = tomo5.or(titled_angle(line, "tiltaxisangle"));
        let Some((key, value)) = line.trim_matches(['[', ']']).split_once('=') else { continue };
        let number = || {
            text::number(value.trim())
                .ok_or(format!("line {at} has {}, not a number", text::shown(value.trim())))
        };
        match (key.trim(), image) {
            ("zvalue", _) => {
                let own = number()? as usize;
                image = Some(own);
                if tilts.insert(own, f64::NAN).is_some() {
                    return Err(format!("line {at} describes image {own} a second time"));
                }
            }
            ("tiltangle", Some(image)) => drop(tilts.insert(image, number()?)),
            ("rotationangle", _) => rotation = rotation.or(Some(number()?)),
            ("pixelspacing", _) => {
                pixel_size = pixel_size.or(Some(number()? * 1e-10).filter(|&size| size > 0.0))
            }
            _ => {}
        }
    }
    // SerialEM counts its RotationAngle from the rows. So does Tomo5 its title, with the other sign.
    let of_tomo5 = tomo5.map(|title| match rotation {
        Some(rotation) if (title - (rotation - 90.0)).abs() < 0.11 => title,
        Some(rotation) if (title + (rotation - 90.0)).abs() < 0.11 => -title,
        _ => -title - 90.0,
    });
    let axis_angle = serial_em.or(of_tomo5).or(rotation.map(|rotation| rotation - 90.0));
    match tilts.iter().find(|(_, tilt)| tilt.is_nan()) {
        Some((image, _)) => Err(format!("it has no TiltAngle for image {image}")),
        None => Ok(Log { angles: in_order(tilts)?, doses: Vec::new(), pixel_size, axis_angle }),
    }
}

fn imat<'a>(lines: impl Iterator<Item = (&'a str, usize)>) -> Result<Log, String> {
    let is_gap = |c: char| c.is_whitespace() || c.is_control() || ",;\"".contains(c);
    let (mut angles, mut doses) = (BTreeMap::new(), BTreeMap::new());
    for (line, at) in
        lines.filter(|(line, _)| line.contains("projection:") || line.contains("before:"))
    {
        let field = |label: &str| {
            let rest = line.split_once(label).map(|(_, rest)| rest.trim_start_matches(is_gap));
            let word = rest.and_then(|rest| {
                rest.split(|c: char| c.is_alphabetic() && c != 'e' || c != ',' && is_gap(c)).next()
            });
            word.and_then(|word| text::number(word.trim_end_matches(',')))
                .ok_or(format!("line {at} has no number after {label}"))
        };
        // An exposure that was taken again has the same number.
        let image =
            if line.contains("projection:") { field("projection:")? as usize } else { doses.len() };
        if line.contains("projection:") {
            angles.insert(image, field("angle:")?);
        }
        if line.contains("before:") || !doses.is_empty() {
            doses.insert(image, field("after:")? - field("before:")?);
        }
    }
    Ok(Log { angles: in_order(angles)?, doses: in_order(doses)?, ..Log::default() })
}
