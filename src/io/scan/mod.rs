//! A scan, whatever its format: projections, flats, darks and angles that agree with each other.

mod conventions;
mod found;
mod options;
mod written;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use backray_math::{Angles, GeometryError, MAX_ANGLES, MAX_WIDTH};
use rayon::prelude::*;
use serde::Serialize;

use self::found::{AngleSource, Found};
pub use self::options::{InputKind, InputLayout, ScanOptions};
use super::stack::Stack;
use super::views::{Selected, Shared, binned, permuted};
use super::{AngleUnit, MAX_FRAMES};
use crate::{Error, Monitor, Result};

/// What a scan holds, and how it will be read.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ScanInfo {
    /// The convention or file format.
    pub format: String,
    /// Where the projections are.
    pub data: String,
    /// The projections' angles, rows and columns, as stored.
    pub shape: [usize; 3],
    /// The stored type, such as "u16".
    pub dtype: String,
    /// What the values are.
    pub input_kind: InputKind,
    /// Where the angles come from.
    pub angles: Option<String>,
    /// The first and the last angle, in degrees.
    pub angle_range: Option<[f64; 2]>,
    /// The number of flats in each series.
    pub flats: Vec<usize>,
    /// The number of darks.
    pub darks: usize,
    /// A detector pixel's size at the sample, in metres.
    pub pixel_size: Option<f64>,
    /// In keV.
    pub energy: Option<f64>,
    /// From the sample to the detector, in metres.
    pub distance: Option<f64>,
    /// The axis position that the file gives. It is never used, since writers differ on its origin.
    pub center_hint: Option<f64>,
    /// Everything that was assumed or left out.
    pub assumptions: Vec<String>,
    /// What must still be given before it can be reconstructed.
    pub missing: Vec<String>,
}

/// An open scan.
pub struct Scan {
    info: ScanInfo,
    angles: Option<Angles>,
    pub(crate) projections: Shared,
    pub(crate) flats: Vec<(usize, Shared)>,
    pub(crate) darks: Option<Shared>,
    /// Binned, unlike the frames and the air columns.
    pub(crate) rows: Range<usize>,
    pub(crate) air_columns: Option<Range<usize>>,
    /// How many rows and columns make a binned pixel.
    pub(crate) bin: [usize; 2],
    pub(crate) files: Vec<PathBuf>,
}

