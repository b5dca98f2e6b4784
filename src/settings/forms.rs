//! The forms that settings' values take. Each is read from text, as a flag gives it, and from the
//! numbers and pairs that Python and a record give.

use std::ops::Range;
use std::path::PathBuf;

use serde::de::{DeserializeOwned, Error as _, Visitor, value};
use serde::{Deserializer, forward_to_deserialize_any};
use serde_json::Value;

use super::declare::{Form, Parsed, Syntax};
use super::{Tilt, names};
use crate::units;

pub(super) const SWITCH: Form<bool> = Form {
    syntax: Syntax::Switch,
    read: |value| value.as_bool().ok_or("expected true or false".into()),
};

/// A switch that is also given as a strength, of which 0 is off.
pub(super) const STRENGTH: Form<Option<f64>> = Form {
    syntax: Syntax::Switch,
    read: |value| {
        if *value == true {
            Ok(Some(1.0))
        } else {
            Ok(Some(finite(value)?).filter(|&strength| strength != 0.0))
        }
    },
};

/// The same, whose flag takes the strength too.
pub(super) const OPTIONAL_STRENGTH: Form<Option<f64>> =
    Form { syntax: Syntax::Optional("STRENGTH"), ..STRENGTH };

/// Two values, each with what it is to become.
pub(super) const POINTS: Form<[[f64; 2]; 2]> = Form {
    syntax: Syntax::Signed("A=B,C=D"),
    read: |value| {
        let point = |value: &Value| {
            halves(value, '=').and_then(|[from, to]| Some([finite(&from).ok()?, finite(&to).ok()?]))
        };
        let points =
            halves(value, ',').and_then(|[first, second]| Some([point(&first)?, point(&second)?]));
        points.filter(|[[a, b], [c, d]]| a != c && b != d).ok_or(
            "expected A=B,C=D, such as 0=-1000,0.2=0, in which A is not C and B is not D".into(),
        )
    },
};

pub(super) const SOURCE: Form<String> = text("SOURCE");

/// One source or a list of them. This reads the first, and [`later_sources`] the rest.
pub(super) const SOURCES: Form<String> =
    Form { syntax: Syntax::Several("SOURCE"), read: |value| words(value.get(0).unwrap_or(value)) };

pub(super) fn later_sources(value: Option<&Value>) -> Parsed<Vec<String>> {
    value.and_then(Value::as_array).into_iter().flatten().skip(1).map(words).collect()
}

/// A source, or the two ends of even steps.
pub(super) const ANGLES: Form<String> = Form {
    syntax: Syntax::Signed("SOURCE"),
    read: |value| match (value, halves(value, ':')) {
        (Value::Array(_) | Value::Object(_), Some([start, stop])) => {
            Ok(format!("{}:{}", words(&start)?, words(&stop)?))
        }
        _ => words(value),
    },
};

pub(super) const RANGE: Form<Range<usize>> = Form { syntax: Syntax::Text("A:B"), read: range };

pub(super) const STEPS: Form<(Range<usize>, usize)> = Form {
    syntax: Syntax::Text("A:B[:STEP]"),
    read: |value| {
        let parts = match value {
            Value::String(text) => text.split(':').map(Value::from).collect(),
            Value::Array(parts) => parts.clone(),
            _ => vec![value.clone(), 1.into()],
        };
        let (ends, step) = match &parts[..] {
            [ends @ Value::Object(_), step] => (ends.clone(), whole(step)),
            [_, _] => (parts.clone().into(), Some(1)),
            [start, stop, step] => (vec![start.clone(), stop.clone()].into(), whole(step)),
            _ => (Value::Null, None),
        };
        let steps = range(&ends).ok().zip(step.filter(|&step| step > 0));
        steps.ok_or("expected A:B or A:B:STEP, whole numbers with A less than B".into())
    },
};

/// Numbers and ranges of them.
pub(super) const NUMBERS: Form<Vec<Range<usize>>> = Form {
    syntax: Syntax::Text("N,A:B,..."),
    read: |value| {
        let parts = parts(value, ',');
        let one = |part| whole(part).map(|n| n..n.saturating_add(1)).or(range(part).ok());
        let all: Option<_> = parts.iter().map(one).collect();
        all.ok_or("expected numbers and ranges, such as 17,40:45".into())
    },
};

