//! How far a training has come.

use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};
use svm::Control;
use utoipa::ToSchema;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Waiting,
    Reading,
    Validating,
    Searching,
    Training,
    Calibrating,
    Saving,
    Done,
}

/// Phases follow in order and counts only rise, unless the job has to wait for memory and starts
/// again. `machines` grows as a training goes on.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Progress {
    pub phase: Phase,
    pub machines_done: u64,
    pub machines: u64,
    /// A candidate that has run some of its folds counts in part.
    pub candidates_done: f64,
    /// Known from the start. For `search=auto` it is the most that may be tried.
    pub candidates: f64,
    pub iterations: u64,
    /// How many the solvers have computed.
    #[serde(default)]
    pub kernel_values: u64,
    /// The latest KKT violation. A machine is done when it reaches `tol`.
    pub gap: Option<f64>,
    pub tol: Option<f64>,
}

/// What a [`Control`] does not count.
#[derive(Default)]
pub struct Stage {
    pub phase: Phase,
    /// Each candidate counts once for each fold.
    pub fits_done: usize,
    pub fits: usize,
    pub folds: usize,
    pub tol: Option<f64>,
}

#[derive(Default)]
pub struct Tracker(Mutex<Stage>);

impl Tracker {
    fn stage(&self) -> MutexGuard<'_, Stage> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn update(&self, change: impl FnOnce(&mut Stage)) {
        change(&mut self.stage());
    }

    pub fn enter(&self, phase: Phase) {
        self.stage().phase = phase;
    }

    pub fn progress(&self, control: &Control) -> Progress {
        let (stage, solver) = (self.stage(), control.progress());
        let candidates = |fits: usize| fits as f64 / stage.folds.max(1) as f64;
        Progress {
            phase: stage.phase,
            machines_done: solver.machines_done,
            machines: solver.machines,
            candidates_done: candidates(stage.fits_done.min(stage.fits)),
            candidates: candidates(stage.fits),
            iterations: solver.iterations,
            kernel_values: solver.kernel_values,
            gap: (solver.iterations > 0).then_some(solver.gap),
            tol: stage.tol,
        }
    }
}
