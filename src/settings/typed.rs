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
    match (syntax, forms::LENGTH.syntax, value) {
        (Syntax::Text(own), Syntax::Text(length), Value::Number(_)) if own == length => {
            json!(format!("{value}m"))
        }
        (Syntax::Text(pattern) | Syntax::Signed(pattern), _, Value::Array(parts)) => {
            let separator = if pattern.contains(',') { "," } else { ":" };
            json!(Vec::from_iter(parts.iter().map(text)).join(separator))
        }
        (_, _, Value::Object(_)) => json!(text(value)),
        _ => value.clone(),
    }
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
