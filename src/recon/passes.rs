//! Groups steps into passes, and works out what each block of a pass must read.

use std::ops::Range;
use std::sync::Arc;

use super::report::Tally;
use crate::frames::mirrored;
use crate::steps::{Block, Needs, Shape, Step, Steps};
use crate::{Error, Monitor, Result};

/// Which axes the work is cut along.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cut {
    Angles,
    Rows,
    /// Into slabs, each of which is summed from blocks of a few angles.
    Both,
}

/// Steps that a block goes through without leaving its device.
#[derive(Clone)]
pub(super) struct Pass {
    pub(super) steps: Steps,
    pub(super) cut: Cut,
    /// The whole scan's shape before each step, and after the last.
    whole: Vec<Shape>,
    /// The rows or slices of its whole result.
    pub(super) height: usize,
    /// The angles in a block, if it is cut along both axes. They are a multiple of its [`group`](Pass::group).
    pub(super) views: usize,
    /// The frames that it is made for, if it is cut into rows.
    pub(super) frames: Range<usize>,
    /// Whether its frames are on the GPU already.
    pub(super) is_resident: bool,
    /// The steps on slices that follow a sum. They get a finished slab a few slices at a time.
    pub(super) tail: Option<Box<Pass>>,
}

/// As few passes as give each step what it needs. There is always one.
pub(super) fn passes(steps: &Steps, mut shape: Shape) -> Vec<Pass> {
    let (mut starts, mut cut, mut decided, mut keeps_rows) = (vec![0], None, 0, true);
    for (index, step) in steps.iter().enumerate() {
        let needs = step.needs();
        let wanted = cut_for(needs);
        // A margin is mirrored as rows are read, which is too early if a step then regroups them.
        let mirrors_late = matches!(needs, Needs::Rows { margin: 1.. }) && !keeps_rows;
        if mirrors_late || wanted.zip(cut).is_some_and(|(wanted, cut)| wanted != cut) {
            // Steps that suit any pass wait for the next, since they may enlarge what is kept.
            starts.push(decided);
            (cut, keeps_rows) = (None, true);
        }
        if !matches!(needs, Needs::Rows { .. } | Needs::Pairs) {
            (cut, decided) = (wanted.or(cut), index + 1);
            keeps_rows &= matches!(needs, Needs::Sinograms);
        }
    }
    starts.push(steps.len());
    let pass = |ends: &[usize]| {
        let pass = Pass::new(steps[ends[0]..ends[1]].into(), shape);
        shape = pass.output();
        pass
    };
    starts.windows(2).map(pass).collect()
}

fn cut_for(needs: Needs<'_>) -> Option<Cut> {
    match needs {
        Needs::Rows { .. }
        | Needs::Pairs
        | Needs::Band(_)
        | Needs::Moved { .. }
        | Needs::Slices { .. } => None,
        Needs::Sum(_) => Some(Cut::Both),
        Needs::Frames => Some(Cut::Angles),
        Needs::Sinograms | Needs::Views(_) => Some(Cut::Rows),
    }
}

impl Pass {
    /// How many rows, slices or frames it is cut along, to give this many rows or slices.
    pub(super) fn count(&self, rows: usize) -> usize {
        if self.cut == Cut::Angles { self.input()[0] } else { rows }
    }

    pub(super) fn new(mut steps: Steps, input: Shape) -> Self {
        let sum = steps.iter().position(|step| matches!(step.needs(), Needs::Sum(_)));
        let later = steps.split_off(sum.map_or(steps.len(), |sum| sum + 1));
        let (mut whole, mut height) = (vec![input], input[usize::from(!takes_slices(&steps))]);
        for (index, step) in steps.iter().enumerate() {
            height = step.height(height);
            whole.push(step.output(whole[index], height));
        }
        let cut = steps.iter().find_map(|step| cut_for(step.needs())).unwrap_or(Cut::Rows);
        let tail = (!later.is_empty()).then(|| Box::new(Self::new(later, whole[steps.len()])));
        let pass = Self {
            steps,
            cut,
            whole,
            height,
            views: 0,
            frames: 0..input[0],
            is_resident: false,
            tail,
        };
        Self { views: pass.group(), ..pass }
    }

    /// How many views are merged for its sum.
    pub(super) fn merged(&self) -> usize {
        match self.steps.last().map(|step| step.needs()) {
            Some(Needs::Sum(acquisition)) => {
                acquisition.merging().map_or(1, |merging| merging.group)
            }
            _ => 1,
        }
    }

    /// The views that must be in one block: two share a transform, and more may be merged.
    pub(super) fn group(&self) -> usize {
        self.merged().max(2)
    }

