//! Only Linux has the RAM disks that are written through a map.

use std::fs::File;
use std::io;
use std::ops::Range;

pub(crate) enum Mapped {}

impl Mapped {
    pub(crate) fn new(_: &File, _: u64) -> Option<Self> {
        None
    }

    pub(crate) fn write(&self, _: Range<u64>, _: impl FnOnce(&mut [u8])) -> io::Result<()> {
        match *self {}
    }
}
