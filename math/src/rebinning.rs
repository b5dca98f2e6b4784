//! The ideal detector for a parallel beam's slices, on which each of them has a row to itself.

use std::ops::Range;

use crate::vector::{dot, minus, norm, plus, scaled, square_to};
use crate::{Acquisition, Axis, Detector, Kind, Orbit, Pose, Source, Volume};

/// A planar acquisition of nearly the same voxels as another.
pub struct Rebinned {
    /// Its frames are resampled from the other's.
    pub acquisition: Acquisition,
    /// The rows of those that the real detector saw.
    pub seen_rows: Range<usize>,
}

impl Rebinned {
    /// `None` unless the rays are parallel and go round the middle of the slices, within them,
    /// or `leeway` voxels from it.
    pub fn new(acquisition: &Acquisition, leeway: f64) -> Option<Self> {
        let (orbit, volume) = (Orbit::new(acquisition.views()).ok()?, acquisition.volume());
        let (axis, up) = (orbit.axis, volume.axes[2]);
        let [slices, height, width] = volume.shape;
        let longest = slices.max(height).max(width) as f64;
        let is_level = |pose: &Pose| matches!(pose.source, Source::Parallel(ray) if dot(ray, up).abs() * longest < 0.01);
        orbit.views.poses().iter().all(is_level).then_some(())?;

        // A region of a square has an even margin each way, so one more row may be needed.
        let extra = (height + width) % 2;
        let origin = plus(volume.origin, extra as f64 * volume.voxel / 2.0, volume.axes[1]);
        let volume = Volume { shape: [slices, height + extra, width], origin, ..volume.clone() };
        (norm(square_to(minus(origin, axis.point), up)) < leeway * volume.voxel).then_some(())?;

        let ratio = volume.voxel / orbit.pitch;
        let columns = ((orbit.width() as f64 / ratio - 1e-6).ceil() as usize).max(1);
        let detector = Detector { rows: slices, columns };
        let mut seen_at = [(orbit.center() + 0.5) / ratio - 0.5, detector.middle()[1]];
        let side = dot(axis.direction, up).signum();
        if side < 0.0 {
            seen_at[0] = (columns - 1) as f64 - seen_at[0];
        }
        let ideal = Axis { point: origin, direction: up, seen_at, is_laminography: false };
        let views = orbit.views.with_detector(detector, Some(ideal), |pose| {
            let column = scaled(volume.voxel, ideal.tangent(pose));
            let middle = plus(origin, detector.middle()[0] - seen_at[0], column);
            let source = Source::Parallel(scaled(-1.0, ideal.outward(pose)));
            Pose { source, middle, column, row: scaled(volume.voxel, up) }
        });

        let field = volume.field;
        let level = volume.index(field.middle)[2];
        let reach = (field.height + orbit.pitch) / volume.voxel / 2.0 + 1e-6;
        let seen_rows = (level - reach).ceil() as usize..(level + reach + 1.0) as usize;
        let acquisition = Acquisition::new(views, volume).ok()?;
        (acquisition.kind() == Kind::Planar).then_some(Self { acquisition, seen_rows })
    }
}
