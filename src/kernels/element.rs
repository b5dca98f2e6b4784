use std::fmt;

/// What a transpose or a bit reversal moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Element {
    /// Half precision, or any 2 bytes.
    F16,
    /// Single precision, or any 4 bytes.
    F32,
    /// Two f32, the real part first.
    ComplexF32,
    /// Double precision.
    F64,
    /// Two f64, the real part first.
    ComplexF64,
}

impl Element {
    /// Every element type.
    pub const ALL: &[Self] = &[Self::F16, Self::F32, Self::ComplexF32, Self::F64, Self::ComplexF64];

    /// Its size in bytes.
    pub fn bytes(self) -> usize {
        match self {
            Self::F16 => 2,
            Self::F32 => 4,
            Self::ComplexF32 | Self::F64 => 8,
            Self::ComplexF64 => 16,
        }
    }

    pub(crate) fn is_complex(self) -> bool {
        matches!(self, Self::ComplexF32 | Self::ComplexF64)
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::F16 => "f16",
            Self::F32 => "f32",
            Self::ComplexF32 => "complex-f32",
            Self::F64 => "f64",
            Self::ComplexF64 => "complex-f64",
        })
    }
}
