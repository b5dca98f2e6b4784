//! Compressed files. No part has a place until all are known, so the slices wait in a plain file.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

use super::{Feed, Flat, Header, Plain, Sink, Tree, single};
use crate::error::InFile;
use crate::frames::pieces;
use crate::threads::each;
use crate::{Monitor, Result, disk};

/// gzip's level. Higher ones gain little on measured values.
pub(super) const EFFORT: u32 = 2;

pub(super) struct Packed {
    plain: Flat,
    /// That of an HDF5 file. Without one it is NIfTI.
    tree: Option<Tree>,
    path: PathBuf,
    header: Header,
}

impl Packed {
    pub(super) fn open(tree: Option<Tree>, path: &Path, header: &Header) -> Result<Self> {
        // The workspace has a volume for as long as it is not published.
        File::create(path).in_file(path)?;
        let plain = single::plain(Plain::Npy, &path.with_file_name(".plain"), header)?;
        Ok(Self { plain, tree, path: path.into(), header: header.clone() })
    }

    /// Each slice is a gzip member of its own, so that all cores can pack them.
    fn gzip_nifti(
        &self,
        at_once: usize,
        slice: impl Fn(usize) -> Result<Vec<u8>> + Sync,
    ) -> Result<()> {
        let Self { path, header, .. } = self;
        let mut file = File::create(path).in_file(path)?;
        member(&Plain::Nifti.start(header))
            .and_then(|start| file.write_all(&start))
            .in_file(path)?;
        for some in pieces(0..header.shape[0], at_once.max(1)) {
            let pack = |&index: &usize| member(&slice(index)?).in_file(path);
            for packed in each(&Vec::from_iter(some), at_once, pack)? {
                file.write_all(&packed).in_file(path)?;
            }
        }
        Ok(())
    }
}

fn member(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut stream = GzEncoder::new(Vec::new(), Compression::new(EFFORT));
    stream.write_all(bytes)?;
    stream.finish()
}

impl Sink for Packed {
    fn write(&self, index: usize, slice: &mut dyn Feed) -> Result<()> {
        self.plain.write(index, slice)
    }

    fn read(&self, index: usize) -> Result<Vec<u8>> {
        self.plain.read(index)
    }

    fn holds(&self, index: usize) -> bool {
        self.plain.holds(index)
    }

    fn finish(&self, at_once: usize, monitor: &Monitor) -> Result<()> {
        let Self { tree, path, header, .. } = self;
        let slice = |index: usize| {
            monitor.report("compressing", index, header.shape[0]);
            monitor.check().and_then(|()| self.read(index))
        };
        match tree {
            Some(tree) => tree.laid_out(header, |layout| layout.compress(path, at_once, slice))?,
            None => self.gzip_nifti(at_once, slice)?,
        }
        File::options().write(true).open(path).and_then(|file| disk::sync(&file)).in_file(path)
    }
}

/// Reads a gzip file, which is quick only from its start onwards.
pub(super) struct Unpacker {
    path: PathBuf,
    /// With how many bytes it has given.
    stream: Mutex<Option<(MultiGzDecoder<File>, u64)>>,
}

impl Unpacker {
    pub(super) fn new(path: &Path) -> Self {
        Self { path: path.into(), stream: Mutex::default() }
    }

    /// How many bytes it holds, if it is whole.
    pub(super) fn len(&self) -> io::Result<u64> {
        io::copy(&mut MultiGzDecoder::new(File::open(&self.path)?), &mut io::sink())
    }

    /// `len` bytes of what it holds, from `at` on.
    pub(super) fn read(&self, at: u64, len: usize) -> io::Result<Vec<u8>> {
        let mut held = self.stream.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut stream, given) = match held.take().filter(|(_, given)| *given <= at) {
            Some(open) => open,
            None => (MultiGzDecoder::new(File::open(&self.path)?), 0),
        };
        io::copy(&mut (&mut stream).take(at - given), &mut io::sink())?;
        let mut bytes = vec![0; len];
        stream.read_exact(&mut bytes)?;
        *held = Some((stream, at + len as u64));
        Ok(bytes)
    }
}
