//! Buffers whose memory another API on the same card can map.

use super::Gpu;
use crate::Result;

/// A storage buffer, with what CUDA needs to import it.
#[doc(hidden)]
#[derive(Debug)]
pub struct Exported {
    /// Its values are undefined at first.
    pub buffer: wgpu::Buffer,
    /// An opaque file descriptor of its memory, which the caller now owns.
    pub descriptor: i32,
    /// The size of that memory.
    pub bytes: u64,
    /// The card's UUID.
    pub card: [u8; 16],
}

impl Gpu {
    /// `None` unless this is a Vulkan device on Linux that can export so many bytes.
    #[cfg(target_os = "linux")]
    pub(crate) fn export(&self, size: u64) -> Result<Option<Exported>> {
        use ash::khr::external_memory_fd;
        use ash::vk;
        use wgpu::hal::api::Vulkan;

        const KIND: vk::ExternalMemoryHandleTypeFlags =
            vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;
        // SAFETY: the device is not destroyed through the handle.
        let Some(hal) = (unsafe { self.device.as_hal::<Vulkan>() }) else { return Ok(None) };
        if !hal.enabled_device_extensions().contains(&external_memory_fd::NAME)
            || hal.shared_instance().instance_api_version() < vk::API_VERSION_1_1
            || !(1..=self.max_buffer()).contains(&size)
        {
            return Ok(None);
        }
        let (instance, device) = (hal.shared_instance().raw_instance(), hal.raw_device());
        let failed = |error: vk::Result| match error {
            vk::Result::ERROR_OUT_OF_DEVICE_MEMORY => crate::Error::OutOfMemory,
            error => crate::Error::gpu(error),
        };

        let mut identity = vk::PhysicalDeviceIDProperties::default();
        let mut answer = vk::PhysicalDeviceProperties2::default().push_next(&mut identity);
        // SAFETY: the handles are alive, and the version was checked above.
        let kinds = unsafe {
            instance.get_physical_device_properties2(hal.raw_physical_device(), &mut answer);
            instance.get_physical_device_memory_properties(hal.raw_physical_device())
        };

        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(KIND);
        let usage = vk::BufferUsageFlags::STORAGE_BUFFER
            | vk::BufferUsageFlags::TRANSFER_SRC
            | vk::BufferUsageFlags::TRANSFER_DST;
        let wanted =
            vk::BufferCreateInfo::default().size(size).usage(usage).push_next(&mut external);
        // SAFETY: the extension is enabled, and the size is within the device's limit.
        let raw = unsafe { device.create_buffer(&wanted, None) }.map_err(failed)?;
        // SAFETY: the buffer was just made on this device.
        let needs = unsafe { device.get_buffer_memory_requirements(raw) };
        let is_on_card = |&index: &u32| {
            let flags = kinds.memory_types[index as usize].property_flags;
            needs.memory_type_bits >> index & 1 == 1
                && flags.contains(vk::MemoryPropertyFlags::DEVICE_LOCAL)
        };
        let kind = (0..kinds.memory_type_count)
            .find(is_on_card)
            .unwrap_or(needs.memory_type_bits.trailing_zeros());
        let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(KIND);
        let wanted = vk::MemoryAllocateInfo::default()
            .allocation_size(needs.size)
            .memory_type_index(kind)
            .push_next(&mut export);

        let mut memory = vk::DeviceMemory::null();
        // SAFETY: the memory is what the buffer asked for. On failure both are freed, unused.
        let descriptor = unsafe {
            let bound = device.allocate_memory(&wanted, None).and_then(|own| {
                memory = own;
                device.bind_buffer_memory(raw, memory, 0)?;
                let asked = vk::MemoryGetFdInfoKHR::default().memory(memory).handle_type(KIND);
                external_memory_fd::Device::new(instance, device).get_memory_fd(&asked)
            });
            bound.inspect_err(|_| {
                device.destroy_buffer(raw, None);
                device.free_memory(memory, None);
            })
        }
        .map_err(failed)?;
        drop(hal);

        let shape = wgpu::BufferDescriptor {
            label: None,
            size,
            usage: super::device::STORAGE,
            mapped_at_creation: false,
        };
        // SAFETY: the buffer is this device's and matches its description. wgpu now frees both.
        let buffer = unsafe {
            let own = wgpu::hal::vulkan::Buffer::from_raw_managed(raw, memory, 0, needs.size);
            self.device.create_buffer_from_hal::<Vulkan>(own, &shape)
        };
        Ok(Some(Exported { buffer, descriptor, bytes: needs.size, card: identity.device_uuid }))
    }

    #[cfg(not(target_os = "linux"))]
    pub(crate) fn export(&self, _: u64) -> Result<Option<Exported>> {
        Ok(None)
    }
}
