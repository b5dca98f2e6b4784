//! Assembles a shader from a prelude of constants and the files in `shaders/`.

use std::collections::HashMap;
use std::fmt::Write;

use super::{Span, wgsl};

/// A Rust struct that a shader also declares: its name, its size, and its fields' offsets.
pub(crate) type Layout = (&'static str, usize, &'static [(&'static str, usize)]);

/// Declares the Rust side of a WGSL struct, with a `LAYOUT` that the tests compare to naga's.
macro_rules! shader_struct {
    ($visibility:vis struct $name:ident { $($field:ident: $type:ty),* $(,)? }) => {
        #[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        $visibility struct $name { $($visibility $field: $type),* }

        impl $name {
            $visibility const LAYOUT: (&str, usize, &[(&str, usize)]) = (
                stringify!($name),
                size_of::<$name>(),
                &[$((stringify!($field), std::mem::offset_of!($name, $field))),*],
            );
        }
    };
}
pub(crate) use shader_struct;

/// A whole shader, for the portability tests.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[doc(hidden)]
pub struct Source {
    pub name: &'static str,
    pub text: String,
    pub layouts: Vec<Layout>,
}

/// A shader being assembled.
///
/// naga gives drivers no hint to unroll, and an array indexed in a loop leaves the registers. So
/// a loop written `for (var i = 0u; i < COUNT; i++) { // unroll`, where COUNT is a constant of the
/// prelude, is replaced by copies of its body. The files mean the same without that step.
#[derive(Clone)]
pub(crate) struct Shader {
    name: &'static str,
    text: String,
    counts: HashMap<String, usize>,
    layouts: Vec<Layout>,
}

impl Shader {
    pub(crate) fn new(name: &'static str, layouts: &[Layout]) -> Self {
        let layouts = [&[Span::LAYOUT], layouts].concat();
        Self { name, text: String::new(), counts: HashMap::new(), layouts }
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

    pub(crate) fn finish(self) -> Source {
        let mut text = String::new();
        self.unroll(&self.text.lines().collect::<Vec<_>>(), &mut text);
        text.push_str(wgsl::LAUNCH);
        Source { name: self.name, text, layouts: self.layouts }
    }

    fn unroll(&self, mut lines: &[&str], out: &mut String) {
        while let Some((line, rest)) = lines.split_first() {
            lines = rest;
            let Some((indent, variable, count, end)) = self.marked_loop(line, rest) else {
                let _ = writeln!(out, "{line}");
                continue;
            };
            let mut body = String::new();
            self.unroll(&rest[..end], &mut body);
            for value in 0..count {
                let _ = writeln!(out, "{indent}{{ let {variable} = {value}u;\n{body}{indent}}}");
            }
            lines = &rest[end + 1..];
        }
    }

    /// The indentation, variable and count of a loop to unroll, and where in `rest` it closes.
    fn marked_loop<'a>(
        &self,
        line: &'a str,
        rest: &[&str],
    ) -> Option<(&'a str, &'a str, usize, usize)> {
        let (indent, head) = line.strip_suffix("{ // unroll")?.split_once("for (var ")?;
        let variable = head.split_once(' ')?.0;
        let count = *self.counts.get(head.split_once("< ")?.1.split_once(';')?.0)?;
        let end = rest.iter().position(|line| line.strip_prefix(indent) == Some("}"))?;
        Some((indent, variable, count, end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_loops_unroll() {
        let text = "for (var i = 0u; i < A; i++) { // unroll\n \
                    for (var j = 0u; j < B; j++) { // unroll\n  f(i, j);\n }\n}";
        let source = Shader::new("", &[]).count("A", 2).count("B", 3).text(text).finish();
        assert_eq!(source.text.matches("f(i, j);").count(), 6);
        assert_eq!(source.text.matches("let j = 2u;").count(), 2);
        assert!(!source.text.contains("// unroll"));
    }
}
