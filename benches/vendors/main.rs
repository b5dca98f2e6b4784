//! Tells `benches/vendors.py` what the first adapter's compiler makes of the kernels. It answers
//! each line of JSON on its input with one on its output.

#[cfg(target_os = "linux")]
mod questions;
#[cfg(target_os = "linux")]
mod statistics;

#[cfg(target_os = "linux")]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    // `cargo bench` has no questions.
    if std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let mut judge = questions::Judge::new()?;
    for line in std::io::stdin().lines() {
        println!("{}", judge.answer(serde_json::from_str(&line?)?)?);
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn main() {
    panic!("Mesa's stand-ins need Linux");
}
