#![no_main]

// It gets past the compound file's header only with a small `.txrm` in its corpus.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(shape) = backray::parsers::xradia_shape(bytes) {
        assert!(shape.iter().product::<usize>() <= bytes.len());
    }
});
