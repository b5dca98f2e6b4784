//! Text tables with a numbered row for each image, under any lines of heading.

use std::path::Path;

use super::text;
use crate::Result;
use crate::error::InFile;

const MAX_BYTES: u64 = 16 << 20;

/// Which column to take.
#[derive(Clone, Copy, Debug)]
pub enum Column {
    /// Counting the rows' own numbers as column 0.
    At(usize),
    /// As the line above the rows names it.
    Named(&'static str),
}

pub(in crate::io) fn read(path: &Path, column: Column, count: usize) -> Result<Vec<f64>> {
    parse(&text::read(path, MAX_BYTES)?, column, count).in_file(path)
}

/// A column of the first `count` rows, which must be numbered in order from 0 or 1.
pub fn parse(bytes: &[u8], column: Column, count: usize) -> Result<Vec<f64>, String> {
    let (decoded, ..) = encoding_rs::UTF_8.decode(bytes);
    let is_kept =
        |line: &str| line.contains(char::is_alphanumeric) && !line.starts_with(['#', ';']);
    let lines: Vec<_> = text::lines(&decoded).zip(1..).filter(|(line, _)| is_kept(line)).collect();
    // A heading may have a line of numbers too, so the table is the longest run of such lines.
    let (mut start, mut table) = (0, 0..0);
    for (index, (line, _)) in lines.iter().enumerate() {
        if numbered(line).is_none() {
            start = index + 1;
        } else if index + 1 - start >= table.len() {
            table = start..index + 1;
        }
    }
    let rows = &lines[table.clone()];
    let Some((first, separator)) = rows.first().and_then(|(line, _)| numbered(line)) else {
        return Err("it has no rows that start with an image's number".into());
    };
    if rows.len() < count {
        let (found, last) = (rows.len(), rows[rows.len() - 1].1);
        return Err(format!("it has {found} rows for {count} images, and they end at line {last}"));
    }
    let place = match column {
        Column::At(place) => place,
        Column::Named(name) => lines[..table.start]
            .last()
            .and_then(|(line, _)| {
                fields(line, separator).position(|own| own.eq_ignore_ascii_case(name))
            })
            .ok_or(format!("it has no column named {name}"))?,
    };
    let value = |(&(line, at), expected): (&(&str, usize), usize)| {
        if numbered(line).map(|(number, _)| number) != Some(expected) {
            return Err(format!("line {at} should be that of image {expected}"));
        }
        let field = fields(line, separator).nth(place).unwrap_or_default();
        text::number(field).ok_or_else(|| {
            format!("line {at} has {} in column {}, not a number", text::shown(field), place + 1)
        })
    };
    rows.iter().zip(first.min(1)..).take(count).map(value).collect()
}

/// The whole number that a line starts with, and the separator after it.
fn numbered(line: &str) -> Option<(usize, char)> {
    let line = line.trim_start_matches('"');
    let (number, rest) = line.split_at(line.find(|c: char| !c.is_ascii_digit())?);
    let rest = rest.trim_start_matches('"');
    let marked = rest.trim_start_matches(' ').chars().next().filter(|c| "\t;,:".contains(*c));
    Some((number.parse().ok()?, marked.or(rest.starts_with(' ').then_some(' '))?))
}

fn fields(line: &str, separator: char) -> impl Iterator<Item = &str> {
    let (is_loose, mut is_quoted) = (separator == ' ' || separator == ':', false);
    let parts = line.split(move |c: char| {
        is_quoted ^= c == '"';
        !is_quoted && (c == separator || (is_loose && c.is_whitespace()))
    });
    let parts = parts.filter(move |part| !is_loose || !part.is_empty());
    parts.map(|part| part.trim_matches(|c: char| c.is_whitespace() || c == '"'))
}
