//! A scan's views and its volume, as the functions on arrays are told them.

use std::f64::consts::{PI, TAU};

use backray::settings::Settings;
use backray::{Angles, BeamKind, Geometry, Grid, Monitor, Notice, Trajectory, Views};
use pyo3::prelude::*;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Layout {
    /// The angles, or else twelve numbers for each view.
    theta: Option<Vec<f64>>,
    vectors: Option<Vec<[f64; 12]>>,
    degrees: bool,
    pub rows: usize,
    columns: usize,
    /// A slice's side.
    size: Option<usize>,
}

impl Layout {
    pub fn resolve(
        &self,
        settings: &Settings,
        monitor: &Monitor,
    ) -> backray::Result<(Trajectory, Grid)> {
        let (trajectory, unit) = match &self.vectors {
            Some(vectors) => {
                settings.check_beside_views("vectors")?;
                let views = if settings.beam == Some(BeamKind::Parallel) {
                    Views::parallel
                } else {
                    Views::cone
                };
                (Trajectory::Table(views([self.rows, self.columns], vectors)?), None)
            }
            None => {
                let angles =
                    angles(self.theta.as_deref().unwrap_or_default(), self.degrees, monitor)?;
                let mut geometry = Geometry::new(self.columns, angles)?;
                if let Some(center) = settings.center {
                    geometry = geometry.with_center(center)?;
                }
                if let Some(size) = self.size {
                    geometry = geometry.with_size(size)?;
                }
                let (beam, pixel_size) = settings.beam_alone(None)?;
                (Trajectory::Circle(geometry, beam), pixel_size)
            }
        };
        let grid = settings.grid(&trajectory, unit.or(Some(1.0)), self.columns, 1)?;
        Ok((trajectory, grid))
    }
}

pub fn angles(theta: &[f64], degrees: bool, monitor: &Monitor) -> backray::Result<Angles> {
    if degrees {
        return Ok(Angles::from_degrees(theta)?);
    }
    let angles = Angles::from_radians(theta)?;
    // Too odd a range to be refused as degrees, but coarse for so many turns.
    let span = (theta[theta.len() - 1] - theta[0]).abs();
    let step = span / (theta.len() - 1) as f64;
    let whole = [span, span + step].iter().any(|range| range.sin().abs() < 0.01);
    if span > 4.0 * PI && (0.04..1.5).contains(&step) && !whole {
        monitor.relay(&Notice::warning(format!(
            "theta is in radians, and spans {:.1} turns; is it in degrees?",
            span / TAU
        )));
    }
    Ok(angles)
}
