//! Writes a file on a RAM disk through a map, since Linux lets only one thread write to it at a time.
//!
//! No other file is mapped: a map turns a failing drive or server into a crash.

use std::fs::File;
use std::io;
use std::ops::Range;

use memmap2::{Advice, MmapOptions, MmapRaw, UncheckedAdvice};
use nix::fcntl::{FallocateFlags, fallocate};
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};
use nix::sys::statfs::{TMPFS_MAGIC, fstatfs};

pub(crate) struct Mapped {
    file: File,
    map: MmapRaw,
}

impl Mapped {
    /// `None` where the file should be written in the plain way. `len` is what it will grow to.
    pub(crate) fn new(file: &File, len: u64) -> Option<Self> {
        // A map would take its whole length out of a limited address space.
        let is_free = getrlimit(Resource::RLIMIT_AS).ok()?.0 == RLIM_INFINITY;
        (is_free && fstatfs(file).ok()?.filesystem_type() == TMPFS_MAGIC).then_some(())?;
        let map = MmapOptions::new().len(len.try_into().ok()?).map_raw(file).ok()?;
        Some(Self { file: file.try_clone().ok()?, map })
    }

    /// Reserves these bytes, so that a full disk is an error, and lets `fill` write them. No two
    /// threads may ask for the same bytes at once.
    pub(crate) fn write(&self, bytes: Range<u64>, fill: impl FnOnce(&mut [u8])) -> io::Result<()> {
        let (at, len) = (bytes.start as usize, (bytes.end - bytes.start) as usize);
        if at + len > self.map.len() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        fallocate(&self.file, FallocateFlags::empty(), at as _, len as _)?;
        // One call in place of a fault for each page, where the kernel knows it.
        let _ = self.map.advise_range(Advice::PopulateWrite, at, len);
        // SAFETY: the bytes lie within the map and within the file, and are this thread's alone.
        fill(unsafe { std::slice::from_raw_parts_mut(self.map.as_mut_ptr().add(at), len) });
        // SAFETY: the pages of a shared map keep their content. They only stop counting as ours.
        unsafe { self.map.unchecked_advise_range(UncheckedAdvice::DontNeed, at, len) }
    }
}
