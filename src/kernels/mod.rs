//! The kernels, as plans that work on your own device, buffers and encoder.
//!
//! Describe the work, plan it once for a [`Context`], then record the [`Plan`] as often as you
//! like. Planning compiles shaders and allocates tables and scratch; recording allocates no
//! device memory. Buffers need the `STORAGE` usage. No kernel needs an optional feature, and work
//! larger than the device's binding or dispatch limits is cut to fit.
//!
//! ```
//! use backray::gpu::adapters;
//! use backray::kernels::{Context, Element, Transpose};
//!
//! let context = Context::open(&adapters()?[0])?; // or Context::new(&device, &queue)
//! let plan = Transpose::new(2, 3, Element::F32).plan(&context)?;
//! let input = context.upload(&[1f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
//! let output = context.upload(&[0f32; 6])?;
//!
//! let mut encoder = context.device().create_command_encoder(&Default::default());
//! plan.encode(&mut encoder, input.slice(..), output.slice(..))?;
//! context.queue().submit([encoder.finish()]);
//! assert_eq!(context.download::<f32>(&output)?, [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
//! # Ok::<(), backray::Error>(())
//! ```

mod backproject;
mod bit_reversal;
pub(crate) mod blocks;
mod context;
pub(crate) mod each;
mod fft;
mod filter;
pub(crate) mod gridding;
mod layout;
pub(crate) mod plan;
mod transpose;

pub use backproject::Backprojection;
pub use backray_reference::transpose::Matrix;
pub use bit_reversal::BitReversal;
pub use context::Context;
pub use fft::Fft;
pub(crate) use fft::pass::narrow;
pub use filter::RowFilter;
pub use layout::Layout;
pub use plan::Plan;
pub use transpose::Transpose;

pub use crate::params::Element;