    /// The same for only these frames.
    pub(super) fn of_frames(self, frames: Range<usize>) -> Self {
        Self { frames, ..self }
    }

    /// Each step, with the columns that it takes.
    pub(super) fn widths(&self) -> impl Iterator<Item = (&Arc<dyn Step>, usize)> {
        self.steps.iter().zip(self.whole.iter().map(|shape| shape[2]))
    }

    pub(super) fn input(&self) -> Shape {
        self.whole[0]
    }

    /// The shape of its whole result, before any tail.
    pub(super) fn computed(&self) -> Shape {
        self.whole[self.steps.len()]
    }

    pub(super) fn output(&self) -> Shape {
        self.tail.as_ref().map_or(self.computed(), |tail| tail.output())
    }

    /// Whether what comes before a step is slices. Those come first in their shape, where projections
    /// have their angles.
    fn has_slices(&self, step: usize) -> bool {
        takes_slices(&self.steps)
            || self.steps[..step]
                .iter()
                .any(|step| matches!(step.needs(), Needs::Views(_) | Needs::Sum(_)))
    }

    /// The frames that these rows or slices need. Two share a transform, so they come in pairs.
    pub(super) fn frames_for(&self, result: Range<usize>) -> Range<usize> {
        let Some(Needs::Sum(acquisition)) = self.steps.last().map(|step| step.needs()) else {
            return self.frames.clone();
        };
        let views = acquisition.footprint(self.before_tail(result)).views;
        views.start / 2 * 2..views.end.next_multiple_of(2).min(self.frames.end)
    }

    /// The slices that a pass of steps on slices needs for these.
    pub(super) fn slices_for(&self, result: Range<usize>) -> Range<usize> {
        let Range { start, end } = self.spans(result, true)[0];
        start as usize..end as usize
    }

    fn before_tail(&self, result: Range<usize>) -> Range<usize> {
        self.tail.as_ref().map_or(result.clone(), |tail| tail.slices_for(result))
    }

    /// Gives these slices by a pass of steps on slices, on the CPU, from [those that they need](Self::slices_for).
    pub(super) fn on_slices(
        &self,
        slices: Range<usize>,
        values: &[f32],
        monitor: &Monitor,
    ) -> Result<Vec<f32>> {
        let (extent, tally) = (self.extent(0..1, slices, None)?, Tally::new(0));
        self.steps.iter().enumerate().try_fold(values.to_vec(), |values, (index, step)| {
            extent.at(index, &tally, monitor, |block| step.apply(values, block))
        })
    }

    /// The rows before each step, and after the last, that give these rows or slices of its result.
    fn spans(&self, result: Range<usize>, margins: bool) -> Vec<Range<isize>> {
        let signed = |range: Range<usize>| range.start as isize..range.end as isize;
        let mut spans = vec![signed(self.before_tail(result))];
        for (step, input) in self.steps.iter().zip(&self.whole).rev() {
            let Range { start, end } = spans[0];
            let span = match step.needs() {
                Needs::Rows { margin } if margins => start - margin as isize..end + margin as isize,
                Needs::Rows { .. } | Needs::Pairs | Needs::Sinograms => start..end,
                Needs::Slices { margin } => {
                    (start - margin as isize).max(0)..(end + margin as isize).min(input[0] as isize)
                }
                Needs::Band(rows) => start * rows as isize..end * rows as isize,
                Needs::Moved { least, most } => {
                    let [first, last] = [start + least, end - 1 + most]
                        .map(|row| row.clamp(0, input[1] as isize - 1));
                    first..last + 1
                }
                Needs::Frames => signed(0..input[1]),
                Needs::Views(acquisition) | Needs::Sum(acquisition) => {
                    signed(acquisition.footprint(start as usize..end as usize).rows)
                }
            };
            spans.insert(0, span);
        }
        spans
    }

    /// The input's rows, ascending, that these rows or slices need, with or without the margins.
    pub(super) fn rows_for(&self, result: &[usize], margins: bool) -> Vec<usize> {
        let mut needed = vec![false; self.input()[1]];
        for run in runs(result) {
            let rows = self.spans(run, margins).swap_remove(0);
            rows.for_each(|row| needed[mirrored(row, self.input()[1])] = true);
        }
        (0..needed.len()).filter(|&row| needed[row]).collect()
    }

