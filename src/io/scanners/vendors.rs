//! Tells which laboratory scanner wrote a file or a folder, if any did.

use std::path::{Path, PathBuf};

use super::found::Found;
use super::{bruker, nikon, waygate, zeiss};
use crate::io::containers::folder;
use crate::io::containers::ini::Ini;
use crate::io::containers::location::Location;
use crate::io::containers::signature::{Signature, format};
use crate::settings::ScanOptions;
use crate::{Error, Result};

/// The file that describes a scan.
enum Description {
    Nikon(Ini),
    Bruker(Ini),
    Waygate(Ini),
    Zeiss(PathBuf),
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

impl Description {
    fn of_text(file: Ini) -> Option<Self> {
        if nikon::is_own(&file) {
            Some(Self::Nikon(file))
        } else if bruker::is_own(&file) {
            Some(Self::Bruker(file))
        } else {
            waygate::is_own(&file).then_some(Self::Waygate(file))
        }
    }

    /// By content. An extension only says what a file that is not recognised was meant to be.
    fn of_file(path: &Path) -> Result<Option<Self>> {
        let text = match format(path)? {
            Signature::Compound => return Ok(Some(Self::Zeiss(path.into()))),
            Signature::Other => Ini::open(path).map(Self::of_text),
            _ => return Ok(None),
        };
        let wanted = match &*extension(path) {
            "xtekct" | "xtekhelixct" => "Nikon's: it has no [XTekCT] section",
            "log" => "a SkyScan log: it has no Object to Source (mm) in [Acquisition]",
            "pca" => "Waygate's: it has no FOD in [Geometry]",
            "txrm" => "Zeiss's: it does not start as a compound file does",
            _ => return Ok(text.ok().flatten()),
        };
        text?.map(Some).ok_or_else(|| Error::file(path, format!("it is not {wanted}")))
    }

    fn all_in(folder: &Path) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for path in folder::list(folder)? {
            let is_hidden =
                path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".");
            match &*extension(&path) {
                _ if is_hidden => {}
                "xtekct" | "xtekhelixct" | "txrm" if path.is_file() => {
                    all.extend(Self::of_file(&path)?)
                }
                // Anything may be called so.
                "log" | "pca" => all.extend(Self::of_file(&path).ok().flatten()),
                _ => {}
            }
        }
        let is_auxiliary =
            |own: &Self| matches!(own, Self::Zeiss(path) if zeiss::is_auxiliary(path));
        if !all.iter().all(is_auxiliary) {
            all.retain(|own| !is_auxiliary(own));
        }
        Ok(all)
    }

    fn path(&self) -> &Path {
        match self {
            Self::Nikon(file) | Self::Bruker(file) | Self::Waygate(file) => &file.path,
            Self::Zeiss(path) => path,
        }
    }

    /// What the parts of its stack are called, if it has one.
    fn stack(&self) -> Option<String> {
        match self {
            Self::Bruker(file) => bruker::stack_name(file).map(String::from),
            Self::Waygate(file) => waygate::stack_name(file),
            _ => None,
        }
    }

    /// What its images are called, where several files may describe the same ones.
    fn images(&self) -> Option<&str> {
        match self {
            Self::Nikon(file) => nikon::name(file).ok(),
            Self::Bruker(file) => bruker::name(file).ok(),
            _ => None,
        }
    }
}

/// The descriptions of the parts, if an input is a scanner's stack. Whatever else is wrong with it
/// is told when it is opened.
pub(crate) fn stacked_parts(input: &Path) -> Result<Vec<PathBuf>> {
    let mut all = match input.is_dir() {
        true => Description::all_in(input).unwrap_or_default(),
        false => Vec::from_iter(Description::of_file(input).ok().flatten()),
    };
    if all.is_empty() && input.is_dir() {
        let inner = folder::list(input)
            .unwrap_or_default()
            .into_iter()
            .filter_map(|path| waygate::in_own_folder(&path));
        all.extend(inner.filter_map(|path| Description::of_file(&path).ok().flatten()));
    }
    let is_one_stack = all.iter().all(|own| own.stack() == all[0].stack() && own.stack().is_some());
    match all.first().filter(|_| is_one_stack || all.len() == 1) {
        Some(Description::Bruker(file)) => bruker::parts(file),
        Some(Description::Waygate(file)) => waygate::parts(file),
        _ => Ok(Vec::new()),
    }
}

impl Found {
    /// Fills what the options left open from a scanner's files. It is false if the input has none.
    pub(super) fn read_scanner(&mut self, input: &Location, options: &ScanOptions) -> Result<bool> {
        let description = match input {
            Location::File(path) => Description::of_file(path)?,
            Location::Images(root, _) if root.is_dir() => self.choose(root)?,
            _ => None,
        };
        let Some(description) = description else { return Ok(false) };
        self.files.push(description.path().into());
        match &description {
            Description::Nikon(file) => nikon::read(self, file),
            Description::Bruker(file) => bruker::read(self, file),
            Description::Waygate(file) => waygate::read(self, file, options),
            Description::Zeiss(path) => zeiss::read(self, path, options),
        }?;
        Ok(true)
    }

    fn choose(&self, folder: &Path) -> Result<Option<Description>> {
        let mut all = Description::all_in(folder)?;
        // A reconstruction leaves a copy under a longer name.
        all.sort_by_key(|own| own.path().as_os_str().len());
        let [first, rest @ ..] = &all[..] else { return Ok(None) };
        let Some(other) =
            rest.iter().find(|own| own.images().is_none() || own.images() != first.images())
        else {
            return Ok(all.into_iter().next());
        };

        let [a, b] = [first, other].map(|own| own.path().file_name().unwrap_or_default().display());
        Err(Error::file(
            folder,
            format!("it holds several scans, such as {a} and {b}; give one as the input"),
        ))
    }
}
