//! Takes what the frames show into a pose, except where a setting says otherwise, and puts it in words.

use std::sync::Arc;

use super::pose::Pose;
use crate::estimate::Quantity;
use crate::estimate::circle::{Circle, FARTHEST};
use crate::estimate::geometry::Solution;
use crate::io::volumes::{Entry, Findings};
use crate::io::{Scan, ScanGeometry};
use crate::notice::Topic;
use crate::settings::{BeamKind, Direction, Settings, Tilt};
use crate::{Center, Error, Notice, Result};

/// A given centre is not questioned for less than this many pixels, nor a lean mentioned.
pub(super) const TOLERATED: f64 = 1.0;

pub(super) struct Adopted {
    pub(super) pose: Pose,
    pub(super) notices: Vec<Notice>,
    /// Those of its centre, if the frames show one.
    pub(super) details: Option<Center>,
    /// Why they do not. Unless one is given, the pose's only stands in.
    pub(super) doubt: Option<String>,
}

/// Whether a setting gives a number.
fn is_given(settings: &Settings, quantity: Quantity) -> bool {
    match quantity {
        Quantity::Arc => settings.scan.angles.is_some() && !settings.is_auto("angles"),
        Quantity::Center => settings.center.is_some(),
        Quantity::Tilt => matches!(settings.tilt, Some(Tilt::Degrees(_))),
        Quantity::Slant => settings.slant.is_some(),
        Quantity::SourceToAxis => {
            settings.source_to_axis.is_some() || settings.beam == Some(BeamKind::Parallel)
        }
        Quantity::CenterRow => settings.center_row.is_some(),
        Quantity::Lamino => settings.lamino.is_some(),
    }
}

fn may_change(settings: &Settings, scan: &Scan, quantity: Quantity) -> bool {
    let is_open = match quantity {
        Quantity::Center => true,
        Quantity::Lamino => !settings.as_given && scan.is_laminography(),
        _ => !settings.as_given,
    };
    settings.is_auto(quantity.setting()) || is_open && !is_given(settings, quantity)
}

/// A value or a difference in degrees or in the detector's own pixels, to as many digits as matter.
fn stored(scan: &Scan, quantity: Quantity, value: f64, is_place: bool) -> f64 {
    let [down, across] = scan.bin.map(|factor| factor as f64);
    let (value, digits) = match quantity {
        Quantity::Center if is_place => (scan.unbinned_column(value), 2),
        Quantity::CenterRow if is_place => ((value + 0.5) * down - 0.5, 2),
        Quantity::Center => (value * across, 3),
        Quantity::CenterRow => (value * down, 2),
        Quantity::SourceToAxis => (value * across, 1),
        _ => (value.to_degrees(), 3),
    };
    rounded(value, digits)
}

fn rounded(value: f64, digits: i32) -> f64 {
    (value * 10f64.powi(digits)).round() / 10f64.powi(digits) + 0.0
}

fn phrase(quantity: Quantity, value: f64) -> String {
    match quantity {
        Quantity::Arc => format!("an arc of {}°", rounded(value, 1)),
        Quantity::Center => format!("the rotation axis at column {value}"),
        Quantity::Tilt => format!("a tilt of {}°", rounded(value, 2)),
        Quantity::Slant => format!("a slant of {}°", rounded(value, 2)),
        Quantity::SourceToAxis if value >= FARTHEST => "parallel rays".into(),
        Quantity::SourceToAxis => format!("a cone beam from {value:.0} pixels away"),
        Quantity::CenterRow => format!("the source at row {}", rounded(value, 1)),
        Quantity::Lamino => format!("an axis that leans {}° along the beam", rounded(value, 2)),
    }
}

struct Adoption<'a> {
    settings: &'a Settings,
    scan: &'a Scan,
    start: &'a Circle,
    solution: &'a Solution,
    found: Findings,
    /// What is changed, in words, and what would be but for a setting.
    changes: Vec<String>,
    warnings: Vec<Notice>,
}

