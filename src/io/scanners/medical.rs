//! What DICOM and MetaImage files say of their scan.

use std::path::{Path, PathBuf};

use dicom_dictionary_std::tags;
use rayon::prelude::*;

use super::found::Found;
use super::laboratory::origin;
use crate::io::containers::dicom::Header;
use crate::io::containers::folder::Sorted;
use crate::io::containers::mhd;
use crate::io::containers::signature::{Signature, format};
use crate::settings::{InputKind, ScanOptions};
use crate::{Error, Result};

/// Files in the order of their instance numbers, if they are DICOM and one series. Their names are
/// often identifiers, in no order.
pub(super) fn dicom_series(files: &[PathBuf]) -> Option<Sorted> {
    files.iter().all(|path| format(path).is_ok_and(|own| own == Signature::Dicom)).then_some(())?;
    let key = |path: &PathBuf| {
        let header = Header::open(path).ok()?;
        Some((
            header.text(tags::SERIES_INSTANCE_UID),
            header.number(tags::INSTANCE_NUMBER)? as i64,
            path.clone(),
        ))
    };
    let mut keys: Vec<_> = files.par_iter().map(key).collect::<Option<_>>()?;
    keys.sort();
    keys.array_windows().all(|[a, b]| a.0 == b.0 && a.1 < b.1).then_some(())?;
    let step = keys.array_windows().map(|[a, b]| b.1.abs_diff(a.1)).min();
    let gap = keys.array_windows().find(|[a, b]| Some(b.1.abs_diff(a.1)) > step).map(|[a, b]| {
        Error::file(
            &a.2,
            format!("its instance number is {}, and the next of its series is {}", a.1, b.1),
        )
    });
    Some(Sorted {
        gap,
        projections: keys.into_iter().map(|(.., path)| path).collect(),
        ..Sorted::default()
    })
}

impl Found {
    /// Takes what the projections' own files state, if they are of these formats.
    pub(super) fn read_medical(&mut self, options: &ScanOptions) -> Result<()> {
        match self.data.as_ref().map(|data| (data.format, data.files.clone())) {
            Some(("DICOM", files)) => self.read_dicom(&files, options.input_kind),
            Some(("MetaImage", files)) => self.read_metaimage(&files[0]),
            _ => Ok(()),
        }
    }

    fn read_dicom(&mut self, files: &[PathBuf], kind: InputKind) -> Result<()> {
        let (file, header) = (&files[0], Header::open(&files[0])?);
        let is_linear = header
            .text(tags::PIXEL_INTENSITY_RELATIONSHIP)
            .is_none_or(|own| ["", "LIN"].contains(&&*own))
            && header.number(tags::PIXEL_INTENSITY_RELATIONSHIP_SIGN) != Some(-1.0);
        if !is_linear && kind == InputKind::Counts {
            self.refuse(origin(file, "its PixelIntensityRelationship says that the values are not counts; give `input_kind=attenuation` if they grow with the sample's thickness"));
        }
        let metres =
            |tag| header.number(tag).filter(|&length| length > 0.0).map(|length| length * 1e-3);
        let axis = metres(tags::DISTANCE_SOURCE_TO_PATIENT);
        let detector = metres(tags::DISTANCE_SOURCE_TO_DETECTOR);
        if let Some(axis) = axis {
            let detector = detector.map(|length| (length, "DistanceSourceToDetector"));
            self.set_cone(file, (axis, "DistanceSourceToPatient"), detector)?;
        }
        let spacings = [
            (tags::IMAGER_PIXEL_SPACING, "ImagerPixelSpacing"),
            (tags::PIXEL_SPACING, "PixelSpacing"),
        ];
        if let Some((spacing, key)) = spacings
            .map(|(tag, key)| (header.numbers(tag), key))
            .into_iter()
            .find(|(all, _)| all.len() == 2)
        {
            self.set_pitch(file, [spacing[1], spacing[0]], key)?;
        }
        if self.angles.is_some() {
            return Ok(());
        }
        let angles_of = |path: &PathBuf| {
            let header = Header::open(path)?;
            let first = header.number(tags::POSITIONER_PRIMARY_ANGLE);
            let frames = header.number(tags::NUMBER_OF_FRAMES).unwrap_or(1.0) as usize;
            Ok(Vec::from_iter(first.into_iter().flat_map(|first| {
                match &header.numbers(tags::POSITIONER_PRIMARY_ANGLE_INCREMENT)[..] {
                    [] => vec![first],
                    [step] => (0..frames).map(|frame| first + step * frame as f64).collect(),
                    offsets => offsets.iter().map(|offset| first + offset).collect(),
                }
            })))
        };
        let degrees = files.par_iter().map(angles_of).collect::<Result<Vec<_>>>()?.concat();
        let is_whole =
            self.data.as_ref().is_some_and(|data| data.frames.shape()[0] == degrees.len());
        if is_whole && degrees.iter().any(|&angle| angle != degrees[0]) {
            self.set_degrees(degrees, origin(file, "PositionerPrimaryAngle"));
        }
        Ok(())
    }

    fn read_metaimage(&mut self, file: &Path) -> Result<()> {
        let header = mhd::Header::open(file)?;
        let [width, height, ..] = header.numbers("ElementSpacing")?[..] else { return Ok(()) };
        // ITK writes ones and zeros where it was told nothing. RTK takes the ones at their word.
        let is_rtk = self.views.as_ref().is_some_and(|views| views.rtk_is_parallel.is_some());
        if [width, height] != [1.0; 2] || is_rtk {
            self.set_pitch(file, [width, height], "ElementSpacing")?;
        }
        if let ([x, y, ..], [columns, rows, ..], Some(views)) = (
            &header.numbers("Offset")?[..],
            &header.numbers("DimSize")?[..],
            self.views.as_mut().filter(|_| is_rtk),
        ) && [*x, *y] != [0.0; 2]
        {
            let middle = [x + width * (columns - 1.0) / 2.0, y + height * (rows - 1.0) / 2.0];
            for view in &mut views.numbers {
                (0..3)
                    .for_each(|k| view[3 + k] += middle[0] * view[6 + k] + middle[1] * view[9 + k]);
            }
            views.has_origin = true;
        }
        Ok(())
    }

    /// A pixel's width and height on the detector, in mm.
    fn set_pitch(&mut self, file: &Path, [width, height]: [f64; 2], key: &str) -> Result<()> {
        if width <= 0.0 || height <= 0.0 {
            return Ok(());
        }
        self.check_square(&origin(file, key), height / width);
        let geometry = &self.info.geometry;
        let axis = geometry.source_to_axis.or(self.given.source_to_axis);
        let detector = geometry.source_to_detector.or(self.given.source_to_detector);
        match (axis, detector) {
            (Some(axis), Some(detector)) => self.set_pixel(
                file,
                (width * 1e-3 * axis / detector, &format!("{key}, over the magnification")),
            ),
            (None, _) => self.set_pixel(file, (width * 1e-3, key)),
            (Some(_), None) => Ok(()),
        }
    }
}
