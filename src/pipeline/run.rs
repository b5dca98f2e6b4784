//! Runs a job.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use serde_json::{Value, json};

use super::levels::Levels;
use super::memory::default_budget;
use super::preview::Preview;
use super::source::{Means, Source, interleaved};
use super::target::Target;
use super::workspace::{FORMAT, Request, Workspace};
use super::{Job, Summary, center};
use crate::error::InFile;
use crate::frames::InMemory;
use crate::io::volume::{self, Header};
use crate::io::{DataType, Scan};
use crate::prep::Calibration;
use crate::recon::{Block, Clock, Input, Profile, Running};
use crate::{Device, Error, Monitor, Paganin, Report, Result, hash};

/// An integer type's range is taken from at most this many slices, and then widened by a tenth.
const RANGE_SLICES: usize = 16;

type Lazy<'a> = &'a (dyn Fn() -> Result<Device> + Sync);

/// Where slices go.
struct Store<'a> {
    workspace: &'a Workspace<'a>,
    format: volume::Format,
    header: &'a Header,
    levels: &'a Levels,
    preview: Option<&'a Preview>,
}

/// A job under way.
struct Run<'a> {
    job: &'a Job,
    scan: &'a Scan,
    device: Lazy<'a>,
    means: Means<'a>,
    paganin: Option<Paganin>,
    /// The source, once its first pass is made.
    ready: Option<Source>,
    report: Report,
}

impl Job {
    /// Reconstructs the scan. The output takes its name only once it is complete; until then the
    /// work is kept in a folder beside it, which ends in `.partial`.
    pub fn run(&self, device: &Device, monitor: &Monitor) -> Result<Summary> {
        self.run_on(&|| Ok(device.clone()), monitor)
    }

    /// `device` is called only when it is needed, so a driver can start while the axis is found.
    pub(crate) fn run_on(&self, device: Lazy<'_>, monitor: &Monitor) -> Result<Summary> {
        self.check()?;
        let clock = Clock::default();
        let profile = if self.profile { Profile::Steps } else { Profile::Off };
        let summary = Running::with(monitor, &clock, profile, |running| {
            let scan = clock.time("open", || running.pool.install(|| Scan::open(&self.scan)))?;
            scan.info().assumptions.iter().for_each(|assumption| log::warn!("{assumption}"));
            scan.complete()?;
            let (target, request) = (Target::new(self, &scan.files)?, self.request(&scan)?);
            let workspace = Workspace::new(&target, self.shard.unwrap_or((0, 1)))?;
            let finished = target
                .format
                .record(&target.path)
                .filter(|_| self.resume && !workspace.folder().exists());
            if let Some(record) = finished.filter(|record| request.difference(record).is_none()) {
                if self.preview.as_ref().is_some_and(|preview| !preview.exists()) {
                    log::warn!("the output was complete already, so no preview was drawn");
                }
                return Ok(Summary { complete: true, ..summary(&record, &target)? });
            }
            target.check_free(self)?;
            for preview in self.preview.iter().filter(|preview| !preview.starts_with(&self.output))
            {
                volume::make_folder_of(preview)?;
            }
            let means = Means {
                running,
                memory: self.memory.unwrap_or_else(default_budget),
                folder: volume::make_folder_of(&target.path)?,
            };
            let paganin = self.phase_filter(&scan)?;
            Run {
                job: self,
                scan: &scan,
                device,
                means,
                paganin,
                ready: None,
                report: Report::default(),
            }
            .all(&target, &workspace, &request)
        })?;
        Ok(Summary { times: clock.totals(), ..summary })
    }

