//! Which part of the detector is reconstructed, and which way up.

use std::ops::Range;
use std::sync::Arc;

use super::set::Set;
use super::{Scan, binned_range};
use crate::io::containers::masked::Runs;
use crate::io::containers::orientation::Orientation;
use crate::io::containers::views::{Cropped, permuted};
use crate::settings::{Axis, ScanOptions};
use crate::{Error, Result};

impl Scan {
    fn sets(&mut self) -> impl Iterator<Item = &mut Set> {
        let flats = self.flats.iter_mut().map(|(_, flats)| flats);
        flats.chain(&mut self.darks).chain([&mut self.projections])
    }

    /// Mirrors every frame as the detector's file asks, and its masks with them.
    pub(super) fn flip(&mut self, flips: [bool; 2]) {
        if flips == [false; 2] {
            return;
        }
        let orientation = Orientation { flips, is_transposed: false };
        self.sets().for_each(|set| set.frames = orientation.apply(set.frames.clone()));
        let columns = self.info.shape[2];
        for (_, runs) in &mut self.hints.masks {
            if flips[1] {
                runs.reverse();
            }
            for run in runs.iter_mut().flatten().filter(|_| flips[0]) {
                *run = columns.saturating_sub(run.end)..columns.saturating_sub(run.start);
            }
        }

        let text =
            format!("the frames are {}, as the file marks the detector", orientation.deeds());
        self.info.survey.mended.insert("flips".into(), text);
    }

    /// Turns the frames if their axis is horizontal, and checks what the options choose of them.
    pub(super) fn choose(&mut self, options: &ScanOptions, axis: Axis) -> Result<()> {
        let mut air_region = options.air_region.clone();
        if axis == Axis::Horizontal {
            self.sets().for_each(|set| set.frames = permuted(set.frames.clone(), [0, 2, 1]));
            self.motions.iter_mut().for_each(|motion| motion.effect.reverse());
            air_region.iter_mut().for_each(|region| region.reverse());
            self.info.shape.swap(1, 2);
            self.place.reverse();
            let geometry = &mut self.info.geometry;
            if let Some(aspect) = geometry.pixel_aspect.as_mut() {
                geometry
                    .pixel_size
                    .iter_mut()
                    .chain(&mut self.info.pixel_size)
                    .for_each(|size| *size *= *aspect);
                *aspect = aspect.recip();
            }
            let rows = self.info.shape[1];
            self.hints.masks.iter_mut().for_each(|(_, runs)| *runs = transposed(runs, rows));
        }
        let [_, rows, columns] = self.info.shape;
        let within = |name, range: &Option<Range<usize>>, len, factor| {
            binned_range(name, range.clone().unwrap_or(0..len), len, factor)
        };
        self.columns = within("columns", &options.columns, columns, 1)?;
        let factor = options.bin.unwrap_or(1);
        if !(1..=self.columns.len()).contains(&factor) {
            let columns = self.columns.len();
            return Err(Error::Parameter(format!(
                "`bin` must be from 1 to the {columns} columns, not {factor}"
            )));
        }
        self.bin = [factor.min(rows), factor];
        self.rows = within("rows", &options.rows, rows, self.bin[0])?;
        let air =
            options.air_columns.clone().map(|air| binned_range("air_columns", air, columns, 1));
        let region = air_region.map(|[x, y]| {
            Ok::<_, Error>([
                binned_range("air_region", x, columns, 1)?,
                binned_range("air_region", y, rows, 1)?,
            ])
        });
        (self.air_columns, self.air_region) = (air.transpose()?, region.transpose()?);
        Ok(())
    }

    /// The columns that are read: those that were chosen, and any air beside them.
    pub(crate) fn span(&self) -> Range<usize> {
        let air = self.air_columns.iter().chain(self.air_region.iter().map(|[x, _]| x));
        air.fold(self.columns.clone(), |all, own| all.start.min(own.start)..all.end.max(own.end))
    }

    /// From now on the frames have only the columns of [`Scan::span`].
    pub(in crate::io) fn crop(&mut self) {
        let span = self.span();
        if span.len() < self.info.shape[2] {
            self.sets().for_each(|set| {
                set.frames = Arc::new(Cropped { inner: set.frames.clone(), columns: span.clone() })
            });
            for run in self.hints.masks.iter_mut().flat_map(|(_, runs)| runs).flatten() {
                let [start, end] =
                    [run.start, run.end].map(|at| at.clamp(span.start, span.end) - span.start);
                *run = start..end;
            }
        }
    }

    /// Where some of the detector's columns are among those that are read.
    pub(crate) fn as_read(&self, columns: &Range<usize>) -> Range<usize> {
        columns.start - self.span().start..columns.end - self.span().start
    }
}

fn transposed(runs: &Runs, rows: usize) -> Runs {
    let mut turned = vec![Vec::new(); rows];
    for (row, own) in runs.iter().enumerate() {
        own.iter()
            .cloned()
            .flatten()
            .filter(|&column| column < rows)
            .for_each(|column| turned[column].push(row..row + 1));
    }
    turned
}
