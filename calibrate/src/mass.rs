//! The frames' heights from the mass of their rows, which a parallel beam sees alike at every angle.
//!
//! A volume can bend to hide a slow drift along the axis, so matching frames to it leaves one.

use nalgebra::{Matrix2, Vector2};

use crate::level::Level;
use crate::model::{Model, Unknown};
use crate::search::PLAINLY;
use crate::stack::Taps;

/// Fewer rows could be matched by chance.
const LEAST_ROWS: usize = 12;
/// Frames are averaged over about this share of the scan.
const SMOOTHING: f64 = 0.02;
const ROUNDS: usize = 4;

/// Takes a slow drift out of every frame's height, if that explains most of how the masses differ.
pub(crate) fn steady(level: &Level, model: &mut Model) {
    if model.is_wide
        || [Unknown::Convergence, Unknown::Lean].iter().any(|&k| model.values[k] != 0.0)
    {
        return;
    }
    let frames = &level.stack.frames;
    for round in 0..ROUNDS {
        let Some((drifts, left)) = drifts(level, model) else { return };
        if round == 0 && left > PLAINLY {
            return;
        }
        for frame in 0..model.angles.len() {
            let next = frames.partition_point(|&other| other < frame).clamp(1, frames.len() - 1);
            let way =
                (frame as f64 - frames[next - 1] as f64) / (frames[next] - frames[next - 1]) as f64;
            let drift = drifts[next - 1] + way * (drifts[next] - drifts[next - 1]);
            model.nudge(frame, [0.0, drift * level.rise, 0.0]);
        }
    }
}

/// By how many rows each of the level's frames still lies too low, and the share of the difference
/// between their masses that this leaves.
fn drifts(level: &Level, model: &Model) -> Option<(Vec<f64>, f64)> {
    let (images, rows) = (level.images(model), level.rows);
    let is_seen =
        |row: &usize| images.iter().all(|image| image.seen[level.columns / 2 * rows + row] > 0.99);
    let seen = Vec::from_iter((0..rows).filter(is_seen));
    (seen.len() >= LEAST_ROWS).then_some(())?;
    // From row to row, so that the air's level does not count.
    let steps = Vec::from_iter(images.iter().flat_map(|image| {
        let mass = |row: usize| image.values[row..].iter().step_by(rows).sum::<f32>();
        seen.array_windows().map(move |&[above, below]| mass(below) - mass(above))
    }));
    let (count, len) = (images.len(), seen.len() - 1);
    let smooth =
        Taps::gaussian((0..count).map(|frame| frame as f64), SMOOTHING * count as f64, count);
    let steps = Vec::from_iter(smooth.down(&steps, len).into_iter().map(f64::from));
    let mean =
        Vec::from_iter(steps.chunks(count).map(|row| row.iter().sum::<f64>() / count as f64));

    // Beam hardening changes each frame's mass by a factor.
    let effect = |row: usize| Vector2::new((mean[row - 1] - mean[row + 1]) / 2.0, mean[row]);
    let normal: Matrix2<f64> = (1..len - 1).map(|row| effect(row) * effect(row).transpose()).sum();
    let (factor, mut drifts, [mut before, mut after]) = (normal.cholesky()?, Vec::new(), [0.0; 2]);
    for frame in 0..count {
        let excess = |row: usize| steps[row * count + frame] - mean[row];
        let moment: Vector2<f64> = (1..len - 1).map(|row| effect(row) * excess(row)).sum();
        let (best, squares) =
            (factor.solve(&moment), (1..len - 1).map(|row| excess(row).powi(2)).sum::<f64>());
        before += squares - moment[1] * moment[1] / normal[(1, 1)];
        after += squares - moment.dot(&best);
        drifts.push(best[0]);
    }
    (before > 0.0).then(|| (drifts, after / before))
}
