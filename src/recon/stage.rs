use backray_math::paganin::Paganin;
use backray_math::{Filter, Geometry, Interpolation, Padding};
use backray_reference::half_acquisition::Widening;

/// One step after normalisation, which always comes first.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Stage {
    /// With the detector's height. It uses up the block's extra rows.
    Zingers(usize),
    Paganin(Paganin),
    Rings(f64),
    Widen(Widening),
    Filter(Filter, Padding),
    /// With the factor on the result.
    Direct(Geometry, Interpolation, f64),
    Fourier(Geometry, f64),
}

impl Stage {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Zingers(_) => "zingers",
            Self::Paganin(_) => "paganin",
            Self::Rings(_) => "rings",
            Self::Widen(_) => "widen",
            Self::Filter(..) => "filter",
            Self::Direct(..) => "backproject",
            Self::Fourier(..) => "gridding",
        }
    }

    /// The extra rows that it needs above and below.
    pub(super) fn margin(&self) -> usize {
        matches!(self, Self::Zingers(_)).into()
    }

    pub(super) fn output_shape(&self, [angles, rows, columns]: [usize; 3]) -> [usize; 3] {
        match self {
            Self::Widen(widening) => [angles, rows, widening.width],
            Self::Direct(geometry, ..) | Self::Fourier(geometry, _) => {
                let [height, width] = geometry.slice_shape();
                [rows, height, width]
            }
            _ => [angles, rows - 2 * self.margin(), columns],
        }
    }
}
