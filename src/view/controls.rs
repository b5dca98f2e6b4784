//! The page's controls, as the settings declare them.

use serde_json::{Map, Value, json};

use crate::settings::{Setting, Settings, Syntax, Tag};

/// The settings that the page may change: those that shape a volume.
pub(super) fn controls() -> impl Iterator<Item = &'static Setting> {
    let in_record = Settings::default().values();
    // A stack is joined by the job alone.
    Settings::declared()
        .filter(move |setting| in_record.contains_key(setting.name) && setting.name != "stitch")
}

/// What must hold for it to have a use: `name`, or `name=a|b`.
fn condition(setting: &Setting) -> Option<&'static str> {
    setting.tags.iter().find_map(|tag| match tag {
        Tag::Only(condition) | Tag::DetailOf(condition) => Some(*condition),
        _ => None,
    })
}

/// Each control, with the value that it starts from.
pub(super) fn described(given: &Settings) -> Vec<Value> {
    let (mut typed, defaults) = (given.typed(), Settings::default().values());
    for setting in controls().filter(|setting| given.typed().contains_key(setting.name)) {
        // A size or a threshold turns its correction on.
        for tag in setting.tags {
            if let Tag::DetailOf(switch) = tag {
                typed.entry(*switch).or_insert(true.into());
            }
        }
    }
    let describe = |setting: &Setting| {
        let name = setting.name;
        let mut control = json!({
            "name": name,
            "label": name[..1].to_uppercase() + &name[1..].replace('_', " "),
            "help": setting.help.trim(),
            "group": setting.group,
            "only": condition(setting),
            "value": typed.get(name),
        });
        match setting.syntax {
            Syntax::Switch | Syntax::Optional(_) => control["ticked"] = true.into(),
            Syntax::Choice(names) => {
                (control["choices"], control["usual"]) = (json!(names()), defaults[name].clone())
            }
            Syntax::Text(hint)
            | Syntax::Several(hint)
            | Syntax::Signed(hint)
            | Syntax::Automatic(hint) => control["hint"] = hint.into(),
        }
        for tag in setting.tags {
            match *tag {
                Tag::Label(label) => control["label"] = label.into(),
                Tag::Common => control["is_common"] = true.into(),
                Tag::Slider(numbers) => {
                    control["slider"] =
                        numbers.split(':').filter_map(|number| number.parse::<f64>().ok()).collect()
                }
                Tag::Ticked(value) => control["ticked"] = value.into(),
                _ => {}
            }
        }
        control
    };
    controls().map(describe).collect()
}

/// Drops the values that have no use beside the others, so that no control can block another.
pub(super) fn drop_idle(values: &mut Map<String, Value>, changes: &Map<String, Value>) {
    let defaults = Settings::default().values();
    for setting in controls() {
        let holds = |condition: &str| {
            let (name, wanted) = condition.split_once('=').unwrap_or((condition, ""));
            let value =
                values.get(name).filter(|value| !value.is_null()).unwrap_or(&defaults[name]);
            match value.as_str() {
                Some(value) if !wanted.is_empty() => {
                    wanted.split('|').any(|own| own.eq_ignore_ascii_case(value))
                }
                // The command's own sizes turn their switch on.
                _ => !changes.contains_key(name) || !value.is_null() && *value != false,
            }
        };
        if !condition(setting).is_none_or(holds) {
            values.remove(setting.name);
        }
    }
}
