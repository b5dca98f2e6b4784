//! Names the fields of an HDF5 scan that would change its slices, and are not applied.

use super::found::Found;
use super::laboratory::spread;
use crate::io::containers::hdf5::Node;
use crate::units;

/// A path, and how to tell that what is there matters.
pub(super) type Field = (&'static str, Sign);

#[derive(Clone, Copy)]
pub(super) enum Sign {
    /// A position differs between projections by a quarter of a pixel.
    Moves,
    /// The same, of one that is in pixels if it has no unit.
    Shifts,
    /// A number differs between projections by a hundredth.
    Changes,
    /// An angle of the detector, or of the axis along the beam, is not zero.
    Turns,
    Leans,
    /// Pixels' places are not in even steps.
    Uneven,
    /// There is a correction, and this flag beside it does not say that it was applied.
    Unless(&'static str),
    Says(&'static str),
    Positive,
    Frames,
    /// It may be the row that is level with the source, but writers differ on its origin.
    Row,
}

impl Found {
    pub(super) fn pass_over_fields(&mut self, entry: &Node, fields: &[Field]) {
        for &(path, sign) in fields {
            if let Some(node) = entry.any(&[path])
                && let Some(text) = self.matter(entry, (path, sign), &node)
            {
                self.assume(format!("{node} {text}"));
            }
        }
    }

    fn matter(&self, entry: &Node, (path, sign): Field, node: &Node) -> Option<String> {
        let first = || node.quantity().map(|(value, _)| value);
        let (matters, text) = match sign {
            Sign::Moves | Sign::Shifts => {
                let travel = spread(&self.of_projections(node)?);
                let scale = node.unit().and_then(|unit| units::metres(&unit));
                let (matters, far) = match (scale, self.info.pixel_size, sign) {
                    (Some(scale), Some(pixel), _) => (travel * scale > pixel / 4.0, format!("{:.1} pixels", travel * scale / pixel)),
                    (Some(scale), None, _) => (travel * scale > 1e-7, units::length_text(travel * scale)),
                    (None, _, Sign::Shifts) => (travel > 0.25, format!("{travel:.1} pixels")),
                    (None, pixel, _) => (travel > pixel.map_or(1e-4, |pixel| (pixel / 4.0).min(1e-4)), format!("{}", travel as f32)),
                };
                (matters, format!("moves by {far} during the scan; these shifts are not applied, so the slices may be blurred, and a helical scan is wrong"))
            }
            Sign::Changes => {
                let values = self.of_projections(node)?;
                (spread(&values) > 0.01 * values.first()?.abs(), "changes during the scan, which is not applied".into())
            }
            Sign::Turns => (first()?.abs() > 0.01, "is not zero, but the detector is taken to face the beam".into()),
            Sign::Leans => (first()?.abs() > 0.01, format!("is {}, which is not applied unless `lamino` gives it", first()?)),
            Sign::Uneven => {
                let steps: Vec<_> = node.numbers().ok()?.windows(2).map(|pair| pair[1] - pair[0]).collect();
                (spread(&steps) > 0.05 * steps.first()?.abs(), "is uneven, but the pixels are taken to be evenly spaced".into())
            }
            Sign::Unless(flag) => {
                let flag = entry.any(&[&format!("{}/{flag}", path.rsplit_once('/')?.0)]);
                let is_done = flag.and_then(|flag| flag.quantity()).is_some_and(|(set, _)| set != 0.0);
                let is_zero = node.numbers().is_ok_and(|all| all.iter().all(|&value| value == 0.0));
                (!is_done && !is_zero, "is a correction that the detector has not made, and it is not applied".into())
            }
            Sign::Says(word) => (node.text()?.eq_ignore_ascii_case(word), format!("says {word}, but the scan is taken to be circular")),
            Sign::Positive => (first()? > 0.0, "is not applied: counts below it are used as they are".into()),
            Sign::Frames => (!node.shape()?.contains(&0), "is not used".into()),
            Sign::Row => (true, "is not applied, since writers differ on its origin; `center_row` gives the source's row".into()),
        };
        matters.then_some(text)
    }

    /// A list without the flats' values, for which the sample leaves the beam.
    pub(super) fn of_projections(&self, node: &Node) -> Option<Vec<f64>> {
        let mut values = node.numbers().ok()?;
        if let Some(keys) = self.keys.as_ref().filter(|keys| keys.len() == values.len()) {
            let mut keys = keys.iter();
            values.retain(|_| keys.next() == Some(&0.0));
        }
        Some(values)
    }

    pub(super) fn check_square(&mut self, entry: &Node, paths: [String; 2]) {
        let side = |path: &String| {
            let (value, unit) = entry.any(&[path])?.quantity()?;
            Some(value.abs() * unit.and_then(|unit| units::metres(&unit)).unwrap_or(1.0))
                .filter(|side| side.is_normal())
        };
        let is_told = self.info.assumptions.iter().any(|text| text.contains("not square"));
        if let ([Some(x), Some(y)], false) = (paths.each_ref().map(side), is_told)
            && (y / x - 1.0).abs() > 0.002
        {
            self.assume(format!(
                "the pixels are not square: {} is {:.4} times their width, and that is not applied, so the spacing of the slices is wrong by as much",
                paths[1], y / x
            ));
        }
    }
}
