//! Lets the frames choose among the readings of what a scan's files state.
//!
//! Writers and readers disagree on signs and origins. The usual reading holds unless the frames
//! plainly fit another. The choice is made on the CPU from fixed views, so every shard makes the same.

use super::coarse::{Coarse, Trial};
use super::setup::attenuation;
use crate::Result;
use crate::estimate::moves;
use crate::io::Scan;
use crate::recon::Resources;
use crate::settings::{Direction, Settings};
use crate::threads::on_pool;

/// Another reading must leave less than this share of the usual one's misfit.
const PLAINLY: f64 = 0.97;
/// Readings that put no coarse pixel this far apart cannot be told from each other.
const LEAST_MOVE: f64 = 0.4;

pub(super) fn settle(settings: &Settings, scan: &mut Scan, resources: Resources<'_>) -> Result<()> {
    let geometry = &scan.info.geometry;
    let stated = |name: &str, readings: &[f64]| {
        if geometry.is_stated(name) { readings.to_vec() } else { Vec::new() }
    };
    let tilts = stated("tilt", &scan.readings.tilt);
    let laminos = stated("lamino", &scan.readings.lamino);
    let mut rows = stated("center_row", &scan.readings.center_row);
    rows.retain(|row| {
        scan.is_cone()
            && (Some(*row) == geometry.center_row || (0.0..scan.info.shape[1] as f64).contains(row))
    });
    let has_motions = !scan.motions.is_empty() && settings.scan.shifts.is_none();

    let factor = Coarse::factor(scan) as f64;
    let reach = (scan.info.shape[1] as f64).hypot(scan.info.shape[2] as f64) / 2.0;
    let differ = |readings: &[f64], pixels: f64| {
        readings.iter().any(|reading| (reading - readings[0]).abs() * pixels / factor > LEAST_MOVE)
    };
    let asks_tilt = differ(&tilts, reach.to_radians());
    // A source that is a row out moves voxels by only the cone's share of a row.
    let asks_row = differ(&rows, 0.2);
    if asks_tilt || asks_row || has_motions || !laminos.is_empty() {
        resources.monitor.report("checking the file's geometry", 0, 1);
        let (attenuation, _) = attenuation(settings, scan, resources)?;
        let mut coarse =
            on_pool(|| Coarse::read(scan, &*attenuation.on_host(), resources.monitor))?;
        if has_motions {
            settle_motions(scan, &coarse);
        }
        coarse.take_shifts_out(scan);
        let mut trial = Trial::of(settings, scan);
        let misfit = |trial: &Trial| resources.monitor.check().map(|()| coarse.misfit(trial));
        let ways = [Direction::Forward, Direction::Reverse];
        let is_free =
            settings.direction == Direction::Auto && (scan.is_cone() || scan.is_laminography());
        if is_free && (asks_tilt || asks_row) || !laminos.is_empty() {
            let ways = if is_free { &ways[..] } else { &[trial.direction] };
            let leans = if laminos.is_empty() { vec![trial.lamino] } else { laminos };
            let all = leans.into_iter().flat_map(|lamino| {
                ways.iter().map(move |&direction| Trial { lamino, direction, ..trial })
            });
            trial = best(all, 1.0, misfit)?.unwrap_or(trial);
        }
        if asks_row {
            trial = best(rows.iter().map(|&row| Trial { row, ..trial }), PLAINLY, misfit)?
                .unwrap_or(trial);
        }
        if asks_tilt {
            trial = best(tilts.iter().map(|&tilt| Trial { tilt, ..trial }), PLAINLY, misfit)?
                .unwrap_or(trial);
        }
        adopt(scan, trial, is_free);
    }
    tell(scan);
    Ok(())
}

/// The trial that fits best, where any but the first must fit better by this `margin`.
fn best(
    trials: impl Iterator<Item = Trial>,
    margin: f64,
    misfit: impl Fn(&Trial) -> Result<Option<f64>>,
) -> Result<Option<Trial>> {
    let mut scores = Vec::new();
    for (index, trial) in trials.enumerate() {
        match misfit(&trial)? {
            Some(misfit) => scores.push((if index == 0 { margin * misfit } else { misfit }, trial)),
            None if index == 0 => return Ok(None),
            None => {}
        }
    }
    Ok(scores.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, trial)| trial))
}

fn settle_motions(scan: &mut Scan, coarse: &Coarse) {
    let places =
        Vec::from_iter(coarse.views.iter().map(|&view| scan.projections.shots[view].place));
    let stated = Vec::from_iter(scan.motions.iter().map(|motion| {
        let pixels = places.iter().map(|&place| motion.pixels[place]);
        moves::Stated { pixels: pixels.collect(), effect: motion.effect }
    }));
    let is_plain = !scan.is_cone() && !scan.is_laminography() && scan.info.geometry.tilt.is_none();
    let effects = moves::effects(&stated, &coarse.centroids, &coarse.radians, is_plain);
    for (motion, effect) in scan.motions.iter_mut().zip(effects) {
        motion.effect = effect;
    }
}

fn adopt(scan: &mut Scan, trial: Trial, has_direction: bool) {
    let is_laminography = scan.is_laminography();
    let geometry = &mut scan.info.geometry;
    if let Some(origin) =
        geometry.origins.get("center_row").filter(|_| geometry.center_row != Some(trial.row))
    {
        let text = format!(
            "the frames put the source at row {}, which is another reading of {origin}",
            trial.row
        );
        scan.info.survey.mended.insert("center_row".into(), text);
    }
    for (value, found) in [
        (&mut geometry.tilt, trial.tilt),
        (&mut geometry.lamino, trial.lamino),
        (&mut geometry.center_row, trial.row),
    ] {
        *value = value.map(|_| found);
    }
    // Opposite rays tell a cone's direction, but laminography has none.
    if has_direction && is_laminography {
        geometry.direction = Some(trial.direction);
        geometry.origins.insert("direction".into(), "the frames".into());
    }
}

/// Notes what is applied.
fn tell(scan: &mut Scan) {
    let moves = scan.shifts().is_some();
    let (geometry, mended) = (&scan.info.geometry, &mut scan.info.survey.mended);
    for (name, what, degrees) in
        [("tilt", "is tilted", geometry.tilt), ("lamino", "leans along the beam", geometry.lamino)]
    {
        if let Some(degrees) = degrees.filter(|&degrees| degrees != 0.0 && geometry.is_stated(name))
        {
            let origin = &geometry.origins[name];
            mended
                .insert(name.into(), format!("the axis {what} by {}° ({origin})", degrees as f32));
        }
    }
    if let Some(origin) = geometry.origins.get("shifts") {
        let text = match moves {
            true => format!("the frames are moved back by {origin}"),
            false => format!("the frames do not move as {origin} does, and stay where they are"),
        };
        mended.insert("shifts".into(), text);
    }
}
