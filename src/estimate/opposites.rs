//! Compares rays with their opposites, which cross the sample along the same line.
//!
//! The ray at angle θ and fan angle γ is measured again at θ + π − 2γ and −γ. That is exact in a
//! parallel beam, and in a cone's central plane. Off that plane the two rays part, but over a full
//! turn as much one way as the other.

use std::f64::consts::{PI, TAU};

use rayon::prelude::*;

use super::center::Within;
use super::reduced::Reduced;

/// Views whose rays are compared, at most.
const MOST_VIEWS: usize = 48;
/// Rays compared for each trial of a search over the whole detector, and of one that refines.
const FEW: usize = 3000;
const MANY: usize = 80_000;
/// A mismatch above this is no match.
const WORST: f64 = 0.3;

/// An axis, in the reduced frames' pixels, with how badly opposite rays match about it: 0 if they
/// are equal, and 1 if they are unrelated.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fit {
    pub(super) center: f64,
    pub(super) tilt: f64,
    pub(super) mismatch: f64,
}

pub(super) struct Opposites<'a> {
    reduced: &'a Reduced,
    /// One over the source's distance in its pixels. It is negative for the reverse direction.
    curvature: f64,
    views: Vec<usize>,
    /// How far from the centre row rays are compared.
    reach: f64,
    /// Added to both sides of the ratio, so that air against air is no match.
    floor: f64,
}

impl<'a> Opposites<'a> {
    /// `curvature` is for the detector's pixels. `None` if no ray has an opposite.
    pub(super) fn new(reduced: &'a Reduced, curvature: f64) -> Option<Self> {
        let curvature = curvature * reduced.factor as f64;
        let values = || reduced.frames.iter().step_by(7).flatten().map(|&value| f64::from(value));
        let (count, sum) = (values().count() as f64, values().sum::<f64>());
        let floor = 1e-5 * values().map(|value| (value - sum / count).powi(2)).sum::<f64>() / count;
        let mut all = Self { reduced, curvature, views: Vec::new(), reach: f64::INFINITY, floor };
        let offsets = [-0.4, 0.0, 0.4].map(|share| share * reduced.columns as f64);
        let has_any = |&view: &usize| offsets.iter().any(|&a| all.opposite(view, a).is_some());
        let views = Vec::from_iter((0..reduced.frames.len()).filter(has_any));
        if views.len() < reduced.frames.len() {
            all.reach = (0.03 / curvature.abs()).max(4.0);
        }
        let count = views.len().min(MOST_VIEWS);
        all.views = (0..count).map(|k| views[(2 * k + 1) * views.len() / (2 * count)]).collect();
        (count > 0 && floor > 0.0 && reduced.columns >= 16).then_some(all)
    }

    /// The two frames on either side of a ray's opposite, and how far it is from the first to the
    /// second. It may lie a step beyond the scan's ends.
    fn opposite(&self, view: usize, across: f64) -> Option<(usize, usize, f32)> {
        let [first, .., last] = self.reduced.places[..] else {
            return self.reduced.places.is_empty().then_some((0, 0, 0.0));
        };
        let (places, end) = (&self.reduced.places, self.reduced.places.len() - 1);
        let place = (places[view] + PI - 2.0 * (across * self.curvature).atan() - first)
            .rem_euclid(TAU)
            + first;
        let widest = 3.0 * (last - first) / end as f64;
        let between = |low: usize, high: usize, way: f64, gap: f64| {
            (gap > 0.0 && gap <= widest && (-1.05..=2.05).contains(&(way / gap)))
                .then(|| (low, high, (way / gap) as f32))
        };
        match places.partition_point(|&own| own <= place) {
            next if next <= end => {
                between(next - 1, next, place - places[next - 1], places[next] - places[next - 1])
            }
            _ => between(end, 0, place - last, first + TAU - last)
                .or_else(|| between(end - 1, end, place - places[end - 1], last - places[end - 1]))
                .or_else(|| between(0, 1, place - TAU - first, places[1] - first)),
        }
    }

