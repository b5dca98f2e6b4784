//! Where a device's memory is, and how much of it is free.

use super::Gpu;

impl Gpu {
    /// Whether its buffers take the host's memory.
    pub(crate) fn shares_memory(&self) -> bool {
        self.info.device_type != wgpu::DeviceType::DiscreteGpu
    }

    /// The free bytes of the card's largest heap, where its driver tells. Trying an allocation
    /// would not do, since some drivers then quietly hand out the host's memory.
    #[cfg(any(target_os = "linux", windows))]
    pub(crate) fn free_memory(&self) -> Option<u64> {
        use ash::vk;

        // SAFETY: nothing is made or destroyed through the handle.
        let device = unsafe { self.device.as_hal::<wgpu::hal::api::Vulkan>() }?;
        let instance = device.shared_instance();
        let tells = device.enabled_device_extensions().contains(&ash::ext::memory_budget::NAME);
        (tells && instance.instance_api_version() >= vk::API_VERSION_1_1).then_some(())?;
        let mut budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
        let mut answer = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut budget);
        let (instance, card) = (instance.raw_instance(), device.raw_physical_device());
        // SAFETY: both handles are alive, and the version and the extension were checked above.
        unsafe { instance.get_physical_device_memory_properties2(card, &mut answer) };
        let heaps = answer.memory_properties.memory_heaps.into_iter().enumerate();
        let own = heaps.filter(|(_, heap)| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
        let (index, _) = own.max_by_key(|(_, heap)| heap.size)?;
        Some(budget.heap_budget[index].saturating_sub(budget.heap_usage[index]))
    }

    #[cfg(not(any(target_os = "linux", windows)))]
    pub(crate) fn free_memory(&self) -> Option<u64> {
        None
    }
}
