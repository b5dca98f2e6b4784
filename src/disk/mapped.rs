//! Writes a file on a RAM disk through a map, since Linux lets only one thread write to it at a time.
//!
//! No other file is mapped: a map turns a failing drive or server into a crash.

use std::ffi::c_void;
use std::fs::File;
use std::io;
use std::num::NonZero;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};

use nix::fcntl::{FallocateFlags, fallocate};
use nix::libc::{MADV_DONTNEED, MADV_POPULATE_WRITE, c_int, madvise};
use nix::sys::mman::{MapFlags, ProtFlags, mmap, mmap_anonymous, munmap};
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};
use nix::sys::statfs::{TMPFS_MAGIC, fstatfs};

/// A huge page, and a multiple of any small one.
const HUGE: usize = 2 << 20;
/// From Linux 6.1 on. Not every C library names it.
const MADV_COLLAPSE: c_int = 25;
/// After this many refusals in a row, no more huge pages are asked for.
const MOST_REFUSALS: usize = 32;

pub(crate) struct Mapped {
    file: File,
    /// Address space, with the file at its first multiple of [`HUGE`].
    space: NonNull<c_void>,
    len: usize,
    refusals: AtomicUsize,
}

// SAFETY: it owns the address space, and `write` gives each thread bytes of its own.
unsafe impl Send for Mapped {}
// SAFETY: as above.
unsafe impl Sync for Mapped {}

impl Mapped {
    /// `None` where the file should be written in the plain way. `len` is what it will grow to.
    pub(crate) fn new(file: &File, len: u64) -> Option<Self> {
        // A map would take its whole length out of a limited address space.
        let is_free = getrlimit(Resource::RLIMIT_AS).ok()?.0 == RLIM_INFINITY;
        (is_free && fstatfs(file).ok()?.filesystem_type() == TMPFS_MAGIC).then_some(())?;
        let (file, len) = (file.try_clone().ok()?, NonZero::new(usize::try_from(len).ok()?)?);
        let whole = len.checked_add(HUGE)?;
        // SAFETY: the kernel chooses an address that is free.
        let space =
            unsafe { mmap_anonymous(None, whole, ProtFlags::PROT_NONE, MapFlags::MAP_PRIVATE) };
        let own = Self { file, space: space.ok()?, len: len.get(), refusals: AtomicUsize::new(0) };
        let (start, access) =
            (NonZero::new(own.address(0).addr()), ProtFlags::PROT_READ | ProtFlags::PROT_WRITE);
        // SAFETY: it replaces only a part of that space.
        unsafe {
            mmap(start, len, access, MapFlags::MAP_SHARED | MapFlags::MAP_FIXED, &own.file, 0)
        }
        .ok()?;
        Some(own)
    }

    fn address(&self, at: usize) -> *mut c_void {
        self.space.as_ptr().map_addr(|space| space.next_multiple_of(HUGE) + at)
    }

    /// Advises on some of the file's bytes, and returns whether that was heeded.
    fn advise(&self, bytes: Range<usize>, advice: c_int) -> bool {
        // No small page is larger.
        let start = bytes.start / (64 << 10) * (64 << 10);
        // SAFETY: they lie within the map, and no advice that is given changes a shared page's content.
        unsafe { madvise(self.address(start), bytes.end - start, advice) == 0 }
    }

    fn reserve(&self, bytes: Range<usize>) -> io::Result<()> {
        Ok(fallocate(&self.file, FallocateFlags::empty(), bytes.start as _, bytes.len() as _)?)
    }

    /// Asks for these bytes to be in huge pages. A file takes its small ones one at a time, at a
    /// sixth of the speed of memory.
    fn enlarge(&self, bytes: Range<usize>) {
        for page in bytes.start / HUGE..bytes.end.div_ceil(HUGE).min(self.len / HUGE) {
            if self.refusals.load(Ordering::Relaxed) >= MOST_REFUSALS {
                return;
            }
            // A huge page is made only within the file, and around a small one.
            let end = (page + 1) * HUGE;
            let is_made =
                self.reserve(end - 1..end).is_ok() && self.advise(end - HUGE..end, MADV_COLLAPSE);
            if is_made {
                self.refusals.store(0, Ordering::Relaxed);
            } else {
                self.refusals.fetch_add(1, Ordering::Relaxed);
            }
        }
    }

    /// Reserves these bytes, so that a full disk is an error, and lets `fill` write them. No two
    /// threads may ask for the same bytes at once.
    pub(crate) fn write(&self, bytes: Range<u64>, fill: impl FnOnce(&mut [u8])) -> io::Result<()> {
        if bytes.end > self.len as u64 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let bytes = bytes.start as usize..bytes.end as usize;
        if bytes.len() >= HUGE / 2 {
            self.enlarge(bytes.clone());
        }
        self.reserve(bytes.clone())?;
        // One call in place of a fault for each page, where the kernel knows it.
        self.advise(bytes.clone(), MADV_POPULATE_WRITE);
        // SAFETY: the bytes lie within the map and within the file, and are this thread's alone.
        fill(unsafe {
            std::slice::from_raw_parts_mut(self.address(bytes.start).cast(), bytes.len())
        });
        // The pages keep their content. They only stop counting as ours.
        self.advise(bytes, MADV_DONTNEED);
        Ok(())
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        // SAFETY: it is the space that `new` took, and nothing borrows from it.
        let _ = unsafe { munmap(self.space, self.len + HUGE) };
    }
}
