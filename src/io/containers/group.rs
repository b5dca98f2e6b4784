//! Files whose names differ only in their numbers, and the number that counts them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// The numbers in a name, with its file.
pub(super) type Numbered = (Vec<i128>, PathBuf);

pub(super) struct Group {
    /// The path in lower case, with `#` for each number and no extension.
    pattern: String,
    /// In the order of the number that counts them, or else of all their numbers.
    pub(super) files: Vec<Numbered>,
    /// Whether those two orders differ.
    pub(super) is_reordered: bool,
    /// Whether another number counts them too, in another order.
    pub(super) is_ambiguous: bool,
    /// Whether the last number is only the decimals of the one before.
    ends_in_fraction: bool,
    /// Whether only that number with its decimals, such as an angle, tells the files apart.
    pub(super) is_measured: bool,
}

pub(super) fn groups(files: Vec<PathBuf>) -> Vec<Group> {
    let mut groups = BTreeMap::<String, Vec<_>>::new();
    for path in files {
        let name = path.with_extension("").to_string_lossy().to_lowercase();
        let (mut pattern, mut numbers) = (String::new(), Vec::new());
        for part in name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
            let part = String::from_utf8_lossy(part);
            let Ok(number) = part.parse::<u64>() else {
                pattern.push_str(&part);
                continue;
            };
            // A dash is a minus only after another separator, as in "tilt_-60".
            let negative = pattern.ends_with("_-") && pattern.pop().is_some();
            numbers.push(i128::from(number) * if negative { -1 } else { 1 });
            pattern.push('#');
        }
        groups.entry(pattern).or_default().push((numbers, path));
    }
    // An angle in a name may have decimals or not.
    let mut alike = BTreeMap::<String, Vec<_>>::new();
    for (pattern, files) in groups {
        alike.entry(pattern.replace("#.#", "#")).or_default().push((pattern, files));
    }
    let join = |(short, mut parts): (String, Vec<(String, Vec<Numbered>)>)| match parts.len() {
        1 => Group::new(parts.remove(0)),
        _ => Group::new((short, parts.into_iter().flat_map(without_decimals).collect())),
    };
    alike.into_iter().map(join).collect()
}

/// Which of a pattern's numbers follow another's point.
fn decimals(pattern: &str) -> Vec<bool> {
    let is_decimal = |before: &str| before.ends_with("#.") && !before.ends_with("#.#.");
    pattern.match_indices('#').map(|(at, _)| is_decimal(&pattern[..at])).collect()
}

fn without_decimals((pattern, mut files): (String, Vec<Numbered>)) -> Vec<Numbered> {
    let decimals = decimals(&pattern);
    for (numbers, _) in &mut files {
        let mut decimals = decimals.iter();
        numbers.retain(|_| decimals.next() != Some(&true));
    }
    files
}

/// The last number of a name, with its decimals and its sign.
fn last_value(path: &Path) -> f64 {
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    let name = name.trim_end_matches(|c: char| !c.is_ascii_digit());
    let before = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let size: f64 = name[before.len()..].trim_start_matches('.').parse().unwrap_or(0.0);
    if before.ends_with("_-") { -size } else { size }
}

impl Group {
    fn new((pattern, mut files): (String, Vec<Numbered>)) -> Self {
        files.sort();
        // A number counts the files if each has its own, and few are left out.
        let span = |field: usize| {
            let numbers = files.iter().map(|(numbers, _)| numbers.get(field).copied());
            let mut numbers = numbers.collect::<Option<Vec<_>>>()?;
            numbers.sort_unstable();
            let span = numbers[numbers.len() - 1] - numbers[0];
            (numbers.is_sorted_by(|a, b| a < b) && span < 2 * files.len() as i128)
                .then_some((span, field))
        };
        // An angle's decimals may all differ too.
        let decimals = decimals(&pattern);
        let is_fraction = |field: usize| {
            decimals.get(field) == Some(&true)
                && files.iter().any(|(own, _)| own.get(field - 1) != files[0].0.get(field - 1))
        };
        let counters: Vec<_> =
            (0..files[0].0.len()).filter(|&field| !is_fraction(field)).filter_map(span).collect();
        let ends_in_fraction = decimals.len().checked_sub(1).is_some_and(is_fraction);
        let (first, last) = (files[0].0.clone(), decimals.len().saturating_sub(1));
        let is_measured = ends_in_fraction
            && files.iter().all(|(own, _)| own.get(..last - 1) == first.get(..last - 1))
            && files.iter().any(|(own, _)| own.get(last) != first.get(last));
        if is_measured {
            files.sort_by(|a, b| last_value(&a.1).total_cmp(&last_value(&b.1)));
            let (is_reordered, is_ambiguous) = (false, false);
            return Self {
                pattern,
                files,
                is_reordered,
                is_ambiguous,
                ends_in_fraction,
                is_measured,
            };
        }
        let counting = counters.iter().min().map(|(_, field)| *field);
        let key = |(numbers, _): &Numbered| counting.map(|field| numbers[field]);
        let is_reordered = !files.is_sorted_by_key(key);
        files.sort_by_key(key);
        let rises = |field: usize| files.is_sorted_by_key(|(numbers, _)| numbers[field]);
        let falls = |field: usize| files.is_sorted_by_key(|(numbers, _)| -numbers[field]);
        let is_ambiguous = counters.iter().any(|&(_, field)| !rises(field) && !falls(field));
        Self { pattern, files, is_reordered, is_ambiguous, ends_in_fraction, is_measured }
    }

