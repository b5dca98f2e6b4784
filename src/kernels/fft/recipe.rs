//! Decides, with no GPU, how a length is cut into passes over memory and stages in registers.

use super::params::FftParams;
use crate::kernels::tunable::max_threads;

/// What one workgroup may use.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    params: FftParams,
    threads: usize,
    memory: usize,
    /// 2 if a line may be exchanged in halves, and otherwise 1.
    most_halves: usize,
}

/// One pass: a workgroup transforms `lines` lines of `len` points, with `team` threads on each.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Pass {
    pub(super) len: usize,
    pub(super) radices: Vec<usize>,
    pub(super) team: usize,
    pub(super) lines: usize,
    /// Entries of workgroup memory from one line to the next.
    pub(super) pitch: usize,
    pub(super) split: bool,
    /// 2 where the exchange holds half of each line at a time, and otherwise 1.
    pub(super) halves: usize,
    /// Whether the exchange has gaps against bank conflicts.
    pub(super) spaced: bool,
}

/// One round of butterflies in a pass.
pub(super) struct Stage {
    pub(super) radix: usize,
    /// The length of the transforms that earlier stages have made.
    pub(super) done: usize,
    /// Where its twiddles start in the pass's table.
    pub(super) twiddles: usize,
    /// Whether neighbouring threads take neighbouring lines.
    pub(super) across: bool,
}

impl Pass {
    /// How many butterflies of a radix each thread does.
    pub(super) fn rounds(&self, radix: usize) -> usize {
        (self.len / radix).div_ceil(self.team)
    }

    /// After a stage that found transforms of length `done`: the block, and the gap after each.
    pub(super) fn spacing(&self, done: usize, radix: usize) -> (usize, usize) {
        let banks = if self.split { 32 } else { 16 };
        if self.spaced && done < banks { ((done * radix).max(banks), done) } else { (1, 0) }
    }

    /// The turns that one exchange takes.
    pub(super) fn parts(&self) -> usize {
        (1 + usize::from(self.split)) * self.halves
    }

    /// Entries of workgroup memory. A single stage exchanges nothing.
    pub(super) fn exchange_len(&self) -> usize {
        if self.radices.len() > 1 { self.lines * self.pitch } else { 1 }
    }
}

impl Budget {
    pub(crate) fn new(params: FftParams, limits: &wgpu::Limits) -> Self {
        let memory = limits.max_compute_workgroup_storage_size as usize;
        Self { params, threads: max_threads(limits).min(1024) as usize, memory, most_halves: 1 }
    }

    /// The fewest passes for a smooth length. `strided` says that its points are not adjacent.
    pub(super) fn passes(&self, len: usize, strided: bool) -> Vec<Pass> {
        let usual = self.fewest(len, strided);
        if !self.params.wide || !len.is_power_of_two() {
            return usual;
        }
        // Both hold 16,384 points. The first is the quicker for one line, and the second for many.
        let wide = |radix: u32, threads: u32| {
            let threads = threads.min(self.threads as u32);
            let params = FftParams { radix, threads, lines: 16, split: true, ..self.params };
            Self { params, most_halves: 2, ..*self }
        };
        let whole = wide(32, 512).pass(len, false).filter(|_| !strided);
        let passes = whole.map_or_else(|| wide(16, 1024).fewest(len, strided), |pass| vec![pass]);
        if (1..usual.len()).contains(&passes.len()) { passes } else { usual }
    }

    fn fewest(&self, len: usize, strided: bool) -> Vec<Pass> {
        if let Some(pass) = self.pass(len, strided) {
            return vec![pass];
        }
        // Prime factors always fit, so some count succeeds.
        (2..=len.ilog2()).find_map(|count| self.factor(len, count)).unwrap_or_default()
    }

    /// `count` strided passes, as even as the factors allow.
    fn factor(&self, len: usize, count: u32) -> Option<Vec<Pass>> {
        if count == 1 {
            return Some(vec![self.pass(len, true)?]);
        }
        let longest =
            (self.params.threads * self.params.radix / self.params.lines).max(16) as usize;
        (2..=longest).filter(|&n| len.is_multiple_of(n) && n.saturating_pow(count) >= len).find_map(
            |n| {
                let first = self.pass(n, true)?;
                Some([vec![first], self.factor(len / n, count - 1)?].concat())
            },
        )
    }

