//! What a table's columns are called.

use super::line::{Line, Separator, number};
use crate::units::{self, AngleUnit};

/// One column's heading.
#[derive(Clone, Default)]
pub(super) struct Label {
    /// As it is written.
    pub(super) text: String,
    /// Its letters and digits in lower case, without the unit.
    pub(super) name: String,
    pub(super) unit: Option<String>,
}

#[derive(Default)]
pub(super) struct Heading {
    /// One for each column, or none if the table has no heading.
    pub(super) labels: Vec<Label>,
    /// The words of the other lines above the rows, in lower case.
    pub(super) remarks: Vec<String>,
}

pub(super) fn is_pixels(unit: &str) -> bool {
    ["px", "pix", "pixel", "pixels"].contains(&unit)
}

fn is_unit(word: &str) -> bool {
    // A lone "a" or "m" is more often a name than ångströms or metres.
    let is_measure = word.len() > 1 && units::metres(word).or(units::seconds(word)).is_some();
    is_pixels(word)
        || is_measure
        || units::angle_unit(word).is_some()
        || ["mrad", "urad", "µrad", "μrad", "mdeg", "gon", "arcmin", "arcsec", "turns", "rev"]
            .contains(&word)
}

fn words(text: &str) -> Vec<String> {
    let text = text.to_lowercase().replace(['°', char::REPLACEMENT_CHARACTER], " ° ");
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '°');
    words.filter(|word| !word.is_empty()).map(String::from).collect()
}

impl Label {
    fn new(text: &str) -> Self {
        let (name, bracketed) = text.split_once(['(', '[']).unwrap_or((text, ""));
        let (units, names): (Vec<_>, Vec<_>) =
            words(name).into_iter().partition(|word| is_unit(word));
        let bracketed = words(bracketed);
        let is_symbol =
            |word: &&String| bracketed.len() == 1 && ["m", "s", "å"].contains(&&***word);
        let stated = bracketed.iter().find(|word| is_unit(word) || is_symbol(word));
        let unit = stated.or(units.last()).cloned();
        let names = if names.is_empty() && unit.is_none() { bracketed } else { names };
        let name = names.into_iter().filter(|word| word != "in").collect();
        Self { text: text.into(), name, unit }
    }

    /// Its name without these parts, such as "x" for `XOffset` without "offset".
    pub(super) fn without(&self, parts: &[&str]) -> String {
        parts.iter().fold(self.name.clone(), |name, part| name.replace(part, ""))
    }

    /// Whether it is what a program calls a column that was given no name, such as `V1`.
    pub(super) fn is_placeholder(&self) -> bool {
        let stem = self.name.trim_end_matches(|c: char| c.is_ascii_digit());
        stem.len() < self.name.len() && ["", "v", "x", "var", "column", "col"].contains(&stem)
    }

    /// Whether it is a name for a column that numbers or names the rows. pandas and R leave that one unnamed.
    pub(super) fn is_index(&self) -> bool {
        const NAMES: [&str; 16] = [
            "",
            "i",
            "k",
            "n",
            "id",
            "idx",
            "index",
            "row",
            "frame",
            "image",
            "img",
            "projection",
            "proj",
            "view",
            "slice",
            "unnamed0",
        ];
        let name = self.without(&["number", "num", "nr", "no", "filename", "file", "name"]);
        self.unit.is_none()
            && (NAMES.contains(&&*name) || NAMES.contains(&&*name.replace("index", "")))
    }
}

/// The labels in a line, as this separator parts it.
fn labels(text: &str, separator: Separator) -> Vec<Label> {
    let mut cells: Vec<String> = Vec::new();
    for cell in separator.split(text) {
        // A unit belongs to the name before it, also across a space or a comma.
        let is_unit = matches!(&words(&cell)[..], [word] if is_unit(word));
        let is_bracketed = separator == Separator::SPACE && cell.starts_with(['(', '[']);
        match cells.last_mut() {
            Some(last)
                if (is_unit || is_bracketed)
                    && Label::new(last).unit.is_none()
                    && !last.is_empty() =>
            {
                *last += &format!(" {cell}");
            }
            _ => cells.push(cell),
        }
    }
    cells.iter().map(|cell| Label::new(cell)).collect()
}

