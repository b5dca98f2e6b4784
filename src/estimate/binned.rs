//! Reads some whole frames, and bins them as they come.

use backray_calibrate::{Source, Stack};

use crate::frames::{Frames, pieces};
use crate::threads::each;
use crate::{Error, Monitor, Result};

pub(crate) struct Binned<'a> {
    pub(crate) frames: &'a dyn Frames,
    /// The frame that each number stands for.
    pub(crate) order: &'a [usize],
    pub(crate) memory: usize,
    pub(crate) monitor: &'a Monitor,
}

impl Source for Binned<'_> {
    type Error = Error;

    fn read(&self, numbers: &[usize], bin: [usize; 2]) -> Result<Stack> {
        let (frames, [_, height, width]) = (self.frames, self.frames.shape());
        let shape @ [rows, columns] = [height / bin[0], width / bin[1]];
        let mut wanted = Vec::from_iter(numbers.iter().map(|&number| self.order[number]).zip(0..));
        wanted.sort_unstable();
        // Frames that are decoded together are read together, and the parts that are read at once
        // are whole bins, so that each sum has one order.
        let [together, decoded_rows] = frames.whole_granule();
        let band = ((1 << 16) / (width * together)).max(decoded_rows).next_multiple_of(bin[0]);
        let groups = wanted.chunk_by(|a, b| a.0 / together == b.0 / together);
        let parts = Vec::from_iter(
            groups.flat_map(|group| pieces(0..rows * bin[0], band).map(move |band| (group, band))),
        );
        let read = |(group, band): &(&[(usize, usize)], std::ops::Range<usize>)| {
            self.check()?;
            let (first, last) = (group[0].0, group[group.len() - 1].0);
            let mut sums = vec![vec![0.0; band.len() / bin[0] * width]; group.len()];
            let len = width * (last + 1 - first);
            // A chunk that is too large to hold as floats is decoded several times.
            let step = ((1 << 18) / len)
                .max(1)
                .next_multiple_of(decoded_rows)
                .min((self.memory / 64).max(1 << 18) / len)
                .max(1);
            for some in pieces(band.clone(), step) {
                let values = frames.read_f32(first..last + 1, some.clone())?;
                for ((frame, _), sums) in group.iter().zip(&mut sums) {
                    let lines = values[(frame - first) * some.len() * width..].chunks(width);
                    for (row, line) in some.clone().zip(lines) {
                        let sums = &mut sums[(row - band.start) / bin[0] * width..][..width];
                        sums.iter_mut().zip(line).for_each(|(sum, value)| {
                            *sum += if value.is_finite() { *value } else { 0.0 }
                        });
                    }
                }
            }
            let mean = |bin_sums: &[f32]| bin_sums.iter().sum::<f32>() / (bin[0] * bin[1]) as f32;
            let binned = |sums: &Vec<f32>| {
                Vec::from_iter(
                    sums.chunks(width).flat_map(|line| line.chunks_exact(bin[1]).map(mean)),
                )
            };
            Ok(Vec::from_iter(sums.iter().map(binned)))
        };
        let decoding =
            (together * decoded_rows).saturating_mul(8 * width * frames.sample().bytes());
        let at_once = self.memory / decoding.saturating_add(4 << 20);
        let mut images = vec![Vec::with_capacity(rows * columns); numbers.len()];
        for ((group, _), bands) in parts.iter().zip(each(&parts, at_once, read)?) {
            group.iter().zip(bands).for_each(|((_, at), band)| images[*at].extend(band));
        }
        Ok(Stack { frames: numbers.into(), images, shape, bin: bin.map(|factor| factor as f64) })
    }

    fn check(&self) -> Result<()> {
        self.monitor.check()
    }
}
