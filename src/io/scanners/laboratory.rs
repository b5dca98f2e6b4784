//! What every laboratory scanner's description is turned into.

use std::path::{Path, PathBuf};

use super::found::{AngleSource, Found, LEFT, Motion, UP};
use crate::io::containers::ini::{Ini, Section};

use crate::io::containers::stack::Stack;
use crate::io::containers::table::{self, Column, List};
use crate::settings::BeamKind;
use crate::units::{AngleUnit, length_text};
use crate::{Error, Result};

/// A source at least this many metres from the axis makes a parallel beam.
pub(super) const FAR: f64 = 10.0;

/// A length in metres, and the keys that gave it.
pub(super) type Length<'a> = (f64, &'a str);

/// What a file says of a cone beam, or else why it does not.
pub(super) struct StatedBeam<'a> {
    /// From the source to the axis, and to the detector.
    pub(super) axis: Result<Length<'a>>,
    pub(super) detector: Result<Length<'a>>,
    /// A pixel's size at the axis, if the file has that.
    pub(super) pixel: Result<Option<Length<'a>>>,
    /// Its size on the detector.
    pub(super) pitch: Result<Length<'a>>,
}

/// An error that also names the setting which would stand in.
pub(super) fn or_give(error: Error, setting: &str) -> Error {
    match error {
        Error::File { path, reason, kind } => {
            Error::file_of_kind(kind, &path, format!("{reason}; give {setting}"))
        }
        error => error,
    }
}

/// Such as "part.xtekct: SrcToObject".
pub(super) fn origin(file: &Path, keys: &str) -> String {
    format!("{}: {keys}", file.file_name().unwrap_or_default().display())
}

pub(super) fn missing_part(file: &Ini, count: usize, part: &str) -> Error {
    file.error(format!(
        "it is of a stacked scan of {count} parts, and {part} is missing; to join the others, give their descriptions as inputs with `stitch=true`"
    ))
}

/// The difference between the greatest and the least.
pub(super) fn spread(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::MIN, f64::max)
        - values.iter().copied().fold(f64::MAX, f64::min)
}

/// A column that a scanner's table must have.
pub(super) fn per_image(file: &Path, column: Column, count: usize) -> Result<Vec<f64>> {
    let lack = || match column {
        Column::Named(name) => format!("it has no column named {name}"),
        Column::At(place) => format!("it has no column {}", place + 1),
    };
    table::read(file, |bytes| table::per_image(bytes, column, count)?.ok_or_else(lack))
}

impl Found {
    pub(super) fn credit(&mut self, field: &str, file: &Path, keys: &str) {
        self.info.geometry.origins.insert(field.into(), origin(file, keys));
    }

