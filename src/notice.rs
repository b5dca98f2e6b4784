use std::fmt;

/// Something that backray assumed, repaired or decided, and that its user should hear of.
///
/// Notices are returned with the work that they are about. Each also goes to the `log` crate.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Notice {
    /// One line. It names settings as errors do.
    pub text: String,
    /// Whether it may need acting on. Others only tell what was done.
    pub is_warning: bool,
    pub(crate) topic: Topic,
}

/// What a notice is about, where that decides what becomes of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Topic {
    /// It no longer holds once a centre is given.
    Center,
    /// It holds only for the centre that was given.
    Given,
    Other,
}

impl Notice {
    #[doc(hidden)]
    pub fn warning(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_warning: true, topic: Topic::Other }
    }

    pub(crate) fn remark(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_warning: false, topic: Topic::Other }
    }

    pub(crate) fn about(self, topic: Topic) -> Self {
        Self { topic, ..self }
    }

    /// The same, said of one part of several.
    pub(crate) fn of_part(self, name: &str) -> Self {
        Self { text: format!("{name}: {}", self.text), ..self }
    }

    pub(crate) fn logged(self) -> Self {
        log::log!(if self.is_warning { log::Level::Warn } else { log::Level::Info }, "{self}");
        self
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
