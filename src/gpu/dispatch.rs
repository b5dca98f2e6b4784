//! A shader with its bindings.

use std::ops::Range;
use std::sync::Arc;

use wgpu::{Buffer, ComputePass};

use super::{Gpu, Pipeline, Span};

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
#[derive(Clone)]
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

    pub(super) fn encode_span(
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