/// Refuses a scan whose frames do not show what it cannot do without.
pub(super) fn adopt(
    settings: &Settings,
    scan: &Scan,
    start: &Circle,
    solution: Solution,
) -> Result<Adopted> {
    let unshown = |what: &str, advice: &str| Err(Error::Data(format!("{what}; give {advice}")));
    if scan.guessed_steps.is_some() && !solution.has_arc() {
        let what = "the scan has no angles, and its frames do not show their arc, as they cannot for a round sample or less than half a turn";
        return unshown(what, "`angles`, as a file or as START:STOP such as 0:180");
    }
    for quantity in [Quantity::Tilt, Quantity::Lamino]
        .into_iter()
        .filter(|quantity| settings.is_auto(quantity.setting()))
    {
        if solution.uncertainty(quantity) > 1f64.to_radians() {
            return unshown(
                &format!("the frames do not show `{}`", quantity.setting()),
                "it in degrees",
            );
        }
    }
    if settings.beam == Some(BeamKind::Cone) && solution.circle.beam.source_to_axis().is_none() {
        return unshown(
            "the frames do not show how far away the cone's source is",
            "`source_to_axis`",
        );
    }
    let found = Findings {
        misfit: solution.answer.as_ref().map(|answer| rounded(answer.misfit, 4)),
        ..Findings::default()
    };
    let mut adoption = Adoption {
        settings,
        scan,
        start,
        solution: &solution,
        found,
        changes: Vec::new(),
        warnings: Vec::new(),
    };
    Quantity::ALL
        .into_iter()
        .filter(|&quantity| quantity != Quantity::Center)
        .for_each(|quantity| adoption.number(quantity));
    let (direction, shown) = (adoption.direction(), adoption.center());
    adoption.moves(shown);
    adoption.judge_fit();

    let Adoption { found, changes, warnings, .. } = adoption;
    let pose = Pose {
        center: found.numbers[&Quantity::Center].value,
        tilt: found.get(Quantity::Tilt).unwrap_or(settings.given_tilt(scan)),
        direction,
        found: Arc::new(found),
    };
    let remark = (!changes.is_empty())
        .then(|| Notice::remark(format!("the frames show {}", changes.join(", "))));
    let details = solution.doubt.is_none().then(|| details(scan, &solution, &pose, shown));
    Ok(Adopted {
        pose,
        notices: remark.into_iter().chain(warnings).collect(),
        details,
        doubt: solution.doubt,
    })
}

