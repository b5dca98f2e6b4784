//! Reads a buffer back without blocking the caller's thread.

use bytemuck::Pod;
use futures_channel::oneshot;
use wgpu::{Buffer, BufferUsages, MapMode};

use super::Gpu;
use super::guard::{CAN_BLOCK, poll};
use crate::{Error, Result};

impl Gpu {
    pub(crate) async fn fetch<T: Pod>(&self, buffer: &Buffer) -> Result<Vec<T>> {
        let staging =
            self.buffer(buffer.size(), BufferUsages::MAP_READ | BufferUsages::COPY_DST)?;
        let (sender, mapped) = oneshot::channel();
        let submission_index = self.guard(|| {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            encoder.copy_buffer_to_buffer(buffer, 0, &staging, 0, buffer.size());
            let index = self.queue.submit([encoder.finish()]);
            staging.map_async(MapMode::Read, .., move |result| drop(sender.send(result)));
            Ok(index)
        })?;
        // Outside a browser, nothing is mapped until some thread polls the device.
        if CAN_BLOCK {
            let (device, (sender, polled)) = (self.device.clone(), oneshot::channel());
            let wait = wgpu::PollType::Wait { submission_index, timeout: None };
            let waiter = move || drop(sender.send(poll(&device, wait)));
            std::thread::Builder::new().spawn(waiter).map_err(Error::gpu)?;
            polled.await.map_err(Error::gpu)??;
        }
        let mapped = mapped.await;
        self.pending_errors.settle().await?;
        if !matches!(mapped, Ok(Ok(()))) {
            return Err(Error::gpu("the device was lost"));
        }
        Ok(bytemuck::pod_collect_to_vec(&staging.get_mapped_range(..).map_err(Error::gpu)?))
    }
}