impl Heading {
    /// From the lines above the rows of a table that has `width` columns. The heading is the nearest
    /// line with a label for each column, unless an earlier one has a label that is `known`.
    pub(super) fn find(
        above: &[Line<'_>],
        separator: Separator,
        width: usize,
        has_row_names: bool,
        known: fn(&Label) -> bool,
    ) -> Self {
        let mut candidates = Vec::new();
        for (index, line) in above.iter().enumerate().rev() {
            let text = if line.text.is_empty() {
                line.comment.trim_start_matches(['#', '%'])
            } else {
                line.text
            };
            // As in "shifts (x, y)" and "columns: y x".
            let inner = text.trim().strip_suffix(')').and_then(|text| text.rsplit_once('('));
            let inner = inner.map(|(_, inner)| inner).filter(|inner| inner.contains(','));
            let rest = text.split_once(':').map(|(_, rest)| rest.trim());
            let texts = [inner.filter(|_| width > 1), Some(text), rest];
            let ways = [separator].into_iter().chain(Separator::ALL);
            for (text, way) in
                ways.flat_map(|way| texts.into_iter().flatten().map(move |text| (text, way)))
            {
                let mut labels = labels(text.trim_matches(' '), way);
                let is_known = labels.iter().any(known);
                // R gives its column of row names no label.
                let is_named = is_known || line.text.starts_with('"');
                if has_row_names
                    && labels.len() + 1 == width
                    && is_named
                    && !line.text.is_empty()
                    && way == separator
                {
                    labels.insert(0, Label::default());
                }
                // A comment is a heading only if it has a known name, or is no sentence.
                let is_terse = labels.iter().all(|label| label.name.len() <= 2)
                    || way != Separator::SPACE && width > 1 && !text.contains(' ');
                let is_statement = line.text.is_empty()
                    && labels.iter().any(|label| number(&label.text).is_some());
                let is_heading = !is_statement
                    && (is_known || is_terse || way == separator && !line.text.is_empty());
                let fits = labels.len() == width
                    || labels.len() > width
                        && width > 1
                        && way == separator
                        && way != Separator::SPACE;
                if fits && is_heading && number(text).is_none_or(|_| way == Separator::COMMA) {
                    candidates.push((index, labels, is_known));
                    break;
                }
            }
        }
        let is_units = |labels: &[Label]| {
            labels.iter().all(|label| label.name.len() < 2)
                && labels.iter().any(|label| label.name.is_empty() && label.unit.is_some())
        };
        let units = candidates
            .iter()
            .find(|(_, labels, _)| is_units(labels))
            .map(|(_, labels, _)| labels.clone());
        let named = || candidates.iter().filter(|(_, labels, _)| !is_units(labels));
        let chosen =
            named().find(|(.., is_known)| *is_known).or(named().next()).or(candidates.first());
        let (line, mut labels) =
            chosen.map_or((usize::MAX, Vec::new()), |(line, labels, _)| (*line, labels.clone()));
        for (label, below) in labels.iter_mut().zip(units.into_iter().flatten()) {
            label.unit = label.unit.take().or(below.unit);
        }
        let others = above.iter().enumerate().filter(|(index, _)| *index != line);
        let remarks = Vec::from_iter(
            others.flat_map(|(_, line)| [line.text, line.comment]).flat_map(|text| {
                let mut words = words(text);
                // In "voxel 1.3 um" the unit is that number's, not the table's.
                words.dedup_by(|word, before| is_unit(word) && number(before).is_some());
                words
            }),
        );

        Self { labels, remarks }
    }

    /// The unit of angles that a remark names.
    pub(super) fn remarked_unit(&self) -> Option<AngleUnit> {
        self.remarks.iter().find_map(|word| units::angle_unit(word))
    }

    /// A refusal that lists the labels.
    pub(super) fn refusal(&self, why: &str) -> String {
        let shown = self
            .labels
            .iter()
            .take(12)
            .map(|label| crate::io::containers::text::shown(&label.text));
        format!("its columns are headed {}: {why}", Vec::from_iter(shown).join(", "))
    }
}
