//! The files in `shaders/`.

/// One file, compiled into the library.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wgsl {
    pub(crate) path: &'static str,
    pub(crate) text: &'static str,
}

/// The file at a path under `shaders/`.
macro_rules! wgsl {
    ($path:literal) => {
        $crate::gpu::Wgsl {
            path: $path,
            text: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/", $path)),
        }
    };
}
pub(crate) use wgsl;

impl Wgsl {
    /// The entry point, which ends every shader.
    pub(super) const LAUNCH: Self = wgsl!("common/launch.wgsl");

    /// A hash of the text of these files and of the entry point.
    pub(crate) fn fingerprint(files: &[Self]) -> String {
        let text = files.iter().chain([&Self::LAUNCH]).flat_map(|file| file.text.bytes());
        // A checkout's line endings must not count.
        crate::hash::hex(text.filter(|&byte| byte != b'\r'))
    }
}
