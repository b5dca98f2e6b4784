//! The description that ImageJ puts in a TIFF file.

use super::number::Scaling;

fn value<'a>(description: &'a str, key: &str) -> Option<&'a str> {
    let value = description.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
    Some(value?.trim_matches(['\0', ' ', '\r']))
}

/// What the stored levels stand for. It is how ImageJ keeps signed values.
pub(super) fn calibration(description: &str) -> Result<Option<Scaling>, String> {
    const STRAIGHT_LINE: &str = "0";
    const NONE: &str = "20";
    let number =
        |key| value(description, key)?.parse().ok().filter(|number: &f64| number.is_finite());
    match (
        value(description, "cf").filter(|_| description.starts_with("ImageJ=")),
        number("c0"),
        number("c1"),
    ) {
        (None | Some(NONE), ..) => Ok(None),
        (Some(STRAIGHT_LINE), Some(zero), Some(scale)) => {
            Ok(Some(Scaling { scale, zero, blank: None }))
        }
        _ => {
            Err("its ImageJ calibration is no straight line; save it from ImageJ with 32 bits"
                .into())
        }
    }
}

/// The number of images that an ImageJ description declares, or `None` for any other text.
pub(super) fn images(description: &str) -> Result<Option<usize>, String> {
    if !description.starts_with("ImageJ=") {
        return Ok(None);
    }
    let count = |key: &str| {
        let parsed = value(description, key).map_or(Some(1), |value| value.parse().ok());
        parsed
            .filter(|&count: &usize| count > 0)
            .ok_or(format!("its ImageJ header has no count after {key}="))
    };
    let (images, channels) = (count("images")?, count("channels")?);
    // tifffile labels a plain stack's only axis as channels.
    if channels > 1 && channels != images {
        return Err(format!("it is an ImageJ hyperstack of {channels} channels; save one channel"));
    }
    if let (slices @ 2.., times @ 2..) = (count("slices")?, count("frames")?) {
        return Err(format!(
            "it is an ImageJ hyperstack of {times} times and {slices} z slices, but a scan has one such axis; save one time"
        ));
    }
    Ok(Some(images))
}

/// The description of a stack whose voxels are `spacing` micrometres deep, and whose level `k` stands
/// for `line[0] + k · line[1]`.
pub(in crate::io) fn describe(
    images: usize,
    spacing: Option<f64>,
    line: Option<[f64; 2]>,
) -> String {
    let stack =
        if images > 1 { format!("images={images}\nslices={images}\n") } else { String::new() };
    let scale = spacing.map(|spacing| format!("unit=micron\nspacing={spacing}\n"));
    let line = line.map(|[zero, step]| format!("cf=0\nc0={zero}\nc1={step}\nvunit=value\n"));
    format!("ImageJ=1.54f\n{stack}{}{}", scale.unwrap_or_default(), line.unwrap_or_default())
}
