//! Buffers, and transfers to and from them.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use bytemuck::Pod;
use wgpu::{Buffer, BufferUsages, Device, MapMode};

use super::Gpu;
use super::device::guard;
use crate::{Error, Result};

pub(super) const STORAGE: BufferUsages =
    BufferUsages::STORAGE.union(BufferUsages::COPY_SRC).union(BufferUsages::COPY_DST);

pub(super) fn create(
    device: &Device,
    bytes: u64,
    usage: BufferUsages,
    mapped: bool,
) -> Result<Buffer> {
    Error::check_limit("bytes in one buffer", bytes, device.limits().max_buffer_size)?;
    let size = bytes.max(4).next_multiple_of(4);
    let descriptor =
        wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: mapped };
    guard(device, || Ok(device.create_buffer(&descriptor)))
}

pub(super) fn filled(device: &Device, bytes: &[u8], usage: BufferUsages) -> Result<Buffer> {
    let buffer = create(device, bytes.len() as u64, usage, true)?;
    guard(device, || {
        let mut view = buffer.get_mapped_range_mut(..).map_err(Error::gpu)?;
        view.slice(..bytes.len()).copy_from_slice(bytes);
        drop(view);
        buffer.unmap();
        Ok(())
    })?;
    Ok(buffer)
}

impl Gpu {
    pub(crate) fn upload<T: Pod>(&self, data: &[T]) -> Result<Buffer> {
        filled(&self.device, bytemuck::cast_slice(data), STORAGE)
    }

    pub(crate) fn download<T: Pod>(&self, buffer: &Buffer) -> Result<Vec<T>> {
        self.read_back(buffer, bytemuck::pod_collect_to_vec)
    }

    pub(crate) fn read_back<T>(&self, buffer: &Buffer, take: impl FnOnce(&[u8]) -> T) -> Result<T> {
        let staging =
            self.buffer(buffer.size(), BufferUsages::MAP_READ | BufferUsages::COPY_DST)?;
        self.run(|batch| {
            batch.encoder().copy_buffer_to_buffer(buffer, 0, &staging, 0, buffer.size());
            Ok(())
        })?;
        map(&self.device, &staging, MapMode::Read)?;
        Ok(take(&staging.get_mapped_range(..).map_err(Error::gpu)?))
    }
}

/// Maps a whole buffer. It waits for the work that uses the buffer, and for no other thread's.
pub(crate) fn map(device: &Device, buffer: &Buffer, mode: MapMode) -> Result<()> {
    let (sender, mapped) = mpsc::channel();
    guard(device, || {
        buffer.map_async(mode, .., move |result| drop(sender.send(result)));
        loop {
            poll(device, wgpu::PollType::Poll)?;
            match mapped.recv_timeout(Duration::from_micros(200)) {
                Ok(Ok(())) => return Ok(()),
                Err(RecvTimeoutError::Timeout) => {}
                _ => return Err(Error::gpu("the device was lost")),
            }
        }
    })
}

/// wgpu reports a device that is lost during a poll by panicking.
pub(super) fn poll(device: &Device, how: wgpu::PollType) -> Result<()> {
    let polled = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| device.poll(how)));
    polled.map_err(|_| Error::gpu("the device was lost"))?.map_err(Error::gpu)?;
    Ok(())
}
