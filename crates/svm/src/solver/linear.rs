//! A head start for the linear kernel: dual coordinate descent (Hsieh et al., ICML 2008).
//!
//! With w at hand a step costs one row, so a few passes come near the optimum in linear time. Single
//! coordinates cannot keep the equality, so it is enforced by an augmented Lagrangian, whose
//! multiplier is the bias. The result is only a feasible start: the solver finishes it to `tol`.

use super::problem::Problem;
use crate::Error;
use crate::index::{By, VariableId};
use crate::kernel::Gram;
use crate::kernel::simd::Real;

/// Smaller problems are solved in a round or two anyway.
const FEWEST_ROWS: usize = 3000;
/// It stops at this gap, or after the steps of so many full passes.
const GOOD_ENOUGH: f64 = 0.01;
const MOST_PASSES: usize = 40;
/// A pass counts as so many steps more than it takes, which bounds the number of short ones.
const STEPS_PER_PASS: usize = 100;
/// The weight of the equality, as a share of a row's mean squared norm.
const PENALTY: f64 = 0.03;
/// A variable pressed against its bound by this share of the worst violation is left alone.
const SETTLED: f64 = 0.3;

/// A better start than zero, for the problems that have one group and start there.
pub fn head_start<T: Real>(
    gram: &Gram<'_, T>,
    problem: &Problem,
    beta: &By<VariableId, f64>,
) -> Result<Option<By<VariableId, f64>>, Error> {
    let suits = problem.rows.len() >= FEWEST_ROWS
        && problem.margin == super::Margin::Soft
        && beta.iter().all(|&beta| beta == 0.0);
    let Some((layout, samples)) = gram.folded().filter(|_| suits) else { return Ok(None) };
    let variables = &problem.variables;
    let row_of = |variable: VariableId| gram.source_row(problem.row_of(variable));
    let mean_norm = variables.places().map(|at| samples.squared_norm(row_of(at))).sum::<f64>()
        / variables.len() as f64;
    let penalty = PENALTY * mean_norm.max(f64::MIN_POSITIVE);

    let (mut beta, mut weights) = (beta.clone(), vec![0.0; layout.slot_count()]);
    let (mut active, mut random): (Vec<VariableId>, _) =
        (variables.places().collect(), fastrand::Rng::with_seed(0));
    let (mut multiplier, mut total, mut settled, mut steps) = (0.0, 0.0, f64::INFINITY, 0);
    while steps < MOST_PASSES * variables.len() {
        gram.control.check()?;
        random.shuffle(&mut active);
        steps += active.len() + STEPS_PER_PASS;
        let mut worst: f64 = 0.0;
        active.retain(|&at| {
            let row = row_of(at);
            let (variable, beta) = (&variables[at], &mut beta[at]);
            let score = variable.target - samples.dot(&weights, row) - multiplier - penalty * total;
            if *beta == if score > 0.0 { variable.upper } else { variable.lower } {
                return score.abs() <= settled;
            }
            worst = worst.max(score.abs());
            let next = (*beta + score / (samples.squared_norm(row) + penalty))
                .clamp(variable.lower, variable.upper);
            samples.add_to(&mut weights, next - *beta, row);
            (total, *beta) = (total + next - *beta, next);
            true
        });
        (multiplier, settled) = (multiplier + penalty * total, worst * SETTLED);
        if worst <= GOOD_ENOUGH {
            break;
        }
    }
    // Shrinking towards zero restores the equality within any bounds. Free variables go first.
    let mut total: f64 = beta.iter().sum();
    for only_free in [true, false] {
        for (beta, _) in beta
            .iter_mut()
            .zip(variables.iter())
            .filter(|(beta, variable)| !only_free || variable.is_free(**beta))
        {
            let removed = total.max(beta.min(0.0)).min(beta.max(0.0));
            (*beta, total) = (*beta - removed, total - removed);
        }
    }
    Ok(total.is_finite().then_some(beta))
}
