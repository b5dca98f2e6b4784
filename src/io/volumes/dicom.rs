//! A slice as a DICOM CT image of 16 bits.

use std::error::Error;

use dicom_core::{DataElement, PrimitiveValue, VR};
use dicom_dictionary_std::{tags, uids};
use dicom_object::{FileMetaTableBuilder, InMemDicomObject};

use super::{Header, Scale};
use crate::hash;

/// A side is counted in 16 bits, and the pixels' bytes in 32.
pub(super) const MOST_SIDE: usize = 46_340;

/// What all of a volume's identifiers start with. It follows from the record, so that shards and a
/// resumed run agree on it.
pub(super) fn root(header: &Header) -> String {
    let text = header.record_text();
    format!("2.25.{}{}", hash::number(text.bytes()), hash::number(text.bytes().rev()) >> 8)
}

/// All that comes before the pixels.
pub(super) fn start(header: &Header, root: &str, index: usize) -> Result<Vec<u8>, Box<dyn Error>> {
    // A decimal string has at most 16 characters.
    let decimals = |values: &[f64]| {
        Vec::from_iter(values.iter().map(|value| format!("{value:.8e}"))).join("\\")
    };
    let side = header.millimetres();
    let height = header.height_of(index);
    let number = header.first + index + 1;
    let Scale { zero, step } = header.scale().unwrap_or(Scale { zero: 0.0, step: 1.0 });
    let instance = format!("{root}.4.{number}");
    let name = header
        .name
        .replace(|letter: char| !letter.is_ascii_alphanumeric() && !" .-_".contains(letter), "_");
    let name = String::from_iter(name.chars().take(64));
    let texts = [
        (tags::IMAGE_TYPE, VR::CS, r"ORIGINAL\PRIMARY\AXIAL".into()),
        (tags::SOP_CLASS_UID, VR::UI, uids::CT_IMAGE_STORAGE.into()),
        (tags::SOP_INSTANCE_UID, VR::UI, instance),
        (tags::MODALITY, VR::CS, "CT".into()),
        (tags::PATIENT_NAME, VR::PN, name.clone()),
        (tags::PATIENT_ID, VR::LO, name),
        (tags::SLICE_THICKNESS, VR::DS, decimals(&[side])),
        (
            tags::SOFTWARE_VERSIONS,
            VR::LO,
            header.record.iter().map(|record| &*record.software).collect(),
        ),
        (tags::STUDY_INSTANCE_UID, VR::UI, format!("{root}.1")),
        (tags::SERIES_INSTANCE_UID, VR::UI, format!("{root}.2")),
        (tags::FRAME_OF_REFERENCE_UID, VR::UI, format!("{root}.3")),
        (tags::SERIES_NUMBER, VR::IS, "1".into()),
        (tags::INSTANCE_NUMBER, VR::IS, number.to_string()),
        (tags::IMAGE_POSITION_PATIENT, VR::DS, decimals(&[0.0, 0.0, height])),
        (tags::IMAGE_ORIENTATION_PATIENT, VR::DS, r"1\0\0\0\1\0".into()),
        (tags::PHOTOMETRIC_INTERPRETATION, VR::CS, "MONOCHROME2".into()),
        (tags::PIXEL_SPACING, VR::DS, decimals(&[side; 2])),
        (tags::WINDOW_CENTER, VR::DS, decimals(&[zero + step * header.top() / 2.0])),
        (tags::WINDOW_WIDTH, VR::DS, decimals(&[step * header.top()])),
        (tags::VOILUT_FUNCTION, VR::CS, "LINEAR_EXACT".into()),
        (tags::RESCALE_INTERCEPT, VR::DS, decimals(&[zero])),
        (tags::RESCALE_SLOPE, VR::DS, decimals(&[step])),
        (tags::RESCALE_TYPE, VR::LO, "US".into()),
    ];
    let counts = [
        (tags::SAMPLES_PER_PIXEL, 1),
        (tags::ROWS, header.shape[1] as u16),
        (tags::COLUMNS, header.shape[2] as u16),
        (tags::BITS_ALLOCATED, 16),
        (tags::BITS_STORED, 16),
        (tags::HIGH_BIT, 15),
        (tags::PIXEL_REPRESENTATION, 0),
    ];
    // The standard wants these to be there, though they may be empty.
    let unknown = [
        (tags::STUDY_DATE, VR::DA),
        (tags::STUDY_TIME, VR::TM),
        (tags::ACCESSION_NUMBER, VR::SH),
        (tags::MANUFACTURER, VR::LO),
        (tags::REFERRING_PHYSICIAN_NAME, VR::PN),
        (tags::PATIENT_BIRTH_DATE, VR::DA),
        (tags::PATIENT_SEX, VR::CS),
        (tags::KVP, VR::DS),
        (tags::PATIENT_POSITION, VR::CS),
        (tags::STUDY_ID, VR::SH),
        (tags::ACQUISITION_NUMBER, VR::IS),
        (tags::POSITION_REFERENCE_INDICATOR, VR::LO),
    ];
    let mut object = InMemDicomObject::new_empty();
    object.extend(texts.map(|(tag, kind, text): (_, _, String)| DataElement::new(tag, kind, text)));
    object.extend(
        counts.map(|(tag, count)| DataElement::new(tag, VR::US, PrimitiveValue::from(count))),
    );
    object.extend(unknown.map(|(tag, kind)| DataElement::empty(tag, kind)));
    // Named here, so that the library's next version writes the same bytes.
    let meta = FileMetaTableBuilder::new()
        .transfer_syntax(uids::EXPLICIT_VR_LITTLE_ENDIAN)
        .implementation_class_uid(format!("2.25.{}", hash::number(*b"backray")))
        .implementation_version_name("backray");
    let mut bytes = Vec::new();
    object.with_meta(meta)?.write_all(&mut bytes)?;
    // The pixels are streamed, so their element is only begun: its tag, its type and its length.
    bytes.extend(b"\xe0\x7f\x10\x00OW\0\0");
    bytes.extend((header.slice_bytes() as u32).to_le_bytes());
    Ok(bytes)
}
