//! Writes the scan of an analytic phantom as a detector would have counted it.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use backray_math::phantom::Phantom;
use backray_math::random::Random;
use backray_math::{Acquisition, Angles, Beam, Geometry, MAX_WIDTH};
use rayon::prelude::*;

use crate::error::InFile;
use crate::io::containers::hdf5::{Content, Layout};
use crate::io::volumes::{Flat, Format, Sink, Tree, staged};
use crate::settings::DataType;
use crate::{Error, Monitor, Paganin, Result};

const DARK: f64 = 100.0;
const BEAM: f64 = 30_000.0;
const FLATS: usize = 4;
/// In metres, keV and metres.
pub(crate) const PIXEL_SIZE: f64 = 1.3e-6;
const ENERGY: f64 = 20.0;
const DISTANCE: f64 = 0.002;

#[derive(Clone, Debug, Default)]
pub(crate) struct Simulation {
    pub(crate) width: usize,
    pub(crate) rows: usize,
    pub(crate) angles: usize,
    pub(crate) center: Option<f64>,
    /// Turns by 360°, and makes the sample as wide as such a scan sees.
    pub(crate) full_turn: bool,
    /// The standard deviation in the open beam, as a share of it.
    pub(crate) noise: f64,
    /// The usual error of a faulty column's gain, which the flats do not show.
    pub(crate) stripes: f64,
    /// The share of pixels that are hit.
    pub(crate) zingers: f64,
    /// δ/β.
    pub(crate) fringes: Option<f64>,
    pub(crate) seed: u64,
    pub(crate) beam: Beam,
    /// Turns against the angles that the file gives.
    pub(crate) reversed: bool,
    /// At the axis, in metres.
    pub(crate) pixel_size: Option<f64>,
}

impl Simulation {
    fn center(&self) -> f64 {
        self.center.unwrap_or((self.width as f64 - 1.0) / 2.0)
    }

    /// The largest specimen that stays in view.
    pub(crate) fn phantom(&self) -> Phantom {
        let reaches = [self.center() + 0.5, self.width as f64 - 0.5 - self.center()];
        let reach =
            if self.full_turn { reaches[0].max(reaches[1]) } else { reaches[0].min(reaches[1]) };
        // In a cone, the outermost ray passes nearer to the axis.
        let reach = reach / (reach * self.beam.inverse_distance()).hypot(1.0);
        Phantom::specimen(((2.0 * reach) as usize).clamp(1, 2 * self.width), self.rows)
    }

    /// A row's height above the middle.
    pub(crate) fn height(&self, row: usize) -> f64 {
        row as f64 - (self.rows as f64 - 1.0) / 2.0
    }

    fn random(&self, stream: usize) -> Random {
        Random::new(Random::new(self.seed).bits() ^ Random::new(stream as u64).bits())
    }

    /// One row of counts, from the share of the beam that reaches each pixel.
    fn count(&self, shares: impl Iterator<Item = f64>, random: &mut Random, out: &mut Vec<u16>) {
        out.extend(shares.enumerate().map(|(column, share)| {
            let mut share =
                share * (1.0 - 0.6 * (column as f64 / self.width as f64 - 0.45).powi(2));
            if self.noise > 0.0 {
                share += self.noise * share.sqrt() * random.normal();
            }
            if self.zingers > 0.0 && random.uniform() < self.zingers {
                share += 0.5 + random.uniform();
            }
            (DARK + BEAM * share + 0.5) as u16
        }));
    }

    fn projection(
        &self,
        phantom: &Phantom,
        index: usize,
        acquisition: &Acquisition,
        fringes: Option<Paganin>,
        gains: &[f64],
    ) -> Vec<u16> {
        let mut frame = vec![0.0; self.rows * self.width];
        if let Some(geometry) = acquisition.planar() {
            let angle = geometry.angles().radians()[index];
            for (row, line) in frame.chunks_mut(self.width).enumerate() {
                phantom.project(line, self.center(), angle, self.height(row));
            }
        } else {
            frame = phantom.frame(acquisition.views(), index);
        }
        if let Some(fringes) = fringes {
            frame = fringes.propagate(&frame, self.width);
        }
        let (mut counts, mut random) = (Vec::with_capacity(frame.len()), self.random(2 + index));
        for line in frame.chunks(self.width) {
            self.count(
                line.iter().zip(gains).map(|(depth, gain)| gain * (-depth).exp()),
                &mut random,
                &mut counts,
            );
        }
        counts
    }

