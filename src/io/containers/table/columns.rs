//! Takes angles, keys, shifts, views or a scanner's column from a table.

use super::grid::Grid;
use super::heading::{Label, is_pixels};
use crate::units::{self, AngleUnit, angle_unit};

/// Numbers, and the unit that their file names.
#[derive(Debug, PartialEq)]
pub struct List {
    pub values: Vec<f64>,
    pub unit: Option<AngleUnit>,
}

/// Which column of a scanner's table to take.
#[derive(Clone, Copy, Debug)]
pub enum Column {
    /// Counting the rows' own numbers as column 0.
    At(usize),
    /// As the heading names it.
    Named(&'static str),
}

fn is_angle(label: &Label) -> bool {
    const NAMES: [&str; 9] =
        ["angle", "theta", "θ", "omega", "phi", "rotation", "rotpos", "rot", "tilt"];
    let rest = label.without(&NAMES);
    let has_unit = label.unit.as_deref().and_then(angle_unit).is_some();
    let is_named = rest != label.name
        && ["", "s", "deg", "degrees", "rad", "radians", "projection", "sample", "stage"]
            .contains(&&*rest);
    is_named || label.name.is_empty() && has_unit
}

fn is_key(label: &Label) -> bool {
    ["key", "keys", "imagekey"].contains(&&*label.name)
}

fn is_time(label: &Label) -> bool {
    label.unit.as_deref().and_then(units::seconds).is_some()
        || ["time", "exposure", "date"].iter().any(|word| label.name.contains(word))
}

const SHIFT: [&str; 11] = [
    "position",
    "pos",
    "shifts",
    "shift",
    "offsets",
    "offset",
    "delta",
    "drift",
    "translation",
    "displacement",
    "jitter",
];

/// 0 for a shift to the right, and 1 for one downwards.
fn shift_axis(label: &Label) -> Option<usize> {
    let axes = [
        ["x", "dx", "tx", "δx", "horizontal", "horiz", "h", "x0", "x1"],
        ["y", "dy", "ty", "δy", "vertical", "vert", "v", "y0", "y1"],
    ];
    axes.iter().position(|names| names.contains(&&*label.without(&SHIFT)))
}

/// The same by the detector's own words. `row` also numbers a table's rows, so it comes second.
fn detector_axis(label: &Label) -> Option<usize> {
    let axes =
        [["col", "cols", "column", "columns", "dcol"], ["row", "rows", "line", "lines", "drow"]];
    axes.iter().position(|names| names.contains(&&*label.without(&SHIFT)))
}

/// A table that a user made, in which every line counts.
fn users_grid(text: &str, known: fn(&Label) -> bool) -> Result<Grid<'_>, String> {
    let mut grid = Grid::new(text, known)?;
    grid.stray.take().map_or(Ok(grid), Err)
}

impl Grid<'_> {
    /// The columns that are taken by place, if the heading names none of them.
    fn unnamed(&self) -> Option<Vec<usize>> {
        let labels = &self.heading.labels;
        if labels.is_empty() {
            return Some(self.filled.clone());
        }
        let rest = self.filled.iter().copied().filter(|&column| !self.is_index(column));
        let rest = Vec::from_iter(rest);
        (!rest.is_empty() && rest.iter().all(|&column| labels[column].is_placeholder()))
            .then_some(rest)
    }

    fn named(&self, is_wanted: impl Fn(&Label) -> bool) -> Vec<usize> {
        let is_named = |&column: &usize| self.heading.labels.get(column).is_some_and(&is_wanted);
        self.filled.iter().copied().filter(is_named).collect()
    }

    /// One column or one row of `what`, with its label if it has one.
    fn list(&self, what: &str, known: fn(&Label) -> bool) -> Result<(Vec<f64>, Label), String> {
        let labels = &self.heading.labels;
        let columns = match (self.named(known), self.unnamed()) {
            (named, _) if !named.is_empty() => named,
            (_, Some(unnamed)) if self.rows.len() == 1 => {
                let row = unnamed.into_iter().map(|column| self.cell(0, column));
                return Ok((row.collect::<Result<_, _>>()?, Label::default()));
            }
            (_, Some(unnamed)) => unnamed,
            // A single column leaves no choice, unless it is plainly of something else.
            _ => match self.named(|label| !label.is_index())[..] {
                [only] if !is_time(&labels[only]) => vec![only],
                _ => Vec::new(),
            },
        };
        match columns[..] {
            [column] => Ok((self.column(column)?, labels.get(column).cloned().unwrap_or_default())),
            _ if labels.is_empty() => Err(format!(
                "line {} has {} numbers; give one column or one row, or head one column {what:?}",
                self.rows[0].number,
                columns.len()
            )),
            _ => Err(self.heading.refusal(&format!("head just one of them {what:?}"))),
        }
    }
}

