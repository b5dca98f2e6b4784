//! Seeded properties of the parsers that are our own.

use std::io::{Cursor, Write};

use backray::parsers::{
    Column, Ini, angle_unit, angles, bytes, edf_header, fits_header, kev, length_text, log, metres,
    mrc_header, per_image, quantity, shifts, tiff_images, xradia_shape,
};
use proptest::prelude::*;
use proptest::sample::select;

use crate::support::{PlainTest, for_all, tests};

pub const TESTS: &[PlainTest] = tests![
    lists_survive_any_way_of_saving,
    lengths_survive_printing,
    edf_headers_give_their_shape,
    imagej_headers_give_their_count,
    nothing_makes_a_parser_panic,
    ini_numbers_survive_any_way_of_saving,
    tables_survive_any_way_of_saving,
    scanners_text_gives_finite_numbers_or_an_error,
    a_damaged_xradia_file_claims_no_more_than_it_holds,
    damaged_fits_and_mrc_headers_give_a_shape_or_an_error,
    logs_survive_any_way_of_saving,
];

fn lists_survive_any_way_of_saving() {
    let strategy = (
        prop::collection::vec(-720_000..720_000, 3..40),
        select(&["\n", "\r\n", "\r", ";", "; ", "\t", " ", ",", ", ", ",\n", "\n\n"][..]),
        select(
            &[
                "",
                "\u{feff}",
                "theta\n",
                "# a comment, with 3 numbers: 1 2\n",
                "\"Angle (deg)\";\r\n",
            ][..],
        ),
        any::<bool>(),
    );
    for_all(2000, strategy, |(thousandths, separator, start, decimal_comma)| {
        let values: Vec<_> = thousandths.iter().map(|&n| f64::from(n) / 1000.0).collect();
        let mark = if decimal_comma && !separator.contains(',') { "," } else { "." };
        let fields: Vec<_> =
            values.iter().map(|value| format!("{value:.3}").replace('.', mark)).collect();
        assert_eq!(
            angles(format!("{start}{}", fields.join(separator)).as_bytes()).unwrap().values,
            values
        );
    });
}

fn lengths_survive_printing() {
    for_all(2000, -9.0..3.0, |exponent: f64| {
        let length = 10f64.powf(exponent);
        approx::assert_relative_eq!(
            quantity(&length_text(length), metres).unwrap(),
            length,
            max_relative = 1e-4
        );
    });
}

fn edf_headers_give_their_shape() {
    let kinds = select(
        &[
            ("UnsignedShort", 2),
            ("UnsignedLong", 4),
            ("FloatValue", 4),
            ("SignedByte", 1),
            ("DoubleValue", 8),
        ][..],
    );
    for_all(
        500,
        (1..5000usize, 1..5000usize, kinds, select(&[" ;\n", ";\r\n", " ; "][..]), 0..4usize),
        |(rows, columns, (kind, size), end, turn)| {
            let mut entries = [
                format!("Dim_1 = {columns}"),
                format!("DIM_2={rows}"),
                format!("DataType = {kind}"),
                "ByteOrder = HighByteFirst".into(),
            ];
            entries.rotate_left(turn);
            let header = edf_header(&format!("{{\n{}{end}}}\n", entries.join(end))).unwrap();
            assert_eq!(
                (header.shape, header.size),
                ([1, rows, columns], (rows * columns * size) as u64)
            );
        },
    );
}

fn imagej_headers_give_their_count() {
    for_all(500, (1..1_000_000usize, select(&["\n", "\r\n"][..])), |(count, end)| {
        let text =
            format!("ImageJ=1.53t{end}images={count}{end}slices={count}{end}loop=false{end}\0");
        assert_eq!(tiff_images(&text, [8, 8]), Ok(Some(count)));
        assert_eq!(tiff_images(&text[1..], [8, 8]), Ok(None));
    });
}

fn nothing_makes_a_parser_panic() {
    const PIECES: &[&str] = &[
        "0",
        "7",
        "18446744073709551615",
        "-",
        ".",
        ",",
        ";",
        "e",
        "=",
        " ",
        "\n",
        "\r",
        "#",
        "\"",
        "µ",
        "°",
        "\u{feff}",
        "İ",
        "nan",
        "m",
        "K",
        "iB",
        "s",
        "ImageJ=",
        "images=",
        "channels=",
        "Dim_1=",
        "Dim_2=",
        "Size=",
        "DataType=UnsignedLong;",
        "ByteOrder=LowByteFirst;",
    ];
    for_all(20_000, prop::collection::vec(select(PIECES), 0..14), |pieces| {
        let text = pieces.concat();
        assert!(angles(text.as_bytes()).map_or(true, |list| list.values.len() <= text.len()));
        assert!(edf_header(&text).map_or(true, |header| {
            header
                .shape
                .iter()
                .all(|&len| len == 0 || header.size >= len as u64 || header.shape.contains(&0))
        }));
        assert_ne!(tiff_images(&text, [8, 8]), Ok(Some(0)));
        assert!(
            [metres, kev, bytes]
                .iter()
                .all(|&unit| quantity(&text, unit).is_none_or(|value| value > 0.0))
        );
        assert!(angle_unit(&text).is_none() || text.contains('°'));
    });
}