    fn pass(&self, len: usize, strided: bool) -> Option<Pass> {
        let aim = self.params.threads as usize;
        let least_lines = if strided { self.params.lines as usize } else { 1 };
        let most_team = if strided { aim / least_lines } else { self.threads };
        if len * 4 > self.memory * self.most_halves {
            return None;
        }
        // Holding twice the points in each thread is still cheaper than another pass.
        let radix = self.params.radix as usize;
        let most_values = if strided { radix * 5 / 4 } else { (2 * radix).min(40) };
        let (radices, team) = stages(len, radix, most_team, most_values.max(7))?;

        let lines = (aim / team).max(least_lines);
        let lines = if strided { 1 << lines.ilog2() } else { lines };
        let fits = |&(lines, (spaced, split, halves)): &(usize, (bool, bool, usize))| {
            let (radices, held) = (&radices, len / halves);
            let mut pass = Pass {
                len,
                radices: radices.clone(),
                team,
                lines,
                pitch: held,
                split,
                halves,
                spaced,
            };
            // A convolution also runs the stages in reverse.
            let gaps = |order: &mut dyn Iterator<Item = &usize>| {
                let mut done = 1;
                let gaps = order.take(radices.len() - 1).map(|&radix| {
                    let (block, gap) = pass.spacing(done, radix);
                    done *= radix;
                    held / block * gap
                });
                gaps.max().unwrap_or(0)
            };
            let pitch = held + gaps(&mut radices.iter()).max(gaps(&mut radices.iter().rev()));
            pass.pitch = pitch | usize::from(strided);
            (pass.exchange_len() * if split { 4 } else { 8 } <= self.memory).then_some(pass)
        };
        let (spaced, split) = (len.is_power_of_two() && !strided, self.params.split);
        let fewer =
            (0..=lines.ilog2()).map(|halvings| lines >> halvings).filter(|&n| n >= least_lines);
        let halved =
            [(spaced, true, 2), (false, true, 2)].into_iter().filter(|_| self.most_halves > 1);
        [(spaced, split, 1), (spaced, true, 1), (false, true, 1)]
            .into_iter()
            .chain(halved)
            .flat_map(|form| fewer.clone().map(move |lines| (lines, form)))
            .find_map(|choice| fits(&choice))
    }
}

/// Whether a length has no prime factor above 7.
pub(super) fn is_smooth(mut len: usize) -> bool {
    for prime in [2, 3, 5, 7] {
        while len.is_multiple_of(prime) {
            len /= prime;
        }
    }
    len == 1
}

/// The cheapest radices and team for a line.
fn stages(
    len: usize,
    radix: usize,
    most_team: usize,
    most_values: usize,
) -> Option<(Vec<usize>, usize)> {
    if len == 1 {
        return Some((vec![1], 1));
    }
    let allowed: Vec<_> = (2..=(radix * 5 / 4).max(7)).rev().filter(|&r| is_smooth(r)).collect();
    let mut best = None;
    for radices in factorings(len, &allowed) {
        let teams =
            radices.iter().flat_map(|&r| [1, 2, 4, 8].map(|rounds| (len / r).div_ceil(rounds)));
        for team in teams.filter(|&team| team <= most_team) {
            let held = |&r: &usize| (len / r).div_ceil(team) * r;
            let values = radices.iter().map(held).max()?;
            // Each stage costs an exchange, and idle threads and spare registers cost occupancy.
            let slots: usize = radices.iter().map(|r| len + held(r) * team).sum();
            let cost =
                (slots + len * values.abs_diff(radix) / radix, std::cmp::Reverse(radices[0]));
            if values <= most_values && best.as_ref().is_none_or(|(least, _, _)| cost < *least) {
                best = Some((cost, radices.clone(), team));
            }
        }
    }
    let (_, mut radices, team) = best?;
    // The first stage writes with a stride of its radix, and an odd one meets no bank twice.
    radices.sort_by_key(|r| if len.is_power_of_two() { 0 } else { r.trailing_zeros() });
    Some((radices, team))
}

/// The ways to write `len` as a product of `allowed` factors, descending, that are not needlessly long.
fn factorings(len: usize, allowed: &[usize]) -> Vec<Vec<usize>> {
    fn with_count(len: usize, allowed: &[usize], count: u32) -> Vec<Vec<usize>> {
        if count == 0 {
            return if len == 1 { vec![Vec::new()] } else { Vec::new() };
        }
        let usable =
            |&(_, &r): &(usize, &usize)| len.is_multiple_of(r) && r.saturating_pow(count) >= len;
        let extend = |(index, &r): (usize, &usize)| {
            with_count(len / r, &allowed[index..], count - 1)
                .into_iter()
                .map(move |rest| [vec![r], rest].concat())
        };
        allowed.iter().enumerate().filter(usable).flat_map(extend).collect()
    }
    let counts = (1..=len.ilog2()).map(|count| with_count(len, allowed, count));
    counts.filter(|found| !found.is_empty()).take(2).flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::params::{Kernel, Params};

    #[test]
    fn every_recipe_multiplies_out_and_fits() {
        let limits = wgpu::Limits::default();
        let long =
            [16_384, 65_536, 1 << 20, 1 << 24, 1 << 25, 9 << 21, 5_764_801, 14_348_907, 9_765_625];
        for params in Kernel::Fft.candidates(&limits).into_iter().step_by(7) {
            let Params::Fft(params) = params else { continue };
            let budget = Budget::new(params, &limits);
            for len in (1..=5000).filter(|&len| is_smooth(len)).step_by(3).chain(long) {
                for strided in [false, true] {
                    let passes = budget.passes(len, strided);
                    assert_eq!(
                        passes.iter().map(|pass| pass.len).product::<usize>(),
                        len,
                        "{params:?}"
                    );
                    for pass in passes {
                        assert_eq!(pass.radices.iter().product::<usize>(), pass.len);
                        assert!(pass.lines * pass.team <= 256, "{pass:?}");
                        assert!(pass.exchange_len() * if pass.split { 4 } else { 8 } <= 16_384);
                    }
                }
            }
        }
    }
}
