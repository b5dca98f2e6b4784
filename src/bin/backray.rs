//! The `backray` command. It lives in the library so that the Python package can carry it too.

fn main() -> std::process::ExitCode {
    // Mesa's layer for choosing a display's card prints a false error where there is no display.
    if cfg!(target_os = "linux") && std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: no other thread has started yet.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
    backray::cli::main(std::env::args_os()).into()
}