    /// The shapes, before each step and after the last, of any block of `len` along the cut.
    pub(super) fn shapes(&self, len: usize) -> Vec<Shape> {
        let [angles, rows] = match self.cut {
            Cut::Rows => [self.frames.len(), len],
            Cut::Angles => [len, self.height],
            Cut::Both => [self.views, len],
        };
        let mut rows = vec![self.tail.as_ref().map_or(rows, |tail| tail.shapes(rows)[0][0])];
        for (step, input) in self.steps.iter().zip(&self.whole).rev() {
            let most = match step.needs() {
                Needs::Rows { margin } => rows[0] + 2 * margin,
                Needs::Pairs | Needs::Sinograms => rows[0],
                Needs::Slices { margin } => input[0].min(rows[0] + 2 * margin),
                Needs::Band(band) => rows[0] * band,
                Needs::Moved { least, most } => input[1].min(rows[0] + most.abs_diff(least)),
                Needs::Frames => input[1],
                Needs::Views(acquisition) | Needs::Sum(acquisition) => {
                    acquisition.most_rows(rows[0])
                }
            };
            rows.insert(0, most);
        }
        self.shapes_of(angles, &rows)
    }

    fn shapes_of(&self, angles: usize, rows: &[usize]) -> Vec<Shape> {
        let [_, height, width] = self.input();
        let mut shapes = vec![if self.has_slices(0) {
            [rows[0], height, width]
        } else {
            [angles, rows[0], width]
        }];
        for (index, step) in self.steps.iter().enumerate() {
            shapes.push(step.output(shapes[index], rows[index + 1]));
        }
        shapes
    }

    /// The block that gives these angles and rows of its result. With `padded`, it takes the shapes
    /// of a block of that length.
    pub(super) fn extent(
        &self,
        angles: Range<usize>,
        result: Range<usize>,
        padded: Option<usize>,
    ) -> Result<Extent> {
        let all = self.frames_for(result.clone());
        let spans = self.spans(result.clone(), true);
        let exact: Vec<_> = spans.iter().map(ExactSizeIterator::len).collect();
        let shapes =
            padded.map_or_else(|| self.shapes_of(angles.len(), &exact), |len| self.shapes(len));
        let mut rows = Vec::new();
        for (index, span) in spans.iter().enumerate() {
            let [capacity, height] = [shapes[index], self.whole[index]]
                .map(|shape| shape[usize::from(!self.has_slices(index))]);
            if span.len() > capacity {
                return Err(Error::Shape(format!(
                    "a block of {capacity} rows cannot hold rows {span:?}"
                )));
            }
            let row = |k: usize| mirrored((span.start + k as isize).min(span.end - 1), height);
            rows.push((0..capacity).map(row).collect());
        }
        let frames = (0..shapes[0][0]).map(|k| (angles.start + k).min(angles.end - 1)).collect();
        let [is_first, is_last] = [angles.start == all.start, angles.end == all.end];
        Ok(Extent {
            shapes,
            angles: frames,
            real_angles: angles.len(),
            rows,
            result,
            is_first,
            is_last,
        })
    }
}

fn takes_slices(steps: &Steps) -> bool {
    steps.first().is_some_and(|step| matches!(step.needs(), Needs::Slices { .. }))
}

/// The rows of the first pass's input that these rows or slices of the last one's result need.
pub(super) fn rows_for(passes: &[Pass], result: &[usize]) -> Vec<usize> {
    passes.iter().rev().fold(result.into(), |rows, pass| pass.rows_for(&rows, true))
}

/// Where a block lies, before each step of its pass and after the last.
pub(super) struct Extent {
    pub(super) shapes: Vec<Shape>,
    pub(super) angles: Vec<usize>,
    /// Those of them that are not padding.
    real_angles: usize,
    pub(super) rows: Vec<Vec<usize>>,
    /// The rows or slices that it gives, after any tail.
    pub(super) result: Range<usize>,
    /// Whether they are the first and the last that its result needs.
    pub(super) is_first: bool,
    pub(super) is_last: bool,
}

impl Extent {
    /// The first slice of its sum.
    pub(super) fn first_summed(&self) -> usize {
        self.rows[self.rows.len() - 1][0]
    }

    /// Calls `work` with the block as one step sees it.
    pub(super) fn at<T>(
        &self,
        step: usize,
        tally: &Tally,
        monitor: &Monitor,
        work: impl FnOnce(&Block<'_>) -> T,
    ) -> T {
        work(&Block {
            input: self.shapes[step],
            output: self.shapes[step + 1],
            angles: &self.angles,
            rows: &self.rows[step],
            results: &self.rows[step + 1],
            is_first: self.is_first,
            is_last: self.is_last,
            monitor,
            count: &|counts| {
                tally.add(&self.rows[step + 1], counts, [self.real_angles, self.angles.len()])
            },
        })
    }
}

/// Ascending numbers, as runs of neighbours.
pub(super) fn runs(numbers: &[usize]) -> impl Iterator<Item = Range<usize>> {
    numbers.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use backray_math::{Acquisition, Angles, Beam, Geometry};

    use super::*;
    use crate::steps::cone::Cone;
    use crate::steps::{GpuForm, Step};

    impl Step for Needs<'static> {
        fn name(&self) -> &'static str {
            ""
        }

