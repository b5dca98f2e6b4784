//! The user's tuned file.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use serde::Deserialize;
use wgpu::AdapterInfo;

use super::Row;
use crate::disk;
use crate::error::InFile;
use crate::{Error, Monitor, Result};

const VERSION: u32 = 1;

#[derive(Deserialize)]
struct Header {
    version: u32,
}

#[derive(Deserialize)]
struct Body {
    rows: Vec<Row>,
}

/// `tuned.toml`, in `BACKRAY_CONFIG_DIR` or else in the platform's configuration folder.
pub(crate) fn default_path() -> Option<PathBuf> {
    let folder = match std::env::var_os("BACKRAY_CONFIG_DIR").filter(|folder| !folder.is_empty()) {
        Some(folder) => folder.into(),
        None => {
            etcetera::base_strategy::choose_native_strategy().ok()?.config_dir().join("backray")
        }
    };
    Some(folder.join("tuned.toml"))
}

pub(super) fn parse(text: &str) -> Result<Vec<Row>, String> {
    let located = |error: toml::de::Error| {
        let line = error.span().map_or(0, |span| text[..span.start].matches('\n').count()) + 1;
        format!("line {line}: {}", error.message())
    };
    let Header { version } = toml::from_str(text).map_err(located)?;
    if version != VERSION {
        return Err(format!("it has format version {version}, and this backray reads {VERSION}"));
    }
    Ok(toml::from_str::<Body>(text).map_err(located)?.rows)
}

/// The file's rows. A missing file has none.
pub(super) fn read(path: &Path) -> Result<Vec<Row>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        text => parse(&text.in_file(path)?).in_file(path),
    }
}

/// Replaces this adapter's row for one kernel, and keeps every other row.
pub(crate) fn save(path: &Path, info: &AdapterInfo, row: Row, monitor: &Monitor) -> Result<()> {
    let folder = path.parent().ok_or_else(|| Error::file(path, "is not a file name"))?;
    fs::create_dir_all(folder).in_file(folder)?;
    // Two cards may be tuned at once. Not every file system locks, and the rename is safe without.
    let lock = fs::File::create(path.with_extension("lock")).in_file(folder)?;
    let _ = lock.lock();

    let mut rows = read(path).or_else(|error| {
        let aside = (1..).map(|n| path.with_extension(format!("old{n}"))).find(|p| !p.exists());
        let aside = aside.unwrap_or_default();
        monitor.warn(format!("{error}; it is kept as {}", aside.display()));
        fs::rename(path, aside).in_file(path).map(|()| Vec::new())
    })?;
    rows.retain(|old| old.kernel != row.kernel || !old.is_from(info));
    rows.push(row);

    let lines: String = rows.iter().map(|row| format!("{row}\n")).collect();
    let text = format!("# Written by `backray tune`.\nversion = {VERSION}\nrows = [\n{lines}]\n");
    let partial = path.with_extension(format!("{}.partial", std::process::id()));
    let mut file = fs::File::create(&partial).in_file(&partial)?;
    file.write_all(text.as_bytes()).and_then(|()| disk::sync(&file)).in_file(&partial)?;
    disk::rename(&partial, path).in_file(path)
}
