//! Runs dispatches in short submissions, and confirms that they ran.

use std::sync::PoisonError;
use std::time::Instant;

use bytemuck::Pod;
use wgpu::{Buffer, BufferUsages, CommandEncoder, ComputePass, MapMode};

use super::guard::{check_can_block, map, poll};
use super::pace::next_budget;
use super::span::RECEIPT_PERIOD;
use super::{Dispatch, Fault, Gpu, Resource, Span};
use crate::{Error, Monitor, Result};

/// Work being recorded for [`Gpu::run`].
pub(crate) struct Batch<'a> {
    gpu: &'a Gpu,
    budget: &'a mut f64,
    receipts: &'a Buffer,
    /// Kept open from one dispatch to the next, since each pass costs the GPU microseconds.
    pass: Option<ComputePass<'static>>,
    encoder: CommandEncoder,
    monitor: Option<Monitor>,
    pending: f64,
    busy: f64,
    dispatched: u32,
    expected: u32,
}

impl Gpu {
    /// Runs what `record` records and waits for it. One run has the device at a time.
    pub(crate) fn run<T>(&self, record: impl FnOnce(&mut Batch<'_>) -> Result<T>) -> Result<T> {
        check_can_block("use Plan::encode and Context::download_async")?;
        let turn = self.turnstile.lock();
        let runner = &mut *self.runner.lock().unwrap_or_else(PoisonError::into_inner);
        drop(turn);
        let readable = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
        let (counter, copy) = match runner.receipts.take() {
            Some(buffers) => buffers,
            None => (self.storage(4)?, self.buffer(4, readable)?),
        };
        // The count never repeats, so a stale copy cannot pass for a run that was lost whole.
        let start = runner.counted.wrapping_add(1);
        let value = self.guard(|| {
            let mut batch = Batch {
                gpu: self,
                budget: &mut runner.budget,
                receipts: &counter,
                encoder: self.device.create_command_encoder(&Default::default()),
                pass: None,
                monitor: None,
                pending: 0.0,
                busy: 0.0,
                dispatched: 0,
                expected: start,
            };
            self.queue.write_buffer(&counter, 0, bytemuck::bytes_of(&start));
            let value = record(&mut batch)?;
            batch.encoder().copy_buffer_to_buffer(&counter, 0, &copy, 0, 4);
            batch.flush()?;
            runner.counted = batch.expected;
            self.confirm(&copy, batch.expected)?;
            Ok(value)
        })?;
        runner.receipts = Some((counter, copy));
        Ok(value)
    }

    fn confirm(&self, copy: &Buffer, expected: u32) -> Result<()> {
        map(&self.device, copy, MapMode::Read)?;
        let found: u32 =
            bytemuck::pod_read_unaligned(&copy.get_mapped_range(..).map_err(Error::gpu)?);
        copy.unmap();
        if found == expected { Ok(()) } else { Err(Error::gpu("some of its work never ran")) }
    }

    pub(crate) fn download<T: Pod>(&self, buffer: &Buffer) -> Result<Vec<T>> {
        self.read_back(buffer, bytemuck::pod_collect_to_vec)
    }

    pub(crate) fn read_back<T>(&self, buffer: &Buffer, take: impl FnOnce(&[u8]) -> T) -> Result<T> {
        let staging =
            self.buffer(buffer.size(), BufferUsages::MAP_READ | BufferUsages::COPY_DST)?;
        self.run(|batch| {
            batch.encoder().copy_buffer_to_buffer(buffer, 0, &staging, 0, buffer.size());
            Ok(())
        })?;
        map(&self.device, &staging, MapMode::Read)?;
        Ok(take(&staging.get_mapped_range(..).map_err(Error::gpu)?))
    }
}

impl Batch<'_> {
    /// For copies between the dispatches.
    pub(crate) fn encoder(&mut self) -> &mut CommandEncoder {
        self.pass = None;
        &mut self.encoder
    }

    /// Copies a buffer's first bytes.
    pub(crate) fn copy(&mut self, from: &Buffer, to: &Buffer, bytes: u64) {
        self.encoder().copy_buffer_to_buffer(from, 0, to, 0, bytes);
    }

    /// Records dispatches, cutting one that is too long for a submission into spans.
    pub(crate) fn dispatch(&mut self, dispatches: &[Dispatch]) -> Result<()> {
        for dispatch in dispatches {
            let groups = dispatch.span.end;
            let per_group = dispatch.work / f64::from(groups);
            let mut first = 0;
            while first < groups {
                let left = groups - first;
                if self.pending > 0.0 && self.pending + per_group * f64::from(left) > *self.budget {
                    self.flush()?;
                }
                // Too few workgroups would leave most of the GPU idle and look slower still.
                let count = ((*self.budget / per_group) as u32).max(RECEIPT_PERIOD).min(left);
                self.record(dispatch, Span::new(&self.gpu.limits, first..first + count))?;
                self.pending += per_group * f64::from(count);
                first += count;
            }
        }
        Ok(())
    }

    fn record(&mut self, dispatch: &Dispatch, span: Span) -> Result<()> {
        self.expected = self.expected.wrapping_add(span.receipts());
        self.dispatched += 1;
        match self.gpu.mode.fault {
            Some(Fault::DropDispatch(number)) if number == self.dispatched => return Ok(()),
            Some(Fault::LoseDevice(number)) if number == self.dispatched => {
                self.gpu.device.destroy()
            }
            _ => {}
        }
        let uniform = if (span.first, span.end) == (0, dispatch.span.end) {
            dispatch.uniform.clone()
        } else {
            Resource::whole(&self.gpu.uniforms(bytemuck::bytes_of(&span))?)
        };
        let open = || self.encoder.begin_compute_pass(&Default::default()).forget_lifetime();
        dispatch.encode_span(
            self.gpu,
            self.pass.get_or_insert_with(open),
            self.receipts,
            span,
            &uniform,
        );
        Ok(())
    }

    /// Makes long work end early when the monitor is stopped.
    pub(crate) fn heed(&mut self, monitor: &Monitor) {
        self.monitor = Some(monitor.clone());
    }

    /// Finishes what is recorded, and returns the seconds that the device has worked since the
    /// last lap. They are by the wall clock, since some adapters' timestamps are zero.
    pub(crate) fn lap(&mut self) -> Result<f64> {
        self.flush()?;
        Ok(std::mem::take(&mut self.busy))
    }

    fn flush(&mut self) -> Result<()> {
        self.monitor.as_ref().map_or(Ok(()), Monitor::check)?;
        let device = &self.gpu.device;
        let next = device.create_command_encoder(&Default::default());
        let commands = std::mem::replace(self.encoder(), next).finish();
        let start = Instant::now();
        let submission_index = self.gpu.queue.submit([commands]);
        if submission_index.is_none() {
            return Err(Error::gpu("the device was lost, or refused the work"));
        }
        poll(device, wgpu::PollType::Wait { submission_index, timeout: None })?;
        let seconds = start.elapsed().as_secs_f64();
        *self.budget = next_budget(*self.budget, std::mem::take(&mut self.pending), seconds);
        self.busy += seconds;
        Ok(())
    }
}
