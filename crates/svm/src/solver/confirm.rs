//! Making sure that a run which has converged in its own precision meets the tolerance in truth.

use super::rounds::{Ending, Rounds};
use crate::index::{By, ProblemRow};
use crate::kernel::simd::Real;
use crate::precision::{self, NEGLIGIBLE, PROBES, SAFETY};
use crate::{Error, Precision};

/// With more error than this share of the allowed gap, closing the gap cannot make up for it.
const TOLERABLE: f64 = 0.4;
/// How often outputs are taken again in a finer precision before the whole run moves to one.
const REFINEMENTS: usize = 6;
/// A refinement may leave this share of the allowed gap as error. The gap is then closed to what
/// leaves room for that, and for a negligible error more.
const REFINED_ERROR: f64 = 0.2;
const REFINED_GOAL: f64 = 1.0 - 2.0 * (REFINED_ERROR + NEGLIGIBLE);

/// The error that is left in the outputs, if the true gap could be brought within the tolerance.
pub fn confirm<T: Real>(rounds: &mut Rounds<'_, T>) -> Result<Option<f64>, Error> {
    let estimate = estimate_since(rounds, &By::filled(rounds.squared_moves.len(), 0.0));
    let error = match rounds.precision {
        // There is nothing quick to measure it against.
        Precision::F64 if estimate > NEGLIGIBLE * rounds.allowed_gap() => f64::INFINITY,
        _ => precision::assess(estimate, rounds.allowed_gap(), || errors_on_probes(rounds))?,
    };
    if make_room_for(error, rounds)? { Ok(Some(error)) } else { refine(rounds, SAFETY * error) }
}

/// An error in the outputs can hide twice its size of gap. Closing the gap by that much more costs
/// far less than a finer precision. False if that cannot be done.
fn make_room_for<T: Real>(error: f64, rounds: &mut Rounds<'_, T>) -> Result<bool, Error> {
    let (tol, allowed) = (rounds.state.problem.tol, rounds.allowed_gap());
    Ok(rounds.state.extremes().gap() + 2.0 * error <= allowed
        || error <= TOLERABLE * allowed
            && rounds.run(tol * (1.0 - 2.0 * error / allowed), f64::INFINITY)? == Ending::Converged)
}

/// Iterative refinement. The rows within `doubt` of their level get finer outputs, and the run goes
/// on from there in its own precision, whose error now counts only on the small moves that are left.
fn refine<T: Real>(rounds: &mut Rounds<'_, T>, doubt: f64) -> Result<Option<f64>, Error> {
    let (dataset, problem) = (rounds.dataset, rounds.state.problem);
    for _ in 0..REFINEMENTS {
        // Twice the doubt leaves those that are passed over room to move a little.
        let refined = rounds.rows_within(2.0 * doubt)?;
        rounds.state.restore_sums();
        let before: By<ProblemRow, f64> =
            problem.rows.places().map(|row| rounds.state.coefficient(row)).collect();
        let (allowed, negligible) = (rounds.allowed_gap(), NEGLIGIBLE * rounds.allowed_gap());
        let finer = std::iter::successors(rounds.precision.finer(), |finer| finer.finer())
            .map(|finer| (finer, estimate(rounds, finer, |row| before[row])))
            .find(|&(_, error)| error <= REFINED_ERROR * allowed);
        let terms = problem.terms(&rounds.state.beta);
        let targets: Vec<u32> = refined.iter().map(|&row| problem.rows[row]).collect();
        let (outputs, error) = match finer {
            Some((finer, error)) => (dataset.sums(finer, &terms, &targets)?, error),
            // The coefficients are still rounded to `f64`, and their sum with them.
            None if rounds.precision == Precision::F64 => {
                (dataset.extended_sums(&terms, &targets)?, negligible)
            }
            None => return Ok(None),
        };
        refined.iter().zip(outputs).for_each(|(&row, output)| rounds.state.outputs[row] = output);
        if rounds.state.extremes().gap() + 2.0 * error <= rounds.allowed_gap() {
            return Ok(Some(error));
        }
        rounds.squared_moves.fill(0.0);
        if rounds.run(REFINED_GOAL * problem.tol, f64::INFINITY)? != Ending::Converged {
            return Ok(None);
        }
        let added = estimate_since(rounds, &before);
        let is_refined = |row: &ProblemRow| refined.binary_search(row).is_ok();
        if added <= negligible
            && doubt.is_finite()
            && rounds.rows_within(doubt)?.iter().all(is_refined)
        {
            return Ok(Some(error + added));
        }
    }
    Ok(None)
}

/// The largest error that the run has added to the outputs since they were right for the coefficients
/// `before`. Kernel values are off alike each time, but every move is rounded anew.
fn estimate_since<T: Real>(rounds: &Rounds<'_, T>, before: &By<ProblemRow, f64>) -> f64 {
    let net = estimate(rounds, rounds.precision, |row| rounds.state.coefficient(row) - before[row]);
    let path = estimate(rounds, rounds.precision.max(Precision::F32), |row| {
        rounds.squared_moves[row].sqrt()
    });
    net.max(path)
}

/// The largest error that a precision leaves in the sums of these coefficients.
fn estimate<T: Real>(
    rounds: &Rounds<'_, T>,
    precision: Precision,
    coefficient: impl Fn(ProblemRow) -> f64,
) -> f64 {
    let errors = rounds.state.problem.rows.iter().map(|&row| rounds.dataset.error(precision, row));
    precision::estimate(
        rounds.state.problem.rows.places().map(coefficient).zip(errors.clone()),
        errors.fold(0.0, f64::max),
    )
}

fn errors_on_probes<T: Real>(rounds: &Rounds<'_, T>) -> Result<impl Iterator<Item = f64>, Error> {
    let (state, rows) = (&rounds.state, &rounds.state.problem.rows);
    let support: Vec<ProblemRow> =
        rows.places().filter(|&row| state.coefficient(row) != 0.0).collect();
    let term = |&row: &ProblemRow| {
        (state.coefficient(row), rounds.dataset.error(rounds.precision, rows[row]))
    };
    let probes: Vec<ProblemRow> =
        precision::probes(&Vec::from_iter(support.iter().map(term)), PROBES)
            .into_iter()
            .map(|at| support[at])
            .collect();
    let targets: Vec<u32> = probes.iter().map(|&row| rows[row]).collect();
    let exact = rounds.dataset.sums(Precision::F64, &state.problem.terms(&state.beta), &targets)?;
    Ok(probes.into_iter().zip(exact).map(|(row, exact)| state.outputs[row] - exact))
}
