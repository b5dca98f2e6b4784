//! Reads NumPy's array files.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;
use std::sync::Arc;

use super::limits::{MAX_FRAMES, MAX_HEADER};
use super::number::{Class, Number};
use super::pages::{Images, Pages, Storage};
use super::stack::Stack;
use super::views::permuted;
use crate::disk;
use crate::error::InFile;
use crate::{Error, Result};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

/// The array as stored, how many axes it has, and whether they are stored in reverse.
fn run(path: &Path) -> Result<(Images, usize, bool)> {
    let mut file = File::open(path).in_file(path)?;
    let mut start = [0; 12];
    file.read_exact(&mut start)
        .and_then(|()| file.rewind())
        .map_err(|_| Error::file(path, "it is truncated"))?;
    // The parser allocates whatever length is claimed.
    if start[6] > 1
        && u64::from(bytemuck::pod_read_unaligned::<u32>(&start[8..]).to_le()) > MAX_HEADER
    {
        return Err(Error::file(path, "its header is longer than 1 MiB"));
    }
    let header = NpyHeader::from_reader(&mut file)
        .map_err(|error| format!("its npy header cannot be read: {error}"))
        .in_file(path)?;
    let number = match header.dtype() {
        DType::Plain(kind) => {
            let classes = [
                (TypeChar::Uint, Class::Unsigned),
                (TypeChar::Int, Class::Signed),
                (TypeChar::Float, Class::Float),
            ];
            let class = classes.into_iter().find(|(letter, _)| *letter == kind.type_char());
            class.and_then(|(_, class)| {
                Number::new(class, kind.size_field() as usize, kind.endianness() == Endianness::Big)
            })
        }
        _ => None,
    };
    let number = number.ok_or_else(|| {
        Error::file(path, format!("its type, {}, is not a real number", header.dtype().descr()))
    })?;
    let (mut lengths, reversed) = (header.shape().to_vec(), header.order() == Order::Fortran);
    if reversed {
        lengths.reverse();
    }
    let shape = Stack::three_axes(&lengths).in_file(path)?;
    let (offset, len) =
        (file.stream_position().in_file(path)?, file.metadata().in_file(path)?.len());
    Ok((Images::plain(path, len, offset, shape, number)?, lengths.len(), reversed))
}

pub(in crate::io) fn open(path: &Path) -> Result<Stack> {
    let (run, axes, reversed) = run(path)?;
    let number = run.number;
    let order = match (reversed, axes) {
        (true, 3) => [2, 1, 0],
        (true, 2) => [0, 2, 1],
        _ => [0, 1, 2],
    };
    let frames = permuted(Arc::new(Pages::new(vec![run])?), order);
    Ok(Stack {
        frames,
        number,
        is_flat: axes < 3,
        order: None,
        name: path.display().to_string(),
        format: "npy",
        files: vec![path.into()],
        doubt: None,
        times: None,
        orientation: Default::default(),
    })
}

/// A list of numbers.
pub(in crate::io) fn numbers(path: &Path) -> Result<Vec<f64>> {
    let (Images { shape, number, storage, .. }, ..) = run(path)?;
    let count: usize = shape.iter().product();
    let (Storage::Plain(offset), true) = (storage, shape.contains(&count) && count <= MAX_FRAMES)
    else {
        return Err(Error::file(
            path,
            format!("its shape, {shape:?}, is not a list of at most {MAX_FRAMES} numbers"),
        ));
    };
    let mut raw = vec![0; count * number.bytes];
    File::open(path).and_then(|file| disk::read_at(&file, offset, &mut raw)).in_file(path)?;
    Ok(number.to_f64(&raw))
}

/// Views of twelve numbers, as (views, 12) or (views, 4, 3).
pub(in crate::io) fn views(path: &Path) -> Result<Vec<[f64; 12]>> {
    let (Images { shape, number, storage, .. }, axes, reversed) = run(path)?;
    let mut sides = shape[3 - axes.min(3)..].to_vec();
    if reversed {
        sides.reverse();
    }
    let (Storage::Plain(offset), [count @ 1..=MAX_FRAMES, 12] | [count @ 1..=MAX_FRAMES, 4, 3]) =
        (storage, &sides[..])
    else {
        return Err(Error::file(path, format!("its shape, {sides:?}, is not (views, 12)")));
    };
    let mut raw = vec![0; 12 * count * number.bytes];
    File::open(path).and_then(|file| disk::read_at(&file, offset, &mut raw)).in_file(path)?;
    let values = number.to_f64(&raw);
    let place = |view: usize, k: usize| match (reversed, axes) {
        (false, _) => 12 * view + k,
        (true, 2) => k * count + view,
        (true, _) => (k % 3 * 4 + k / 3) * count + view,
    };
    Ok((0..*count).map(|view| std::array::from_fn(|k| values[place(view, k)])).collect())
}
