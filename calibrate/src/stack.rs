//! Binned frames, and how they are blurred and read between their pixels.

use rayon::prelude::*;

/// Some of a scan's frames, as attenuation.
#[derive(Clone)]
pub struct Stack {
    /// Which ones.
    pub frames: Vec<usize>,
    /// Their pixels, row by row.
    pub images: Vec<Vec<f32>>,
    /// Their rows and columns.
    pub shape: [usize; 2],
    /// How many of the detector's rows and columns one of theirs is. The first start together.
    pub bin: [f64; 2],
}

/// For each pixel of a result: the first pixel that it takes from, and the weights from there on.
pub(crate) struct Taps(pub(crate) Vec<(usize, Vec<f32>)>);

impl Taps {
    /// Gaussians about some places among `len` pixels. The end pixels stand for all beyond them.
    pub(crate) fn gaussian(places: impl Iterator<Item = f64>, sigma: f64, len: usize) -> Self {
        let sigma = sigma.max(0.05);
        let taps = |place: f64| {
            let [first, last] =
                [(place - 3.5 * sigma).floor(), (place + 3.5 * sigma).ceil()].map(|end| end as i64);
            let inside = |at: i64| at.clamp(0, len as i64 - 1) as usize;
            let mut weights = vec![0.0; inside(last) - inside(first) + 1];
            for at in first..=last {
                let distance = (at as f64 - place) / sigma;
                weights[inside(at) - inside(first)] += (-0.5 * distance * distance).exp();
            }
            let sum: f64 = weights.iter().sum();
            (inside(first), weights.iter().map(|weight| (weight / sum) as f32).collect())
        };
        Self(places.map(taps).collect())
    }

    /// Applies them down an image's columns, and transposes it.
    pub(crate) fn down(&self, image: &[f32], width: usize) -> Vec<f32> {
        let (mut result, mut line) = (vec![0.0; self.0.len() * width], vec![0.0; width]);
        for (at, (first, weights)) in self.0.iter().enumerate() {
            line.fill(0.0);
            for (row, weight) in image[first * width..].chunks(width).zip(weights) {
                line.iter_mut().zip(row).for_each(|(sum, value)| *sum += weight * value);
            }
            let column = result[at..].iter_mut().step_by(self.0.len());
            column.zip(&line).for_each(|(out, value)| *out = *value);
        }
        result
    }
}

impl Stack {
    /// With its rows as its columns.
    pub(crate) fn transposed(&self) -> Self {
        let [rows, columns] = self.shape;
        let turn = |image: &Vec<f32>| {
            (0..rows * columns).map(|at| image[at % rows * columns + at / rows]).collect()
        };
        Self {
            frames: self.frames.clone(),
            images: self.images.par_iter().map(turn).collect(),
            shape: [columns, rows],
            bin: [self.bin[1], self.bin[0]],
        }
    }

    /// Those whose numbers pass a test.
    pub(crate) fn only(&self, test: impl Fn(&usize) -> bool) -> Self {
        let kept = self.frames.iter().zip(&self.images).filter(|(frame, _)| test(frame));
        let (frames, images) = kept.map(|(frame, image)| (*frame, image.clone())).unzip();
        Self { frames, images, ..*self }
    }

    /// As much noise as they have, with no picture: their finest detail, moved to where the
    /// coarsest was by changing every other sign.
    pub(crate) fn noise(&self) -> Self {
        let columns = self.shape[1];
        let flip = |image: &Vec<f32>| {
            let detail = |at: usize| {
                let inner = at - at % columns + (at % columns).clamp(1, columns - 2);
                let sign =
                    if (at / columns + at % columns).is_multiple_of(2) { 0.25 } else { -0.25 };
                sign * (2.0 * image[inner] - image[inner - 1] - image[inner + 1])
            };
            (0..image.len()).map(detail).collect()
        };
        Self {
            frames: self.frames.clone(),
            images: self.images.par_iter().map(flip).collect(),
            ..*self
        }
    }

    /// The sums of each one's columns.
    pub(crate) fn profiles(&self) -> impl Iterator<Item = Vec<f64>> {
        self.images.iter().map(|image| {
            let sum = |column: usize| {
                image[column..].iter().step_by(self.shape[1]).map(|&value| f64::from(value)).sum()
            };
            (0..self.shape[1]).map(sum).collect()
        })
    }

    /// At most `count` of them, evenly spread, blurred by `sigma` of the detector's rows and columns.
    pub(crate) fn blurred(&self, count: usize, sigma: [f64; 2]) -> Self {
        let sigma = [0, 1].map(|k| sigma[k] / self.bin[k]);
        // What is blurred this much needs fewer pixels.
        let shape = [0, 1].map(|k| self.shape[k].div_ceil(((sigma[k] / 1.5) as usize).max(1)));
        let steps = [0, 1].map(|k| self.shape[k] as f64 / shape[k] as f64);
        let [down, across] = [0, 1].map(|k| {
            let places = (0..shape[k]).map(|at| (at as f64 + 0.5) * steps[k] - 0.5);
            Taps::gaussian(places, sigma[k], self.shape[k])
        });
        let taken = spread(self.frames.len(), count);
        let blur = |&at: &usize| across.down(&down.down(&self.images[at], self.shape[1]), shape[0]);
        Self {
            frames: taken.iter().map(|&at| self.frames[at]).collect(),
            images: taken.par_iter().map(blur).collect(),
            shape,
            bin: [0, 1].map(|k| self.bin[k] * steps[k]),
        }
    }

    /// An image's value at a column and a row of the detector, by Keys's cubic convolution.
    pub(crate) fn at(&self, image: &[f32], [x, y]: [f64; 2]) -> f32 {
        let taps = |place: f64, axis: usize| {
            let last = self.shape[axis] - 1;
            let place = ((place + 0.5) / self.bin[axis] - 0.5).clamp(0.0, last as f64);
            let (whole, t) = (place as usize, (place - (place as usize) as f64) as f32);
            let weights = [
                t * (t * (1.0 - 0.5 * t) - 0.5),
                t * t * (1.5 * t - 2.5) + 1.0,
                t * (t * (2.0 - 1.5 * t) + 0.5),
                t * t * (0.5 * t - 0.5),
            ];
            ([whole.saturating_sub(1), whole, last.min(whole + 1), last.min(whole + 2)], weights)
        };
        let ((rows, down), (columns, across)) = (taps(y, 0), taps(x, 1));
        let line = |row: usize| {
            let line = &image[row * self.shape[1]..];
            (0..4).map(|k| across[k] * line[columns[k]]).sum::<f32>()
        };
        (0..4).map(|k| down[k] * line(rows[k])).sum()
    }
}

/// At most `count` of `len` numbers, evenly spread from the first to the last.
pub fn spread(len: usize, count: usize) -> Vec<usize> {
    let count = count.min(len);
    let gaps = count.max(2) - 1;
    (0..count).map(|k| (k * (len - 1) + gaps / 2) / gaps).collect()
}
