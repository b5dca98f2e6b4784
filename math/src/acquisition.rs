//! Views of a volume: which kernel suits them, and what a part of the volume needs.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use crate::faces::Face;
use crate::merging::{Merging, REACH};
use crate::vector::{Vector, cross, dot, norm};
use crate::{
    Angles, Beam, Detector, Geometry, GeometryError, Grid, Helix, Hull, MAX_WIDTH, Orbit, Pose,
    Source, Trajectory, View, Views, Volume, Windows,
};

/// Rows are counted as needed from this near, since a kernel's f32 position may be that far out.
const ROUNDING: f64 = 0.01;
/// What moves no voxel's shadow by this many pixels is a table's rounding, and is dropped.
const NEGLIGIBLE: f64 = 2e-3;
/// No voxel may be more magnified than this, beside the volume's middle.
const MOST_MAGNIFIED: f64 = 21.0;
/// Slices whose views are looked for together.
const BAND: usize = 128;

/// Which kernels suit some views, from the fastest to the most general.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Each slice is a parallel beam's, and is computed from one row.
    Planar,
    /// The voxels along z share their column and their magnification.
    Upright,
    /// Anything else.
    General,
}

/// A level circle about the middle of the slices, with voxels as large as its pixels there.
#[derive(Clone, Debug)]
pub struct Circle {
    /// Its angles, and the slices as a region of a square. The centre is the first view's.
    pub geometry: Geometry,
    /// One over the distance to the source.
    pub inverse_distance: f64,
    /// The row of slice 0, if the acquisition is [`Kind::Planar`].
    pub first_row: Option<usize>,
}

/// What some slices are computed from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Footprint {
    /// From the first view that sees them to the last.
    pub views: Range<usize>,
    /// The detector's rows.
    pub rows: Range<usize>,
}

/// All that says where a voxel is seen. Nothing outside it may assume which rows a slice comes from.
#[derive(Clone, Debug)]
pub struct Acquisition {
    views: Views,
    volume: Volume,
    pivot: Vector,
    matrices: Arc<[View]>,
    is_upright: bool,
    is_full_turn: Arc<OnceLock<bool>>,
    circle: Option<Circle>,
    /// Of each slice, if any view sees it.
    footprints: Arc<OnceLock<Vec<Option<Footprint>>>>,
    faces: Arc<OnceLock<Vec<Face>>>,
    has_wide_rays: bool,
    windows: Option<Arc<Windows>>,
    merging: Option<Arc<Merging>>,
}

impl Acquisition {
    /// Refuses a volume that reaches a source.
    pub fn new(views: Views, volume: Volume) -> Result<Self, GeometryError> {
        let mut all = Self {
            pivot: volume.middle(),
            views,
            volume,
            matrices: Arc::new([]),
            is_upright: false,
            is_full_turn: Arc::default(),
            circle: None,
            footprints: Arc::default(),
            faces: Arc::default(),
            has_wide_rays: false,
            windows: None,
            merging: None,
        };
        all.pivot[2] += all.source_height().unwrap_or(0.0);
        let view =
            |index| View::of(&all.pose(index), all.detector()).ok_or(GeometryError::Behind(index));
        let mut matrices = (0..all.views.len()).map(view).collect::<Result<Vec<_>, _>>()?;
        let size = all.size();
        let is_upright = |view: &View| {
            (view.across[2].abs() + view.depth[2].abs() * size * norm(view.across)) * size
                < NEGLIGIBLE
        };
        all.is_upright = matrices.iter().all(is_upright);
        for view in matrices.iter_mut().filter(|_| all.is_upright) {
            (view.across[2], view.depth[2]) = (0.0, 0.0);
        }
        all.matrices = matrices.into();
        all.circle = all.find_circle();
        all.check().map(|()| all)
    }

    /// A circular scan with its default volume, on a detector of `rows`.
    pub fn circular(geometry: &Geometry, rows: usize, beam: &Beam) -> Result<Self, GeometryError> {
        Trajectory::Circle(geometry.clone(), beam.clone()).acquisition(
            rows,
            &Grid::default(),
            false,
        )
    }

    /// The same with rays as wide as their pixels. Thin ones pass between voxels that are finer than
    /// the pixels, which a solver would turn into stripes.
    #[must_use]
    pub fn with_wide_rays(&self) -> Self {
        Self { faces: Arc::default(), has_wide_rays: true, ..self.clone() }
    }

    pub(crate) fn has_wide_rays(&self) -> bool {
        self.has_wide_rays
    }

    /// The same, where each voxel takes only the views in its window.
    #[must_use]
    pub fn with_windows(self, windows: Windows) -> Self {
        Self { windows: Some(Arc::new(windows)), ..self }
    }

