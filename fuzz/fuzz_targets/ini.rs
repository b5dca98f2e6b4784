#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for start in ["", "[s]\nk="] {
        let bytes = [start.as_bytes(), bytes].concat();
        if let Ok(file) = backray::parsers::Ini::parse("a".as_ref(), &bytes) {
            assert!(file.section("s").number("k").ok().flatten().is_none_or(f64::is_finite));
        }
    }
});
