//! The edge-preserving filter of a volume.

/// One pass of a bilateral filter over the 27 voxels about each, in which a neighbour has Tukey's
/// biweight of its difference over `reach`. The faces are repeated. Voxels that are 0 are masked.
pub fn bilateral(volume: &[f64], shape: [usize; 3], reach: f64) -> Vec<f64> {
    let value = |at: usize| {
        let place = [at / shape[2] / shape[1], at / shape[2] % shape[1], at % shape[2]];
        let (mut sum, mut total) = (0.0, 0.0);
        for offset in (0..27).map(|k| [k / 9 - 1, k / 3 % 3 - 1, k % 3 - 1]) {
            let [z, y, x] =
                [0, 1, 2].map(|k| place[k].saturating_add_signed(offset[k]).min(shape[k] - 1));
            let near = volume[(z * shape[1] + y) * shape[2] + x];
            let weight = (1.0 - ((near - volume[at]) / reach).powi(2)).max(0.0).powi(2);
            if near != 0.0 {
                sum += weight * near;
                total += weight;
            }
        }
        if volume[at] == 0.0 { 0.0 } else { sum / total }
    };
    (0..volume.len()).map(value).collect()
}
