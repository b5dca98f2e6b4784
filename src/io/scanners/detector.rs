//! What an HDF5 scan says of each frame's exposure, and of its detector's bad pixels.

use std::sync::Arc;

use super::found::{Found, Monitored};
use crate::Result;
use crate::frames::pieces;
use crate::io::containers::hdf5::Node;
use crate::io::containers::masked::{EachMasked, Runs, is_bad, runs};
use crate::units;

/// Times with no unit are in seconds.
pub(super) fn seconds(node: &Node) -> Option<Vec<f64>> {
    let scale = node.unit().and_then(|unit| units::seconds(&unit)).unwrap_or(1.0);
    let times = node.numbers().ok().or_else(|| Some(vec![node.quantity()?.0]))?;
    Some(times.into_iter().map(|time| time * scale).collect())
}

impl Found {
    pub(super) fn read_times(&mut self, node: Option<Node>) {
        self.times = node.and_then(|node| Some((seconds(&node)?, node.to_string())));
    }

    pub(super) fn read_monitor(&mut self, node: Option<Node>) {
        self.monitor = node.and_then(|node| {
            // The ESRF puts the ring's current there.
            let unit = node.unit().unwrap_or_default().to_lowercase();
            let is_rate = ["a", "ma", "ampere", "milliampere"].contains(&&*unit);
            Some(Monitored {
                counts: node.numbers().ok()?,
                flats: Vec::new(),
                is_rate,
                name: node.to_string(),
            })
        });
    }

    pub(super) fn read_masks(&mut self, detector: &Node) -> Result<()> {
        let is_mask = |name: &String| {
            name.strip_prefix("pixel_mask").is_some_and(|rest| {
                rest.trim_start_matches('_').chars().all(|c| c.is_ascii_digit())
            })
        };
        let frame = self
            .data
            .as_ref()
            .map(|data| data.frames.shape().map(|len| len as u64))
            .unwrap_or_default();
        // Eiger detectors keep theirs one group down.
        let names = detector
            .names()
            .into_iter()
            .filter(is_mask)
            .chain(["detectorSpecific/pixel_mask".into()]);
        for node in names.filter_map(|name| detector.any(&[&name])) {
            let Some(shape) = node.shape().filter(|shape| {
                shape.ends_with(&frame[1..]) && shape.len() <= 3 && !shape.contains(&0)
            }) else {
                self.refuse_field(&node, "is a mask of another shape than the frames");
                continue;
            };
            match &mut self.data {
                Some(data) if shape == frame && shape[0] > 1 => {
                    data.frames =
                        Arc::new(EachMasked { inner: data.frames.clone(), masks: node.clone() });
                    self.mend(
                        "masks",
                        format!("each frame's bad pixels are filled, as {node} marks them"),
                    );
                }
                _ if shape.len() == 3 && shape[0] > 1 => {
                    self.refuse_field(&node, "has a mask for only some frames")
                }
                _ => self.masks.push((node.to_string(), marked(&node, &shape)?)),
            }
        }
        Ok(())
    }
}

fn marked(node: &Node, shape: &[u64]) -> Result<Runs> {
    let (axes, mut all) = (shape.len(), Runs::new());
    let [rows, columns] = [shape[axes - 2], shape[axes - 1]].map(|len| len as usize);
    for band in pieces(0..rows, ((1 << 18) / columns).max(1)) {
        let starts = [0, band.start as u64, 0];
        let counts = [1, band.len(), columns].map(|len| len as u64);
        let marks = node.values(&starts[3 - axes..], &counts[3 - axes..])?;
        all.extend(marks.chunks(columns).map(|row| runs(row, |&mark| is_bad(mark))));
    }
    Ok(all)
}
