//! The `probeshim` command.

#![forbid(unsafe_code)]

fn main() -> std::process::ExitCode {
    probeshim::main()
}
