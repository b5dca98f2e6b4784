//! Any view as a stack of resamplings: the shear-warp factorisation (Lacroute and Levoy, 1994).
//!
//! A face is a stand-in for the detector that is parallel to the planes of voxels. Its rays cross
//! each plane in a rectangular lattice, so a plane's picture on it is the plane itself, scaled and
//! moved. A voxel counts for its overlap with a ray's cell, as in the distance-driven method (De Man
//! and Basu, 2004). The real pixels are then interpolated from the face, by cubic convolution.

use std::ops::Range;

use crate::vector::{Vector, dot, plus, scaled};
use crate::{Acquisition, Pose, Source};

/// A face serves rays that move by at most this many voxels from one plane to the next.
const STEEPEST: f64 = 2.0;
/// A face's rays are a voxel apart, unless the real ones are then more than this many of them apart,
/// or fewer than the second.
const SPARSEST: f64 = 1.5;
const DENSEST: f64 = 0.125;
/// A plane whose cells are narrower than this is at the source or behind it.
pub const LEAST_CELL: f64 = 1e-4;
/// For the planes across x, y and z: that axis, the one along which a plane's lines follow each
/// other, and the one along each line.
pub const ORDERS: [[usize; 3]; 3] = [[0, 2, 1], [1, 2, 0], [2, 1, 0]];

/// Where a face's rays cross the planes, along one axis. Voxel v fills the places from v to v + 1.
/// In plane p, ray r fills those from edge(r, p) to edge(r + 1, p).
#[derive(Clone, Copy, Debug)]
pub struct Lattice {
    /// edge(0, 0).
    pub start: f64,
    /// How far that moves with each plane.
    pub shear: f64,
    /// A cell's width in plane 0.
    pub width: f64,
    /// How that grows with each plane.
    pub spread: f64,
}

impl Lattice {
    /// The width of a plane's cells.
    pub fn cell(&self, plane: f64) -> f64 {
        self.width + self.spread * plane
    }

    /// Where a ray's cell starts in a plane.
    pub fn edge(&self, ray: f64, plane: f64) -> f64 {
        self.start + self.shear * plane + ray * self.cell(plane)
    }

    /// How far a ray moves from one plane to the next.
    pub fn slope(&self, ray: f64) -> f64 {
        self.shear + self.spread * (ray + 0.5)
    }

    /// The same with its rays, its planes and its voxels counted from these.
    #[must_use]
    pub fn counted_from(&self, ray: isize, plane: isize, voxel: isize) -> Self {
        let (ray, plane) = (ray as f64, plane as f64);
        Self {
            start: self.edge(ray, plane) - voxel as f64,
            shear: self.shear + self.spread * ray,
            width: self.cell(plane),
            spread: self.spread,
        }
    }
}

/// A rectangle of one view's pixels, with the face that they are interpolated from.
#[derive(Clone, Debug)]
pub struct Face {
    /// The view's number.
    pub view: usize,
    /// The axis that its planes are across. [`ORDERS`] has the two others.
    pub axis: usize,
    /// The pixels' columns and rows.
    pub pixels: [Range<usize>; 2],
    /// The column and the row whose ray is the face's ray (0, 0).
    pub anchor: [usize; 2],
    /// A pixel that is d from the anchor lies at ray `warp[k]`·d / (1 + `perspective`·d).
    pub warp: [[f64; 2]; 2],
    /// See `warp`.
    pub perspective: [f64; 2],
    /// Its rays along the two other axes.
    pub lattices: [Lattice; 2],
    /// Whether its pixels all lie on ray 0 along each of them, as a fan beam's do along z.
    is_flat: [bool; 2],
}

/// The part of a face that joins some of its pixels to some voxels.
#[derive(Clone, Debug)]
pub struct Patch<'a> {
    /// The whole face.
    pub face: &'a Face,
    /// The detector's rows.
    pub rows: Range<usize>,
    /// The face's rays, along each of its axes.
    pub rays: [Range<isize>; 2],
}

