//! Names the option that would remove plain rings or cupping. It changes no slice.

use std::sync::{Mutex, PoisonError};

use backray_math::median;

use super::work::spread;
use crate::estimate::cupping;
use crate::frames::Frames;
use crate::io::picture::Panel;
use crate::settings::Settings;
use crate::steps::rings::{Rings, STRIPE_ANGLES, repair};
use crate::{Filter, Notice};

/// Stripes are plain if they are this share of a sinogram's detail, over a hundredth of its width.
const PLAIN_STRIPES: f64 = 0.12;
/// Cupping is plain if values fall by this share over two voxels of a coarse slice.
const PLAIN_FALL: f64 = 0.005;
const CUPPING_SLICES: usize = 7;

/// From one row of attenuation. A row that cannot be read is met again by the run.
pub(super) fn of_rings(settings: &Settings, frames: &dyn Frames, row: usize) -> Option<Notice> {
    let [count, _, columns] = frames.shape();
    (settings.rings.is_none() && settings.ring_size.is_none()).then_some(())?;
    let views = (0..count).step_by(count.div_ceil(STRIPE_ANGLES));
    let lines = views.map(|view| frames.read_f32(view..view + 1, row..row + 1).ok());
    let sinogram = lines.collect::<Option<Vec<_>>>()?.concat();
    let repairs = [Rings::USUAL.of_sinogram(&sinogram, columns)];
    let clean = repair(&sinogram, [sinogram.len() / columns, 1, columns], &repairs);
    let stripes = Vec::from_iter(sinogram.iter().zip(&clean).map(|(value, clean)| value - clean));
    let detail = |values: &[f32]| {
        let pairs = values
            .chunks(columns)
            .flat_map(|line| line.iter().zip(line.iter().skip((columns / 100).max(2))));
        pairs.map(|(a, b)| f64::from(a - b).powi(2)).sum::<f64>().sqrt()
    };
    let is_plain = detail(&stripes) > PLAIN_STRIPES * detail(&sinogram);
    is_plain.then(|| Notice::remark("the slices have rings, which `rings=true` would remove"))
}

/// Looks at a few slices on their way to the volume.
pub(super) struct Cupping {
    slices: Vec<usize>,
    width: usize,
    falls: Mutex<Vec<f64>>,
}

impl Cupping {
    pub(super) fn new(settings: &Settings, [count, _, width]: [usize; 3]) -> Self {
        let is_corrected = settings.beam_hardening.is_some() || settings.is_auto("beam_hardening");
        // These leave values that are not plain attenuation, or no air to be seen.
        let is_changed =
            settings.scale.is_some() || settings.roi.is_some() || settings.filter == Filter::None;
        let slices =
            spread(&(0..count), if is_corrected || is_changed { 0 } else { CUPPING_SLICES });
        Self { slices, width, falls: Mutex::default() }
    }

    pub(super) fn wants(&self, index: usize) -> bool {
        self.slices.contains(&index)
    }

    pub(super) fn add(&self, slice: &[f32]) {
        let Panel { width, values } =
            Panel::shrunk(slice, self.width, self.width.div_ceil(cupping::SIDE));
        let fall = cupping::fall(&values, width);
        self.falls.lock().unwrap_or_else(PoisonError::into_inner).extend(fall);
    }

    pub(super) fn notice(self) -> Option<Notice> {
        let fall = median(self.falls.into_inner().unwrap_or_else(PoisonError::into_inner));

        let text =
            "the sample is darker towards its middle, which `beam_hardening=auto` may flatten";
        (fall > PLAIN_FALL).then(|| Notice::remark(text))
    }
}
