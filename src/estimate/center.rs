//! Finds the rotation axis.
//!
//! Projections 180° apart are mirror images about it. A 360° scan has many such pairs. A 180°
//! scan has one, where its end meets its start, and that pair is estimated from the whole sinogram.
//!
//! That is the method of Vo, Drakopoulos, Atwood and Reinhard (2014). A strong stripe is its own
//! mirror image, so the search also runs without the stripes, and the clearer match counts.

use std::sync::{Mutex, PoisonError};

use backray_math::{Angles, median};
use rayon::prelude::*;

use super::mirror::{Mirror, Pair};
use super::pairs::Pairing;
use super::shade::Lit;
use crate::frames::{Frames, InMemory};
use crate::memory::obtainable;
use crate::settings::Direction;
use crate::steps::normalize::Normalize;
use crate::steps::rings::{self, Rings, STRIPE_ANGLES};
use crate::steps::{Block, Calibration, Step};
use crate::{Error, Monitor, Notice, Result};

/// What the search of a row takes, for each pixel of its sinogram.
pub(super) const ROW_BYTES: usize = 16;
/// At most this many rows are looked at.
const MOST_ROWS: usize = 9;

/// Below this, a result is refused.
const LEAST_CONFIDENCE: f64 = 0.5;
/// From this on, stripes have done no harm.
const CLEAN: f64 = 0.99;
/// See [`Mirror::level_match`].
const LEAST_LEVEL_MATCH: f64 = 0.7;

/// Where the rotation axis is.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Center {
    /// Its 0-based detector column, counted at pixel centres.
    pub center: f64,
    /// From 0 to 1: how well opposite projections match there, and how much better than elsewhere.
    pub confidence: f64,
    /// The centre that a second, independent method gives.
    pub cross_check: f64,
    /// Each row that held the sample, with the centre that it gives alone.
    pub rows: Vec<(usize, f64)>,
    /// How many columns it moves from the first of those rows to the last, if the axis is tilted.
    pub drift: Option<f64>,
    /// The tilt in degrees, if it was given or searched for.
    pub tilt: Option<f64>,
    /// Which way the sample turns, if the data tells. Only a cone beam does.
    pub direction: Option<Direction>,
}

/// Finds the axis in attenuation laid out as (angles, rows, columns).
///
/// It searches the middle 80% of the detector, and nearly all of it for a 360° scan. When it is
/// unsure it fails, with [`Error::Data`], and gives no number.
pub fn find_center(projections: &[f32], columns: usize, angles: &Angles) -> Result<Center> {
    find_within(projections, columns, angles, None).map_err(Error::unsure_as_data)
}

pub(super) fn find_within(
    projections: &[f32],
    columns: usize,
    angles: &Angles,
    range: Within,
) -> Result<Center> {
    let rows = projections.len() / (angles.len() * columns).max(1);
    let frames = InMemory::new("projections", projections, [angles.len(), rows, columns])?;
    let (all, shape, monitor) =
        (Vec::from_iter(0..angles.len()), [angles.len(), 1, columns], &Monitor::default());
    let sinogram = |row: usize| {
        let block = Block {
            input: shape,
            output: shape,
            angles: &all,
            rows: &[row],
            results: &[row],
            is_first: true,
            is_last: true,
            monitor,
            count: &|_| {},
        };
        let values = frames.read_f32(0..angles.len(), row..row + 1)?;
        Normalize::new(Calibration::Attenuation).apply(values, &block)
    };
    let found =
        search(&sampled_rows(rows), size_of_val(projections), &sinogram, columns, angles, range)?;
    found.notice().into_iter().for_each(|notice| monitor.tell(notice));
    Ok(found)
}

impl Center {
    /// The same, as counted from `first` columns further left.
    pub(super) fn moved(mut self, first: usize) -> Self {
        let all = self.rows.iter_mut().map(|(_, center)| center).chain([&mut self.cross_check]);
        all.for_each(|center| *center += first as f64);
        Self { center: ((self.center + first as f64) * 100.0).round() / 100.0, ..self }
    }