impl Face {
    /// Those of one view. It is one, unless the cone is wide.
    pub(crate) fn all(acquisition: &Acquisition, view: usize) -> Vec<Self> {
        let (pose, detector) = (acquisition.pose(view), acquisition.detector());
        let ray = |[column, row]: [usize; 2]| {
            let [across, down] = detector.middle();
            pose.ray_through(pose.pixel([column as f64 - across, row as f64 - down]))
        };
        let (mut faces, mut pending) = (Vec::new(), vec![[0..detector.columns, 0..detector.rows]]);
        while let Some(pixels) = pending.pop() {
            let anchor = pixels.clone().map(|range| range.start.midpoint(range.end - 1));
            let central = ray(anchor);
            let axis =
                (0..3).max_by(|&a, &b| central[a].abs().total_cmp(&central[b].abs())).unwrap_or(0);
            let is_served = |pixel: [usize; 2]| {
                let ray = ray(pixel);
                ray.iter().all(|part| part.abs() <= STEEPEST * ray[axis] * central[axis].signum())
            };
            if corners(&pixels).into_iter().all(is_served) {
                faces.push(Self::new(acquisition, &pose, view, axis, pixels, anchor));
                continue;
            }
            let cut = usize::from(pixels[1].len() > pixels[0].len());
            let (mut first, mut second) = (pixels.clone(), pixels);
            (first[cut].end, second[cut].start) = (anchor[cut] + 1, anchor[cut] + 1);
            pending.extend([second, first]);
        }
        faces
    }

    fn new(
        acquisition: &Acquisition,
        pose: &Pose,
        view: usize,
        axis: usize,
        pixels: [Range<usize>; 2],
        anchor: [usize; 2],
    ) -> Self {
        let (detector, pivot) = (acquisition.detector(), acquisition.pivot());
        let pixel = pose.pixel([0, 1].map(|k| anchor[k] as f64 - detector.middle()[k]));
        let ray = pose.ray_through(pixel);
        // The lattice is laid out where the anchor's ray is as deep as the pivot.
        let point = plus(pixel, -dot(pose.normal(), pixel) / dot(pose.normal(), ray), ray);
        let shrink = pose.magnification([0.0; 3]).recip();
        let (divergence, mut perspective) = match pose.source {
            Source::Point(_) => (
                (shrink * ray[axis]).recip(),
                [pose.column[axis] / ray[axis], pose.row[axis] / ray[axis]],
            ),
            Source::Parallel(_) => (0.0, [0.0; 2]),
        };
        let slopes: Vector = scaled(ray[axis].recip(), ray);
        let sides = [ORDERS[axis][1], ORDERS[axis][2]];
        let mut warp = sides.map(|side| {
            [pose.column, pose.row].map(|step| shrink * (step[side] - slopes[side] * step[axis]))
        });
        let is_flat = [0, 1]
            .map(|k| detector.rows == 1 && warp[k][0].abs().max(slopes[sides[k]].abs()) < 1e-9);
        if is_flat.contains(&true) {
            (warp, perspective[1]) =
                ([0, 1].map(|k| if is_flat[k] { [0.0, 1.0] } else { [warp[k][0], 0.0] }), 0.0);
        }
        let widths = [0, 1].map(|k| {
            let pitch = warp[k][0].hypot(warp[k][1]);
            // A pixel that is seen from the side spans more voxels than it is wide.
            let sparsest =
                if acquisition.has_wide_rays() { slopes[sides[k]].hypot(1.0) } else { SPARSEST };
            1f64.clamp(pitch / sparsest, pitch / DENSEST)
        });

        let plane = point[axis] + pivot[axis];
        let lattice = |k: usize| {
            let (side, spread) = (sides[k], if is_flat[k] { 0.0 } else { widths[k] * divergence });
            // A kernel follows these in fixed point, and all its parts must find the same edges.
            let fixed = |value: f64| (value * 2f64.powi(32)).round() / 2f64.powi(32);
            let (shear, spread) = (fixed(slopes[side] - spread / 2.0), fixed(spread));
            let start = point[side] + pivot[side] + 0.5 - widths[k] / 2.0;
            Lattice {
                start: fixed(start - shear * plane),
                shear,
                width: fixed(widths[k] - spread * plane),
                spread,
            }
        };
        let warp = [0, 1].map(|k| warp[k].map(|step| step / widths[k]));
        Self {
            view,
            axis,
            pixels,
            anchor,
            warp,
            perspective,
            lattices: [0, 1].map(lattice),
            is_flat,
        }
    }

