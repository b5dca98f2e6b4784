//! The pictures of the scan itself.

use super::Live;
use super::opened::Opened;
use crate::Result;
use crate::io::picture::Panel;
use crate::io::stored_frames;
use crate::settings::Settings;

impl Live {
    /// A projection as attenuation, and how many there are. Until the scan opens, it is a frame as
    /// it is stored.
    pub(crate) fn projection(&self, settings: &Settings, index: usize) -> Result<(Panel, usize)> {
        let frames = match &self.opened {
            Some(opened) => opened.attenuation.on_host(),
            None => settings
                .describe_job()
                .map(|scan| scan.projections.frames)
                .or_else(|_| stored_frames(&settings.scan.input))?,
        };
        let [count, rows, width] = frames.shape();
        let index = index.min(count - 1);
        Ok((Panel { width, values: frames.read_f32(index..index + 1, 0..rows)? }, count))
    }

    /// One of the corrected rows that a slice was made from, if it is the last one.
    pub(crate) fn sinogram(&self, slice: usize) -> Result<Option<Panel>> {
        let holding = self.opened.as_ref().filter(|opened| opened.shown.0 == slice);
        let Some((row, frames)) =
            holding.and_then(|Opened { shown: (_, row), executor, .. }| {
                Some((*row, executor.holding(*row)?))
            })
        else {
            return Ok(None);
        };
        let [count, _, width] = frames.shape();
        Ok(Some(Panel { width, values: frames.read_f32(0..count, row..row + 1)? }))
    }

    /// Its first flat, if it has any.
    pub(crate) fn flat(&self) -> Result<Option<Panel>> {
        let Some((scan, (_, flats))) =
            self.scan().and_then(|scan| Some((scan, scan.flats.first()?)))
        else {
            return Ok(None);
        };
        let ([_, rows, width], kept) = (flats.frames.shape(), scan.as_read(&scan.columns));
        let whole = flats.frames.read_f32(0..1, 0..rows)?;
        let values = whole.chunks(width).flat_map(|line| &line[kept.clone()]).copied().collect();
        Ok(Some(Panel { width: kept.len(), values }))
    }
}
