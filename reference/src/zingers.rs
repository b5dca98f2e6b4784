//! Zingers: single pixels that a stray photon has made far too bright.

/// A zinger's attenuation is at least this far below its neighbours'.
pub const THRESHOLD: f64 = 0.1;

/// The (row, column) steps to a pixel's neighbours. A frame of one row has them all along it.
pub fn neighbours(rows: usize) -> [[isize; 2]; 8] {
    match rows {
        1 => [-4, -3, -2, -1, 1, 2, 3, 4].map(|step| [0, step]),
        _ => [[-1, -1], [-1, 0], [-1, 1], [0, -1], [0, 1], [1, -1], [1, 0], [1, 1]],
    }
}

/// An index reflected at the first and last of `len`.
pub fn mirrored(index: isize, len: usize) -> usize {
    let last = len as isize - 1;
    (last - (last - index.abs()).abs()).max(0) as usize
}

/// The attenuation to keep. Comparing with the second brightest neighbour spares thin lines and
/// edges, and the neighbours' spread spares noise.
pub fn cleaned(value: f64, mut around: [f64; 8]) -> f64 {
    around.sort_unstable_by(f64::total_cmp);
    let margin = THRESHOLD.max(2.0 * (around[6] - around[1]));
    if value < around[1] - margin { (around[3] + around[4]) / 2.0 } else { value }
}

/// Removes the zingers of one frame of attenuation.
pub fn remove_zingers(frame: &[f64], columns: usize) -> Vec<f64> {
    let rows = frame.len() / columns;
    let clean = |at: usize| {
        let near = |[down, across]: [isize; 2]| {
            let row = mirrored((at / columns) as isize + down, rows);
            frame[row * columns + mirrored((at % columns) as isize + across, columns)]
        };
        cleaned(frame[at], neighbours(rows).map(near))
    };
    (0..frame.len()).map(clean).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_speck_goes_and_a_crack_stays() {
        let crack: Vec<f64> = (0..35).map(|at| if at % 7 == 5 { 0.2 } else { 1.0 }).collect();
        let mut specked = crack.clone();
        (specked[0], specked[16]) = (-1.0, 0.5);
        assert_eq!(super::remove_zingers(&specked, 7), crack);
    }
}
