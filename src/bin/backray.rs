//! The `backray` command. It lives in the library so that the Python package can carry it too.

fn main() -> std::process::ExitCode {
    backray::cli::main(std::env::args_os()).into()
}
