//! Fills in the slices that a volume still lacks, and checks the whole.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use super::hints::Cupping;
use super::journal::Journal;
use super::levels::{Checksummed, Levels};
use super::work::Work;
use crate::settings::Settings;

use super::preview::Preview;
use super::target::names;
use super::workspace::Workspace;
use crate::io::volumes::{Format, Header, Record, Sink, is_litter, stored_values};
use crate::recon::Resources;
use crate::steps::quantize::{Extremes, Quantized};
use crate::threads::each;
use crate::{Error, Notice, Report, Result};

/// Slices are numbered from the output's first.
pub(super) struct Writer<'a> {
    pub(super) workspace: &'a Workspace<'a>,
    pub(super) job: &'a Settings,
    pub(super) format: Format,
    pub(super) header: Header,
    pub(super) levels: Levels,
    /// Whether the range was given, so that what lies outside it is meant to be clipped.
    pub(super) may_clip: bool,
    pub(super) preview: Option<Preview>,
    /// How many slices the budget allows to be encoded at once.
    pub(super) at_once: usize,
    pub(super) resources: Resources<'a>,
}

pub(super) struct Filled {
    pub(super) computed: usize,
    pub(super) report: Report,
    /// The extremes of the slices that did not fit the range. From the first of them on, no slice is stored.
    pub(super) beyond: Extremes,
}

impl Writer<'_> {
    /// Computes what is missing of these slices.
    pub(super) fn fill(
        &self,
        journal: &mut Journal,
        own: Range<usize>,
        record: &Record,
        work: &mut dyn Work<'_>,
    ) -> Result<Filled> {
        let Self { workspace, format, header, levels, preview, .. } = self;
        let Resources { monitor, clock, .. } = self.resources;
        let sink = format.open(&workspace.volume(), header)?;
        let missing = self.missing(&*sink, journal, own.clone())?;
        if missing.len() < own.len() {
            let text =
                format!("{} of {} slices are done already", own.len() - missing.len(), own.len());
            monitor.tell(Notice::remark(text));
        }
        let cupping = Cupping::new(self.job, header.shape);
        let gates: Vec<_> = (0..self.at_once).map(|_| Mutex::new(())).collect();
        let beyond = Mutex::new(Extremes::NONE);
        let so_far = || beyond.lock().unwrap_or_else(PoisonError::into_inner);
        let store = |number: usize, result: &[f32]| {
            let Quantized { bytes, extremes, clipped } = levels.stored(result);
            let mut beyond = so_far();
            if clipped > 0 && !self.may_clip {
                *beyond = beyond.and(extremes);
            }
            // Every slice will be needed again, so writing this one would only cost time.
            if *beyond != Extremes::NONE {
                return Ok(());
            }
            drop(beyond);
            let _gate = gates[rayon::current_thread_index().unwrap_or(0) % gates.len()].lock();
            let (index, mut feed) = (number - header.first, Checksummed::new(bytes));
            sink.write(index, &mut feed)?;
            levels.count_clipped(clipped);
            let preview = preview.as_ref().filter(|preview| preview.wants(index));
            if preview.is_some() || cupping.wants(index) {
                let decoded =
                    levels.step().map(|_| levels.decode(stored_values(header.dtype, bytes)));
                let values = decoded.as_deref().unwrap_or(result);
                preview.inspect(|preview| preview.add(index, values));
                cupping.wants(index).then(|| cupping.add(values));
            }
            journal.add(index, feed.checksum())
        };
        let numbers: Vec<_> = missing.iter().map(|index| header.first + index).collect();
        let report = work.reconstruct(&numbers, record, levels, &store)?;
        clock.time("write", || sink.flush())?;
        let beyond = *so_far();
        cupping
            .notice()
            .filter(|_| beyond == Extremes::NONE)
            .into_iter()
            .for_each(|notice| monitor.tell(notice));
        Ok(Filled { computed: missing.len(), report, beyond })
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
        if let Some(preview) = &self.preview {
            preview.fill(|index| {
                Ok(self.levels.decode(stored_values(self.header.dtype, &sink.read(index)?)))
            })?;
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
