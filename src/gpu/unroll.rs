//! Unrolls a shader's marked loops.
//!
//! naga gives drivers no hint to unroll, and an array indexed in a loop leaves the registers. So a
//! loop written `for (var i = 0u; i < COUNT; i++) { // unroll`, where COUNT is a constant of the
//! prelude, is replaced by copies of its body. The files mean the same without that step.

use std::collections::HashMap;
use std::fmt::Write;

/// The text with its marked loops unrolled. A mark that cannot be followed is an error.
pub(super) fn unroll(
    mut lines: &[&str],
    counts: &HashMap<String, usize>,
) -> Result<String, String> {
    let mut out = String::new();
    while let Some((line, rest)) = lines.split_first() {
        lines = rest;
        let comment = line.split_once("//").filter(|(_, comment)| comment.trim().len() < 12);
        if !comment.is_some_and(|(_, comment)| comment.to_lowercase().contains("unroll")) {
            let _ = writeln!(out, "{line}");
            continue;
        }
        let refuse = |why: &str| format!("\"{}\" cannot be unrolled, since {why}", line.trim());
        let (indent, variable, bound) = head(line).ok_or_else(|| refuse("it has another form"))?;
        let count = *counts.get(bound).ok_or_else(|| refuse("its count is not in the prelude"))?;
        let end = closing(rest).ok_or_else(|| refuse("no line closes it alone"))?;
        if rest[..end].iter().any(|line| line.contains("break;") || line.contains("continue;")) {
            return Err(refuse("its body jumps"));
        }
        let body = unroll(&rest[..end], counts)?;
        for value in 0..count {
            let _ = writeln!(out, "{indent}{{ let {variable} = {value}u;\n{body}{indent}}}");
        }
        lines = &rest[end + 1..];
    }
    Ok(out)
}

/// The indentation, the variable and the bound of a marked loop.
fn head(line: &str) -> Option<(&str, &str, &str)> {
    let (indent, rest) = line.split_once("for (var ")?;
    let (variable, rest) = rest.split_once(" = 0u; ")?;
    let (bound, rest) = rest.strip_prefix(variable)?.strip_prefix(" < ")?.split_once("; ")?;
    let is_plain = indent.trim().is_empty() && rest.strip_prefix(variable)? == "++) { // unroll";
    is_plain.then_some((indent, variable, bound))
}

/// The line that closes a block which was opened before these.
fn closing(lines: &[&str]) -> Option<usize> {
    let mut depth = 1;
    let end = lines.iter().position(|line| {
        let code = line.split("//").next().unwrap_or_default();
        depth += code.matches('{').count() as isize - code.matches('}').count() as isize;
        depth <= 0
    })?;
    (lines[end].trim() == "}").then_some(end)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unrolled(text: &str) -> Result<String, String> {
        let counts = HashMap::from([("A".into(), 2), ("B".into(), 3)]);
        unroll(&text.lines().collect::<Vec<_>>(), &counts)
    }

    #[test]
    fn nested_loops_unroll() {
        let text = "for (var i = 0u; i < A; i++) { // unroll\n \
                    for (var j = 0u; j < B; j++) { // unroll\n  f(i, j);\n }\n}";
        let text = unrolled(text).unwrap();
        assert_eq!(text.matches("f(i, j);").count(), 6);
        assert_eq!(text.matches("let j = 2u;").count(), 2);
        assert!(!text.contains("// unroll"));
    }

    #[test]
    fn a_mark_that_cannot_be_followed_is_an_error() {
        let sound = "for (var i = 0u; i < A; i++) { // unroll\n f(i);\n}";
        for (old, new, cause) in [
            ("< A", "< C", "prelude"),
            ("< A", "< 2u", "prelude"),
            ("< A", "<= A", "form"),
            ("= 0u", "= 1u", "form"),
            ("i++", "i += 2u", "form"),
            ("// unroll", "//Unroll ", "form"),
            ("{ // unroll", "{\n // unroll", "form"),
            (";\n}", "; }", "closes"),
            ("f(i);", "if f(i) { continue; }", "jumps"),
        ] {
            assert!(unrolled(&sound.replace(old, new)).unwrap_err().contains(cause), "{new}");
        }
    }
}