    fn fit(&self, center: f64, tilt: f64, rays: usize) -> Fit {
        let &Reduced { rows, columns, center_row, .. } = self.reduced;
        let ([right, bottom], (sin, cos)) =
            ([columns, rows].map(|len| (len - 1) as f64), tilt.sin_cos());
        let (width, [low, high]) = (
            center.min(right - center),
            [(-center_row).max(-self.reach), (bottom - center_row).min(self.reach)],
        );
        let all = (self.views.len() * columns) as f64 * (high - low + 1.0) / rays as f64;
        let stride = if rows == 1 { all } else { all.sqrt() }.max(1.0);
        // Rays fade out at the edges, so that the mismatch has no steps.
        let inside = |x: f64, y: f64| {
            x.min(right - x)
                .min(if rows == 1 { 1.0 } else { y.min(bottom - y) - 1.5 })
                .clamp(0.0, 1.0)
        };
        let (mut weights, mut sums, mut squares, mut differences) = (0.0, 0.0, 0.0, 0.0);
        for (turn, &view) in self.views.iter().enumerate() {
            // Each view takes other rays, so that few rays miss no detail.
            let phase = |prime: usize| ((turn * prime % 16) as f64 + 0.5) / 16.0;
            let count = (width / stride) as i64 + 1;
            for a in (-count..count).map(|k| (k as f64 + phase(7)) * stride) {
                let Some((first, second, way)) = self.opposite(view, a) else { continue };
                let start = low + if rows == 1 { 0.0 } else { phase(5) * stride };
                for b in (0..).map(|k| start + f64::from(k) * stride).take_while(|&b| b <= high) {
                    let [[x, y], [u, v]] = [a, -a]
                        .map(|a| [center + a * cos + b * sin, center_row + b * cos - a * sin]);
                    let weight = inside(x, y).min(inside(u, v));
                    let [before, after] =
                        [first, second].map(|index| self.reduced.image(index).at(u, v));
                    let [own, other] =
                        [self.reduced.image(view).at(x, y), before + way * (after - before)]
                            .map(f64::from);
                    weights += weight;
                    sums += weight * (own + other);
                    squares += weight * (own * own + other * other);
                    differences += weight * (own - other).powi(2);
                }
            }
        }
        let (spread, floor) = (squares - sums * sums / (2.0 * weights), self.floor * weights);
        Fit {
            center,
            tilt,
            mismatch: if weights > 8.0 { (differences + floor) / (spread + floor) } else { 1.0 },
        }
    }

    /// The best axis with this tilt, in a range of the detector's columns. `None` unless it is
    /// clearly better than any other.
    pub(super) fn search(&self, tilt: f64, range: Within) -> Option<Fit> {
        let (columns, step) = (self.reduced.columns as f64, 0.5);
        let margin = (0.02 * columns).max(3.0);
        let [low, high] =
            range.map_or([0.0, columns], |ends| ends.map(|end| self.reduced.own(end)));
        let centers = Vec::from_iter(
            (0..=((columns - 1.0 - 2.0 * margin) / step) as u32)
                .map(|k| margin + step * f64::from(k))
                .filter(|&center| low - 1.0 <= center && center <= high + 1.0),
        );
        let trials: Vec<_> =
            centers.par_iter().map(|&center| self.fit(center, tilt, FEW)).collect();
        let rough = best(trials.iter().copied())?;
        let found = self.refine(rough, 1.0);

        let is_dip = |near: &&[Fit]| near[1].mismatch <= near[0].mismatch.min(near[2].mismatch);
        let is_far = |fit: &Fit| (fit.center - rough.center).abs() > (0.06 * columns).max(4.0);
        let rival = best(trials.windows(3).filter(is_dip).map(|near| near[1]).filter(is_far));
        let is_inside = centers[0] < rough.center && rough.center < centers[centers.len() - 1];
        let is_clear = rival.is_none_or(|rival| rival.mismatch > 1.5 * rough.mismatch);
        (found.mismatch < WORST && is_inside && is_clear).then_some(found)
    }

    /// Walks downhill in ever smaller steps, from one of `step` pixels.
    pub(super) fn refine(&self, from: Fit, mut step: f64) -> Fit {
        let mut here = self.fit(from.center, from.tilt, MANY);
        for _ in 0..200 {
            let near = |way: &f64| self.fit(here.center + step * way, here.tilt, MANY);
            let trials: Vec<_> = [1.0, -1.0].par_iter().map(near).collect();
            match best(trials).filter(|next| next.mismatch < here.mismatch) {
                Some(next) => here = next,
                None if step < 0.01 => break,
                None => step /= 2.0,
            }
        }
        here
    }
}

pub(super) fn best(fits: impl IntoIterator<Item = Fit>) -> Option<Fit> {
    fits.into_iter().min_by(|a, b| a.mismatch.total_cmp(&b.mismatch))
}
