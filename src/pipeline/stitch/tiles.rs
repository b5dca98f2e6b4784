//! Finds which scans lie side by side, and how far apart.

use std::sync::Arc;

use backray_calibrate::{Cuboid, Overlaps, Registration, Source};

use super::mosaic::Mosaic;
use super::tier::Tier;
use crate::estimate::binned::Binned;
use crate::frames::Shared;
use crate::io::containers::views::Selected;
use crate::recon::{Projections, Resources};
use crate::{Error, Notice, Result};

/// The frames that are compared.
const FRAMES: usize = 8;
/// The most columns and rows of the first look at them, and the most rows of the last.
const COARSE: [usize; 2] = [256, 32];
const FINE_ROWS: usize = 256;
/// Scans are in one place unless they are this share of their width or their height apart.
const APART: f64 = 0.1;
/// A file's position may be out by this share of the width.
const REACH: f64 = 0.05;
/// Angles are the same to within this many radians.
const SAME_ANGLE: f64 = 5e-4;

/// Joins the scans that lie side by side. The tiers are in the order of their first inputs.
pub(super) fn join(tiles: Vec<Tier>, resources: Resources<'_>) -> Result<Vec<Tier>> {
    let mut rows: Vec<Vec<(Tier, [f64; 2])>> = Vec::new();
    let mut rest = tiles;
    while !rest.is_empty() {
        let mut row = vec![(rest.remove(0), [0.0; 2])];
        for next in 0.. {
            let Some(&(_, [x, y])) = row.get(next) else { break };
            for tile in std::mem::take(&mut rest) {
                match (Pair::new([&row[next].0, &tile], resources))
                    .map(|pair| pair.offset())
                    .transpose()?
                    .flatten()
                {
                    Some([right, down]) => row.push((tile, [x + right, y + down])),
                    None => rest.push(tile),
                }
            }
        }
        rows.push(row);
    }
    rows.into_iter().map(|row| joined(row, resources)).collect()
}

/// Where each of two scans has the projections that they share.
fn shared([first, second]: [&Tier; 2]) -> Option<[Vec<usize>; 2]> {
    let [own, other] = [first, second].map(|tile| &tile.scan.projections.shots);
    let angles = [first.scan.angles()?.radians(), second.scan.angles()?.radians()];
    let pairs = own.iter().enumerate().filter_map(|(index, shot)| {
        let twin = other.binary_search_by_key(&shot.place, |shot| shot.place).ok()?;
        ((angles[0][index] - angles[1][twin]).abs() < SAME_ANGLE).then_some((index, twin))
    });
    let (own_indices, other_indices): (Vec<_>, Vec<_>) = pairs.unzip();
    (2 * own_indices.len() > own.len().max(other.len())).then_some([own_indices, other_indices])
}

/// Two scans that could lie side by side.
struct Pair<'a> {
    tiles: [&'a Tier; 2],
    /// Some frames of each, at the same angles.
    frames: [Vec<usize>; 2],
    resources: Resources<'a>,
}

