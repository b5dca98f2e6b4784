//! Frames of one kind, with what is known of each.

use std::sync::Arc;

use crate::frames::Shared;
use crate::io::containers::views::Selected;

#[derive(Clone, Copy)]
pub(crate) struct Shot {
    /// Its number among its file's frames.
    pub(crate) number: usize,
    /// Its place among the frames of its kind, before any was left out.
    pub(crate) place: usize,
    /// Its exposure time, and the beam's strength then, as shares of a typical projection's.
    pub(crate) time: f64,
    pub(crate) beam: f64,
}

impl Shot {
    pub(crate) fn dose(&self) -> f64 {
        self.time * self.beam
    }
}

#[derive(Clone)]
pub(crate) struct Set {
    pub(crate) frames: Shared<'static>,
    pub(crate) shots: Vec<Shot>,
}

impl Set {
    pub(in crate::io) fn new(frames: Shared<'static>) -> Self {
        let shot = |number| Shot { number, place: number, time: 1.0, beam: 1.0 };
        Self { shots: (0..frames.shape()[0]).map(shot).collect(), frames }
    }

    /// Those with these indices.
    pub(in crate::io) fn only(&self, kept: &[usize]) -> Self {
        let frames = Arc::new(Selected { inner: self.frames.clone(), frames: kept.into() });
        Self { frames, shots: kept.iter().map(|&index| self.shots[index]).collect() }
    }

    pub(in crate::io) fn numbers(&self, indices: &[usize]) -> Vec<usize> {
        indices.iter().map(|&index| self.shots[index].number).collect()
    }
}
