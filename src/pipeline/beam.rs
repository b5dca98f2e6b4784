//! From what the files and the settings say of the source and the detector, to a beam in voxels.

use backray_math::Beam;

use crate::io::scan::NO_FLATS;
use crate::io::{GivenBeam, Scan, ScanGeometry, stacked_parts};
use crate::settings::{BeamKind, Direction, ScanOptions, Settings, Tilt};
use crate::threads::on_pool;
use crate::{Error, Monitor, Result};

const GIVEN: &str = ScanGeometry::GIVEN;
/// In pixels.
const SLIGHT_MOVE: f64 = 0.25;
const NO_PIXEL: &str =
    "a cone beam needs `pixel_size`, or `detector_pixel_size` and `source_to_detector`";

const NO_PIXEL_IN_HELIX: &str = "a helix needs `pixel_size`";

impl Settings {
    /// Opens and surveys the scan, with these settings in place of what its files say of the beam.
    #[doc(hidden)]
    pub fn open_scan(&self, monitor: &Monitor) -> Result<Scan> {
        self.describe_scan()?.surveyed(monitor)
    }

    /// The same, or the first part of a stack.
    #[doc(hidden)]
    pub fn open_first_part(&self, monitor: &Monitor) -> Result<Scan> {
        let parts =
            if self.scan.data.is_some() { Vec::new() } else { stacked_parts(&self.scan.input)? };
        let Some(input) = parts.first().cloned() else { return self.open_scan(monitor) };
        let mut scan = Self {
            scan: ScanOptions { input, is_part: true, ..self.scan.clone() },
            ..self.clone()
        }
        .open_scan(monitor)?;
        scan.info.parts = parts
            .iter()
            .map(|part| part.file_name().unwrap_or_default().display().to_string())
            .collect();
        Ok(scan)
    }

    /// A scan for a job, whose `rows` count the slices of its volume, and not the scan's own.
    /// What can be found from its frames is not missing.
    pub(crate) fn describe_job(&self) -> Result<Scan> {
        let mut scan =
            Self { scan: ScanOptions { rows: None, ..self.scan.clone() }, ..self.clone() }
                .describe_scan()?;
        if !self.as_given {
            scan.excuse(NO_FLATS);
        }
        if !self.as_given || self.is_auto("angles") {
            scan.guess_angles()?;
        }
        Ok(scan)
    }

    /// Whether anything is looked for besides the centre and the direction.
    pub(super) fn finds_more(&self) -> bool {
        !self.as_given
            || self.auto.iter().any(|name| name != "beam_hardening")
            || ["angles", "shifts", "tilt"].iter().any(|name| self.is_auto(name))
    }

    /// Whether it asks for a cone beam whose distance is to be found.
    pub(super) fn seeks_cone(&self) -> bool {
        self.is_auto("source_to_axis") || self.beam == Some(BeamKind::Cone) && !self.as_given
    }

    /// A scan with no survey yet.
    pub(crate) fn describe_scan(&self) -> Result<Scan> {
        self.check()?;
        let given = GivenBeam {
            kind: self.beam,
            source_to_axis: self.source_to_axis,
            source_to_detector: self.source_to_detector,
            pixel_size: self.pixel_size,
            detector_pixel_size: self.detector_pixel_size,
            pitch: self.pitch,
        };
        let mut scan = on_pool(|| Scan::assemble(&self.scan, given))?;
        if scan.has_table() {
            return Ok(scan);
        }
        let (info, readings) = (&mut scan.info, &mut scan.readings);
        // A turn that moves no pixel noticeably is not worth the slower kernels.
        let reach = (info.shape[1] as f64).hypot(info.shape[2] as f64) / 2.0;
        let is_slight = |degrees: &f64| degrees.to_radians().abs() * reach < SLIGHT_MOVE;
        for (name, stated, readings) in [
            ("tilt", &mut info.geometry.tilt, &mut readings.tilt),
            ("lamino", &mut info.geometry.lamino, &mut readings.lamino),
        ] {
            if readings.iter().all(is_slight) {
                (*stated, *readings) = (None, Vec::new());
                info.geometry.origins.remove(name);
            }
        }
        if let (None, Some(size)) = (info.geometry.pixel_size, info.pixel_size) {
            let has_own = self.pixel_size.or(self.detector_pixel_size).is_some();
            if self.source_to_detector.is_some() && !has_own {
                let text =
                    "the file's pixel size is taken to be at the axis, and not on the detector";
                info.assumptions.push(text.into());
            }
            info.geometry.pixel_size = Some(size);
            info.geometry.origins.insert("pixel_size".into(), "the file".into());
        }
        self.overrule(&mut info.geometry)?;
        let geometry = &info.geometry;
        let is_plain = geometry.source_to_axis.is_none() && geometry.lamino.unwrap_or(0.0) == 0.0;
        if !is_plain
            && geometry.center_row.is_some_and(|row| !(-0.5..info.shape[1] as f64).contains(&row))
        {
            info.assumptions.push("the centre row is off the detector; check `center_row`".into());
        }
        if info.geometry.source_to_axis.is_some() && info.geometry.pixel_size.is_none() {
            info.missing.push(NO_PIXEL.into());
        } else if info.geometry.pitch.is_some() && info.geometry.pixel_size.is_none() {
            info.missing.push(NO_PIXEL_IN_HELIX.into());
        }
        Ok(scan)
    }

