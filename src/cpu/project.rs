//! Forward projection and its transpose. Both directions walk the same rays with the same weights:
//! one gathers along them, and the other scatters into planes that only its thread has.

mod cone;
mod faces;
mod parallel;

use backray_math::{Pair, System, Tracing};

use super::{Gridder, LANES};
use crate::{Monitor, Result};

pub(crate) struct Projector {
    system: System,
    gridder: Option<Gridder>,
}

impl Projector {
    pub(crate) fn new(system: &System, pair: Pair) -> Self {
        let gridder = match (system.tracing(), pair) {
            (Tracing::Planar(geometry), Pair::Fourier) => {
                Some(Gridder::new(&geometry.unweighted(), 1.0))
            }
            _ => None,
        };
        Self { system: system.clone(), gridder }
    }

    /// Bytes of working memory, at most.
    pub(crate) fn scratch_size(system: &System, pair: Pair) -> usize {
        match (system.tracing(), pair) {
            (Tracing::Faces, _) => faces::scratch_size(system),
            (Tracing::Columns(circle), _) => cone::scratch_size(system, circle),
            (Tracing::Planar(geometry), Pair::Fourier) => 2 * Gridder::scratch_size(geometry),
            (Tracing::Planar(geometry), _) => {
                let lanes = system.slices.len().next_power_of_two().clamp(4, LANES);
                4 * lanes * ((geometry.size() + 3) * geometry.size() + geometry.sinogram_len())
            }
        }
    }

    /// From (slices, y, x) to (rows, angles, columns), or back.
    pub(crate) fn apply(
        &self,
        transposed: bool,
        input: &[f32],
        output: &mut [f32],
        monitor: &Monitor,
    ) -> Result<()> {
        let system = &self.system;
        let geometry = match (system.tracing(), transposed) {
            (Tracing::Faces, false) => return faces::forward(system, input, output, monitor),
            (Tracing::Faces, true) => return faces::transposed(system, input, output, monitor),
            (Tracing::Columns(circle), false) => {
                return cone::forward(system, circle, input, output, monitor);
            }
            (Tracing::Columns(circle), true) => {
                return cone::transposed(system, circle, input, output, monitor);
            }
            (Tracing::Planar(geometry), _) => geometry,
        };
        let lens = [geometry.slice_len(), geometry.sinogram_len()];
        let [from, to] = if transposed { [lens[1], lens[0]] } else { lens };
        for (input, output) in input.chunks(LANES * from).zip(output.chunks_mut(LANES * to)) {
            match (&self.gridder, transposed) {
                (None, _) => parallel::apply(geometry, transposed, input, output, monitor)?,
                (Some(gridder), false) => gridder.project(input, output, monitor)?,
                (Some(gridder), true) => {
                    let columns = geometry.width();
                    let frame = |at| input.chunks(from).flat_map(move |own| &own[at..at + columns]);
                    let frames =
                        Vec::from_iter((0..from).step_by(columns).flat_map(frame).copied());
                    gridder.apply(&frames, output, monitor)?
                }
            }
        }
        Ok(())
    }
}
