//! What a small change of each unknown does to a view, given the volume.

use crate::level::Level;
use crate::model::{Model, Unknown, WAYS};

/// How a pixel's measured value gains on the projected one, for a unit of each unknown.
pub(crate) struct Effect {
    pub(crate) of_unknowns: [f32; 6],
    pub(crate) of_moves: [f32; WAYS],
}

/// From a view's `projection`, and the first `moment` of its depth in voxels. `angle` is unstretched.
pub(crate) fn effects(
    level: &Level,
    model: &Model,
    angle: f64,
    projection: &[f32],
    moment: &[f32],
) -> Vec<Effect> {
    let (rows, columns, pitch) = (level.rows, level.columns, level.pitch as f32);
    let [convergence, lean] = [Unknown::Convergence, Unknown::Lean].map(|k| model.values[k] as f32);
    let slope = |image: &[f32], at: usize, place: usize, len: usize, stride: usize| {
        let rise = |reach: usize| {
            image[at + stride * reach.min(len - 1 - place)] - image[at - stride * reach.min(place)]
        };
        (8.0 * rise(1) - rise(2)) / 12.0
    };
    let effect = |at: usize| {
        let (column, row) = (at / rows, at % rows);
        let slopes = |image: &[f32]| {
            let along = slope(image, at, row, rows, 1) / level.rise as f32;
            [slope(image, at, column, columns, rows) / pitch, along]
        };
        let ([across, along], deep) =
            (slopes(projection), slopes(moment).map(|slope| slope * pitch));
        let (a, b) = (level.across(model, column as f64) as f32, level.along(row) as f32);
        let keystone = a * (convergence * a * across + (convergence * b + lean) * along);
        let turn = deep[0] + convergence * a * projection[at] + keystone;
        let of_unknowns = Unknown::ALL.map(|unknown| match unknown {
            Unknown::Center => across,
            Unknown::Tilt => b * across - a * along,
            Unknown::Slant => keystone,
            Unknown::Convergence => -a * deep[0] - b * deep[1],
            Unknown::Lean => -deep[1],
            Unknown::Stretch => angle as f32 * turn,
        });
        Effect { of_unknowns, of_moves: [across, along, turn] }
    };
    (0..rows * columns).map(effect).collect()
}
