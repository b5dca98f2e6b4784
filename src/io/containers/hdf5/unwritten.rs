//! Refuses the parts of a dataset that were never written, which HDF5 gives as its fill value.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use rust_hdf5::{ByteOrder, DatatypeMessage, FillValue, H5Dataset, StorageLayout};

use super::Node;
use crate::frames::{listed, pieces, skipping};
use crate::io::containers::number::Number;
use crate::io::containers::stack::Stack;
use crate::{Error, Result};

/// A message judges at most this many runs of chunks by their two ends, so that it comes quickly.
const MOST_RUNS: usize = 8192;

pub(super) struct Unwritten {
    shape: [usize; 3],
    /// The fill value, as a sample.
    fill: Vec<u8>,
    /// What is written together. Without chunks it is taken to be a row.
    block: [usize; 3],
    /// The chunks that hold the fill value by chance, if there are chunks.
    written: Option<Mutex<HashSet<[usize; 3]>>>,
}

impl Unwritten {
    /// `None` if nothing would show: without chunks, a row of zeros may be data.
    pub(super) fn new(dataset: &H5Dataset, number: Number, shape: [usize; 3]) -> Option<Self> {
        let mut fill = vec![0; number.sample().bytes()];
        if let Ok(FillValue::UserDefined(stored)) = dataset.fill_value() {
            let is_big = matches!(
                dataset.datatype(),
                Ok(DatatypeMessage::FixedPoint { byte_order: ByteOrder::BigEndian, .. }
                    | DatatypeMessage::FloatingPoint { byte_order: ByteOrder::BigEndian, .. })
            );
            Number::new(number.class, number.bytes, is_big)?.convert(
                &stored,
                number.sample(),
                &mut fill,
            );
        }
        let (block, written) = match dataset.storage_layout().ok()? {
            StorageLayout::Chunked => {
                (Stack::three_axes(&dataset.chunk_dims()?).ok()?, Some(Mutex::default()))
            }
            StorageLayout::Contiguous if shape[2] >= 8 && fill.iter().any(|&byte| byte != 0) => {
                ([1, 1, shape[2]], None)
            }
            _ => return None,
        };
        (!block.contains(&0)).then_some(Self { shape, fill, block, written })
    }

    /// Looks at one line of each block in what was read.
    pub(super) fn check(
        &self,
        node: &Node,
        dataset: &H5Dataset,
        [frames, rows]: [Range<usize>; 2],
        read: &[u8],
    ) -> Result<()> {
        let (size, columns) = (self.fill.len(), self.shape[2]);
        let firsts = |range: &Range<usize>, len: usize| {
            let start = range.start;
            (start / len..range.end.div_ceil(len)).map(move |block| start.max(block * len))
        };
        for frame in firsts(&frames, self.block[0]) {
            for row in firsts(&rows, self.block[1]) {
                let at = ((frame - frames.start) * rows.len() + row - rows.start) * columns * size;
                let parts = read[at..][..columns * size].chunks(self.block[2].saturating_mul(size));
                for (across, part) in parts.enumerate() {
                    let block = [frame / self.block[0], row / self.block[1], across];
                    if part.chunks(size).all(|sample| sample == self.fill)
                        && !self.is_written(node, dataset, block)
                    {
                        return Err(self.refusal(
                            node,
                            dataset,
                            [frame, row, across * self.block[2]],
                        ));
                    }
                }
            }
        }
        Ok(())
    }

    fn is_written(&self, node: &Node, dataset: &H5Dataset, block: [usize; 3]) -> bool {
        let (Some(written), Ok(axes)) = (&self.written, dataset.ndims()) else { return false };
        let mut written = written.lock().unwrap_or_else(PoisonError::into_inner);
        written.contains(&block)
            || node.opened.has_chunk(dataset, &block.map(|index| index as u64)[3 - axes..])
                && written.insert(block)
    }

    /// Names every frame that lacks the same pixel.
    fn refusal(&self, node: &Node, dataset: &H5Dataset, [frame, row, column]: [usize; 3]) -> Error {
        let [count, height, columns] = self.shape;
        if count == 1 {
            return node.error(format!("its row {row} was never written"));
        }
        let line = |frame: usize| {
            let len = self.block[2].min(columns - column);
            let values =
                node.values(&[frame, row, column].map(|at| at as u64), &[1, 1, len as u64]);
            values.map(|values| Vec::from_iter(values.into_iter().map(f64::to_bits))).ok()
        };
        let lacks = |&block: &usize| {
            !self.is_written(node, dataset, [block, row / self.block[1], column / self.block[2]])
        };
        let blocks = count.div_ceil(self.block[0]);
        let among = |run: Range<usize>| match [run.start, run.end - 1].map(|end| lacks(&end)) {
            [true, true] => Vec::from_iter(run),
            [false, false] if !run.contains(&(frame / self.block[0])) => Vec::new(),
            _ => run.filter(lacks).collect(),
        };
        let absent: HashSet<_> =
            pieces(0..blocks, blocks.div_ceil(MOST_RUNS)).flat_map(among).collect();
        // A chunk is there once its first frame is, so the scan may have stopped inside one.
        let fill = line(frame);
        let is_unwritten = |&frame: &usize| match frame / self.block[0] {
            block if self.written.is_some() && absent.contains(&block) => true,
            block => {
                (absent.contains(&(block + 1)) || absent.contains(&block)) && line(frame) == fill
            }
        };
        let frames: Vec<_> = (0..count).filter(is_unwritten).collect();
        let part = if self.block[1] < height && self.written.is_some()
            || row > 0 && frames.len() == count
        {
            format!(", from row {row} at least")
        } else {
            String::new()
        };
        node.error(format!(
            "frames {} were never written{part}; if the scan was aborted, {} leaves projections out",
            listed(&frames),
            skipping(&frames)
        ))
    }
}
