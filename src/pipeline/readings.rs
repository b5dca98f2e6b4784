//! Lets the frames choose among the readings of what a scan's files state.
//!
//! Writers and readers disagree on signs and origins. The usual reading holds unless the frames
//! plainly fit another. The choice is made on the CPU from fixed views, so every shard makes the same.

use backray_calibrate::{Stack, can_judge, first_frames, misfit};

use super::finder::circle;
use super::pose::Pose;
use super::setup::attenuation;
use crate::Result;
use crate::estimate::binned::Binned;
use crate::estimate::circle::Order;
use crate::io::Scan;
use crate::recon::Resources;
use crate::settings::{Direction, Settings};
use crate::threads::on_pool;

/// Another reading must leave less than this share of the usual one's misfit.
const PLAINLY: f64 = 0.8;
/// What one unit of a stated move may do to the picture.
const EFFECTS: [[f64; 2]; 5] = [[1.0, 0.0], [-1.0, 0.0], [0.0, 1.0], [0.0, -1.0], [0.0, 0.0]];

/// Puts one reading into a scan.
type Reading = Box<dyn Fn(&mut Scan) + Send + Sync>;

pub(super) fn settle(settings: &Settings, scan: &mut Scan, resources: Resources<'_>) -> Result<()> {
    let (choices, stated_row) = (choices(settings, scan), scan.info.geometry.center_row);
    let shape = [scan.shape()[0], scan.height(), scan.shape()[2]];
    if !choices.is_empty() && can_judge(shape) && scan.guessed_steps.is_none() && !scan.is_helix() {
        let Resources { monitor, memory, .. } = resources;
        monitor.report("checking the file's geometry", 0, 1);
        let (frames, order) =
            (attenuation(settings, scan, resources)?.0.on_host(), Order::new(scan.complete()?));
        on_pool(|| {
            let stack = first_frames(
                &Binned { frames: &*frames, order: &order.frames, memory, monitor },
                shape,
            )?;
            let mut least = misfit_of(settings, scan, &stack, &order)?;
            let mut chosen = vec![0; choices.len()];
            // One wrong reading hides another, so all are tried again after a change.
            let mut untried = choices.len();
            for (value, readings) in choices.iter().enumerate().cycle() {
                let mut best = (PLAINLY * least, chosen[value]);
                for (index, reading) in
                    readings.iter().enumerate().filter(|(index, _)| *index != chosen[value])
                {
                    monitor.check()?;
                    reading(scan);
                    let misfit = misfit_of(settings, scan, &stack, &order)?;
                    best = if misfit < best.0 { (misfit, index) } else { best };
                }
                readings[best.1](scan);
                if best.1 != chosen[value] {
                    (least, chosen[value], untried) = (best.0, best.1, choices.len());
                }
                untried -= 1;
                if untried == 0 {
                    break;
                }
            }
            Ok(())
        })?;
    }
    let geometry = &scan.info.geometry;
    if let Some((row, origin)) = geometry
        .center_row
        .filter(|&row| Some(row) != stated_row)
        .zip(geometry.origins.get("center_row"))
    {
        let text =
            format!("the frames put the source at row {row}, which is another reading of {origin}");
        scan.info.survey.mended.insert("center_row".into(), text);
    }
    tell(scan);
    Ok(())
}

/// For each value that has several readings: those, with the usual one first.
fn choices(settings: &Settings, scan: &Scan) -> Vec<Vec<Reading>> {
    let geometry = &scan.info.geometry;
    let of = |name: &str, values: &[f64], set: fn(&mut Scan, f64)| {
        let values = values.iter().filter(|_| geometry.is_stated(name));
        Vec::from_iter(
            values.map(|&value| Box::new(move |scan: &mut Scan| set(scan, value)) as Reading),
        )
    };
    let mut rows = scan.readings.center_row.clone();
    rows.retain(|row| {
        scan.is_cone()
            && (Some(*row) == geometry.center_row || (0.0..scan.info.shape[1] as f64).contains(row))
    });
    let motions = scan.motions.iter().enumerate().filter(|_| settings.scan.shifts.is_none()).map(
        |(index, motion)| {
            let effects = [motion.effect]
                .into_iter()
                .chain(EFFECTS.into_iter().filter(|effect| *effect != motion.effect));
            Vec::from_iter(effects.map(|effect| {
                Box::new(move |scan: &mut Scan| scan.motions[index].effect = effect) as Reading
            }))
        },
    );
    let numbers = [
        of("lamino", &scan.readings.lamino, |scan, degrees| {
            scan.info.geometry.lamino = Some(degrees)
        }),
        of("center_row", &rows, |scan, row| scan.info.geometry.center_row = Some(row)),
        of("tilt", &scan.readings.tilt, |scan, degrees| scan.info.geometry.tilt = Some(degrees)),
    ];
    motions.chain(numbers).filter(|readings| readings.len() > 1).collect()
}

/// That of a scan as it is read now, in the direction that suits it.
fn misfit_of(settings: &Settings, scan: &Scan, stack: &Stack, order: &Order) -> Result<f64> {
    let circle = circle(settings, scan, &Pose::provisional(settings, scan))?;
    let is_free =
        settings.direction == Direction::Auto && (scan.is_cone() || scan.is_laminography());
    let circles = is_free.then(|| circle.reversed()).into_iter().chain([circle]);
    Ok(circles
        .map(|circle| misfit(stack, &circle.model(order), settings.center.is_some()))
        .fold(f64::INFINITY, f64::min))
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
