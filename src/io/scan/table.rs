//! The views of a scan whose geometry is given as a table.

use backray_math::vector::{dot, minus, norm};
use backray_math::{Angles, Detector, Orbit, Pose, Source, Views, median, unwrapped};

use super::keys::Keyed;
use super::{Scan, Table};
use crate::io::ScanGeometry;
use crate::io::scanners::{GivenBeam, GivenViews};
use crate::settings::BeamKind;
use crate::{Error, Result};

/// A pixel size that is given beside a table may differ from the table's by this share.
const AGREES: f64 = 0.01;

impl Scan {
    /// Puts a table in the place of all that the scan's files say of its geometry.
    pub(super) fn adopt(
        &mut self,
        given: GivenViews,
        beam: GivenBeam,
        frames: usize,
        keyed: &Keyed,
    ) -> Result<()> {
        let (
            GivenViews { numbers, rtk_is_parallel, has_origin, name },
            Keyed { projections, chosen, .. },
        ) = (given, keyed);
        let mut numbers = match numbers.len() {
            len if len == projections.len() => chosen.iter().map(|&place| numbers[place]).collect(),
            len if len == frames => {
                chosen.iter().map(|&place| numbers[projections[place]]).collect()
            }
            len if len == chosen.len() => numbers,
            len => {
                return Err(Error::Shape(format!(
                    "{name} has {len} views for {} projections",
                    projections.len()
                )));
            }
        };
        numbers.as_flattened_mut().iter_mut().for_each(|millimetres| *millimetres *= 1e-3);
        let is_parallel = rtk_is_parallel.unwrap_or(beam.kind == Some(BeamKind::Parallel));
        if beam.kind.is_some_and(|kind| (kind == BeamKind::Parallel) != is_parallel) {
            return Err(Error::Parameter(format!("{name} has another `beam` than was given")));
        }
        let [_, rows, columns] = self.info.shape;
        let make = |numbers: &[[f64; 12]]| {
            let views =
                if is_parallel { Views::parallel } else { Views::cone }([rows, columns], numbers);
            views.map_err(|why| Error::Data(format!("{name}: {why}")))
        };
        let mut views = make(&numbers)?;
        if rtk_is_parallel.is_some() {
            let [width, height] =
                self.pixel_on_detector(beam, &views, &name)?.map(|side| side / 1e-3);
            if has_origin {
                self.info.survey.mended.remove("geometry");
            }
            for view in &mut numbers {
                view[6..9].iter_mut().for_each(|part| *part *= width);
                view[9..].iter_mut().for_each(|part| *part *= height);
            }
            views = make(&numbers)?;
        } else if !is_parallel
            && numbers
                .iter()
                .all(|view| (norm([view[0], view[1], view[2]]) / 1e-3 - 1.0).abs() < 1e-4)
            && beam.kind.is_none()
        {
            let text = "the first three numbers of each view look like a direction; give `beam=parallel`, or cone if they are a source";
            return Err(Error::Data(format!("{name}: {text}")));
        }

        let geometry = described(&views, &name);
        let on_detector = median(views.poses().iter().map(|pose| norm(pose.column)));
        for (setting, given, stated) in [
            ("pixel_size", beam.pixel_size, geometry.pixel_size.unwrap_or_default()),
            ("detector_pixel_size", beam.detector_pixel_size, on_detector),
        ] {
            if given.is_some_and(|given| (given / stated - 1.0).abs() > AGREES) {
                let size = crate::units::length_text(stated);
                return Err(Error::Parameter(format!(
                    "`{setting}` is {size} by {name}; `voxel_size` sets the volume's"
                )));
            }
        }
        let degrees = |orbit: Orbit| {
            Vec::from_iter(unwrapped(orbit.angles.radians()).iter().map(|angle| angle.to_degrees()))
        };
        self.angles = Orbit::new(&views)
            .ok()
            .map(|orbit| Angles::from_degrees(&degrees(orbit)))
            .transpose()?;
        (self.info.geometry, self.info.angles) = (geometry, Some(name));
        (self.motions, self.readings) = Default::default();
        self.table = Some(Table { views, places: chosen.clone() });
        Ok(())
    }

    /// A pixel's width and height, which RTK's geometry leaves to the images.
    fn pixel_on_detector(
        &mut self,
        beam: GivenBeam,
        views: &Views,
        name: &str,
    ) -> Result<[f64; 2]> {
        let stated = &self.info.geometry;
        let at_axis = |size: f64| size * magnification(views);
        let by_file = stated
            .source_to_detector
            .zip(stated.source_to_axis)
            .map(|(detector, axis)| detector / axis);
        let from_file =
            stated.pixel_size.or(self.info.pixel_size).map(|size| size * by_file.unwrap_or(1.0));
        let Some(width) = beam.detector_pixel_size.or(beam.pixel_size.map(at_axis)).or(from_file)
        else {
            return Err(Error::Data(format!(
                "{name} has no pixel size, as RTK keeps that with the images; give `detector_pixel_size`"
            )));
        };
        let text = format!(
            "{name} is taken to count from the middle of the frames, whose pixels are {} wide",
            crate::units::length_text(width)
        );
        let height = width * stated.pixel_aspect.unwrap_or(1.0);
        self.info.survey.mended.insert("geometry".into(), text);
        Ok([width, height])
    }

    /// Its table's views on the detector as it is read: of all that were chosen, and of those that are left.
    pub(crate) fn views(&self) -> Option<[Views; 2]> {
        let Table { views, places } = self.table.as_ref()?;
        let detector = Detector { rows: self.height(), columns: self.shape()[2] };
        let all = views.regridded(detector, self.columns.start as f64, [self.bin[1], self.bin[0]]);
        let left = all.only(
            self.projections
                .shots
                .iter()
                .map(|shot| places.partition_point(|&place| place < shot.place)),
        );
        Some([all, left])
    }
}

/// That at the axis, or else at the origin.
fn magnification(views: &Views) -> f64 {
    let point = views.axis().map_or([0.0; 3], |axis| axis.point);
    median(views.poses().iter().map(|pose| pose.magnification(point).abs()))
}

fn described(views: &Views, name: &str) -> ScanGeometry {
    let distance = |pose: &Pose| match pose.source {
        Source::Point(source) => dot(pose.normal(), minus(pose.middle, source)),
        Source::Parallel(_) => 0.0,
    };
    let source_to_detector =
        (!views.is_parallel()).then(|| median(views.poses().iter().map(distance)));
    let names = ["pixel_size", "source_to_axis", "source_to_detector"];
    ScanGeometry {
        source_to_axis: source_to_detector.map(|distance| distance / magnification(views)),
        source_to_detector,
        pixel_size: Some(
            median(views.poses().iter().map(|pose| norm(pose.column))) / magnification(views),
        ),
        origins: names.map(|value| (value.into(), name.into())).into(),
        ..ScanGeometry::default()
    }
}
