//! Structs that Rust and WGSL both declare.

/// A Rust struct that a shader also declares: its name, its size, and its fields' offsets.
pub(crate) type StructLayout = (&'static str, usize, &'static [(&'static str, usize)]);

/// Declares the Rust side of a WGSL struct, with a `LAYOUT` that the tests compare to naga's.
macro_rules! shader_struct {
    ($visibility:vis struct $name:ident { $($field:ident: $type:ty),* $(,)? }) => {
        #[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        $visibility struct $name { $($visibility $field: $type),* }

        impl $name {
            $visibility const LAYOUT: (&str, usize, &[(&str, usize)]) = (
                stringify!($name),
                size_of::<$name>(),
                &[$((stringify!($field), std::mem::offset_of!($name, $field))),*],
            );
        }
    };
}
pub(crate) use shader_struct;
