use std::any::Any;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use backray_math::GeometryError;

/// The result of anything in backray that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something failed. Each message is one line that names the cause. It names a setting as its
/// field is named, between backticks.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The geometry cannot be reconstructed.
    #[error(transparent)]
    Geometry(#[from] GeometryError),

    /// A size is zero, too large, or does not agree with another.
    #[error("{0}")]
    Shape(String),

    /// An option or a kernel parameter is impossible.
    #[error("{0}")]
    Parameter(String),

    /// The data does not allow what was asked.
    #[error("{0}")]
    Data(String),

    /// A job's search for the rotation axis is unsure, for this reason.
    #[error("the rotation axis was not found: {0}")]
    CenterNotFound(String),

    /// A buffer is smaller than the plan needs.
    #[error("the {buffer} buffer holds {found} bytes, but the plan needs {needed}")]
    #[non_exhaustive]
    BufferTooSmall {
        /// "input" or "output".
        buffer: &'static str,
        /// The bytes needed.
        needed: u64,
        /// The bytes given.
        found: u64,
    },

    /// A buffer cannot be bound: it lacks a usage, or its offset is not aligned.
    #[error("{0}")]
    BufferUnusable(String),

    /// Input and output are in one buffer, which wgpu cannot bind for reading and for writing.
    #[error("input and output share a buffer; use two buffers, or a plan made in place")]
    BuffersOverlap,

    /// The work needs more of something than the device allows.
    #[error("{needed} {what} are needed, but the device allows {limit}")]
    #[non_exhaustive]
    OverLimit {
        /// What is short, such as "bytes of workgroup memory".
        what: &'static str,
        /// How much is needed.
        needed: u64,
        /// How much there is.
        limit: u64,
    },

    /// The device lacks an optional feature.
    #[error("{0}")]
    MissingFeature(String),

    /// No adapter fits the request.
    #[error("{0}")]
    NoAdapter(String),

    /// The GPU refused an allocation.
    #[error("the GPU is out of memory")]
    OutOfMemory,

    /// The GPU or its driver failed, so its results cannot be trusted.
    #[error("the GPU failed: {0}")]
    Gpu(String),

    /// On this device and driver a kernel disagrees with its CPU twin, even in its portable form.
    #[error("{device} is refused, since its {kernel} kernel disagrees with the CPU's")]
    #[non_exhaustive]
    FailedCheck {
        /// The adapter, its back end and its driver.
        device: String,
        /// The kernel.
        kernel: String,
    },

    /// A file cannot be read, understood or written.
    #[error("{}: {reason}", path.display())]
    #[non_exhaustive]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
        /// Such as `NotFound` or `AlreadyExists`, or `Other` if it has no such name.
        kind: ErrorKind,
    },

    /// The caller asked the work to stop.
    #[error("interrupted")]
    Interrupted,

    /// The machine, or a limit on the process, does not give the memory that the work needs.
    #[error("{} MiB of memory cannot be had", bytes.div_ceil(1 << 20))]
    #[non_exhaustive]
    Allocation {
        /// How much was asked for.
        bytes: u64,
    },
}

impl Error {
    pub(crate) fn file(path: &Path, reason: impl ToString) -> Self {
        Self::file_of_kind(ErrorKind::Other, path, reason)
    }

    pub(crate) fn file_of_kind(kind: ErrorKind, path: &Path, reason: impl ToString) -> Self {
        Self::File { path: path.into(), reason: one_line(&reason.to_string()), kind }
    }

    pub(crate) fn exists(path: &Path) -> Self {
        let reason = "it exists already; pass `overwrite=true` to replace it";
        Self::file_of_kind(ErrorKind::AlreadyExists, path, reason)
    }

    /// Whether it is a fault of the data that was read.
    pub(crate) fn is_of_input(&self) -> bool {
        matches!(self, Self::Data(_) | Self::File { .. })
    }

    /// As the functions that only search report it.
    pub(crate) fn unsure_as_data(self) -> Self {
        if let Self::CenterNotFound(_) = self { Self::Data(self.to_string()) } else { self }
    }

    pub(crate) fn gpu(reason: impl ToString) -> Self {
        Self::Gpu(one_line(&reason.to_string()))
    }

    pub(crate) fn check_limit(what: &'static str, needed: u64, limit: u64) -> Result<()> {
        if needed > limit { Err(Self::OverLimit { what, needed, limit }) } else { Ok(()) }
    }
}

/// Names the file in another library's error.
pub(crate) trait InFile<T> {
    fn in_file(self, path: &Path) -> Result<T>;
}

impl<T, E: ToString + 'static> InFile<T> for Result<T, E> {
    fn in_file(self, path: &Path) -> Result<T> {
        self.map_err(|reason| {
            let kind =
                (&reason as &dyn Any).downcast_ref().map_or(ErrorKind::Other, io::Error::kind);
            Error::file_of_kind(kind, path, reason)
        })
    }
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
