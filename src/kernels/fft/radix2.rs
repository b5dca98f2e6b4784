//! The classic transform: bit reversal, then one pass of butterflies for each factor of two.

use backray_reference::fft::root;

use super::Axis;
use super::pass::narrow;
use crate::Result;
use crate::gpu::{Shader, Slot, shader_struct, wgsl};
use crate::kernels::blocks::{Strided, split};
use crate::kernels::plan::{Binding, Steps};
use crate::kernels::{BitReversal, Element};

const THREADS: usize = 128;

shader_struct!(
    struct Args {
        destination: u32,
        butterflies: u32,
        half_len: u32,
        scale: f32,
    }
);

pub(super) fn push(steps: &mut Steps, axis: &Axis) -> Result<String> {
    let gpu = steps.gpu.clone();
    let &Axis { len, inner, items, .. } = axis;
    BitReversal::new(len, Element::ComplexF32)
        .batch(items)
        .push(steps, inner, axis.from, axis.to)?;

    let turn = |k: usize| narrow(root(if axis.inverse { len - k } else { k }, len));
    let roots = steps.table(&(0..len / 2).map(turn).collect::<Vec<_>>())?;
    let shader = Shader::new("fft_radix2", &[Args::LAYOUT])
        .count("THREADS", THREADS)
        .count("LEN", len)
        .count("INNER", inner)
        .text(wgsl::COMPLEX)
        .text(wgsl::FFT_RADIX2);
    let pipeline = gpu.compile(shader.finish(), &[(3, Slot::Read), (4, Slot::Write)])?;
    let array = Strided::items(items, len * inner, 8);
    for block in split(&gpu, [items], [1], &[array])? {
        let window = array.window(&gpu, &block);
        let butterflies = block[0].len() * array.run / 2;
        for half_len in (0..len.ilog2()).map(|level| 1 << level) {
            let scale = if 2 * half_len as usize == len { axis.scale } else { 1.0 };
            let args = Args {
                destination: window.first,
                butterflies: butterflies as u32,
                half_len,
                scale,
            };
            let bindings = vec![
                (3, Binding::Fixed(roots.clone())),
                (4, Binding::Data(axis.to, window.bytes.clone())),
            ];
            steps.push(&pipeline, butterflies.div_ceil(THREADS), 32 * butterflies, &args, bindings);
        }
    }
    Ok(format!("{len} by radix 2"))
}