/// The column that is headed as angles are, or else the only column or row.
pub fn angles(bytes: &[u8]) -> Result<List, String> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let grid = users_grid(&text, is_angle)?;
    let (values, label) = grid.list("angle", is_angle)?;
    // "Angle(s)" is a plural.
    let stated = label.unit.as_deref().filter(|&unit| unit != "s").map(|unit| {
        angle_unit(unit).ok_or_else(|| grid.heading.refusal("angles must be in degrees or radians"))
    });
    let joined =
        ["deg", "degrees", "rad", "radians"].into_iter().find(|unit| label.name.ends_with(unit));
    let has_sign = grid.rows[0].text.contains(['°', char::REPLACEMENT_CHARACTER]);
    let unit = stated.transpose()?.or(joined.and_then(angle_unit));
    let unit = unit.or(has_sign.then_some(AngleUnit::Degrees)).or(grid.heading.remarked_unit());
    Ok(List { values, unit })
}

/// The same of image keys.
pub fn keys(bytes: &[u8]) -> Result<List, String> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    Ok(List { values: users_grid(&text, is_key)?.list("key", is_key)?.0, unit: None })
}

/// The columns that are headed x and y, or else rows of x or of x and y. What is absent is zero.
pub fn shifts(bytes: &[u8]) -> Result<Vec<[f64; 2]>, String> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let grid = users_grid(&text, |label| {
        shift_axis(label).or(detector_axis(label)).is_some() || is_angle(label)
    })?;
    let columns = match grid.unnamed() {
        Some(columns) => shifts_by_place(&grid, &columns)?,
        None => shifts_by_name(&grid)?,
    };
    let units = columns
        .iter()
        .flatten()
        .filter_map(|&column| grid.heading.labels.get(column)?.unit.as_ref());
    let is_length = |word: &&String| word.len() > 1 && units::metres(word).is_some();
    let has_pixels = grid.heading.remarks.iter().chain(units.clone()).any(|word| is_pixels(word));
    let remarked = grid.heading.remarks.iter().filter(is_length).filter(|_| !has_pixels);
    if let Some(unit) = units.chain(remarked).find(|unit| !is_pixels(unit)) {
        return Err(format!("it gives the unit {unit:?}, but shifts must be in pixels"));
    }
    let value =
        |row, column: Option<usize>| column.map_or(Ok(0.0), |column| grid.cell(row, column));
    (0..grid.rows.len()).map(|row| Ok([value(row, columns[0])?, value(row, columns[1])?])).collect()
}

fn shifts_by_place(grid: &Grid<'_>, columns: &[usize]) -> Result<[Option<usize>; 2], String> {
    let remedy = "put a heading such as frame,x,y above the columns";
    let labels = grid.heading.remarks.iter().filter(|word| !["h", "v"].contains(&word.as_str()));
    let labels = labels.map(|word| Label { name: word.clone(), ..Label::default() });
    // "One row for each frame" and "rows: 30" say nothing of the order.
    let singular = labels.clone().filter(|label| !label.name.ends_with('s'));
    let detector = Vec::from_iter(singular.filter_map(|label| detector_axis(&label)));
    let is_vertical_first = labels.clone().find_map(|label| shift_axis(&label)) == Some(1)
        || detector.starts_with(&[1, 0]);
    let counts = |first: u32| {
        grid.column(columns[0])
            .is_ok_and(|all| all.iter().zip(first..).all(|(&value, k)| value == f64::from(k)))
    };
    match columns {
        _ if is_vertical_first => {
            Err(format!("a remark above its rows names the vertical shift first; {remedy}"))
        }
        [_] if grid.has_decimal_commas() => {
            Err(format!("its commas may be decimal marks or may part x from y; {remedy}"))
        }
        [_, _] if grid.rows.len() > 3 && (counts(0) || counts(1)) => {
            Err(format!("its first column counts the lines; {remedy}"))
        }
        [_] | [_, _] => Ok([columns.first().copied(), columns.get(1).copied()]),
        _ => Err(format!(
            "line {} has {} numbers; give x, or x and y, on every line, or {remedy}",
            grid.rows[0].number,
            columns.len()
        )),
    }
}

