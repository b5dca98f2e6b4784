//! Text with a shift on each line.

use super::list::{has_decimal_commas, numbers, rows, separates};

/// What a heading may call x and y.
const WORDS: [&[&str]; 2] = [
    &["x", "dx", "xshift", "shiftx", "horizontal", "column", "col"],
    &["y", "dy", "yshift", "shifty", "vertical", "row"],
];

/// Reads the columns that a heading names x and y, or else lines of x or of x and y. What is
/// absent is zero.
pub fn parse(bytes: &[u8]) -> Result<Vec<[f64; 2]>, String> {
    let (rows, _) = rows(bytes);
    let (mut names, is_comment) =
        rows.first().map(|(line, _)| heading(bytes, *line)).unwrap_or_default();
    let mut places = WORDS.map(|words| {
        let is_named = |name: &String| {
            name.split(|c: char| !c.is_alphabetic()).any(|word| words.contains(&word))
        };
        names.iter().position(is_named)
    });
    // A comment is a heading only if it has a name for each value. Else it may be any sentence.
    let fields = |row: &str| row.split(separates).filter(|own| !own.is_empty()).count();
    let spaced =
        |row: &str| row.split(|c| c != ',' && separates(c)).filter(|own| !own.is_empty()).count();
    if is_comment
        && rows.first().is_some_and(|(_, row)| ![fields(row), spaced(row)].contains(&names.len()))
    {
        (names, places) = (Vec::new(), [None; 2]);
    }
    let is_named = places != [None; 2] && places[0] != places[1];
    let has_comma_between = rows.iter().any(|(_, row)| row.contains(",-"))
        || is_named
            && names.len() > 1
            && rows.iter().all(|(_, row)| !row.contains(|c| c != ',' && separates(c)));
    let decimal_comma = !has_comma_between && has_decimal_commas(&rows)?;
    if decimal_comma
        && rows
            .iter()
            .all(|(_, row)| row.contains(',') && !row.contains(|c| c != ',' && separates(c)))
    {
        return Err(
            "its commas may be decimal marks or may part x from y; part those with a space".into(),
        );
    }
    let (mut pairs, mut width) = (Vec::new(), None);
    for (line, row) in &rows {
        if is_named {
            let row = if decimal_comma { row.replace(',', ".") } else { row.clone() };
            let fields: Vec<_> = row.split(separates).filter(|own| !own.is_empty()).collect();
            if fields.len() != names.len() {
                return Err(format!(
                    "line {line} has {} values under {} headings",
                    fields.len(),
                    names.len()
                ));
            }
            let value = |place: Option<usize>| {
                place.map_or(Ok(0.0), |place| {
                    Ok::<_, String>(numbers(*line, fields[place], false)?[0])
                })
            };
            pairs.push([value(places[0])?, value(places[1])?]);
            continue;
        }
        let own = numbers(*line, row, decimal_comma)?;
        match (&own[..], *width.get_or_insert(own.len())) {
            (&[x], 1) => pairs.push([x, 0.0]),
            (&[x, y], 2) => pairs.push([x, y]),
            _ => {
                return Err(format!(
                    "line {line} has {} numbers; give x, or x and y, on every line",
                    own.len()
                ));
            }
        }
    }
    let counts = |first: u32| pairs.iter().zip(first..).all(|(pair, k)| pair[0] == f64::from(k));
    if width == Some(2) && pairs.len() > 3 && (counts(0) || counts(1)) {
        return Err(
            "its first column counts the lines; put a heading such as frame,x above them".into()
        );
    }
    if pairs.is_empty() { Err("it holds no numbers".into()) } else { Ok(pairs) }
}

/// The names on the last line of text before this one, and whether that is a comment.
fn heading(bytes: &[u8], line: usize) -> (Vec<String>, bool) {
    let text = encoding_rs::UTF_8.decode(bytes).0.to_lowercase().replace("\r\n", "\n");
    let above = text.split(['\n', '\r', '\x1a']).take(line - 1);
    let last = above.filter(|own| own.contains(char::is_alphabetic)).last().unwrap_or_default();
    let is_marked = last.contains([',', ';', '\t']);
    let names = last.split(|c: char| ",;\t".contains(c) || !is_marked && c.is_whitespace());
    // A unit in brackets belongs to the name before it.
    let is_name = |own: &&str| own.contains(char::is_alphabetic) && !own.starts_with(['(', '[']);
    // pandas leaves the column of its index without a name.
    let index = last.starts_with([',', ';']).then(String::new);
    let names = index.into_iter().chain(names.filter(is_name).map(String::from));
    (names.collect(), last.trim_start().starts_with(['#', '%']))
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn headings_choose_the_columns_and_comments_do_not() {
        for text in [
            "1 -2\n3.5 4\n",
            "ShiftY,ShiftX\n-2,1\n4,3.5\n",
            "row col\n-2 1\n4 3.5\n",
            ",dx,dy\n0,1,-2\n1,3.5,4\n",
            "# y x\n-2 1\n4 3.5\n",
            "# found along y and then x\n1 -2\n3.5 4\n",
        ] {
            assert_eq!(parse(text.as_bytes()).unwrap(), [[1.0, -2.0], [3.5, 4.0]], "{text:?}");
        }
    }
}
