//! Finds the rows of numbers in a text, however they are separated, quoted and headed.

use std::ops::Range;

use super::heading::{Heading, Label};
use super::line::{Line, Separator, is_gap, lines, number};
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
    // The very last may have been cut short.
    match last[..] {
        [last, before] if before + 1 == last && numbers(&before) > numbers(&last) + 1 => {
            Some(before)
        }
        _ => last.first().copied(),
    }
}

fn separator(
    lines: &[Line<'_>],
    model: &str,
    known: fn(&Label) -> bool,
) -> Result<Separator, String> {
    let parts = |separator: Separator| separator.split(model).len();
    let is_plain = |line: &&str| !line.contains(|c: char| c.is_alphabetic() && !"eE".contains(c));
    let rows = || lines.iter().map(|line| line.text).filter(is_plain).chain([model]);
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
    let heading = Heading::find(&lines[..above], Separator::COMMA, 2, known);
    if !heading.labels.is_empty() {
        return Ok(Separator::COMMA);
    }
    let heading = Heading::find(&lines[..above], others, 1, known);
    if !heading.labels.iter().any(known) && may_be_two_columns(rows().filter(|row| !row.is_empty()))
    {
        let remedy = "write decimals with points, or put a heading above the columns";
        return Err(format!(
            "its commas may be decimal marks or may separate two columns; {remedy}"
        ));
    }
    Ok(others)
}

/// Whether rows such as `6,500` read as well as two whole numbers: one of those goes in even steps.
fn may_be_two_columns<'a>(rows: impl Iterator<Item = &'a str>) -> bool {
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
        let filled = Vec::from_iter((0..model.len()).filter(|&column| !is_blank(&model[column])));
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
            // pandas numbers the columns that have no names, and leaves its index without one.
            let is_placeholder = filled[0] == 0
                && cells.first() == Some(&"")
                && values[1..].iter().zip(0..).all(|(&value, k)| value == f64::from(k));
            parsed.push(
                ((is_bare || is_like) && !cells.is_empty() && !is_placeholder).then_some(values),
            );
        });
        if parsed.len() != lines.len() {
            return Err("it has a quote that is never closed".into());
        }

        let Range { start, end } = longest_run(&lines, &parsed);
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
        let heading = Heading::find(&lines[..start], separator, model.len(), known);
        let rows = lines.drain(start..end).zip(parsed.drain(start..end));
        let (rows, cells): (Vec<_>, _) =
            rows.filter_map(|(line, cells)| Some((line, cells?))).unzip();
        if rows.is_empty() {
            return Err("it holds no rows of numbers".into());
        }
        Ok(Self { rows, cells, separator, filled, heading, stray })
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
