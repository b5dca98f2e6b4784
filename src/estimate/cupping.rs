//! Finds the correction of beam hardening under which materials are flattest.
//!
//! A reconstruction is linear, so the slices of p + c·p² + c²·p³ are a sum of those of the three
//! powers. The inverse of a real spectrum's curve starts much like that. Flatness is judged on
//! pairs of voxels, by a measure to which a pair across an edge hardly matters. So nothing is
//! segmented, and the number of materials is not needed.

use rayon::prelude::*;

/// Slices should be about this wide, which leaves them little noise.
pub(crate) const SIDE: usize = 160;
/// How many voxels apart the pairs are.
const SPANS: [usize; 4] = [4, 8, 16, 32];
/// Voxels that differ by less than this share are as good as equal.
const EQUAL: f64 = 0.003;
/// What is under this share of the sample's usual value is air.
const AIR: f64 = 0.2;
/// A voxel this near to air is blurred by it.
const RIM: usize = 2;
/// A slice with fewer pairs says nothing, and more add nothing.
const PAIRS: [usize; 2] = [1000, 12_000];
/// The share by which pairs must come closer, over all slices, for a correction to be believed.
const SURE: f64 = 0.04;
/// The corrections that are tried raise a usual ray by this share, and by each [`STEP`] times that.
const LEAST: f64 = 0.005;
const STEP: f64 = 1.07;
const STEPS: i32 = 80;

/// A pair leads inwards if the blurred outline of the sample rises by this much along it.
const SLOPE: f64 = 0.012;
/// A fall is even if its median is this share of its interquartile range.
const EVEN: f64 = 0.35;

/// One slice's voxels that are well within the sample.
struct Inside {
    width: usize,
    flags: Vec<bool>,
}

impl Inside {
    fn new(slice: &[f64], width: usize, level: f64) -> Self {
        let mut flags = Vec::from_iter(slice.iter().map(|&value| value > AIR * level));
        for _ in 0..RIM {
            let stays = |at: usize| {
                let is_inner = (1..width - 1).contains(&(at % width))
                    && at >= width
                    && at + width < flags.len();
                is_inner
                    && [at, at - 1, at + 1, at - width, at + width].iter().all(|&near| flags[near])
            };
            flags = (0..flags.len()).map(stays).collect();
        }
        Self { width, flags }
    }

    /// Pairs of them along rows and columns, if there are enough.
    fn pairs(&self, spans: &[usize]) -> Option<Vec<[usize; 2]>> {
        let Self { width, flags } = self;
        let partners = |at: usize| {
            let across = spans
                .iter()
                .filter(move |&&span| at % width + span < *width)
                .map(move |span| [at, at + span]);
            across.chain(spans.iter().map(move |span| [at, at + span * width]))
        };
        let all = (0..flags.len()).filter(|&at| flags[at]).flat_map(partners);
        let all = Vec::from_iter(all.filter(|[_, other]| flags.get(*other) == Some(&true)));
        (all.len() >= PAIRS[0])
            .then(|| all.iter().copied().step_by(all.len().div_ceil(PAIRS[1]) | 1).collect())
    }
}

/// Under [1, 2, 1] / 4 each way, so many times.
fn blurred(slice: impl IntoIterator<Item = f64>, width: usize, times: usize) -> Vec<f64> {
    let mut values = Vec::from_iter(slice);
    for stride in [1, width].repeat(times) {
        let last = values.len() - 1;
        let blur = |at: usize| {
            0.5 * values[at]
                + 0.25 * (values[at.saturating_sub(stride)] + values[last.min(at + stride)])
        };
        values = (0..=last).map(blur).collect();
    }
    values
}

/// The sample's usual value, to which air adds nothing however much of it there is.
fn level<'a>(values: impl Iterator<Item = &'a f64> + Clone) -> f64 {
    let moment = |power| values.clone().map(|value| value.max(0.0).powi(power)).sum::<f64>();
    moment(3) / moment(2)
}

