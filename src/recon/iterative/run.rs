//! One run of a solver, from the larger volume that it models to the voxels that were asked for.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use backray_math::System;

use super::measured::{Character, Measured};
use super::recipe::Recipe;
use super::room::{Overhang, extension};
use super::solve::{Ends, Solve, Watch};
use super::space::{Fill, Take};
use super::step::SolverStep;
use crate::Result;
use crate::recon::{Device, Resources};

pub(super) struct Run<'a> {
    step: &'a SolverStep,
    pub(super) device: &'a Device,
    pub(super) resources: Resources<'a>,
    /// The rows that it has in all, and how many it has done for one iteration.
    rows: usize,
    done: AtomicUsize,
    has_told: OnceLock<()>,
    /// What total variation takes from the whole scan, and the weight that was chosen for it.
    pub(super) character: Option<Character>,
    weight: f64,
}

/// What a caller may add to a run. Its slices are those that are asked for.
#[derive(Default)]
pub(super) struct Guidance<'a> {
    pub(super) start: Option<&'a [f32]>,
    pub(super) watch: Option<Watch<'a>>,
}

impl<'a> Run<'a> {
    /// On this many rows.
    pub(super) fn new(
        step: &'a SolverStep,
        device: &'a Device,
        resources: Resources<'a>,
        rows: usize,
    ) -> Self {
        Self {
            step,
            device,
            resources,
            rows,
            done: AtomicUsize::new(0),
            has_told: OnceLock::new(),
            character: None,
            weight: 1.0,
        }
    }

    /// Tries weights on a `pilot`'s measurements, of a sample that may be wider than the view.
    pub(super) fn choose_weight(
        &mut self,
        pilot: &SolverStep,
        measured: &Measured<'_>,
        is_wide: bool,
        memory: usize,
    ) -> Result<()> {
        let Some(character) = self.character else { return Ok(()) };
        let is_tall = pilot.system.rows.len() > 1;
        let room = Overhang { is_wide, rows: [is_tall; 2] }.room_in(&pilot.system);
        let gpu = self.device.gpus().first();
        self.weight =
            self.within(room, memory, |solve| solve.choose_weight(gpu, measured, character))?;
        Ok(())
    }

    /// Says so once, if a `system` has been made larger.
    pub(super) fn tell_of(&self, system: &System, room: &System) {
        if let Some(notice) = extension(system, room).filter(|_| self.has_told.set(()).is_ok()) {
            self.resources.monitor.tell(notice);
        }
    }

    /// Does some `work` on a system, with its progress shown and its time counted.
    pub(super) fn within<T>(
        &self,
        system: System,
        memory: usize,
        work: impl FnOnce(&Solve<'_>) -> Result<T>,
    ) -> Result<T> {
        let (&SolverStep { recipe, pair, sampling, .. }, character) = (self.step, self.character);
        let Resources { monitor, clock, enough, .. } = self.resources;
        let progress = &|rows: usize, residual: f64| {
            let done = self.done.fetch_add(rows, Ordering::Relaxed) + rows;
            let trying = if rows == 0 { "trying weights, " } else { "" };
            let detail = format!("{trying}residual {:.2}%", 100.0 * residual);
            monitor.report_detail("iterating", Some(&detail), done / self.rows, recipe.iterations);
        };
        let recipe = Recipe { tv_weight: recipe.tv_weight * self.weight, ..recipe };
        let solve = Solve {
            recipe,
            system,
            pair,
            sampling,
            character,
            budget: [memory, enough],
            monitor,
            progress,
        };
        clock.time("iterate", || work(&solve))
    }

    /// Solves a `system` in the larger `room`, and delivers those of its slices that are asked for.
    /// Returns the sums of the squares of the residual and of the measurements.
    pub(super) fn solve(
        &self,
        system: &System,
        room: System,
        measured: &Measured<'_>,
        memory: usize,
        Guidance { start, watch }: Guidance<'_>,
        deliver: Take<'_>,
    ) -> Result<[f64; 2]> {
        let (scale, asked) = (self.step.scale, &self.step.asked);
        self.tell_of(system, &room);

        // The room has the same voxels, with as many more on each side.
        let ([x, y], [slices, height, width]) = (asked.volume().roi.clone(), asked.volume().shape);
        let [deep, high, wide] = room.acquisition.volume().shape;
        let first = room.slices.start - (deep - slices) as isize / 2;
        let line = |row: usize| (row + (high - height) / 2) * wide + (wide - width) / 2;
        let cropped = |take: Take<'_>, index: usize, values: &[f32]| {
            let Some(slice) = index.checked_add_signed(first).filter(|&slice| slice < slices)
            else {
                return Ok(());
            };
            let mut kept = vec![0.0; x.len() * y.len()];
            for ((out, row), columns) in
                kept.chunks_mut(x.len()).zip(y.clone()).zip(asked.in_field(slice as isize))
            {
                let values = &values[line(row) + x.start..][columns.clone()];
                out[columns].iter_mut().zip(values).for_each(|(out, value)| *out = scale * value);
            }
            take(slice, &kept)
        };
        let fill = start.map(|start| {
            move |index: usize, out: &mut [f32]| {
                let slice = index.saturating_add_signed(first).min(slices - 1);
                out.fill(0.0);
                for (row, values) in
                    start[slice * height * width..].chunks(width).take(height).enumerate()
                {
                    out[line(row)..][..width].copy_from_slice(values);
                }
            }
        });
        let (start, take) =
            (fill.as_ref().map(|fill| fill as Fill<'_>), &|index, values: &[f32]| {
                cropped(deliver, index, values)
            });
        let ends = Ends::Host { start, deliver: take };
        self.within(room, memory, |solve| match watch {
            None => solve.run(self.device, measured, ends),
            Some(watch) => {
                let watch =
                    &mut |iteration, residual, read: &mut dyn FnMut(Take<'_>) -> Result<()>| {
                        watch(iteration, residual, &mut |take| {
                            read(&|index, values| cropped(take, index, values))
                        })
                    };
                solve.run_whole(self.device.gpus().first(), measured, ends, Some(watch))
            }
        })
    }
}