fn ini_numbers_survive_any_way_of_saving() {
    let strategy = (
        -9_000_000..9_000_000,
        select(&["\n", "\r\n", "\r", " \r\n\r\n\t"][..]),
        select(&["", "Path=D:\\", "a stray line", "; FOD=7", "=", "[", "Note=\"a: [b", "FOD="][..]),
        select(&["FOD=", "fod = ", "Fod=\t"][..]),
        select(&[".", ","][..]),
        any::<bool>(),
    );
    for_all(2000, strategy, |(digits, end, before, key, mark, is_wide)| {
        let value = f64::from(digits) / 1e4;
        let entry = format!("{key}{value:.4}").replace('.', mark);
        let text = ["\u{feff}[Other]", "FOD=1", "[geometry] ", before, &entry].join(end);
        let wide = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let file = Ini::parse("a".as_ref(), &if is_wide { wide } else { text.into_bytes() });
        assert_eq!(file.unwrap().section("Geometry").number("FOD").unwrap(), Some(value));
    });
}

fn tables_survive_any_way_of_saving() {
    let strategy = (
        prop::collection::vec(-720_000..720_000, 2..20),
        select(&["\t", ";", ",", ", ", ": ", "   "][..]),
        select(&["\n", "\r\n", "\r", "\n\n"][..]),
        select(&["", "Views\tFrames\n19\t1\n", "\u{feff}datos|x 2\n"][..]),
        select(&["", "\""][..]),
        (0..2usize, any::<bool>()),
    );
    for_all(2000, strategy, |(thousandths, separator, end, title, quote, (first, comma))| {
        let values: Vec<_> = thousandths.iter().map(|&n| f64::from(n) / 1000.0).collect();
        let mark = if comma && (!separator.contains(',') || !quote.is_empty()) { "," } else { "." };
        let line = |fields: [String; 3]| {
            fields.map(|own| format!("{quote}{own}{quote}")).join(separator) + end
        };
        let row = |(value, n): (&f64, usize)| {
            line([n.to_string(), "90".into(), format!("{value:.3}").replace('.', mark)])
        };
        let rows: String = values.iter().zip(first..).map(row).collect();
        let text = format!("{title}{}{rows}", line(["Nr", "U", "ROTPOS"].map(String::from)));
        for column in [Column::At(2), Column::Named("RotPos")] {
            assert_eq!(
                per_image(text.as_bytes(), column, values.len() - 1).unwrap().unwrap(),
                values[..values.len() - 1]
            );
            assert!(per_image(text.as_bytes(), column, values.len() + 1).is_err());
        }
    });
}

fn scanners_text_gives_finite_numbers_or_an_error() {
    const PIECES: &[&str] = &[
        "[s]\nk=",
        "\n1\t",
        "\n2\t",
        "[",
        "]",
        "k",
        "=",
        ":",
        ";",
        ",",
        ".",
        "\"",
        "\\",
        "\n",
        "\r",
        " ",
        "1",
        "e999",
        "nan",
        "µ",
        "18446744073709551615",
    ];
    for_all(20_000, prop::collection::vec(select(PIECES), 0..10), |pieces| {
        let text = pieces.concat();
        let file = Ini::parse("a".as_ref(), text.as_bytes()).unwrap();
        assert!(file.section("s").number("k").ok().flatten().is_none_or(f64::is_finite));
        for column in [Column::At(1), Column::Named("k")] {
            let values = per_image(text.as_bytes(), column, 1);
            assert!(
                values
                    .ok()
                    .flatten()
                    .is_none_or(|values| values.len() == 1 && values[0].is_finite())
            );
        }
    });
}

