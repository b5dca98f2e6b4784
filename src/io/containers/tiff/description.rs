//! What a TIFF file's description says of its images, as ImageJ, OME and tifffile write it.

use serde_json::Value;

use crate::io::containers::imagej;

/// The number of images of `[rows, columns]` that a description declares, if it declares any.
/// Images along more than one axis are refused, since they would be taken for more angles.
pub fn images(description: &str, image: [usize; 2]) -> Result<Option<usize>, String> {
    if let Some(count) = imagej::images(description)? {
        return Ok(Some(count));
    }
    if description.contains("<OME") {
        // They may be shared out among many files, so the count is not this file's.
        return single_axis(&ome_axes(description)).map(|_| None);
    }
    shaped_axes(description, image).map(|axes| single_axis(&axes)).transpose()
}

fn single_axis(axes: &[(char, usize)]) -> Result<usize, String> {
    let name = |&(letter, len): &(char, usize)| match letter.to_ascii_uppercase() {
        'C' => format!("{len} channels"),
        'T' => format!("{len} times"),
        'Z' => format!("{len} z slices"),
        'R' => format!("{len} series"),
        _ => format!("an axis of {len}"),
    };
    match Vec::from_iter(axes.iter().filter(|(_, len)| *len > 1))[..] {
        [] => Ok(1),
        [&(_, len)] => Ok(len),
        ref several => Err(format!(
            "it has {}, but a scan has only one axis besides rows and columns; save one part of it",
            several.iter().copied().map(name).collect::<Vec<_>>().join(" and ")
        )),
    }
}

fn ome_axes(xml: &str) -> [(char, usize); 4] {
    let size = |letter: char| {
        let (_, rest) = xml.split_once(&format!("Size{letter}="))?;
        rest.split(['"', '\'']).nth(1)?.parse().ok()
    };
    let [channels, times, slices] = ['C', 'T', 'Z'].map(|axis| (axis, size(axis).unwrap_or(1)));
    [channels, times, slices, ('R', xml.matches(" SizeX=").count())]
}

/// The axes before the rows in tifffile's `{"shape": [200, 8, 128], "axes": "ZYX"}`.
fn shaped_axes(json: &str, image: [usize; 2]) -> Option<Vec<(char, usize)>> {
    let fields: Value = serde_json::from_str(json.trim_end_matches('\0')).ok()?;
    let shape: Vec<usize> = serde_json::from_value(fields.get("shape")?.clone()).ok()?;
    let letters = fields["axes"].as_str().unwrap_or_default().chars().chain(std::iter::repeat('?'));
    let mut axes: Vec<_> = letters.zip(shape).filter(|(_, len)| *len != 1).collect();
    // A description that was copied from another image does not end in this one's shape.
    let mut own = image.into_iter().rev().filter(|&len| len != 1);
    own.all(|len| axes.pop().is_some_and(|(_, last)| last == len)).then_some(axes)
}
