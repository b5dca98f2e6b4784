//! Grey pictures with labels, for people to look at.

use std::path::Path;

use crate::Result;
use crate::error::InFile;

/// Values in rows, to be shown.
pub(crate) struct Panel {
    pub(crate) width: usize,
    pub(crate) values: Vec<f32>,
}

impl Panel {
    pub(crate) fn height(&self) -> usize {
        self.values.len() / self.width
    }

    /// The means of squares of `factor` pixels a side.
    pub(crate) fn shrunk(values: &[f32], width: usize, factor: usize) -> Self {
        let mean = |band: &[f32], x: usize| {
            let columns = x..width.min(x + factor);
            let sum: f32 =
                band.chunks(width).map(|row| row[columns.clone()].iter().sum::<f32>()).sum();
            sum / (columns.len() * (band.len() / width)) as f32
        };
        let values = values
            .chunks(factor * width)
            .flat_map(|band| (0..width).step_by(factor).map(move |x| mean(band, x)));
        Self { width: width.div_ceil(factor), values: values.collect() }
    }
}

/// The values to show as black and as white. Masked pixels and a few extreme ones do not count.
pub(crate) fn contrast<'a>(panels: impl Iterator<Item = &'a Panel>) -> [f32; 2] {
    let mut values: Vec<f32> =
        panels.flat_map(|panel| &panel.values).copied().filter(|&value| value != 0.0).collect();
    values.sort_unstable_by(f32::total_cmp);
    let at =
        |share: f64| values.get((share * values.len() as f64) as usize).copied().unwrap_or(0.0);
    if at(0.005) < at(0.998) {
        [at(0.005), at(0.998)]
    } else {
        [at(0.0).min(0.0), at(1.0 - 1e-9).max(f32::MIN_POSITIVE)]
    }
}

pub(crate) struct Picture {
    width: usize,
    pixels: Vec<u8>,
}

impl Picture {
    /// The side of a letter.
    pub(crate) const LETTER: usize = 16;

    pub(crate) fn new(width: usize, height: usize) -> Self {
        Self { width, pixels: vec![24; width * height] }
    }

    pub(crate) fn fill(&mut self, [x, y]: [usize; 2], [width, height]: [usize; 2], grey: u8) {
        for row in self.pixels.chunks_mut(self.width).skip(y).take(height) {
            row.iter_mut().skip(x).take(width).for_each(|pixel| *pixel = grey);
        }
    }

    /// Draws each value as a square of `zoom` pixels a side.
    pub(crate) fn draw(
        &mut self,
        [x, y]: [usize; 2],
        panel: &Panel,
        zoom: usize,
        [black, white]: [f32; 2],
    ) {
        for (at, value) in panel.values.iter().enumerate() {
            let grey = (255.0 * (value - black) / (white - black)) as u8;
            self.fill([x + at % panel.width * zoom, y + at / panel.width * zoom], [zoom; 2], grey);
        }
    }

    pub(crate) fn label(&mut self, [x, y]: [usize; 2], text: &str) {
        for (place, letter) in text.bytes().enumerate() {
            for (row, bits) in
                font8x8::legacy::BASIC_LEGACY[usize::from(letter & 127)].iter().enumerate()
            {
                for column in (0..8).filter(|column| bits >> column & 1 == 1) {
                    self.fill([x + Self::LETTER * place + 2 * column, y + 2 * row], [2; 2], 235);
                }
            }
        }
    }

    pub(crate) fn save(&self, path: &Path) -> Result<()> {
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(
            &mut bytes,
            self.width as u32,
            (self.pixels.len() / self.width) as u32,
        );
        encoder.set_color(png::ColorType::Grayscale);
        encoder
            .write_header()
            .and_then(|mut writer| writer.write_image_data(&self.pixels))
            .in_file(path)?;
        super::volumes::write_whole(path, bytes)
    }
}
