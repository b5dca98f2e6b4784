//! Seeded properties of the parsers that are our own.

use backray::parsers::{
    angle_unit, bytes, edf_header, imagej_images, kev, length_text, list, metres, quantity,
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
            list(format!("{start}{}", fields.join(separator)).as_bytes()).unwrap().values,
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
        assert_eq!(imagej_images(&text), Ok(Some(count)));
        assert_eq!(imagej_images(&text[1..]), Ok(None));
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
        assert!(list(text.as_bytes()).map_or(true, |list| list.values.len() <= text.len()));
        assert!(edf_header(&text).map_or(true, |header| {
            header
                .shape
                .iter()
                .all(|&len| len == 0 || header.size >= len as u64 || header.shape.contains(&0))
        }));
        assert_ne!(imagej_images(&text), Ok(Some(0)));
        assert!(
            [metres, kev, bytes]
                .iter()
                .all(|&unit| quantity(&text, unit).is_none_or(|value| value > 0.0))
        );
        assert!(angle_unit(&text).is_none() || text.contains('°'));
    });
}
