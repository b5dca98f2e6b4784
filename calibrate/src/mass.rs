//! The frames' heights from the mass of their rows, which a parallel beam sees alike at every angle.
//!
//! A volume can bend to hide a slow drift along the axis, so matching frames to it leaves one.

use nalgebra::{Matrix3, Vector3};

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
        // A volume hides no more than about a pixel. Beyond that, it is the beam that changes.
        let is_hidden = drifts.iter().all(|drift| drift.abs() * level.rise < 1.5 * level.pitch);
        if !is_hidden || round == 0 && left > PLAINLY {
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
    let masses = Vec::from_iter(images.iter().flat_map(|image| {
        seen.iter().map(move |&row| image.values[row..].iter().step_by(rows).sum::<f32>())
    }));
    let (count, len) = (images.len(), seen.len());
    let smooth =
        Taps::gaussian((0..count).map(|frame| frame as f64), SMOOTHING * count as f64, count);
    let masses = Vec::from_iter(smooth.down(&masses, len).into_iter().map(f64::from));
    let mean =
        Vec::from_iter(masses.chunks(count).map(|row| row.iter().sum::<f64>() / count as f64));

    // Beam hardening changes each frame's mass by a factor, and the beam's level by a constant.
    let effect = |row: usize| Vector3::new((mean[row - 1] - mean[row + 1]) / 2.0, mean[row], 1.0);
    let normal: Matrix3<f64> = (1..len - 1).map(|row| effect(row) * effect(row).transpose()).sum();
    let (factor, mut drifts, [mut before, mut after]) = (normal.cholesky()?, Vec::new(), [0.0; 2]);
    let unmoved = normal.remove_row(0).remove_column(0).cholesky()?;
    for frame in 0..count {
        let excess = |row: usize| masses[row * count + frame] - mean[row];
        let moment: Vector3<f64> = (1..len - 1).map(|row| effect(row) * excess(row)).sum();
        let (best, squares) =
            (factor.solve(&moment), (1..len - 1).map(|row| excess(row).powi(2)).sum::<f64>());
        let others = moment.remove_row(0);
        before += squares - others.dot(&unmoved.solve(&others));
        after += squares - moment.dot(&best);
        drifts.push(best[0]);
    }
    (before > 0.0).then(|| (drifts, after / before))
}