    fn request(&self, scan: &Scan) -> Result<Request> {
        let stamp = |path: &std::path::PathBuf| {
            let file = path.metadata().in_file(path)?;
            let changed = file
                .modified()
                .ok()
                .and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
            Ok(format!(
                "{:?} {} {}\n",
                path.file_name(),
                file.len(),
                changed.map_or(0, |time| time.as_nanos())
            ))
        };
        let mut stamps = scan.files.iter().map(stamp).collect::<Result<Vec<_>>>()?;
        stamps.sort();
        stamps.dedup();
        stamps.push(scan.info().data.rsplit_once("::").map_or("", |(_, dataset)| dataset).into());
        let [parameters, defaults] =
            [self, &Self::default()].map(|job| json!(job).as_object().cloned().unwrap_or_default());
        Ok(Request { parameters, defaults, fingerprint: hash::hex(stamps.concat().into_bytes()) })
    }
}

/// What a record says was decided.
fn summary(record: &Value, target: &Target) -> Result<Summary> {
    let decided = json!([record["shape"], record["center"], record["range"]]);
    let (shape, center, range) = serde_json::from_value(decided)
        .map_err(|_| Error::file(&target.path, "its record is damaged"))?;
    Ok(Summary { shape, center, range, ..Summary::default() })
}

