use std::sync::Arc;

use backray_math::Paganin;

use crate::Result;
use crate::steps::Steps;
use crate::steps::rings::{Decision, Rings};
use crate::steps::zingers::Zingers;

/// The corrections that can be asked for.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Remedies {
    pub(super) zingers: bool,
    pub(super) paganin: Option<Paganin>,
    pub(super) rings: Option<f64>,
    pub(super) ring_decision: Option<Decision>,
}

impl Remedies {
    /// The steps that follow normalisation, on a detector of `height` rows. This is their order
    /// for every caller.
    pub(super) fn steps(&self, height: usize) -> Result<Steps> {
        let mut steps = Steps::new();
        if self.zingers {
            steps.push(Arc::new(Zingers { height }));
        }
        if let Some(paganin) = self.paganin {
            steps.push(Arc::new(paganin));
        }
        if let Some(mut rings) = self.rings.map(Rings::new).transpose()? {
            rings.decision = self.ring_decision.unwrap_or(rings.decision);
            steps.push(Arc::new(rings));
        }
        Ok(steps)
    }
}
