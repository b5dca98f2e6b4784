//! Switches that a size or a strength turns on too.

use serde_json::{Map, Value};

use super::{Settings, Tag};

/// Each such switch, with the settings that only say how it works.
pub(crate) fn switches() -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
    let each = Settings::declared().map(|setting| {
        (setting.name, Vec::from_iter(Settings::tagged(Tag::DetailOf(setting.name))))
    });
    each.filter(|(_, details)| !details.is_empty())
}

pub(crate) fn is_off(value: &Value) -> bool {
    *value == false || value.as_f64() == Some(0.0)
}

/// Off means off: it drops what would turn such a switch on again.
pub fn drop_switched_off(values: &mut Map<String, Value>) {
    for (switch, details) in switches() {
        if values.get(switch).is_some_and(is_off) {
            values.retain(|name, _| !details.contains(&&**name));
        }
    }
}
