//! Finds where each tier lies on the one before it.
//!
//! In a cone, two tiers see their overlap along different rays, so it is their slices that are
//! compared: first coarse ones of all heights, and then a few fine ones.

use std::sync::Arc;

use backray_calibrate::{Cuboid, Moves, Overlaps, Registration};
use backray_math::vector::Vector;
use backray_math::{Acquisition, Detector, Field, Grid, Kind, Volume};

use super::tier::Placed;
use super::tiles::tidied;

use crate::io::containers::views::Selected;
use crate::memory::zeros;
use crate::pipeline::loading::LazyDevice;
use crate::recon::{Executor, Projections, Resources, Target, read_ahead};
use crate::settings::Settings;
use crate::threads::on_pool;
use crate::{Device, Error, Notice, Result};

/// The most voxels across a coarse volume, and along it.
const COARSE: [usize; 2] = [96, 128];
/// A fine voxel is at most this many pixels, unless a slice would then be wider than so many.
const FINE_BIN: usize = 4;
const FINE_WIDTH: usize = 640;
const FINE_SLICES: usize = 32;
/// A file's position may be out by this share of a tier's height.
const REACH: f64 = 0.05;
/// Files' positions are turned over if the mismatch of all overlaps is then less by this.
const PLAINLY: f64 = 0.2;
/// A move that is less than this many pixels, or twice its error, is not made.
const SLIGHT: f64 = 0.05;
/// The CPU makes so many voxel updates sooner than a GPU compiles its shaders.
const FEW_UPDATES: usize = 1 << 28;

/// The pixels in a voxel: across the axis, and along it.
type Bin = [usize; 2];

#[derive(Clone, Copy)]
pub(super) struct Survey<'a> {
    pub(super) device: LazyDevice<'a>,
    pub(super) resources: Resources<'a>,
}

/// The size of the volumes that are compared.
#[derive(Clone, Copy)]
struct Level {
    bin: Bin,
    /// In pixels.
    width: usize,
    slices: usize,
}

