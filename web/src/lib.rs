//! Reconstructs a phantom on a browser's GPU. `page.js` draws the result.

#![cfg(target_arch = "wasm32")]

use backray::kernels::{Backprojection, Context, Plan, RowFilter};
use backray::{Angles, Geometry, wgpu};
use backray_math::phantom::Phantom;
use backray_reference::compare::relative_l2;
use bytemuck::Pod;
use wasm_bindgen::prelude::*;

/// Opens the browser's adapter, with WebGPU's default limits.
pub async fn open() -> Result<Context, JsError> {
    let adapter = wgpu::Instance::default().request_adapter(&Default::default()).await?;
    let (device, queue) = adapter.request_device(&Default::default()).await?;
    Ok(Context::new(&device, &queue))
}

/// Runs plans that each read the last one's output.
pub async fn run<T: Pod>(
    context: &Context,
    plans: &[Plan],
    input: &[T],
) -> backray::Result<Vec<T>> {
    let mut encoder = context.device().create_command_encoder(&Default::default());
    let mut data = context.upload(input)?;
    for plan in plans {
        let output = context.upload(&vec![f32::NAN; plan.output_size() as usize / 4])?;
        plan.encode(&mut encoder, data.slice(..), output.slice(..))?;
        data = output;
    }
    context.queue().submit([encoder.finish()]);
    context.download_async(&data).await
}

/// A scan and its reconstruction.
#[wasm_bindgen(getter_with_clone)]
pub struct Outcome {
    /// (angles, columns).
    pub sinogram: Vec<f32>,
    /// (y, x).
    pub slice: Vec<f32>,
    /// The slice's relative error against the phantom.
    pub error: f64,
}

/// Projects a phantom onto `width` columns from `angles` angles, and reconstructs it.
#[wasm_bindgen]
pub async fn reconstruct(width: usize, angles: usize) -> Result<Outcome, JsError> {
    let geometry = Geometry::new(width, Angles::half_turn(angles)?)?;
    let context = open().await?;
    let plans = [
        RowFilter::new(width, angles).plan(&context)?,
        Backprojection::new(&geometry).plan(&context)?,
    ];
    let phantom = Phantom::specimen(width, width);
    let sinogram: Vec<_> = phantom.sinogram(&geometry, 0.0).iter().map(|&v| v as f32).collect();
    let slice = run(&context, &plans, &sinogram).await?;
    let error = relative_l2(&slice, &phantom.slice(&geometry, 0.0));
    Ok(Outcome { sinogram, slice, error })
}
