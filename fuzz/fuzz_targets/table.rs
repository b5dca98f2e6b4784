#![no_main]

use backray::parsers::{Column, angles, per_image, shifts};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(list) = angles(bytes) {
        assert!((1..=bytes.len()).contains(&list.values.len()));
    }
    if let Ok(pairs) = shifts(bytes) {
        assert!(pairs.as_flattened().iter().all(|value| value.is_finite()));
    }
    for column in [Column::At(1), Column::Named("a")] {
        if let Ok(Some(values)) = per_image(bytes, column, 2) {
            assert!(values.len() == 2 && values.iter().all(|value| value.is_finite()));
        }
    }
});
