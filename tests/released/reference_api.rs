//! The released interface of `backray_reference`.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::Range;

use backray_reference::gridding::Gridding;
use backray_reference::half_acquisition::Widening;
use backray_reference::paganin::Paganin;
use backray_reference::phantom::{Ellipsoid, Phantom};
use backray_reference::random::Random;
use backray_reference::rings::{Defect, Repair, Segments};
use backray_reference::transpose::Matrix;
use backray_reference::{
    Angles, Complex64, Filter, Geometry, GeometryError, Interpolation, Padding, backproject,
    bit_reversal, center, compare, fft, filter, gridding, normalize, paganin, rings, transpose,
    zingers,
};

use super::{Serde, Threads, Unwinds, Value};

// backray_reference

same!(Complex64, num_complex::Complex<f64>);
const _: usize = backray_reference::MAX_ANGLES;
const _: usize = backray_reference::MAX_WIDTH;
const _: fn(&[f64], &Geometry, Filter, Padding, Interpolation) -> Vec<f64> = backray_reference::fbp;

implements!(Angles: Clone, Debug, PartialEq, Threads, Unwinds);
const _: fn(&[f64]) -> Result<Angles, GeometryError> = Angles::from_degrees;
const _: fn(&[f64]) -> Result<Angles, GeometryError> = Angles::from_radians;
const _: fn(usize) -> Result<Angles, GeometryError> = Angles::half_turn;
const _: fn(&Angles) -> usize = Angles::len;
const _: fn(&Angles) -> &[f64] = Angles::radians;
const _: fn(&Angles) -> &[f64] = Angles::weights;
const _: fn(&Angles) -> Option<f64> = Angles::missing_wedge;

implements!(Interpolation: Value, Default, Eq, Hash, Serde, Threads, Unwinds);
variants!(Interpolation: Linear, Nearest, Oversample4);
const _: &[Interpolation] = Interpolation::ALL;

implements!(Filter: Value, Default, Eq, Hash, Serde, Threads, Unwinds);
variants!(Filter: Ramp, SheppLogan, Cosine, Hamming, Hann, Parzen, None);
const _: &[Filter] = Filter::ALL;

implements!(Padding: Value, Default, Eq, Hash, Serde, Threads, Unwinds);
variants!(Padding: Edge, Zero);

implements!(Geometry: Clone, Debug, PartialEq, Threads, Unwinds);
const _: fn(usize, Angles) -> Result<Geometry, GeometryError> = Geometry::new;
const _: fn(Geometry, f64) -> Result<Geometry, GeometryError> = Geometry::with_center;
const _: fn(Geometry, usize) -> Result<Geometry, GeometryError> = Geometry::with_size;
const _: fn(Geometry) -> Result<Geometry, GeometryError> = Geometry::widened;
const _: fn(Geometry, Range<usize>, Range<usize>) -> Result<Geometry, GeometryError> =
    Geometry::with_roi;
const _: fn(Geometry, bool) -> Geometry = Geometry::with_mask;
const _: fn(&Geometry) -> usize = Geometry::width;
const _: fn(&Geometry) -> &Angles = Geometry::angles;
const _: fn(&Geometry) -> f64 = Geometry::center;
const _: fn(&Geometry) -> usize = Geometry::size;
const _: fn(&Geometry) -> (Range<usize>, Range<usize>) = Geometry::roi;
const _: fn(&Geometry) -> [usize; 2] = Geometry::slice_shape;
const _: fn(&Geometry) -> usize = Geometry::slice_len;
const _: fn(&Geometry) -> usize = Geometry::sinogram_len;
const _: fn(&Geometry) -> bool = Geometry::is_masked;

