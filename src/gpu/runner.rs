//! Runs dispatches in short submissions, and confirms that they ran.

use std::ops::Range;
use std::sync::{Arc, PoisonError};
use std::time::Instant;

use wgpu::{Buffer, BufferUsages, CommandEncoder, ComputePass, DeviceType};

use super::buffer::{self, map};
use super::{Fault, Gpu, Pipeline, shader_struct};
use crate::{Error, Monitor, Result};

/// Windows and macOS reset a GPU that one submission holds for a couple of seconds.
const SUBMISSION_SECONDS: f64 = 0.1;
/// One workgroup in this many leaves a receipt: more would queue on the counter.
const RECEIPT_PERIOD: u32 = 64;

shader_struct!(
    pub(crate) struct Span {
        first: u32,
        end: u32,
        grid_width: u32,
        receipt_period: u32,
    }
);

impl Span {
    pub(crate) fn new(gpu: &Gpu, groups: Range<u32>) -> Self {
        let count = groups.end - groups.start;
        let rows = count.div_ceil(gpu.limits.max_compute_workgroups_per_dimension.min(65_535));
        let grid_width = count.div_ceil(rows);
        Self { first: groups.start, end: groups.end, grid_width, receipt_period: RECEIPT_PERIOD }
    }

    fn receipts(&self) -> u32 {
        self.end.div_ceil(RECEIPT_PERIOD) - self.first / RECEIPT_PERIOD
    }
}

#[derive(Clone)]
pub(crate) enum Resource {
    Buffer(Buffer, Range<u64>),
    Texture(wgpu::TextureView),
    Sampler(wgpu::Sampler),
}

impl Resource {
    pub(crate) fn whole(buffer: &Buffer) -> Self {
        Self::Buffer(buffer.clone(), 0..buffer.size())
    }

    fn entry(&self, binding: u32) -> wgpu::BindGroupEntry<'_> {
        let resource = match self {
            Self::Buffer(buffer, range) => wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                buffer,
                offset: range.start,
                size: wgpu::BufferSize::new(range.end - range.start),
            }),
            Self::Texture(view) => wgpu::BindingResource::TextureView(view),
            Self::Sampler(sampler) => wgpu::BindingResource::Sampler(sampler),
        };
        wgpu::BindGroupEntry { binding, resource }
    }
}

/// One launch of a shader, with everything bound but the receipts.
pub(crate) struct Dispatch {
    pub(crate) pipeline: Arc<Pipeline>,
    pub(crate) span: Span,
    /// `span` on the device.
    pub(crate) uniform: Resource,
    pub(crate) resources: Vec<(u32, Resource)>,
    /// Roughly how long it takes, in pixel updates or bytes moved.
    pub(crate) work: f64,
}

impl Dispatch {
    pub(crate) fn encode(&self, gpu: &Gpu, pass: &mut ComputePass<'_>, receipts: &Buffer) {
        self.encode_span(gpu, pass, receipts, self.span, &self.uniform);
    }

    fn encode_span(
        &self,
        gpu: &Gpu,
        pass: &mut ComputePass<'_>,
        receipts: &Buffer,
        span: Span,
        uniform: &Resource,
    ) {
        let receipts = Resource::whole(receipts);
        let own = self.resources.iter().map(|(binding, resource)| resource.entry(*binding));
        let entries: Vec<_> = own.chain([uniform.entry(0), receipts.entry(2)]).collect();
        let bindings = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &self.pipeline.layout,
            entries: &entries,
        });
        pass.set_pipeline(&self.pipeline.pipeline);
        pass.set_bind_group(0, &bindings, &[]);
        pass.dispatch_workgroups(
            span.grid_width,
            (span.end - span.first).div_ceil(span.grid_width),
            1,
        );
    }
}

pub(super) struct Runner {
    /// How much work fits in one submission, learnt from the submissions so far.
    budget: f64,
    /// The receipts' counter and its copy for the host.
    receipts: Option<(Buffer, Buffer)>,
    /// Where the count stood after the last run.
    counted: u32,
}

impl Runner {
    pub(super) fn new(device_type: DeviceType) -> Self {
        let slowest = if device_type == DeviceType::DiscreteGpu { 5e10 } else { 2e9 };
        Self { budget: slowest * SUBMISSION_SECONDS, receipts: None, counted: 0 }
    }
}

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
        map(&self.device, copy, wgpu::MapMode::Read)?;
        let found: u32 =
            bytemuck::pod_read_unaligned(&copy.get_mapped_range(..).map_err(Error::gpu)?);
        copy.unmap();
        if found == expected { Ok(()) } else { Err(Error::gpu("some of its work never ran")) }
    }

    pub(crate) fn uniforms(&self, bytes: &[u8]) -> Result<Buffer> {
        buffer::filled(&self.device, bytes, BufferUsages::UNIFORM)
    }
}

impl Batch<'_> {
    /// For copies between the dispatches.
    pub(crate) fn encoder(&mut self) -> &mut CommandEncoder {
        self.pass = None;
        &mut self.encoder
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
                self.record(dispatch, Span::new(self.gpu, first..first + count))?;
                self.pending += per_group * f64::from(count);
                first += count;
            }
        }
        Ok(())
    }

    fn record(&mut self, dispatch: &Dispatch, span: Span) -> Result<()> {
        self.expected = self.expected.wrapping_add(span.receipts());
        self.dispatched += 1;
        match self.gpu.fault {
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
        buffer::poll(device, wgpu::PollType::Wait { submission_index, timeout: None })?;
        let seconds = start.elapsed().as_secs_f64();
        *self.budget = next_budget(*self.budget, std::mem::take(&mut self.pending), seconds);
        self.busy += seconds;
        Ok(())
    }
}

/// It grows slowly, since masked tiles make some spans look far cheaper than the rest.
fn next_budget(budget: f64, work: f64, seconds: f64) -> f64 {
    let fitting = work * SUBMISSION_SECONDS / seconds;
    if seconds > SUBMISSION_SECONDS {
        fitting.clamp(budget / 8.0, budget).max(1e6)
    } else {
        fitting.min(3.0 * work).max(budget)
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn submissions_settle_at_a_tenth_of_a_second() {
        for rate in [1e8, 2e10, 7e12] {
            let mut budget = Runner::new(DeviceType::IntegratedGpu).budget;
            for _ in 0..10 {
                budget = next_budget(budget, budget, budget / rate);
            }
            assert_relative_eq!(budget / rate, 0.1, epsilon = 1e-9);
        }
    }

    #[test]
    fn a_tiny_submission_changes_nothing() {
        assert_eq!(next_budget(1e9, 10.0, 1e-4), 1e9);
    }
}