    /// Those of a helix that is backprojected.
    pub fn windows(&self) -> Option<&Windows> {
        self.windows.as_deref()
    }

    /// The same, backprojected hierarchically.
    #[must_use]
    pub fn with_merging(self, merging: Merging) -> Self {
        Self { merging: Some(Arc::new(merging)), ..self }
    }

    /// How its views are merged, if they are.
    pub fn merging(&self) -> Option<&Merging> {
        self.merging.as_deref()
    }

    /// The views that a backprojection sums: the merged ones, or else all.
    pub fn summed(&self) -> &[View] {
        self.merging().map_or(&self.matrices, |merging| &merging.views)
    }

    /// The same volume in other views.
    pub fn with_views(&self, views: Views) -> Result<Self, GeometryError> {
        Self::new(views, self.volume.clone())
    }

    /// Another volume in the same views.
    pub fn with_volume(&self, volume: Volume) -> Result<Self, GeometryError> {
        Self::new(self.views.clone(), volume)
    }

    /// The volume's longest side.
    fn size(&self) -> f64 {
        self.volume.shape.into_iter().fold(1, usize::max) as f64
    }

    /// The height that all sources share, if their detectors are upright.
    fn source_height(&self) -> Option<f64> {
        let height = |index: usize| {
            let pose = self.pose(index);
            let Source::Point(source) = pose.source else { return None };
            (pose.normal()[2].abs() * self.size() < NEGLIGIBLE).then_some(source[2])
        };
        let first = height(0)?;
        let is_level =
            |index| height(index).is_some_and(|height| (height - first).abs() < NEGLIGIBLE);
        (1..self.views.len()).all(is_level).then(|| tidied(first))
    }

    fn find_circle(&self) -> Option<Circle> {
        let (volume, first, size) = (&self.volume, self.matrices[0], self.size());
        let inverse_distance = norm(first.depth);
        let is_like = |found: Vector, wanted: Vector, reach: f64| {
            (0..3).all(|k| (found[k] - wanted[k]).abs() * reach < NEGLIGIBLE)
        };
        let is_circular = |view: &View| {
            let along = cross(view.across, [0.0, 0.0, 1.0]);
            (norm(view.across) - 1.0).abs() * size < NEGLIGIBLE
                && is_like(view.down, [0.0, 0.0, 1.0], size)
                && is_like(view.depth, along.map(|part| part * inverse_distance), size * size)
        };
        let [slices, height, width] = volume.shape;
        let [x, y, _] = volume.index(volume.field.middle);
        let is_centred = volume.is_level() && (x - self.pivot[0]).hypot(y - self.pivot[1]) < 1.0;
        let fits = height % 2 == width % 2 && (is_centred || !volume.is_masked);
        (fits && self.is_upright && self.matrices.iter().all(is_circular)).then_some(())?;

        let radians = self.matrices.iter().map(|view| (-view.across[1]).atan2(view.across[0]));
        let angles = Angles::from_radians(&Vec::from_iter(radians)).ok()?;
        let side = height.max(width);
        let [x, y] = [(0, width), (1, height)].map(|(axis, len)| {
            volume.roi[axis].start + (side - len) / 2..volume.roi[axis].end + (side - len) / 2
        });
        let geometry = Geometry::new(self.detector().columns, angles)
            .and_then(|geometry| geometry.with_center(tidied(first.origin[0])))
            .and_then(|geometry| geometry.with_size(side)?.with_roi(x, y))
            .ok()?
            .with_mask(volume.is_masked)
            .with_mask_diameter(self.mask_diameter());

        let row = first.origin[1] - self.pivot[2];
        let is_still =
            |view: &View| (0..2).all(|k| (view.origin[k] - first.origin[k]).abs() < NEGLIGIBLE);
        let is_planar = self.views.is_parallel()
            && (row - row.round()).abs() < NEGLIGIBLE
            && (0.0..=self.detector().rows as f64 - slices as f64).contains(&row.round())
            && self.matrices.iter().all(is_still);
        Some(Circle {
            geometry,
            inverse_distance,
            first_row: is_planar.then(|| row.round() as usize),
        })
    }

    /// That of the field, in voxels.
    pub(crate) fn mask_diameter(&self) -> f64 {
        let diameter = 2.0 * self.volume.field.radius / self.volume.voxel;
        if (diameter - diameter.round()).abs() < NEGLIGIBLE { diameter.round() } else { diameter }
    }