pub(super) const REGION: Form<[Range<usize>; 2]> = Form {
    syntax: Syntax::Text("X0:X1,Y0:Y1"),
    read: |value| {
        let [x, y] = halves(value, ',').ok_or("expected X0:X1,Y0:Y1")?;
        Ok([range(&x)?, range(&y)?])
    },
};

pub(super) const ENDS: Form<[f64; 2]> = Form {
    syntax: Syntax::Signed("LOW:HIGH"),
    read: |value| {
        let [low, high] = halves(value, ':').ok_or("expected LOW:HIGH")?;
        Ok([finite(&low)?, finite(&high)?])
    },
};

pub(super) const SPAN: Form<[f64; 2]> = Form { syntax: Syntax::Signed("LO:HI"), ..ENDS };

pub(super) const COEFFICIENTS: Form<Vec<f64>> = Form {
    syntax: Syntax::Signed("C2[,C3...]|auto"),
    read: |value| parts(value, ',').iter().map(finite).collect(),
};

pub(super) const SHAPE: Form<[usize; 3]> = Form {
    syntax: Syntax::Text("Z,Y,X"),
    read: |value| {
        let sides: Option<Vec<_>> = parts(value, ',').iter().map(whole).collect();
        let shape =
            sides.filter(|sides| !sides.contains(&0)).and_then(|sides| sides.try_into().ok());
        shape.ok_or("expected three positive whole numbers, Z,Y,X".into())
    },
};

/// Up to three angles.
pub(super) const TURNS: Form<[f64; 3]> = Form {
    syntax: Syntax::Signed("A[,B,C]"),
    read: |value| match parts(value, ',').iter().map(finite).collect::<Parsed<Vec<_>>>()?[..] {
        [about_z] => Ok([about_z, 0.0, 0.0]),
        [about_z, about_x] => Ok([about_z, about_x, 0.0]),
        [about_z, about_x, about_y] => Ok([about_z, about_x, about_y]),
        _ => Err("expected an angle A, or three as A,B,C".into()),
    },
};

pub(super) const DEGREES: Form<f64> = Form { syntax: Syntax::Signed("DEG|auto"), read: finite };

pub(super) const ROW: Form<f64> = Form { syntax: Syntax::Signed("R|auto"), read: finite };

pub(super) const TILT: Form<Tilt> = Form {
    syntax: Syntax::Signed("DEG|auto"),
    read: |value| (automatic("").read)(value).map(|given| given.map_or(Tilt::Auto, Tilt::Degrees)),
};

pub(super) const COUNT: Form<usize> = Form {
    syntax: Syntax::Text("N"),
    read: |value| whole(value).ok_or("expected a whole number".into()),
};

pub(super) const PIXELS: Form<usize> = Form { syntax: Syntax::Text("PIXELS"), ..COUNT };

pub(super) const SHARD: Form<(usize, usize)> = Form {
    syntax: Syntax::Text("I/N"),
    read: |value| {
        let parts = halves(value, '/').and_then(|[index, count]| whole(&index).zip(whole(&count)));
        parts.ok_or("expected I/N, such as 0/8".into())
    },
};

/// A bare number is in metres, but text must name its unit.
pub(super) const LENGTH: Form<f64> = Form {
    syntax: Syntax::Text("LENGTH"),
    read: |value| {
        quantity(value, units::metres)
            .ok_or("expected a positive length with its unit, such as 1.3um or 0.1m".into())
    },
};

pub(super) const SIGNED_LENGTH: Form<f64> = Form {
    syntax: Syntax::Signed("LENGTH"),
    read: |value| match value.as_str().and_then(|text| text.trim_start().strip_prefix('-')) {
        Some(size) => (LENGTH.read)(&size.into()).map(|metres| -metres),
        None if value.is_number() => finite(value),
        None => (LENGTH.read)(value),
    },
};

pub(super) const ENERGY: Form<f64> = Form {
    syntax: Syntax::Text("KEV"),
    read: |value| finite(value).or_else(|error| quantity(value, units::kev).ok_or(error)),
};

pub(super) const BYTES: Form<usize> = Form {
    syntax: Syntax::Text("SIZE"),
    read: |value| {
        let bytes = quantity(value, units::bytes).map(|bytes| bytes as usize);
        bytes.ok_or("expected a size with its unit, such as 512MiB or 2GiB".into())
    },
};