impl Survey<'_> {
    /// Places tiers that all start at the first one's middle.
    pub(super) fn place<'t>(&self, mut tiers: Vec<Placed<'t>>) -> Result<Vec<Placed<'t>>> {
        let heights =
            Vec::from_iter(tiers.iter().map(|placed| tiers[0].tier.stated_offset(placed.tier)[1]));
        let mut order = Vec::from_iter(0..tiers.len());
        let is_stated = heights.iter().all(Option::is_some)
            && heights.iter().any(|height| *height != heights[0]);
        let height = |tier: usize| heights[tier].filter(|_| is_stated);
        order.sort_by(|&a, &b| height(a).unwrap_or(0.0).total_cmp(&height(b).unwrap_or(0.0)));
        let steps =
            Vec::from_iter(order.array_windows().map(|&[a, b]| Some(height(b)? - height(a)?)));

        let most = |size: fn(Field) -> f64| {
            tiers.iter().map(|placed| size(placed.field())).fold(1.0, f64::max).round() as usize
        };
        let [width, rows] = [most(|field| 2.0 * field.radius), most(|field| field.height)];
        let bin = [width.div_ceil(COARSE[0]), rows.div_ceil(COARSE[1])];
        let coarse = Level { bin, width, slices: rows / bin[1] };
        let mut volumes = Vec::new();
        for (done, &tier) in order.iter().enumerate().filter(|_| order.len() > 1) {
            self.resources.monitor.report("lining the parts up", done, 2 * order.len());
            volumes.push(self.sample(&tiers[tier], coarse, 0.0)?.blurred([
                1,
                1,
                usize::from(bin[1] > 1),
            ]));
        }
        let overlaps = on_pool(|| {
            Ok(Vec::from_iter(
                volumes.array_windows().map(|pair| Overlaps::of_volumes(<[_; 2]>::each_ref(pair))),
            ))
        })?;
        let (down, reach) = (bin[1] as f64, (REACH * rows as f64).max(3.0));
        // Stages differ on their sign.
        let mismatch = |sign: f64| -> f64 {
            let each = overlaps.iter().zip(&steps).filter_map(|(overlaps, step)| {
                let offset = sign * (*step)? / down;
                // Between two ways that both disagree there is nothing to choose.
                let agreed = overlaps
                    .agreeing_near(offset, reach / down)
                    .and_then(|best| overlaps.near(best, 0.0));
                Some(agreed.map_or(1.0, |(_, mismatch)| mismatch))
            });
            each.sum()
        };
        let mut sign = if mismatch(-1.0) + PLAINLY < mismatch(1.0) { -1.0 } else { 1.0 };

        for (seam, &[before, after]) in order.array_windows().enumerate() {
            self.resources.monitor.report(
                "lining the parts up",
                order.len() + seam,
                2 * order.len(),
            );
            let names = format!("{} and {}", tiers[before].tier.name, tiers[after].tier.name);
            let stated = steps[seam].map(|step| sign * step);
            let rough = stated.map_or_else(
                || overlaps[seam].only(),
                |step| overlaps[seam].agreeing_near(step / down, reach / down),
            );
            let unshown = || {
                Error::Data(format!(
                    "the overlap of {names} does not show how they lie, and their files do not say; the inputs must be in order, and overlap where the sample has detail"
                ))
            };
            let start = rough.map(|slices| slices * down).or(stated).ok_or_else(unshown)?;
            let first = Placed { shift: [0.0; 3], turn: 0.0, ..tiers[before].clone() };
            let mut second = tiers[after].moved([0.0, 0.0, start], 0.0);
            if let Some(slices) = rough {
                let pair = [&volumes[seam], &volumes[seam + 1]];
                let mut moves = on_pool(|| {
                    Ok(Registration::new(pair, true).refine([0.0, 0.0, -slices, 0.0], [true; 4]))
                })?;
                moves[2].iter_mut().for_each(|[by, _]| *by += slices);
                second = corrected(&second, moves, coarse);
            }
            let (mut second, is_shown) = self.refine(&first, second, coarse)?;
            let step = second.shift[2];
            match stated {
                Some(stated) if !is_shown || (step - stated).abs() > reach + down => {
                    second.shift[2] = stated;
                    let text = format!(
                        "the overlap of {names} shows no height to line them up by, so they keep their files' positions"
                    );
                    self.resources.monitor.tell(Notice::remark(text));
                }
                Some(stated) if (step - stated).abs() < SLIGHT => second.shift[2] = stated,
                Some(_) => {}
                None if !is_shown => return Err(unshown()),
                None if seam > 0 && step * sign < 0.0 => {
                    return Err(Error::Data(format!(
                        "{names} lie the other way round than those before them; give the inputs in order"
                    )));
                }
                None => sign = step.signum(),
            }
            if second.shift[2].abs() < 1.0 {
                return Err(Error::Data(format!(
                    "{names} are at one height, and their frames do not show that they lie side by side"
                )));
            }
            tiers[after] =
                second.moved([0.0; 3], tiers[before].turn).moved(tiers[before].shift, 0.0);
        }
        let first = tiers[0].clone();
        for placed in &mut tiers {
            *placed = placed.moved(first.shift.map(|part| -part), -first.turn);
            placed.shift = placed.shift.map(tidied);
        }
        Ok(tiers)
    }

    /// Compares a few fine slices in the middle of the overlap, or else to either side of it. Also
    /// says whether they show the height.
    fn refine<'t>(
        &self,
        first: &Placed<'_>,
        mut second: Placed<'t>,
        coarse: Level,
    ) -> Result<(Placed<'t>, bool)> {
        let Level { width, bin: [_, coarse_rows], .. } = coarse;
        let across = (width / 128).clamp(1, FINE_BIN).max(width.div_ceil(FINE_WIDTH));
        let bin = [across, across.min(coarse_rows)];
        let ends = [first.ends(), second.ends()];
        let [low, high] = [ends[0][0].max(ends[1][0]), ends[0][1].min(ends[1][1])];
        let slices = (((high - low) / bin[1] as f64) as usize).min(FINE_SLICES);
        let (level, thickness) = (Level { bin, width, slices }, (slices * bin[1]) as f64);
        let aside = ((high - low - thickness) / 2.0).min(thickness);
        let places =
            [0.0, aside, -aside].into_iter().take(if aside > thickness / 4.0 { 3 } else { 1 });
        for z in places.map(|place| low.midpoint(high) + place).filter(|_| slices > 4) {
            let blur = [2, 2, usize::from(slices >= FINE_SLICES / 2)];
            let pair = [self.sample(first, level, z)?, self.sample(&second, level, z)?];
            let moves = on_pool(|| {
                Ok(Registration::new(pair.map(|slab| slab.blurred(blur)).each_ref(), true)
                    .refine([0.0; 4], [true; 4]))
            })?;
            second = corrected(&second, moves, level);
            // What is no larger than its error is not there.
            let sizes = [across as f64, across as f64, 0.0, width as f64 / 2.0];
            let is_slight = |k: usize, value: f64| {
                let error =
                    moves[k].map_or(0.0, |[_, error]| error * if k < 2 { sizes[k] } else { 1.0 });
                value.abs() < 2.0 * error
                    || value.abs() * if k < 2 { 1.0 } else { sizes[k] } < SLIGHT
            };
            for k in 0..2 {
                second.shift[k] = if is_slight(k, second.shift[k]) { 0.0 } else { second.shift[k] };
            }
            second.turn = if is_slight(3, second.turn) { 0.0 } else { second.turn };
            if moves[2].is_some() {
                return Ok((second, true));
            }
        }
        Ok((second, false))
    }

    /// A tier's slices about a height.
    fn sample(
        &self,
        placed: &Placed<'_>,
        Level { bin: [across, down], width, slices }: Level,
        z: f64,
    ) -> Result<Cuboid> {
        let ([count, rows, columns], side) =
            (placed.own.projections_shape(), width.div_ceil(across));
        let wanted = count.min(side.max(64));
        let frames = Vec::from_iter((0..wanted).map(|k| k * (count - 1) / (wanted - 1).max(1)));
        let bin = [across.min(columns), down.min(rows)];
        let detector = Detector { rows: rows / bin[1], columns: columns / bin[0] };
        let views = placed
            .place(&placed.own.views().only(frames.iter().copied()).regridded(detector, 0.0, bin));
        // Rays stay straight when space is squeezed, so the voxels may be flat.
        let squeezed = |[x, y, z]: Vector| [x / across as f64, y / across as f64, z / down as f64];
        let middle = squeezed([0.0, 0.0, z]);
        let field =
            Field { middle, radius: placed.field().radius / across as f64, ..placed.field() };
        let volume =
            Volume::new(&Grid::default().with_shape([slices, side, side]), field, 1.0, middle)?;
        let acquisition = Acquisition::new(views.placed(squeezed, [0.0; 3]), volume)?;
        let is_planar = acquisition.kind() == Kind::Planar;

        let selected = Arc::new(Selected { inner: placed.tier.attenuation.on_host(), frames });
        let binned = Projections::binned(selected, [bin[1], bin[0]]);
        let quiet =
            Resources { monitor: &self.resources.monitor.without_progress(), ..self.resources };
        // So few slices are one block, whose frames a single thread would read.
        let seen = acquisition.footprint(0..slices).rows;
        let (binned, held) = match 4 * wanted * seen.len() * detector.columns {
            bytes if (1..quiet.room(0)).contains(&bytes) => {
                read_ahead(binned, seen.collect(), quiet)?
            }
            _ => (binned, 0),
        };
        let work = Projections::of_attenuation(binned, [1, 1]);
        let target = Target {
            acquisition,
            is_offset: placed.is_offset,
            scale: 1.0,
            slices: 0..slices,
            surroundings: None,
            seams: None,
        };
        let work = work.with(work.plan.reconstructing(&Settings::default(), target)?);
        let mut values = zeros(slices * side * side)?;
        let device = if values.len().saturating_mul(wanted) < FEW_UPDATES {
            Device::cpu()
        } else {
            (self.device)()?
        };

        Executor::default().fill(&work, 0..slices, &mut values, &device, quiet.without(held))?;
        values.iter_mut().filter(|value| **value == 0.0).for_each(|masked| *masked = f32::NAN);
        let cuboid = Cuboid { sides: [side, side, slices], values };
        // The outermost voxels may come from a row that only stands in for theirs.
        Ok(if is_planar { cuboid } else { cuboid.trimmed() })
    }
}

/// A tier, moved back by what a registration on a level found.
fn corrected<'t>(placed: &Placed<'t>, moves: Moves<Option<[f64; 2]>>, level: Level) -> Placed<'t> {
    let [across, down] = level.bin.map(|factor| factor as f64);
    let [columns, rows, slices, turn] = moves.map(|found| found.map_or(0.0, |[by, _]| by));
    // A slice's rows run against y.
    placed.moved([-columns * across, rows * across, -slices * down], turn)
}
