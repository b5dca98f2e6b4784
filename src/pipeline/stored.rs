//! Settings that are kept in a file: TOML, or a volume's record.

use std::io::Read;
use std::path::Path;

use serde_json::{Map, Value};

use crate::error::InFile;
use crate::io::volumes::Format;
use crate::settings::Settings;
use crate::{Error, Result};

const MOST_BYTES: u64 = 16 << 20;
/// Python's keywords that are no settings. Whoever reads the file has those from elsewhere.
const ASIDE: [&str; 4] = ["input", "output", "device", "progress"];

impl Settings {
    /// The values of a TOML file, of a record, or of the record of a volume, and any device that
    /// it names.
    #[doc(hidden)]
    pub fn stored(path: &Path) -> Result<(Map<String, Value>, Option<String>)> {
        let wrong = |error| Error::Parameter(format!("{}: {error}", path.display()));
        let mut values = match Format::of(path).record(path) {
            Some(record) => record.parameters,
            None => parse(&text(path)?).map_err(wrong)?,
        };
        let device = values
            .get("device")
            .map(|device| device.as_str().map_or_else(|| device.to_string(), String::from));
        values.retain(|name, _| !ASIDE.contains(&&**name));
        if let Some(mask) = values.remove("mask") {
            values.insert("no_mask".into(), mask.as_bool().map_or(mask, |mask| (!mask).into()));
        }
        // A wrong name is an error even where its value would change nothing.
        let unknown =
            values.keys().find(|name| Self::declared().all(|setting| setting.name != *name));
        let checked =
            unknown.map_or_else(|| Self::from_values(&values), |name| Err(Self::unknown(name)));
        checked.map(|_| (values, device)).map_err(|error| wrong(error.to_string()))
    }
}

fn text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
        .in_file(path)?;
    if bytes.len() as u64 > MOST_BYTES {
        return Err(Error::file(
            path,
            "it is too long for settings, and is no volume of backray's",
        ));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into())
}

fn parse(text: &str) -> Result<Map<String, Value>, String> {
    if text.trim_start().starts_with('{') {
        let mut json: Map<_, _> = serde_json::from_str(text).map_err(|error| error.to_string())?;
        return Ok(if let Some(Value::Object(values)) = json.remove("parameters") {
            values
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