    /// What there is to warn of.
    #[doc(hidden)]
    pub fn notice(&self) -> Option<Notice> {
        let text = |drift| {
            format!(
                "the centre drifts by {drift:.1} columns with height: the rotation axis is tilted, and calibrate finds by how much"
            )
        };
        self.drift.map(text).map(Notice::warning)
    }
}

/// The rows to look at, spread over the detector.
pub(crate) fn sampled_rows(rows: usize) -> Vec<usize> {
    let count = rows.min(MOST_ROWS);
    (0..count).map(|k| (2 * k + 1) * rows / (2 * count)).collect()
}

/// What is kept of a row that holds the sample.
struct Evidence {
    row: usize,
    pairs: Vec<Pair>,
    /// The pairs of [`Pairing::shortened`].
    shortened: Vec<Pair>,
    opposites: Vec<Pair>,
    center_of_mass: Option<f64>,
}

/// The columns between which the axis is known to be, if it is.
pub(crate) type Within = Option<[f64; 2]>;

/// The same range, as counted from column `first`.
pub(super) fn counted_from(range: Within, first: usize) -> Within {
    range.map(|ends| ends.map(|end| end - first as f64))
}

type Sinogram<'a> = &'a (dyn Fn(usize) -> Result<Vec<f32>> + Sync);

/// Finds the axis in some rows. It reads as many at a time as `memory` bytes allow, and at least one.
pub(crate) fn search(
    rows: &[usize],
    memory: usize,
    sinogram: Sinogram<'_>,
    columns: usize,
    angles: &Angles,
    range: Within,
) -> Result<Center> {
    // The first look at the rows also shows whether their ends are in shadow.
    let shades = Mutex::new(Vec::new());
    let noting = |row: usize| {
        let sinogram = sinogram(row)?;
        let lit = Lit::new(&sinogram, columns);
        shades.lock().unwrap_or_else(PoisonError::into_inner).push(lit);
        Ok(sinogram)
    };
    let plain = locate(rows, memory, &noting, columns, angles, range, Look::default());
    let lit = Lit::usual(&shades.into_inner().unwrap_or_else(PoisonError::into_inner));
    if let Some(lit) = lit.filter(|lit| lit.columns.len() < columns) {
        let (part, first) = (|row| Ok(lit.of(&sinogram(row)?, columns)), lit.columns.start);
        // One dark edge alone may be a tube that leaves the view.
        let is_shaded = first > 0 && lit.columns.end < columns;
        let attempt = |destripe| {
            locate(
                rows,
                memory,
                &part,
                lit.columns.len(),
                angles,
                counted_from(range, first),
                Look { destripe, is_shaded },
            )
        };
        match clearer(attempt(false), || attempt(true)) {
            Err(Error::CenterNotFound(_)) if !lit.is_deep => {}
            found => return found.map(|found| found.moved(first)),
        }
    }
    let look = Look { destripe: true, is_shaded: false };
    clearer(plain, || locate(rows, memory, sinogram, columns, angles, range, look))
}

#[derive(Clone, Copy, Default)]
struct Look {
    destripe: bool,
    /// Whether a shadow was cut off both edges. A vignette's foot is still there, and skews the levels.
    is_shaded: bool,
}

/// Stripe removal also bites into a centred capillary, so it counts only if it helps the match.
fn clearer(plain: Result<Center>, destriped: impl FnOnce() -> Result<Center>) -> Result<Center> {
    match plain {
        Ok(plain) if plain.confidence >= CLEAN => Ok(plain),
        Ok(plain) => match destriped() {
            Ok(clean) if clean.confidence > plain.confidence => Ok(clean),
            Ok(_) | Err(Error::CenterNotFound(_)) => Ok(plain),
            Err(error) => Err(error),
        },
        Err(Error::CenterNotFound(_)) => destriped(),
        Err(error) => Err(error),
    }
}

