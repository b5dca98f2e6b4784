//! Errors that come after the call which caused them, as a browser's do.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use futures_util::FutureExt;
use futures_util::future::Shared;

use crate::{Error, Result};

/// What an error scope will report.
pub(super) type Verdict = Pin<Box<dyn Future<Output = Option<Failure>> + Send>>;

#[derive(Clone)]
pub(super) enum Failure {
    OutOfMemory,
    Other(String),
}

impl From<wgpu::Error> for Failure {
    fn from(error: wgpu::Error) -> Self {
        match error {
            wgpu::Error::OutOfMemory { .. } => Self::OutOfMemory,
            error => Self::Other(error.to_string()),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::OutOfMemory => Self::OutOfMemory,
            Failure::Other(reason) => Self::gpu(reason),
        }
    }
}

/// The verdicts that are not known to be good, oldest first. A bad one stays for ever, since
/// nothing tells which buffers and plans it has spoilt.
#[derive(Default)]
pub(super) struct PendingErrors(Mutex<VecDeque<Shared<Verdict>>>);

impl PendingErrors {
    /// The verdict, if it is there already. If not, it is kept for [`PendingErrors::settle`].
    pub(super) fn now_or_later(&self, mut verdict: Verdict) -> Result<()> {
        match verdict.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(failure) => failure.map_or(Ok(()), |failure| Err(failure.into())),
            Poll::Pending => {
                self.open().push_back(verdict.shared());
                Ok(())
            }
        }
    }

    /// Waits for every verdict so far.
    pub(super) async fn settle(&self) -> Result<()> {
        let open = self.open().clone();
        for verdict in open {
            if let Some(failure) = verdict.await {
                return Err(failure.into());
            }
        }
        Ok(())
    }

    fn open(&self) -> MutexGuard<'_, VecDeque<Shared<Verdict>>> {
        let mut open = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_good =
            |verdict: &Shared<Verdict>| matches!(verdict.clone().now_or_never(), Some(None));
        while open.front().is_some_and(is_good) {
            open.pop_front();
        }
        open
    }
}
