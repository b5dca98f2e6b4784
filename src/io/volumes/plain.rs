//! The formats that are a short header and then the slices as they are: npy, NIfTI-1, NRRD and
//! MetaImage. A VGI's header has a file of its own.

use super::{Header, SOFTWARE, Scale};

/// NIfTI-1 counts a side in a signed 16-bit number.
pub(super) const MOST_NIFTI: usize = i16::MAX as usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Plain {
    Npy,
    Nifti,
    Nrrd,
    Mha,
    Vgi,
}

impl Plain {
    /// All that comes before the slices in their file.
    pub(super) fn start(self, header: &Header) -> Vec<u8> {
        match self {
            Self::Npy => npy(header),
            Self::Nifti => nifti(header),
            Self::Nrrd => nrrd(header).into(),
            Self::Mha => mha(header).into(),
            Self::Vgi => Vec::new(),
        }
    }
}

fn npy(header: &Header) -> Vec<u8> {
    let kind = ["<f4", "<u2", "|u1"][header.dtype as usize];
    let [slices, height, width] = header.shape;
    let text = format!(
        "{{'descr': '{kind}', 'fortran_order': False, 'shape': ({slices}, {height}, {width}), }}"
    );
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{text:117}\n").as_bytes()].concat()
}

/// The offsets are those of nifti1.h. It counts towards the right and the front, and so against
/// columns and rows.
fn nifti(header: &Header) -> Vec<u8> {
    const LEN: usize = 352;
    const IN_MILLIMETRES: u8 = 2;
    const SCANNER_SPACE: i16 = 1;
    let shorts = |values: &[i16]| bytemuck::cast_slice(values).to_vec();
    let reals =
        |values: &[f64]| values.iter().flat_map(|&value| (value as f32).to_le_bytes()).collect();
    let [slices, height, width] = header.shape.map(|len| len as i16);
    let side = header.millimetres();
    let top = header.height_of(0);
    let Scale { zero, step } = header.scale().unwrap_or(Scale { zero: 0.0, step: 1.0 });
    let fields: [(usize, Vec<u8>); _] = [
        (0, 348u32.to_le_bytes().into()),
        (40, shorts(&[3, width, height, slices, 1, 1, 1, 1])),
        (70, shorts(&[[16, 512, 2][header.dtype as usize], 8 * header.dtype.bytes() as i16])),
        // The first number mirrors z, after which the quaternion's half turn about z is all that is left.
        (76, reals(&[-1.0, side, side, side])),
        (108, reals(&[LEN as f64, step, zero])),
        (123, vec![if header.voxel.is_some() { IN_MILLIMETRES } else { 0 }]),
        (148, SOFTWARE.into()),
        (252, shorts(&[SCANNER_SPACE; 2])),
        (256, reals(&[0.0, 0.0, 1.0, 0.0, 0.0, top])),
        (280, reals(&[-side, 0.0, 0.0, 0.0, 0.0, -side, 0.0, 0.0, 0.0, 0.0, -side, top])),
        (344, b"n+1".into()),
    ];
    let mut bytes = vec![0; LEN];
    for (at, field) in fields {
        bytes[at..][..field.len()].copy_from_slice(&field);
    }
    bytes
}

fn nrrd(header: &Header) -> String {
    let kind = ["float", "uint16", "uint8"][header.dtype as usize];
    let [slices, height, width] = header.shape;
    let side = header.millimetres();
    let units = if header.voxel.is_some() { "space units: \"mm\" \"mm\" \"mm\"\n" } else { "" };
    // Teem takes the old ends for the outer edges of the first and the last level.
    let ends = header.scale().map(|Scale { zero, step }| {
        format!("old min: {}\nold max: {}\n", zero - 0.5 * step, zero + (header.top() + 0.5) * step)
    });
    aligned(
        &format!(
            "NRRD0004\n\
             type: {kind}\n\
             dimension: 3\n\
             space: left-posterior-superior\n\
             sizes: {width} {height} {slices}\n\
             space directions: ({side},0,0) (0,{side},0) (0,0,-{side})\n\
             space origin: (0,0,{})\n\
             {units}\
             kinds: domain domain domain\n\
             endian: little\n\
             encoding: raw\n\
             {}\
             # {SOFTWARE}",
            header.height_of(0),
            ends.unwrap_or_default()
        ),
        "\n\n",
    )
}

fn mha(header: &Header) -> String {
    let kind = ["MET_FLOAT", "MET_USHORT", "MET_UCHAR"][header.dtype as usize];
    let [slices, height, width] = header.shape;
    let side = header.millimetres();
    let scale = header.scale().map(|Scale { zero, step }| {
        format!(
            "ElementToIntensityFunctionSlope = {step}\nElementToIntensityFunctionOffset = {zero}\n"
        )
    });
    aligned(
        &format!(
            "ObjectType = Image\n\
             NDims = 3\n\
             BinaryData = True\n\
             BinaryDataByteOrderMSB = False\n\
             CompressedData = False\n\
             TransformMatrix = 1 0 0 0 1 0 0 0 -1\n\
             Offset = 0 0 {}\n\
             ElementSpacing = {side} {side} {side}\n\
             DimSize = {width} {height} {slices}\n\
             ElementType = {kind}\n\
             {}\
             Comment = {SOFTWARE}",
            header.height_of(0),
            scale.unwrap_or_default()
        ),
        "\nElementDataFile = LOCAL\n",
    )
}

/// With spaces between the two parts, so that a reader can map the slices.
fn aligned(text: &str, end: &str) -> String {
    let width = (text.len() + end.len()).next_multiple_of(64) - end.len();
    format!("{text:width$}{end}")
}

/// The text that tells VGStudio what a `.vol` file holds.
pub(super) fn vgi(header: &Header) -> String {
    let [slices, height, width] = header.shape;
    let side = header.millimetres();
    let is_float = header.dtype.bytes() == 4;
    let range = if is_float { String::new() } else { format!("Datarange = 0 {}\n", header.top()) };
    let form = format!(
        "Size = {width} {height} {slices}\nDatatype = {}\n{range}BitsPerElement = {}",
        if is_float { "float" } else { "unsigned integer" },
        8 * header.dtype.bytes()
    );
    format!(
        "{{volume1}}\n\
         [representation]\n\
         {}\n\
         [file1]\n\
         SkipHeader = 0\n\
         FileFormat = raw\n\
         Name = {}\n\
         {form}\n\
         {{volumeprimitive1}}\n\
         [geometry]\n\
         resolution = {side} {side} {side}\n\
         unit = mm\n\
         [volume]\n\
         volume = volume1\n",
        form.to_lowercase(),
        header.name
    )
}