fn locate(
    rows: &[usize],
    memory: usize,
    sinogram: Sinogram<'_>,
    columns: usize,
    angles: &Angles,
    range: Within,
    Look { destripe, is_shaded }: Look,
) -> Result<Center> {
    let unsure = |why: &str| Error::CenterNotFound(why.into());
    if columns < 16 || angles.len() < 8 {
        return Err(unsure("it takes at least 16 columns and 8 angles"));
    }
    let pairing = Pairing::new(angles).ok_or_else(|| unsure("the angles do not cover 180°"))?;
    let shortened = pairing.shortened();
    let evidence = |&row: &usize| -> Result<Option<Evidence>> {
        let sinogram = sinogram(row)?;
        if !holds_sample(&sinogram, columns) {
            return Ok(None);
        }
        let sinogram = &if destripe { without_stripes(&sinogram, columns) } else { sinogram };
        let (pairs, center_of_mass) = rayon::join(
            || pairing.pairs(sinogram, columns),
            || pairing.center_of_mass(sinogram, columns),
        );
        let shortened =
            shortened.iter().flat_map(|(pairing, _)| pairing.pairs(sinogram, columns)).collect();
        let opposites = pairing.opposites(sinogram, columns);
        Ok(Some(Evidence { row, pairs, shortened, opposites, center_of_mass }))
    };
    let bytes = ROW_BYTES * angles.len() * columns;
    let at_once = (obtainable(memory.min(rows.len() * bytes).max(bytes), bytes)? / bytes)
        .min(rayon::current_num_threads());
    let mut holding = Vec::new();
    for rows in rows.chunks(at_once.max(1)) {
        holding.extend(
            rows.par_iter().map(evidence).collect::<Result<Vec<_>>>()?.into_iter().flatten(),
        );
    }
    if holding.is_empty() {
        return Err(unsure("the scan looks blank"));
    }
    let all: Vec<_> = holding.iter().flat_map(|evidence| &evidence.pairs).collect();

    let margin =
        if pairing.is_full { (0.02 * columns as f64).max(6.0) } else { 0.08 * columns as f64 };
    let (last, margin) = ((columns - 1) as f64, (2.0 * margin).floor() / 2.0);
    // A match at the very end of a search is refused, so it goes a little beyond a given range.
    let [low, high] = range.map_or([margin, last - margin], |[low, high]| {
        [(low - 2.0).max(3.0), (high + 2.0).min(last - 3.0)]
    });
    if high - low < 2.0 {
        return Err(unsure("`center_range` is outside the lit part of the detector"));
    }
    let mirror = Mirror::new(columns, [low, high]);
    let peak =
        mirror.peak(&all).ok_or_else(|| unsure("the best match is at the edge of the search"))?;
    let joint = mirror.refine(&all, peak.center);
    let shift = match &shortened {
        None => 0.0,
        Some((_, ratio)) => {
            let pairs: Vec<_> = holding.iter().flat_map(|evidence| &evidence.shortened).collect();
            let peak = mirror.peak(&pairs).filter(|peak| peak.confidence > LEAST_CONFIDENCE);
            let peak = peak.ok_or_else(|| unsure("the angles stop too far short of 180°"))?;
            ratio * (joint - mirror.refine(&pairs, peak.center))
        }
    };
    let alone = |Evidence { row, pairs, .. }: &Evidence| {
        let pairs: Vec<_> = pairs.iter().collect();
        let own = mirror.peak(&pairs).filter(|own| own.confidence > LEAST_CONFIDENCE)?;
        Some((*row, mirror.refine(&pairs, own.center) + shift, own.confidence))
    };
    let rows: Vec<_> = holding.par_iter().filter_map(alone).collect();
    let centers: Vec<_> = rows.iter().map(|&(row, center, _)| (row, center)).collect();

    // A tilt smears the joint match, so the rows' own line is then the better answer.
    let tilt = tilt(&centers);
    let center = tilt.map_or(joint + shift, |(middle, _)| middle);
    let confidence =
        if tilt.is_some() { median(rows.iter().map(|row| row.2)) } else { peak.confidence };
    if confidence < LEAST_CONFIDENCE {
        return Err(unsure("opposite projections do not match clearly anywhere"));
    }

    let allowed = 1.5 + columns as f64 / 500.0 + tilt.map_or(0.0, |(_, drift)| drift.abs() / 2.0);
    let masses: Vec<_> = holding.iter().filter_map(|evidence| evidence.center_of_mass).collect();
    let by_mass = (!masses.is_empty()).then(|| median(masses));
    let agrees = |other: &f64| (other - center).abs() <= allowed;
    // A stripe or a tube's wall mirrors itself in the frames too, so what moves must also agree,
    // and so must the broad levels.
    let by_frames = || {
        let moving: Vec<_> = all.iter().map(|pair| pair.moving()).collect();
        let opposites: Vec<_> = holding.iter().flat_map(|evidence| &evidence.opposites).collect();
        let found = mirror.peak(&opposites)?.center;
        let moving = mirror.peak(&Vec::from_iter(&moving))?;
        let sound = shift.abs() <= allowed
            && (found - center).abs() <= allowed + pairing.slack(columns)
            && agrees(&(moving.center + shift))
            && (mirror.level_match(&opposites, found) > LEAST_LEVEL_MATCH
                || is_shaded && moving.confidence > LEAST_CONFIDENCE);
        sound.then_some(found)
    };
    let cross_check =
        by_mass.filter(agrees).or_else(by_frames).ok_or_else(|| unsure("two methods disagree"))?;
    if range.is_some_and(|[low, high]| !(low - 0.5..=high + 0.5).contains(&center)) {
        return Err(unsure("the best match is just outside `center_range`"));
    }
    let drift = tilt.map(|(_, drift)| drift);
    Ok(Center {
        center: (center * 100.0).round() / 100.0,
        confidence,
        cross_check,
        rows: centers,
        drift,
        tilt: None,
        direction: None,
    })
}

