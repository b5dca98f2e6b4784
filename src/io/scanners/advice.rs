//! What to say of an HDF5 file in a layout that is not known.

use std::cmp::Reverse;

use crate::Error;
use crate::io::containers::hdf5::Node;
use crate::settings::ScanOptions;

/// How many datasets of each kind are shown, and tried as the projections.
const SHOWN: usize = 6;

type Dataset = (String, Vec<u64>);

/// The error for such a file: the datasets that could be a scan's parts, and options that have
/// been seen to take them, if any `opens` it.
pub(in crate::io) fn refusal(
    root: &Node,
    given: &ScanOptions,
    opens: impl Fn(&ScanOptions) -> bool,
) -> Error {
    let datasets: Vec<_> =
        root.walk(8).into_iter().filter_map(|(name, node)| Some((name, node.shape()?))).collect();
    let is_stack = |(_, shape): &&Dataset| {
        (2..=3).contains(&shape.len()) && shape[1..].iter().any(|&len| len >= 4)
    };
    let mut stacks: Vec<_> = datasets.iter().filter(is_stack).collect();
    stacks.sort_by_key(|(_, shape)| {
        Reverse(shape.iter().fold(1, |all: u64, &n| all.saturating_mul(n)))
    });
    let Some(&largest) = stacks.first() else {
        return root
            .error("it is neither Data Exchange nor NXtomo, and holds no dataset of frames");
    };
    let lists = |(_, shape): &Dataset| {
        Vec::from_iter(
            datasets.iter().filter(|(_, list)| list.len() == 1 && shape[..2].contains(&list[0])),
        )
    };
    let advice = |&data: &&Dataset| {
        let mut options = given.clone();
        let ScanOptions { data: own, flats, darks, keys, angles, .. } = &mut options;
        let guesses = [
            ("data", own, Some(data.0.clone())),
            ("flats", flats, named(&stacks, data, &["flat", "white", "ref"])),
            ("darks", darks, named(&stacks, data, &["dark"])),
            ("keys", keys, named(&lists(data), data, &["key"])),
            ("angles", angles, named(&lists(data), data, &["theta", "angle", "rot", "omega"])),
        ];
        let mut words = Vec::new();
        for (setting, option, guess) in guesses {
            if let (None, Some(name)) = (&option, guess) {
                words.push(format!("`{setting}={name}`"));
                *option = Some(name);
            }
        }
        // A message cannot carry every name unchanged.
        let is_shown = |word: &String| {
            word.matches('`').count() == 2 && word.split_whitespace().eq(word.split(' '))
        };
        (words.iter().all(is_shown) && opens(&options))
            .then(|| format!("; try: {}", words.join(" ")))
    };
    let advice = stacks
        .iter()
        .take(SHOWN)
        .filter(|own| own.1.len() == largest.1.len() && 4 * own.1[0] >= largest.1[0])
        .find_map(advice);
    let shown = stacks.iter().copied().take(SHOWN).chain(lists(largest).into_iter().take(SHOWN));
    root.error(format!(
        "it is neither Data Exchange nor NXtomo, so name its parts with `data`, `flats`, `darks`, `keys` and `angles`{}; the candidates are {}",
        advice.unwrap_or_default(),
        shown.map(|(name, shape)| format!("{name} {shape:?}")).collect::<Vec<_>>().join(", ")
    ))
}

/// Of those with one of these words in their name, the one that shares most of its path with `data`.
fn named(all: &[&Dataset], (data, _): &Dataset, words: &[&str]) -> Option<String> {
    let has = |name: &String| {
        let own = name.rsplit('/').next().unwrap_or_default().to_lowercase();
        name != data && words.iter().any(|word| own.contains(word))
    };
    let shared = |name: &String| {
        name.split('/').filter(|part| data.split('/').any(|own| own == *part)).count()
    };
    all.iter().map(|(name, _)| name.clone()).filter(has).min_by_key(|name| Reverse(shared(name)))
}
