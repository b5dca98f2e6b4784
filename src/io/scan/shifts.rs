//! One shift for each projection, where the files or the options give any, and a helix's heights.

use std::f64::consts::TAU;

use backray_math::{Angles, MAX_WIDTH, unwrapped};

use super::keys::Keyed;
use crate::io::scanners::{Found, Motion};
use crate::settings::ScanOptions;
use crate::{Error, Result};

/// The motions that move a chosen projection, each with one value for every projection of the file.
pub(super) fn motions(
    found: &mut Found,
    options: &ScanOptions,
    frames: usize,
    Keyed { projections, chosen, .. }: &Keyed,
) -> Result<Vec<Motion>> {
    let mut motions = std::mem::take(&mut found.motions);
    let remedy = if options.shifts.is_none() { "; `shifts=none` does without them" } else { "" };
    for Motion { name, pixels, .. } in &mut motions {
        *pixels = match pixels.len() {
            len if len == frames => projections.iter().map(|&frame| pixels[frame]).collect(),
            len if len == projections.len() => pixels.clone(),
            len if len == chosen.len() => {
                let mut all = vec![0.0; projections.len()];
                chosen.iter().zip(&*pixels).for_each(|(&place, &shift)| all[place] = shift);
                all
            }
            len => {
                let count = projections.len();
                return Err(Error::Shape(format!(
                    "{name} has {len} shifts for {count} projections{remedy}"
                )));
            }
        };
        if !chosen.iter().all(|&place| pixels[place].abs() <= MAX_WIDTH as f64) {
            return Err(Error::Data(format!(
                "{name}: a shift must be a number of at most {MAX_WIDTH} pixels{remedy}"
            )));
        }
    }
    motions.retain(|motion| chosen.iter().any(|&place| motion.pixels[place] != 0.0));
    if !motions.is_empty() {
        let mut names = Vec::from_iter(motions.iter().map(|motion| &*motion.name));
        names.dedup();
        found.info.geometry.origins.insert("shifts".into(), names.join(" and "));
    }
    Ok(motions)
}

/// A helix's height at every projection of the file, if that states it. Its pitch is noted too.
pub(super) fn climb(
    found: &mut Found,
    angles: Option<&Angles>,
    frames: usize,
    Keyed { projections, chosen, .. }: &Keyed,
) -> Result<Option<Vec<f64>>> {
    let Some((heights, name)) = found.climb.take() else { return Ok(None) };
    let heights = match heights.len() {
        len if len == projections.len() => heights,
        len if len == frames => projections.iter().map(|&frame| heights[frame]).collect(),
        len => {
            return Err(Error::Shape(format!(
                "{name} has {len} heights for {} projections",
                projections.len()
            )));
        }
    };
    let turns = angles.map_or(vec![0.0, TAU], |angles| unwrapped(angles.radians()));
    let rise = heights[chosen[chosen.len() - 1]] - heights[chosen[0]];
    found.info.geometry.pitch = Some(TAU * rise / (turns[turns.len() - 1] - turns[0]));
    found.info.geometry.origins.insert("pitch".into(), name);
    Ok(Some(heights))
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::path::Path;

    use tiff::encoder::{TiffEncoder, colortype::Gray16};

    use crate::io::Scan;
    use crate::settings::ScanOptions;

    fn txrm(path: &Path, x: [f32; 4], y: [f32; 4]) {
        let mut file = cfb::create(path).unwrap();
        let mut put = |name: &str, bytes: &[u8]| {
            file.create_storage_all(Path::new(name).parent().unwrap()).unwrap();
            file.create_stream(name).unwrap().write_all(bytes).unwrap();
        };
        let wholes = [
            ("NoOfImages", 3u32),
            ("ImageWidth", 2),
            ("ImageHeight", 1),
            ("DataType", 5),
            ("XrayGeometry", 2),
        ];
        for (name, value) in wholes {
            put(&format!("ImageInfo/{name}"), &value.to_le_bytes());
        }
        let reals = [
            ("ImageInfo/PixelSize", [1.0; 4]),
            ("ImageInfo/Angles", [0.0, 60.0, 120.0, 0.0]),
            ("Alignment/X-Shifts", x),
            ("Alignment/Y-Shifts", y),
        ];
        for (name, values) in reals {
            put(name, values.map(f32::to_le_bytes).as_flattened());
        }
        (1..=3).for_each(|n| put(&format!("ImageData1/Image{n}"), &[1, 0, 2, 0]));
        file.flush().unwrap();
    }

    #[test]
    fn zeiss_moves_are_negated_and_follow_the_kept_frames() {
        let folder = tempfile::tempdir().unwrap();
        let (path, keys) = (folder.path().join("a.txrm"), folder.path().join("keys.txt"));
        txrm(&path, [1.5, 7.0, -2.0, 9.0], [0.0, 8.0, 0.25, 9.0]);
        std::fs::write(&keys, "0 3 0").unwrap();
        let options =
            ScanOptions { keys: keys.to_str().map(Into::into), ..ScanOptions::new(&path) };
        assert_eq!(Scan::open(&options).unwrap().shifts(), Some(vec![[-1.5, 0.0], [2.0, -0.25]]));

        txrm(&path, [0.0, 7.0, 0.0, 9.0], [0.0; 4]);
        let scan = Scan::open(&options).unwrap();
        assert!(scan.shifts().is_none() && !scan.info.geometry.origins.contains_key("shifts"));
    }

    #[test]
    fn bruker_moves_count_unbinned_pixels_and_their_file_is_watched() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let log = "[Acquisition]\nFilename Prefix=a\nNumber of Files=2\nCamera binning=2x2\n\
            Object to Source (mm)=50\nCamera to Source (mm)=200\nImage Pixel Size (um)=5\nRotation Step (deg)=90";
        std::fs::write(path("a.log"), log).unwrap();
        std::fs::write(path("a_TS.csv"), "Drift\n\nSlice, X, Y\n0, 1, -3\n1, 0.5, 0\n").unwrap();
        for name in ["a0000.tif", "a0001.tif"] {
            let mut image = TiffEncoder::new(std::fs::File::create(path(name)).unwrap()).unwrap();
            image.write_image::<Gray16>(2, 1, &[1, 2]).unwrap();
        }
        let scan = Scan::open(&ScanOptions::new(folder.path())).unwrap();
        assert_eq!(scan.shifts(), Some(vec![[-0.5, 1.5], [-0.25, 0.0]]));
        assert_eq!(scan.files, ["a.log", "a0000.tif", "a0001.tif", "a_TS.csv"].map(path));
    }
}
