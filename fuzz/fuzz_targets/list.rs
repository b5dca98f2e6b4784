#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(list) = backray::parsers::list(bytes) {
        assert!((1..=bytes.len()).contains(&list.values.len()));
    }
});
