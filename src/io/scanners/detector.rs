//! What an HDF5 scan says of each frame's exposure, and of its detector's bad pixels.

use super::found::{Found, Monitored};
use crate::Result;
use crate::frames::pieces;
use crate::io::containers::hdf5::Node;
use crate::io::containers::masked::{Runs, runs};
use crate::units;

/// NeXus keeps the higher bits of a mask for remarks that do not make a pixel bad.
const BAD_BITS: i64 = 0xffff;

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
                self.assume(format!("{node} does not have the frames' shape, and is not applied"));
                continue;
            };
            if shape.len() == 3 && shape[0] > 1 {
                self.assume(format!("{node} has a mask for each frame; only what the first and the last share is applied"));
            }
            self.masks.push((node.to_string(), marked(&node, &shape)?));
        }
        Ok(())
    }
}

fn marked(node: &Node, shape: &[u64]) -> Result<Runs> {
    let (axes, mut all) = (shape.len(), Runs::new());
    let [rows, columns] = [shape[axes - 2], shape[axes - 1]].map(|len| len as usize);
    for band in pieces(0..rows, ((1 << 18) / columns).max(1)) {
        let read = |frame: u64| {
            let (starts, counts) =
                ([frame, band.start as u64, 0], [1, band.len(), columns].map(|len| len as u64));
            node.values(&starts[3 - axes..], &counts[3 - axes..])
        };
        let first = read(0)?;
        let last = if axes == 3 { read(shape[0] - 1)? } else { first.clone() };
        let is_bad = |value: &f64| *value as i64 & BAD_BITS != 0;
        let bad: Vec<_> = first.iter().zip(&last).map(|(a, b)| is_bad(a) && is_bad(b)).collect();
        all.extend(bad.chunks(columns).map(|row| runs(row, |&is_bad| is_bad)));
    }
    Ok(all)
}
