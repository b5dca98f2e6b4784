//! The INI files in which laboratory scanners describe a scan.

use std::path::{Path, PathBuf};

use ::ini::ParseOption;

use super::limits::MAX_HEADER;
use super::text;
use crate::error::InFile;
use crate::{Error, Result};

/// A file's sections, whose names and keys ignore case. Backslashes are read as slashes.
pub struct Ini {
    pub(in crate::io) path: PathBuf,
    sections: ::ini::Ini,
}

/// One section, which the file may lack.
#[derive(Clone, Copy)]
pub struct Section<'a> {
    pub(in crate::io) file: &'a Ini,
    name: &'a str,
}

impl Ini {
    pub(in crate::io) fn open(path: &Path) -> Result<Self> {
        Self::parse(path, &text::read(path, MAX_HEADER)?)
    }

    /// `path` is only for messages.
    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self> {
        let (decoded, ..) = encoding_rs::UTF_8.decode(bytes);
        // The library would join a stray line, or a path that ends in a backslash, to the next key.
        let tidy = |line: &str| match line.find(']') {
            Some(end) if line.starts_with('[') => line[..=end].replace('\\', "/") + "\n",
            _ if line.starts_with(char::is_alphanumeric) && line.contains('=') => {
                line.replace('\\', "/") + "\n"
            }
            _ => "\n".into(),
        };
        let options =
            ParseOption { enabled_quote: false, enabled_escape: false, ..ParseOption::default() };
        let tidied: String = text::lines(&decoded).map(tidy).collect();
        let sections = ::ini::Ini::load_from_str_opt(&tidied, options).in_file(path)?;
        Ok(Self { path: path.into(), sections })
    }

    /// The section of this name.
    pub fn section<'a>(&'a self, name: &'a str) -> Section<'a> {
        Section { file: self, name }
    }

    pub(in crate::io) fn error(&self, reason: impl ToString) -> Error {
        Error::file(&self.path, reason)
    }

    /// Whether some value can only be a number with a decimal comma.
    fn has_decimal_commas(&self) -> bool {
        let mut values = self.sections.iter().flat_map(|(_, keys)| keys.iter());
        values.any(|(_, value)| {
            value.contains(',') && text::number(value).is_some() && !may_be_thousands(value)
        })
    }
}

fn may_be_thousands(value: &str) -> bool {
    value.trim_start_matches(['+', '-']).split_once(',').is_some_and(|(whole, rest)| {
        (1..=3).contains(&whole.len()) && !whole.starts_with('0') && rest.len() == 3
    })
}

impl<'a> Section<'a> {
    fn entries(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let is_own =
            move |name: Option<&str>| name.is_some_and(|n| n.eq_ignore_ascii_case(self.name));
        let own = self.file.sections.iter().filter(move |(name, _)| is_own(*name));
        own.flat_map(|(_, keys)| keys.iter())
    }

    pub(in crate::io) fn exists(self) -> bool {
        self.entries().next().is_some()
    }

    /// A key's value, unless that is empty.
    pub fn text(self, key: &str) -> Result<Option<&'a str>> {
        let own = self.entries().filter(|(own, _)| own.eq_ignore_ascii_case(key));
        let mut values = own.map(|(_, value)| value).filter(|value| !value.is_empty());
        let first = values.next();
        match first.zip(values.find(|&value| Some(value) != first)) {
            Some((first, other)) => Err(self.file.error(format!(
                "it gives {key} twice, as {} and as {}",
                text::shown(first),
                text::shown(other)
            ))),
            None => Ok(first),
        }
    }

    /// A key's finite number.
    pub fn number(self, key: &str) -> Result<Option<f64>> {
        let Some(value) = self.text(key)? else { return Ok(None) };
        let wrong = |why| self.file.error(format!("its {key} is {}, {why}", text::shown(value)));
        let number = text::number(value).ok_or_else(|| wrong("which is not a number"))?;
        if may_be_thousands(value) && !self.file.has_decimal_commas() {
            return Err(wrong("whose comma may mark decimals or thousands; write it without one"));
        }
        Ok(Some(number))
    }

    /// What `read` gives for a key that must be there.
    pub(in crate::io) fn need<T>(
        self,
        key: &str,
        read: fn(Self, &str) -> Result<Option<T>>,
    ) -> Result<T> {
        read(self, key)?
            .ok_or_else(|| self.file.error(format!("it has no {key} in [{}]", self.name)))
    }

    pub(in crate::io) fn positive(self, key: &str) -> Result<Option<f64>> {
        match self.number(key)? {
            Some(value) if value <= 0.0 => {
                Err(self.file.error(format!("its {key} is {value}, but must be above zero")))
            }
            value => Ok(value),
        }
    }

    /// A number of images, pixels or digits.
    pub(in crate::io) fn count(self, key: &str) -> Result<Option<usize>> {
        let most = backray_math::MAX_ANGLES;
        match self.number(key)? {
            Some(value) if value.fract() != 0.0 || !(1.0..=most as f64).contains(&value) => {
                Err(self.file.error(format!(
                    "its {key} is {value}, but must be a whole number from 1 to {most}"
                )))
            }
            value => Ok(value.map(|value| value as usize)),
        }
    }

    /// Those of `keys` that have a value other than the `neutral` number, each as "key=value".
    pub(in crate::io) fn other_than(self, neutral: f64, keys: &[&str]) -> Vec<String> {
        let stated = |key: &&str| {
            let value = self.text(key).ok()??;
            text::number(value)
                .filter(|&value| value != neutral)
                .map(|value| format!("{key}={value}"))
        };
        keys.iter().filter_map(stated).collect()
    }
}
