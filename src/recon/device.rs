use std::fmt;

use wgpu::{AdapterInfo, DeviceType};

use crate::gpu::{Adapter, adapters, driver_advice, native_adapters};
use crate::kernels::Context;
use crate::{Error, Notice, Result};

/// What computes: the CPU, or one or more GPUs that share out the slabs.
#[derive(Clone, Debug)]
pub struct Device {
    gpus: Vec<Context>,
    notices: Vec<Notice>,
}

impl Device {
    /// The CPU path.
    pub fn cpu() -> Self {
        Self::from_gpus([])
    }

    /// These GPUs, or the CPU if there are none.
    pub fn from_gpus(gpus: impl IntoIterator<Item = Context>) -> Self {
        Self { gpus: gpus.into_iter().collect(), notices: Vec::new() }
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
        let mut notices = Vec::new();
        let mut warn = |text: String| notices.push(Notice::warning(text).logged());
        if let (Err(error), "auto") = (native_adapters(), &*choice) {
            warn(format!("the CPU does the work, since {error}"));
            return Ok(Self { notices, ..Self::cpu() });
        }
        // OpenGL is slow to start, and offers the same cards again.
        let mut gpus = open_chosen(&native_adapters()?, &choice, &mut warn);
        if gpus.is_empty() {
            let native = native_adapters()?.len();
            let index =
                choice.parse::<usize>().ok().map(|index| index.wrapping_sub(native).to_string());
            gpus =
                open_chosen(&adapters()?[native..], index.as_ref().unwrap_or(&choice), &mut warn);
        }
        let automatic = ["auto", "all", "gpu"].contains(&choice.as_str());
        if automatic && !gpus.is_empty() && std::env::var_os("CUDA_VISIBLE_DEVICES").is_some() {
            warn("CUDA_VISIBLE_DEVICES does not apply to Vulkan; choose a card by its number in `backray adapters`".into());
        }
        match choice.as_str() {
            _ if !gpus.is_empty() => {}
            "auto" | "all" => {
                warn(format!("no GPU was found, so the CPU does the work; {}", driver_advice()))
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
        Ok(Self { gpus, notices })
    }

    /// What there was to warn of in opening it, and so far in its tuned parameters.
    pub fn notices(&self) -> Vec<Notice> {
        let tuned = self.gpus.iter().flat_map(|gpu| gpu.table.notices());
        self.notices.iter().cloned().chain(tuned).collect()
    }

    /// Its GPUs. The CPU has none.
    pub fn gpus(&self) -> &[Context] {
        &self.gpus
    }

    /// A buffer on the first GPU that CUDA can map, if there can be one.
    #[doc(hidden)]
    pub fn export(&self, bytes: u64) -> Result<Option<crate::gpu::Exported>> {
        self.gpus.first().map_or(Ok(None), |context| context.gpu.export(bytes))
    }
}

fn open_chosen(adapters: &[Adapter], choice: &str, warn: &mut dyn FnMut(String)) -> Vec<Context> {
    let infos: Vec<_> = adapters.iter().map(Adapter::info).collect();
    let open = |index: usize| {
        Context::open(&adapters[index])
            .inspect_err(|error| warn(format!("passing over an adapter: {error}")))
            .ok()
    };
    named(&infos, choice)
        .filter_map(open)
        .take(if choice == "all" { usize::MAX } else { 1 })
        .collect()
}

/// The adapters that a choice may mean, best first.
fn named(adapters: &[&AdapterInfo], choice: &str) -> impl Iterator<Item = usize> {
    (0..adapters.len()).filter(move |&index| {
        let AdapterInfo { name, backend, device_type, .. } = adapters[index];
        match (choice, choice.parse::<usize>()) {
            ("auto", _) => *device_type != DeviceType::Cpu,
            // Windows offers each card through two back ends.
            ("all", _) => *device_type != DeviceType::Cpu && *backend == adapters[0].backend,
            ("gpu", _) => true,
            (_, Ok(number)) => number == index,
            _ => {
                !choice.is_empty() && format!("{name} on {backend}").to_lowercase().contains(choice)
            }
        }
    })
}

impl From<Context> for Device {
    fn from(gpu: Context) -> Self {
        Self::from_gpus([gpu])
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

#[cfg(test)]
mod tests {
    use wgpu::Backend::{Dx12, Vulkan};
    use wgpu::DeviceType::{Cpu, DiscreteGpu, IntegratedGpu};

    use super::*;

    #[test]
    fn all_takes_each_real_card_once() {
        let offered =
            [(DiscreteGpu, Vulkan), (DiscreteGpu, Dx12), (IntegratedGpu, Vulkan), (Cpu, Vulkan)];
        let offered = offered.map(|(kind, backend)| AdapterInfo::new(kind, backend));
        let chosen = |choice| Vec::from_iter(named(&offered.each_ref(), choice));
        assert_eq!([chosen("all"), chosen("dx12"), chosen("3")], [vec![0, 2], vec![1], vec![3]]);
    }
}
