//! The number types that files store.

use std::fmt;

use crate::frames::Sample;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::io) enum Class {
    Unsigned,
    Signed,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::io) struct Number {
    pub(in crate::io) class: Class,
    pub(in crate::io) bytes: usize,
    /// Whether its bytes are in the opposite order to this machine's.
    swapped: bool,
}

/// Runs `$body` with `$values` iterating over the numbers in `$raw`, as f64.
macro_rules! with_values {
    ($number:expr, $raw:expr, |$values:ident| $body:expr) => {
        with_values!(@ $number, $raw, $values, $body,
            Unsigned 1 u8, Unsigned 2 u16, Unsigned 4 u32, Unsigned 8 u64,
            Signed 1 i8, Signed 2 i16, Signed 4 i32, Signed 8 i64, Float 2 Half, Float 4 f32)
    };
    (@ $number:expr, $raw:expr, $values:ident, $body:expr, $($class:ident $bytes:literal $type:ty),*) => {
        match ($number.class, $number.bytes) {
            $((Class::$class, $bytes) => {
                let $values = $number.each($raw).map(|bytes| <$type>::from_ne_bytes(bytes) as f64);
                $body
            })*
            _ => {
                let $values = $number.each($raw).map(f64::from_ne_bytes);
                $body
            }
        }
    };
}

struct Half;

impl Half {
    fn from_ne_bytes(bytes: [u8; 2]) -> f32 {
        half::f16::from_ne_bytes(bytes).to_f32()
    }
}

impl Number {
    pub(in crate::io) fn new(class: Class, bytes: usize, big_endian: bool) -> Option<Self> {
        let known = [2, 4, 8].contains(&bytes) || (bytes == 1 && class != Class::Float);
        known.then_some(Self { class, bytes, swapped: big_endian != cfg!(target_endian = "big") })
    }

    /// The same type once a decoder has put it in this machine's order.
    pub(in crate::io) fn native(self) -> Self {
        Self { swapped: false, ..self }
    }

    pub(in crate::io) fn sample(self) -> Sample {
        if self.class == Class::Unsigned && self.bytes <= 2 { Sample::U16 } else { Sample::F32 }
    }

    /// Whether its bytes need no conversion to be this sample.
    pub(in crate::io) fn is(self, sample: Sample) -> bool {
        let class = if sample == Sample::U16 { Class::Unsigned } else { Class::Float };
        self == Self { class, bytes: sample.bytes(), swapped: false }
    }

    /// The largest count that it holds, which detectors put where they have no pixel.
    pub(in crate::io) fn largest(self) -> f32 {
        (2f64.powi(8 * self.bytes as i32 - i32::from(self.class == Class::Signed)) - 1.0) as f32
    }

    fn each<const N: usize>(self, raw: &[u8]) -> impl Iterator<Item = [u8; N]> {
        raw.as_chunks::<N>().0.iter().map(move |&(mut bytes)| {
            if self.swapped {
                bytes.reverse();
            }
            bytes
        })
    }

    pub(in crate::io) fn convert(self, raw: &[u8], sample: Sample, out: &mut [u8]) {
        with_values!(self, raw, |values| store(values, sample, out))
    }

    pub(in crate::io) fn to_f64(self, raw: &[u8]) -> Vec<f64> {
        with_values!(self, raw, |values| values.collect())
    }
}

/// Stored numbers that stand for `zero + scale · stored`.
#[derive(Clone, Copy, Debug)]
pub(in crate::io) struct Scaling {
    pub(in crate::io) scale: f64,
    pub(in crate::io) zero: f64,
    /// The stored number that stands for none.
    pub(in crate::io) blank: Option<f64>,
}

impl Scaling {
    /// The type of what they stand for. An offset of half the range is how FITS stores unsigned ones.
    pub(in crate::io) fn result(&self, stored: Number) -> Number {
        let Self { scale, zero, blank } = *self;
        match (scale, blank) {
            (1.0, None) if zero == 0.0 => stored,
            (1.0, None)
                if stored.class == Class::Signed
                    && zero == 2f64.powi(8 * stored.bytes as i32 - 1) =>
            {
                Number { class: Class::Unsigned, ..stored }
            }
            _ => Number { class: Class::Float, bytes: 4, swapped: false },
        }
    }

    pub(in crate::io) fn convert(
        &self,
        stored: Number,
        raw: &[u8],
        sample: Sample,
        out: &mut [u8],
    ) {
        if (stored.class, stored.bytes, self.result(stored).class)
            == (Class::Signed, 8, Class::Unsigned)
        {
            // In f64 the offset would round small counts away.
            let unsigned =
                stored.each(raw).map(|bytes| (u64::from_ne_bytes(bytes) ^ 1 << 63) as f64);
            return store(unsigned, sample, out);
        }
        let meant = |value: f64| {
            if Some(value) == self.blank { f64::NAN } else { self.zero + self.scale * value }
        };
        with_values!(stored, raw, |values| store(values.map(meant), sample, out))
    }
}

fn store(values: impl Iterator<Item = f64>, sample: Sample, out: &mut [u8]) {
    match sample {
        Sample::U16 => (out.as_chunks_mut().0.iter_mut().zip(values))
            .for_each(|(out, value)| *out = (value as u16).to_ne_bytes()),
        Sample::F32 => (out.as_chunks_mut().0.iter_mut().zip(values))
            .for_each(|(out, value)| *out = (value as f32).to_ne_bytes()),
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", ["u", "i", "f"][self.class as usize], 8 * self.bytes)
    }
}