    fn check(&self) -> Result<(), GeometryError> {
        let is_near =
            |view: &View| view.origin.iter().all(|at| at.abs() <= 16.0 * MAX_WIDTH as f64);
        if self.kind() != Kind::Planar && !self.matrices.iter().all(is_near) {
            return Err(GeometryError::Beam("the volume must be near the detector in every view"));
        }
        let (hull, field) = (self.hull(0..self.slices() as isize), self.volume.field);
        let nearest = |view: &View| {
            let in_hull = view.nearest(&hull);
            if self.has_level_mask() {
                return in_hull;
            }
            // An oblique mask keeps no more than a long piece of the field.
            let direction = self.volume.axes.map(|axis| dot(axis, field.direction));
            let middle = self.counted_from_pivot(self.volume.index(field.middle));
            let sideways = norm(cross(view.depth, direction)) * self.mask_diameter() / 2.0;
            let lengthways = dot(view.depth, direction).abs() * (self.size() + norm(middle));
            in_hull.max(1.0 + dot(view.depth, middle) - sideways - lengthways)
        };
        let worst = self
            .matrices
            .iter()
            .map(|view| (nearest(view), view))
            .min_by(|a, b| a.0.total_cmp(&b.0));
        match worst {
            Some((nearest, view)) if nearest * MOST_MAGNIFIED <= 1.0 => {
                let distance = norm(view.depth).recip();
                Err(GeometryError::SourceInside { distance, reach: (1.0 - nearest) * distance })
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn counted_from_pivot(&self, index: Vector) -> Vector {
        [0, 1, 2].map(|k| index[k] - self.pivot[k])
    }

    /// The views.
    pub fn views(&self) -> &Views {
        &self.views
    }

    /// The volume.
    pub fn volume(&self) -> &Volume {
        &self.volume
    }

    /// The detector.
    pub fn detector(&self) -> Detector {
        self.views.detector()
    }

    /// The volume's slices.
    pub fn slices(&self) -> usize {
        self.volume.shape[0]
    }

    /// (views, rows, columns).
    pub fn projections_shape(&self) -> [usize; 3] {
        [self.views.len(), self.detector().rows, self.detector().columns]
    }

    /// The column, the row and the slice that points are counted from: the volume's middle, at the
    /// sources' height if they share one.
    pub fn pivot(&self) -> Vector {
        self.pivot
    }

    /// Each projection's matrix.
    pub fn matrices(&self) -> &[View] {
        &self.matrices
    }

    /// One projection's pose, in voxels from the pivot.
    pub fn pose(&self, index: usize) -> Pose {
        let pivot = self.volume.point(self.pivot);
        self.views.poses()[index].mapped(pivot, |vector| self.volume.steps(vector))
    }

    /// Which kernels suit it.
    pub fn kind(&self) -> Kind {
        match &self.circle {
            Some(Circle { first_row: Some(_), .. }) => Kind::Planar,
            _ if self.is_upright => Kind::Upright,
            _ => Kind::General,
        }
    }

    /// What keeps it from being [`Kind::Planar`], for a message.
    pub fn departure(&self) -> &'static str {
        match Orbit::new(&self.views) {
            Err(_) if Helix::new(&self.views).is_some() => "a helix",
            _ if !self.views.is_parallel() => "a cone beam",
            Err(_) => "these views",
            Ok(orbit) if orbit.axis.is_laminography => "laminography",
            Ok(orbit) if orbit.tilts().any(|tilt| tilt.abs() > 1e-9) => "a tilted axis",
            Ok(orbit)
                if self.views.poses().iter().any(|pose| {
                    let [seen, first] =
                        [pose, &self.views.poses()[0]].map(|pose| pose.sees(orbit.axis.point));
                    (seen[0] - first[0]).hypot(seen[1] - first[1]) > NEGLIGIBLE
                }) =>
            {
                "shifted frames"
            }
            Ok(_) => "this grid of voxels",
        }
    }

    /// The same as a few numbers, if it is that simple.
    pub fn circle(&self) -> Option<&Circle> {
        self.circle.as_ref()
    }

    /// The geometry of each slice, if it is [`Kind::Planar`].
    pub fn planar(&self) -> Option<&Geometry> {
        self.circle
            .as_ref()
            .filter(|circle| circle.first_row.is_some())
            .map(|circle| &circle.geometry)
    }

    /// Whether the views go all the way round an axis.
    pub fn is_full_turn(&self) -> bool {
        *self
            .is_full_turn
            .get_or_init(|| Orbit::new(&self.views).is_ok_and(|orbit| orbit.is_full()))
    }

    /// The faces that the general projector resamples its views on.
    pub fn faces(&self) -> &[Face] {
        self.faces.get_or_init(|| {
            (0..self.views.len()).flat_map(|index| Face::all(self, index)).collect()
        })
    }

    /// How many columns and how many rows a voxel usually covers.
    pub fn pixels_per_voxel(&self) -> [f64; 2] {
        let field = self.volume.field.middle;
        let along =
            |step: fn(&Pose) -> Vector| {
                let each = self.views.poses().iter();
                crate::median(each.map(|pose| {
                    self.volume.voxel * pose.magnification(field).abs() / norm(step(pose))
                }))
            };
        [along(|pose| pose.column), along(|pose| pose.row)]
    }

    /// What holds the voxels of some slices that are computed. They may lie beyond the volume's ends.
    pub fn hull(&self, slices: Range<isize>) -> Hull {
        let [x, y] =
            self.volume.roi.clone().map(|range| [range.start, range.end - 1].map(|at| at as f64));
        let ends = [x, y, [slices.start as f64, (slices.end - 1) as f64]];
        let [x, y, _] = self.counted_from_pivot(self.volume.index(self.volume.field.middle));
        let is_round = self.volume.is_masked && self.volume.is_level();
        Hull {
            bounds: [0, 1, 2].map(|k| ends[k].map(|end| end - self.pivot[k])),
            radius: if is_round { self.mask_diameter() / 2.0 + x.hypot(y) } else { f64::INFINITY },
        }
    }

    /// The views and the rows that these slices are computed from. There is always one of each.
    pub fn footprint(&self, slices: Range<usize>) -> Footprint {
        if let Some(first) = self.circle.as_ref().and_then(|circle| circle.first_row) {
            return Footprint {
                views: 0..self.views.len(),
                rows: first + slices.start..first + slices.end,
            };
        }
        let each = self.footprints.get_or_init(|| {
            (0..self.slices())
                .into_par_iter()
                .step_by(BAND)
                .flat_map_iter(|first| self.footprints_from(first))
                .collect()
        });
        let seen = each[slices].iter().flatten().cloned();
        let exact = seen.reduce(Footprint::and).unwrap_or(Footprint { views: 0..1, rows: 0..1 });
        let Some(_) = self.merging else { return exact };
        let rows = exact.rows.start.saturating_sub(REACH)
            ..self.detector().rows.min(exact.rows.end + REACH);
        Footprint { views: 0..self.views.len(), rows }
    }

    /// Those of a band of slices. Along a long helix, few of the views see any of them.
    fn footprints_from(&self, first: usize) -> impl Iterator<Item = Option<Footprint>> {
        let slices = first..self.slices().min(first + BAND);
        let band = self.footprint_among(slices.clone(), 0..self.views.len());
        slices.map(move |slice| match self.windows() {
            Some(windows) => {
                Some(Footprint { views: windows.views_of(slice), rows: 0..self.detector().rows })
                    .filter(|footprint| !footprint.views.is_empty())
            }
            None => self.footprint_among(slice..slice + 1, band.clone()?.views),
        })
    }

    fn footprint_among(&self, slices: Range<usize>, views: Range<usize>) -> Option<Footprint> {
        let (hull, height) =
            (self.hull(slices.start as isize..slices.end as isize), self.detector().rows);
        let seen = |(index, view): (usize, &View)| {
            let [low, high] = view.rows_seeing(&hull);
            let [low, high] = [low.min(high) - ROUNDING, high.max(low) + ROUNDING];
            let [first, last] =
                [low.floor(), high.ceil()].map(|row| (row as usize).min(height - 1));
            // The first and the last row stand for one more each, and then fade.
            (high > -2.0 && low < height as f64 + 1.0)
                .then_some(Footprint { views: index..index + 1, rows: first..last + 1 })
        };
        views.clone().zip(&self.matrices[views]).filter_map(seen).reduce(Footprint::and)
    }

    /// The most rows that any `count` neighbouring slices need.
    pub fn most_rows(&self, count: usize) -> usize {
        if self.kind() == Kind::Planar {
            return count;
        }
        let slab =
            |first: usize| self.footprint(first..self.slices().min(first + count)).rows.len();
        (0..=self.slices().saturating_sub(count)).map(slab).max().unwrap_or(1)
    }
}

impl Footprint {
    fn and(self, other: Self) -> Self {
        let join = |a: Range<usize>, b: Range<usize>| a.start.min(b.start)..a.end.max(b.end);
        Self { views: join(self.views, other.views), rows: join(self.rows, other.rows) }
    }
}

/// Without the last bits, so that a half stays a half.
fn tidied(place: f64) -> f64 {
    const STEPS: f64 = (1 << 28) as f64;
    (place * STEPS).round() / STEPS
}
