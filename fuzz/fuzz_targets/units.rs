#![no_main]

use backray::parsers::{angle_unit, bytes, kev, length_text, metres, quantity};

libfuzzer_sys::fuzz_target!(|text: &str| {
    angle_unit(text);
    for value in [metres, kev, bytes].into_iter().filter_map(|unit| quantity(text, unit)) {
        assert!(value > 0.0 && length_text(value).ends_with('m'));
    }
});
