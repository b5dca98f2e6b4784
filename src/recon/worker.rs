use std::sync::{Arc, Mutex};

use wgpu::Buffer;

use super::Resources;
use super::passes::Extent;
use super::reader::Reader;
use super::report::Tally;
use crate::Result;
use crate::frames::Frames;
use crate::gpu::Batch;

/// Records a block's way into a pass's first buffer, or out of its last.
pub(super) type Transfer<'a> = &'a (dyn Fn(&mut Batch<'_>, &Buffer) -> Result<()> + Sync);

/// One block for a worker to do.
#[derive(Clone, Copy)]
pub(super) struct Assignment<'a> {
    pub(super) frames: &'a dyn Frames,
    pub(super) extent: &'a Extent,
    pub(super) tally: &'a Tally,
    pub(super) resources: Resources<'a>,

    /// Takes the result, or a part of a sum with the number of slices before that.
    pub(super) deliver: &'a (dyn Fn(usize, &[f32]) -> Result<()> + Sync),
    /// Takes the result on its GPU, in the place of `deliver`.
    pub(super) keep: Option<Transfer<'a>>,
}

impl Assignment<'_> {
    pub(super) fn reader(&self) -> Reader<'_> {
        Reader { frames: self.frames, angles: &self.extent.angles, rows: &self.extent.rows[0] }
    }
}

/// What one thread needs to take a block through a pass.
pub(super) trait Worker: Send {
    fn process(&mut self, assignment: &Assignment<'_>) -> Result<()>;

    /// What it holds while it sums a slab. Those that share one take turns, so that one writes its
    /// slab while the other keeps the device busy.
    fn turn(&self) -> Arc<Mutex<()>> {
        Arc::default()
    }
}
