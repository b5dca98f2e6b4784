//! What there is to warn of in a geometry.

use backray_math::redundancy::shortfall;
use backray_math::{Acquisition, Filter, Orbit};

use crate::Notice;
use crate::settings::Settings;

/// With fewer views than this for each column, the streaks of a backprojection hide detail.
const FEW_VIEWS: f64 = 0.2;
const BETTER: &str = "`method=tv` or `method=sirt` would do better";

pub(super) fn advice(
    settings: &Settings,
    acquisition: &Acquisition,
    is_offset: bool,
) -> Vec<Notice> {
    let (orbit, mut texts) = (Orbit::upright(acquisition.views()).ok(), Vec::new());
    if settings.method.is_iterative() {
        // A solver makes the best of whatever angles there are.
        if (settings.filter, settings.pad, settings.interpolation) != Default::default() {
            texts.push(
                "`filter`, `pad` and `interpolation` do nothing in an iterative method".into(),
            );
        }
    } else if let Some(orbit) = &orbit {
        texts = gaps(settings, acquisition, orbit);
    }
    if let Some(orbit) = orbit {
        if !(-0.5..=orbit.width() as f64 - 0.5).contains(&orbit.center()) {
            texts.push("the rotation axis is outside the detector".into());
        } else if orbit.is_offset() && !is_offset {
            texts.push("this is a full turn with the axis off the middle; `half_acquisition=true` would give the wider slice".into());
        }
    }
    texts.into_iter().map(Notice::warning).collect()
}

/// What the angles lack for a backprojection.
fn gaps(settings: &Settings, acquisition: &Acquisition, orbit: &Orbit) -> Vec<String> {
    // Laminography sees no line twice.
    let angles = if orbit.axis.is_laminography {
        orbit.angles.over_full_turn()
    } else {
        orbit.angles.clone()
    };
    if let Some(wedge) = angles.missing_wedge().map(f64::to_degrees) {
        return vec![format!(
            "the angles leave out a wedge of {wedge:.1}°, so the slices will be smeared; {BETTER}"
        )];
    }
    let (lacking, mut texts) = (shortfall(orbit).to_degrees(), Vec::new());
    if !orbit.views.is_parallel() && lacking > 1.0 {
        texts.push(format!("the angles are {lacking:.0}° short of what this cone needs, which is 180° and the fan's angle, so the outer part of each slice will be distorted"));
    }
    let (count, width) = (angles.len(), orbit.width());
    let resolved = width as f64 / (acquisition.volume().voxel / orbit.pitch).max(1.0);
    if settings.filter != Filter::None && resolved > 63.5 && (count as f64) < FEW_VIEWS * resolved {
        texts.push(format!(
            "{count} views are few for {width} columns, so the slices will be streaked; {BETTER}"
        ));
    }
    texts
}
