//! Each kernel on a device, buffers and an encoder that the program owns.
//!
//!     cargo run --example kernels --no-default-features

use backray::kernels::{
    Backprojection, BitReversal, Context, Element, Fft, Plan, RowFilter, Transpose,
};
use backray::{Angles, Geometry, wgpu};

type Failure = Box<dyn std::error::Error>;

/// Records plans that each read the last one's output, and submits them together.
fn chain(context: &Context, plans: &[Plan], input: &[f32]) -> Result<Vec<f32>, Failure> {
    let mut encoder = context.device().create_command_encoder(&Default::default());
    let mut data = context.upload(input)?;
    for plan in plans {
        let output = context.device().create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: plan.output_size(),
            usage: wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC,
            mapped_at_creation: false,
        });
        plan.encode(&mut encoder, data.slice(..), output.slice(..))?;
        data = output;
    }
    context.queue().submit([encoder.finish()]);
    Ok(context.download(&data)?)
}

fn main() -> Result<(), Failure> {
    let instance = wgpu::Instance::default();
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
    let context = Context::new(&device, &queue);

    let transpose = Transpose::new(2, 3, Element::F32).plan(&context)?;
    let transposed = chain(&context, &[transpose], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?;
    assert_eq!(transposed, [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);

    let reversal = BitReversal::new(4, Element::F32).plan(&context)?;
    assert_eq!(chain(&context, &[reversal], &[0.0, 1.0, 2.0, 3.0])?, [0.0, 2.0, 1.0, 3.0]);

    // Five real values give three complex ones, and the first is their sum.
    let spectrum = chain(&context, &[Fft::new(5).real(true).plan(&context)?], &[1.0; 5])?;
    assert!((spectrum[0] - 5.0).abs() < 1e-5);

    // A disc of radius 20 and value 1, from 90 angles.
    let geometry = Geometry::new(64, Angles::half_turn(90)?)?;
    let chord = |at: usize| 2.0 * (400.0 - ((at % 64) as f32 - 31.5).powi(2)).max(0.0).sqrt();
    let plans =
        [RowFilter::new(64, 90).plan(&context)?, Backprojection::new(&geometry).plan(&context)?];
    let slice = chain(&context, &plans, &(0..90 * 64).map(chord).collect::<Vec<_>>())?;
    assert!((slice[32 * 64 + 32] - 1.0).abs() < 0.01);
    println!("{} gave {:.3} in the middle of the disc", plans[1], slice[32 * 64 + 32]);
    Ok(())
}
