//! The service through real HTTP: each test starts the binary on a database of its own.
//!
//! Tests named `…::postgres` are ignored unless asked for. They start a server of their own from
//! the programs in the folder that `POSTGRES_BIN` names. Those with `_mounted_` in their
//! names are ignored too, and need root.
#![cfg(unix)]

/// Makes a test of a function that takes a `&Database`, once for each kind.
macro_rules! on_both_databases {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            use crate::harness::Database;

            #[test]
            fn sqlite() {
                super::$name(&Database::sqlite());
            }

            #[test]
            #[ignore = "needs PostgreSQL"]
            fn postgres() {
                super::$name(&Database::postgres());
            }
        }
    )*};
}

mod access;
mod bad_input;
mod cells;
mod columns;
mod crashes;
mod data;
mod deployment;
mod documents;
mod drift;
mod explain;
mod files;
mod formats;
mod going_live;
mod hard_cases;
mod harness;
mod jobs;
mod libsvm_answers;
mod limits;
#[cfg(target_os = "linux")]
mod memory;
mod model_files;
mod neighbours;
mod numbers;
mod plots;
mod postgres;
mod reasons;
mod replicas;
mod retraining;
mod search;
mod storage;
mod tables;
mod thresholds;
mod training;
mod validation;
mod versions;
mod warnings;