pub(super) const fn text(pattern: &'static str) -> Form<String> {
    Form { syntax: Syntax::Text(pattern), read: words }
}

pub(super) const fn path(pattern: &'static str) -> Form<PathBuf> {
    Form { syntax: Syntax::Text(pattern), read: |value| Ok(names::unescape(&words(value)?)) }
}

pub(super) const fn number(pattern: &'static str) -> Form<f64> {
    Form { syntax: Syntax::Text(pattern), read: finite }
}

/// `None` is for one to be found.
pub(super) const fn automatic(pattern: &'static str) -> Form<Option<f64>> {
    Form {
        syntax: Syntax::Automatic(pattern),
        read: |value| match value.as_str() {
            Some(text) if text.eq_ignore_ascii_case("auto") => Ok(None),
            _ => finite(value).map(Some),
        },
    }
}

/// A variant of an enum, as serde names it.
pub(super) const fn choice<T: DeserializeOwned>() -> Form<T> {
    Form {
        syntax: Syntax::Choice(variants::<T>),
        read: |value| {
            let found = value
                .as_str()
                .and_then(|name| serde_json::from_value(name.to_lowercase().into()).ok());
            found.ok_or_else(|| format!("expected one of {}", variants::<T>().join(", ")))
        },
    }
}

fn words(value: &Value) -> Parsed<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(number) => Ok(number.to_string()),
        // A name that is not UTF-8 comes as serde writes an `OsString`.
        #[cfg(any(unix, windows))]
        _ => serde_json::from_value::<std::ffi::OsString>(value.clone())
            .map(|name| names::escape(&name))
            .map_err(|_| "expected text".into()),
        #[cfg(not(any(unix, windows)))]
        _ => Err("expected text".into()),
    }
}

fn finite(value: &Value) -> Parsed<f64> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
    number.filter(|number| number.is_finite()).ok_or("expected a finite number".into())
}

fn whole(value: &Value) -> Option<usize> {
    words(value).ok()?.trim().parse().ok()
}

fn quantity(value: &Value, unit: fn(&str) -> Option<f64>) -> Option<f64> {
    let bare = value.as_f64().filter(|number| number.is_normal() && *number > 0.0);
    bare.or_else(|| units::quantity(value.as_str()?, unit))
}

/// The parts of a text or of a list. Anything else is one part.
fn parts(value: &Value, separator: char) -> Vec<Value> {
    match value {
        Value::String(text) => text.split(separator).map(Value::from).collect(),
        Value::Array(parts) => parts.clone(),
        _ => vec![value.clone()],
    }
}

/// The two parts of a text, a pair, or a range as a record spells it.
fn halves(value: &Value, separator: char) -> Option<[Value; 2]> {
    match value {
        Value::String(text) => text.split_once(separator).map(|(a, b)| [a.into(), b.into()]),
        Value::Array(pair) => pair.clone().try_into().ok(),
        _ => Some([value.get("start")?.clone(), value.get("end")?.clone()]),
    }
}

/// Either end may be left open.
fn range(value: &Value) -> Parsed<Range<usize>> {
    let end = |value: &Value, open: usize| {
        let is_open = value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty());
        if is_open { Some(open) } else { whole(value) }
    };
    let ends =
        halves(value, ':').and_then(|[start, stop]| Some(end(&start, 0)?..end(&stop, usize::MAX)?));
    ends.filter(|range| !range.is_empty())
        .ok_or("expected A:B, whole numbers with A less than B".into())
}

/// An enum tells its variants' names to whatever deserializes it.
fn variants<T: DeserializeOwned>() -> &'static [&'static str] {
    struct Listener<'a>(&'a mut &'static [&'static str]);

    impl<'de> Deserializer<'de> for Listener<'_> {
        type Error = value::Error;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, value::Error> {
            Err(value::Error::custom("it has no value"))
        }

        fn deserialize_enum<V: Visitor<'de>>(
            self,
            _: &str,
            variants: &'static [&'static str],
            visitor: V,
        ) -> Result<V::Value, value::Error> {
            *self.0 = variants;
            self.deserialize_any(visitor)
        }

        forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
            unit_struct newtype_struct seq tuple tuple_struct map struct identifier ignored_any
        }
    }

    let mut names = &[][..];
    let _ = T::deserialize(Listener(&mut names));
    names
}
