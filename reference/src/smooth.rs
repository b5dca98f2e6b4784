//! The low-pass filter that keeps coarse voxels from aliasing.

/// Convolves frames of (rows, columns) with a triangle that ends `radii` columns and rows away.
/// Columns are repeated beyond a frame's sides, and rows are mirrored.
pub fn smooth(frames: &[f64], [rows, columns]: [usize; 2], radii: [f64; 2]) -> Vec<f64> {
    let taps = |radius: f64| {
        let offsets = -(radius as isize)..=radius as isize;
        offsets.map(move |offset| (offset, 1.0 - offset.abs() as f64 / radius))
    };
    let value = |at: usize| {
        let (frame, row, column) = (at / (rows * columns), at / columns % rows, at % columns);
        let (mut sum, mut total) = (0.0, 0.0);
        for (down, vertical) in taps(radii[1]) {
            let row = (row as isize + down).unsigned_abs();
            let row = row.min((2 * rows - 2).saturating_sub(row));
            for (across, horizontal) in taps(radii[0]) {
                let column = column.saturating_add_signed(across).min(columns - 1);
                sum += vertical * horizontal * frames[(frame * rows + row) * columns + column];
                total += vertical * horizontal;
            }
        }
        sum / total
    };
    (0..frames.len()).map(value).collect()
}
