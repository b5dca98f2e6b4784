//! Runs a pass's stages as a loop, with one copy of `fft/stage.wgsl` for each radix.
//!
//! It is for FXC, which takes about half a second over each copy. What differs between the stages
//! of one radix is then a variable, not a constant.

use std::fmt::Write;

use super::butterfly;
use super::recipe::{Pass, Stage};
use crate::gpu::{Shader, wgsl};

/// Adds the stages, and the `run` that goes through them. A convolution is weighed after `middle`.
pub(super) fn stages(
    mut shader: Shader,
    pass: &Pass,
    stages: &[Stage],
    middle: Option<usize>,
) -> Shader {
    let mut radices: Vec<_> = stages.iter().map(|stage| stage.radix).collect();
    radices.sort_unstable();
    radices.dedup();
    // The first stage's gaps serve them all, since a variable block would cost a division.
    let (block, gap) = pass.spacing(1, stages[0].radix);
    let mut enter = String::new();
    for &r in &radices {
        shader = shader
            .count(&format!("RADIX_{r}"), r)
            .count(&format!("ROUNDS_{r}"), pass.rounds(r))
            .count(&format!("BLOCK_{r}"), block)
            .count(&format!("GAP_{r}"), gap)
            // A first stage's twiddles are all 1, and FXC is slower over a test than a product.
            .flag(&format!("TWIDDLED_{r}"), true)
            .text(&format!("var<private> DONE_{r}: u32;\nvar<private> TWIDDLES_{r}: u32;"))
            .text(&butterfly::dft(&format!("dft_{r}"), r))
            .template(wgsl!("fft/stage.wgsl"), "_S", &format!("_{r}"));
        let _ = write!(enter, "DONE_{r} = it.y; TWIDDLES_{r} = it.z; ");
        if stages.iter().all(|stage| stage.across == stages[0].across) {
            shader = shader.flag(&format!("ACROSS_{r}"), stages[0].across);
        } else {
            shader = shader.text(&format!("var<private> ACROSS_{r}: bool;"));
            let _ = write!(enter, "ACROSS_{r} = it.w != 0u; ");
        }
    }

    let entry = |&Stage { radix, done, twiddles, across }: &Stage| {
        format!("vec4({radix}u, {done}u, {twiddles}u, {}u)", u8::from(across))
    };
    let table = stages.iter().map(entry).collect::<Vec<_>>().join(", ");
    // A call to the copy for the radix of a stage.
    let call = |stage: &str, function: &str, arguments: &str| {
        let call = |r: &usize| format!("{{ {function}_{r}({arguments}); }}");
        let tested = radices[1..].iter().map(|r| format!("if enter({stage}) == {r}u {}", call(r)));
        let choices: Vec<_> = tested.chain([call(&radices[0])]).collect();
        format!("enter({stage}); {}", choices.join(" else "))
    };
    let (last, first_radix, last_radix) =
        (stages.len() - 1, stages[0].radix, stages[stages.len() - 1].radix);
    let mut between = String::new();
    for part in 0..pass.parts() {
        let send = call("stage", "send", &format!("thread, {part}u"));
        let receive = call("stage + 1u", "receive", &format!("thread, {part}u, {block}u, {gap}u"));
        let _ = writeln!(between, "workgroupBarrier();\n{send}\nworkgroupBarrier();\n{receive}");
    }
    if let Some(middle) = middle {
        let weigh = format!("enter({middle}u); weigh_{}(thread);", stages[middle].radix);
        between = format!("if stage == {middle}u {{ {weigh} }} else {{\n{between}}}");
    }
    let transform = call("stage", "transform", "thread");
    shader.text(&format!(
        "const STAGES = array({table});
fn enter(stage: u32) -> u32 {{ let it = STAGES[stage]; {enter}return it.x; }}
fn run(group: u32, thread: u32) {{
    enter(0u);
    load_{first_radix}(group, thread);
    for (var stage = 0u; stage <= {last}u; stage++) {{
        {transform}
        if stage < {last}u {{\n{between}\n}}
    }}
    enter({last}u);
    store_{last_radix}(group, thread);
}}"
    ))
}
