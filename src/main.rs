//! The `widelane` binary.

use std::process::ExitCode;

// The system allocator hands large buffers back at once, and each training faults them in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match widelane::cli::run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("widelane: {message}");
            ExitCode::FAILURE
        }
    }
}
