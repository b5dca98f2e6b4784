//! The moves of the picture that a scan's files state.

use super::found::{Found, Motion};
use super::laboratory::spread;
use crate::io::containers::hdf5::Node;
use crate::units::{self, length_text};
use crate::{Error, Result};

/// A stage that moves by fewer pixels than this stands still.
const STILL: f64 = 0.25;

impl Found {
    /// A list without the flats' values, for which the sample leaves the beam.
    pub(super) fn of_projections(&self, node: &Node) -> Option<Vec<f64>> {
        let mut values = node.numbers().ok()?;
        if let Some(keys) = self.keys.as_ref().filter(|keys| keys.len() == values.len()) {
            let mut keys = keys.iter();
            values.retain(|_| keys.next() == Some(&0.0));
        }
        Some(values)
    }

    /// Takes a dataset of the picture's shifts, which are pixels if they have no unit.
    pub(super) fn read_shift(&mut self, node: Option<Node>, effect: [f64; 2]) {
        let Some((node, values)) =
            node.and_then(|node| Some((node.clone(), self.of_projections(&node)?)))
        else {
            return;
        };
        let metres = node.unit().and_then(|unit| units::metres(&unit));
        let scale = metres.map_or(Some(1.0), |metres| Some(metres / self.pixel_size()?));
        if spread(&values) != 0.0 {
            self.add_motion(&node, values, scale, effect);
        }
    }

    /// Takes a dataset of the stage's positions, whose changes move the picture or make a helix.
    pub(super) fn read_position(&mut self, node: Option<Node>, effect: [f64; 2]) -> Result<()> {
        let Some((node, values)) =
            node.and_then(|node| Some((node.clone(), self.of_projections(&node)?)))
        else {
            return Ok(());
        };
        // Both conventions' default is the millimetre.
        let metres = node.unit().and_then(|unit| units::metres(&unit)).unwrap_or(1e-3);
        let travel = spread(&values) * metres;
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        for (place, effect) in
            self.place.iter_mut().zip(effect).filter(|(_, effect)| *effect != 0.0)
        {
            *place = Some(-effect * mean * metres).filter(|place| place.is_finite());
        }
        // No optical detector has finer pixels.
        if travel.is_nan() || travel / self.pixel_size().unwrap_or(3e-7) <= STILL {
            return Ok(());
        }
        let rows = self.data.as_ref().map_or(0, |data| data.frames.shape()[1]);
        // An encoder's last digit may step back.
        let coarse = Vec::from_iter(values.iter().step_by(values.len().div_ceil(32)));
        let is_steady = coarse.is_sorted_by(|a, b| a < b) || coarse.is_sorted_by(|a, b| a > b);
        let is_far =
            self.pixel_size().is_none_or(|pixel| travel / pixel > rows.max(8) as f64 / 2.0);
        if effect[1] != 0.0 && (self.given.pitch.is_some() || self.views.is_some()) {
            return Ok(());
        }
        if effect[0] == 0.0
            && is_far
            && (is_steady || self.pixel_size().is_some())
            && !self.has_given_shifts
        {
            // Conventions differ on which axis is up, and no sample travels so far along the beam.
            if !is_steady || self.climb.is_some() {
                let sign = format!("{node} moves by {}", length_text(travel));
                let reason = format!(
                    "{sign}, and not as a helix climbs; if it is a stack, choose each part by `projections` and `shifts=none`"
                );
                return Err(Error::file(node.file(), reason));
            }
            self.climb =
                self.given.pitch.is_none().then(|| {
                    (values.iter().map(|value| value * metres).collect(), node.to_string())
                });
            return Ok(());
        }
        let scale = self.pixel_size().map(|pixel| metres / pixel);
        self.add_motion(&node, values.iter().map(|value| value - mean).collect(), scale, effect);
        Ok(())
    }

    fn add_motion(&mut self, node: &Node, values: Vec<f64>, scale: Option<f64>, effect: [f64; 2]) {
        match scale {
            _ if self.has_given_shifts => {}
            Some(scale) => {
                let pixels = values.iter().map(|value| value * scale).collect();
                self.motions.push(Motion { name: node.to_string(), pixels, effect });
            }
            None => self.refuse(format!(
                "{node} moves during the scan: give `pixel_size` to apply that, or `shifts=none`"
            )),
        }
    }
}