    /// What the file lacks is an error only if it is needed, and the settings do not give it.
    pub(super) fn set_beam(&mut self, file: &Path, stated: StatedBeam<'_>) -> Result<()> {
        let given = self.given;
        let or_given = |stated: Result<Length<'_>>, given: Option<f64>| {
            stated.map(|(metres, _)| metres).or_else(|error| given.ok_or(error))
        };
        let stated_detector = stated.detector.as_ref().ok().copied();
        let axis = match stated.axis {
            Ok(axis) => self.set_cone(file, axis, stated_detector).map(|()| Ok(axis.0))?,
            Err(error)
                if given.source_to_axis.is_none() && given.kind != Some(BeamKind::Parallel) =>
            {
                return Err(or_give(error, "`source_to_axis`"));
            }
            Err(error) => {
                if let Some((detector, keys)) =
                    stated_detector.filter(|_| given.source_to_axis.is_some())
                {
                    self.info.geometry.source_to_detector = Some(detector);
                    self.credit("source_to_detector", file, keys);
                }
                given.source_to_axis.ok_or(error)
            }
        };
        let over_magnification = || {
            let detector = or_given(stated.detector, given.source_to_detector);
            let detector = detector?;
            let (pitch, keys) = stated
                .pitch
                .or_else(|error| given.detector_pixel_size.map(|pitch| (pitch, "")).ok_or(error))?;
            Ok((pitch * axis? / detector, format!("{keys}, over the magnification")))
        };
        let pixel = match stated.pixel {
            Ok(Some((pixel, keys))) => Ok((pixel, keys.into())),
            Ok(None) => over_magnification(),
            Err(error) => Err(error),
        };
        match pixel {
            Ok((pixel, keys)) => self.set_pixel(file, (pixel, &keys)),
            Err(_) if given.pixel_size.is_some() || given.kind == Some(BeamKind::Parallel) => {
                Ok(())
            }
            Err(_) if given.detector_pixel_size.is_some() && stated_detector.is_some() => Ok(()),

            Err(error) => Err(or_give(error, "that, or `pixel_size`")),
        }
    }

    /// The distances from the source to the axis and to the detector.
    pub(super) fn set_cone(
        &mut self,
        file: &Path,
        axis: Length,
        detector: Option<Length>,
    ) -> Result<()> {
        self.info.geometry.source_to_axis = Some(axis.0);
        self.credit("source_to_axis", file, axis.1);
        let Some((distance, keys)) = detector else { return Ok(()) };
        if distance < axis.0 {
            let [detector, axis] = [(distance, keys), axis]
                .map(|(metres, keys)| format!("{keys} is {}", length_text(metres)));
            let reason =
                format!("its detector is nearer the source than its axis: {detector}, and {axis}");
            return Err(Error::file(file, reason));
        }
        self.info.geometry.source_to_detector = Some(distance);
        self.credit("source_to_detector", file, keys);
        Ok(())
    }

    /// A pixel's size at the axis.
    pub(super) fn set_pixel(&mut self, file: &Path, (size, keys): Length) -> Result<()> {
        if !size.is_normal() || size < 0.0 {
            return Err(Error::file(file, format!("its {keys} gives a pixel of {size} m")));
        }
        (self.info.pixel_size, self.info.geometry.pixel_size) = (Some(size), Some(size));
        self.credit("pixel_size", file, keys);
        Ok(())
    }

    /// The row that is level with the source, by each of its [`Readings`](super::Readings).
    pub(super) fn set_center_row(&mut self, origin: String, readings: &[f64]) {
        self.info.geometry.center_row = readings.first().copied();
        self.info.geometry.origins.insert("center_row".into(), origin);
        self.readings.center_row = readings.into();
    }

    /// The same of the tilt, in degrees.
    pub(super) fn set_tilt(&mut self, origin: String, readings: &[f64]) {
        if readings.iter().any(|&tilt| tilt != 0.0) {
            self.info.geometry.tilt = readings.first().copied();
            self.info.geometry.origins.insert("tilt".into(), origin);
            self.readings.tilt = readings.into();
        }
    }

    /// The laminography angle in degrees, which may have either sign.
    pub(super) fn set_lamino(&mut self, origin: String, degrees: f64) {
        if degrees != 0.0 {
            self.info.geometry.lamino = Some(degrees);
            self.info.geometry.origins.insert("lamino".into(), origin);
            self.readings.lamino = vec![degrees, -degrees];
        }
    }

    /// The images' rows.
    pub(super) fn rows(&self) -> f64 {
        self.data.as_ref().map_or(0.0, |data| data.frames.shape()[1] as f64)
    }

    /// The axis, in pixels from the detector's middle.
    pub(super) fn set_center_offset(&mut self, offset: f64) {
        let middle = self.data.as_ref().map(|data| (data.frames.shape()[2] as f64 - 1.0) / 2.0);
        self.info.center_hint = middle.map(|middle| middle + offset);
    }

    /// The open beam's value in images that the scanner has flat-fielded.
    pub(super) fn set_white_level(&mut self, section: Section, key: &str) {
        match section.need(key, Section::positive) {
            Ok(level) => self.white_level = Some(level as f32),
            // Options may still make up for it.
            Err(error) => self.why_no_flats = Some(error.to_string()),
        }
    }

    /// Takes the images that `find` gives, unless `data` has named others. The `size` keys, of rows
    /// and columns, show whether the rest of the description is theirs.
    pub(super) fn set_images(
        &mut self,
        section: Section,
        size: &[&str],
        find: impl FnOnce() -> Result<Vec<PathBuf>>,
    ) -> Result<()> {
        let is_named = self.data.is_some();
        let data = match self.data.take() {
            Some(data) => data,
            None => Stack { is_flat: false, ..Stack::of_images(find()?)? },
        };
        let shape = self.data.insert(data).frames.shape();
        for (key, own) in size.iter().zip(&shape[1..]) {
            let Some(stated) = section.count(key)?.filter(|stated| stated != own) else { continue };
            let reason = format!("its {key} is {stated}, but the images have {own}");
            if !is_named {
                return Err(section
                    .file
                    .error(format!("{reason}; to use them still, give `data`")));
            }
            if self.given.pixel_size.or(self.given.detector_pixel_size).is_none() {
                self.refuse(origin(&section.file.path, &format!("{reason}, so give `pixel_size`")));
                break;
            }
        }
        Ok(())
    }

    /// How many images are in use, of a scan said to have `stated`. Scanners often take one more.
    pub(super) fn in_use(&self, stated: usize) -> usize {
        let held = self.data.as_ref().map(|data| data.frames.shape()[0]);
        held.filter(|held| held.abs_diff(stated) == 1).unwrap_or(stated)
    }

    /// One angle for each frame, so that they follow any choice of frames.
    pub(super) fn set_degrees(&mut self, values: Vec<f64>, name: String) {
        self.angles =
            Some(AngleSource::List(List { values, unit: Some(AngleUnit::Degrees) }, name));
    }

    pub(super) fn set_steps(&mut self, start: f64, step: f64, count: usize, name: String) {
        self.set_degrees((0..count).map(|k| start + step * k as f64).collect(), name);
    }

    pub(super) fn read_degrees(
        &mut self,
        file: PathBuf,
        column: Column,
        count: usize,
    ) -> Result<()> {
        self.set_degrees(per_image(&file, column, count)?, file.display().to_string());
        self.files.push(file);
        Ok(())
    }

    /// Takes how far each picture is to be moved to the right and down, which undoes its shift.
    pub(super) fn set_moves(&mut self, [x, y]: [Vec<f64>; 2], file: &Path, keys: &str) {
        for (pixels, effect) in [(x, LEFT), (y, UP)].into_iter().filter(|_| !self.has_given_shifts)
        {
            self.motions.push(Motion { name: origin(file, keys), pixels, effect });
        }
    }

    /// Refuses one of a stack of scans, unless it is wanted alone.
    pub(super) fn refuse_stack(&self, file: &Path, sign: &str) -> Result<()> {
        let reason = format!(
            "it is a stacked scan ({sign}), whose parts only a reconstruction joins; to take one part, give its description as the input and its images as `data`"
        );
        if self.may_be_part { Ok(()) } else { Err(Error::file(file, reason)) }
    }

    /// Refuses a helix whose file does not say how it climbs, unless the options do.
    pub(super) fn need_pitch(&self, file: &Path, sign: &str) -> Result<()> {
        if self.given.pitch.is_some() || self.views.is_some() {
            return Ok(());
        }
        Err(Error::file(
            file,
            format!("it is a helical scan ({sign}); give `pitch`, or its views as `geometry`"),
        ))
    }
}