    /// Where a pixel lies among its rays.
    #[inline]
    pub fn place(&self, pixel: [usize; 2]) -> [f64; 2] {
        let [across, down] = [0, 1].map(|k| pixel[k] as f64 - self.anchor[k] as f64);
        let scale = (1.0 + self.perspective[0] * across + self.perspective[1] * down).recip();
        self.warp.map(|[a, b]| (a * across + b * down) * scale)
    }

    /// The length in one plane of the ray at a place.
    #[inline]
    pub fn stride(&self, place: [f64; 2]) -> f64 {
        let [a, b] = [0, 1].map(|k| self.lattices[k].slope(place[k]));
        (1.0 + a * a + b * b).sqrt()
    }

    /// Its part that joins some rows to a box of voxels, given along x, y and z, if any does.
    pub fn patch(&self, rows: Range<usize>, voxels: &[Range<isize>; 3]) -> Option<Patch<'_>> {
        let rows = rows.start.max(self.pixels[1].start)..rows.end.min(self.pixels[1].end);
        (!rows.is_empty()).then_some(())?;
        let places =
            corners(&[self.pixels[0].clone(), rows.clone()]).map(|pixel| self.place(pixel));
        let planes = [voxels[self.axis].start, voxels[self.axis].end - 1].map(|plane| plane as f64);
        let rays = [0, 1].map(|k| {
            let (lattice, side) = (&self.lattices[k], &voxels[ORDERS[self.axis][k + 1]]);
            let [low, high] = extremes(places.map(|place| place[k]));
            // Cubic convolution reaches two rays, from a place that f32 may have slightly wrong.
            let read = if self.is_flat[k] {
                [0.0, 1.0]
            } else {
                [(low - 1.01).floor(), (high + 3.01).floor()]
            };
            let ray = |voxel: isize, plane: f64| {
                (voxel as f64 - lattice.edge(0.0, plane)) / lattice.cell(plane)
            };
            let met = match planes.map(|plane| lattice.cell(plane) > LEAST_CELL) {
                [true, true] => extremes(
                    planes.iter().flat_map(|&plane| [ray(side.start, plane), ray(side.end, plane)]),
                ),
                [false, false] => [0.0; 2],
                _ => read,
            };
            read[0].max((met[0] + 1e-6).floor()) as isize
                ..read[1].min((met[1] - 1e-6).ceil()) as isize
        });
        rays.iter().all(|rays| !rays.is_empty()).then_some(Patch { face: self, rows, rays })
    }
}

impl Patch<'_> {
    /// Its lattices, counted from its own first ray and from a box's first voxel.
    pub fn lattices(&self, voxels: &[Range<isize>; 3]) -> [Lattice; 2] {
        let first = ORDERS[self.face.axis].map(|axis| voxels[axis].start);
        [0, 1]
            .map(|k| self.face.lattices[k].counted_from(self.rays[k].start, first[0], first[k + 1]))
    }
}

/// The weights of the four rays about a place, which is `past` the second (Keys, 1981).
#[inline(always)]
pub fn cubic(past: f32) -> [f32; 4] {
    let before = 1.0 - past;
    let inner = |away: f32| (1.5 * away - 2.5) * away * away + 1.0;
    [-0.5 * past * before * before, inner(past), inner(before), -0.5 * before * past * past]
}

fn corners([columns, rows]: &[Range<usize>; 2]) -> [[usize; 2]; 4] {
    let [[left, right], [top, bottom]] = [columns, rows].map(|range| [range.start, range.end - 1]);
    [[left, top], [right, top], [left, bottom], [right, bottom]]
}

fn extremes(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    values
        .into_iter()
        .fold([f64::MAX, f64::MIN], |[low, high], value| [low.min(value), high.max(value)])
}
