//! Runs a pass's stages one after another, each from its own copy of `fft/stage.wgsl`.

use std::fmt::Write;

use super::butterfly;
use super::recipe::{Pass, Stage};
use crate::gpu::{Shader, wgsl};

/// Adds the stages, and the `run` that calls them. A convolution is weighed after `middle`.
pub(super) fn stages(
    mut shader: Shader,
    pass: &Pass,
    stages: &[Stage],
    middle: Option<usize>,
) -> Shader {
    let mut run = String::from("fn run(group: u32, thread: u32) {\n    load_0(group, thread);\n");
    let mut exchanged = false;
    for (s, &Stage { radix, done, twiddles, across }) in stages.iter().enumerate() {
        let (block, gap) = pass.spacing(done, radix);
        shader = shader
            .count(&format!("RADIX_{s}"), radix)
            .count(&format!("ROUNDS_{s}"), pass.rounds(radix))
            .count(&format!("DONE_{s}"), done)
            .count(&format!("TWIDDLES_{s}"), twiddles)
            .count(&format!("BLOCK_{s}"), block)
            .count(&format!("GAP_{s}"), gap)
            .flag(&format!("TWIDDLED_{s}"), done > 1)
            .flag(&format!("ACROSS_{s}"), across)
            .text(&butterfly::dft(&format!("dft_{s}"), radix))
            .template(wgsl!("fft/stage.wgsl"), "_S", &format!("_{s}"));

        let _ = writeln!(run, "    transform_{s}(thread);");
        if s + 1 == stages.len() {
            let _ = writeln!(run, "    store_{s}(group, thread);\n}}");
        } else if Some(s) == middle {
            let _ = writeln!(run, "    weigh_{s}(thread);");
        } else {
            for part in 0..pass.parts() {
                if std::mem::replace(&mut exchanged, true) {
                    run.push_str("    workgroupBarrier();\n");
                }
                let _ = writeln!(run, "    send_{s}(thread, {part}u);\n    workgroupBarrier();");
                let next = s + 1;
                let _ = writeln!(run, "    receive_{next}(thread, {part}u, BLOCK_{s}, GAP_{s});");
            }
        }
    }
    shader.text(&run)
}
