#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    // The fuzzer would rarely find the keys that every header needs. The first of each counts.
    for rest in ["", ";Dim_1=3;DataType=UnsignedLong;ByteOrder=LowByteFirst;"] {
        if let Ok(header) = backray::parsers::edf_header(&format!("{text}{rest}")) {
            let pixels = header.shape.iter().fold(1, |all: u64, &n| all.saturating_mul(n as u64));
            assert!(pixels <= header.size);
        }
    }
});