        fn needs(&self) -> Needs<'_> {
            *self
        }

        fn apply(&self, values: Vec<f32>, _: &Block<'_>) -> Result<Vec<f32>> {
            Ok(values)
        }

        fn gpu_form(&self) -> Option<&dyn GpuForm> {
            None
        }
    }

    const ANY: Needs<'_> = Needs::Rows { margin: 0 };
    const NEAR: Needs<'_> = Needs::Rows { margin: 2 };

    fn plan(needs: &[Needs<'static>]) -> Vec<Pass> {
        passes(&needs.iter().map(|&needs| Arc::new(needs) as _).collect(), [7, 20, 5])
    }

    #[test]
    fn a_pass_ends_only_where_a_step_needs_another_cut() {
        use Needs::{Band, Frames, Sinograms};
        let shown = |needs: &[_]| {
            Vec::from_iter(plan(needs).iter().map(|pass| (pass.steps.len(), pass.cut)))
        };
        assert_eq!(shown(&[ANY, NEAR, Sinograms, NEAR, Sinograms]), [(5, Cut::Rows)]);
        assert_eq!(shown(&[NEAR, Frames, ANY, Sinograms]), [(2, Cut::Angles), (2, Cut::Rows)]);
        assert_eq!(shown(&[Sinograms, NEAR, Frames, Frames]), [(1, Cut::Rows), (3, Cut::Angles)]);
        assert_eq!(shown(&[Frames, ANY, NEAR, Frames]), [(1, Cut::Angles), (3, Cut::Angles)]);
        assert_eq!(shown(&[NEAR, Band(2), NEAR]), [(2, Cut::Rows), (1, Cut::Rows)]);
    }

    #[test]
    fn a_block_of_slices_reads_the_rows_that_its_acquisition_names() {
        let geometry = Geometry::new(5, Angles::half_turn(2).unwrap()).unwrap();
        let shifted = Beam::parallel().with_shifts(&[[0.0, 1.5], [0.0, -1.5]]);
        let slices = Arc::new(Cone::new(Acquisition::circular(&geometry, 20, &shifted).unwrap()));
        let pass = &passes(&vec![Arc::new(NEAR), slices], [2, 20, 5])[0];
        let extent = pass.extent(0..2, 8..11, Some(3)).unwrap();
        assert_eq!(extent.rows[1][..7], Vec::from_iter(6..13));
        assert_eq!((&extent.rows[2][..], extent.shapes[2]), (&[8, 9, 10][..], [3, 5, 5]));
        assert_eq!(pass.rows_for(&[8, 9, 10], true), Vec::from_iter(4..15));
    }

    #[test]
    fn a_sum_takes_only_the_views_that_see_its_slab_and_hands_on_to_its_tail() {
        let geometry = Geometry::new(5, Angles::half_turn(12).unwrap()).unwrap();
        let climbing = Beam::parallel()
            .with_shifts(&Vec::from_iter((0..12).map(|k| [0.0, -4.0 * f64::from(k)])));
        let sum = Arc::new(Cone::new(Acquisition::circular(&geometry, 20, &climbing).unwrap()));
        let pass = &passes(&vec![sum, Arc::new(Needs::Slices { margin: 0 })], [12, 20, 5])[0];
        assert_eq!((pass.frames_for(8..11), pass.frames_for(18..20)), (0..4, 0..6));
        assert_eq!(
            (pass.steps.len(), pass.tail.as_ref().map(|tail| tail.input())),
            (1, Some([20, 5, 5]))
        );
    }

    #[test]
    fn margins_are_mirrored_and_padding_reads_no_new_row() {
        let pass = &plan(&[NEAR, Needs::Sinograms])[0];
        assert_eq!(pass.extent(0..7, 0..1, Some(3)).unwrap().rows[0], [2, 1, 0, 1, 2, 2, 2]);
        assert_eq!(pass.rows_for(&[0, 10, 19], true), [0, 1, 2, 8, 9, 10, 11, 12, 17, 18, 19]);
        let binned = &plan(&[NEAR, Needs::Band(3)])[0];
        assert_eq!((binned.height, binned.rows_for(&[5], true)), (6, Vec::from_iter(13..20)));
    }
}
