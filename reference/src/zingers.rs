//! Zingers: pixels that stray radiation has made far too bright.

use crate::rings::median;

/// The (row, column) steps to a pixel's neighbours. A frame of one row has them all along it.
fn neighbours(rows: usize) -> [[isize; 2]; 8] {
    match rows {
        1 => [-4, -3, -2, -1, 1, 2, 3, 4].map(|step| [0, step]),
        _ => [[-1, -1], [-1, 0], [-1, 1], [0, -1], [0, 1], [1, -1], [1, 0], [1, 1]],
    }
}

/// An index reflected at the first and last of `len`.
fn mirrored(index: isize, len: usize) -> usize {
    let last = len as isize - 1;
    (last - (last - index.abs()).abs()).max(0) as usize
}

/// Removes from one frame of attenuation the bright spots that are at most `size` pixels long, and
/// at least `threshold` below their background.
pub fn remove_spots(frame: &[f64], columns: usize, size: usize, threshold: f64) -> Vec<f64> {
    let (rows, size) = (frame.len() / columns, size as isize);
    let read = |[y, x]: [isize; 2]| frame[mirrored(y, rows) * columns + mirrored(x, columns)];
    let (down, across) = if rows == 1 { (0, 15) } else { (size, size.max(3)) };
    let clean = |at: usize| {
        let [y, x] = [at / columns, at % columns].map(|index| index as isize);
        let far = |step: isize| step + step.signum() * (size - 1);
        let level = median(neighbours(rows).map(|[i, j]| read([y + far(i), x + far(j)])));
        let (depth, half) = (level - frame[at], (size + 1) / 2);
        let is_sharp = [[y, x - half], [y, x + half], [y - half, x], [y + half, x]]
            .iter()
            .any(|&place| read(place) - frame[at] > depth / 2.0);
        if depth <= threshold || !is_sharp {
            return frame[at];
        }
        let is_bright = |value: f64| value < level - 0.4 * depth;
        let window = (y - down..=y + down).flat_map(|i| {
            (x - across + 1..x + across).map(move |j| [[i, j - 1], [i, j], [i, j + 1]])
        });
        let quiet = window
            .map(|three| three.map(read))
            .filter(|three| !three.iter().any(|&v| is_bright(v)));
        let bends = Vec::from_iter(quiet.map(|[a, b, c]| (a - 2.0 * b + c).abs()));
        let noise = bends.iter().sum::<f64>() / bends.len().max(1) as f64;

        let (mut patch, mut done) = (vec![[y, x]], 0);
        while let Some(&[i, j]) = patch.get(done) {
            if (i - y).abs().max((j - x).abs()) >= size {
                return frame[at];
            }
            for place in neighbours(2).map(|[a, b]| [i + a, j + b]) {
                let is_real = (0..rows as isize).contains(&place[0])
                    && (0..columns as isize).contains(&place[1]);
                if is_real && is_bright(read(place)) && !patch.contains(&place) {
                    patch.push(place);
                }
            }
            done += 1;
        }
        let touches = |row: usize| patch.iter().any(|place| place[0] == row as isize);
        let crosses = rows > 1 && touches(0) && touches(rows - 1);
        if depth >= 2.1 * noise && !crosses { level } else { frame[at] }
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
        assert_eq!(super::remove_spots(&specked, 7, 1, 0.1), crack);
    }
}
