//! The library's messages name a setting between backticks, as `name` or `name=value`. Each front
//! end spells those its own way.

/// `text` with each setting as `spelling` gives it. What that gives `None` for stays as it is.
pub fn spell(mut text: &str, spelling: impl Fn(&str, Option<&str>) -> Option<String>) -> String {
    let mut spelt = String::new();
    while let Some((before, rest)) = text.split_once('`') {
        spelt += before;
        let setting = rest.split_once('`').and_then(|(inside, after)| {
            let (name, value) =
                inside.split_once('=').map_or((inside, None), |(a, b)| (a, Some(b)));
            Some((spelling(name, value)?, after))
        });
        let (word, after) = setting.unwrap_or(("`".into(), rest));
        spelt += &word;
        text = after;
    }
    spelt + text
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_settings_are_respelt() {
        let spelling = |name: &str, value: Option<&str>| {
            (name == "rows").then(|| format!("R{}", value.unwrap_or("")))
        };
        let text = "a`b.h5: run `backray tune`, or give `rows` or `rows=1:2`";
        assert_eq!(super::spell(text, spelling), "a`b.h5: run `backray tune`, or give R or R1:2");
    }
}
