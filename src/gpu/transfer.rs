//! Moves large arrays to and from a buffer in pieces, so that little memory is pinned at a time.

use wgpu::{Buffer, BufferUsages, MapMode};

use super::Gpu;
use super::guard::map;
use crate::{Error, Monitor, Result};

/// The values in a piece.
const PIECE: usize = 8 << 20;

impl Gpu {
    /// Maps a buffer for the length of `work`.
    pub(crate) fn mapped<T>(
        &self,
        buffer: &Buffer,
        mode: MapMode,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        map(&self.device, buffer, mode)?;
        self.guard(|| {
            let result = work();
            buffer.unmap();
            result
        })
    }

    /// Gives `work` the bytes of a buffer that the host can read.
    pub(crate) fn viewing<T>(
        &self,
        buffer: &Buffer,
        work: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<T> {
        self.mapped(buffer, MapMode::Read, || {
            work(&buffer.get_mapped_range(..).map_err(Error::gpu)?)
        })
    }

    /// Fills a buffer from its value `first` on.
    pub(crate) fn write(
        &self,
        buffer: &Buffer,
        first: usize,
        values: &[f32],
        monitor: &Monitor,
    ) -> Result<()> {
        for (piece, first) in values.chunks(PIECE).zip((first..).step_by(PIECE)) {
            monitor.check()?;
            self.run(|_| {
                self.queue.write_buffer(buffer, 4 * first as u64, bytemuck::cast_slice(piece));
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Copies a buffer's values from `first` on.
    pub(crate) fn read(
        &self,
        buffer: &Buffer,
        first: usize,
        out: &mut [f32],
        monitor: &Monitor,
    ) -> Result<()> {
        let readable = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
        let staging = self.buffer(4 * out.len().min(PIECE) as u64, readable)?;
        for (piece, first) in out.chunks_mut(PIECE).zip((first..).step_by(PIECE)) {
            monitor.check()?;
            let bytes: &mut [u8] = bytemuck::cast_slice_mut(piece);
            self.run(|batch| {
                batch.encoder().copy_buffer_to_buffer(
                    buffer,
                    4 * first as u64,
                    &staging,
                    0,
                    bytes.len() as u64,
                );
                Ok(())
            })?;
            map(&self.device, &staging, MapMode::Read)?;
            bytes
                .copy_from_slice(&staging.get_mapped_range(..).map_err(Error::gpu)?[..bytes.len()]);
            staging.unmap();
        }
        Ok(())
    }
}