impl Scan {
    /// Opens a scan and checks that its parts agree. What it lacks is listed in [`Scan::info`].
    pub fn open(options: &ScanOptions) -> Result<Self> {
        let mut found = Found::new(options)?;
        let data = found
            .data
            .take()
            .ok_or_else(|| Error::file(&options.input, "it holds no projections"))?;
        let order = match options.layout {
            Some(InputLayout::Projections) => [0, 1, 2],
            None if !data.is_flat => data.order.unwrap_or([0, 1, 2]),
            _ => [1, 0, 2],
        };
        let all = permuted(data.frames.clone(), order);
        let [frames, rows, columns] = all.shape();
        if frames > if found.keys.is_some() { MAX_FRAMES } else { MAX_ANGLES }
            || rows.max(columns) > MAX_WIDTH
        {
            let limits = format!("{MAX_ANGLES} angles and {MAX_WIDTH} rows or columns");
            return Err(Error::Shape(format!(
                "{}: its shape, {:?}, is past the limits of {limits}",
                data.name,
                all.shape()
            )));
        }
        let stacks = found.flats.iter().map(|(_, flats)| flats).chain(&found.darks).chain([&data]);
        let mut files: Vec<_> =
            stacks.flat_map(|stack| &stack.files).chain(&found.files).cloned().collect();
        files.sort();
        files.dedup();

        let fit = |what: &str, stack: &Stack| fit(what, stack, order, [rows, columns]);
        let mut flats = found
            .flats
            .iter()
            .map(|(before, stack)| Ok((*before, fit("flats", stack)?)))
            .collect::<Result<Vec<_>>>()?;
        let mut darks = found.darks.as_ref().map(|stack| fit("darks", stack)).transpose()?;
        let keyed = Keyed::new(&mut found, frames)?;
        let select =
            |frames: Vec<usize>| -> Shared { Arc::new(Selected { inner: all.clone(), frames }) };
        if flats.is_empty() {
            flats.extend(keyed.flats.into_iter().map(|(before, frames)| (before, select(frames))));
        }
        darks = darks.or((!keyed.darks.is_empty()).then(|| select(keyed.darks)));
        let angles = angles(&mut found, options, frames, &keyed.projections)?;
        let (count, kind) = (keyed.projections.len(), options.input_kind);
        let mut projections = select(keyed.projections.clone());
        flats.iter_mut().for_each(|(before, _)| *before = count.min(*before));

        if kind != InputKind::Counts {
            if options.flats.is_some() || options.darks.is_some() {
                return Err(Error::Parameter(
                    "--flats and --darks need --input-kind counts".into(),
                ));
            }
            if !flats.is_empty() || darks.is_some() {
                found.assume("the values are not counts, so the flats and darks are not used");
            }
            (flats, darks) = (Vec::new(), None);
        } else if flats.is_empty() && options.air_columns.is_none() {
            found.info.missing.push("the scan has no flats: give --flats, or --air-columns A:B, or --input-kind transmission or attenuation if it is normalised already".into());
        } else if darks.is_none() {
            found.assume("the scan has no darks, so they are taken for zero");
        }
        let check = |what: &str, frames: Shared, numbers: Option<Vec<usize>>, lit: bool| {
            let numbers = numbers.unwrap_or_else(|| (0..frames.shape()[0]).collect());
            written::checked(frames, format!("{}: {what}", data.name), numbers, lit)
        };
        // Noiseless attenuation may truly end in a blank frame.
        if kind != InputKind::Attenuation || data.format == "HDF5" {
            projections = check(
                "frames",
                projections,
                Some(keyed.projections),
                kind != InputKind::Attenuation,
            )?;
        }
        for (_, frames) in &mut flats {
            *frames = check("flats", frames.clone(), None, true)?;
        }
        darks = darks.map(|darks| check("darks", darks, None, false)).transpose()?;

        let factor = options.bin.unwrap_or(1);
        if !(1..=columns).contains(&factor) {
            return Err(Error::Parameter(format!(
                "--bin must be from 1 to the {columns} columns, not {factor}"
            )));
        }
        let bin = [factor.min(rows), factor];
        let info = ScanInfo {
            format: if found.info.format.is_empty() {
                data.format.into()
            } else {
                found.info.format.clone()
            },
            data: data.name,
            shape: [count, rows, columns],
            dtype: data.number.to_string(),
            input_kind: kind,
            flats: flats.iter().map(|(_, flats)| flats.shape()[0]).collect(),
            darks: darks.as_ref().map_or(0, |darks| darks.shape()[0]),
            ..found.info
        };
        Ok(Self {
            info,
            angles,
            projections,
            flats,
            darks,
            rows: binned_range("--rows", options.rows.clone().unwrap_or(0..rows), rows, bin[0])?,
            air_columns: options
                .air_columns
                .clone()
                .map(|air| binned_range("--air-columns", air, columns, 1))
                .transpose()?,
            bin,
            files,
        })
    }

    /// What it holds.
    pub fn info(&self) -> &ScanInfo {
        &self.info
    }

    /// The projections' angles, if it has any.
    pub fn angles(&self) -> Option<&Angles> {
        self.angles.as_ref()
    }

    /// The angles, rows and columns that will be read, after the choice of rows and the binning.
    pub fn shape(&self) -> [usize; 3] {
        let [angles, _, columns] = self.projections.shape();
        [angles, self.rows.len(), columns / self.bin[1]]
    }

    /// The whole detector's rows, after the binning.
    pub(crate) fn height(&self) -> usize {
        self.info.shape[1] / self.bin[0]
    }

