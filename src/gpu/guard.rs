//! Calls into wgpu, with its errors and panics turned into ours.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use futures_util::FutureExt;
use wgpu::{Buffer, Device, ErrorFilter, MapMode};

use super::pending::PendingErrors;
use crate::{Error, Result};

/// A browser's thread cannot wait: its GPU answers only once the thread has returned.
pub(super) const CAN_BLOCK: bool = !cfg!(target_arch = "wasm32");

/// Refuses a call that waits, where it would hang.
pub(super) fn check_can_block(instead: &str) -> Result<()> {
    if CAN_BLOCK {
        return Ok(());
    }
    Err(Error::MissingFeature(format!("a browser cannot wait for its GPU; {instead}")))
}

/// Runs `work`, and returns what wgpu reports meanwhile instead of letting it panic. What a
/// browser reports afterwards goes to `pending_errors`.
pub(super) fn guard<T>(
    device: &Device,
    pending_errors: &PendingErrors,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let scopes = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory]
        .map(|filter| device.push_error_scope(filter));
    let result = work();
    let verdict = |scope: wgpu::ErrorScopeGuard| {
        pending_errors.now_or_later(Box::pin(scope.pop().map(|error| error.map(Into::into))))
    };
    scopes.into_iter().rev().map(verdict).fold(Ok(()), Result::and).and(result)
}

/// Maps a whole buffer. It waits for the work that uses the buffer, and for no other thread's.
pub(crate) fn map(device: &Device, buffer: &Buffer, mode: MapMode) -> Result<()> {
    let (sender, mapped) = mpsc::channel();
    guard(device, &PendingErrors::default(), || {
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
