use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};

use super::declare::settings;
use super::{Axis, InputKind, InputLayout, forms, names};
use crate::units::AngleUnit;

settings! {
    /// Where a scan is, and whatever its files do not say.
    ///
    /// Each source may be a file, a folder, a pattern such as `p_*.tif`, `FILE::/path` for a
    /// dataset, or `/path` for a dataset in `input`. Rows and columns are the detector's, before
    /// any binning.
    #[derive(Clone, Debug, Default, Serialize)]
    #[non_exhaustive]
    pub struct ScanOptions {
        [
            /// The scan.
            #[serde(serialize_with = "escaped")]
            pub input: PathBuf,
            /// More series of flats, after `flats`. All of them are spread evenly over the scan,
            /// from before it to after it.
            #[serde(skip)]
            pub later_flats: Vec<String>,
            /// More darks, which join `darks`.
            #[serde(skip)]
            pub later_darks: Vec<String>,
            /// Whether the input stands for itself alone, though its files say that it is a part of a stack.
            #[serde(skip)]
            #[doc(hidden)]
            pub is_part: bool,
        ]
        /// The projections: a file, a folder, a pattern, /path in the input, or FILE::/path.
        pub data: Option<String> => Input, Scan, forms::SOURCE, File, OfOneScan;
        /// The flats, or the open beam's level as a number. Given twice, they are those before the scan and those after it.
        pub flats: Option<String> => Input, Scan, forms::SOURCES, File;
        /// The darks.
        pub darks: Option<String> => Input, Scan, forms::SOURCES, File;
        /// A key for each frame: 0 projection, 1 flat, 2 dark, 3 or -1 to skip.
        pub keys: Option<String> => Input, Scan, forms::SOURCE, File;
        /// Which scan to take from a file of several.
        pub entry: Option<String> => Input, Scan, forms::text("NAME");
        /// A dataset, a text or npy file, START:STOP for even steps that leave STOP out, or auto.
        pub angles: Option<String> => Input, Scan, forms::ANGLES, File;
        /// The source and the detector for each projection, in place of angles and distances: a text or npy
        /// file of twelve numbers a line as ASTRA has them, in mm, or RTK's XML.
        pub geometry: Option<String> => Input, Scan, forms::text("FILE"), File;
        /// Make STOP the last angle.
        pub endpoint: bool => Input, Scan, forms::SWITCH;
        /// The angles' unit, whatever their file says.
        pub angle_unit: Option<AngleUnit> => Input, Scan, forms::choice::<AngleUnit>();
        /// What the values are.
        pub input_kind: InputKind => Input, Scan, forms::choice::<InputKind>();
        /// Columns that the sample never covers. Each row of each frame is scaled to make them air.
        pub air_columns: Option<Range<usize>> => Input, Scan, forms::RANGE;
        /// A corner that the sample never covers, where no whole column is clear. Each frame is
        /// scaled to make it air.
        pub air_region: Option<[Range<usize>; 2]> => Input, Scan, forms::REGION;
        /// What each image of the input is, whatever the file says.
        pub layout: Option<InputLayout> => Input, Scan, forms::choice::<InputLayout>();
        /// How the axis lies. A horizontal one makes the pictures' columns the detector's rows, and their rows its columns.
        pub axis: Axis => Input, Scan, forms::choice::<Axis>();
        /// For each projection, how far its picture lies to the right, or to the right and down, in pixels. With none, no frame is moved; with auto, shifts are found in place of the file's.
        pub shifts: Option<String> => Input, Scan, forms::SOURCE, File, OfOneScan, Circle;
        /// Detector columns from A up to, but without, B. The centre still counts from the detector's edge.
        pub columns: Option<Range<usize>> => Input, Scan, forms::RANGE;
        /// Detector rows from A up to, but without, B. In a volume with its own grid, they are its slices.
        pub rows: Option<Range<usize>> => Input, Scan, forms::RANGE, Label("Slices"), Common;
        /// Only the projections among the file's frames A up to B, or every STEPth of those.
        pub projections: Option<(Range<usize>, usize)> => Input, Scan, forms::STEPS;
        /// Leave these frames of the file out, such as 17,40:45.
        pub skip: Vec<Range<usize>> => Input, Scan, forms::NUMBERS;
        /// Average squares of N pixels a side. Other settings still count unbinned pixels.
        pub bin: Option<usize> => Input, Scan, forms::COUNT, Label("Binning");
    }
}

impl ScanOptions {
    /// Reads `input` as its files describe it.
    pub fn new(input: impl Into<PathBuf>) -> Self {
        Self { input: input.into(), ..Self::default() }
    }
}

fn escaped<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&names::escape(path.as_os_str()))
}
