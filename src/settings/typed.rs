//! Settings as a person would type them.

use serde_json::{Map, Value, json};

use super::{Settings, Syntax, forms};

impl Settings {
    /// Those that affect a volume and differ from their defaults: each is true, a number, a text
    /// that its flag takes, or a list of such texts for a flag that is repeated.
    pub(crate) fn typed(&self) -> Map<String, Value> {
        let (values, defaults) = (self.values(), Self::default().values());
        let changed = Self::declared().filter_map(|setting| {
            let value = values.get(setting.name)?;
            let value = (Some(value) != defaults.get(setting.name)).then_some(value)?;
            Some((setting.name.into(), typed(value, setting.syntax)))
        });
        changed.collect()
    }
}

fn typed(value: &Value, syntax: Syntax) -> Value {
    match (syntax, value) {
        (Syntax::Text("LENGTH") | Syntax::Signed("LENGTH"), Value::Number(metres)) => {
            json!(length(metres.as_f64().unwrap_or_default()))
        }
        (Syntax::Text(pattern) | Syntax::Signed(pattern), Value::Array(parts)) => {
            let separator = if pattern.contains(',') { "," } else { ":" };
            json!(Vec::from_iter(parts.iter().map(text)).join(separator))
        }
        (_, Value::Object(_)) => json!(text(value)),
        _ => value.clone(),
    }
}

/// The shortest text that is read as exactly this length.
fn length(metres: f64) -> String {
    let units = [(1.0, "m"), (1e3, "mm"), (1e6, "um"), (1e9, "nm")];
    let short = |(factor, unit): (f64, &str)| {
        format!("{}{unit}", format!("{:.11e}", metres * factor).parse::<f64>().unwrap_or_default())
    };
    let is_exact = |text: &String| (forms::SIGNED_LENGTH.read)(&json!(text)) == Ok(metres);
    units
        .map(short)
        .into_iter()
        .filter(is_exact)
        .min_by_key(String::len)
        .unwrap_or(format!("{metres}m"))
}

/// A number, a point of a scale, or a range whose end may be open.
fn text(value: &Value) -> String {
    match (value.get("start"), value.get("end")) {
        (Some(start), Some(end)) if *end == usize::MAX => format!("{start}:"),
        (Some(start), Some(end)) => format!("{start}:{end}"),
        _ => match value.as_array().map(Vec::as_slice) {
            Some([from, to]) => format!("{from}={to}"),
            _ => value.to_string(),
        },
    }
}
