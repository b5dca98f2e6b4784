//! Views that climb along their axis as they go round it.

use std::f64::consts::{FRAC_PI_2, PI, TAU};
use std::sync::Arc;

use crate::axis::normal_of;
use crate::vector::{Vector, dot, plus, scaled, unit};
use crate::{Axis, Detector, GeometryError, Orbit, Pose, Source, Views};

/// Over any quarter turn, it climbs at most this many times as fast as on the whole, or as slowly.
const UNEVEN: f64 = 2.0;
/// The detector that is filtered has this share of its rows more at each end. Views are given to
/// several voxels at once, some of which then lie a little off the real one.
const SPARE_ROWS: f64 = 0.125;

/// A circle, and how far each of its views is lifted.
#[derive(Clone, Debug)]
pub struct Helix {
    /// The same views, each moved along the axis to the middle of the climb.
    pub orbit: Orbit,
    /// How far along the axis each view is from there.
    pub rises: Arc<[f64]>,
    /// Each source's angle, which goes on past a whole turn.
    pub turns: Arc<[f64]>,
}

impl Helix {
    /// `None` if the views are a circle, or do not climb steadily round an axis in their order.
    pub fn new(views: &Views) -> Option<Self> {
        views.axis().is_none().then(|| Self::fit(views))?
    }

    /// The same however little they climb.
    pub fn fit(views: &Views) -> Option<Self> {
        let poses = views.poses();
        let rays = Vec::from_iter(poses.iter().map(|pose| unit(pose.ray_through(pose.middle))));
        let up = normal_of(&rays)?;
        let height = |pose: &Pose| match pose.source {
            Source::Point(source) => dot(source, up),
            Source::Parallel(_) => dot(pose.middle, up),
        };
        let middle = height(&poses[0]).midpoint(height(&poses[poses.len() - 1]));
        let lowered = views.moved(|index| scaled(middle - height(&poses[index]), up));
        let axis =
            Axis::fit(lowered.poses(), views.detector()).filter(|axis| !axis.is_laminography)?;
        let orbit = Orbit::new(&lowered.about(Some(axis))).ok()?;
        let side = dot(axis.direction, up).signum();
        let rises = poses.iter().map(|pose| side * (height(pose) - middle)).collect();
        let turns = unwrapped(orbit.angles.radians());
        let halfway = TAU * (turns[turns.len() / 2] / TAU).round();
        let turns = turns.iter().map(|turn| turn - halfway).collect();
        Some(Self { orbit, rises, turns }).filter(Self::is_steady)
    }

    fn is_steady(&self) -> bool {
        let (turns, last) = (&self.turns, self.turns.len() - 1);
        let whole = turns[last] - turns[0];
        let goes_on = |pair: &[f64]| {
            (0.0..FRAC_PI_2).contains(&((pair[1] - pair[0]) * whole.signum() + 1e-9))
        };
        let quarter = ((FRAC_PI_2 / whole.abs() * last as f64).ceil() as usize).clamp(1, last);
        let pitch = self.pitch();
        let is_even = |first: usize| {
            let [rise, turn] = [&self.rises, turns].map(|all| all[first + quarter] - all[first]);
            (1.0 / UNEVEN..=UNEVEN).contains(&(TAU * rise / turn / pitch))
        };
        turns.windows(2).all(goes_on) && (0..=last - quarter).all(is_even)
    }

    /// How far it climbs while the angle grows by a turn.
    pub fn pitch(&self) -> f64 {
        let [rise, turn] = [&self.rises, &self.turns].map(|all| all[all.len() - 1] - all[0]);
        TAU * rise / turn
    }

    /// From its lowest view to its highest.
    pub fn travel(&self) -> f64 {
        (self.rises[self.rises.len() - 1] - self.rises[0]).abs()
    }

    /// From the orbit's view to the helix's.
    pub fn lift(&self, index: usize) -> Vector {
        scaled(self.rises[index], self.orbit.axis.direction)
    }

    /// The views themselves.
    pub fn views(&self) -> Views {
        self.orbit.views.moved(|index| self.lift(index)).about(None)
    }

    /// The same climb, of the orbit's rays on another detector.
    pub fn on(&self, lowered: &Views) -> Result<Self, GeometryError> {
        Ok(Self { orbit: Orbit::new(lowered)?, ..self.clone() })
    }

    /// The angle that each view stands for.
    pub fn steps(&self) -> Vec<f64> {
        let last = self.turns.len() - 1;
        let step = |index: usize| {
            let [before, after] = [index.saturating_sub(1), last.min(index + 1)];
            (self.turns[after] - self.turns[before]).abs() / (after - before) as f64
        };
        (0..=last).map(step).collect()
    }

    /// The same rays on a detector whose rows can be filtered, if this one's cannot.
    pub fn upright(&self) -> Result<Self, GeometryError> {
        self.orbit.turned_upright().map_or(Ok(self.clone()), |views| self.on(&views))
    }

    /// The same rays on a taller detector whose rows follow the source's way. Filtering along
    /// those keeps flat faces sharp (Stierstorfer and others, 2004).
    pub fn along_tangents(&self) -> Result<Self, GeometryError> {
        let (Orbit { views, axis, .. }, old) = (&self.orbit, self.orbit.views.detector());
        // Parallel rays have their slices square to the axis.
        let climb = self.pitch() / self.orbit.pitch * self.orbit.inverse_distance / TAU;
        let spare = (SPARE_ROWS * old.rows as f64) as usize + 2;
        let detector = Detector { rows: old.rows + 2 * spare, ..old };
        let seen_at = [axis.seen_at[0], axis.seen_at[1] + spare as f64];
        self.on(&views.with_detector(detector, Some(Axis { seen_at, ..*axis }), |pose| {
            let way = scaled(self.orbit.pitch, plus(axis.tangent(pose), climb, axis.direction));
            let [here, ahead] =
                [axis.point, plus(axis.point, 1.0, way)].map(|point| pose.sees(point));
            let slope = (ahead[1] - here[1]) / (ahead[0] - here[0]);
            Pose {
                middle: plus(pose.middle, -slope * (axis.seen_at[0] - old.middle()[0]), pose.row),
                column: plus(pose.column, slope, pose.row),
                ..*pose
            }
        }))
    }
}

/// Angles in radians, without the jumps of a whole turn.
pub fn unwrapped(radians: &[f64]) -> Vec<f64> {
    let next = |last: &mut f64, angle: &f64| {
        *last = angle - TAU * ((angle - *last + PI) / TAU).floor();
        Some(*last)
    };
    radians.iter().scan(radians[0], next).collect()
}
