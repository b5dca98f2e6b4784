#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    for start in ["", "ImageJ=1\nimages=", "ImageJ=1\nchannels=", "<OME SizeC=", "{\"shape\": ["] {
        assert_ne!(backray::parsers::tiff_images(&format!("{start}{text}"), [8, 8]), Ok(Some(0)));
    }
});
