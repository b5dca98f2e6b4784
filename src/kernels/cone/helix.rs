//! What the cone's shaders are told of a helix.

use backray_math::{Acquisition, Windows};

use crate::gpu::{Shader, wgsl};

/// A thread keeps the windows of at most this many spans in its registers.
pub(super) const MOST_SPANS: usize = 8;

pub(super) fn narrowed(pairs: &[[f64; 2]]) -> Vec<[f32; 2]> {
    pairs.iter().map(|pair| pair.map(|number| number as f32)).collect()
}

pub(super) fn with_windows(
    mut shader: Shader,
    acquisition: &Acquisition,
    windows: &Windows,
) -> Shader {
    for (axis, name) in ["X", "Y", "Z"].into_iter().enumerate() {
        shader = shader
            .count(&format!("NODES_{name}"), windows.counts[axis])
            .float(&format!("SPACING_{name}"), windows.spacing[axis] as f32);
    }
    let [x, y] = &acquisition.volume().roi;
    shader
        .count("FIRST_X", x.start)
        .count("FIRST_Y", y.start)
        .float("PERIOD", windows.period as f32)
        .float("FAN", windows.fan as f32)
        .float("INVERSE_DISTANCE", windows.inverse_distance as f32)
        .file(wgsl!("cone/helix.wgsl"))
}