implements!(GeometryError: Clone, Debug, Display, PartialEq, std::error::Error, Threads, Unwinds);
const _: fn(usize) -> GeometryError = GeometryError::Width;
const _: fn(usize) -> GeometryError = GeometryError::AngleCount;
fields! { GeometryError::AngleNotFinite => bad: usize, count: usize, first: usize }
fields! { GeometryError::DegreesAsRadians => count: usize, span: f64 }
const _: fn(usize) -> GeometryError = GeometryError::AnglesEqual;
const _: fn() -> GeometryError = || GeometryError::PhaseFilter;
const _: fn(f64) -> GeometryError = GeometryError::Center;
fields! { GeometryError::Roi => x: Range<usize>, y: Range<usize>, size: usize }

// backray_reference::backproject

same!(backray_reference::backproject::Interpolation, Interpolation);
const _: fn(&[f64], &Geometry, Interpolation) -> Vec<f64> = backproject::backproject;
const _: fn(&[f64], &Geometry, Interpolation, f64) -> Vec<f64> = backproject::tie_slack;

// backray_reference::bit_reversal

fn bit_reversal<T: Copy + Send + Sync>() {
    let _: fn(&[T], usize) -> Vec<T> = bit_reversal::bit_reversal;
}

// backray_reference::center

const _: fn(&[f64], usize, f64) -> f64 = center::mismatch;

// backray_reference::compare

fn compare_relative_l2<T: Copy + Into<f64>>() {
    let _: fn(&[T], &[f64]) -> f64 = compare::relative_l2;
}
fn compare_excess_l2<T: Copy + Into<f64>, A: IntoIterator<Item = f64>>() {
    let _: fn(&[T], &[f64], A) -> f64 = compare::excess_l2;
}

// backray_reference::fft

const _: fn(usize, usize) -> Complex64 = fft::root;
const _: fn(usize) -> usize = fft::fast_len;
const _: fn(&[Complex64], usize) -> Vec<Complex64> = fft::forward;
const _: fn(&[Complex64], usize) -> Vec<Complex64> = fft::inverse;
const _: fn(
    &[Complex64],
    usize,
    usize,
    fn(&[Complex64], usize) -> Vec<Complex64>,
) -> Vec<Complex64> = fft::both_axes;

// backray_reference::filter

same!(backray_reference::filter::Filter, Filter);
same!(backray_reference::filter::Padding, Padding);
const _: fn(usize) -> usize = filter::padded_len;
const _: fn(Filter, usize) -> Vec<f64> = filter::response;
const _: fn(&[f64], usize, Filter, Padding) -> Vec<f64> = filter::filter_rows;

// backray_reference::gridding

const _: f64 = gridding::KERNEL_RADIUS;
const _: f64 = gridding::KERNEL_BETA;
const _: fn(f64) -> f64 = gridding::kernel;
const _: fn(&[f64], &Geometry) -> Vec<f64> = gridding::backproject;

implements!(Gridding: Clone, Debug, Threads, Unwinds);
fields! { Gridding: period: usize, side: usize, gains: Vec<Complex64> }
const _: fn(&Geometry) -> Gridding = Gridding::new;
const _: fn(&Gridding, &Geometry) -> Vec<f64> = Gridding::untaper;
const _: fn(&Gridding, &Geometry, isize) -> Complex64 = Gridding::shift;

// backray_reference::half_acquisition

implements!(Widening: Clone, Debug, PartialEq, Threads, Unwinds);
fields! { Widening: width: usize, first: usize, weights: Vec<f64> }
const _: fn(usize, f64) -> Option<Widening> = Widening::new;
const _: fn(&Widening, &[f64]) -> Vec<f64> = Widening::apply;

// backray_reference::normalize

const _: usize = normalize::FILL_REACH;
const _: f64 = normalize::LARGEST;
const _: fn(f64, f64, f64) -> Option<f64> = normalize::attenuation;
const _: fn(&[Option<f64>]) -> Vec<f64> = normalize::fill_row;

// backray_reference::paganin

const _: f64 = paganin::LEAST_TRANSMISSION;

implements!(Paganin: Value, Threads, Unwinds);
const _: fn(f64, f64, f64, f64) -> Result<Paganin, GeometryError> = Paganin::new;

// backray_reference::phantom

