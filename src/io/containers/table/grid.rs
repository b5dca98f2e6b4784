//! Finds the rows of numbers in a text, however they are separated, quoted and headed.

use std::ops::Range;

use super::heading::{Heading, Label};
use super::line::{Line, Separator, is_gap, is_plain, lines, number};
use crate::io::containers::text;

pub(super) struct Grid<'a> {
    /// The longest run of lines that hold numbers.
    pub(super) rows: Vec<Line<'a>>,
    /// Each row's cells, with NaN for one that is no number.
    cells: Vec<Vec<f64>>,
    separator: Separator,
    /// The columns that hold anything.
    pub(super) filled: Vec<usize>,
    pub(super) heading: Heading,
    /// Why a line that is no part of that run may have been meant as one.
    pub(super) stray: Option<String>,
}

/// A line like the table's rows: of the last few that have numbers, the one with the most.
fn model(lines: &[Line<'_>]) -> Option<usize> {
    let numbers = |index: &usize| {
        let words = lines[*index].text.split(|c| is_gap(c) || "\"'".contains(c));
        words.filter_map(number).count()
    };
    let last = Vec::from_iter((0..lines.len()).rev().filter(|index| numbers(index) > 0).take(2));
    // The very last may have been cut short, or lack the separator that ends the others.
    let is_fuller = |before: usize, last: usize| {
        let is_open = lines[before].text.ends_with([',', ';']) && is_plain(lines[before].text);
        numbers(&before) + 2 * usize::from(is_open) > numbers(&last) + 1
    };
    match last[..] {
        [last, before] if before + 1 == last && is_fuller(before, last) => Some(before),
        _ => last.first().copied(),
    }
}

fn separator(
    lines: &[Line<'_>],
    model: &str,
    known: fn(&Label) -> bool,
) -> Result<Separator, String> {
    let parts = |separator: Separator| separator.split(model).len();
    let rows = || lines.iter().map(|line| line.text).filter(|row| is_plain(row)).chain([model]);
    let [semicolon, tab, ..] = Separator::ALL;
    let others = if model.trim().contains('\t') { tab } else { Separator::SPACE };
    if model.contains(';') {
        return Ok(semicolon);
    } else if model.ends_with(',') {
        return Ok(Separator::COMMA);
    } else if parts(Separator::COMMA) < 2 || others == tab && !model.contains(",\t") {
        return Ok(others);
    }

    // The commas are decimal marks only if every one can be.
    let words = || rows().flat_map(str::split_whitespace).filter(|word| word.contains(','));
    let is_decimal = |word: &str| {
        let word = word.trim_matches(['"', '\'']);
        number(word).is_some() && !word.ends_with(',') && !word.starts_with(',')
    };
    let has_points = rows()
        .any(|row| row.split(is_gap).any(|word| word.contains('.') && number(word).is_some()));
    if !words().all(is_decimal) || has_points {
        return Ok(Separator::COMMA);
    } else if parts(others) > 1 {
        return Ok(others);
    }
    let above = lines.iter().take_while(|line| number(line.text).is_none()).count();
    let heading = Heading::find(&lines[..above], Separator::COMMA, 2, false, known);
    if !heading.labels.is_empty() {
        return Ok(Separator::COMMA);
    }
    let is_named = Heading::find(&lines[..above], others, 1, false, known).labels.iter().any(known);
    if may_be_two_columns(rows().filter(|row| !row.is_empty()), is_named) {
        let remedy = "write decimals with points, or put a heading above each column";
        return Err(format!(
            "its commas may be decimal marks or may separate two columns; {remedy}"
        ));
    }
    Ok(others)
}

/// Whether rows such as `6,500` read as well as two whole numbers: one of those goes in even steps.
/// Under the name of a single column, both must.
fn may_be_two_columns<'a>(rows: impl Iterator<Item = &'a str>, is_named: bool) -> bool {
    let pair = |row: &str| {
        let (left, right) = row.trim().split_once(',')?;
        let is_whole = right == "0" || !right.starts_with('0');
        Some([left.parse::<i32>().ok()?, right.parse().ok().filter(|_| is_whole)?].map(i64::from))
    };
    let Some(mut pairs) = rows.map(pair).collect::<Option<Vec<_>>>() else { return false };
    // The model row came twice.
    pairs.pop();
    let step = |pair: &[[i64; 2]], side: usize| pair[1][side] - pair[0][side];
    let is_even = |side| pairs.windows(2).all(|pair| step(pair, side) == step(&pairs, side));
    if is_named {
        return pairs.len() > 2 && step(&pairs, 1) != 0 && is_even(0) && is_even(1);
    }
    pairs.iter().any(|pair| pair[1] != 0) && (is_even(0) || is_even(1))
}

impl<'a> Grid<'a> {
    /// `known` tells the labels that the caller is looking for, by which a comment is a heading.
    pub(super) fn new(text: &'a str, known: fn(&Label) -> bool) -> Result<Self, String> {
        let mut lines = lines(text)?;
        let model = lines[model(&lines).ok_or("it holds no numbers")?].text;
        let separator = separator(&lines, model, known)?;
        let model = separator.split(model);
        let is_blank = |cell: &str| cell.trim_matches(['[', ']']).is_empty();
        let mut filled =
            Vec::from_iter((0..model.len()).filter(|&column| !is_blank(&model[column])));
        let numeric =
            Vec::from_iter(filled.iter().filter(|&&column| number(&model[column]).is_some()));

        // `None` for a line of text.
        let mut parsed: Vec<Option<Vec<f64>>> = Vec::new();
        separator.each(lines.iter().map(|line| line.text), |mut cells| {
            // Brackets that stand alone, as NumPy prints an array.
            while cells.pop_if(|cell| is_blank(cell)).is_some() {}
            let values = Vec::from_iter(cells.iter().map(|cell| number(cell).unwrap_or(f64::NAN)));
            let has = |column: usize| values.get(column).is_some_and(|value| !value.is_nan());
            let is_bare = (0..cells.len()).all(|column| has(column) || is_blank(cells[column]));
            let is_like = cells.len() == model.len() && numeric.iter().any(|&&column| has(column));
            // pandas numbers the columns that have no names, but for its index.
            let is_placeholder = numeric.first() == Some(&&0)
                && cells.len() > 1
                && !has(0)
                && values[1..].iter().zip(0..).all(|(&value, k)| value == f64::from(k));
            parsed.push(
                ((is_bare || is_like) && !cells.is_empty() && !is_placeholder).then_some(values),
            );
        });
        if parsed.len() != lines.len() {
            return Err("it has a quote that is never closed".into());
        }

        let Range { mut start, end } = longest_run(&lines, &parsed);
        let has_numbers_for_names = are_numbers_for_names(&lines[start..end], separator);
        let is_stray = |index: &usize| {
            let is_before = *index < start && parsed[*index].is_some();
            is_before || *index >= end && !lines[*index].text.is_empty()
        };
        let stray = (0..lines.len()).find(is_stray).map(|index| {
            let is_text =
                |index: &usize| parsed[*index].is_none() && !lines[*index].text.is_empty();
            let Line { number, text, .. } =
                lines[(index..lines.len()).find(is_text).unwrap_or(index)];
            format!("line {number} has {}, which is not a number", text::shown(text))
        });
        let firsts = parsed[start..end].iter().flatten().map(|cells| cells[0]);
        let has_row_names =
            firsts.zip(1..).all(|(value, k)| value.is_nan() || value == f64::from(k));
        let heading = Heading::find(&lines[..start], separator, model.len(), has_row_names, known);
        start += usize::from(has_numbers_for_names && heading.labels.is_empty());
        let rows = lines.drain(start..end).zip(parsed.drain(start..end));
        let (rows, cells): (Vec<_>, Vec<_>) =
            rows.filter_map(|(line, cells)| Some((line, cells?))).unzip();
        if rows.is_empty() {
            return Err("it holds no rows of numbers".into());
        }
        // The model row may have left a cell empty.
        let has_number = |column: &usize| {
            cells.iter().any(|row| row.get(*column).is_some_and(|value| !value.is_nan()))
        };
        filled.extend((0..model.len().max(heading.labels.len())).filter(has_number));
        filled.sort_unstable();
        filled.dedup();
        Ok(Self { rows, cells, separator, filled, heading, stray })
    }

    /// Whether a column only numbers or names the rows, by its label and by its cells.
    pub(super) fn is_index(&self, column: usize) -> bool {
        let values = self.cells.iter().filter_map(|row| row.get(column)).filter(|v| !v.is_nan());
        self.heading.labels.get(column).is_some_and(Label::is_index)
            && values.clone().all(|value| value.fract() == 0.0 && *value >= 0.0)
            && values.is_sorted_by(|before, after| before < after)
    }

    pub(super) fn cell(&self, row: usize, column: usize) -> Result<f64, String> {
        let (cells, line) = (&self.cells[row], &self.rows[row]);
        let width = self.filled.last().map_or(0, |last| last + 1);
        // Under a heading, a row may leave its last cells empty.
        let is_ragged = match self.heading.labels.len() {
            named if named > 0 && self.separator != Separator::SPACE => cells.len() > named,
            _ => cells.len() != width,
        };
        if is_ragged {
            let (number, found) = (line.number, cells.len());
            return Err(format!("line {number} has {found} values, where others have {width}"));
        }
        cells.get(column).copied().filter(|value| !value.is_nan()).ok_or_else(|| {
            let cell = self.separator.split(line.text).into_iter().nth(column).unwrap_or_default();
            format!("line {} has {}, which is not a number", line.number, text::shown(&cell))
        })
    }

    pub(super) fn column(&self, column: usize) -> Result<Vec<f64>, String> {
        (0..self.rows.len()).map(|row| self.cell(row, column)).collect()
    }

    /// Whether a comma in its rows may as well be meant to part two numbers.
    pub(super) fn has_decimal_commas(&self) -> bool {
        self.separator == Separator::SPACE && self.rows.iter().all(|row| row.text.contains(','))
    }
}

/// The longest run of rows, with any comments among them. Of equal ones it is the last.
fn longest_run(lines: &[Line<'_>], parsed: &[Option<Vec<f64>>]) -> Range<usize> {
    let (mut start, mut longest) = (None, 0..0);
    for (index, (line, cells)) in lines.iter().zip(parsed).enumerate() {
        if cells.is_some() {
            let run = *start.get_or_insert(index)..index + 1;
            longest = if run.len() >= longest.len() { run } else { longest };
        } else if !line.text.is_empty() {
            start = None;
        }
    }
    longest
}

/// Whether the first row is pandas' heading of columns without names: `0,1` above decimals. A lone
/// `0` is an angle too, unless `0.0` follows it.
fn are_numbers_for_names(rows: &[Line<'_>], separator: Separator) -> bool {
    let [first, second, ..] = rows else { return false };
    let names = separator.split(first.text);
    names.iter().zip(0..).all(|(name, k)| *name == k.to_string())
        && (names.len() > 1 || second.text == "0.0")
        && rows[1..].iter().all(|row| row.text.matches(['.', 'e']).count() >= names.len())
}
