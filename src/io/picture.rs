//! Grey pictures with labels, for people to look at.

use std::path::Path;

use ab_glyph::{Font, FontRef, ScaleFont, point};

use crate::Result;
use crate::error::InFile;
use crate::units::length_text;

const INK: u8 = 235;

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

/// What a picture's lengths and greys stand for.
pub(crate) struct Legend<'a> {
    /// A voxel's side in micrometres, and how many voxels a pixel of the picture spans.
    pub(crate) voxel: Option<f64>,
    pub(crate) pixel: f64,
    pub(crate) greys: [f32; 2],
    pub(crate) units: &'a str,
    pub(crate) note: &'a str,
}

impl Legend<'_> {
    pub(crate) const WIDTH: usize = 560;
    pub(crate) const HEIGHT: usize = 3 * (Picture::LINE + 8);
}

/// To three digits.
fn rounded(value: f32) -> String {
    let short = format!("{value:.2e}");
    let plain =
        short.parse::<f32>().ok().filter(|own| *own == 0.0 || (1e-4..1e6).contains(&own.abs()));
    plain.map_or(short, |plain| plain.to_string())
}

pub(crate) struct Picture {
    width: usize,
    pixels: Vec<u8>,
}

impl Picture {
    /// The height of a line of text.
    pub(crate) const LINE: usize = 20;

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

    /// Writes a line of text from its top left corner, and returns where it ends.
    pub(crate) fn label(&mut self, [x, y]: [usize; 2], text: &str) -> usize {
        let Ok(font) = FontRef::try_from_slice(epaint_default_fonts::HACK_REGULAR) else {
            return x;
        };
        let (font, mut pen) = (font.as_scaled(Self::LINE as f32), x as f32);
        for letter in text.chars() {
            let mut glyph = font.scaled_glyph(letter);
            glyph.position = point(pen.round(), (y as f32 + font.ascent()).round());
            pen += font.h_advance(glyph.id);
            let Some(outline) = font.outline_glyph(glyph) else { continue };
            let corner = outline.px_bounds().min;
            outline.draw(|across, down, cover| {
                let [column, row] =
                    [corner.x + across as f32, corner.y + down as f32].map(|at| at as usize);
                if let Some(pixel) =
                    self.pixels.get_mut(row * self.width + column).filter(|_| column < self.width)
                {
                    *pixel = (*pixel).max((f32::from(INK) * cover.min(1.0).sqrt()) as u8);
                }
            });
        }
        pen as usize
    }

    /// Draws a scale bar, the grey scale with its values, and a note, each on a line.
    pub(crate) fn legend(&mut self, [x, y]: [usize; 2], legend: &Legend<'_>) {
        const LONGEST: usize = 200;
        let most = legend.pixel * legend.voxel.unwrap_or(1.0) * LONGEST as f64;
        let decade = 10f64.powf(most.log10().floor());
        let length =
            decade * [5.0, 2.0].into_iter().find(|step| step * decade <= most).unwrap_or(1.0);
        let bar = (length / most * LONGEST as f64).round() as usize;
        self.fill([x, y + Self::LINE / 2 - 3], [bar, 6], INK);
        let text = legend
            .voxel
            .map_or(format!("{length} voxels"), |_| length_text(length * 1e-6).replace("um", "µm"));
        self.label([x + bar + 10, y], &text);

        let (y, [black, white]) = (y + Self::LINE + 8, legend.greys.map(rounded));
        let start = self.label([x, y], &black) + 10;
        self.fill([start - 1, y + 1], [LONGEST + 2, Self::LINE - 2], 128);
        (0..LONGEST).for_each(|k| {
            self.fill([start + k, y + 2], [1, Self::LINE - 4], (255 * k / (LONGEST - 1)) as u8)
        });
        self.label(
            [start + LONGEST + 10, y],
            &format!("{white} {}", legend.units.replace("1/", "per ")),
        );
        self.label([x, y + Self::LINE + 8], legend.note);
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
