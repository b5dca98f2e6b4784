//! The declared settings as flags, and the library's messages in terms of those.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};
use serde_json::{Map, Value, json};

use crate::Result;
use crate::settings::{self, Setting, Settings, Syntax, drop_switched_off};

/// The sets of flags: the input with every setting, the input with those that describe a scan,
/// those of the beam alone, every setting with an input that may be left out, and what a search
/// for the axis takes, without a centre and with one.
pub(super) const ALL: u8 = 0;
pub(super) const SCAN: u8 = 1;
pub(super) const BEAM: u8 = 2;
pub(super) const VIEW: u8 = 3;
pub(super) const SEARCH: u8 = 4;
pub(super) const CALIBRATE: u8 = 5;

pub(super) struct Flags<const SET: u8> {
    pub(super) inputs: Vec<PathBuf>,
    /// The file that `--settings` names.
    stored: Option<PathBuf>,
    values: Map<String, Value>,
}

impl<const SET: u8> Flags<SET> {
    fn declared() -> impl Iterator<Item = &'static Setting> {
        Settings::declared().filter(|setting| match SET {
            ALL | VIEW => true,
            SCAN => setting.describes_scan(),
            SEARCH => setting.describes_scan() || setting.name == "center_range",
            CALIBRATE => {
                setting.describes_scan()
                    || ["center", "center_range", "half_acquisition"].contains(&setting.name)
            }
            _ => setting.group == "Beam" && setting.name != "as_given",
        })
    }

    /// The flags over any stored settings, and the device that those name.
    pub(super) fn values(&self) -> Result<(Map<String, Value>, Option<String>)> {
        match &self.stored {
            Some(path) => Settings::stored(path, self.values.clone(), &self.inputs),
            None => {
                let mut values = self.values.clone();
                drop_switched_off(&mut values);
                Ok((values, None))
            }
        }
    }

    pub(super) fn settings(&self) -> Result<Settings> {
        let mut settings = Settings::from_values(&self.values()?.0)?;
        settings.scan.input = self.inputs.first().cloned().unwrap_or_default();
        settings.also_read =
            self.stored.iter().filter(|path| Settings::is_hand_written(path)).cloned().collect();
        Ok(settings)
    }
}

/// The flag that turns a switch off again.
fn negation(setting: &Setting) -> Option<String> {
    let name = setting.name.replace('_', "-");
    let negation = name.strip_prefix("no-").map_or(format!("no-{name}"), String::from);
    matches!(setting.syntax, Syntax::Switch | Syntax::Optional(_)).then_some(negation)
}

fn flag(setting: &Setting, defaults: &Map<String, Value>) -> Arg {
    let help = setting.help.trim().trim_end_matches('.');
    let flag = Arg::new(setting.name)
        .long(setting.name.replace('_', "-"))
        .help(help)
        .help_heading(setting.group);
    let text = |pattern: &'static str| {
        flag.clone().value_name(pattern).value_parser(value_parser!(OsString))
    };
    match setting.syntax {
        Syntax::Switch => flag.action(ArgAction::SetTrue),
        Syntax::Text(pattern) => text(pattern),
        Syntax::Optional(pattern) => text(pattern).num_args(0..=1).default_missing_value("1"),
        Syntax::Several(pattern) => text(pattern).action(ArgAction::Append),
        Syntax::Signed(pattern) => text(pattern).allow_hyphen_values(true),
        Syntax::Automatic(pattern) => text(pattern).allow_hyphen_values(true).default_value("auto"),
        Syntax::Choice(names) => flag
            .value_name(setting.name.to_uppercase())
            .value_parser(PossibleValuesParser::new(names()))
            .ignore_case(true)
            .default_values(defaults.get(setting.name).and_then(Value::as_str).map(String::from)),
    }
}

impl<const SET: u8> Args for Flags<SET> {
    fn augment_args(command: Command) -> Command {
        let input = Arg::new("input")
            .value_name("INPUT")
            .required(true)
            .value_parser(value_parser!(PathBuf));
        let help = "The scan: an HDF5, TIFF, EDF, FITS, MRC, DICOM, MetaImage or npy file, a Zarr store, a folder, a pattern, or FILE::/path";
        let input = match SET {
            ALL => input
                .num_args(1..)
                .help(format!("{help}. Several need --stitch, or {{name}} in the output")),
            VIEW => input.required(false).help(format!("{help}. With none, one is simulated")),
            _ => input.help(help),
        };
        let stored = Arg::new("settings")
            .long("settings")
            .value_name("FILE")
            .value_parser(value_parser!(PathBuf));
        let stored = stored.help(
            "Take settings from a TOML file, or from a volume or its record. Flags come first, and each switch has a --no- form",
        );
        let defaults = Settings::default().values();
        let flags = Self::declared().map(|setting| flag(setting, &defaults));
        let negations = Self::declared().filter_map(|setting| {
            let name = negation(setting)?;
            Some(
                Arg::new(name.clone())
                    .long(name)
                    .action(ArgAction::SetTrue)
                    .overrides_with(setting.name)
                    .hide(true),
            )
        });
        command
            .args(negations)
            .args(
                [input, stored]
                    .into_iter()
                    .filter(|_| SET != BEAM)
                    .map(|own| own.help_heading("Input")),
            )
            .args(flags)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const SET: u8> FromArgMatches for Flags<SET> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |&Setting { name, syntax, .. }: &Setting| {
            let text = |text: &OsStr| text.to_str().map_or_else(|| json!(text), Value::from);
            let value = match syntax {
                Syntax::Switch => matches.get_flag(name).into(),
                Syntax::Several(_) => matches.get_raw(name)?.map(text).collect(),
                _ => text(matches.get_raw(name)?.next_back()?),
            };
            Some((name.into(), value))
        };
        let paths = |name| {
            matches.try_get_many::<PathBuf>(name).ok().flatten().into_iter().flatten().cloned()
        };
        let is_typed = |setting: &&Setting| {
            matches.value_source(setting.name) == Some(ValueSource::CommandLine)
        };
        let is_negated =
            |setting: &&Setting| negation(setting).is_some_and(|name| matches.get_flag(&name));
        let off =
            Self::declared().filter(is_negated).map(|setting| (setting.name.into(), false.into()));
        let values = Self::declared().filter(is_typed).filter_map(given).chain(off).collect();
        Ok(Self { inputs: paths("input").collect(), stored: paths("settings").next_back(), values })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

/// A message of the library's, with its settings as flags.
pub(super) fn spell(text: &str) -> String {
    const UNDECLARED: [&str; 4] = ["device", "noise", "stripes", "fringes"];
    settings::spell(text, |name, value| {
        let is_flag =
            Settings::declared().any(|setting| setting.name == name) || UNDECLARED.contains(&name);
        // A value may be a name from a file, and the flag may be pasted into a shell.
        let quoted =
            |value: &str| match value.chars().all(|c| c.is_alphanumeric() || ",:.".contains(c)) {
                true => Some(format!(" {value}")),
                false => shlex::try_quote(value).ok().map(|value| format!(" {value}")),
            };
        let value = value.filter(|&value| value != "true").and_then(quoted);
        is_flag.then(|| format!("--{}{}", name.replace('_', "-"), value.unwrap_or_default()))
    })
}
