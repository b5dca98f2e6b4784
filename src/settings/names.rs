//! File names as text. A byte that is not UTF-8 becomes a character for private use, so that
//! the name can be had back.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// What stands for an input's [`name`] in an output or a setting.
pub(crate) const NAME: &str = "{name}";

const FIRST: u32 = 0x10_fe00;

pub(crate) fn escape(name: &OsStr) -> String {
    let mut text = String::new();
    for part in name.as_encoded_bytes().utf8_chunks() {
        text += part.valid();
        text.extend(part.invalid().iter().flat_map(|&byte| char::from_u32(FIRST + byte as u32)));
    }
    text
}

#[cfg(unix)]
pub(crate) fn unescape(text: &str) -> PathBuf {
    use std::os::unix::ffi::OsStringExt;

    let bytes = |letter: char| match u8::try_from((letter as u32).wrapping_sub(FIRST)) {
        Ok(byte) => vec![byte],
        Err(_) => letter.to_string().into_bytes(),
    };
    std::ffi::OsString::from_vec(text.chars().flat_map(bytes).collect()).into()
}

/// Names on Windows are Unicode.
#[cfg(not(unix))]
pub(crate) fn unescape(text: &str) -> PathBuf {
    text.into()
}

/// A file's name without its extension, or a folder's name. A pattern has its folder's.
pub(crate) fn name(input: &Path) -> String {
    let text = escape(input.as_os_str());
    let path = match text.split_once("::") {
        Some((file, _)) if !input.exists() => unescape(file),
        _ if !input.exists() && text.contains(['*', '?']) => input.with_file_name("."),
        _ => input.into(),
    };
    let path = if path.file_name().is_none() { path.canonicalize().unwrap_or(path) } else { path };
    escape(if path.is_dir() { path.file_name() } else { path.file_stem() }.unwrap_or_default())
}
