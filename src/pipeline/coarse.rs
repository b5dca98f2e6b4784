//! A few dozen small views of a scan, and how well a geometry fits them.

use backray_math::{Angles, Beam, Filter, Geometry};

use crate::estimate::moves::Centroid;
use crate::estimate::{find_center_in, smoothed};
use crate::frames::{Frames, pieces};
use crate::io::Scan;
use crate::kernels::Projection;
use crate::settings::{Direction, Settings};
use crate::steps::rebin::Image;
use crate::{Device, Monitor, Projector, Reconstruction, Result};

/// The most views, and the most pixels along a side of one.
const VIEWS: usize = 64;
const SIDE: usize = 64;
/// Each round reconstructs what the last left unexplained. What a wrong geometry leaves does not shrink.
const ROUNDS: usize = 4;

/// A geometry to try. Angles are in degrees, and positions in the detector's own pixels.
#[derive(Clone, Copy)]
pub(super) struct Trial {
    pub(super) tilt: f64,
    pub(super) lamino: f64,
    pub(super) row: f64,
    pub(super) direction: Direction,
    pub(super) center: Option<f64>,
    pub(super) is_offset: bool,
}

impl Trial {
    pub(super) fn of(settings: &Settings, scan: &Scan) -> Self {
        let geometry = &scan.info.geometry;
        Self {
            tilt: geometry.tilt.unwrap_or(0.0),
            lamino: geometry.lamino.unwrap_or(0.0),
            row: geometry.center_row.unwrap_or((scan.info.shape[1] as f64 - 1.0) / 2.0),
            direction: geometry.direction.unwrap_or(Direction::Forward),
            center: settings.center.map(|center| center - scan.columns.start as f64),
            is_offset: settings.half_acquisition,
        }
    }
}

pub(super) struct Coarse {
    /// Which projections it has, with their angles and their centres of mass.
    pub(super) views: Vec<usize>,
    pub(super) radians: Vec<f64>,
    pub(super) centroids: Vec<[Centroid; 2]>,
    /// Attenuation, as (views, rows, columns).
    values: Vec<f32>,
    rows: usize,
    columns: usize,
    /// The detector's pixels along a side of one of its own.
    factor: f64,
    /// From the source to the axis, in its own pixels.
    source: Option<f64>,
}

impl Coarse {
    pub(super) fn factor(scan: &Scan) -> usize {
        scan.height().max(scan.shape()[2]).div_ceil(SIDE) * scan.bin[1]
    }

    /// From a scan's binned attenuation.
    pub(super) fn read(scan: &Scan, frames: &dyn Frames, monitor: &Monitor) -> Result<Self> {
        let [count, height, width] = frames.shape();
        let bin = Self::factor(scan) / scan.bin[1];
        let (rows, columns) = (height / bin, width / bin);
        let views = Vec::from_iter((0..count.min(VIEWS)).map(|k| k * count / count.min(VIEWS)));
        let read = |&view: &usize| {
            monitor.check()?;
            let mut binned = vec![0.0; rows * columns];
            let mut profiles = [vec![0.0; width], vec![0.0; height]];
            for band in pieces(0..height, frames.rows_per_read()) {
                let values = frames.read_f32(view..view + 1, band.clone())?;
                for (row, line) in band.zip(values.chunks(width)) {
                    profiles[0]
                        .iter_mut()
                        .zip(line)
                        .for_each(|(sum, &value)| *sum += f64::from(value));
                    profiles[1][row] = line.iter().map(|&value| f64::from(value)).sum();
                    let sums = binned.iter_mut().skip(row / bin * columns).take(columns);
                    for (sum, part) in sums.zip(line.chunks(bin)) {
                        *sum += part.iter().sum::<f32>() / (bin * bin) as f32;
                    }
                }
            }
            Ok((binned, [0, 1].map(|axis| Centroid::of(&profiles[axis], scan.bin[1 - axis]))))
        };
        // Two at a time, since a compressed frame is decoded whole.
        let (binned, centroids): (Vec<_>, Vec<_>) =
            crate::threads::each(&views, 2, read)?.into_iter().unzip();
        let (geometry, factor) = (&scan.info.geometry, Self::factor(scan) as f64);
        let all = scan.complete()?.radians();
        Ok(Self {
            radians: views.iter().map(|&view| all[view]).collect(),
            views,
            centroids,
            values: binned.concat(),
            rows,
            columns,
            factor,
            source: geometry
                .source_to_axis
                .zip(geometry.pixel_size)
                .map(|(distance, pixel)| distance / pixel / factor),
        })
    }

    pub(super) fn take_shifts_out(&mut self, scan: &Scan) {
        let (rows, columns) = (self.rows, self.columns);
        let Some(shifts) = scan.shifts().filter(|_| rows * columns > 0) else { return };
        for (frame, &view) in self.values.chunks_mut(rows * columns).zip(&self.views) {
            let [right, down] = shifts[view].map(|shift| shift / self.factor);
            let before = frame.to_vec();
            let image = Image { values: &before, rows, columns };
            for (at, value) in frame.iter_mut().enumerate() {
                *value = image.at((at % columns) as f64 + right, (at / columns) as f64 + down);
            }
        }
    }

