//! Checks a shader for the back ends that cannot be run here.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use backray::gpu::ShaderText;
use naga::back::{hlsl, spv};
use naga::valid::{Capabilities, ValidationFlags, Validator};
use naga::{Expression, MathFunction, Module, TypeInner};

use super::metal;

/// `limits` are those of the device that the shader was made for.
pub fn translate(source: &ShaderText, limits: &backray::wgpu::Limits) {
    let name = source.name;
    let module = naga::front::wgsl::parse_str(&source.text).unwrap();
    let doubles = source.text.contains("<f64>");
    let capabilities = if doubles { Capabilities::FLOAT64 } else { Capabilities::empty() };
    let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module).unwrap();
    check_layouts(source, &module);
    check_expressions(name, &module, &info);

    let words = spv::write_vec(&module, &info, &spv::Options::default(), None).unwrap();
    if let Some(validator) = std::env::var_os("BACKRAY_SPIRV_VAL") {
        let mut command = Command::new(validator);
        let mut child =
            command.args(["--target-env", "vulkan1.1", "-"]).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(bytemuck::cast_slice(&words)).unwrap();
        assert!(child.wait().unwrap().success(), "spirv-val refuses {name}");
    }

    let mut text = String::new();
    let options = hlsl::Options { zero_initialize_workgroup_memory: false, ..Default::default() };
    let pipeline = hlsl::PipelineOptions::default();
    let reflection =
        hlsl::Writer::new(&mut text, &options, &pipeline).write(&module, &info, None).unwrap();
    assert!(reflection.entry_point_names.iter().all(Result::is_ok), "{name} has no HLSL");

    // Metal has no f64, and never offers the feature.
    if !doubles {
        // A plan fits its shaders to the device, so a roomier one's are not those that Metal gets.
        let memory = metal::WORKGROUP_MEMORY.max(limits.max_compute_workgroup_storage_size);
        assert_eq!(metal::check(&module, &info, memory), Ok(()), "{name} on Metal");
    }
    if let Some(folder) = std::env::var_os("BACKRAY_SHADERS") {
        capture(folder.as_ref(), source, &text);
    }
}

/// Saves a shader for the compilers that other scripts run.
fn capture(folder: &Path, source: &ShaderText, hlsl: &str) {
    let mut hasher = DefaultHasher::new();
    source.text.hash(&mut hasher);
    let path = folder.join(format!("{}-{:016x}", source.name, hasher.finish()));
    std::fs::write(path.with_extension("wgsl"), &source.text).unwrap();
    std::fs::write(path.with_extension("hlsl"), hlsl).unwrap();
}

fn check_layouts(source: &ShaderText, module: &Module) {
    for &(name, size, fields) in &source.layouts {
        let (_, declared) =
            module.types.iter().find(|(_, ty)| ty.name.as_deref() == Some(name)).unwrap();
        let TypeInner::Struct { members, span } = &declared.inner else {
            panic!("{name} is no struct")
        };
        let members: Vec<_> =
            members.iter().map(|m| (m.name.as_deref().unwrap(), m.offset as usize)).collect();
        assert_eq!((*span as usize, &members[..]), (size, fields), "{name} in {}", source.name);
    }
}

fn check_expressions(name: &str, module: &Module, info: &naga::valid::ModuleInfo) {
    for (handle, function) in module.functions.iter() {
        for (_, expression) in function.expressions.iter() {
            match *expression {
                // WGSL allows them an error of half a pixel at a radius of 1024.
                Expression::Math { fun: MathFunction::Sin | MathFunction::Cos, .. } => {
                    panic!("{name} computes a sine or a cosine")
                }
                // FXC cannot assign to a vector by a variable index.
                Expression::Access { base, .. } => {
                    let TypeInner::Pointer { base: target, .. } =
                        *info[handle][base].ty.inner_with(&module.types)
                    else {
                        continue;
                    };
                    let vector = matches!(module.types[target].inner, TypeInner::Vector { .. });
                    assert!(
                        !vector,
                        "{name}: {:?} indexes a stored vector by a variable",
                        function.name
                    );
                }
                _ => {}
            }
        }
    }
}
