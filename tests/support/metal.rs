//! Checks a shader against Metal's limits, since Metal cannot be run on Linux.

use naga::back::msl;
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::ModuleInfo;
use naga::{AddressSpace, GlobalVariable, Module, TypeInner};

/// What every Mac's GPU has.
pub const WORKGROUP_MEMORY: u32 = 32 << 10;
const THREADS: u32 = 1024;
/// Of Metal's 31, wgpu keeps one for the buffers' sizes and one for immediates.
const BUFFERS: u32 = 29;
const TEXTURES: u32 = 31;
const SAMPLERS: u32 = 16;

/// Translates a shader to MSL, and says which limit it passes, if any.
pub fn check(module: &Module, info: &ModuleInfo, memory_limit: u32) -> Result<(), String> {
    let total = |amount: &dyn Fn(&GlobalVariable, &TypeInner) -> u32| -> u32 {
        let variables = module.global_variables.iter();
        variables.map(|(_, variable)| amount(variable, &module.types[variable.ty].inner)).sum()
    };
    // Metal gives out workgroup memory in multiples of 16 bytes.
    let memory = total(&|variable, ty| match variable.space {
        AddressSpace::WorkGroup => ty.size(module.to_ctx()).next_multiple_of(16),
        _ => 0,
    });
    let buffers = total(&|variable, _| {
        matches!(variable.space, AddressSpace::Uniform | AddressSpace::Storage { .. }).into()
    });
    let textures = total(&|_, ty| matches!(ty, TypeInner::Image { .. }).into());
    let samplers = total(&|_, ty| matches!(ty, TypeInner::Sampler { .. }).into());
    let threads = module.entry_points[0].workgroup_size.iter().product();
    for (what, needed, limit) in [
        ("bytes of workgroup memory", memory, memory_limit),
        ("threads", threads, THREADS),
        ("buffers", buffers, BUFFERS),
        ("textures", textures, TEXTURES),
        ("samplers", samplers, SAMPLERS),
    ] {
        if needed > limit {
            return Err(format!("{needed} {what} are more than Metal's {limit}"));
        }
    }

    let restrict = BoundsCheckPolicy::Restrict;
    let bounds_check_policies =
        BoundsCheckPolicies { index: restrict, buffer: restrict, ..Default::default() };
    let options =
        msl::Options { lang_version: (2, 1), bounds_check_policies, ..Default::default() };
    let (text, reflection) = msl::write_string(module, info, &options, &Default::default())
        .map_err(|error| error.to_string())?;
    if let Some(Err(error)) = reflection.entry_point_names.iter().find(|name| name.is_err()) {
        return Err(error.to_string());
    }
    // Without this, Metal lowers a pipeline's threads to suit the registers that it chose.
    if !text.contains(&format!("[[max_total_threads_per_threadgroup({threads})]]")) {
        return Err(format!("its MSL does not ask for {threads} threads"));
    }
    Ok(())
}