    /// Its files, cut where their count leaps or starts again.
    pub(super) fn runs(&self) -> Vec<Vec<PathBuf>> {
        let (last, leap) = (
            |file: &Numbered| file.0.last().copied().unwrap_or(0),
            8 + 2 * self.files.len() as i128,
        );
        let runs: Vec<_> =
            self.files.chunk_by(|a, b| (1..leap).contains(&(last(b) - last(a)))).collect();
        // Many files that are each alone have a time or a position for their last number.
        if self.ends_in_fraction
            || runs.len() > 2 && runs.iter().any(|run| run.len() == 1)
            || self.counter().is_some()
                && last(&self.files[0]) == last(&self.files[self.files.len() - 1])
        {
            return vec![self.paths()];
        }
        runs.iter().map(|run| run.iter().map(|file| file.1.clone()).collect()).collect()
    }

    pub(super) fn paths(&self) -> Vec<PathBuf> {
        self.files.iter().map(|(_, path)| path.clone()).collect()
    }

    /// The words of the file's name, and of its folder's if that lies inside `root`.
    pub(super) fn words(&self, root: Option<&Path>) -> Vec<String> {
        let depth = if root.is_none() || self.files[0].1.parent() == root { 1 } else { 2 };
        let names = self.pattern.rsplit(['/', '\\']).take(depth);
        let words = names.flat_map(|name| name.split(|c: char| !c.is_alphabetic()));
        words.filter(|word| !word.is_empty()).map(String::from).collect()
    }

    pub(super) fn bytes(&self) -> u64 {
        self.files.len() as u64 * self.files[0].1.metadata().map_or(0, |file| file.len())
    }

    /// Each file's number: of those in the names that rise from file to file, the one that rises least.
    pub(super) fn counter(&self) -> Option<Vec<i128>> {
        let field = |k: usize| {
            self.files
                .iter()
                .map(|(numbers, _)| numbers.get(k).copied())
                .collect::<Option<Vec<_>>>()
        };
        let rising = (0..self.files[0].0.len())
            .rev()
            .filter_map(field)
            .filter(|numbers| !self.is_measured && numbers.is_sorted_by(|a, b| a < b));
        rising.min_by_key(|numbers| numbers[numbers.len() - 1] - numbers[0])
    }

    /// Refuses a series with a file doubled.
    pub(super) fn check_distinct(&self) -> Result<()> {
        let is_double = |pair: &&[Numbered]| match self.is_measured {
            true => last_value(&pair[0].1) == last_value(&pair[1].1),
            false => pair[0].0 == pair[1].0,
        };
        if let Some(pair) = self.files.windows(2).find(is_double) {
            return Err(Error::file(
                &pair[0].1,
                format!("it has the same number as {}", pair[1].1.display()),
            ));
        }
        Ok(())
    }

    /// The file after which numbers are missing, and which those are. `others` may fill a gap.
    pub(super) fn gap(&self, others: &[&Group]) -> Option<(&Path, String)> {
        let numbers = self.counter()?;
        let step = numbers.windows(2).map(|pair| pair[1] - pair[0]).min().unwrap_or(1);
        let fills = |group: &Group, gap: &[i128]| {
            let own = group.counter().unwrap_or_default();
            let inside = own.iter().filter(|number| (gap[0] + 1..gap[1]).contains(number)).count();
            inside > 1
                && inside as i128 == gap[1] - gap[0] - 1
                && own.iter().all(|number| numbers.binary_search(number).is_err())
        };
        // Rounded angles go in steps that differ by one.
        let missing = |gap: &[i128]| {
            gap[1] - gap[0] > step + i128::from(step > 1)
                && !others.iter().any(|group| fills(group, gap))
        };
        let k = numbers.windows(2).position(missing)?;
        let (first, last) = (numbers[k] + step, numbers[k + 1] - step);
        let gap = if first >= last {
            format!("number {first} is")
        } else {
            format!("numbers {first} to {last} are")
        };
        Some((&self.files[k].1, gap))
    }
}
