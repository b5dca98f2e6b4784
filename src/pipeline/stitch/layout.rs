//! The whole volume of some tiers, and each one's share of it.

use std::ops::Range;

use backray_math::vector::dot;
use backray_math::{Acquisition, Field, Kind, Volume};

use super::tier::Placed;
use crate::Result;
use crate::io::scan::binned_range;
use crate::pipeline::inputs::Input;
use crate::pipeline::setup::Setup;
use crate::recon::{Projections, Seams};
use crate::settings::Settings;

/// Two tiers are blended over half of their overlap, and over at most this many pixels.
const MOST_BLENDED: f64 = 32.0;

/// A stitched job's first slice, which is known before its parts are placed.
pub(crate) fn first_slice(job: &Settings, Input { settings, scan, .. }: &Input) -> Result<usize> {
    Ok(job.scan.rows.as_ref().map_or(0, |rows| rows.start)
        / Setup::new(settings, scan)?.rows_per_slice)
}

/// The heights between which one tier gives way to the next.
#[derive(Clone, Copy)]
struct Seam {
    ends: [f64; 2],
    /// The pixels that lie between them unseen.
    gap: f64,
}

impl Seam {
    fn new(below: &Placed<'_>, above: &Placed<'_>) -> Self {
        let [low, high] = [above.ends()[0], below.ends()[1]];
        let half = ((high - low) / 2.0).clamp(1e-3, MOST_BLENDED) / 2.0;
        Self { ends: [-half, half].map(|side| low.midpoint(high) + side), gap: low - high }
    }

    /// The share of the tiers above it.
    fn risen(&self, z: f64) -> f64 {
        let way = ((z - self.ends[0]) / (self.ends[1] - self.ends[0])).clamp(0.0, 1.0);
        way * way * (3.0 - 2.0 * way)
    }
}

/// What one tier gives to the whole.
pub(super) struct Share<'a> {
    pub(super) placed: Placed<'a>,
    /// The whole volume's slices that it has a part in.
    pub(super) slices: Range<usize>,
    /// Below it and above it.
    seams: [Option<Seam>; 2],
}

pub(super) struct Layout<'a> {
    job: &'a Settings,
    pub(super) volume: Volume,
    /// The slices that the job is for, and a voxel's side in metres.
    pub(super) slices: Range<usize>,
    pub(super) voxel: Option<f64>,
    /// From the lowest tier to the highest.
    pub(super) shares: Vec<Share<'a>>,
}

impl<'a> Layout<'a> {
    pub(super) fn new(job: &'a Settings, mut tiers: Vec<Placed<'a>>) -> Result<Self> {
        let first = tiers[0].clone();
        tiers.sort_by(|a, b| a.shift[2].total_cmp(&b.shift[2]));
        let radius = tiers.iter().map(|placed| placed.field().radius).fold(0.0, f64::max);
        // The first tier keeps its own slices.
        let [start, _] = first.ends();
        let [low, high] = [tiers[0].ends()[0], tiers[tiers.len() - 1].ends()[1]]
            .map(|end| start + (end - start).round());
        let field = Field {
            middle: [0.0, 0.0, low.midpoint(high)],
            radius,
            height: high - low,
            ..first.field()
        };

        let (scan, pixel) = (&first.tier.scan, first.tier.pixel());
        let setup = Setup::posed(&first.tier.settings, scan, Some(&first.pose))?;
        let columns = (2.0 * radius).round() as usize * scan.bin[1];
        let grid = Settings { half_acquisition: false, ..job.clone() }.grid(
            &setup.trajectory(&first.pose)?,
            pixel,
            columns,
            scan.bin[1],
        )?;
        let volume = Volume::new(&grid, field, 1.0, field.middle)?;
        let rows = volume.shape[0] * setup.rows_per_slice;
        let slices = binned_range(
            "rows",
            job.scan.rows.clone().unwrap_or(0..rows),
            rows,
            setup.rows_per_slice,
        )?;

        let seams =
            Vec::from_iter(tiers.array_windows().map(|[below, above]| Seam::new(below, above)));
        let share = |(index, placed): (usize, Placed<'a>)| {
            let seams = [index.checked_sub(1).map(|below| seams[below]), seams.get(index).copied()];
            let has_part = |&slice: &usize| {
                let [low, high] = heights(&volume, slice);
                seams[0].is_none_or(|seam| high > seam.ends[0])
                    && seams[1].is_none_or(|seam| low < seam.ends[1])
            };
            let own = Vec::from_iter((0..volume.shape[0]).filter(has_part));
            Share {
                placed,
                slices: own.first().map_or(0..0, |&first| first..first + own.len()),
                seams,
            }
        };
        let shares = tiers.into_iter().enumerate().map(share).collect();
        Ok(Self { job, voxel: job.voxel_size.or(pixel), volume, slices, shares })
    }

