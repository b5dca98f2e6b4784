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

pub(crate) mod backproject;
mod bit_reversal;
pub(crate) mod catalogue;
pub(crate) mod check;
pub(crate) mod cone;
mod context;
pub(crate) mod each;
pub(crate) mod element;
pub(crate) mod fft;
mod filter;
pub(crate) mod gridding;
mod layout;
mod open;
pub(crate) mod plan;
pub(crate) mod project;
pub(crate) mod regions;
pub(crate) mod transpose;
mod tunable;
pub(crate) mod vectors;
pub(crate) mod workload;

pub use backproject::Backprojection;
pub use backray_math::Matrix;
pub use bit_reversal::BitReversal;
pub use context::Context;
pub use element::Element;
pub use fft::Fft;
pub(crate) use fft::pass::narrow;
pub use filter::RowFilter;
pub use layout::Layout;
pub use plan::Plan;
pub use project::Projection;
pub use transpose::Transpose;
