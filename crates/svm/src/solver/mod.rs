//! A two-level SMO solver for the dual [`Problem`].
//!
//! Each round ([`rounds`]) picks a working set of the worst violators ([`working_set`]), solves it
//! on its block of the kernel matrix ([`smo`], with help from [`newton`]), and updates the gradient
//! for the variables that moved ([`update`]) on the rows that have not settled ([`state`]). It
//! stops on LIBSVM's rule: no pair of variables violates the KKT conditions by more than `tol`.
//! The [`linear`] kernel gets a head start.
//!
//! This module decides the precision. Kernel values are `f32` where the data allows; the result
//! is then checked against `f64`, and finished in `f64` if it has to be.

mod linear;
mod newton;
mod problem;
mod rounds;
mod smo;
mod state;
mod update;
mod working_set;

pub(crate) use problem::{Margin, Problem, Solution, Variable};
use rounds::{Ending, Rounds};

use crate::Error;
use crate::kernel::Dataset;

/// What the solver's own vectors take for each variable, at most.
const BYTES_PER_VARIABLE: usize = 200;
/// `f32` gives up when its estimated error is this many times `tol`.
const SINGLE_NOISE_LIMIT: f64 = 100.0;
/// `f64` gives up when its estimated error is this share of the margin, or of the targets.
const DOUBLE_NOISE_LIMIT: f64 = 0.1;
const PROBES: usize = 24;

pub(crate) fn solve(dataset: &Dataset<'_>, problem: &Problem) -> Result<Solution, Error> {
    let _held = dataset.control().memory.reserve(problem.variables.len() * BYTES_PER_VARIABLE)?;
    let (mut beta, mut iterations) = (problem.start.clone(), 0);
    if let Some(gram) = dataset.single(&problem.rows).filter(|_| problem.margin != Margin::Hard) {
        let mut rounds = Rounds::new(dataset, gram, problem, beta)?;
        if solve_in_single(dataset, &mut rounds)? {
            return Ok(rounds.into_solution());
        }
        (beta, iterations) = (rounds.state.beta, rounds.iterations);
        if !beta.iter().all(|beta| beta.is_finite()) {
            beta.clone_from(&problem.start);
        }
    }
    dataset.with_double(&problem.rows, |gram| {
        let mut rounds = Rounds::new(dataset, gram, problem, beta)?;
        rounds.iterations = iterations;
        let scale =
            problem.variables.iter().fold(1.0, |scale, variable| variable.target.abs().max(scale));
        match rounds.run(problem.tol, DOUBLE_NOISE_LIMIT * scale)? {
            Ending::Converged if rounds.noise() <= DOUBLE_NOISE_LIMIT * scale => {
                Ok(rounds.into_solution())
            }
            Ending::Converged | Ending::TooNoisy if problem.margin == Margin::Hard => {
                Err(Error::NotSeparable)
            }
            Ending::TooNoisy | Ending::Stalled if problem.margin == Margin::Variable => {
                Err(Error::VanishingMargin)
            }
            _ => Err(Error::Stalled { gap: rounds.state.extremes().gap().max(rounds.noise()) }),
        }
    })
}

/// Whether `f32` gave a solution whose true gap meets the tolerance.
fn solve_in_single(dataset: &Dataset<'_>, rounds: &mut Rounds<'_, f32>) -> Result<bool, Error> {
    let tol = rounds.state.problem.tol;
    if rounds.run(tol, SINGLE_NOISE_LIMIT * tol)? != Ending::Converged {
        return Ok(false);
    }
    let unit = rounds.unit(&rounds.state.extremes());
    if rounds.noise() <= tol * unit / 20.0 {
        return Ok(true);
    }
    // An error of e in the outputs can hide 2e of gap. Up to tol/10 is let stand; a little more
    // is made up for by closing the gap further, which costs far less than `f64`.
    let error = measured_error(dataset, rounds)? / unit;
    Ok(error <= tol / 10.0
        || error <= tol / 2.0
            && rounds.run(1.2 * tol - 2.0 * error, f64::INFINITY)? == Ending::Converged)
}

/// The largest difference from `f64` among a spread of outputs and the most exposed ones.
fn measured_error(dataset: &Dataset<'_>, rounds: &Rounds<'_, f32>) -> Result<f64, Error> {
    let (state, rows) = (&rounds.state, &rounds.state.problem.rows);
    let mut probes: Vec<u32> =
        (0..rows.len() as u32).filter(|&row| state.coefficient(row) != 0.0).collect();
    let spread: Vec<u32> = probes.iter().copied().step_by(probes.len() / PROBES + 1).collect();
    let exposure =
        |&row: &u32| dataset.rounding_scale(rows[row as usize]) * state.coefficient(row).abs();
    if probes.len() > PROBES / 3 {
        probes.select_nth_unstable_by(PROBES / 3, |a, b| exposure(b).total_cmp(&exposure(a)));
        probes.truncate(PROBES / 3);
    }
    probes.extend(spread);
    let in_dataset: Vec<u32> = probes.iter().map(|&row| rows[row as usize]).collect();
    let exact = dataset.exact_sums(&problem::terms(state.problem, &state.beta), &in_dataset)?;
    Ok(probes
        .iter()
        .zip(exact)
        .map(|(&row, exact)| (state.outputs[row as usize] - exact).abs())
        .fold(0.0, f64::max))
}
