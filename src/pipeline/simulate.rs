//! Writes the scan of an analytic phantom as a detector would have counted it.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use backray_math::phantom::Phantom;
use backray_math::random::Random;
use backray_math::{Acquisition, Angles, Beam, Geometry, MAX_WIDTH, Views};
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
    /// The turns of a helix.
    pub(crate) turns: Option<f64>,
    /// Which it is of several scans that together cover the sample.
    pub(crate) part: Option<Part>,
}

/// The columns and the rows that some scans cover, and those at which one of them starts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Part {
    whole: [f64; 2],
    start: [f64; 2],
}

impl Simulation {
    /// The scans of a mosaic with so many above each other and side by side, which share this much of
    /// their rows and columns. The centre counts the whole's columns.
    pub(crate) fn parts(&self, [tiers, tiles]: [usize; 2], overlap: f64) -> Result<Vec<Self>> {
        if !(0.0..=0.9).contains(&overlap)
            || !(1..=256).contains(&tiers.saturating_mul(tiles))
            || self.beam.climbs()
        {
            return Err(Error::Parameter(
                "there may be 1 to 256 circular scans, with an overlap from 0 to 0.9".into(),
            ));
        }
        let steps = [self.width, self.rows].map(|len| (1.0 - overlap) * len as f64);
        let whole = [
            self.width as f64 + steps[0] * (tiles - 1) as f64,
            self.rows as f64 + steps[1] * (tiers - 1) as f64,
        ];
        let part = |index: usize| Self {
            part: Some(Part {
                whole,
                start: [steps[0] * (index % tiles) as f64, steps[1] * (index / tiles) as f64],
            }),
            seed: self.seed.wrapping_add(index as u64),
            ..self.clone()
        };
        Ok((0..tiers * tiles).map(part).collect())
    }

    fn place(&self) -> Part {
        self.part.unwrap_or(Part { whole: [self.width as f64, self.rows as f64], start: [0.0; 2] })
    }

    fn center(&self) -> f64 {
        self.center.unwrap_or((self.place().whole[0] - 1.0) / 2.0) - self.place().start[0]
    }

    /// How far its middle row is from the sample's middle.
    fn level(&self) -> f64 {
        self.place().start[1] + (self.rows as f64 - self.place().whole[1]) / 2.0
    }

    fn degrees(&self) -> Vec<f64> {
        let turns =
            if self.full_turn || self.beam.climbs() { self.turns.unwrap_or(1.0) } else { 0.5 };
        (0..self.angles).map(|k| 360.0 * turns * k as f64 / self.angles as f64).collect()
    }

    /// As the sample turns.
    fn turned(&self) -> Result<Angles> {
        let angles = Angles::from_degrees(&self.degrees())?;
        Ok(if self.reversed { angles.negated() } else { angles })
    }

    /// How far a helix has climbed at each projection.
    fn heights(&self) -> Option<Vec<f64>> {
        self.beam.heights(&self.turned().ok()?)
    }

    /// The largest specimen that stays in view.
    pub(crate) fn phantom(&self) -> Phantom {
        let Part { whole: [width, rows], start: [left, _] } = self.place();
        let reaches = [left + self.center() + 0.5, width - 0.5 - left - self.center()];
        let reach =
            if self.full_turn { reaches[0].max(reaches[1]) } else { reaches[0].min(reaches[1]) };
        // In a cone, the outermost ray passes nearer to the axis.
        let reach = reach / (reach * self.beam.inverse_distance()).hypot(1.0);
        let width = (2.0 * reach).clamp(1.0, 2.0 * width) as usize;
        match self.heights().map(|heights| 2.0 * heights[0].abs()).or(self.part.map(|_| rows)) {
            Some(length) => Phantom::long_specimen(width, self.rows.max(length as usize)),
            None => Phantom::specimen(width, self.rows),
        }
    }

    /// A row's height above the middle.
    pub(crate) fn height(&self, row: usize) -> f64 {
        self.level() + row as f64 - (self.rows as f64 - 1.0) / 2.0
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
        (acquisition, views): (&Acquisition, &Views),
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
            frame = phantom.frame(views, index);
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
        } else if self
            .turns
            .is_some_and(|turns| !self.beam.climbs() || !(0.5..=1e4).contains(&turns))
        {
            return wrong("a helix has a `pitch`, and from 0.5 to 10000 turns".into());
        } else if fringes.is_some() != self.fringes.is_some() {
            return wrong("`fringes` must be a positive number".into());
        } else if Format::of(path) != Format::Hdf5(Tree::Exchange) {
            return wrong("a simulated scan is HDF5, so its name must end in .h5".into());
        } else if !overwrite && path.exists() {
            return Err(Error::exists(path));
        }

        let (degrees, geometry) = (self.degrees(), Geometry::new(self.width, self.turned()?)?);
        let acquisition =
            Acquisition::circular(&geometry.with_center(self.center())?, self.rows, &self.beam)?;
        let views = acquisition.views().placed(|vector| vector, [0.0, 0.0, self.level()]);
        let (mut random, mut flats) = (self.random(0), Vec::new());
        let gain =
            |_| 1.0 + if random.uniform() < 0.05 { self.stripes * random.normal() } else { 0.0 };
        let gains: Vec<_> = (0..self.width).map(gain).map(f64::abs).collect();
        (0..FLATS * self.rows).for_each(|_| {
            self.count(std::iter::repeat_n(1.0, self.width), &mut random, &mut flats)
        });
        let darks = vec![DARK as u16; self.rows * self.width];
        // The stage moves the sample against the view.
        let across = self.part.map(|part| vec![-part.start[0]]);
        let stage = [
            ("process/acquisition/sample_position_x", across),
            (
                "process/acquisition/sample_position_y",
                self.heights().or(self.part.map(|_| vec![self.level()])),
            ),
        ];
        let stage = stage.map(|(name, pixels)| {
            (name, pixels.map(|all| Vec::from_iter(all.iter().map(|at| at * pixel_size))))
        });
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

        let stage = stage.iter().filter_map(|(name, metres)| {
            Some((*name, Content::Numbers(metres.as_ref()?), &[("units", "m")][..]))
        });
        let others = Vec::from_iter(others.into_iter().chain(stage));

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
            scale: None,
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
            let counts = self.projection(&phantom, index, (&acquisition, &views), fringes, &gains);
            file.write(index, &mut bytemuck::cast_slice::<_, u8>(&counts))
        })?;
        file.flush()?;
        drop(file);
        crate::disk::rename(&partial, path).in_file(path)
    }
}
