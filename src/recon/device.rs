use std::fmt;

use crate::gpu::{Adapter, adapters, driver_advice, native_adapters};
use crate::kernels::Context;
use crate::{Error, Result};

/// What computes: the CPU, or one or more GPUs that share out the slabs.
#[derive(Clone, Debug)]
pub struct Device {
    gpus: Vec<Context>,
}

impl Device {
    /// The CPU path.
    pub fn cpu() -> Self {
        Self { gpus: Vec::new() }
    }

    /// These GPUs, or the CPU if there are none.
    pub fn from_gpus(gpus: impl IntoIterator<Item = Context>) -> Self {
        Self { gpus: gpus.into_iter().collect() }
    }

    /// Opens what `choice` names. An adapter that will not open is passed over, with a warning.
    ///
    /// | choice | device |
    /// | --- | --- |
    /// | `auto` | the best real GPU, else the CPU |
    /// | `gpu` | the best adapter, even a software one |
    /// | `cpu` | the CPU |
    /// | `all` | every real GPU, else the CPU |
    /// | a number | that entry of [`adapters`](crate::gpu::adapters) |
    /// | other text | the first adapter with it in its name |
    pub fn open(choice: &str) -> Result<Self> {
        let choice = choice.trim().to_lowercase();
        if choice == "cpu" {
            return Ok(Self::cpu());
        }
        if let (Err(error), "auto") = (native_adapters(), &*choice) {
            log::warn!("the CPU does the work, since {error}");
            return Ok(Self::cpu());
        }
        // OpenGL is slow to start, and offers the same cards again.
        let mut gpus = open_chosen(&native_adapters()?, &choice);
        if gpus.is_empty() {
            let native = native_adapters()?.len();
            let index =
                choice.parse::<usize>().ok().map(|index| index.wrapping_sub(native).to_string());
            gpus = open_chosen(&adapters()?[native..], index.as_ref().unwrap_or(&choice));
        }
        let automatic = ["auto", "all", "gpu"].contains(&choice.as_str());
        if automatic && !gpus.is_empty() && std::env::var_os("CUDA_VISIBLE_DEVICES").is_some() {
            log::warn!(
                "CUDA_VISIBLE_DEVICES does not apply to Vulkan; choose a card by its number in `backray adapters`"
            );
        }
        match choice.as_str() {
            _ if !gpus.is_empty() => {}
            "auto" | "all" => {
                log::warn!("no GPU was found, so the CPU does the work; {}", driver_advice())
            }
            "gpu" => {
                return Err(Error::NoAdapter(format!("no GPU was found; {}", driver_advice())));
            }
            _ => {
                let names: Vec<_> =
                    adapters()?.iter().enumerate().map(|(n, a)| format!(", {n} ({a})")).collect();
                let choices = names.concat();
                return Err(Error::NoAdapter(format!(
                    "no usable device is named '{choice}'; there are auto, gpu, cpu, all{choices}"
                )));
            }
        }
        Ok(Self { gpus })
    }

    /// Its GPUs. The CPU has none.
    pub fn gpus(&self) -> &[Context] {
        &self.gpus
    }
}

fn open_chosen(adapters: &[Adapter], choice: &str) -> Vec<Context> {
    // Windows offers each card through two back ends.
    let backend = adapters.first().map(|adapter| adapter.info().backend);
    let chosen = |&(index, adapter): &(usize, &Adapter)| match (choice, choice.parse::<usize>()) {
        ("auto", _) => adapter.is_hardware(),
        ("all", _) => adapter.is_hardware() && Some(adapter.info().backend) == backend,
        ("gpu", _) => true,
        (_, Ok(number)) => number == index,
        _ => !choice.is_empty() && adapter.to_string().to_lowercase().contains(choice),
    };
    let open = |(_, adapter)| {
        Context::open(adapter)
            .inspect_err(|error| log::warn!("passing over an adapter: {error}"))
            .ok()
    };
    adapters
        .iter()
        .enumerate()
        .filter(chosen)
        .filter_map(open)
        .take(if choice == "all" { usize::MAX } else { 1 })
        .collect()
}

impl From<Context> for Device {
    fn from(gpu: Context) -> Self {
        Self { gpus: vec![gpu] }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |context: &Context| {
            format!("{} on {}", context.gpu.info.name, context.gpu.info.backend)
        };
        match &self.gpus[..] {
            [] => f.write_str("the CPU"),
            gpus => f.write_str(&gpus.iter().map(name).collect::<Vec<_>>().join(" and ")),
        }
    }
}
