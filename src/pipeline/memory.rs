//! How much memory there is.

use std::path::Path;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::Monitor;
use crate::recon::{Clock, Resources};

/// What a machine that will not tell is taken to have.
const UNKNOWN: u64 = 4 << 30;

/// The machine's bytes, or fewer if this process's control group allows fewer.
pub(crate) fn machine_memory() -> usize {
    let Ok(mut system) = System::new() else { return UNKNOWN as usize };
    system.refresh_memory();
    let own = sysinfo::get_current_pid().ok().and_then(|pid| {
        system.refresh_processes_specifics(
            ProcessesToUpdate::Some(&[pid]),
            false,
            ProcessRefreshKind::nothing(),
        );
        system.process(pid)?.cgroup_limits()
    });
    let limits =
        [own, system.cgroup_limits()].into_iter().flatten().map(|limits| limits.total_memory);
    limits.chain([system.total_memory()]).filter(|&bytes| bytes > 0).min().unwrap_or(UNKNOWN)
        as usize
}

pub(super) fn default_budget() -> usize {
    machine_memory() / 4
}

impl<'a> Resources<'a> {
    /// For work on files that has no setting for its budget.
    pub(super) fn usual(monitor: &'a Monitor, clock: &'a Clock, folder: &'a Path) -> Self {
        Self { memory: default_budget(), folder: Some(folder), ..Self::unbounded(monitor, clock) }
    }
}
