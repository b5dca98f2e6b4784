//! Results as text for people.

use serde_json::json;

use super::flags::spell;
use super::terminal::table;
use crate::settings::Settings;
use crate::tune::Tuned;
use crate::units::length_text;
use crate::{Device, Scan, Summary};

pub(super) fn info(scan: &Scan) -> String {
    let info = scan.info().spelt(spell);
    let known = |text: Option<String>| text.unwrap_or("not given".into());
    let ([angles, rows, columns], flats) =
        (info.shape, info.flats.iter().map(usize::to_string).collect::<Vec<_>>());
    let degrees = |[first, last]: [f64; 2]| {
        format!("{first:.3}° to {last:.3}°, from {}", info.angles.as_deref().unwrap_or_default())
    };
    let geometry = &info.geometry;
    let from = |name: &str, text: String| match geometry.origins.get(name) {
        Some(origin) => format!("{text} ({origin})"),
        None => text,
    };
    let mut lines = vec![
        ("format", info.format.clone()),
        ("data", info.data.clone()),
        ("shape", format!("{angles} angles, {rows} rows, {columns} columns")),
        ("type", format!("{} {}", info.dtype, json!(info.input_kind).as_str().unwrap_or_default())),
        (
            "angles",
            known(
                info.angle_range
                    .map(degrees)
                    .or(info.angles.as_ref().map(|table| format!("no circle, from {table}"))),
            ),
        ),
        ("flats", if flats.is_empty() { "0".into() } else { flats.join(" + ") }),
        ("darks", info.darks.to_string()),
        (
            "pixel size",
            known(geometry.pixel_size.map(|size| from("pixel_size", length_text(size)))),
        ),
        ("energy", known(info.energy.map(|energy| format!("{} keV", energy as f32)))),
        ("distance", known(info.distance.map(length_text))),
    ];
    lines
        .push(("beam", if geometry.source_to_axis.is_some() { "cone" } else { "parallel" }.into()));
    let stated = [
        ("source to axis", "source_to_axis", geometry.source_to_axis.map(length_text)),
        ("source to detector", "source_to_detector", geometry.source_to_detector.map(length_text)),
        ("centre row", "center_row", geometry.center_row.map(|row| row.to_string())),
        ("tilt", "tilt", geometry.tilt.map(|degrees| format!("{}°", degrees as f32))),
        ("laminography", "lamino", geometry.lamino.map(|degrees| format!("{}°", degrees as f32))),
        (
            "pitch",
            "pitch",
            geometry.pitch.map(|pitch| {
                format!("{}{}", if pitch < 0.0 { "-" } else { "" }, length_text(pitch.abs()))
            }),
        ),
        ("direction", "direction", geometry.direction.map(|way| format!("{way:?}").to_lowercase())),
        (
            "pixel shape",
            "pixel_aspect",
            geometry.pixel_aspect.map(|aspect| format!("{aspect:.4} times as high as wide")),
        ),
        ("shifts", "shifts", scan.shifts().map(|_| "one for each projection".into())),
    ];
    lines.extend(
        stated.into_iter().filter_map(|(label, name, text)| Some((label, from(name, text?)))),
    );
    if !info.parts.is_empty() {
        lines.push(("stack of", format!("{}; the first is shown", info.parts.join(", "))));
    }
    if scan.shape() != info.shape {
        lines.push(("read as", format!("{} rows, {} columns", scan.shape()[1], scan.shape()[2])));
    }
    lines.extend(info.center_hint.map(|hint| {
        ("axis hint", format!("{hint}, which is not used: writers differ on its origin"))
    }));
    lines.extend(info.assumptions.iter().map(|text| ("assumed", spell(text))));
    lines.extend(
        info.survey.air.map(|air| ("air", format!("a transmission of {air} at the brightest"))),
    );
    lines.extend(info.survey.mended.values().map(|text| ("mended", text.clone())));
    lines.extend(info.survey.warnings.iter().map(|text| ("warning", spell(text))));
    lines.extend(info.missing.iter().map(|text| ("missing", text.clone())));
    table(&lines.into_iter().map(|(name, value)| vec![name.into(), value]).collect::<Vec<_>>(), 2)
}

pub(super) fn outcome(job: &Settings, summary: &Summary, device: &Device, seconds: f64) -> String {
    let (name, [slices, height, width]) = (job.output.display(), summary.shape);
    let work = format!("{} computed on {device} in {seconds:.2} s", summary.computed);
    let state =
        if summary.complete { "" } else { "; it takes its name when the other shards finish" };
    let noun = if slices == 1 { "slice" } else { "slices" };
    format!(
        "{name}: {slices} {noun} of {height} by {width}, centre {}; {work}{state}",
        summary.center
    )
}

/// Where the time went. Reading, computing and writing overlap, so the longest is the limit.
pub(super) fn times(summary: &Summary, started: f64, total: f64) -> String {
    let group = |name: &str| match name {
        "open" | "survey" | "flats" | "geometry" | "plan" | "pin" => "setting up",
        "read" | "decode" => "reading",
        "write" => "writing",
        "upload" | "download" => "transfers",
        _ => "computing",
    };
    let sum = |wanted: &str| {
        summary
            .times
            .iter()
            .filter(|(name, _)| group(name) == wanted)
            .map(|(_, seconds)| seconds)
            .sum::<f64>()
    };
    // A GPU does its transfers and its kernels in turn.
    let device = if sum("transfers") > sum("computing") { "transfers" } else { "computing" };
    let stages = [
        ("setting up", started.max(sum("setting up"))),
        ("reading", sum("reading")),
        (device, sum("transfers") + sum("computing")),
        ("writing", sum("writing")),
    ];
    let (limit, _) =
        stages.into_iter().fold(stages[0], |most, next| if next.1 > most.1 { next } else { most });
    let rows = [("driver", started)]
        .into_iter()
        .chain(summary.times.iter().copied())
        .chain([("in all", total)]);
    let rows: Vec<_> =
        rows.map(|(name, seconds)| vec![format!("  {name}"), format!("{seconds:.3} s")]).collect();
    format!("where the time went (stages overlap):\n{}\nthe limit was {limit}", table(&rows, 1))
}

pub(super) fn tuned(results: &[Tuned]) -> String {
    let row = |tuned: &Tuned| {
        let gain = tuned.speedup.map_or("was wrong".into(), |speedup| format!("{speedup:.2}x"));
        vec![
            format!("  {}", tuned.kernel),
            gain,
            format!("{} tried", tuned.tried),
            tuned.params.to_string(),
        ]
    };
    table(&results.iter().map(row).collect::<Vec<_>>(), 4)
}
