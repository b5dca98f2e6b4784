use std::fmt;

use wgpu::{AdapterInfo, DeviceType};

use crate::gpu::{Adapter, adapters, driver_advice, native_adapters};
use crate::kernels::Context;
use crate::params::Kernel;
use crate::{Error, Notice, Result, threads};

/// What computes: the CPU, or one or more GPUs that share out the slabs.
#[derive(Clone, Debug)]
pub struct Device {
    gpus: Vec<Context>,
    notices: Vec<Notice>,
    /// Whether the CPU takes over from a GPU that fails a check.
    is_automatic: bool,
}

impl Device {
    /// The CPU path.
    pub fn cpu() -> Self {
        Self::from_gpus([])
    }

    /// These GPUs, or the CPU if there are none.
    pub fn from_gpus(gpus: impl IntoIterator<Item = Context>) -> Self {
        Self { gpus: gpus.into_iter().collect(), notices: Vec::new(), is_automatic: false }
    }

    /// Opens what `choice` names. An adapter that will not open is passed over, with a warning.
    /// So is one whose main kernels disagree with the CPU's, the first time that it is opened.
    ///
    /// | choice | device |
    /// | --- | --- |
    /// | `auto` | the best real GPU, else the CPU |
    /// | `gpu` | the best adapter, even a software one |
    /// | `cpu` | the CPU |
    /// | `all` | every card, else every integrated GPU, else the CPU |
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
        let mut refused = None;
        let mut gpus = open_chosen(&native_adapters()?, &choice, &mut warn, &mut refused);
        let is_automatic = ["auto", "all"].contains(&choice.as_str());
        if gpus.is_empty() && (is_automatic || refused.is_none()) {
            let native = native_adapters()?.len();
            let index =
                choice.parse::<usize>().ok().map(|index| index.wrapping_sub(native).to_string());
            let choice = index.as_ref().unwrap_or(&choice);
            gpus = open_chosen(&adapters()?[native..], choice, &mut warn, &mut refused);
        }
        if (is_automatic || choice == "gpu")
            && !gpus.is_empty()
            && std::env::var_os("CUDA_VISIBLE_DEVICES").is_some()
        {
            warn("CUDA_VISIBLE_DEVICES does not apply to Vulkan; choose a card by its number in `backray adapters`".into());
        }
        match (choice.as_str(), refused) {
            (_, Some(error)) if !is_automatic => return Err(error),
            _ if !gpus.is_empty() => {}
            (_, Some(_)) => warn("no GPU passed its check, so the CPU does the work".into()),
            ("auto" | "all", _) => {
                warn(format!("no GPU was found, so the CPU does the work; {}", driver_advice()))
            }
            ("gpu", _) => {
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
        Ok(Self { gpus, notices, is_automatic })
    }

    /// Does `work`. If the choice was left open and a GPU fails a check, the others or the CPU do it
    /// instead, and all later work too. A check comes before the first result, so `work` may begin again.
    pub(crate) fn or_cpu<T>(&self, mut work: impl FnMut(&Self) -> Result<T>) -> Result<T> {
        loop {
            let device = self.settled();
            match work(&device) {
                Err(Error::FailedCheck { .. }) if self.sound().count() < device.gpus.len() => {}
                done => return done,
            }
        }
    }

    /// Its GPUs that are still in use, of which none gives way any more.
    pub(crate) fn settled(&self) -> Self {
        let gpus = Vec::from_iter(self.sound().cloned());
        let instead = if gpus.is_empty() { "the CPU does the work" } else { "it is left out" };
        for table in self.gpus.iter().map(|context| &context.table).filter(|_| self.is_automatic) {
            table.refusal().inspect(|error| table.warn(format!("{error}; {instead}")));
        }
        Self { gpus, ..self.insisting() }
    }

    pub(crate) fn has_lost_a_gpu(&self) -> bool {
        self.sound().count() < self.gpus.len()
    }

    /// A GPU that was asked for stays, so that its refusal is an error.
    fn sound(&self) -> impl Iterator<Item = &Context> {
        self.gpus.iter().filter(|context| !self.is_automatic || context.table.refusal().is_none())
    }

    /// The same GPUs, as if `auto` had chosen them.
    #[doc(hidden)]
    #[must_use]
    pub fn automatic(self) -> Self {
        Self { is_automatic: true, ..self }
    }

    /// The same GPUs, for work that the CPU cannot take over.
    pub(crate) fn insisting(&self) -> Self {
        Self { is_automatic: false, ..self.clone() }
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

/// `refused` gets the error of an adapter that fails its check.
fn open_chosen(
    adapters: &[Adapter],
    choice: &str,
    warn: &mut dyn FnMut(String),
    refused: &mut Option<Error>,
) -> Vec<Context> {
    let (infos, mut gpus) = (Vec::from_iter(adapters.iter().map(Adapter::info)), Vec::new());
    for index in named(&infos, choice) {
        if gpus.first().is_some_and(|first: &Context| !joins(&first.gpu.info, infos[index], choice))
        {
            continue;
        }
        match Context::open(&adapters[index]).and_then(checked) {
            Ok(context) => gpus.push(context),
            Err(error @ Error::FailedCheck { .. }) if !["auto", "all"].contains(&choice) => {
                *refused = Some(error);
                break;
            }
            Err(error) => {
                warn(format!("passing over an adapter: {error}"));
                *refused = Some(error)
                    .filter(|error| matches!(error, Error::FailedCheck { .. }))
                    .or(refused.take());
            }
        }
    }
    gpus
}

/// Whether an adapter shares the work of a better one. An integrated GPU would keep a card waiting
/// for its slabs, and would take the memory that feeds that.
fn joins(first: &AdapterInfo, other: &AdapterInfo, choice: &str) -> bool {
    choice == "all" && first.device_type == other.device_type
}

/// Checks the kernels of a default job, so that a driver which is wrong throughout is never used.
fn checked(context: Context) -> Result<Context> {
    let mut kernels = Kernel::all();
    kernels.retain(|kernel| kernel.declared().is_essential());
    let at_once = if context.gpu.is_serial() { 1 } else { kernels.len() };
    threads::each(&kernels, at_once, |&kernel| context.look_up(kernel, true))?;
    Ok(context)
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
        match &Vec::from_iter(self.sound().map(name))[..] {
            [] => f.write_str("the CPU"),
            names => f.write_str(&names.join(" and ")),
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
        let joined = |first: usize, other: usize| joins(&offered[first], &offered[other], "all");
        assert_eq!([joined(0, 0), joined(0, 2), joined(2, 2)], [true, false, true]);
    }
}
