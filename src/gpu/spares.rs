//! Buffers that the host can map, kept from one pass to the next, since pinning memory is slow.

use std::sync::{Arc, MutexGuard, PoisonError};

use wgpu::{Buffer, BufferUsages};

use super::Gpu;
use crate::Result;

/// While it lives, a GPU keeps the buffers that are handed back.
pub(crate) struct Keeping(Arc<Gpu>);

impl Keeping {
    pub(crate) fn new(gpu: &Arc<Gpu>) -> Self {
        gpu.spares().get_or_insert_default();
        Self(gpu.clone())
    }
}

impl Drop for Keeping {
    fn drop(&mut self) {
        *self.0.spares() = None;
    }
}

impl Gpu {
    fn spares(&self) -> MutexGuard<'_, Option<Vec<Buffer>>> {
        self.spares.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A spare buffer, with whatever it holds. A new one takes the place of a spare of another size.
    pub(crate) fn spare(&self, bytes: u64, usage: BufferUsages) -> Result<Buffer> {
        let fits = |buffer: &Buffer| buffer.size() == bytes.next_multiple_of(4);
        let taken = self.spares().as_mut().and_then(|spares| {
            let alike = (0..spares.len()).filter(|&index| spares[index].usage() == usage);
            alike.max_by_key(|&index| fits(&spares[index])).map(|index| spares.swap_remove(index))
        });
        taken.filter(fits).map_or_else(|| self.buffer(bytes, usage), Ok)
    }

    pub(crate) fn hand_back(&self, buffer: Buffer) {
        if let Some(spares) = &mut *self.spares() {
            spares.push(buffer);
        }
    }
}
