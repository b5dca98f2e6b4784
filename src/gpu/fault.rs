//! Ways in which the tests break a device.

/// A failure that the tests bring about on purpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum Fault {
    /// The dispatch with this number in each run is left out.
    DropDispatch(u32),
    /// The device is destroyed before the dispatch with this number in a run.
    LoseDevice(u32),
    /// Buffers larger than this many bytes are refused.
    RefuseAllocation(u64),
    /// The device is a card with this many bytes of its own, whose driver refuses nothing.
    SmallCard(u64),
    /// Shaders whose name starts with the first text, and that hold the second, compute nothing.
    Miscompile(&'static str, &'static str),
}

impl Fault {
    /// In a debug build, `BACKRAY_FAULT` lets the command's tests break the GPU.
    pub(super) fn asked() -> Option<Self> {
        let text = std::env::var("BACKRAY_FAULT").ok().filter(|_| cfg!(debug_assertions))?;
        match text.split_once(':')? {
            ("drop", number) => number.parse().ok().map(Self::DropDispatch),
            ("lose", number) => number.parse().ok().map(Self::LoseDevice),
            ("miscompile", name) => Some(Self::Miscompile(String::from(name).leak(), "")),
            _ => None,
        }
    }
}
