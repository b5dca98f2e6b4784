//! Switches that a size or a strength turns on too.

use serde_json::{Map, Value};

/// Each such switch, with the settings that only say how it works.
pub(crate) const DETAILS: [(&str, &[&str]); 2] =
    [("rings", &["ring_size", "ring_strength"]), ("zingers", &["zinger_size", "zinger_threshold"])];

pub(crate) fn is_off(value: &Value) -> bool {
    *value == false || value.as_f64() == Some(0.0)
}

/// Off means off: it drops what would turn such a switch on again.
pub fn drop_switched_off(values: &mut Map<String, Value>) {
    for (switch, details) in DETAILS {
        if values.get(switch).is_some_and(is_off) {
            values.retain(|name, _| !details.contains(&&**name));
        }
    }
}
