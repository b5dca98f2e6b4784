//! One volume from several scans.
//!
//! Scans that lie side by side are **tiles**, and their frames are joined into those of one wide
//! scan. That, or a scan with nothing beside it, is a **tier**. Each tier has its own geometry and
//! is reconstructed straight into its slices of the whole volume. Where two meet, their slices are blended.

mod heights;
mod layout;
mod mosaic;
mod stack;
mod tier;
mod tiles;

pub(super) use layout::first_slice;
pub(super) use stack::Stack;