    fn binned(&self, place: f64) -> f64 {
        (place + 0.5) / self.factor - 0.5
    }

    /// How much of the views' detail a geometry leaves unexplained. `None` if it cannot be tried.
    pub(super) fn misfit(&self, trial: &Trial) -> Option<f64> {
        if self.rows.min(self.columns).min(self.views.len()) < 8 {
            return None;
        }
        let misfit = match self.source.is_none() && trial.lamino == 0.0 {
            true => Some(self.unrest_along_axis(trial.tilt.to_radians())),
            false => self.reprojection_misfit(trial).ok(),
        };
        misfit.filter(|misfit| misfit.is_finite())
    }

    /// In a parallel beam, each plane square to the axis holds the same mass in every view. That
    /// needs no centre, and holds with a missing wedge too.
    fn unrest_along_axis(&self, tilt: f64) -> f64 {
        let (&Self { rows, columns, .. }, (sin, cos)) = (self, tilt.sin_cos());
        let [x, y] = [columns, rows].map(|len| (len as f64 - 1.0) / 2.0);
        let profile = |values: &[f32]| {
            let image = Image { values, rows, columns };
            let plane = |row: usize| {
                let b = row as f64 - y;
                let along = (0..columns).map(|column| column as f64 - x);
                along.map(|a| image.at(x + a * cos + b * sin, y + b * cos - a * sin)).sum::<f32>()
            };
            let masses = smoothed((0..rows).map(plane).collect(), rows);
            Vec::from_iter(masses.windows(2).map(|pair| f64::from(pair[1] - pair[0])))
        };
        let profiles = Vec::from_iter(self.values.chunks(rows * columns).map(profile));
        let scatter = |row: usize| {
            let mean =
                profiles.iter().map(|profile| profile[row]).sum::<f64>() / profiles.len() as f64;
            profiles.iter().map(|profile| (profile[row] - mean).powi(2)).sum::<f64>()
        };
        (0..rows - 1).map(scatter).sum::<f64>().sqrt()
    }

    fn reprojection_misfit(&self, trial: &Trial) -> Result<f64> {
        let angles = Angles::from_radians(&self.radians)?;
        let angles = if trial.direction == Direction::Reverse { angles.negated() } else { angles };
        let beam = self
            .source
            .map_or(Beam::parallel(), Beam::cone)
            .with_center_row(self.binned(trial.row));
        let beam = beam.with_tilt(trial.tilt.to_radians()).with_lamino(trial.lamino.to_radians());
        let found =
            || find_center_in(&beam, &self.values, self.columns, &angles).map(|found| found.center);
        let center = trial.center.map_or_else(found, |center| Ok(self.binned(center)));
        let middle = (self.columns as f64 - 1.0) / 2.0;
        let mut geometry =
            Geometry::new(self.columns, angles.clone())?.with_center(center.unwrap_or(middle))?;
        if trial.is_offset {
            geometry = geometry.widened()?;
        }

        let (device, monitor) = (Device::cpu(), Monitor::default());
        let projector = Projector::new(
            &Projection::new(&geometry).slices(self.rows).beam(beam.clone()),
            &device,
        )?;
        // The mask would take more of a long sample in one geometry than in another.
        let method =
            Reconstruction::new(&geometry.with_mask(false)).beam(beam).filter(Filter::Hann);
        let mut backprojector =
            method.half_acquisition(trial.is_offset).prepare_quietly(&device)?;
        let mut volume = vec![0.0; projector.volume_shape().iter().product()];
        let (mut update, mut left) = (volume.clone(), self.values.clone());
        for _ in 0..ROUNDS {
            backprojector.run(&left, &mut update)?;
            volume
                .iter_mut()
                .zip(&update)
                .for_each(|(voxel, change): (&mut f32, _)| *voxel = (*voxel + change).max(0.0));
            projector.forward(&volume, &mut left, &monitor)?;
            left.iter_mut().zip(&self.values).for_each(|(left, measured)| *left = measured - *left);
        }
        Ok(self.detail(&left))
    }

    /// The size of the smoothed slopes along the rows. The outer seventh sees what no voxel holds.
    fn detail(&self, values: &[f32]) -> f64 {
        let &Self { rows, columns, .. } = self;
        let squares = |frame: &[f32]| {
            let smooth = smoothed(frame.into(), columns);
            let lines = smooth.chunks(columns).take(rows - rows / 7).skip(rows / 7);
            let pairs = lines.flat_map(|line| line[columns / 7..columns - columns / 7].windows(2));
            pairs.map(|pair| f64::from(pair[1] - pair[0]).powi(2)).sum::<f64>()
        };
        values.chunks(rows * columns).map(squares).sum::<f64>().sqrt()
    }
}