impl<'a> Pair<'a> {
    fn new(tiles: [&'a Tier; 2], resources: Resources<'a>) -> Option<Self> {
        let rows = tiles[0].scan.height();
        let is_level =
            tiles[0].stated_offset(tiles[1])[1].is_none_or(|down| down.abs() < APART * rows as f64);
        (is_level && rows == tiles[1].scan.height()).then_some(())?;
        // An odd count, so that no two are opposite.
        let spread =
            |all: Vec<usize>| (0..FRAMES).map(|k| all[k * all.len() / (FRAMES + 1)]).collect();
        Some(Self { tiles, frames: shared(tiles)?.map(spread), resources })
    }

    /// Both scans' frames, with so many columns and rows in a bin.
    fn read(&self, [across, down]: [usize; 2]) -> Result<[Cuboid; 2]> {
        let Resources { memory, monitor, .. } = self.resources;
        let read = |k: usize| {
            let frames = self.tiles[k].attenuation.on_host();
            let stack = Binned { frames: &*frames, order: &self.frames[k], memory, monitor }
                .read(&Vec::from_iter(0..FRAMES), [down, across])?;
            let blur = [1, usize::from(stack.shape[0] > 8), 0];
            Ok::<_, Error>(
                Cuboid {
                    sides: [stack.shape[1], stack.shape[0], FRAMES],
                    values: stack.images.concat(),
                }
                .blurred(blur),
            )
        };
        Ok([read(0)?, read(1)?])
    }

    /// How many columns and rows the second lies from the first, if it is beside it.
    fn offset(&self) -> Result<Option<[f64; 2]>> {
        let [first, second] = self.tiles;
        let [_, rows, columns] = first.attenuation.plan.shape();
        let width = columns.min(second.scan.shape()[2]) as f64;
        let stated = first.stated_offset(second)[0].filter(|right| right.abs() >= APART * width);
        if stated.is_some_and(|right| right.abs() > columns.max(second.scan.shape()[2]) as f64)
            || width < 8.0
        {
            return Ok(None);
        }
        let mut bin = [columns.div_ceil(COARSE[0]), rows.div_ceil(COARSE[1])];
        let (overlaps, across) = (Overlaps::of_frames(self.read(bin)?.each_ref()), bin[0] as f64);
        let reach = (REACH * width / across).max(2.0);
        // Stages differ on their sign.
        let near = |right: f64| {
            overlaps
                .agreeing_near(right / across, reach)
                .and_then(|_| overlaps.near(right / across, reach))
        };
        let rough = match stated {
            Some(right) => [near(right), near(-right)]
                .into_iter()
                .flatten()
                .min_by(|a, b| a.1.total_cmp(&b.1))
                .map(|(offset, _)| offset),
            None => overlaps.only().filter(|offset| offset.abs() * across >= APART * width),
        };
        let Some(right) = rough.map(|offset| offset * across).or(stated) else { return Ok(None) };
        let (mut offset, mut is_shown) = ([right, 0.0], false);
        while rough.is_some() {
            bin = [(bin[0] / 3).max(1), (bin[1] / 3).max(rows.div_ceil(FINE_ROWS))];
            let start = [-offset[0] / bin[0] as f64, -offset[1] / bin[1] as f64, 0.0, 0.0];
            let moves = Registration::new(self.read(bin)?.each_ref(), false)
                .refine(start, [true, true, false, false]);
            (0..2).for_each(|k| {
                offset[k] = moves[k].map_or(offset[k], |[by, _]| -by * bin[k] as f64)
            });
            is_shown |= moves[0].is_some();
            if bin == [1, rows.div_ceil(FINE_ROWS)] {
                break;
            }
        }
        let names = format!("{} and {}", first.name, second.name);
        match stated {
            _ if is_shown => Ok(Some(offset.map(tidied))),
            None => Ok(None),
            Some(stated) => {
                let text = format!(
                    "the overlap of {names} shows nothing to line them up by, so they keep their files' positions"
                );
                self.resources.monitor.tell(Notice::remark(text));
                Ok(Some([tidied(stated.copysign(right)), 0.0]))
            }
        }
    }
}

/// To a hundredth, and whole if it is nearly so: that spares an interpolation.
pub(super) fn tidied(pixels: f64) -> f64 {
    if (pixels - pixels.round()).abs() < 0.05 {
        pixels.round() + 0.0
    } else {
        (pixels * 100.0).round() / 100.0
    }
}

/// One tier from scans with their offsets.
fn joined(mut row: Vec<(Tier, [f64; 2])>, resources: Resources<'_>) -> Result<Tier> {
    row.sort_by(|a, b| a.1[0].total_cmp(&b.1[0]));
    let (mut tier, [left, top]) = row.remove(0);
    if row.is_empty() {
        return Ok(tier);
    }
    let twins =
        Vec::from_iter(row.iter().map(|(tile, _)| shared([&tier, tile]).unwrap_or_default()));
    let kept = Vec::from_iter(
        (0..tier.scan.shape()[0])
            .filter(|index| twins.iter().all(|[own, _]| own.binary_search(index).is_ok())),
    );
    let selected = |tile: &Tier, frames: Vec<usize>| {
        Arc::new(Selected { inner: tile.attenuation.on_host(), frames }) as Shared<'static>
    };
    let mut pieces = vec![(selected(&tier, kept.clone()), [0.0; 2])];
    for ((tile, [x, y]), [own, other]) in row.iter().zip(&twins) {
        let offset = [x - left, y - top].map(tidied);
        pieces.push((
            selected(
                tile,
                kept.iter().map(|index| other[own.partition_point(|own| own < index)]).collect(),
            ),
            offset,
        ));
        tier.inputs.push((tile.name.clone(), offset));
        let [columns, rows] = [0, 1].map(|k| offset[k] * tier.scan.bin[1 - k] as f64);
        let text =
            format!("{} lies {columns} columns and {rows} rows from {}", tile.name, tier.name);
        resources.monitor.tell(Notice::remark(text));
    }
    tier.name = Vec::from_iter(tier.inputs.iter().map(|(name, _)| &**name)).join(" + ");
    let gap =
        || Error::Data(format!("{} leave a gap between them, or share too few angles", tier.name));
    let mut mosaic = Mosaic::new(pieces).filter(|_| kept.len() > 1).ok_or_else(gap)?;
    mosaic.level()?;
    tier.attenuation = Projections::of_attenuation(Arc::new(mosaic), tier.scan.bin);
    tier.scan.widen(tier.attenuation.plan.shape()[2], &kept)?;
    tier.others = row.into_iter().map(|(tile, _)| tile.scan).collect();
    Ok(tier)
}
