//! Lets one run at a time start, join or finish a volume.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use super::target::Target;
use crate::{Monitor, Result, disk};

/// A locked file beside the workspace, which is there only while someone has the turn.
pub(super) struct WorkspaceLock(Option<(File, PathBuf)>);

impl WorkspaceLock {
    /// Waits for it. Where there are no locks, or nothing can be written, everyone has it.
    pub(super) fn take(target: &Target, monitor: &Monitor) -> Result<Self> {
        let path = target.beside("partial.lock");
        // Each attempt that fails means that another run has had its turn.
        for _ in 0..1000 {
            let open = || File::options().write(true).create(true).truncate(false).open(&path);
            let Ok(file) = disk::patiently(open) else { break };
            while let Err(TryLockError::WouldBlock) = file.try_lock() {
                monitor.check()?;
                monitor.report("waiting for another run", 0, 1);
                std::thread::sleep(Duration::from_millis(10));
            }
            if file.metadata().is_ok_and(|file| file.len() == 0) {
                return Ok(Self(Some((file, path))));
            }
        }
        Ok(Self(None))
    }
}

impl Drop for WorkspaceLock {
    fn drop(&mut self) {
        // The mark tells those who wait on this file that its name has gone.
        if let Some((file, path)) = &mut self.0
            && fs::remove_file(path).is_ok()
        {
            let _ = file.write_all(b"\n");
        }
    }
}
