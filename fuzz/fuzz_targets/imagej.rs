#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    for start in ["", "ImageJ=1\nimages=", "ImageJ=1\nchannels="] {
        assert_ne!(backray::parsers::imagej_images(&format!("{start}{text}")), Ok(Some(0)));
    }
});
