//! Where a device's memory is, and how much of it is free.

use wgpu::{Device, DeviceType, PollType};

use super::Fault;
use super::guard::poll;
use crate::{Error, Result};

/// Left free for small buffers, which wgpu takes from blocks of this size.
const RESERVE: u64 = 256 << 20;
/// A smaller buffer comes out of the reserve.
const LARGE: u64 = 4 << 20;

/// A card's largest heap, in bytes.
struct Heap {
    size: u64,
    /// If its driver tells.
    free: Option<u64>,
}

pub(super) fn is_shared(kind: DeviceType, fault: Option<Fault>) -> bool {
    kind != DeviceType::DiscreteGpu && !matches!(fault, Some(Fault::SmallCard(_)))
}

/// The bytes that a card has left for large buffers, if that can be known.
pub(super) fn free(device: &Device, fault: Option<Fault>) -> Option<u64> {
    let held = || Some(device.generate_allocator_report()?.total_allocated_bytes);
    if let Some(Fault::SmallCard(bytes)) = fault {
        return Some(bytes.saturating_sub(held()?));
    }
    let Heap { size, free } = heap(device)?;
    // wgpu does not ask RADV for its budget. An eighth is then left to the desktop.
    let free = free.or_else(|| Some((size - size / 8).saturating_sub(held()?)))?;
    Some(free.saturating_sub(RESERVE))
}

/// Refuses a buffer that would not fit the card. Some drivers would quietly put it in the host's
/// memory, where every kernel would read it across the bus.
pub(super) fn check_room(device: &Device, fault: Option<Fault>, bytes: u64) -> Result<()> {
    let fits = || bytes < LARGE || free(device, fault).is_none_or(|free| bytes <= free);
    // A poll frees the buffers that were dropped while they were in use.
    if fits() || poll(device, PollType::Poll).map(|()| fits())? {
        return Ok(());
    }
    Err(Error::OutOfMemory)
}

#[cfg(any(target_os = "linux", windows))]
fn heap(device: &Device) -> Option<Heap> {
    use ash::vk;

    // SAFETY: nothing is made or destroyed through the handle.
    let device = unsafe { device.as_hal::<wgpu::hal::api::Vulkan>() }?;
    let instance = device.shared_instance();
    (instance.instance_api_version() >= vk::API_VERSION_1_1).then_some(())?;
    let tells = device.enabled_device_extensions().contains(&ash::ext::memory_budget::NAME);
    let mut budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
    let mut answer = vk::PhysicalDeviceMemoryProperties2::default();
    if tells {
        answer = answer.push_next(&mut budget);
    }
    let (instance, card) = (instance.raw_instance(), device.raw_physical_device());
    // SAFETY: both handles are alive, and the version and the extension were checked above.
    unsafe { instance.get_physical_device_memory_properties2(card, &mut answer) };
    let heaps = answer.memory_properties.memory_heaps.into_iter().enumerate();
    let local = heaps.filter(|(_, heap)| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
    let (index, heap) = local.max_by_key(|(_, heap)| heap.size)?;
    let free = tells.then(|| budget.heap_budget[index].saturating_sub(budget.heap_usage[index]));
    Some(Heap { size: heap.size, free })
}

#[cfg(not(any(target_os = "linux", windows)))]
fn heap(_: &Device) -> Option<Heap> {
    None
}
