#![no_main]

use backray::parsers::{Column, angles, per_image, rtk, shifts, views};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(list) = angles(bytes) {
        assert!((1..=bytes.len()).contains(&list.values.len()));
    }
    if let Ok(pairs) = shifts(bytes) {
        assert!(pairs.as_flattened().iter().all(|value| value.is_finite()));
    }
    if let Ok(table) = views(bytes) {
        assert!(table.as_flattened().iter().all(|value| value.is_finite()));
    }
    if let Ok(table) = rtk(bytes) {
        assert!((1..=bytes.len()).contains(&table.views.len()));
    }
    for column in [Column::At(1), Column::Named("a")] {
        if let Ok(Some(values)) = per_image(bytes, column, 2) {
            assert!(values.len() == 2 && values.iter().all(|value| value.is_finite()));
        }
    }
});