fn shifts_by_name(grid: &Grid<'_>) -> Result<[Option<usize>; 2], String> {
    let find = |axis_of: fn(&Label) -> Option<usize>| {
        [0, 1].map(|axis| grid.named(|label| axis_of(label) == Some(axis)))
    };
    let mut named = find(shift_axis);
    let mut detector = find(detector_axis);
    // With no column beside it, `row` may only count the rows.
    if detector[0].is_empty() {
        detector[1].retain(|&column| !grid.is_index(column));
    }
    for (own, other) in named.iter_mut().zip(detector).filter(|(own, _)| own.is_empty()) {
        *own = other;
    }
    if named.iter().all(Vec::is_empty) {
        named[0] = grid.named(|label| !label.name.is_empty() && label.without(&SHIFT).is_empty());
    }
    // With one shift named, any column that is not understood may be the other.
    let mut unknown = grid.named(|label| !is_time(label) && !is_angle(label));
    unknown.retain(|&column| !grid.is_index(column));
    let has_unknown = unknown.iter().any(|column| !named.iter().any(|own| own.contains(column)));
    match named.each_ref().map(Vec::len) {
        [1, 1] => {}
        [1, 0] | [0, 1] if !has_unknown => {}
        _ => {
            return Err(grid
                .heading
                .refusal("head the shift to the right \"x\", and any shift down \"y\""));
        }
    }
    Ok(named.map(|columns| columns.first().copied()))
}

/// Which of a view's twelve numbers a label names, as ASTRA's srcX, dY and uZ do.
fn view_number(label: &Label) -> Option<usize> {
    const VECTORS: [&[&str]; 4] = [
        &["s", "src", "source", "r", "ray"],
        &["d", "det", "detector"],
        &["u", "col", "column"],
        &["v", "row"],
    ];
    let axis = "xyz".find(label.name.chars().next_back()?)?;
    let name = &label.name[..label.name.len() - 1];
    Some(3 * VECTORS.iter().position(|names| names.contains(&name))? + axis)
}

/// The columns that are headed as a view's numbers, or else twelve, after any that counts the rows.
pub fn views(bytes: &[u8]) -> Result<Vec<[f64; 12]>, String> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let grid = users_grid(&text, |label| view_number(label).is_some())?;
    let counts = |column: usize| {
        let values = grid.column(column).unwrap_or_default();
        let from = |first: u32| {
            !values.is_empty()
                && values.iter().zip(first..).all(|(&value, k)| value == f64::from(k))
        };
        grid.is_index(column) || from(0) || from(1)
    };
    let named = |number| match grid.named(|label| view_number(label) == Some(number))[..] {
        [column] => Ok(column),
        _ => Err(grid.heading.refusal("head them sx, sy, sz, dx, dy, dz, ux, uy, uz, vx, vy, vz")),
    };
    let columns = match grid.unnamed() {
        Some(columns) => columns,
        None => (0..12).map(named).collect::<Result<_, _>>()?,
    };
    let columns = match &columns[..] {
        [first, rest @ ..] if rest.len() == 12 && counts(*first) => rest,
        all => all,
    };
    let Ok(columns) = <[usize; 12]>::try_from(columns) else {
        return Err(format!(
            "line {} has {} numbers, and a view is twelve: x, y and z of the source, the detector's middle, a column's step and a row's",
            grid.rows[0].number,
            columns.len()
        ));
    };
    let units = columns.iter().filter_map(|&column| grid.heading.labels.get(column)?.unit.as_ref());
    if let Some(unit) =
        units.into_iter().find(|unit| units::metres(unit).is_some_and(|metres| metres != 1e-3))
    {
        return Err(format!("it gives the unit {unit:?}, but views must be in mm"));
    }
    let view = |row: usize| {
        let mut numbers = [0.0; 12];
        for (number, column) in numbers.iter_mut().zip(columns) {
            *number = grid.cell(row, column)?;
        }
        Ok(numbers)
    };
    (0..grid.rows.len()).map(view).collect()
}

/// A column of the first `count` rows of a scanner's table, which are numbered from 0 or 1. `None`
/// if no column has that name.
pub fn per_image(bytes: &[u8], column: Column, count: usize) -> Result<Option<Vec<f64>>, String> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    // Nikon's rows are `1: 0.000`, also without the space.
    let text = if matches!(column, Column::At(_)) { text.replace(':', ": ").into() } else { text };
    let grid = Grid::new(&text, |_| false)?;
    let place = match column {
        Column::At(place) => Some(grid.filled.get(place).copied().unwrap_or(place)),
        Column::Named(name) => {
            grid.named(|label| label.name.eq_ignore_ascii_case(name)).first().copied()
        }
    };
    let Some(place) = place else { return Ok(None) };
    if grid.rows.len() < count {
        let (found, last) = (grid.rows.len(), grid.rows[grid.rows.len() - 1].number);
        return Err(format!("it has {found} rows for {count} images, and they end at line {last}"));
    }
    let first = usize::from(grid.cell(0, grid.filled[0])? != 0.0);
    let value = |row: usize| match grid.cell(row, grid.filled[0])? {
        number if number == (first + row) as f64 => grid.cell(row, place),
        _ => Err(format!("line {} should be that of image {}", grid.rows[row].number, first + row)),
    };
    (0..count).map(value).collect::<Result<_, _>>().map(Some)
}