/// C2 and C3, from slices of p, p² and p³ that are `width` wide. There are none where no correction
/// plainly makes them flatter.
pub(crate) fn coefficients(slices: &[[Vec<f32>; 3]], width: usize) -> Option<[f64; 2]> {
    let smooth = |slice: &Vec<f32>| blurred(slice.iter().map(|&value| value.into()), width, 1);
    let slices = Vec::from_iter(slices.iter().map(|powers| powers.each_ref().map(smooth)));
    let level = level(slices.iter().flat_map(|[first, ..]| first));
    // Each slice's best c, the share by which its pairs come closer, and how many they are.
    let vote = |powers: &[Vec<f64>; 3]| {
        let pairs = Inside::new(&powers[0], width, level).pairs(&SPANS)?;
        let total = |power: &Vec<f64>| pairs.iter().map(|&[at, _]| power[at]).sum::<f64>();
        let ray = total(&powers[1]) / total(&powers[0]);
        let roughness = |c: f64| {
            let value = |at: usize| powers[0][at] + c * (powers[1][at] + c * powers[2][at]);
            let each = pairs
                .iter()
                .map(|pair| pair.map(value))
                .map(|[a, b]| (2.0 * (a - b) / (a + b)).hypot(EQUAL).ln());
            (each.sum::<f64>() / pairs.len() as f64).exp()
        };
        let tried =
            (0..STEPS).map(|step| LEAST * STEP.powi(step) / ray).chain([0.0]).filter(|&c| c >= 0.0);
        let (c, least) = tried
            .map(|c| (c, roughness(c)))
            .filter(|(_, rough)| rough.is_finite())
            .min_by(|a, b| a.1.total_cmp(&b.1))?;
        Some((c, 1.0 - least / roughness(0.0), pairs.len() as f64))
    };
    let mut votes: Vec<_> = slices.par_iter().filter_map(vote).collect();
    let pairs: f64 = votes.iter().map(|(.., pairs)| pairs).sum();
    (votes.iter().map(|(_, gain, pairs)| gain * pairs).sum::<f64>() > SURE * pairs).then_some(())?;

    // One curve is exact only for one material, so the slices that it flattens best weigh most.
    votes.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut rest = votes.iter().map(|(_, gain, _)| gain * gain).sum::<f64>() / 2.0;
    let &(c, ..) = votes.iter().find(|(_, gain, _)| {
        rest -= gain * gain;
        rest <= 0.0
    })?;
    Some([c, c * c])
}

/// By what share a slice's values usually fall over two voxels inwards, if it has a solid sample
/// with air about it. It is 0 where they fall in steps, as from enamel to dentine.
pub(crate) fn fall(slice: &[f32], width: usize) -> Option<f64> {
    // Outside its field a slice is 0. A sample that fills the field has a bowl from that alone.
    let seen = slice.iter().filter(|&&value| value != 0.0).count();
    let slice = blurred(slice.iter().map(|&value| value.into()), width, 1);
    let inside = Inside::new(&slice, width, level(slice.iter()));
    (4 * inside.flags.iter().filter(|&&flag| flag).count() < 3 * seen).then_some(())?;
    let depth = blurred(inside.flags.iter().map(|&flag| f64::from(flag)), width, 64);
    let pairs =
        inside.pairs(&[2])?.into_iter().filter(|&[a, b]| (depth[a] - depth[b]).abs() > SLOPE);
    let inwards = pairs.map(|[a, b]| if depth[a] < depth[b] { [a, b] } else { [b, a] });
    let mut falls = Vec::from_iter(inwards.map(|[outer, inner]| 1.0 - slice[inner] / slice[outer]));
    falls.sort_by(f64::total_cmp);
    let [low, usual, high] = [1, 2, 3].map(|quarter| falls.get(quarter * falls.len() / 4));
    Some(if *usual? > EVEN * (high? - low?) { *usual? } else { 0.0 })
}
