//! Assembles a shader from a prelude of constants and the files in `shaders/`.

use std::collections::HashMap;

use super::unroll::unroll;
use super::{Span, StructLayout, Wgsl};
use crate::{Error, Result};

/// A whole shader, for the portability tests.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[doc(hidden)]
pub struct ShaderText {
    pub name: &'static str,
    pub text: String,
    pub layouts: Vec<StructLayout>,
    /// The files that it was made from, without the entry point's.
    pub files: Vec<&'static str>,
}

/// A shader being assembled.
#[derive(Clone)]
pub(crate) struct Shader {
    name: &'static str,
    text: String,
    counts: HashMap<String, usize>,
    layouts: Vec<StructLayout>,
    files: Vec<&'static str>,
    /// Whether marked loops stay loops.
    rolled: bool,
    /// A replacement that found nothing to replace.
    miss: Option<String>,
}

impl Shader {
    pub(crate) fn new(name: &'static str, layouts: &[StructLayout]) -> Self {
        let layouts = [&[Span::LAYOUT], layouts].concat();
        Self {
            name,
            text: String::new(),
            counts: HashMap::new(),
            layouts,
            files: Vec::new(),
            rolled: false,
            miss: None,
        }
    }

    pub(crate) fn count(mut self, name: &str, value: usize) -> Self {
        self.counts.insert(name.into(), value);
        self.text(&format!("const {name} = {value}u;"))
    }

    pub(crate) fn flag(self, name: &str, value: bool) -> Self {
        self.text(&format!("const {name} = {value};"))
    }

    pub(crate) fn float(self, name: &str, value: f32) -> Self {
        self.text(&format!("const {name} = {value:e}f;"))
    }

    /// Declares `name` as 1, 2 or 4 scalars, with `to_name` and `from_name` converting from and to
    /// a vec4. Shaders compute on vec4 whatever they store, and drivers drop the unused lanes.
    pub(crate) fn vector(self, name: &str, scalar: &str, lanes: usize) -> Self {
        let (stored, narrow, wide) = match lanes {
            1 => (scalar.to_owned(), "v.x", format!("vec4<{scalar}>(v, 0, 0, 0)")),
            2 => (format!("vec2<{scalar}>"), "v.xy", format!("vec4<{scalar}>(v, 0, 0)")),
            _ => (format!("vec4<{scalar}>"), "v", "v".into()),
        };
        self.text(&format!(
            "alias {name} = {stored};\n\
             fn to_{name}(v: vec4<{scalar}>) -> {name} {{ return {narrow}; }}\n\
             fn from_{name}(v: {name}) -> vec4<{scalar}> {{ return {wide}; }}"
        ))
    }

    pub(crate) fn enable(mut self, extension: &str) -> Self {
        self.text.insert_str(0, &format!("enable {extension};\n"));
        self
    }

    pub(crate) fn text(mut self, text: &str) -> Self {
        self.text.push_str(text);
        self.text.push('\n');
        self
    }

    pub(crate) fn file(mut self, file: Wgsl) -> Self {
        self.files.push(file.path);
        self.text(file.text)
    }

    /// Adds a file with each `placeholder` replaced. It must have at least one.
    pub(crate) fn template(mut self, file: Wgsl, placeholder: &str, value: &str) -> Self {
        if !file.text.contains(placeholder) {
            self.miss = Some(format!("{} has no {placeholder} to replace", file.path));
        }
        self.files.push(file.path);
        self.text(&file.text.replace(placeholder, value))
    }

    /// Leaves the marked loops as they are, for a compiler that would take minutes over copies.
    pub(crate) fn rolled(self, rolled: bool) -> Self {
        Self { rolled, ..self }
    }

    pub(super) fn finish(self) -> Result<ShaderText> {
        let Self { name, text, counts, layouts, files, rolled, miss } = self;
        let text = match miss {
            Some(miss) => Err(miss),
            None if rolled => Ok(text),
            None => unroll(&text.lines().collect::<Vec<_>>(), &counts),
        };
        let text = text.map_err(|why| Error::gpu(format!("the shader {name} is wrong: {why}")))?;
        Ok(ShaderText { name, text: text + Wgsl::LAUNCH.text, layouts, files })
    }

    pub(crate) fn name(&self) -> &'static str {
        self.name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_placeholder_that_is_missing_is_an_error() {
        let file = Wgsl { path: "a.wgsl", text: "fn f_S() {}" };
        let with = |placeholder| Shader::new("a", &[]).template(file, placeholder, "_7").finish();
        assert!(with("_S").unwrap().text.starts_with("fn f_7() {}"));
        assert!(with("_T").unwrap_err().to_string().contains("a.wgsl has no _T"));
    }
}
