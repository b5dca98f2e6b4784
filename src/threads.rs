//! The library's one pool of threads.
//!
//! Rayon's global pool will not do: the caller may be holding all of its threads, and a forked
//! process inherits it without them.

use std::sync::OnceLock;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

/// A process's pool, and that of the process which was forked from it.
struct Generation {
    process: u32,
    pool: ThreadPool,
    next: OnceLock<Box<Self>>,
}

/// Does `work` on the pool. It must not wait for a run on a device, which needs the pool too.
pub fn on_pool<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    static FIRST: OnceLock<Box<Generation>> = OnceLock::new();
    let (process, mut slot) = (std::process::id(), &FIRST);
    loop {
        match slot.get() {
            Some(own) if own.process == process => return own.pool.install(work),
            Some(ancestor) => slot = &ancestor.next,
            None => {
                let pool = ThreadPoolBuilder::new().thread_name(|k| format!("backray-{k}")).build();
                let pool = pool
                    .map_err(|why| Error::Parameter(format!("threads cannot be started: {why}")))?;
                let _ = slot.set(Box::new(Generation { process, pool, next: OnceLock::new() }));
            }
        }
    }
}
