//! Writes the JavaScript that loads WebAssembly modules: `bindgen FOLDER MODULE...`.
//!
//! The `wasm-bindgen` command does the same, but must be installed at the version in Cargo.lock.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args_os().skip(1);
    let folder = arguments.next().ok_or("usage: bindgen FOLDER MODULE...")?;
    for module in arguments {
        let mut bindgen = wasm_bindgen_cli_support::Bindgen::new();
        bindgen.input_path(module).web(true)?.typescript(true).omit_default_module_path(false);
        bindgen.generate(&folder)?;
    }
    Ok(())
}
