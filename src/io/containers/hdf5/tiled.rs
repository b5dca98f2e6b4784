//! A virtual dataset that is put together from rectangles of other datasets' frames.
//!
//! The library keeps every source open, and gives the fill value for one that will not open.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use rust_hdf5::{H5Dataset, Hyperslab, Selection, StorageLayout};

use super::Node;
use super::sources::VDS_PREFIX;
use crate::Result;
use crate::frames::{Frames, Sample, Shared};
use crate::io::containers::limits::MAX_FRAMES;
use crate::io::containers::stack::Stack;
use crate::memory::zeros;

/// The most sources that stay open.
const OPEN: usize = 16;

/// The same rectangle of some frames.
struct Selected {
    frames: Vec<usize>,
    rows: Range<usize>,
    columns: Range<usize>,
}

struct Tile {
    source: usize,
    from: Selected,
    to: Selected,
}

pub(super) struct Tiled {
    node: Node,
    shape: [usize; 3],
    sample: Sample,
    granule: [usize; 2],
    /// Each with its file and its path in that.
    sources: Vec<[String; 2]>,
    tiles: Vec<Tile>,
    /// For each frame: its tiles, each with the frame's place among that tile's.
    cover: Vec<Vec<[usize; 2]>>,
    /// The most recently used comes last.
    open: Mutex<Vec<(usize, Shared<'static>)>>,
}

impl Selected {
    fn new(selection: &Selection, lengths: &[u64]) -> Option<Self> {
        if let Selection::Hyperslab { form: Hyperslab::Regular(slab), .. } = selection {
            let boxes = slab.count.iter().try_fold(1, |all: u64, &n| all.checked_mul(n))?;
            (boxes <= MAX_FRAMES as u64).then_some(())?;
        }
        let (mut frames, mut rectangle) = (Vec::new(), None);
        for (starts, counts) in selection.to_boxes(lengths).ok()? {
            let counts = Stack::three_axes(&counts).ok()?;
            let [own, rows, columns] = [0, 1, 2].map(|axis| {
                let start = (axis + starts.len()).checked_sub(3).map_or(0, |k| starts[k] as usize);
                start..start.saturating_add(counts[axis])
            });
            let is_same =
                *rectangle.get_or_insert([rows.clone(), columns.clone()]) == [rows, columns];
            (is_same && own.len() <= MAX_FRAMES - frames.len()).then(|| frames.extend(own))?;
        }
        frames.sort_unstable();
        rectangle.map(|[rows, columns]| Self { frames, rows, columns })
    }

    fn shape(&self) -> [usize; 3] {
        [self.frames.len(), self.rows.len(), self.columns.len()]
    }

    fn fits(&self, [frames, rows, columns]: [usize; 3]) -> bool {
        self.frames.last() < Some(&frames) && self.rows.end <= rows && self.columns.end <= columns
    }
}

impl Tiled {
    /// `None` for any other dataset, and for one that reshapes its sources or grows with them.
    pub(super) fn new(
        node: &Node,
        dataset: &H5Dataset,
        sample: Sample,
        shape: [usize; 3],
        granule: [usize; 2],
    ) -> Result<Option<Self>> {
        let failed = |error| node.error(error);
        if dataset.storage_layout().map_err(failed)? != StorageLayout::Virtual
            || shape[0] > MAX_FRAMES
        {
            return Ok(None);
        }
        let (lengths, mut known) = (dataset.shape().map_err(failed)?, HashMap::new());
        let (mut sources, mut tiles, mut cover) =
            (Vec::new(), Vec::new(), vec![Vec::new(); shape[0]]);
        for mapping in dataset.virtual_mappings().map_err(failed)? {
            let Some(to) = Selected::new(&mapping.virtual_selection, &lengths) else {
                return Ok(None);
            };
            let names = [mapping.source_file_name, mapping.source_dset_name]
                .map(|name| name.replace("%%", "%"));
            if !known.contains_key(&names) {
                known.insert(
                    names.clone(),
                    (sources.len(), find(node, &names)?.shape().unwrap_or_default()),
                );
                sources.push(names.clone());
            }
            let (source, own) = &known[&names];
            let from = match (Selected::new(&mapping.source_selection, own), Stack::three_axes(own))
            {
                // A source that is taken whole may have ended early, which matters only if it is read.
                (Some(from), _)
                    if mapping.source_selection == Selection::All
                        && from.shape()[1..] == to.shape()[1..] =>
                {
                    Selected { frames: (0..to.frames.len()).collect(), ..from }
                }
                (Some(from), Ok(_)) if from.shape() == to.shape() => from,
                _ => return Ok(None),
            };
            if !to.fits(shape) {
                return Ok(None);
            }
            to.frames
                .iter()
                .enumerate()
                .for_each(|(place, &frame)| cover[frame].push([tiles.len(), place]));
            tiles.push(Tile { source: *source, from, to });
        }
        // Opening a source costs more than reading a frame, so each frame had best be read once.
        let granule = if sources.len() > OPEN { [granule[0], shape[1]] } else { granule };
        let (node, open) = (node.clone(), Mutex::default());
        Ok(Some(Self { node, shape, sample, granule, sources, tiles, cover, open }))
    }