impl Run<'_> {
    fn all(
        mut self,
        target: &Target,
        workspace: &Workspace<'_>,
        request: &Request,
    ) -> Result<Summary> {
        let (job, rows) = (self.job, self.scan.rows.clone());
        let (shard, shards) = job.shard.unwrap_or((0, 1));
        let bound = |shard: usize| (shard as u128 * rows.len() as u128 / shards as u128) as usize;
        let own = if job.decide_only { 0..0 } else { bound(shard)..bound(shard + 1) };
        let state = match workspace.join(request, job)? {
            Some(state) => state,
            None => workspace.publish(request, self.decide(request, own.clone())?)?,
        };
        let mut summary = summary(&state.record, target)?;
        if job.decide_only {
            return Ok(summary);
        }
        let voxel = job.voxel(self.scan).map(|metres| (metres * 1e15).round() / 1e9);
        let header = Header {
            shape: summary.shape,
            dtype: job.dtype,
            first: rows.start,
            voxel,
            units: job.units.name(),
            record: state.record,
        };
        let levels = Levels::new(job.dtype, summary.range);
        let preview = job.preview.as_ref().map(|_| Preview::new(header.shape));

        let store = Store {
            workspace,
            format: target.format,
            header: &header,
            levels: &levels,
            preview: preview.as_ref(),
        };
        summary.computed = self.fill(&store, own.clone(), summary.center)?;
        self.report.warn();
        levels.warn();

        // The last shard looks over the whole, and reads back what the preview needs of the others'.
        summary.complete = workspace.finish(&header.record_text(), |volume| {
            target.check_free(job)?;
            let sink = volume::open(volume, target.format, &header)?;
            for index in 0..header.shape[0] {
                if !own.contains(&index) && !sink.holds(index) {
                    let owner = (0..shards).find(|&shard| index < bound(shard + 1)).unwrap_or(0);
                    return Err(Error::file(
                        workspace.folder(),
                        format!("slice {index} has gone; run shard {owner} again with --resume"),
                    ));
                }
                if let Some(preview) = preview.as_ref().filter(|preview| preview.wants(index)) {
                    preview.add(index, &levels.decode(&sink.read(index)?));
                }
            }
            Ok(())
        })?;
        if let (Some(path), Some(preview), true) = (&job.preview, &preview, summary.complete) {
            preview.save(path, &header)?;
        }
        Ok(Summary { report: self.report, ..summary })
    }

    /// Computes what is missing of these slices, and returns how many that was.
    fn fill(&mut self, store: &Store<'_>, own: Range<usize>, center: f64) -> Result<usize> {
        let &Store { workspace, format, header, levels, preview } = store;
        let mut journal = workspace.journal()?;
        let sink = volume::open(&workspace.volume(), format, header)?;
        // The journal is only a claim: a slice counts if it reads back as it was written.
        let (claims, running) = (journal.entries()?, self.means.running);
        let is_done = |index: &usize| {
            let claim = claims.get(index).filter(|_| running.monitor.check().is_ok());
            claim.is_some_and(|&checksum| {
                sink.read(*index).is_ok_and(|slice| crc32fast::hash(&slice) == checksum)
            })
        };
        let missing: Vec<_> = running
            .pool
            .install(|| own.clone().into_par_iter().filter(|index| !is_done(index)).collect());
        running.monitor.check()?;
        if missing.len() < own.len() {
            log::info!("{} of {} slices are done already", own.len() - missing.len(), own.len());
        }
        let store = |index: usize, slice: &[f32]| {
            let bytes = levels.encode(slice);
            sink.write(index, &bytes)?;
            preview.iter().for_each(|preview| preview.add(index, slice));
            journal.add(index, crc32fast::hash(&bytes))
        };
        // With nothing stored yet, there is nothing to resume either.
        let computed = self.reconstruct(&missing, center, &store);
        if computed.is_err() && self.job.shard.is_none() && journal.is_empty() {
            drop((journal, sink));
            let _ = std::fs::remove_dir_all(workspace.folder());
            return computed.map(|()| 0);
        }
        computed?;
        running.clock.time("write", || sink.flush())?;
        Ok(missing.len())
    }

    fn source(&self) -> Result<Source> {
        let Running { clock, pool, .. } = self.means.running;
        clock.time("flats", || pool.install(|| Source::new(self.scan, self.job.zingers)))
    }

    /// Makes the pass over whole projections that these detector rows need first, if any.
    fn prepare(&mut self, source: Source, wanted: impl Iterator<Item = usize>) -> Result<Source> {
        let (margin, height) = (usize::from(self.job.zingers), self.scan.height());
        let mut rows: Vec<_> = wanted
            .flat_map(|row| row.saturating_sub(margin)..height.min(row + margin + 1))
            .collect();
        rows.sort_unstable();
        rows.dedup();
        let Some(paganin) = self.paganin.filter(|_| !rows.is_empty()) else {
            return source.decoded(rows, self.means);
        };
        let (source, report) = source.retrieved(rows, paganin, &(self.device)()?, self.means)?;
        self.report = report;
        Ok(source)
    }

    /// Settles the centre and the range, and returns the volume's record.
    fn decide(&mut self, request: &Request, own: Range<usize>) -> Result<Value> {
        let (job, scan, rows) = (self.job, self.scan, &self.scan.rows);
        // Wrong settings should not wait for the search.
        job.reconstruction(
            scan,
            job.center.unwrap_or(if job.half_acquisition { 2.5 * scan.bin[1] as f64 } else { 0.0 }),
        )?
        .stages()?;
        let sampled = if job.dtype != DataType::F32 && job.range.is_none() {
            rows.len().min(RANGE_SLICES)
        } else {
            0
        };
        let sampled: Vec<_> =
            (0..sampled).map(|k| rows.start + (2 * k + 1) * rows.len() / (2 * sampled)).collect();

        // Phase retrieval blurs what the search looks at, and decoding does not.
        let (raw, mut center) = (self.source()?, job.center);
        let search = |source: &Source, means| {
            let found = center::find(scan, source, means)?;
            log::info!(
                "the rotation axis is at column {} (confidence {:.2})",
                found.center,
                found.confidence
            );
            Ok::<_, Error>(found.center)
        };
        if center.is_none() && self.paganin.is_some() {
            center = Some(search(&raw, self.means)?);
        }
        let searched = if center.is_none() { center::rows(scan) } else { Vec::new() };
        let source = self.prepare(
            raw,
            own.map(|index| rows.start + index).chain(sampled.iter().copied()).chain(searched),
        )?;
        let center = center.map_or_else(|| search(&source, self.means), Ok)?;

        let settings = job.reconstruction(scan, center)?;
        let (_, [height, width]) = settings.stages()?;
        let range = if sampled.is_empty() {
            job.range
        } else {
            Some(self.range(&source, &sampled, center)?)
        };
        self.ready = Some(source);
        Ok(json!({
            "format": FORMAT,
            "software": concat!("backray ", env!("CARGO_PKG_VERSION")),
            "device": (self.device)()?.to_string(),
            "shape": [rows.len(), height, width],
            "voxel_size_m": job.voxel(scan),
            "units": job.units.name(),
            "center": center,
            "range": range,
            "parameters": request.parameters,
            "scan": scan.info(),
            "input_fingerprint": request.fingerprint,
        }))
    }

    /// The range of these rows' slices, with room for the rest.
    fn range(&self, source: &Source, rows: &[usize], center: f64) -> Result<[f64; 2]> {
        let (reconstructor, running) = (
            self.job.reconstruction(self.scan, center)?.bind(&(self.device)()?)?,
            self.means.running,
        );
        let ([angles, _, columns], memory) = (self.scan.shape(), self.means.memory - source.held);
        let (extremes, len) = (
            Mutex::new([f32::MAX, f32::MIN]),
            reconstructor.slice_shape().iter().product::<usize>(),
        );
        let note = |block: Block<'_>| {
            let extremes = &mut *extremes.lock().unwrap_or_else(PoisonError::into_inner);
            *extremes = block.values[..block.range.len() * len]
                .iter()
                .fold(*extremes, |[low, high], &value| [low.min(value), high.max(value)]);
            Ok(())
        };
        for rows in rows.chunks((memory / (32 * angles * columns)).max(1)) {
            let sinograms = running.pool.install(|| {
                rows.iter().map(|&row| source.clean_sinogram(row)).collect::<Result<Vec<_>>>()
            })?;
            let values = interleaved(&sinograms, columns);
            let frames = InMemory::new("projections", &values, [angles, rows.len(), columns])?;
            let input = Input { frames: &frames, calibration: &Calibration::Attenuation };
            let mut stream =
                running.pool.install(|| reconstructor.stream(input, rows.len(), memory / 4 * 3))?;
            stream.run(
                input,
                std::slice::from_ref(&(0..rows.len())),
                "finding the range",
                running,
                &note,
            )?;
        }
        let [low, high] =
            extremes.into_inner().unwrap_or_else(PoisonError::into_inner).map(f64::from);
        let room = if high > low { (high - low) / 20.0 } else { 1.0 };
        Ok([low - room, high + room])
    }

    /// Computes these slices, counted from the volume's first.
    fn reconstruct(
        &mut self,
        slices: &[usize],
        center: f64,
        store: &(dyn Fn(usize, &[f32]) -> Result<()> + Sync),
    ) -> Result<()> {
        if slices.is_empty() {
            return Ok(());
        }
        let (first, running) = (self.scan.rows.start, self.means.running);
        let source = match self.ready.take() {
            Some(source) => source,
            None => self.prepare(self.source()?, slices.iter().map(|index| first + index))?,
        };
        let settings = self.job.reconstruction(self.scan, center)?.zingers(source.zingers);
        let reconstructor = settings.prepare(&(self.device)()?)?;
        let plan =
            || reconstructor.stream(source.input(), slices.len(), self.means.memory - source.held);
        let mut stream = running.clock.time("plan", || running.pool.install(plan))?;
        log::debug!("slabs of {} rows", stream.block_len());

        let ranges: Vec<_> = slices
            .chunk_by(|a, b| a + 1 == *b)
            .map(|run| first + run[0]..first + run[0] + run.len())
            .collect();
        let deliver = |block: Block<'_>| {
            let slices = block
                .range
                .into_par_iter()
                .zip(block.values.par_chunks(block.shape[1] * block.shape[2]));
            slices.try_for_each(|(row, slice)| store(row - first, slice))
        };
        let report = stream.run(source.input(), &ranges, "reconstructing", running, &deliver)?;
        self.report.filled_pixels +=
            report.filled_pixels + source.left_out(slices.iter().map(|index| first + index));
        self.report.unfilled_pixels += report.unfilled_pixels;
        Ok(())
    }
}
