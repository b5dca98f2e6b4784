//! The centres that `backray center --try` names.

#[derive(Clone, Debug)]
pub(super) struct Trials(pub(super) Vec<f64>);

pub(super) fn trials(text: &str) -> Result<Trials, String> {
    let number = |text: &str| text.trim().parse().ok().filter(|value: &f64| value.is_finite());
    let Some([low, high, step]) = text
        .split(':')
        .map(number)
        .collect::<Option<Vec<_>>>()
        .and_then(|all| <[f64; 3]>::try_from(all).ok())
    else {
        return Err("expected LO:HI:STEP, three finite numbers".into());
    };
    let count = ((high - low) / step - 1e-9).ceil();
    if step <= 0.0 || !(1.0..=1e4).contains(&count) {
        return Err("expected LO less than HI, and a positive STEP that is not tiny".into());
    }
    Ok(Trials((0..count as u32).map(|k| low + step * f64::from(k)).collect()))
}
