use std::path::PathBuf;

use super::number::Number;
use super::orientation::Orientation;
use crate::frames::Shared;

/// Frames in the order that their file has them.
#[derive(Clone)]
pub(in crate::io) struct Stack {
    pub(in crate::io) frames: Shared<'static>,
    pub(in crate::io) number: Number,
    /// Whether it is a single image, with no axis of frames.
    pub(in crate::io) is_flat: bool,
    /// Where angles, rows and columns are among its axes, if the file says.
    pub(in crate::io) order: Option<[usize; 3]>,
    pub(in crate::io) name: String,
    pub(in crate::io) format: &'static str,
    pub(in crate::io) files: Vec<PathBuf>,
    /// Why it may have lost frames.
    pub(in crate::io) doubt: Option<String>,
    /// How its files say that it is stored. The frames have been brought upright.
    pub(in crate::io) orientation: Orientation,
    /// Each frame's seconds of exposure, if its file has them.
    pub(in crate::io) times: Option<Vec<f64>>,
}

impl Stack {
    pub(in crate::io) fn three_axes(lengths: &[u64]) -> Result<[usize; 3], String> {
        let shape = match *lengths {
            [columns] => [1, 1, columns],
            [rows, columns] => [1, rows, columns],
            [frames, rows, columns] => [frames, rows, columns],
            _ => return Err(format!("its shape is {lengths:?}, but a scan has 2 or 3 axes")),
        };
        Ok(shape.map(|len| len.try_into().unwrap_or(usize::MAX)))
    }
}
