//! The description that ImageJ puts in a TIFF file.

/// The number of images that an ImageJ description declares, or `None` for any other text.
pub(super) fn images(description: &str) -> Result<Option<usize>, String> {
    if !description.starts_with("ImageJ=") {
        return Ok(None);
    }
    let count = |key: &str| {
        let value = description.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
        let parsed =
            value.map_or(Some(1), |value| value.trim_matches(['\0', ' ', '\r']).parse().ok());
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

/// The description of a stack whose voxels are `spacing` micrometres deep.
pub(in crate::io) fn describe(images: usize, spacing: Option<f64>) -> String {
    let stack =
        if images > 1 { format!("images={images}\nslices={images}\n") } else { String::new() };
    let scale = spacing.map(|spacing| format!("unit=micron\nspacing={spacing}\n"));
    format!("ImageJ=1.54f\n{stack}{}", scale.unwrap_or_default())
}
