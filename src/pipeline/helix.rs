//! Takes what a helix's frames show into a pose, except where a setting says otherwise.

use std::sync::Arc;

use super::adoption::{Adopted, TOLERATED};
use super::pose::Pose;
use crate::estimate::Quantity;
use crate::estimate::helix::{Answer, Shown};
use crate::io::volumes::{Entry, Findings};
use crate::io::{Scan, ScanGeometry};
use crate::notice::Topic;
use crate::settings::{Direction, Settings};
use crate::{Center, Notice};

pub(super) fn adopt_helix(settings: &Settings, scan: &Scan, answer: Answer) -> Adopted {
    let mut pose = Pose::provisional(settings, scan);
    let Shown { center: details, climbs_back, is_offset } = match answer {
        Ok(shown) => shown,
        Err(why) => {
            let notices = Vec::from_iter(settings.center.map(|_| Notice::warning(why.clone())));
            return Adopted { pose, notices, details: None, doubt: Some(why) };
        }
    };
    let column = |binned: f64| (scan.unbinned_column(binned) * 100.0).round() / 100.0;
    let (shown, mut found) = (column(details.center), Findings::default());
    let (mut changes, mut warnings) = (Vec::new(), Vec::new());
    let contradiction = |what: &str, setting: &str| {
        Notice::warning(format!(
            "the frames show {what}, but `{setting}` is obeyed, so the slices may be blurred"
        ))
    };

    let words = format!("the rotation axis at column {shown}");
    match settings.center {
        None => changes.push(words),
        Some(given) if (given - shown).abs() > TOLERATED * scan.bin[1] as f64 => {
            warnings.push(contradiction(&words, "center").about(Topic::Given));
        }
        Some(_) => {}
    }
    pose.center = settings.center.unwrap_or(shown);
    let source = if settings.center.is_some() { ScanGeometry::GIVEN } else { Findings::FRAMES };
    found.numbers.insert(
        Quantity::Center,
        Entry { value: pose.center, source: source.into(), uncertainty: None },
    );

    found.direction =
        scan.info().geometry.origins.get("direction").map_or("assumed".into(), String::clone);
    if let Some(direction) = details.direction {
        (pose.direction, found.direction) = (direction, Findings::FRAMES.into());
        changes.push(format!(
            "the {} direction",
            if direction == Direction::Reverse { "reverse" } else { "forward" }
        ));
    }
    let words = "that the helix climbs the other way";
    found.climbs_back = climbs_back && scan.states_climb();
    if found.climbs_back {
        changes.push(words.into());
    } else if climbs_back {
        warnings.push(contradiction(words, "pitch"));
    }
    found.is_offset = is_offset && !settings.half_acquisition && !settings.as_given;
    if found.is_offset {
        changes.push("an offset detector, whose halves are joined".into());
    }

    pose.found = Arc::new(found);
    let remark = (!changes.is_empty())
        .then(|| Notice::remark(format!("the frames show {}", changes.join(", "))));
    Adopted {
        pose,
        notices: remark.into_iter().chain(warnings).collect(),
        details: Some(Center {
            center: shown,
            cross_check: column(details.cross_check),
            ..details
        }),
        doubt: None,
    }
}