    fn source(&self, index: usize) -> Result<Shared<'static>> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let frames = match open.iter().position(|(own, _)| *own == index) {
            Some(place) => open.remove(place).1,
            None => find(&self.node, &self.sources[index])?.stack()?.frames,
        };
        open.push((index, frames.clone()));
        if open.len() > OPEN {
            open.remove(0);
        }
        Ok(frames)
    }

    /// Copies some of a tile's frames to where they lie among these `frames` and `rows`.
    fn place(
        &self,
        tile: &Tile,
        places: Range<usize>,
        [frames, rows]: [&Range<usize>; 2],
        out: &mut [u8],
    ) -> Result<()> {
        let Tile { from, to, .. } = tile;
        let own = rows.start.max(to.rows.start)..rows.end.min(to.rows.end);
        if own.is_empty() {
            return Ok(());
        }
        let (source, size) = (self.source(tile.source)?, self.sample.bytes());
        let (first, top) = (from.frames[places.start], from.rows.start + own.start - to.rows.start);
        let part = Selected {
            frames: vec![first + places.len() - 1],
            rows: top..top + own.len(),
            columns: from.columns.clone(),
        };
        if !part.fits(source.shape()) {
            let (frame, [file, path]) = (to.frames[places.end - 1], &self.sources[tile.source]);
            return Err(self.node.error(format!(
                "frame {frame} was never written: {file}::{path} is smaller than it should be"
            )));
        }
        let (taken, columns) = (first..first + places.len(), source.shape()[2]);
        let mut read = zeros(places.len() * own.len() * columns * size)?;
        match (self.sample, source.sample()) {
            (wanted, stored) if wanted == stored => source.read(taken, part.rows, &mut read)?,
            (Sample::F32, _) => {
                read.copy_from_slice(bytemuck::cast_slice(&source.read_f32(taken, part.rows)?))
            }
            (Sample::U16, _) => {
                (read.as_chunks_mut().0.iter_mut().zip(source.read_f32(taken, part.rows)?))
                    .for_each(|(bytes, value)| *bytes = (value as u16).to_ne_bytes())
            }
        }
        for (index, line) in read.chunks(columns * size).enumerate() {
            let (frame, row) =
                (to.frames[places.start + index / own.len()], own.start + index % own.len());
            let at = ((frame - frames.start) * rows.len() + row - rows.start) * self.shape[2]
                + to.columns.start;
            out[at * size..][..to.columns.len() * size]
                .copy_from_slice(&line[from.columns.start * size..from.columns.end * size]);
        }
        Ok(())
    }
}

fn find(node: &Node, [file, path]: &[String; 2]) -> Result<Node> {
    node.open_beside(file, VDS_PREFIX)?.need(path)
}

impl Frames for Tiled {
    fn shape(&self) -> [usize; 3] {
        self.shape
    }

    fn sample(&self) -> Sample {
        self.sample
    }

    fn granule(&self) -> [usize; 2] {
        self.granule
    }

    fn read(&self, frames: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        if let Some(frame) = frames.clone().find(|&frame| self.cover[frame].is_empty()) {
            return Err(self.node.error(format!("frame {frame} has no virtual source")));
        }
        // What no tile covers is a gap between modules, and these values make it bad pixels.
        match self.sample {
            Sample::U16 => out.fill(0),
            Sample::F32 => out.as_chunks_mut().0.fill(f32::NAN.to_ne_bytes()),
        }
        let mut pieces = self.cover[frames.clone()].concat();
        pieces.sort_unstable();
        let follows = |[tile, a]: &[usize; 2], [other, b]: &[usize; 2]| {
            tile == other
                && self.tiles[*tile].from.frames[*a] + 1 == self.tiles[*tile].from.frames[*b]
        };
        pieces.chunk_by(follows).try_for_each(|run| {
            let [tile, first] = run[0];
            self.place(&self.tiles[tile], first..first + run.len(), [&frames, &rows], out)
        })
    }
}
