//! Settings that are kept in a file: TOML, or a volume's record.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::error::InFile;
use crate::io::volumes::{Format, RECORD};
use crate::settings::names::unescape;
use crate::settings::{Settings, Tag, drop_switched_off, is_off, switches};
use crate::{Error, Result};

/// A parser takes a hundred times as much for a long list.
const MOST_BYTES: u64 = 2 << 20;
/// Python's keywords that are no settings. Whoever reads the file has those from elsewhere.
const ASIDE: [&str; 4] = ["input", "output", "device", "progress"];

impl Settings {
    /// The `given` values over those of a TOML file, of a record, or of the record of a volume, and
    /// any device that it names.
    #[doc(hidden)]
    pub fn stored(
        path: &Path,
        given: Map<String, Value>,
        inputs: &[PathBuf],
    ) -> Result<(Map<String, Value>, Option<String>)> {
        let wrong = |error| Error::Parameter(format!("{}: {error}", path.display()));
        let mut values = match Format::of(path).record(path) {
            Some(record) => of_record(record.parameters),
            None => parse(&text(path)?).map_err(wrong)?,
        };
        let device = values
            .get("device")
            .map(|device| device.as_str().map_or_else(|| device.to_string(), String::from));
        if let Some(own) = values.get("input").and_then(Value::as_str).map(unescape) {
            let is_own = |input: &PathBuf| {
                *input == own
                    || input
                        .canonicalize()
                        .is_ok_and(|input| own.canonicalize().is_ok_and(|own| own == input))
            };
            if !inputs.iter().all(is_own) {
                refuse_foreign(&values, &given).map_err(wrong)?;
            }
        }
        values.retain(|name, _| !ASIDE.contains(&&**name));
        if let Some(mask) = values.remove("mask") {
            values.insert("no_mask".into(), mask.as_bool().map_or(mask, |mask| (!mask).into()));
        }
        // A wrong name is an error even where its value would change nothing.
        let unknown =
            values.keys().find(|name| Self::declared().all(|setting| setting.name != *name));
        let checked =
            unknown.map_or_else(|| Self::from_values(&values), |name| Err(Self::unknown(name)));
        checked.map_err(|error| wrong(error.to_string()))?;
        // Stored settings are dropped when another choice is given, which has no use for them.
        for chosen in Self::declared().map(|setting| setting.name) {
            if given.get(chosen).is_some_and(|value| Some(value) != values.get(chosen)) {
                let is_idle = |name: &str| {
                    let alone = [(chosen, &given[chosen]), (name, &values[name])];
                    let alone = alone.map(|(name, value)| (name.to_owned(), value.clone()));
                    Self::from_values(&Map::from_iter(alone)).and_then(|own| own.check()).is_err()
                };
                let idle = Vec::from_iter(
                    Self::tagged(Tag::Serves(chosen))
                        .filter(|name| values.contains_key(*name) && is_idle(name)),
                );
                idle.into_iter().for_each(|name| drop(values.remove(name)));
            }
        }
        // A given size turns on what the file has switched off, and a given switch decides.
        drop_switched_off(&mut values);
        for (switch, details) in switches() {
            if details.iter().any(|name| given.contains_key(*name)) && !given.contains_key(switch) {
                values.retain(|name, value| name != switch || !is_off(value));
            }
        }
        values.extend(given);
        drop_switched_off(&mut values);
        Ok((values, device))
    }

    /// Whether a file of settings is the user's own, and no record that a run may replace.
    #[doc(hidden)]
    pub fn is_hand_written(path: &Path) -> bool {
        let is_volume = |path: &Path| Format::of(path).record(path).is_some();
        let is_beside = path.extension().is_some_and(|end| end == "json")
            && is_volume(&path.with_extension(""));
        !is_volume(path) && !is_beside && !path.ends_with(RECORD)
    }
}

/// Another scan's projections or shifts would give a wrong slice without a word.
fn refuse_foreign(values: &Map<String, Value>, given: &Map<String, Value>) -> Result<(), String> {
    let names_files = |name: &&str| {
        let source = values.get(*name).and_then(Value::as_str).filter(|text| *text != "none");
        // What starts with a slash and is no file is a dataset of the input.
        let is_dataset = |text: &str| {
            text.starts_with('/') && !text.contains([':', '*', '?']) && !Path::new(text).exists()
        };
        !given.contains_key(*name)
            && source.is_some_and(|text| !is_dataset(text) && !text.contains("{name}"))
    };
    Settings::tagged(Tag::OfOneScan).find(names_files).map_or(Ok(()), |name| {
        Err(format!(
            "it is for another scan, and its `{name}` is that scan's, {}; give this scan's own",
            values[name]
        ))
    })
}

/// How a volume's file was written says nothing of the next one's, which may be of another format.
fn of_record(mut values: Map<String, Value>) -> Map<String, Value> {
    // There a size alone has turned its correction on.
    values.retain(|name, value| *value != false || switches().all(|(switch, _)| switch != name));
    values.retain(|name, _| Settings::tagged(Tag::OfOneFormat).all(|setting| setting != name));
    values
}

fn text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
        .in_file(path)?;
    if bytes.len() as u64 > MOST_BYTES {
        return Err(Error::file(
            path,
            "it is longer than the 2 MiB that settings may be, and is no volume of backray's",
        ));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into())
}

fn parse(text: &str) -> Result<Map<String, Value>, String> {
    if text.trim_start().starts_with('{') {
        let mut json: Map<_, _> = serde_json::from_str(text).map_err(|error| error.to_string())?;
        return Ok(if let Some(Value::Object(values)) = json.remove("parameters") {
            of_record(values)
        } else {
            json
        });
    }
    toml::from_str(text).map_err(|error| {
        let line = error.span().map_or(0, |span| {
            text.as_bytes()[..span.start].iter().filter(|&&byte| byte == b'\n').count()
        });
        format!("line {} is not TOML: {}", line + 1, error.message().trim().replace('\n', "; "))
    })
}
