use crate::memory::OutOfMemory;

/// Why training or prediction gave no result.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("the work was cancelled")]
    Cancelled,
    #[error("the time limit passed with a gap of {gap:.3e}")]
    TimedOut { gap: f64 },
    #[error("the solver reached its limit of {limit} iterations")]
    TooManyIterations { limit: u64 },
    #[error("rounding error keeps the solver at a gap of {gap:.3e}")]
    Stalled { gap: f64 },
    #[error("no street separates the classes")]
    NotSeparable,
    #[error("the margin vanishes at this nu")]
    VanishingMargin,
    #[error("nu is infeasible for these classes: the largest feasible is {largest}")]
    InfeasibleNu { largest: f64 },
    /// `row` counts from 0.
    #[error("a kernel or decision value is too large for a 64-bit number")]
    NotFinite { row: usize },
    #[error("invalid training set: {0}")]
    Invalid(&'static str),
    #[error(transparent)]
    OutOfMemory(#[from] OutOfMemory),
}
