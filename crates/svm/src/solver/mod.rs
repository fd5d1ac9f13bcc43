//! A two-level SMO solver for the dual [`Problem`].
//!
//! Each round ([`rounds`]) picks a working set of the worst violators ([`working_set`]), solves it
//! on its block of the kernel matrix ([`smo`], with help from [`newton`]), and updates the gradient
//! for the variables that moved ([`update`]) on the rows that have not settled ([`state`]). It
//! stops on LIBSVM's rule: no pair of variables violates the KKT conditions by more than `tol`.
//! The [`linear`] kernel gets a head start.
//!
//! This module decides the precision. Kernel values are `f32` where the data allows, and the run is
//! finished in `f64` if it has to be. Each precision is checked against the next when its rounding
//! error could matter, and the gap that is reported includes that error.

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
use crate::kernel::simd::Real;

/// What the solver's own vectors take for each variable, at most.
const BYTES_PER_VARIABLE: usize = 200;
/// `f32` gives up when its estimated error is this many times `tol`.
const SINGLE_NOISE_LIMIT: f64 = 100.0;
/// `f64` gives up when its estimated error is this share of the margin, or of the targets.
const DOUBLE_NOISE_LIMIT: f64 = 0.1;
/// An estimated error up to this share of `tol` is allowed for without being measured.
const NEGLIGIBLE_ERROR: f64 = 0.05;
/// With more measured error than this share of `tol`, closing the gap cannot make up for it.
const TOLERABLE_ERROR: f64 = 0.45;
/// The error of one output can be this many times the estimate, which is a root mean square.
const PEAK_OVER_ESTIMATE: f64 = 2.0;
/// The largest error can be this many times the largest among the probes.
const PEAK_OVER_PROBES: f64 = 1.5;
const PROBES: usize = 24;
/// How often `f64` starts again from outputs in extended precision.
const REFINEMENTS: usize = 6;

pub(crate) fn solve(dataset: &Dataset<'_>, problem: &Problem) -> Result<Solution, Error> {
    let _held = dataset.control().memory.reserve(problem.variables.len() * BYTES_PER_VARIABLE)?;
    let (mut beta, mut iterations) = (problem.start.clone(), 0);
    if let Some(gram) = dataset.single(&problem.rows).filter(|_| problem.margin != Margin::Hard) {
        let mut rounds = Rounds::new(dataset, gram, problem, beta)?;
        if let Some(error) = solve_in_single(dataset, &mut rounds)? {
            return rounds.into_solution(error);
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
                let error = confirm_in_double(dataset, &mut rounds)?;
                rounds.into_solution(error)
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

/// The error in the outputs, if `f32` gave a solution whose true gap meets the tolerance.
fn solve_in_single(
    dataset: &Dataset<'_>,
    rounds: &mut Rounds<'_, f32>,
) -> Result<Option<f64>, Error> {
    let tol = rounds.state.problem.tol;
    if rounds.run(tol, SINGLE_NOISE_LIMIT * tol)? != Ending::Converged {
        return Ok(None);
    }
    let mut error = PEAK_OVER_ESTIMATE * rounds.worst_noise();
    if error > NEGLIGIBLE_ERROR * rounds.allowed_gap() {
        error = PEAK_OVER_PROBES * measured_error(dataset, rounds)?;
    }
    Ok(make_room_for(error, rounds)?.then_some(error))
}

/// The error in the outputs of a converged `f64` run, once its true gap meets the tolerance.
fn confirm_in_double(dataset: &Dataset<'_>, rounds: &mut Rounds<'_, f64>) -> Result<f64, Error> {
    let problem = rounds.state.problem;
    let estimate = PEAK_OVER_ESTIMATE * rounds.worst_noise();
    if estimate <= NEGLIGIBLE_ERROR * rounds.allowed_gap() && make_room_for(estimate, rounds)? {
        return Ok(estimate);
    }
    let mut gap = f64::INFINITY;
    for _ in 0..REFINEMENTS {
        rounds.state.restore_sums();
        let terms = problem::terms(problem, &rounds.state.beta);
        rounds.state.restart(dataset.extended_sums(&terms, &problem.rows)?);
        gap = rounds.state.extremes().gap();
        // The coefficients are still rounded to `f64`, and their sum with them.
        let error = NEGLIGIBLE_ERROR * rounds.allowed_gap();
        if gap + 2.0 * error <= rounds.allowed_gap() {
            return Ok(error);
        }
        if rounds.run(problem.tol / 2.0, f64::INFINITY)? != Ending::Converged {
            break;
        }
    }
    Err(Error::Stalled { gap })
}

/// An error in the outputs can hide twice its size of gap. Closing the gap by that much more costs
/// far less than a higher precision. False if that cannot be done.
fn make_room_for<T: Real>(error: f64, rounds: &mut Rounds<'_, T>) -> Result<bool, Error> {
    let (tol, allowed) = (rounds.state.problem.tol, rounds.allowed_gap());
    Ok(rounds.state.extremes().gap() + 2.0 * error <= allowed
        || error <= TOLERABLE_ERROR * allowed
            && rounds.run(tol * (1.0 - 2.0 * error / allowed), f64::INFINITY)? == Ending::Converged)
}

/// The largest difference from `f64` among a spread of outputs and the most exposed ones.
fn measured_error(dataset: &Dataset<'_>, rounds: &Rounds<'_, f32>) -> Result<f64, Error> {
    let (state, rows) = (&rounds.state, &rounds.state.problem.rows);
    let mut support: Vec<u32> =
        (0..rows.len() as u32).filter(|&row| state.coefficient(row) != 0.0).collect();
    let mut probes: Vec<u32> =
        support.iter().copied().step_by(support.len() / PROBES + 1).collect();
    // A long row is rounded most against the others, and one with a large coefficient against itself.
    for power in [0, 1] {
        let exposure = |&row: &u32| {
            dataset.rounding_scale(rows[row as usize]) * state.coefficient(row).abs().powi(power)
        };
        if support.len() > PROBES / 3 {
            support.select_nth_unstable_by(PROBES / 3, |a, b| exposure(b).total_cmp(&exposure(a)));
        }
        probes.extend(support.iter().take(PROBES / 3));
    }
    let in_dataset: Vec<u32> = probes.iter().map(|&row| rows[row as usize]).collect();
    let exact = dataset.double_sums(&problem::terms(state.problem, &state.beta), &in_dataset)?;
    Ok(probes
        .iter()
        .zip(exact)
        .map(|(&row, exact)| (state.outputs[row as usize] - exact).abs())
        .fold(0.0, f64::max))
}
