//! Fills in the slices that a volume still lacks, and checks the whole.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use super::computation::Computation;
use super::journal::Journal;
use super::levels::Levels;
use super::pose::Pose;
use super::preview::Preview;
use super::target::names;
use super::workspace::Workspace;
use crate::io::volumes::{Format, Header, Sink, is_litter};
use crate::recon::Resources;
use crate::threads::each;
use crate::{Error, Notice, Report, Result};

/// Slices are numbered from the output's first.
pub(super) struct Writer<'a> {
    pub(super) workspace: &'a Workspace<'a>,
    pub(super) format: Format,
    pub(super) header: Header,
    pub(super) levels: Levels,
    pub(super) preview: Option<Preview>,
    /// How many slices the budget allows to be encoded at once.
    pub(super) at_once: usize,
    pub(super) resources: Resources<'a>,
}

impl Writer<'_> {
    /// Computes what is missing of these slices, and returns how many that was.
    pub(super) fn fill(
        &self,
        journal: &mut Journal,
        own: Range<usize>,
        pose: Pose,
        computation: &mut Computation<'_>,
    ) -> Result<(usize, Report)> {
        let Self { workspace, format, header, levels, preview, .. } = self;
        let Resources { monitor, clock, .. } = self.resources;
        let sink = format.open(&workspace.volume(), header)?;
        let missing = self.missing(&*sink, journal, own.clone())?;
        if missing.len() < own.len() {
            let text =
                format!("{} of {} slices are done already", own.len() - missing.len(), own.len());
            monitor.tell(Notice::remark(text));
        }
        let gates: Vec<_> = (0..self.at_once).map(|_| Mutex::new(())).collect();
        let store = |number: usize, slice: &[f32]| {
            let _gate = gates[rayon::current_thread_index().unwrap_or(0) % gates.len()].lock();
            let (index, mut bytes) = (number - header.first, levels.encode(slice));
            sink.write(index, &mut bytes)?;
            preview.iter().for_each(|preview| preview.add(index, slice));
            journal.add(index, bytes.checksum())
        };
        let numbers: Vec<_> = missing.iter().map(|index| header.first + index).collect();
        let report = computation.reconstruct(&numbers, pose, &store)?;
        clock.time("write", || sink.flush())?;
        Ok((missing.len(), report))
    }

    /// How many slices the budget allows to be read back at once.
    fn readers(&self) -> usize {
        let [_, height, width] = self.header.shape;
        (self.resources.memory / (8 * height * width)).min(64)
    }

    /// A journal is only a claim: a slice counts if it reads back as it was written.
    fn missing(
        &self,
        sink: &dyn Sink,
        journal: &mut Journal,
        slices: Range<usize>,
    ) -> Result<Vec<usize>> {
        let claims = journal.entries()?;
        let lacking = |&index: &usize| {
            self.resources.monitor.check()?;
            let Some(&checksum) = claims.get(&index) else { return Ok(Some(index)) };
            self.resources.monitor.report("checking", index - slices.start, slices.len());
            let is_right = sink.read(index).is_ok_and(|slice| crc32fast::hash(&slice) == checksum);
            Ok((!is_right).then_some(index))
        };
        Ok(each(&Vec::from_iter(slices.clone()), self.readers(), lacking)?
            .into_iter()
            .flatten()
            .collect())
    }

    /// Checks the volume in a finished workspace: other shards' slices by their checksums, and
    /// this run's by their length. It also reads back what the preview still needs, and does what
    /// the format leaves for last.
    pub(super) fn inspect(&self, folder: &Path) -> Result<()> {
        let (volume, count) = (folder.join("volume"), self.header.shape[0]);
        let sink = self.format.open(&volume, &self.header)?;
        let fault = |index: usize, remedy: String| {
            Err(Error::file(
                self.workspace.folder(),
                format!(
                    "slice {index} has gone or is damaged; run {remedy} again with `resume=true`"
                ),
            ))
        };
        for (shard, slices) in self.workspace.others(count) {
            let mut journal = Journal::open(folder.join(format!("shard-{shard}.log")))?;
            if let [index, ..] = self.missing(&*sink, &mut journal, slices)?[..] {
                return fault(index, format!("shard {shard}"));
            }
        }
        if let Some(index) = self.workspace.share(count).find(|&index| !sink.holds(index)) {
            return fault(index, "this".into());
        }
        for (preview, index) in
            self.preview.iter().flat_map(|preview| (0..count).map(move |index| (preview, index)))
        {
            if preview.wants(index) {
                preview.add(index, &self.levels.decode(&sink.read(index)?));
            }
        }
        // A Zarr store's levels have small files too.
        let levels = names(&volume)
            .into_iter()
            .filter(|_| self.format == Format::Zarr)
            .map(|name| volume.join(name));
        for folder in levels.chain([volume.clone()]) {
            names(&folder)
                .iter()
                .filter(|name| is_litter(name))
                .for_each(|name| drop(fs::remove_file(folder.join(name))));
        }
        sink.finish(self.readers(), self.resources.monitor)
    }
}
