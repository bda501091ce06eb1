//! The `emjay` program.

fn main() -> std::process::ExitCode {
    emjay::cli::main(std::env::args_os()).into()
}
