//! `backray calibrate`.

use serde_json::{Value, json};

use super::args::Calibrate;
use super::terminal::{print, table};
use crate::estimate::Quantity;
use crate::io::volumes::{Entry, Findings};
use crate::pipeline::calibration::Calibration;
use crate::settings::Settings;
use crate::units::length_text;
use crate::{Monitor, Result};

pub(super) fn run(
    Calibrate { json, output, overwrite, input }: Calibrate,
    monitor: &Monitor,
) -> Result<()> {
    let settings = Settings { overwrite, ..input.settings()? };
    let calibration = Calibration::new(&settings, monitor)?;
    if let Some(path) = output {
        let beam = if calibration.save(&path)? { " --beam parallel" } else { "" };
        log::info!("the views are saved, for --geometry {}{beam}", path.display());
    }
    print(if json { format!("{:#}", as_json(&calibration)) } else { as_text(&calibration) });
    Ok(())
}

fn as_json(calibration: &Calibration<'_>) -> Value {
    let found = calibration.found();
    let mut all = json!(found.numbers);
    all["direction"] = json!({"value": calibration.direction(), "source": found.direction});
    for (name, value) in [
        ("horizontal", json!(calibration.scan.is_turned)),
        ("half_acquisition", json!(found.is_offset)),
        ("air_region", json!(found.air_region)),
        ("shifts", json!(found.shifts)),
        ("turns", json!(found.turns)),
        ("misfit", json!(found.misfit)),
    ] {
        all[name] = value;
    }
    all
}

fn as_text(calibration: &Calibration<'_>) -> String {
    let (found, pixel) = (calibration.found(), calibration.scan.info().geometry.pixel_size);
    let number = |(quantity, Entry { value, source, uncertainty }): (&Quantity, &Entry)| {
        let (name, unit) = match quantity {
            Quantity::Arc => ("arc", "°"),
            Quantity::Center => ("centre", ""),
            Quantity::Tilt => ("tilt", "°"),
            Quantity::SourceToAxis => ("source to axis", " pixels"),
            Quantity::CenterRow => ("centre row", ""),
            Quantity::Slant => ("slant", "°"),
            Quantity::Lamino => ("laminography", "°"),
        };
        let margin = uncertainty.map(|uncertainty| format!(" ± {uncertainty}")).unwrap_or_default();
        let length = pixel
            .filter(|_| *quantity == Quantity::SourceToAxis)
            .map(|pixel| format!(", or {}", length_text(value * pixel)));
        (name, format!("{value}{margin}{unit}{}", length.unwrap_or_default()), source.clone())
    };
    let mut lines = Vec::from_iter(found.numbers.iter().map(number));
    lines.push((
        "direction",
        format!("{:?}", calibration.direction()).to_lowercase(),
        found.direction.clone(),
    ));
    let largest = |values: &[f64]| values.iter().fold(0.0, |most, value| value.abs().max(most));
    let air = found
        .air_region
        .as_ref()
        .map(|[x, y]| format!("{}:{},{}:{}", x.start, x.end, y.start, y.end));
    let others = [
        ("axis", found.is_horizontal.then(|| "horizontal".into())),
        ("detector", found.is_offset.then(|| "offset".into())),
        ("air", air),
        (
            "shifts",
            (!found.shifts.is_empty())
                .then(|| format!("up to {:.2} pixels", largest(found.shifts.as_flattened()))),
        ),
        (
            "uneven angles",
            (!found.turns.is_empty()).then(|| format!("by up to {:.2}°", largest(&found.turns))),
        ),
    ];
    lines.extend(
        others.into_iter().filter_map(|(name, text)| Some((name, text?, Findings::FRAMES.into()))),
    );
    lines.extend(
        found.misfit.map(|misfit| ("misfit", format!("{:.2}%", 100.0 * misfit), String::new())),
    );
    table(
        &Vec::from_iter(
            lines.into_iter().map(|(name, value, source)| vec![name.into(), value, source]),
        ),
        3,
    )
}