implements!(Ellipsoid: Value, Threads, Unwinds);
const _: fn([f64; 3], [f64; 3], f64, f64) -> Ellipsoid = Ellipsoid::new;

implements!(Phantom: Clone, Debug, Default, PartialEq, Threads, Unwinds);
const _: fn(f64, f64, f64, f64) -> Phantom = Phantom::disc;
const _: fn(Phantom, f64, f64, f64, f64) -> Phantom = Phantom::with_disc;
const _: fn(Phantom, Ellipsoid) -> Phantom = Phantom::with;
const _: fn(usize, usize) -> Phantom = Phantom::specimen;
const _: fn(&Phantom, &mut [f64], f64, f64, f64) = Phantom::project;
const _: fn(&Phantom, &Geometry, f64) -> Vec<f64> = Phantom::sinogram;
const _: fn(&Phantom, &Geometry, f64) -> Vec<f64> = Phantom::slice;

// backray_reference::random

implements!(Random: Clone, Debug, Threads, Unwinds);
const _: fn(u64) -> Random = Random::new;
const _: fn(&mut Random) -> u64 = Random::bits;
const _: fn(&mut Random) -> f64 = Random::uniform;
const _: fn(&mut Random) -> f64 = Random::normal;
const _: fn(&mut Random, usize) -> Vec<f32> = Random::noise;

// backray_reference::rings

const _: fn(&[f64], usize, f64) -> Vec<Repair> = rings::diagnose;
const _: usize = rings::FOLLOW;
const _: fn(&[f64], usize) -> Vec<f64> = rings::segment_medians;
const _: fn(&[f64], usize, f64) -> Vec<f64> = rings::remove_stripes;
fn rings_median<A: IntoIterator<Item = f64>>() {
    let _: fn(A) -> f64 = rings::median;
}
fn rings_repaired<A: Fn(usize, usize) -> f64>() {
    let _: fn(A, usize, &[Repair], usize, usize) -> f64 = rings::repaired;
}

implements!(Segments: Clone, Copy, Debug, Threads, Unwinds);
fields! { Segments: angles: usize, count: usize, taken: usize }
const _: fn(usize) -> Segments = Segments::new;
const _: fn(&Segments, usize, usize) -> usize = Segments::angle;

implements!(Defect: Value, Default, Eq, Ord, PartialOrd, Threads, Unwinds);
variants!(Defect: None, Partial, Dead);
const _: fn(Defect) = |(Defect::None | Defect::Partial | Defect::Dead)| ();

implements!(Repair: Value, Default, Threads, Unwinds);
fields! { Repair: offset: f64, defect: Defect, neighbours: [usize; 2] }

// backray_reference::transpose

fn transpose<T: Copy + Send + Sync>() {
    let _: fn(&[T], usize, usize) -> Vec<T> = transpose::transpose;
}
fn transpose_pad_transpose<T: Copy + Default + Send + Sync, A: Fn(T) -> T + Sync>() {
    let _: fn((&[T], Matrix), (&mut [T], Matrix), usize, A) = transpose::pad_transpose;
}

implements!(Matrix: Value, Eq, Threads, Unwinds);
fields! { Matrix: rows: usize, columns: usize, offset: usize, leading: usize, stride: usize }
const _: fn(usize, usize) -> Matrix = Matrix::new;
const _: fn(Matrix, usize) -> Matrix = Matrix::with_offset;
const _: fn(Matrix, usize) -> Matrix = Matrix::with_leading;
const _: fn(Matrix, usize) -> Matrix = Matrix::with_stride;

// backray_reference::zingers

const _: f64 = zingers::THRESHOLD;
const _: fn(usize) -> [[isize; 2]; 8] = zingers::neighbours;
const _: fn(isize, usize) -> usize = zingers::mirrored;
const _: fn(f64, [f64; 8]) -> f64 = zingers::cleaned;
const _: fn(&[f64], usize) -> Vec<f64> = zingers::remove_zingers;
