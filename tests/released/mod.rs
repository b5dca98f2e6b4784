//! A program that names every visible item of the crate as release 0.1.0 had it. It only has to
//! compile. `cargo-semver-checks` cannot stand in for it, since it does not follow an item that
//! moves to another crate and is exported again.

#![allow(dead_code, clippy::type_complexity)]

use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Gives one name to traits that often come together.
macro_rules! bundle {
    ($name:ident: $($bound:path),+) => {
        trait $name: $($bound +)+ {}
        impl<T: $($bound +)+> $name for T {}
    };
}

bundle!(Value: Clone, Copy, Debug, PartialEq);
bundle!(Serde: Serialize, DeserializeOwned);
bundle!(Threads: Send, Sync, Unpin);
bundle!(Unwinds: UnwindSafe, RefUnwindSafe);

macro_rules! implements {
    ($type:ty: $($bound:path),+) => {
        const _: () = {
            const fn check<T: $($bound +)+>() {}
            check::<$type>()
        };
    };
}

/// Both paths lead to one type, so that a user can pass either for the other.
macro_rules! same {
    ($one:ty, $other:ty) => {
        const _: fn($one) -> $other = |value| value;
    };
}

/// The struct or variant has these fields, and may gain others.
macro_rules! fields {
    ($type:ident :: $variant:ident => $($field:ident: $held:ty),+) => {
        const _: fn($type) -> Option<($($held,)+)> = |value| match value {
            $type::$variant { $($field,)+ .. } => Some(($($field,)+)),
            _ => None,
        };
    };
    ($type:ty: $($field:ident: $held:ty),+) => {
        $(const _: fn($type) -> $held = |value| value.$field;)+
    };
}

/// The enum starts with these variants. Their order counts, since a user can cast them to numbers.
macro_rules! variants {
    ($type:ident: $($variant:ident),+) => {
        const _: () = {
            let (numbers, mut index) = ([$($type::$variant as usize),+], 0);
            while index < numbers.len() {
                assert!(numbers[index] == index);
                index += 1;
            }
        };
    };
}

mod api;
