//! Parses the values of options.

use std::ops::Range;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::de::DeserializeOwned;

use crate::io::units;

type Parsed<T> = Result<T, String>;

/// One of these names, as the library's type spells them.
pub(super) fn one_of<T>(names: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names)
        .try_map(|name| serde_json::from_value(name.to_lowercase().into()))
}

fn number(text: &str) -> Parsed<f64> {
    text.trim()
        .parse()
        .ok()
        .filter(|value: &f64| value.is_finite())
        .ok_or(format!("'{text}' is not a finite number"))
}

/// `A:B`, with either end left open.
pub(super) fn range(text: &str) -> Parsed<Range<usize>> {
    let end = |text: &str, open: usize| {
        if text.trim().is_empty() { Some(open) } else { text.trim().parse().ok() }
    };
    let ends =
        text.split_once(':').and_then(|(start, stop)| Some(end(start, 0)?..end(stop, usize::MAX)?));
    ends.filter(|range| !range.is_empty())
        .ok_or("expected A:B, whole numbers with A less than B".into())
}

pub(super) fn roi(text: &str) -> Parsed<[Range<usize>; 2]> {
    let (x, y) = text.split_once(',').ok_or("expected X0:X1,Y0:Y1")?;
    Ok([range(x)?, range(y)?])
}

pub(super) fn ends(text: &str) -> Parsed<[f64; 2]> {
    let (low, high) = text.split_once(':').ok_or("expected LOW:HIGH")?;
    Ok([number(low)?, number(high)?])
}

/// A centre, or `None` for one to be found.
#[derive(Clone, Debug)]
pub(super) struct Axis(pub(super) Option<f64>);

pub(super) fn axis(text: &str) -> Parsed<Axis> {
    Ok(Axis(if text.eq_ignore_ascii_case("auto") { None } else { Some(number(text)?) }))
}

#[derive(Clone, Debug)]
pub(super) struct Trials(pub(super) Vec<f64>);

pub(super) fn trials(text: &str) -> Parsed<Trials> {
    let [low, high, step] = text.split(':').map(number).collect::<Parsed<Vec<_>>>()?[..] else {
        return Err("expected LO:HI:STEP".into());
    };
    let count = ((high - low) / step - 1e-9).ceil();
    if step <= 0.0 || !(1.0..=1e4).contains(&count) {
        return Err("expected LO less than HI, and a positive STEP that is not tiny".into());
    }
    Ok(Trials((0..count as u32).map(|k| low + step * f64::from(k)).collect()))
}

pub(super) fn shard(text: &str) -> Parsed<(usize, usize)> {
    let parts = text
        .split_once('/')
        .and_then(|(index, count)| Some((index.trim().parse().ok()?, count.trim().parse().ok()?)));
    parts.ok_or("expected I/N, such as 0/8".into())
}

pub(super) fn length(text: &str) -> Parsed<f64> {
    units::quantity(text, units::metres)
        .ok_or("expected a positive length with its unit, such as 1.3um or 0.1m".into())
}

pub(super) fn energy(text: &str) -> Parsed<f64> {
    number(text).or_else(|error| units::quantity(text, units::kev).ok_or(error))
}

pub(super) fn bytes(text: &str) -> Parsed<usize> {
    let bytes = units::quantity(text, units::bytes).map(|bytes| bytes as usize);
    bytes.ok_or("expected a size with its unit, such as 512MiB or 2GiB".into())
}