    /// The beam and the pixel size where there is no file. Nothing can be `auto`.
    #[doc(hidden)]
    pub fn beam_alone(&self, pixel_size: Option<f64>) -> Result<(Beam, Option<f64>)> {
        self.check()?;
        let mut geometry = ScanGeometry { pixel_size, ..ScanGeometry::default() };
        if let Some(name) = self
            .auto
            .iter()
            .map(String::as_str)
            .chain(self.is_auto("tilt").then_some("tilt"))
            .next()
        {
            return Err(Error::Parameter(format!("`{name}` must be a number here")));
        }
        Self { as_given: true, ..self.clone() }.overrule(&mut geometry)?;
        let tilt = geometry.tilt.unwrap_or(0.0);
        let mut beam = self.beam(&geometry, tilt, None, [1, 1])?;
        if let Some(pitch) = geometry.pitch {
            let pixel = geometry.pixel_size.ok_or(Error::Parameter(NO_PIXEL_IN_HELIX.into()))?;
            beam = beam.with_pitch(
                if self.direction == Direction::Reverse { -pitch } else { pitch } / pixel,
            );
        }
        Ok((beam, geometry.pixel_size))
    }

    /// In degrees. One that is to be found starts from 0.
    pub(super) fn given_tilt(&self, scan: &Scan) -> f64 {
        match self.tilt {
            None => scan.info().geometry.tilt.unwrap_or(0.0),
            Some(Tilt::Degrees(degrees)) => degrees,
            Some(Tilt::Auto) => 0.0,
        }
    }

    /// A beam on binned pixels, with a tilt in degrees.
    pub(super) fn beam(
        &self,
        geometry: &ScanGeometry,
        tilt: f64,
        height: Option<usize>,
        [down, across]: [usize; 2],
    ) -> Result<Beam> {
        let mut beam = match (geometry.source_to_axis, geometry.pixel_size) {
            (None, _) => Beam::parallel(),
            (Some(distance), Some(pixel)) => Beam::cone(distance / pixel / across as f64),
            (Some(_), None) => return Err(Error::Parameter(NO_PIXEL.into())),
        };
        if let Some(row) = geometry.center_row.or(height.map(|height| (height as f64 - 1.0) / 2.0))
        {
            beam = beam.with_center_row((row + 0.5) / down as f64 - 0.5);
        }
        if let Some(aspect) = geometry.pixel_aspect {
            beam = beam.with_aspect(aspect);
        }
        Ok(beam
            .with_tilt(tilt.to_radians())
            .with_slant(self.slant.unwrap_or(0.0).to_radians())
            .with_lamino(geometry.lamino.unwrap_or(0.0).to_radians()))
    }

    fn overrule(&self, geometry: &mut ScanGeometry) -> Result<()> {
        let wrong = |text: &str| Err(Error::Parameter(text.into()));
        let magnification =
            |geometry: &ScanGeometry| Some(geometry.source_to_detector? / geometry.source_to_axis?);
        let stored =
            magnification(geometry).zip(geometry.pixel_size).map(|(times, size)| times * size);
        let given_tilt =
            if let Some(Tilt::Degrees(degrees)) = self.tilt { Some(degrees) } else { None };
        if self.tilt.is_some() {
            geometry.tilt = None;
            geometry.origins.remove("tilt");
        }
        if self.beam == Some(BeamKind::Parallel) && geometry.source_to_axis.is_some() {
            // It was stated for the cone.
            geometry.direction = None;
            geometry.origins.remove("direction");
        }
        let ScanGeometry {
            source_to_axis,
            source_to_detector,
            center_row,
            tilt,
            lamino,
            pitch,
            origins,
            ..
        } = geometry;
        for (name, given, value) in [
            ("source_to_axis", self.source_to_axis, source_to_axis),
            ("source_to_detector", self.source_to_detector, source_to_detector),
            ("center_row", self.center_row, center_row),
            ("tilt", given_tilt, tilt),
            ("lamino", self.lamino, lamino),
            ("pitch", self.pitch.filter(|&pitch| pitch != 0.0), pitch),
        ] {
            if self.is_auto(name) || name == "source_to_detector" && self.is_auto("source_to_axis")
            {
                *value = None;
                origins.remove(name);
            }
            if given.is_some() {
                *value = given;
                origins.insert(name.into(), GIVEN.into());
            }
        }
        if self.direction != Direction::Auto {
            geometry.direction = Some(self.direction);
            geometry.origins.insert("direction".into(), GIVEN.into());
        }
        match (geometry.source_to_axis, geometry.source_to_detector) {
            (None, Some(_)) => return wrong("`source_to_detector` needs `source_to_axis`"),
            (None, _) if self.beam == Some(BeamKind::Cone) && !self.seeks_cone() => {
                return wrong("`beam=cone` needs `source_to_axis`, which the scan does not give");
            }
            (Some(axis), Some(detector)) if detector < axis => {
                return wrong("`source_to_detector` cannot be less than `source_to_axis`");
            }
            (Some(_), None) if self.detector_pixel_size.is_some() => {
                return wrong("`detector_pixel_size` needs `source_to_detector` in a cone beam");
            }
            _ => {}
        }
        let moved = self.source_to_axis.or(self.source_to_detector).is_some();
        let pixel = match (self.pixel_size, self.detector_pixel_size.or(stored.filter(|_| moved))) {
            (Some(_), _) if self.detector_pixel_size.is_some() => {
                return wrong("give `pixel_size` or `detector_pixel_size`, not both");
            }
            (Some(size), _) => Some((size, GIVEN)),
            (None, size) => size.map(|size| {
                (
                    size / magnification(geometry).unwrap_or(1.0),
                    "the detector's pixel over the magnification",
                )
            }),
        };
        if let Some((size, origin)) = pixel {
            geometry.pixel_size = Some(size);
            geometry.origins.insert("pixel_size".into(), origin.into());
        }
        if self.beam == Some(BeamKind::Parallel) {
            (geometry.source_to_axis, geometry.source_to_detector) = (None, None);
            geometry.origins.retain(|name, _| !name.starts_with("source_to"));
        }
        Ok(())
    }
}
