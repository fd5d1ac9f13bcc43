//! The widelane service. `docs/architecture.md` describes how the modules fit together.
//!
//! The binary is the product. The public modules are there for its tests and benchmarks, and may
//! change in any release.

pub mod cli;
pub mod config;
pub mod error;
mod http;
pub mod input;
mod jobs;
pub mod learn;
pub mod model;
pub mod model_file;
mod origin;
mod plot;
mod pool;
pub mod progress;
mod registry;
mod resident;
mod store;
mod telemetry;