fn a_damaged_xradia_file_claims_no_more_than_it_holds() {
    let mut file =
        cfb::CompoundFile::create_with_version(cfb::Version::V3, Cursor::new(Vec::new())).unwrap();
    ["ImageInfo", "ImageData1"].into_iter().for_each(|name| file.create_storage(name).unwrap());
    for (name, value) in
        [("NoOfImages", 1u32), ("ImageHeight", 32), ("ImageWidth", 64), ("DataType", 5)]
    {
        file.create_stream(format!("ImageInfo/{name}"))
            .unwrap()
            .write_all(&value.to_le_bytes())
            .unwrap();
    }
    file.create_stream("ImageData1/Image1").unwrap().write_all(&[1; 4096]).unwrap();
    file.flush().unwrap();
    let sound = file.into_inner().into_inner();
    assert_eq!(xradia_shape(&sound).unwrap(), [1, 32, 64]);

    let words = select(&[0u32, 1, 2, 3, 7, 4096, 65_536, 1 << 31, u32::MAX - 1, u32::MAX][..]);
    let damage = prop::collection::vec((0..(sound.len() - 4096) / 4, words), 1..4);
    for_all(5000, (damage, 0..4 * sound.len()), |(damage, len)| {
        let mut bytes = sound.clone();
        damage.into_iter().for_each(|(at, word)| bytes.as_chunks_mut().0[at] = word.to_le_bytes());
        bytes.truncate(len);
        assert!(
            xradia_shape(&bytes)
                .map_or(true, |shape| shape.iter().product::<usize>() <= bytes.len())
        );
    });
}

fn damaged_fits_and_mrc_headers_give_a_shape_or_an_error() {
    let cards = [
        "BITPIX  = 16",
        "NAXIS   = 3",
        "NAXIS1  = 7",
        "NAXIS2  = 4",
        "NAXIS3  = 5",
        "BZERO   = 3.2768D4",
    ];
    let fits = cards.map(|card| format!("{card:80}")).concat().into_bytes();
    let mut mrc = vec![0; 1024 + 5 * 128];
    for (at, word) in [(0, 7), (4, 4), (8, 5), (12, 1), (92, 5 * 128), (128, 32 << 16)] {
        mrc[at..at + 4].copy_from_slice(&i32::to_le_bytes(word));
    }
    assert_eq!(fits_header(&fits).unwrap().unwrap().shape, [5, 4, 7]);
    assert_eq!(mrc_header(&mrc).unwrap().shape, [5, 4, 7]);

    let letters = select(&b"0189-.DE'/= \x00\x01\x7f\x80\xff"[..]);
    let damage = prop::collection::vec((0..1100usize, letters), 1..40);
    for_all(20_000, (damage, 0..2000usize), |(damage, len)| {
        let damaged = |bytes: &[u8], span: usize| {
            let mut bytes = bytes.to_vec();
            damage.iter().for_each(|&(at, byte)| bytes[at % span] = byte);
            bytes.truncate(len.max(400) * 3);
            bytes
        };
        let image = fits_header(&damaged(&fits, fits.len())).ok().flatten();
        assert!(image.is_none_or(|header| !header.shape.contains(&0)));
        for header in [160, 1100].into_iter().flat_map(|span| mrc_header(&damaged(&mrc, span))) {
            assert!(header.tilts.is_none_or(|tilts| tilts.len() == header.shape[0]));
        }
    });
}

fn logs_survive_any_way_of_saving() {
    let strategy = (
        prop::collection::vec(-9000..9000, 2..9),
        select(&["\n", "\r\n", "\r", " \n\n"][..]),
        select(&["   ", ",", "\t"][..]),
        0..400usize,
    );
    for_all(2000, strategy, |(hundredths, end, gap, cut)| {
        let angles: Vec<_> = hundredths.iter().map(|&n| f64::from(n) / 100.0).collect();
        let text = |line: &dyn Fn(usize, f64) -> String| {
            String::from_iter(angles.iter().enumerate().map(|(k, &angle)| line(k, angle) + end))
        };
        let mdoc = text(&|k, angle| format!("[ZValue = {k}]{end}TiltAngle = {angle}"));
        let imat = text(&|k, angle| {
            format!(
                "Sun 10:22{gap}Projection: {k}{gap}angle: {angle}{gap}Monitor 3 before: {k}{gap}Monitor 3 after: {}",
                k + 50
            )
        });
        let pairs = text(&|k, angle| format!("{angle:.2}{gap}{k}.5"));
        assert_eq!(log(mdoc.as_bytes()).unwrap().unwrap().angles, angles);
        let read = log(imat.as_bytes()).unwrap().unwrap();
        assert_eq!((&read.angles, read.doses), (&angles, vec![50.0; angles.len()]));
        assert_eq!(
            Vec::from_iter(shifts(pairs.as_bytes()).unwrap().iter().map(|pair| pair[0])),
            angles
        );
        for whole in [mdoc, imat] {
            let part = log(&whole.as_bytes()[..cut.min(whole.len())]);
            assert!(part.ok().flatten().is_none_or(|own| own.angles.len() <= angles.len()));
        }
    });
}
