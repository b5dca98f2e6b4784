//! Tells from the mean projection whether a sample goes on beyond a volume.

use backray_math::{Axis, System};
use rayon::prelude::*;

use super::room::Overhang;

/// The sample is there where the mean projection passes this share of its peak.
const FAINT: f64 = 0.03;

/// Where the shadow of a system's volume ends, in each view.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Edges {
    /// The columns up to the first of these, and from the second on, lie beside it.
    pub sides: Vec<[usize; 2]>,
    /// Its first and its last row, among the system's.
    pub ends: Vec<[usize; 2]>,
}

/// Means over the views, each as long as a row.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Profiles {
    /// For each row: of its whole line, and outwards from each of the [`Edges`]' sides.
    pub rows: Vec<[Vec<f64>; 3]>,
    /// Of the rows at their ends.
    pub ends: [Vec<f64>; 2],
}

impl Edges {
    /// For so many rows, from the system's first.
    pub(super) fn new(system: &System, rows: usize) -> Self {
        let (scan, columns) = (&system.acquisition, system.acquisition.detector().columns);
        let hull = scan.hull(0..scan.slices() as isize);
        // Over a full turn, what passes the nearer edge is seen from the other side.
        let last = (columns - 1) as f64;
        let [left, right] = match scan.views().axis().filter(|_| scan.is_full_turn()) {
            Some(Axis { seen_at: [center, _], .. }) => {
                [center - center.max(last - center), center.max(last - center) + center]
            }
            None => [0.0, last],
        };
        let each = scan.matrices().iter().map(|view| {
            let [low, high] = view.columns_seeing(&hull);
            let sides = [low.max(left) + 2.5, high.min(right) - 0.5]
                .map(|edge| (edge as usize).min(columns));
            let end =
                |row: f64| (row.round() as usize).saturating_sub(system.rows.start).min(rows - 1);
            (sides, view.rows_seeing(&hull).map(end))
        });
        let (sides, ends) = each.unzip();
        Self { sides, ends }
    }

    /// `line` gives a view's row.
    pub(super) fn profiles<'a>(
        &self,
        rows: usize,
        line: impl Fn(usize, usize) -> &'a [f32] + Sync,
    ) -> Profiles {
        let (views, columns) = (self.sides.len() as f64, line(0, 0).len());
        fn add<'a>(sums: &mut [f64], values: impl IntoIterator<Item = &'a f32>, views: f64) {
            sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += f64::from(value) / views);
        }
        let of_row = |row: usize| {
            let mut means = [0; 3].map(|_| vec![0.0; columns]);
            for (view, &[left, right]) in self.sides.iter().enumerate() {
                let line = line(view, row);
                add(&mut means[0], line, views);
                add(&mut means[1], line[..left].iter().rev(), views);
                add(&mut means[2], &line[right..], views);
            }
            means
        };
        let at_end = |end: usize| {
            let mut mean = vec![0.0; columns];
            for (view, rows) in self.ends.iter().enumerate() {
                add(&mut mean, line(view, rows[end]), views);
            }
            mean
        };
        Profiles { rows: (0..rows).into_par_iter().map(of_row).collect(), ends: [0, 1].map(at_end) }
    }
}

impl Profiles {
    /// `noise` is that of one view.
    pub(super) fn overhang(&self, system: &System, noise: f64) -> Overhang {
        let means = self.rows.iter().flat_map(|[all, ..]| all);
        let peak = means.fold(0f64, |most, mean| most.max(mean.abs()));
        let least =
            (FAINT * peak).max(6.0 * noise / (system.acquisition.views().len() as f64).sqrt());
        // A single column may only be a faulty one.
        let shows = |means: &Vec<f64>| {
            means.windows(2).any(|pair| pair[0].abs().min(pair[1].abs()) > least)
        };
        let has_ends = !system.is_planar() || self.rows.len() > 1;
        Overhang {
            is_wide: self.rows.iter().any(|[_, left, right]| shows(left) || shows(right)),
            rows: self.ends.each_ref().map(|mean| has_ends && shows(mean)),
        }
    }
}
