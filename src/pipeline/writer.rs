//! Fills in the slices that a volume still lacks.

use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;

use super::computation::Computation;
use super::levels::Levels;
use super::pose::Pose;
use super::preview::Preview;
use super::workspace::Workspace;
use crate::io::volumes::{Format, Header};
use crate::recon::Resources;
use crate::threads::on_pool;
use crate::{Error, Notice, Report, Result};

/// Slices are numbered from the output's first.
pub(super) struct Writer<'a> {
    pub(super) workspace: &'a Workspace<'a>,
    pub(super) format: Format,
    pub(super) header: Header,
    pub(super) levels: Levels,
    pub(super) preview: Option<Preview>,
}

impl Writer<'_> {
    /// Computes what is missing of these slices, and returns how many that was.
    pub(super) fn fill(
        &self,
        own: Range<usize>,
        pose: Pose,
        computation: &mut Computation<'_>,
    ) -> Result<(usize, Report)> {
        let Self { workspace, format, header, levels, preview } = self;
        let Resources { monitor, clock, .. } = computation.resources;
        let mut journal = workspace.journal()?;
        let sink = format.open(&workspace.volume(), header)?;
        // The journal is only a claim: a slice counts if it reads back as it was written.
        let claims = journal.entries()?;
        let is_done = |index: &usize| {
            let claim = claims.get(index).filter(|_| monitor.check().is_ok());
            claim.is_some_and(|&checksum| {
                sink.read(*index).is_ok_and(|slice| crc32fast::hash(&slice) == checksum)
            })
        };
        let missing = own.clone().into_par_iter().filter(|index| !is_done(index));
        let missing: Vec<_> = on_pool(|| Ok(missing.map(|index| header.first + index).collect()))?;
        monitor.check()?;
        if missing.len() < own.len() {
            let text =
                format!("{} of {} slices are done already", own.len() - missing.len(), own.len());
            monitor.tell(Notice::remark(text));
        }
        let store = |number: usize, slice: &[f32]| {
            let (index, bytes) = (number - header.first, levels.encode(slice));
            sink.write(index, &bytes)?;
            preview.iter().for_each(|preview| preview.add(index, slice));
            journal.add(index, crc32fast::hash(&bytes))
        };
        let report = computation.reconstruct(&missing, pose, &store);
        // With nothing stored yet, there is nothing to resume either.
        if report.is_err() && computation.settings.shard.is_none() && journal.is_empty() {
            drop((journal, sink));
            let _ = std::fs::remove_dir_all(workspace.folder());
            return report.map(|report| (0, report));
        }
        let report = report?;
        clock.time("write", || sink.flush())?;
        Ok((missing.len(), report))
    }

    /// Looks over the whole volume, and reads back what the preview needs of other runs' slices.
    pub(super) fn inspect(&self, volume: &Path, own: &Range<usize>) -> Result<()> {
        let (sink, count) = (self.format.open(volume, &self.header)?, self.header.shape[0]);
        for index in 0..count {
            if !own.contains(&index) && !sink.holds(index) {
                let owner = self.workspace.owner(index, count);
                return Err(Error::file(
                    self.workspace.folder(),
                    format!("slice {index} has gone; run shard {owner} again with `resume=true`"),
                ));
            }
            if let Some(preview) = self.preview.as_ref().filter(|preview| preview.wants(index)) {
                preview.add(index, &self.levels.decode(&sink.read(index)?));
            }
        }
        Ok(())
    }
}
