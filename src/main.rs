//! The widelane service. `docs/architecture.md` describes how the modules fit together.

mod cli;
mod config;
mod error;
mod http;
mod input;
mod jobs;
mod learn;
mod model;
mod model_file;
mod plot;
mod pool;
mod progress;
mod registry;
mod store;
mod telemetry;

use std::process::ExitCode;

// The system allocator hands large buffers back at once, and each training faults them in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match cli::run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("widelane: {message}");
            ExitCode::FAILURE
        }
    }
}