impl Adoption<'_> {
    fn note(&mut self, quantity: Quantity, value: f64, is_found: bool) {
        let info = self.scan.info();
        let stated = if quantity == Quantity::Arc {
            info.angles.as_ref()
        } else {
            info.geometry.origins.get(quantity.setting())
        };
        let source = match stated {
            _ if is_found => Findings::FRAMES,
            _ if is_given(self.settings, quantity) => ScanGeometry::GIVEN,
            Some(origin) => origin,
            None => "assumed",
        };
        let uncertainty =
            Some(stored(self.scan, quantity, self.solution.uncertainty(quantity), false))
                .filter(|value| value.is_finite());
        let is_cone =
            self.scan.is_cone() || self.found.numbers.contains_key(&Quantity::SourceToAxis);
        let applies = match quantity {
            Quantity::Slant | Quantity::CenterRow => is_cone,
            Quantity::Lamino => self.start.is_laminography,
            _ => value.is_finite(),
        };
        if applies || is_found {
            self.found
                .numbers
                .insert(quantity, Entry { value, source: source.into(), uncertainty });
        }
    }

    fn contradict(&mut self, what: String, setting: &str) {
        let topic = match setting {
            "center" => Topic::Given,
            _ => Topic::Other,
        };
        if !self.settings.as_given {
            let text = format!(
                "the frames show {what}, but `{setting}` is obeyed, so the slices may be blurred"
            );
            self.warnings.push(Notice::warning(text).about(topic));
        }
    }

    fn number(&mut self, quantity: Quantity) {
        let &mut Self { settings, scan, start, solution, .. } = self;
        let (before, after) = (start.get(quantity), solution.circle.get(quantity));
        let [kept, shown] = [before, after].map(|value| stored(scan, quantity, value, true));
        // A far source's distance is as unsure as it is long, but its inverse is not.
        let scale =
            if quantity == Quantity::SourceToAxis { after / before.min(after) } else { 1.0 };
        let is_changed = solution.is_found(quantity)
            && (after - before).abs() * scale > 3.0 * solution.uncertainty(quantity);
        let is_taken = quantity == Quantity::Arc && scan.guessed_steps.is_some()
            || is_changed && may_change(settings, scan, quantity);
        if is_taken {
            self.changes.push(phrase(quantity, shown));
        } else if is_changed && is_given(settings, quantity) {
            let is_beam = quantity == Quantity::SourceToAxis && settings.source_to_axis.is_none();
            self.contradict(
                phrase(quantity, shown),
                if is_beam { "beam" } else { quantity.setting() },
            );
        } else if is_changed
            && quantity == Quantity::Lamino
            && after.abs() * start.shape[1] as f64 / 2.0 > 2.0 * TOLERATED
            && !settings.as_given
        {
            let text = format!(
                "the frames show {}; `lamino=auto` takes that into account",
                phrase(quantity, shown)
            );
            self.warnings.push(Notice::warning(text));
        }
        self.note(quantity, if is_taken { shown } else { kept }, is_taken);
    }

    fn direction(&mut self) -> Direction {
        let (shown, stated) = (self.solution.circle.direction, &self.scan.info().geometry);
        let matters =
            self.found.numbers.contains_key(&Quantity::SourceToAxis) || self.start.is_laminography;
        let words = format!(
            "the {} direction",
            if shown == Direction::Reverse { "reverse" } else { "forward" }
        );
        let is_taken = matters && self.settings.direction == Direction::Auto;
        let is_shown = shown != self.start.direction || self.solution.has_direction();
        if is_taken && is_shown {
            self.changes.push(words);
        } else if matters && shown != self.start.direction {
            self.contradict(words, "direction");
        }
        self.found.direction = match stated.origins.get("direction") {
            _ if is_taken && is_shown => Findings::FRAMES.into(),
            origin => origin.map_or("assumed".into(), String::clone),
        };
        if is_taken { shown } else { self.start.direction }
    }

    /// Returns the column that the frames show, in the centre row that is used.
    fn center(&mut self) -> f64 {
        let &mut Self { settings, scan, start, solution, .. } = self;
        let row = if self.found.get(Quantity::CenterRow).is_some() {
            solution.circle.row()
        } else {
            start.row()
        };
        let shown = stored(scan, Quantity::Center, solution.circle.center_at(row), true);
        let is_taken = settings.center.is_none() && solution.doubt.is_none();
        if is_taken {
            self.changes.insert(0, phrase(Quantity::Center, shown));
        }
        let used = if is_taken { shown } else { Pose::provisional(settings, scan).center };
        self.note(Quantity::Center, used, is_taken);
        self.found.is_offset = solution.is_offset
            && !settings.half_acquisition
            && !settings.as_given
            && (used - shown).abs() <= TOLERATED * scan.bin[1] as f64;
        if self.found.is_offset {
            self.changes.push("an offset detector, whose halves are joined".into());
        }
        shown
    }

    fn moves(&mut self, center: f64) {
        let &mut Self { settings, scan, start, solution, .. } = self;
        let Some(answer) = &solution.answer else { return };
        let ([down, across], off) =
            (scan.bin.map(|factor| factor as f64), center - settings.center.unwrap_or(center));
        let (beam, frames) = (&solution.circle.beam, 0..start.angles.len());
        let distance = |frame: usize| {
            let ([x, y], [stated_x, stated_y]) = (beam.shift(frame), start.beam.shift(frame));
            ((x - stated_x) * across).hypot((y - stated_y) * down)
        };
        let farthest = frames.clone().map(distance).fold(0.0, f64::max);
        let words = format!("shifts of up to {farthest:.1} pixels");
        if farthest > 0.0 && (settings.scan.shifts.is_none() || settings.is_auto("shifts")) {
            // The shifts make up for a centre that is given elsewhere.
            let shift =
                |[x, y]: [f64; 2]| [x * across + off, y * down].map(|shift| rounded(shift, 3));
            self.found.shifts = frames.map(|frame| shift(beam.shift(frame))).collect();
            let about = if off.abs() > TOLERATED {
                format!(" about column {center}, from where all frames are moved to `center`")
            } else {
                String::new()
            };
            self.changes.push(words + &about);
        } else if farthest > 0.0 {
            self.contradict(words, "shifts");
        } else if solution.doubt.is_none()
            && !answer.fits_badly()
            && off.abs() > across * TOLERATED.max(6.0 * solution.uncertainty(Quantity::Center))
        {
            self.contradict(phrase(Quantity::Center, center), "center");
        }
        let words = format!(
            "angles that are up to {:.2}° off their steps",
            solution.turns.iter().fold(0.0, |most, turn| turn.abs().max(most))
        );
        if answer.moved[2] && may_change(settings, scan, Quantity::Arc) {
            self.found.turns = solution.turns.iter().map(|&turn| rounded(turn, 4)).collect();
            self.changes.push(words);
        } else if answer.moved[2] {
            self.contradict(words, "angles");
        }
    }

    fn judge_fit(&mut self) {
        let wanted = self.solution.answer.as_ref().and_then(|answer| answer.wanted_memory);
        if let Some(bytes) = wanted.filter(|_| self.found.changes_views()) {
            let text = format!(
                "with `memory={}MiB` the geometry would be found from sharper frames",
                (2 * bytes).div_ceil(1 << 20)
            );
            self.warnings.push(Notice::warning(text));
        }
        let Some(answer) = self
            .solution
            .answer
            .as_ref()
            .filter(|answer| answer.fits_badly() && !self.settings.as_given)
        else {
            return;
        };
        let is_full = self.start.angles.over_full_turn().missing_wedge().is_none();
        let also = if is_full && !self.start.is_laminography {
            ", or the scan is laminography, for `lamino=auto`"
        } else {
            ""
        };
        self.warnings.push(Notice::warning(format!(
            "the frames fit no geometry that was tried, and {:.0}% of their detail is unexplained; most likely `angles` are not in the frames' order, or the sample changed{also}",
            100.0 * answer.misfit.min(1.0)
        )));
    }
}

/// In the detector's own pixels.
fn details(scan: &Scan, solution: &Solution, pose: &Pose, center: f64) -> Center {
    let column = |binned: f64| stored(scan, Quantity::Center, binned, true);
    let (opposites, down) = (solution.opposites.as_ref(), scan.bin[0]);
    let rows = opposites
        .iter()
        .flat_map(|found| &found.rows)
        .map(|&(row, center)| (row * down + down / 2, column(center)));
    let misfit = pose.found.misfit.unwrap_or(0.0);
    let drift = |tilt: f64| tilt.to_radians().tan() * scan.info().shape[1] as f64;
    Center {
        center,
        confidence: opposites
            .map_or(1.0 - misfit, |found| found.confidence.min(1.0 - misfit))
            .max(0.0),
        cross_check: opposites.map_or(center, |found| column(found.cross_check)),
        rows: rows.collect(),
        drift: pose.found.get(Quantity::Tilt).map(drift),
        tilt: solution.uncertainty(Quantity::Tilt).is_finite().then_some(pose.tilt),
        direction: (pose.found.direction == Findings::FRAMES).then_some(pose.direction),
    }
}
