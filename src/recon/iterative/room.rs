//! The volume that a solver models. Rays cross the whole sample, so it may be larger than was asked for.

use backray_math::vector::norm;
use backray_math::{Acquisition, Field, MAX_WIDTH, System, View};

use crate::Notice;

/// A sample wider than the view is modelled in slices this many times as wide.
const WIDER: f64 = 1.5;
/// But no farther out than this share of the way to the source.
const CLEAR: f64 = 0.7;

/// Where a sample goes on beyond a volume.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Overhang {
    pub(super) is_wide: bool,
    /// At the detector's first row and at its last.
    pub(super) rows: [bool; 2],
}

impl Overhang {
    pub(super) const EVERYWHERE: Self = Self { is_wide: true, rows: [true; 2] };

    /// The system with room for all that its rays cross.
    pub(super) fn room_in(self, system: &System) -> System {
        let scan = &system.acquisition;
        let runs_along_z = |view: &View| view.down[2].abs() > view.down[0].hypot(view.down[1]);
        let [first, last] = self.rows;
        let (is_wide, is_tall, open) = match scan.views().axis() {
            // Every row sees such a sample, however thin it is.
            Some(axis) if axis.is_laminography => (self.is_wide, false, [false; 2]),
            _ if scan.matrices().iter().all(runs_along_z) && scan.volume().is_level() => (
                self.is_wide,
                false,
                if scan.matrices()[0].down[2] > 0.0 { [first, last] } else { [last, first] },
            ),
            _ => (self.is_wide || first || last, true, [false; 2]),
        };
        let acquisition = is_wide
            .then(|| widened(scan, is_tall))
            .flatten()
            .as_ref()
            .unwrap_or(scan)
            .with_wide_rays();
        let (height, added) =
            (acquisition.slices() as isize, (acquisition.slices() - scan.slices()) as isize / 2);
        let system = System {
            acquisition,
            rows: system.rows.clone(),
            slices: system.slices.start + added..system.slices.end + added,
        };
        let [below, above] = open.map(|open| if open { height + 8 } else { 0 });
        System { slices: system.crossed(-below..height + above), ..system }
    }
}

/// The same voxels, and around them all that the scan measured.
pub(super) fn all_measured(scan: &Acquisition) -> crate::Result<Acquisition> {
    let volume = scan.volume();
    let alone = || scan.with_volume(volume.with_roi([0..usize::MAX, 0..usize::MAX])?);
    // The corners of that may reach a source.
    Ok(scan.with_volume(volume.covering(volume.field)).or_else(|_| alone())?)
}

/// With a wider field, and if `is_tall` a longer one, as far as it stays clear of the sources.
fn widened(scan: &Acquisition, is_tall: bool) -> Option<Acquisition> {
    let (volume, is_round) = (scan.volume(), scan.views().axis().is_some());
    let side = volume.shape[1].max(volume.shape[2]) as f64;
    let measured = 2.0 * volume.field.radius / volume.voxel;
    let least = if volume.is_level() { side } else { measured };
    let seen = scan.detector().columns as f64 / scan.pixels_per_voxel()[0];
    let nearest = scan.matrices().iter().map(|view| norm(view.depth)).fold(0.0, f64::max).recip();
    let radius = (WIDER * least.max(measured).max(seen) / 2.0)
        .min(CLEAR * nearest)
        .min(MAX_WIDTH as f64 / 2.0 - 1.0);
    let field = Field {
        radius: (side / 2.0 + (radius - side / 2.0 - 1e-9).ceil()) * volume.voxel,
        height: volume.field.height * if is_tall { WIDER } else { 1.0 },
        ..volume.field
    };
    let mut wide = volume.covering(field);
    wide.is_masked = is_round;
    let reach = (side - 1.0) / 2f64.sqrt();
    let is_wider = radius
        > if volume.is_masked {
            measured / 2.0
        } else if volume.is_level() {
            reach
        } else {
            0.0
        };
    scan.with_volume(wide).ok().filter(|_| is_wider)
}

/// What there is to say of a system that was made larger for the sample's sake.
pub(super) fn extension(asked: &System, larger: &System) -> Option<Notice> {
    let [before, width] = [asked, larger].map(|system| system.acquisition.volume().shape[2]);
    let wider = (width > before).then(|| format!("{width} pixels wide"));
    let longer = (larger.slices.len() > asked.slices.len())
        .then(|| format!("{} slices long", larger.slices.len()));
    let model = Vec::from_iter(wider.into_iter().chain(longer)).join(" and ");
    (!model.is_empty()).then(|| {
        Notice::remark(format!(
            "the rays cross more of the sample than was asked for, so a volume {model} is modelled"
        ))
    })
}
