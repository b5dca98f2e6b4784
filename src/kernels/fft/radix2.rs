//! The classic transform: bit reversal, then one pass of butterflies for each factor of two.

use backray_math::fourier::root;

use super::pass::narrow;
use crate::Result;
use crate::gpu::{Shader, Slot, shader_struct, wgsl};
use crate::kernels::plan::{Binding, Operand, PlanBuilder};
use crate::kernels::regions::{Strided, product, split};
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

/// Transforms the middle axis of (items, len, inner).
pub(super) fn push(
    builder: &mut PlanBuilder,
    [items, len, inner]: [usize; 3],
    inverse: bool,
    last_scale: f32,
    [from, to]: [Operand; 2],
) -> Result<String> {
    let gpu = builder.gpu.clone();
    BitReversal::new(len, Element::ComplexF32).batch(items).push(builder, inner, from, to)?;

    let turn = |k: usize| narrow(root(if inverse { len - k } else { k }, len));
    let roots = builder.table(&(0..len / 2).map(turn).collect::<Vec<_>>())?;
    let shader = Shader::new("fft_radix2", &[Args::LAYOUT])
        .count("THREADS", THREADS)
        .count("LEN", len)
        .count("INNER", inner)
        .file(wgsl!("common/complex.wgsl"))
        .file(wgsl!("fft/radix2.wgsl"));
    let pipeline = gpu.compile(shader, &[(3, Slot::Read), (4, Slot::Write)])?;
    let array = Strided::items(items, len * inner, 8);
    for region in split(&gpu, [items], [1], &[array])? {
        let window = array.window(&gpu, &region);
        let butterflies = region[0].len() * array.run / 2;
        for half_len in (0..len.ilog2()).map(|level| 1 << level) {
            let scale = if 2 * half_len as usize == len { last_scale } else { 1.0 };
            let args = Args {
                destination: window.first,
                butterflies: butterflies as u32,
                half_len,
                scale,
            };
            let bindings = vec![
                (3, Binding::Fixed(roots.clone())),
                (4, Binding::Data(to, window.bytes.clone())),
            ];
            builder.push(
                &pipeline,
                butterflies.div_ceil(THREADS),
                product([32, butterflies]),
                &args,
                bindings,
            );
        }
    }
    Ok(format!("{len} by radix 2"))
}
