#![no_main]

use backray::parsers::{Column, table};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for column in [Column::At(1), Column::Named("a")] {
        if let Ok(values) = table(bytes, column, 2) {
            assert!(values.len() == 2 && values.iter().all(|value| value.is_finite()));
        }
    }
});
