//! The scans that a job is made from: one, or the parts of a stack or a mosaic.

use std::path::PathBuf;

use super::setup::{Setup, admit};
use crate::io::{Scan, stacked_parts};
use crate::settings::names::{NAME, name};
use crate::settings::{ScanOptions, Settings};
use crate::{Error, Monitor, Notice, Result};

/// The most scans that are joined.
const MOST_PARTS: usize = 256;

/// A scan that is still to be surveyed.
pub(super) struct Input {
    /// Those that open it.
    pub(super) settings: Settings,
    pub(super) scan: Scan,
    pub(super) name: String,
}

impl Input {
    pub(super) fn all(job: &Settings) -> Result<Vec<Self>> {
        job.check()?;
        let mut paths = Vec::new();
        for input in [&job.scan.input].into_iter().chain(&job.later_inputs) {
            // A description among several inputs stands for its own part.
            let is_alone =
                job.scan.data.is_some() || !job.later_inputs.is_empty() && !input.is_dir();
            let parts = if is_alone { Vec::new() } else { stacked_parts(input)? };
            paths.extend(if parts.is_empty() { vec![input.clone()] } else { parts });
        }
        if paths.len() > MOST_PARTS {
            return Err(Error::Parameter(format!(
                "`stitch` takes at most {MOST_PARTS} parts, not {}",
                paths.len()
            )));
        }
        let mut inputs = Vec::new();
        for path in &paths {
            let mut settings =
                if paths.len() > 1 { of_part(job, path.clone()) } else { job.clone() };
            if job.stitch {
                fill_in_name(&mut settings.scan);
            }
            let whole = Self::new(settings, name(path))?;
            match whole.scan.shared_columns.filter(|_| job.scan.columns.is_none()) {
                Some(shared) => inputs.extend(whole.halves(shared)?),
                None => inputs.push(whole),
            }
        }
        if let Some(input) = inputs
            .iter()
            .find(|input| inputs.len() > 1 && (input.scan.has_table() || input.scan.is_helix()))
        {
            return Err(Error::Parameter(format!(
                "`stitch` joins circular scans, and {} is a helix or has a table of views",
                input.name
            )));
        }
        Ok(inputs)
    }

    fn new(settings: Settings, name: String) -> Result<Self> {
        Ok(Self { scan: settings.describe_job()?, settings, name })
    }

    /// The two camera positions that each of its images holds.
    fn halves(&self, shared: usize) -> Result<[Self; 2]> {
        let width = self.scan.info().shape[2] / 2;
        let half = |index: usize, side: &str| {
            let mut settings = of_part(&self.settings, self.settings.scan.input.clone());
            settings.scan.columns = Some(index * width..(index + 1) * width);
            let mut half = Self::new(settings, format!("{} ({side})", self.name))?;
            let first = (index * width.saturating_sub(shared)) as f64;
            half.scan.place[0] = half.scan.info().geometry.pixel_size.map(|pixel| first * pixel);
            Ok::<_, Error>(half)
        };
        Ok([half(0, "left")?, half(1, "right")?])
    }

    /// Tells what was assumed of it, and refuses it if it lacks something.
    pub(super) fn admit(&self, is_part: bool, monitor: &Monitor) -> Result<()> {
        if !is_part {
            return admit(&self.scan, monitor);
        }
        let assumptions = self.scan.info().assumptions.iter();
        assumptions.for_each(|text| monitor.tell(Notice::warning(text).of_part(&self.name)));
        self.scan.check_complete().map_err(|error| of_part_named(error, &self.name))
    }
}

/// An error that says which part it is about, unless it names a file or a setting.
pub(super) fn of_part_named(error: Error, name: &str) -> Error {
    match error {
        Error::Data(text) => Error::Data(format!("{name}: {text}")),
        Error::Shape(text) => Error::Shape(format!("{name}: {text}")),
        error => error,
    }
}

/// The job's settings for one part, without what counts the whole volume's voxels.
fn of_part(job: &Settings, input: PathBuf) -> Settings {
    let scan = ScanOptions { input, is_part: true, rows: None, ..job.scan.clone() };
    Settings { scan, roi: None, scale: None, ..job.clone() }
}

fn fill_in_name(options: &mut ScanOptions) {
    let ScanOptions {
        input,
        data,
        flats,
        darks,
        keys,
        angles,
        shifts,
        later_flats,
        later_darks,
        ..
    } = options;
    let sources = [data, flats, darks, keys, angles, shifts].into_iter().flatten();
    sources
        .chain(later_flats)
        .chain(later_darks)
        .for_each(|source| *source = source.replace(NAME, &name(input)));
}

impl Settings {
    /// How many slices the job is for. Of several parts, it counts only the first one's.
    #[doc(hidden)]
    pub fn count_slices(&self) -> Result<usize> {
        let Input { settings, scan, .. } = &Input::all(self)?[0];
        scan.check_complete()?;
        let asked = self.scan.rows.as_ref().map_or(usize::MAX, |rows| rows.len());
        Ok(Setup::new(settings, scan)?.slices.len().min(asked))
    }
}