    /// The projections as they are stored, in [`Scan::shape`]. A bin is the plain mean of its pixels.
    pub fn read_projections(&self, monitor: &Monitor) -> Result<Vec<f32>> {
        self.read([&self.projections], "reading projections", monitor)
    }

    /// Every flat, with the projections' rows and columns.
    pub fn read_flats(&self, monitor: &Monitor) -> Result<Vec<f32>> {
        self.read(self.flats.iter().map(|(_, flats)| flats), "reading flats", monitor)
    }

    /// Every dark, with the projections' rows and columns.
    pub fn read_darks(&self, monitor: &Monitor) -> Result<Vec<f32>> {
        self.read(&self.darks, "reading darks", monitor)
    }

    fn read<'a>(
        &self,
        stacks: impl IntoIterator<Item = &'a Shared>,
        task: &str,
        monitor: &Monitor,
    ) -> Result<Vec<f32>> {
        let (mut values, frame) = (Vec::new(), self.rows.len() * self.shape()[2]);
        for frames in stacks {
            let (frames, done) = (binned(frames.clone(), self.bin), Mutex::new(0));
            let ([count, ..], step, start) =
                (frames.shape(), frames.frames_per_read(self.rows.len()), values.len());
            let too_large = |_| {
                Error::Shape(format!(
                    "{count} frames of {frame} pixels do not fit in memory; read fewer rows"
                ))
            };
            values.try_reserve_exact(count * frame).map_err(too_large)?;
            values.resize(start + count * frame, 0.0);
            values[start..].par_chunks_mut(step * frame).enumerate().try_for_each(
                |(part, out)| {
                    monitor.check()?;
                    let own = part * step..part * step + out.len() / frame;
                    out.copy_from_slice(&frames.read_f32(own.clone(), self.rows.clone())?);
                    let mut done = done.lock().unwrap_or_else(PoisonError::into_inner);
                    *done += own.len();
                    monitor.report(task, *done, count);
                    Ok::<_, Error>(())
                },
            )?;
        }
        Ok(values)
    }

    /// Its angles, once it has all that a reconstruction needs.
    pub(crate) fn complete(&self) -> Result<&Angles> {
        self.angles()
            .filter(|_| self.info.missing.is_empty())
            .ok_or_else(|| Error::Data(self.info.missing.join("; and ")))
    }
}

impl std::fmt::Debug for Scan {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Scan").field("info", &self.info).finish_non_exhaustive()
    }
}

/// The binned pixels that a range of `len` detector pixels touches.
pub(crate) fn binned_range(
    option: &str,
    range: Range<usize>,
    len: usize,
    factor: usize,
) -> Result<Range<usize>> {
    // An open end is given as the largest number.
    let (start, end) = (range.start, if range.end == usize::MAX { len } else { range.end });
    let binned = start / factor..end.div_ceil(factor).min(len / factor);
    if start >= end || end > len || binned.is_empty() {
        return Err(Error::Parameter(format!(
            "{option} {start}:{end} is empty or outside 0:{}",
            len / factor * factor
        )));
    }
    Ok(binned)
}

/// Turns flats or darks to the projections' order.
fn fit(what: &str, stack: &Stack, order: [usize; 3], frame: [usize; 2]) -> Result<Shared> {
    let orders = [stack.order, (!stack.is_flat || frame[0] == 1).then_some(order), Some([0, 1, 2])];
    let mut views = orders.into_iter().flatten().map(|order| permuted(stack.frames.clone(), order));
    views.find(|view| view.shape()[1..] == frame && view.shape()[0] <= MAX_FRAMES).ok_or_else(
        || {
            let [_, rows, columns] = stack.frames.shape();
            Error::Shape(format!(
                "the {what} in {} are {rows} by {columns} pixels, but the projections are {} by {}",
                stack.name, frame[0], frame[1]
            ))
        },
    )
}

