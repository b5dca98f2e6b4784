//! Memory that is asked for in ways that can fail, and that is given back once it is free.

use std::sync::atomic::{AtomicBool, Ordering};

use bytemuck::{Pod, Zeroable};

use crate::{Error, Result};

/// Address space for what is not planned: threads' stacks and heaps, and small allocations.
const MARGIN: usize = 160 << 20;

/// `vec![0; len]`, with an error in place of an abort.
pub(crate) fn zeros<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    let bytes = (len as u64).saturating_mul(size_of::<T>() as u64);
    bytemuck::try_zeroed_vec(len).map_err(|()| Error::Allocation { bytes })
}

/// [`zeros`] that will all be written. Where it can, it takes huge pages, which are many
/// times quicker to get and to give back.
pub(crate) fn huge_zeros<T: Pod>(len: usize) -> Result<Vec<T>> {
    let values: Vec<T> = zeros(len)?;
    #[cfg(target_os = "linux")]
    {
        const HUGE: usize = 2 << 20;
        let (bytes, len) = (bytemuck::cast_slice::<T, u8>(&values), size_of_val(&values[..]));
        let skipped = bytes.as_ptr().align_offset(HUGE).min(len);
        let whole = &bytes[skipped..][..(len - skipped) / HUGE * HUGE];
        // SAFETY: the pages are this vector's, and the advice leaves their content as it is.
        unsafe { nix::libc::madvise(whole.as_ptr() as _, whole.len(), nix::libc::MADV_HUGEPAGE) };
    }
    Ok(values)
}

/// Asks for this much and gives it back untouched. Libraries abort when an allocation fails, so
/// this is how to learn of it beforehand.
pub(crate) fn check(bytes: usize) -> Result<()> {
    let mut trial = Vec::<u8>::new();
    let reserved = trial.try_reserve_exact(bytes.saturating_add(MARGIN));
    std::hint::black_box(&trial);
    reserved.map_err(|_| Error::Allocation { bytes: bytes.max(MARGIN) as u64 })
}

/// The most that can be had from `wanted` down to `least`, to a factor of two.
pub(crate) fn obtainable(mut wanted: usize, least: usize) -> Result<usize> {
    loop {
        match check(wanted) {
            Err(_) if wanted > least => wanted = least.max(wanted / 2),
            checked => return checked.map(|()| wanted),
        }
    }
}

/// While it lives, freed buffers go back to the system if the budget is small. glibc would keep up
/// to 64 MiB of them for each thread. A large budget has that from the start, which spares page faults.
///
/// glibc has no way back to its own limits, so only the command's process is tuned, and no host's.
pub(crate) struct MallocTrimGuard(bool);

static OWNS_PROCESS: AtomicBool = AtomicBool::new(false);

/// Says that the process is the command's own.
pub(crate) fn claim_process() {
    OWNS_PROCESS.store(true, Ordering::Relaxed);
}

impl MallocTrimGuard {
    /// What glibc's own limit grows to.
    const LARGEST_KEPT: usize = 32 << 20;

    pub(crate) fn new(budget: usize, threads: usize) -> Self {
        if !OWNS_PROCESS.load(Ordering::Relaxed) {
            return Self(false);
        }
        let is_needed = budget / threads < 8 * Self::LARGEST_KEPT;
        let little = (budget / threads / 64).max(128 << 10);
        keep_at_most(if is_needed { little } else { Self::LARGEST_KEPT });
        Self(is_needed)
    }
}

impl Drop for MallocTrimGuard {
    fn drop(&mut self) {
        if self.0 {
            keep_at_most(Self::LARGEST_KEPT);
        }
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn keep_at_most(bytes: usize) {
    use nix::libc::{M_MMAP_THRESHOLD, M_TRIM_THRESHOLD, mallopt};

    for (limit, bytes) in [(M_MMAP_THRESHOLD, bytes), (M_TRIM_THRESHOLD, 2 * bytes)] {
        // SAFETY: it takes no pointer, and sets a number under the heap's own lock.
        unsafe { mallopt(limit, bytes as i32) };
    }
}

/// Other allocators give large buffers back by themselves.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn keep_at_most(_: usize) {}
