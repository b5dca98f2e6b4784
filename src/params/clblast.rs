//! Makes rows of the figures in `clblast.txt`.

use super::{Row, Values};

const ELEMENTS: [&str; 5] = ["f16", "f32", "complex-f32", "f64", "complex-f64"];

pub(super) fn rows() -> impl Iterator<Item = Row> {
    let lines = include_str!("clblast.txt").lines().filter(|line| !line.starts_with('#'));
    lines.flat_map(|line| {
        let fields = Vec::from_iter(line.split('|').map(str::trim));
        let scope = [0, 1, 2].map(|index| Some(fields[index]).filter(|field| !field.is_empty()));
        let kernels = [("transpose", fields[3]), ("pad-transpose", fields[4])].into_iter();
        kernels.flat_map(move |(kernel, cells)| {
            ELEMENTS.iter().zip(cells.split_whitespace()).filter_map(move |(element, cell)| {
                let params = params(cell, kernel == "transpose")?;
                Some(Row::of_clblast(scope, format!("{kernel}/{element}"), params))
            })
        })
    })
}

fn params(cell: &str, shuffles: bool) -> Option<Values> {
    let (tile, work) = cell.trim_end_matches(['p', 's']).split_once('x')?;
    let mut params = toml::Table::new();
    params.insert("tile".into(), tile.parse::<i64>().ok()?.into());
    params.insert("work_per_thread".into(), work.parse::<i64>().ok()?.into());
    params.insert("pad".into(), cell.contains('p').into());
    if shuffles {
        params.insert("shuffle".into(), cell.contains('s').into());
    }
    Some(Values(params))
}