    /// Each pair of tiers that leave a gap between them, with its pixels.
    pub(super) fn gaps(&self) -> impl Iterator<Item = ([&str; 2], f64)> {
        let each = self.shares.array_windows().filter_map(|[below, above]| {
            Some(([below, above].map(|share| &*share.placed.tier.name), below.seams[1]?.gap))
        });
        each.filter(|(_, gap)| *gap > 1.0)
    }

    /// The plan of a tier's share, whose slices count from its first.
    pub(super) fn work(
        &self,
        Share { placed, slices, seams }: &Share<'_>,
    ) -> Result<Projections<'static>> {
        let (tier, own) = (placed.tier, &placed.own);
        let mut volume = self.volume.with_slices(slices.clone());
        volume.field.middle[2] = placed.shift[2];
        volume.field.height = placed.field().height;
        let acquisition = Acquisition::new(placed.place(own.views()), volume)?;

        let beyond = |side: usize| {
            let Some(seam) = seams[side].filter(|seam| seam.gap <= 1.0) else { return 0 };
            let slice =
                own.volume().middle()[2] + (seam.ends[side] - placed.shift[2]) / placed.scale;
            let hull = own
                .hull(slice.floor() as isize..slice.ceil() as isize + 1)
                .grown(placed.shift[0].hypot(placed.shift[1]));
            let last = (own.detector().rows - 1) as f64;
            let rows = own.matrices().iter().map(|view| view.rows_seeing(&hull));
            rows.map(|[low, high]| [-low, high - last][side]).fold(0.0, f64::max).min(last).ceil()
                as usize
        };
        let is_planar =
            own.kind() == Kind::Planar && self.job.voxel_size.is_none() && self.volume.is_level();
        let seams = if is_planar { Seams::Planar } else { Seams::Repeating([0, 1].map(beyond)) };

        let [start, end] = [self.slices.start, self.slices.end]
            .map(|end| end.clamp(slices.start, slices.end) - slices.start);
        let setup = Setup {
            slices: start..end,
            voxel: self.voxel,
            ..Setup::posed(&tier.settings, &tier.scan, Some(&placed.pose))?
        };
        setup.reconstructed_in(
            &setup.corrected(&tier.attenuation)?,
            &placed.pose,
            (acquisition, placed.is_offset),
            Some(seams),
        )
    }

    /// Adds a tier's share of one slice to `sums`.
    pub(super) fn add(&self, share: &Share<'_>, slice: usize, values: &[f32], sums: &mut [f32]) {
        let ([columns, rows], [below, above]) = (self.volume.roi.clone(), share.seams);
        let weight = |z: f64| {
            (below.map_or(1.0, |seam| seam.risen(z)) - above.map_or(0.0, |seam| seam.risen(z)))
                as f32
        };
        let step = self.volume.voxel * self.volume.axes[0][2];
        for (row, (sums, line)) in
            rows.zip(sums.chunks_mut(columns.len()).zip(values.chunks(columns.len())))
        {
            let first = self.volume.point([columns.start, row, slice].map(|index| index as f64))[2];
            let level = weight(first);
            for (column, (sum, value)) in sums.iter_mut().zip(line).enumerate() {
                *sum +=
                    value * if step == 0.0 { level } else { weight(first + step * column as f64) };
            }
        }
    }
}

/// The least and the greatest z of a slice.
fn heights(volume: &Volume, slice: usize) -> [f64; 2] {
    let [columns, rows, _] = volume.middle();
    let reach = volume.voxel * dot([columns, rows, 0.0], volume.axes.map(|axis| axis[2].abs()));
    [-reach, reach].map(|side| volume.point([columns, rows, slice as f64])[2] + side)
}
