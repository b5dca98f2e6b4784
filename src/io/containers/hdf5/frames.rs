//! A dataset as frames.

use std::ops::Range;
use std::sync::Arc;

use rust_hdf5::H5Dataset;

use super::Node;
use super::tiled::Tiled;
use super::unwritten::Unwritten;
use crate::Result;
use crate::frames::{Frames, Sample, Shared};
use crate::io::containers::number::Number;
use crate::io::containers::stack::Stack;
use crate::memory::zeros;

struct Dataset {
    node: Node,
    dataset: H5Dataset,
    number: Number,
    axes: usize,
    shape: [usize; 3],
    granule: [usize; 2],
    unwritten: Option<Unwritten>,
}

impl Node {
    pub(in crate::io) fn stack(&self) -> Result<Stack> {
        let dataset = self.dataset()?;
        let (number, lengths) =
            (self.number(&dataset)?, dataset.shape().map_err(|error| self.error(error))?);
        let shape = Stack::three_axes(&lengths).map_err(|error| self.error(error))?;
        if shape.contains(&0) {
            return Err(self.error(format!("it is empty: its shape is {lengths:?}")));
        }
        let mut files = Vec::new();
        let granule = self.sources(&dataset, &mut files, 0)?;
        let granule = [0, 1].map(|axis| granule[axis].clamp(1, shape[axis]));
        let frames: Shared<'static> =
            match Tiled::new(self, &dataset, number.sample(), shape, granule)? {
                Some(tiled) => Arc::new(tiled),
                None => {
                    let (axes, unwritten) =
                        (lengths.len(), Unwritten::new(&dataset, number, shape));
                    Arc::new(Dataset {
                        node: self.clone(),
                        dataset,
                        number,
                        axes,
                        shape,
                        granule,
                        unwritten,
                    })
                }
            };
        Ok(Stack {
            frames,
            number,
            is_flat: lengths.len() < 3,
            order: self.attribute("axes").and_then(|axes| order(&axes)),
            name: self.to_string(),
            format: "HDF5",
            files,
            doubt: None,
            times: None,
            orientation: Default::default(),
        })
    }
}

/// Where angles, rows and columns are in a Data Exchange `axes`, such as "y:theta:x".
fn order(axes: &str) -> Option<[usize; 3]> {
    let names: Vec<_> = axes.split([':', ',']).map(|name| name.trim().to_lowercase()).collect();
    let location = |test: &dyn Fn(&str) -> bool| {
        names.iter().position(|name| test(name)).filter(|_| names.len() == 3)
    };
    Some([
        location(&|name| name.starts_with("theta"))?,
        location(&|name| name == "y")?,
        location(&|name| name == "x")?,
    ])
}

impl Dataset {
    fn read_box(&self, frames: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let starts = &[frames.start as u64, rows.start as u64, 0][3 - self.axes..];
        let counts =
            &[frames.len(), rows.len(), self.shape[2]].map(|len| len as u64)[3 - self.axes..];
        let read = |out: &mut [u8]| {
            self.node.opened.read(&self.dataset, [starts, counts], out).map_err(|error| {
                self.node.error(format!("frame {} cannot be read: {error}", frames.start))
            })
        };
        if self.number.is(self.sample()) {
            return read(out);
        }
        let mut raw = zeros(out.len() / self.sample().bytes() * self.number.bytes)?;
        read(&mut raw)?;
        self.number.convert(&raw, self.sample(), out);
        Ok(())
    }
}

impl Frames for Dataset {
    fn shape(&self) -> [usize; 3] {
        self.shape
    }

    fn sample(&self) -> Sample {
        self.number.sample()
    }

    fn granule(&self) -> [usize; 2] {
        self.granule
    }

    fn read(&self, frames: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        // The library holds every chunk of a read in memory at once.
        let step = if self.granule == [1, 1] { self.shape[0] } else { self.granule[0] };
        let (bytes, mut first) = (out.len() / frames.len(), frames.start);
        while first < frames.end {
            let end = frames.end.min((first / step + 1) * step);
            let part = &mut out[(first - frames.start) * bytes..(end - frames.start) * bytes];
            self.read_box(first..end, rows.clone(), part)?;
            first = end;
        }
        let check =
            |unwritten: &Unwritten| unwritten.check(&self.node, &self.dataset, [frames, rows], out);
        self.unwritten.as_ref().map_or(Ok(()), check)
    }
}