/// A strong stripe is its own mirror image, and would be taken for the axis.
fn without_stripes(sinogram: &[f32], columns: usize) -> Vec<f32> {
    let angles = sinogram.len() / columns;
    let some = sinogram.chunks(columns).step_by(angles.div_ceil(STRIPE_ANGLES)).flatten();
    let some: Vec<_> = some.copied().collect();
    let repairs = [Rings::NARROW.of_sinogram(&some, columns)];
    rings::repair(sinogram, [angles, 1, columns], &repairs)
}

/// Whether a sinogram has broad structure well above its noise and its stripes.
fn holds_sample(sinogram: &[f32], columns: usize) -> bool {
    let width = (columns / 64).max(2);
    let lines: Vec<_> =
        sinogram.chunks(columns).step_by((sinogram.len() / columns / 32).max(1)).collect();
    let roughness = median(
        lines.iter().flat_map(|line| line.windows(2).map(|pair| (pair[1] - pair[0]).abs().into())),
    );
    let contrast = |line: &&[f32]| {
        let levels =
            line.chunks_exact(width).map(|part| median(part.iter().map(|&value| value.into())));
        let (low, high) = levels
            .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), v| (low.min(v), high.max(v)));
        high - low
    };
    median(lines.iter().map(contrast)) > (9.0 * roughness / (width as f64).sqrt()).max(1e-12)
}

/// The centre at the middle row and its drift, if the rows lie on a line that drifts over a column.
fn tilt(rows: &[(usize, f64)]) -> Option<(f64, f64)> {
    let (first, last) = (rows.first()?.0 as f64, rows.last()?.0 as f64);
    let slopes = rows
        .iter()
        .enumerate()
        .flat_map(|(k, a)| rows[k + 1..].iter().map(move |b| (b.1 - a.1) / (b.0 - a.0) as f64));
    let slope = median(slopes);
    let levelled =
        || rows.iter().map(|&(row, center)| center - slope * (row as f64 - (first + last) / 2.0));
    let middle = median(levelled());
    let (drift, scatter) =
        (slope * (last - first), median(levelled().map(|center| (center - middle).abs())));
    (rows.len() >= 4 && drift.abs() > (8.0 * scatter).max(1.0)).then_some((middle, drift))
}
