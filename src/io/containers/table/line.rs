//! A table's lines, and their cells.

use crate::io::containers::limits::MAX_FRAMES;
use crate::io::containers::text;

const MAX_CELLS: usize = 8 * MAX_FRAMES;
/// Titles, remarks and a heading may take this many lines.
const MAX_PREAMBLE: usize = 1000;

/// A line that is not blank.
pub(super) struct Line<'a> {
    pub(super) number: usize,
    /// What stands before any comment.
    pub(super) text: &'a str,
    pub(super) comment: &'a str,
}

/// What separates the cells. A space stands for any run of white space.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Separator(pub(super) u8);

impl Separator {
    pub(super) const COMMA: Self = Self(b',');
    pub(super) const SPACE: Self = Self(b' ');
    pub(super) const ALL: [Self; 4] = [Self(b';'), Self(b'\t'), Self::COMMA, Self::SPACE];

    /// Calls `take` with each line's cells.
    pub(super) fn each<'a>(
        self,
        lines: impl Iterator<Item = &'a str>,
        mut take: impl FnMut(Vec<&str>),
    ) {
        let mut tidy = String::new();
        for line in lines {
            let line = match self {
                Self::SPACE => line.replace(char::is_whitespace, " "),
                _ => line
                    .replace(&format!("{} \"", self.0 as char), &format!("{}\"", self.0 as char)),
            };
            // A lone quote is an inch mark, and must not swallow the lines after it.
            let is_quoted = line.matches('"').count() % 2 == 0;
            tidy += &if is_quoted { line } else { line.replace('"', "") };
            tidy += " \n";
        }
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(self.0).has_headers(false).flexible(true);
        for record in builder.from_reader(tidy.as_bytes()).records().flatten() {
            let cells = record.iter().filter(|cell| self != Self::SPACE || !cell.is_empty());
            let mut cells = Vec::from_iter(cells.map(|cell| cell.trim().trim_matches(['"', '\''])));
            while cells.pop_if(|cell| cell.is_empty()).is_some() {}
            take(cells);
        }
    }

    pub(super) fn split(self, line: &str) -> Vec<String> {
        let mut all = Vec::new();
        self.each([line].into_iter(), |cells| all.extend(cells.into_iter().map(String::from)));
        all
    }
}

/// A cell's number. A degree sign in Latin-1 has been lost in decoding.
pub(super) fn number(cell: &str) -> Option<f64> {
    let bare = cell.trim_matches(['[', ']', ' ']);
    text::number(bare.trim_end_matches(['°', char::REPLACEMENT_CHARACTER, ':', ' ']))
}

pub(super) fn lines(text: &str) -> Result<Vec<Line<'_>>, String> {
    let has_content = |text: &str| text.contains(char::is_alphanumeric);
    let mut lines = Vec::new();
    for (line, number) in text::raw_lines(text).zip(1..) {
        // A tab at the start is the empty name of pandas' index.
        let line = line.trim_start_matches([' ', '\u{feff}']).trim_end_matches(text::is_padding);
        let is_mark = |&(at, mark): &(usize, &str)| {
            let (before, after) = (&line[..at], line[at + 1..].trim_start_matches(' '));
            let is_percentage = mark == "%" && !after.starts_with(char::is_alphabetic);
            let is_apart = before.ends_with(|c: char| c.is_whitespace() || c.is_ascii_digit());
            before.trim().is_empty() || is_apart && is_plain(before) && !is_percentage
        };
        let mark = line.match_indices(['#', '%']).find(is_mark);
        let (text, comment) = mark.map_or((line, ""), |(at, _)| (&line[..at], &line[at + 1..]));
        // Brackets as NumPy and JSON put them round rows.
        let text = if is_plain(text) { text.trim_matches(['[', ']', ' ']) } else { text };
        if has_content(text) || has_content(comment) && lines.len() < MAX_PREAMBLE {
            lines.push(Line { number, text: if has_content(text) { text } else { "" }, comment });
        }
        if lines.len() > MAX_FRAMES + MAX_PREAMBLE {
            return Err(format!("it has more than {MAX_FRAMES} rows"));
        }
    }
    let cells = |line: &Line<'_>| line.text.split(is_gap).filter(|cell| !cell.is_empty()).count();
    let mut total = 0;
    for line in &lines {
        let count = cells(line).max(line.text.matches([',', ';', '\t']).count());
        total += count;
        if count > MAX_FRAMES || total > MAX_CELLS {
            return Err(format!("it has too many values, from line {} on", line.number));
        }
    }
    Ok(lines)
}

pub(super) fn is_gap(c: char) -> bool {
    c.is_whitespace() || c == ',' || c == ';'
}

/// Whether it has no letters but those of exponents.
pub(super) fn is_plain(text: &str) -> bool {
    !text.contains(|c: char| c.is_alphabetic() && !"eE".contains(c))
}
