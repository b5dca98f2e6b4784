//! How a setting is declared.

use serde_json::Value;

/// A value, or what was expected in its place.
pub(super) type Parsed<T> = Result<T, String>;

/// What a front end needs to offer a setting.
#[derive(Clone, Copy)]
pub struct Setting {
    /// As Python and the record spell it.
    pub name: &'static str,
    /// Its documentation.
    pub help: &'static str,
    /// The heading that it is listed under.
    pub group: &'static str,
    /// What its value looks like.
    pub syntax: Syntax,
    /// The first part of a job that it changes.
    pub stage: Stage,
    /// What else is so of it.
    pub tags: &'static [Tag],
}

/// The parts of a job, in order. What an earlier part made can be kept when a later one's setting changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// How the scan is read, and becomes attenuation.
    Scan,
    /// The corrections of that.
    Projections,
    /// The way from those to slices.
    Slices,
    /// How slices are stored.
    Storing,
    /// It changes no value.
    Running,
}

/// A fact about a setting that some part of the program goes by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    /// Its value may name a file.
    File,
    /// It is a part of one scan, and would be wrong for any other.
    OfOneScan,
    /// It suits only some formats, so a volume's record does not pass it on.
    OfOneFormat,
    /// It describes a circle, for which a table of views leaves no room.
    Circle,
    /// It is a number that may also be `auto`.
    Findable,
    /// It says how this switch works, and turns it on.
    DetailOf(&'static str),
    /// It has a use only with some values of this choice.
    Serves(&'static str),
    /// The page calls it so, and not by its name.
    Label(&'static str),
    /// The page shows it before the rest of its group is unfolded.
    Common,
    /// The page gives it a slider from LOW to HIGH in these steps, as `LOW:HIGH:STEP`. Without a step
    /// it is logarithmic.
    Slider(&'static str),
    /// The page gives it a box to tick, which first sets this value.
    Ticked(&'static str),
    /// The page passes it on only if another is on, as `name`, or has such a value, as `name=a|b`.
    Only(&'static str),
}

impl Setting {
    /// Whether it says what a scan is, and not what to make of it.
    pub fn describes_scan(&self) -> bool {
        ["Input", "Beam"].contains(&self.group)
    }

    /// Whether it has this tag.
    pub fn is(&self, tag: Tag) -> bool {
        self.tags.contains(&tag)
    }

    /// Whether its value may have more than two parts.
    pub fn takes_list(&self) -> bool {
        match self.syntax {
            Syntax::Several(_) => true,
            Syntax::Text(pattern) | Syntax::Signed(pattern) => pattern.contains([',', '[']),
            _ => false,
        }
    }
}

/// What a setting's value looks like as text.
#[derive(Clone, Copy)]
pub enum Syntax {
    /// It has none: naming it turns it on.
    Switch,
    /// The same, which may be followed by a number of this name.
    Optional(&'static str),
    /// One of these names.
    Choice(fn() -> &'static [&'static str]),
    /// Text of this pattern.
    Text(&'static str),
    /// The same, which may be given several times.
    Several(&'static str),
    /// The same, which may start with a minus.
    Signed(&'static str),
    /// A number of this name, or `auto` for one that is found from the data.
    Automatic(&'static str),
}

/// A syntax, and how a value is read: from such text, or from numbers and lists.
pub(super) struct Form<T> {
    pub(super) syntax: Syntax,
    pub(super) read: fn(&Value) -> Parsed<T>,
}

/// Declares a struct whose fields are settings, each with its group, its stage, its form and any tags.
/// The fields in brackets are plain ones.
macro_rules! settings {
    (
        $(#[$meta:meta])*
        pub struct $name:ident {
            [$($plain:tt)*]
            $(
                $(#[doc = $doc:literal])+
                $(#[serde $serde:tt])?
                pub $field:ident: $type:ty => $group:ident, $stage:ident, $form:expr $(, $tag:ident $(($of:literal))?)*;
            )*
        }
    ) => {
        $(#[$meta])*
        pub struct $name {
            $($plain)*
            $($(#[doc = $doc])+ $(#[serde $serde])? pub $field: $type,)*
        }

        impl $name {
            pub(super) const DECLARED: &[$crate::settings::declare::Setting] = &[$(
                $crate::settings::declare::Setting {
                    name: stringify!($field),
                    help: concat!($($doc),+),
                    group: stringify!($group),
                    syntax: $form.syntax,
                    stage: $crate::settings::declare::Stage::$stage,
                    tags: &[$($crate::settings::declare::Tag::$tag $(($of))?),*],
                }
            ),*];

            /// `None` if it has no such setting.
            pub(super) fn assign(&mut self, name: &str, value: &serde_json::Value) -> Option<Result<(), String>> {
                match name {
                    $(stringify!($field) => Some(($form.read)(value).map(|value| self.$field = value.into())),)*
                    _ => None,
                }
            }
        }
    };
}
pub(super) use settings;
