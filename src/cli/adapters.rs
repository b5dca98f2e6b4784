//! What `backray adapters` shows.

use serde_json::{Map, Value, json};

use super::terminal::table;
use crate::gpu::{Adapter, adapters, driver_advice};
use crate::kernels::Context;
use crate::params::Kernel;
use crate::{Monitor, Result};

fn one(index: usize, adapter: &Adapter, opened: &Result<Context>) -> Value {
    let info = adapter.info();
    let limits = opened
        .as_ref()
        .map_or_else(|_| adapter.wgpu().limits(), |context| context.device().limits());
    let choice = |kernel: Kernel| {
        Some((kernel.to_string(), json!(opened.as_ref().ok()?.choice(kernel).ok()?)))
    };
    json!({
        "index": index,
        "name": info.name,
        "backend": info.backend.to_str(),
        "device_type": format!("{:?}", info.device_type),
        "hardware": adapter.is_hardware(),
        "ids": format!("{:04x}:{:04x}", info.vendor, info.device),
        "pci_bus": info.device_pci_bus_id,
        "driver": format!("{} {}", info.driver, info.driver_info).trim(),
        "compiler": adapter.compiler().map(|compiler| compiler.to_string()),
        "error": opened.as_ref().err().map(ToString::to_string),
        "limits": {
            "threads_per_workgroup": limits.max_compute_invocations_per_workgroup,
            "workgroup_memory": limits.max_compute_workgroup_storage_size,
            "binding_size": limits.max_storage_buffer_binding_size,
            "buffer_size": limits.max_buffer_size,
        },
        "kernels": Kernel::all().into_iter().filter_map(choice).collect::<Map<_, _>>(),
    })
}

/// A list of every adapter, with its limits and its parameters.
pub fn describe(monitor: &Monitor) -> Result<Value> {
    let adapters = adapters()?;
    if !adapters.iter().any(Adapter::is_hardware) {
        monitor
            .warn(format!("no GPU was found, so `device=auto` takes the CPU; {}", driver_advice()));
    }
    if adapters.len() > 1 && std::env::var_os("CUDA_VISIBLE_DEVICES").is_some() {
        monitor.warn("CUDA_VISIBLE_DEVICES does not apply to these adapters; choose one with `device` and its number");
    }
    let describe = |(index, adapter)| {
        let opened = Context::open(adapter);
        let described = one(index, adapter, &opened);
        opened
            .iter()
            .flat_map(|context| context.table.notices())
            .for_each(|notice| monitor.relay(&notice));
        described
    };
    Ok(adapters.iter().enumerate().map(describe).collect())
}

pub(super) fn text(adapters: &Value) -> String {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let pairs = |object: &Value| {
        let entries = object.as_object().into_iter().flatten();
        entries
            .map(|(name, value)| format!("{name}={}", plain(value)))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let section = |adapter: &Value| {
        let [index, name, backend, kind, ids, bus, driver] =
            ["index", "name", "backend", "device_type", "ids", "pci_bus", "driver"]
                .map(|key| plain(&adapter[key]));
        let row = |(kernel, choice): (&String, &Value)| {
            vec![format!("  {kernel}"), pairs(&choice["params"]), plain(&choice["row"])]
        };
        let rows: Vec<_> = adapter["kernels"].as_object().into_iter().flatten().map(row).collect();
        let body = adapter["error"]
            .as_str()
            .map_or_else(|| table(&rows, 3), |error| format!("  passed over: {error}"));
        let compiler = match adapter["compiler"].as_str() {
            Some("FXC") => ", compiler FXC (faster kernels need dxcompiler.dll on PATH)".into(),
            compiler => compiler.map(|name| format!(", compiler {name}")).unwrap_or_default(),
        };
        format!(
            "{index}: {name} on {backend}\n  {kind} {ids} {bus} driver {driver}{compiler}\n  {}\n{body}",
            pairs(&adapter["limits"])
        )
    };
    let sections: Vec<_> = adapters.as_array().into_iter().flatten().map(section).collect();
    if sections.is_empty() { "no adapters".into() } else { sections.join("\n\n") }
}
