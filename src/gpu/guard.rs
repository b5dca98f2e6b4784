//! Calls into wgpu, with its errors and panics turned into ours.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use wgpu::{Buffer, Device, ErrorFilter, MapMode};

use crate::{Error, Result};

/// Runs `work`, and returns what wgpu reports meanwhile instead of letting it panic.
pub(super) fn guard<T>(device: &Device, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let scopes = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory]
        .map(|filter| device.push_error_scope(filter));
    let result = work();
    let errors: Vec<_> =
        scopes.into_iter().rev().filter_map(|s| pollster::block_on(s.pop())).collect();
    match errors.first() {
        None => result,
        Some(wgpu::Error::OutOfMemory { .. }) => Err(Error::OutOfMemory),
        Some(error) => Err(Error::gpu(error)),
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