/// Which frames are what.
#[derive(Default)]
struct Keyed {
    projections: Vec<usize>,
    flats: Vec<(usize, Vec<usize>)>,
    darks: Vec<usize>,
}

impl Keyed {
    fn new(found: &mut Found, frames: usize) -> Result<Self> {
        let (mut keyed, mut dropped) = (Self::default(), 0);
        let keys = found.keys.take().unwrap_or_else(|| vec![0.0; frames]);
        if keys.len() != frames {
            return Err(Error::Shape(format!(
                "there are {} image keys for {frames} frames",
                keys.len()
            )));
        }
        for (frame, key) in keys.into_iter().enumerate() {
            let before = keyed.projections.len();
            match (key, keyed.flats.last_mut()) {
                (0.0, _) => keyed.projections.push(frame),
                (1.0, Some(series)) if series.0 == before => series.1.push(frame),
                (1.0, _) => keyed.flats.push((before, vec![frame])),
                (2.0, _) => keyed.darks.push(frame),
                (3.0 | -1.0, _) => dropped += 1,
                _ => {
                    return Err(Error::Data(format!(
                        "frame {frame} has the image key {key}, but keys are 0, 1, 2, 3 or -1"
                    )));
                }
            }
        }
        if dropped > 0 {
            found.assume(format!(
                "{dropped} frames are marked invalid or for alignment, and are not used"
            ));
        }
        if keyed.projections.is_empty() {
            Err(Error::Data("the image keys mark no frame as a projection".into()))
        } else {
            Ok(keyed)
        }
    }
}

fn angles(
    found: &mut Found,
    options: &ScanOptions,
    frames: usize,
    projections: &[usize],
) -> Result<Option<Angles>> {
    let count = projections.len();
    let steps = |start: f64, step: f64| (0..count).map(|k| start + step * k as f64).collect();
    let (values, unit, name): (Vec<f64>, _, _) = match found.angles.take() {
        None => {
            found.info.missing.push(
                "the scan has no angles: give --angles, as a file or as START:STOP such as 0:180"
                    .into(),
            );
            return Ok(None);
        }
        Some(AngleSource::Steps(start, step, name)) => {
            (steps(start, step), Some(AngleUnit::Degrees), name)
        }
        Some(AngleSource::Span { range: [start, stop], endpoint, unit, name }) => (
            steps(start, (stop - start) / (count - usize::from(endpoint)).max(1) as f64),
            unit.or(options.angle_unit),
            name,
        ),
        Some(AngleSource::List(list, name)) => {
            let values = match list.values.len() {
                len if len == count => list.values,
                len if len == frames => {
                    projections.iter().map(|&frame| list.values[frame]).collect()
                }
                len => {
                    return Err(Error::Shape(format!(
                        "{name} has {len} angles for {count} projections"
                    )));
                }
            };
            (values, options.angle_unit.or(list.unit), name)
        }
    };
    let span = values.iter().copied().fold(f64::MIN, f64::max)
        - values.iter().copied().fold(f64::MAX, f64::min);
    let angles = if unit == Some(AngleUnit::Radians) {
        Angles::from_radians(&values)
    } else {
        Angles::from_degrees(&values)
    };
    let angles = angles.map_err(|error| {
        let advice = if let GeometryError::AnglesEqual(_) = error { "; give --angles" } else { "" };
        Error::Data(format!("{name}: {error}{advice}"))
    })?;
    if unit.is_none() && count > 1 && span <= 1.001 * std::f64::consts::TAU {
        return Err(Error::Data(format!(
            "{name}: the angles have no unit and span only {span:.4}; give --angle-unit deg or rad"
        )));
    }
    if unit.is_none() && !name.starts_with("--angles") {
        found.assume(format!("{name} gives no unit, so the angles are taken for degrees"));
    }
    found.info.angle_range = Some([0, count - 1].map(|k| angles.radians()[k].to_degrees()));
    found.info.angles = Some(name);
    Ok(Some(angles))
}
