//! A two-level SMO solver for the dual [`Problem`].
//!
//! Each round ([`rounds`]) picks a working set of the worst violators ([`working_set`]), solves it
//! on its block of the kernel matrix ([`smo`], with help from [`newton`]), and updates the gradient
//! for the variables that moved on the rows that have not settled ([`state`]). It
//! stops on LIBSVM's rule: no pair of variables violates the KKT conditions by more than `tol`.
//! The [`linear`] kernel gets a head start, and equal rows are [merged](merging) first.
//!
//! A run that has converged is [`confirm`]ed under the [policy on precision](crate::precision), or
//! else goes on in the next precision.

mod confirm;
mod linear;
mod merging;
mod newton;
mod problem;
mod rounds;
mod smo;
mod state;
mod working_set;

use std::ops::ControlFlow;

pub(crate) use problem::{Margin, Problem, Solution, Variable};
use rounds::{Ending, Rounds};

use crate::index::{By, VariableId};
use crate::kernel::simd::Real;
use crate::kernel::{Dataset, Gram, GramWork};
use crate::{Error, Precision};

/// What the solver's own vectors take for each variable, at most.
const BYTES_PER_VARIABLE: usize = 280;
/// A precision gives way to the next when its estimated error is this many times `tol`.
const NOISE_LIMIT: f64 = 100.0;
/// `f64` gives up when its estimated error is this share of the margin, or of the targets.
const LAST_NOISE_LIMIT: f64 = 0.1;

pub(crate) fn solve(dataset: &Dataset<'_>, problem: &Problem) -> Result<Solution, Error> {
    let _held = dataset.control().memory.reserve(problem.variables.len() * BYTES_PER_VARIABLE)?;
    let Some(originals) = dataset.originals() else { return solve_distinct(dataset, problem) };
    let merger = merging::Merger::new(problem, originals);
    let merged = solve_distinct(dataset, &merger.problem)?;
    Ok(Solution { beta: merger.share_out(problem, &merged.beta), ..merged })
}

fn solve_distinct(dataset: &Dataset<'_>, problem: &Problem) -> Result<Solution, Error> {
    // Only `f64` can tell a narrow street from none.
    let precision =
        if problem.margin == Margin::Hard { Precision::F64 } else { dataset.first_precision() };
    let mut attempt =
        Attempt { dataset, problem, precision, beta: problem.start.clone(), iterations: 0 };
    loop {
        match dataset.with_gram(attempt.precision, &problem.rows, attempt)? {
            ControlFlow::Break(solution) => return Ok(solution),
            ControlFlow::Continue(next) => attempt = next,
        }
    }
}

/// A run in one precision, from where the last one ended.
struct Attempt<'a> {
    dataset: &'a Dataset<'a>,
    problem: &'a Problem,
    precision: Precision,
    beta: By<VariableId, f64>,
    iterations: u64,
}

impl GramWork for Attempt<'_> {
    type Output = ControlFlow<Solution, Self>;

    fn run<T: Real>(self, gram: Gram<'_, T>) -> Result<Self::Output, Error> {
        let (problem, finer) = (self.problem, self.precision.finer());
        let mut rounds = Rounds::new(self.dataset, gram, self.precision, problem, self.beta)?;
        rounds.iterations = self.iterations;
        let scale = problem.variables.iter().fold(1.0, |scale, it| it.target.abs().max(scale));
        let noise_limit =
            if finer.is_some() { NOISE_LIMIT * problem.tol } else { LAST_NOISE_LIMIT * scale };
        let ending = match rounds.run(problem.tol, noise_limit)? {
            Ending::Converged if rounds.noise() > noise_limit => Ending::TooNoisy,
            ending => ending,
        };
        if ending == Ending::Converged
            && let Some(error) = confirm::confirm(&mut rounds)?
        {
            return rounds.into_solution(error).map(ControlFlow::Break);
        }
        let Some(precision) = finer else {
            return Err(match (ending, problem.margin) {
                (Ending::TooNoisy, Margin::Hard) => Error::NotSeparable,
                (Ending::TooNoisy | Ending::Stalled, Margin::Variable) => Error::VanishingMargin,
                _ => Error::Stalled { gap: rounds.state.extremes().gap().max(rounds.noise()) },
            });
        };
        let is_finite = rounds.state.beta.iter().all(|beta| beta.is_finite());
        let beta = if is_finite { rounds.state.beta } else { problem.start.clone() };
        Ok(ControlFlow::Continue(Self { precision, beta, iterations: rounds.iterations, ..self }))
    }
}
