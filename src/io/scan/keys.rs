//! Sorts frames by their image keys, and chooses among them.

use crate::io::scanners::Found;
use crate::settings::ScanOptions;
use crate::{Error, Result};

/// Which frames are what.
#[derive(Default)]
pub(super) struct Keyed {
    pub(super) projections: Vec<usize>,
    /// Which of the projections are wanted.
    pub(super) chosen: Vec<usize>,
    pub(super) flats: Vec<(usize, Vec<usize>)>,
    pub(super) darks: Vec<usize>,
}

impl Keyed {
    pub(super) fn new(found: &mut Found, frames: usize, options: &ScanOptions) -> Result<Self> {
        let (mut keyed, mut dropped) = (Self::default(), 0);
        let keys = found.keys.take().unwrap_or_else(|| vec![0.0; frames]);
        if keys.len() != frames {
            return Err(Error::Shape(format!(
                "there are {} image keys for {frames} frames",
                keys.len()
            )));
        }
        let (range, step) = options.projections.clone().unwrap_or((0..usize::MAX, 1));
        for (name, own) in
            options.skip.iter().map(|own| ("skip", own)).chain([("projections", &range)])
        {
            if own.start >= frames || own.end > frames && own.end != usize::MAX {
                return Err(Error::Parameter(format!(
                    "`{name}` reaches past the file's {frames} frames"
                )));
            }
        }
        let is_skipped = |frame: &usize| options.skip.iter().any(|own| own.contains(frame));
        for (frame, key) in keys.into_iter().enumerate() {
            let before = keyed.projections.len();
            match (key, keyed.flats.last_mut()) {
                (0.0, _) => keyed.projections.push(frame),
                (1.0 | 2.0, _) if is_skipped(&frame) => {}
                (1.0, Some(series)) if series.0 == before => series.1.push(frame),
                (1.0, _) => keyed.flats.push((before, vec![frame])),
                (2.0, _) => keyed.darks.push(frame),
                (3.0 | -1.0, _) => dropped += 1,
                _ => {
                    return Err(Error::Data(format!(
                        "frame {frame} has the image key {key}, but keys are 0, 1, 2, 3 or -1"
                    )));
                }
            }
        }
        if dropped > 0 {
            found.assume(format!(
                "{dropped} frames are marked invalid or for alignment, and are not used"
            ));
        }
        let number = |index: &usize| keyed.projections[*index];
        let within = (0..keyed.projections.len()).filter(|index| range.contains(&number(index)));
        keyed.chosen =
            within.step_by(step.max(1)).filter(|index| !is_skipped(&number(index))).collect();
        if keyed.projections.is_empty() {
            Err(Error::Data("the image keys mark no frame as a projection".into()))
        } else if keyed.chosen.is_empty() {
            Err(Error::Parameter("`projections` and `skip` leave no projection".into()))
        } else {
            Ok(keyed)
        }
    }
}
