//! What every laboratory scanner's description is turned into.

use std::path::{Path, PathBuf};

use super::found::{AngleSource, Found};
use crate::io::containers::ini::Section;
use crate::io::containers::list::List;
use crate::io::containers::stack::Stack;
use crate::io::containers::table::{self, Column};
use crate::units::{AngleUnit, length_text};
use crate::{Error, Result};

/// A source at least this many metres from the axis makes a parallel beam.
pub(super) const FAR: f64 = 10.0;

/// A length in metres, and the keys that gave it.
pub(super) type Length<'a> = (f64, &'a str);

/// Such as "part.xtekct: SrcToObject".
pub(super) fn origin(file: &Path, keys: &str) -> String {
    format!("{}: {keys}", file.file_name().unwrap_or_default().display())
}

pub(super) fn helical(file: &Path, sign: &str) -> Error {
    Error::file(
        file,
        format!("it is a helical scan ({sign}), and only circular ones are supported"),
    )
}

/// The difference between the greatest and the least.
pub(super) fn spread(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::MIN, f64::max)
        - values.iter().copied().fold(f64::MAX, f64::min)
}

impl Found {
    pub(super) fn credit(&mut self, field: &str, file: &Path, keys: &str) {
        self.info.geometry.origins.insert(field.into(), origin(file, keys));
    }

    /// The distances from the source to the axis and to the detector.
    pub(super) fn set_cone(
        &mut self,
        file: &Path,
        axis: Length,
        detector: Option<Length>,
    ) -> Result<()> {
        if !axis.0.is_normal() {
            return Err(Error::file(file, format!("its {} puts the source on the axis", axis.1)));
        }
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

    pub(super) fn set_center_row(&mut self, section: Section, key: &str) -> Result<()> {
        if let Some(row) = section.number(key)? {
            self.info.geometry.center_row = Some(row);
            self.credit("center_row", &section.file.path, key);
        }
        Ok(())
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
        size: [&str; 2],
        find: impl FnOnce() -> Result<Vec<PathBuf>>,
    ) -> Result<()> {
        let is_named = self.data.is_some();
        let data = match self.data.take() {
            Some(data) => data,
            None => Stack { is_flat: false, ..Stack::of_images(find()?)? },
        };
        let shape = self.data.insert(data).frames.shape();
        for (key, own) in size.into_iter().zip(&shape[1..]) {
            let Some(stated) = section.count(key)?.filter(|stated| stated != own) else { continue };
            let reason = format!("its {key} is {stated}, but the images have {own}");
            if !is_named {
                return Err(section
                    .file
                    .error(format!("{reason}; to use them still, give `data`")));
            }
            self.assume(origin(&section.file.path, &format!("{reason}, so check `pixel_size`")));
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
        self.set_degrees(table::read(&file, column, count)?, file.display().to_string());
        self.files.push(file);
        Ok(())
    }

    /// Takes how far each picture is to be moved to the right and down, which undoes its shift.
    pub(super) fn set_moves(&mut self, [x, y]: [Vec<f64>; 2], file: &Path, keys: &str) {
        self.shifts = Some(x.iter().zip(y).map(|(x, y)| [0.0 - x, 0.0 - y]).collect());
        self.credit("shifts", file, keys);
    }

    /// Tells of corrections that the scanner's own software would make.
    pub(super) fn pass_over(&mut self, file: &Path, stated: &[String]) {
        if !stated.is_empty() {
            self.assume(origin(file, &format!("{}: not applied", stated.join(", "))));
        }
    }

    /// Refuses one of a stack of scans, unless `data` has named its images.
    pub(super) fn refuse_stack(&self, file: &Path, sign: &str) -> Result<()> {
        let reason = format!(
            "it is a stacked scan ({sign}), whose parts cannot be joined; to take one part, give its description as the input and its images as `data`"
        );
        if self.data.is_some() { Ok(()) } else { Err(Error::file(file, reason)) }
    }
}
