//! Puts a scan together from the parts that were found.

use std::sync::Arc;

use backray_math::{MAX_ANGLES, MAX_WIDTH};

use super::angles::angles;
use super::keys::Keyed;
use super::shifts::shifts;
use super::{Scan, binned_range, written};
use crate::frames::Shared;
use crate::io::ScanInfo;
use crate::io::containers::level::Level;
use crate::io::containers::limits::MAX_FRAMES;
use crate::io::containers::stack::Stack;
use crate::io::containers::views::{Selected, permuted};
use crate::io::scanners::Found;
use crate::settings::{InputKind, InputLayout, ScanOptions};
use crate::{Error, Result};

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
        let select = |frames: Vec<usize>| -> Shared<'static> {
            Arc::new(Selected { inner: all.clone(), frames })
        };
        if flats.is_empty() {
            flats.extend(keyed.flats.into_iter().map(|(before, frames)| (before, select(frames))));
        }
        if let (Some(value), [], InputKind::Counts) =
            (found.white_level, &flats[..], options.input_kind)
        {
            flats.push((0, Arc::new(Level { value, frame: [rows, columns] })));
            found.info.assumptions.extend(found.doubt_of_level.take());
            found.needs_no_darks = true;
        }
        let shifts = shifts(&mut found, frames, &keyed.projections);
        darks = darks.or((!keyed.darks.is_empty()).then(|| select(keyed.darks)));
        let angles = angles(&mut found, options, frames, &keyed.projections)?;
        let (count, kind) = (keyed.projections.len(), options.input_kind);
        let mut projections = select(keyed.projections.clone());
        flats.iter_mut().for_each(|(before, _)| *before = count.min(*before));

        if kind != InputKind::Counts {
            if options.flats.is_some() || options.darks.is_some() {
                return Err(Error::Parameter(
                    "`flats` and `darks` need `input_kind=counts`".into(),
                ));
            }
            if !flats.is_empty() || darks.is_some() {
                found.assume("the values are not counts, so the flats and darks are not used");
            }
            (flats, darks) = (Vec::new(), None);
        } else if flats.is_empty() && options.air_columns.is_none() && options.air_region.is_none()
        {
            found.info.missing.extend(found.why_no_flats.take());
            found.info.missing.push("the scan has no flats: give `flats`, or `air_columns=A:B` or `air_region`, or `input_kind=transmission` or attenuation if it is normalised already".into());
        } else if darks.is_none() && !found.needs_no_darks {
            found.assume("the scan has no darks, so they are taken for zero");
        }
        let check =
            |what: &str, frames: Shared<'static>, numbers: Option<Vec<usize>>, lit: bool| {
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
                "`bin` must be from 1 to the {columns} columns, not {factor}"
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
            rows: binned_range("rows", options.rows.clone().unwrap_or(0..rows), rows, bin[0])?,
            air_columns: options
                .air_columns
                .clone()
                .map(|air| binned_range("air_columns", air, columns, 1))
                .transpose()?,
            bin,
            shifts,
            files,
        })
    }
}

/// Turns flats or darks to the projections' order.
fn fit(what: &str, stack: &Stack, order: [usize; 3], frame: [usize; 2]) -> Result<Shared<'static>> {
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