    /// Writes it as Data Exchange.
    pub(crate) fn write(&self, path: &Path, overwrite: bool, monitor: &Monitor) -> Result<()> {
        Geometry::new(self.width, Angles::half_turn(self.angles)?)?.with_center(self.center())?;
        let pixel_size = self.pixel_size.unwrap_or(PIXEL_SIZE);
        let wrong = |text: String| Err(Error::Parameter(text));
        let fringes = self
            .fringes
            .and_then(|delta_beta| Paganin::new(delta_beta, ENERGY, DISTANCE, pixel_size).ok());
        if !(1..=MAX_WIDTH).contains(&self.rows) {
            return wrong(format!("`rows` must be from 1 to {MAX_WIDTH}"));
        } else if ![self.noise, self.stripes, self.zingers]
            .iter()
            .all(|share| (0.0..=1.0).contains(share))
        {
            return wrong("`noise`, `stripes` and `zingers` must be from 0 to 1".into());
        } else if fringes.is_some() != self.fringes.is_some() {
            return wrong("`fringes` must be a positive number".into());
        } else if Format::of(path) != Format::Hdf5(Tree::Exchange) {
            return wrong("a simulated scan is HDF5, so its name must end in .h5".into());
        } else if !overwrite && path.exists() {
            return Err(Error::exists(path));
        }

        let turn = if self.full_turn { 360.0 } else { 180.0 };
        let degrees: Vec<_> =
            (0..self.angles).map(|k| turn * k as f64 / self.angles as f64).collect();
        let angles = Angles::from_degrees(&degrees)?;
        let geometry =
            Geometry::new(self.width, if self.reversed { angles.negated() } else { angles })?;
        let acquisition =
            Acquisition::circular(&geometry.with_center(self.center())?, self.rows, &self.beam)?;
        let (mut random, mut flats) = (self.random(0), Vec::new());
        let gain =
            |_| 1.0 + if random.uniform() < 0.05 { self.stripes * random.normal() } else { 0.0 };
        let gains: Vec<_> = (0..self.width).map(gain).map(f64::abs).collect();
        (0..FLATS * self.rows).for_each(|_| {
            self.count(std::iter::repeat_n(1.0, self.width), &mut random, &mut flats)
        });
        let darks = vec![DARK as u16; self.rows * self.width];
        let others = [
            (
                "exchange/data_white",
                Content::Counts([FLATS, self.rows, self.width], &flats),
                &[][..],
            ),
            ("exchange/data_dark", Content::Counts([1, self.rows, self.width], &darks), &[]),
            ("exchange/theta", Content::Numbers(&degrees), &[("units", "degrees")]),
            (
                "measurement/instrument/detector/actual_pixel_size_x",
                Content::Numbers(&[pixel_size]),
                &[("units", "m")],
            ),
            (
                "measurement/instrument/monochromator/energy",
                Content::Numbers(&[ENERGY]),
                &[("units", "keV")],
            ),
            (
                "measurement/instrument/sample/detector_distance",
                Content::Numbers(&[DISTANCE]),
                &[("units", "m")],
            ),
        ];

        let partial = staged(path, &[])?.into_temp_path();
        let (shape, kind, attributes) = (
            [self.angles, self.rows, self.width],
            DataType::U16,
            &[("axes", "theta:y:x"), ("units", "counts")][..],
        );
        let layout = Layout {
            name: "exchange/data",
            shape,
            kind,
            attributes,
            voxel: None,
            others: &others,
            groups: &[],
        };
        let file = Flat::open(
            &partial,
            layout.reserve(&partial)?,
            [self.angles, 2 * self.rows * self.width],
        )?;
        let (phantom, done) = (self.phantom(), AtomicUsize::new(0));
        (0..self.angles).into_par_iter().try_for_each(|index| {
            monitor.check()?;
            monitor.report("simulating", done.fetch_add(1, Ordering::Relaxed), self.angles);
            let counts = self.projection(&phantom, index, &acquisition, fringes, &gains);
            file.write(index, &mut bytemuck::cast_slice::<_, u8>(&counts))
        })?;
        file.flush()?;
        drop(file);
        crate::disk::rename(&partial, path).in_file(path)
    }
}
