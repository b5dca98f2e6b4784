//! The declared settings as flags, and the library's messages in terms of those.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};
use serde_json::{Map, Value, json};

use crate::Result;
use crate::settings::{self, Setting, Settings, Syntax};

/// The sets of flags: the input with every setting, the input with those that describe a scan, and
/// those of the beam alone.
pub(super) const ALL: u8 = 0;
pub(super) const SCAN: u8 = 1;
pub(super) const BEAM: u8 = 2;

pub(super) struct Flags<const SET: u8> {
    input: PathBuf,
    values: Map<String, Value>,
}

impl<const SET: u8> Flags<SET> {
    fn declared() -> impl Iterator<Item = &'static Setting> {
        Settings::declared().filter(|setting| match SET {
            ALL => true,
            SCAN => setting.describes_scan(),
            _ => setting.group == "Beam",
        })
    }

    pub(super) fn settings(self) -> Result<Settings> {
        let mut settings = Settings::from_values(&self.values)?;
        settings.scan.input = self.input;
        Ok(settings)
    }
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
        let help = "The scan: an HDF5, TIFF, EDF or npy file, a folder, a pattern, or FILE::/path";
        let defaults = Settings::default().values();
        let flags = Self::declared().map(|setting| flag(setting, &defaults));
        command.args((SET != BEAM).then(|| input.help(help).help_heading("Input"))).args(flags)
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
        let input =
            matches.try_get_one::<PathBuf>("input").ok().flatten().cloned().unwrap_or_default();
        Ok(Self { input, values: Self::declared().filter_map(given).collect() })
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
            |value: &str| match value.chars().all(|c| c.is_alphanumeric() || ",:".contains(c)) {
                true => Some(format!(" {value}")),
                false => shlex::try_quote(value).ok().map(|value| format!(" {value}")),
            };
        let value = value.filter(|&value| value != "true").and_then(quoted);
        is_flag.then(|| format!("--{}{}", name.replace('_', "-"), value.unwrap_or_default()))
    })
}
