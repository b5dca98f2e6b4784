//! Lists of numbers in text files, as editors and spreadsheets save them.

use crate::units::{AngleUnit, angle_unit};

/// The numbers, and the unit that the header or the numbers name.
#[derive(Debug, PartialEq)]
pub struct List {
    pub values: Vec<f64>,
    pub unit: Option<AngleUnit>,
}

/// Reads one column or one row of numbers. Anything else is refused rather than guessed at.
pub fn parse(bytes: &[u8]) -> Result<List, String> {
    let (rows, unit) = rows(bytes);
    let decimal_comma = has_decimal_commas(&rows)?;
    let mut values = Vec::new();
    for (line, row) in &rows {
        let before = values.len();
        values.extend(numbers(*line, row, decimal_comma)?);
        if rows.len() > 1 && values.len() > before + 1 {
            return Err(format!(
                "line {line} has {} numbers; give one column or one row",
                values.len() - before
            ));
        }
    }
    if values.is_empty() { Err("it holds no numbers".into()) } else { Ok(List { values, unit }) }
}

/// The lines that hold numbers, each with its own number, and the unit that is named.
pub(super) fn rows(bytes: &[u8]) -> (Vec<(usize, String)>, Option<AngleUnit>) {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let (mut rows, mut unit) = (Vec::new(), None);
    for (index, line) in text.replace("\r\n", "\n").split(['\n', '\r', '\x1a']).enumerate() {
        let (line, comment) = line.split_once(['#', '%']).unwrap_or((line, ""));
        let line = with_degree_signs(line).replace('\u{2212}', "-");
        let bare = line.replace(['"', '\'', '[', ']', '°', '\u{feff}'], " ");
        let bare = bare.trim_matches(|c: char| c.is_whitespace() || ",;".contains(c));
        let is_text = |field: &str| !field.is_empty() && field.parse::<f64>().is_err();
        if rows.is_empty()
            && bare.trim_start_matches(char::REPLACEMENT_CHARACTER).starts_with(char::is_alphabetic)
            && bare.split(separates).any(is_text)
        {
            unit = named_unit(bare).or(unit);
        } else if !bare.is_empty() {
            unit = unit.or(line.contains('°').then_some(AngleUnit::Degrees));
            rows.push((index + 1, bare.to_owned()));
        } else if rows.is_empty() {
            unit = named_unit(comment).or(unit);
        }
    }
    (rows, unit)
}

pub(super) fn numbers(line: usize, row: &str, decimal_comma: bool) -> Result<Vec<f64>, String> {
    let row = if decimal_comma { row.replace(',', ".") } else { row.into() };
    let number = |field: &str| {
        let shown = || field.chars().take(20).collect::<String>();
        field.parse().map_err(|_| format!("line {line} has {:?}, which is not a number", shown()))
    };
    row.split(separates).filter(|field| !field.is_empty()).map(number).collect()
}

pub(super) fn separates(c: char) -> bool {
    c.is_whitespace() || c == ',' || c == ';'
}

fn named_unit(text: &str) -> Option<AngleUnit> {
    text.split(|c: char| !c.is_alphabetic()).find_map(angle_unit)
}

pub(super) fn has_decimal_commas(rows: &[(usize, String)]) -> Result<bool, String> {
    let fields = || rows.iter().flat_map(|(_, row)| row.split(|c| c != ',' && separates(c)));
    let inner = |field: &str| {
        field
            .split_once(',')
            .is_some_and(|(a, b)| !a.is_empty() && !b.is_empty() && !b.contains(','))
    };
    let plausible =
        fields().all(|field| !field.contains('.') && (inner(field) || !field.contains(',')));
    if !plausible || !fields().any(inner) {
        return Ok(false);
    }
    // "0,0", "1,2", "2,4" is as likely an index and a whole angle.
    let index = |(_, row): &(usize, String)| row.split_once(',')?.0.parse::<usize>().ok();
    if (0..2).any(|first| rows.iter().zip(first..).all(|(row, k)| index(row) == Some(k)))
        && (rows.len() > 1 || fields().count() == 1)
        && !fields().all(|field| field.trim_end_matches('0').ends_with(','))
    {
        return Err(
            "its commas may be decimal marks or may separate an index; use one column with points"
                .into(),
        );
    }
    Ok(true)
}

/// A Latin-1 degree sign is no UTF-8, so what could not be decoded straight after a number is one.
fn with_degree_signs(line: &str) -> String {
    let sign = |(at, letter): (usize, char)| {
        let is_lost = letter == char::REPLACEMENT_CHARACTER;
        let ends_number = is_lost
            && line[..at].trim_end().ends_with(|c: char| c.is_ascii_digit())
            && line[at + letter.len_utf8()..]
                .chars()
                .next()
                .is_none_or(|c| separates(c) || "\"']".contains(c));
        if ends_number { '°' } else { letter }
    };
    line.char_indices().map(sign).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_saving_gives_the_same_numbers() {
        for text in [
            "-1.5\n0\n22.25\n",
            "\u{feff}Angle\r\n-1.5\r\n\r\n0\r\n22.25",
            "# scan 7\r-1.5 # first\r0\r2.225e1\r",
            "-1.5, 0, 22.25",
            "[-1.5,0,22.25,]\n",
            "-1,5;0;22,25",
            "\"theta\";\n\"\u{2212}1,5\";\n0;\n22,25;\n",
            "-1,5\t0\t22,25\n",
        ] {
            assert_eq!(parse(text.as_bytes()).unwrap().values, [-1.5, 0.0, 22.25], "{text:?}");
        }
        let wide: Vec<u8> = "\u{feff}theta (rad)\r\n0.5\r\n1\r\n"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        assert_eq!(
            parse(&wide),
            Ok(List { values: vec![0.5, 1.0], unit: Some(AngleUnit::Radians) })
        );
        assert_eq!(parse(b"0\xb0\n9\xb0").unwrap().unit, Some(AngleUnit::Degrees));
        assert_eq!(parse(b"\xc5ngle (\xb0)\n\"1 \xb0\"\n2\xb0 # \xe9").unwrap().values, [1.0, 2.0]);
        assert!(
            parse(b"5 \x966").unwrap_err().contains("not a number"),
            "a lost dash is no sign to pass over"
        );
        assert_eq!(parse(b"0,0\n1,0\n2,0").unwrap().values, [0.0, 1.0, 2.0]);
    }

    #[test]
    fn what_is_ambiguous_is_refused() {
        for (text, cause) in [
            ("0,0\n1,2\n2,4\n", "decimal marks"),
            ("0 0.0\n1 0.5\n", "line 1 has 2 numbers"),
            ("0\n1\nend\n", "line 3"),
            ("theta\n", "no numbers"),
        ] {
            assert!(parse(text.as_bytes()).unwrap_err().contains(cause), "{text:?}");
        }
    }
}
