use std::sync::Arc;

use backray_math::Paganin;

use crate::Result;
use crate::steps::Steps;
use crate::steps::hardening::Hardening;
use crate::steps::rings::{Decision, Rings};
use crate::steps::zingers::Zingers;

/// The corrections that can be asked for.
#[derive(Clone, Debug, Default)]
pub(super) struct Remedies {
    pub(super) zingers: bool,
    pub(super) zinger_size: Option<usize>,
    pub(super) zinger_threshold: Option<f64>,
    pub(super) paganin: Option<Paganin>,
    pub(super) rings: Option<f64>,
    pub(super) ring_size: Option<usize>,
    pub(super) ring_decision: Option<Decision>,
    pub(super) beam_hardening: Vec<f64>,
}

impl Remedies {
    pub(super) fn zingers(&self, height: usize) -> Result<Option<Zingers>> {
        Zingers::asked(self.zingers, self.zinger_size, self.zinger_threshold, height)
    }

    /// The steps that follow normalisation, on a detector of `height` rows. This is their order
    /// for every caller.
    pub(super) fn steps(&self, height: usize) -> Result<Steps> {
        let mut steps = Steps::new();
        if let Some(zingers) = self.zingers(height)? {
            steps.push(Arc::new(zingers));
        }
        if let Some(paganin) = self.paganin {
            steps.push(Arc::new(paganin));
        }
        if let Some(mut rings) = Rings::asked(self.rings, self.ring_size)? {
            rings.decision = self.ring_decision;
            steps.push(Arc::new(rings));
        }
        if !self.beam_hardening.is_empty() {
            steps.push(Arc::new(Hardening::new(&self.beam_hardening)?));
        }
        Ok(steps)
    }
}
