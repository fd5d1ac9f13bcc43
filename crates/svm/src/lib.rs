//! Support vector machines that give LIBSVM's answers, quickly.
//!
//! ```
//! use ndarray::array;
//! use widelane_svm::{Control, Formulation, Kernel, Predictor, Rows, Targets, Trainer, TrainingSet};
//!
//! // Two negative points and a positive one, with the widest street between them.
//! let rows = Rows::from(array![[0.0, 0.0], [2.0, 2.0], [3.0, 0.0]]);
//! let set = TrainingSet {
//!     rows: &rows,
//!     targets: Targets::Classes { labels: &[0, 0, 1], count: 2 },
//!     weights: &[1.0; 3],
//! };
//! let control = Control::default();
//! let hard_margin = Formulation::CSvc { c: f64::INFINITY };
//! let fit = Trainer::new(set, Kernel::Linear, 1, &control)?.fit(hard_margin, 1e-6)?;
//! assert!((fit.summary.objective - 4.0 / 9.0).abs() < 1e-6);
//!
//! let predictor = Predictor::new(fit.svm);
//! let answers = predictor.predict(&Rows::from(array![[3.0, 1.0]]), &control)?;
//! assert_eq!(answers.classes, [1]);
//! assert!((answers.values[0] - 1.0 / 3.0).abs() < 1e-5);
//! # Ok::<(), widelane_svm::Error>(())
//! ```
//!
//! A [`Trainer`] sets each [`Formulation`] up as one general quadratic problem per machine, and
//! the one solver solves it. The result is an [`Svm`], plain data that can be stored; a
//! [`Predictor`] lays it out for scoring. Training and scoring spend their time in the same
//! operator, which computes tiles of kernel values between two sets of [`Rows`].
//!
//! Parallel work runs on the rayon pool of the calling thread, and sums are taken in a fixed
//! order, so results do not depend on the number of threads.

mod control;
mod error;
mod formulation;
mod index;
mod kernel;
mod machine;
mod memory;
mod parallel;
mod precision;
mod rows;
mod solver;

pub use control::{Control, Progress};
pub use error::Error;
pub use formulation::{
    Fit, Folds, Formulation, Summary, Targets, Trainer, TrainingSet, largest_feasible_nu,
};
pub use kernel::Kernel;
pub use machine::{
    Answers, Blend, Machine, Predictor, Sigmoid, Svm, Swap, Swapper, Task, Threshold, class_pairs,
    class_score,
};
pub use memory::{Budget, OutOfMemory, Reservation, Urgency};
pub use parallel::run_tasks;
pub use precision::Precision;
pub use rows::{Row, Rows, SparseRows, Statistics};
