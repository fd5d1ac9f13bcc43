//! The outer loop: choose a working set, solve it, update the gradient, shrink.

use super::linear;
use super::newton::Pacing;
use super::problem::{Margin, Problem, Solution, Variable};
use super::smo::Subproblem;
use super::state::{Extremes, State};
use super::update::{Move, apply};
use super::working_set::WorkingSet;
use crate::Error;
use crate::kernel::simd::Real;
use crate::kernel::{Block, Change, Dataset, Gram};

/// A street narrower than this share of the data's spread counts as none.
const NARROWEST_STREET: f64 = 1e-6;
/// A round ends when its working set's gap is this share of the whole problem's.
const ROUND_GOAL: f64 = 0.25;
/// The rows set aside are looked at again when the gap has fallen to this share. Each look costs
/// about as much as predicting on them.
const REVIEW_AFTER: f64 = 0.005;
/// Rounds without progress before the solver calls it a stall.
const PATIENCE: u32 = 60;
/// It also calls it a stall when the gap has not halved in the iterations that LIBSVM gives a whole
/// run: the larger of this number, and the second for each variable.
const STALLED_ITERATIONS: [u64; 2] = [10_000_000, 100];

/// Why a run of rounds ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Converged,
    /// Rounding error has grown too large for this precision.
    TooNoisy,
    Stalled,
}

pub struct Rounds<'a, T> {
    pub state: State<'a>,
    pub iterations: u64,
    dataset: &'a Dataset<'a>,
    gram: Gram<'a, T>,
    working_set: WorkingSet,
    pacing: Pacing,
    /// Σ (coefficient × rounding scale)²: the square of the outputs' error, in roundoffs.
    squared_noise: f64,
    /// The largest squared distance between two rows in the kernel's space, so far as seen.
    squared_spread: f64,
    total_gain: f64,
}

impl<'a, T: Real> Rounds<'a, T> {
    pub fn new(
        dataset: &'a Dataset<'a>,
        gram: Gram<'a, T>,
        problem: &'a Problem,
        beta: Vec<f64>,
    ) -> Result<Self, Error> {
        let beta = linear::head_start(&gram, problem, &beta)?.unwrap_or(beta);
        let mut rounds = Self {
            state: State::new(problem, beta, &gram)?,
            working_set: WorkingSet::new(
                problem.variables.len(),
                gram.folded().is_some(),
                dataset.control().cache_bytes / size_of::<T>(),
            ),
            iterations: 0,
            dataset,
            gram,
            pacing: Pacing::default(),
            squared_noise: 0.0,
            squared_spread: 0.0,
            total_gain: 0.0,
        };
        rounds.squared_noise =
            rounds.state.active.iter().map(|&row| rounds.squared_noise_of(row)).sum();
        Ok(rounds)
    }

    /// An estimate of the rounding error in the outputs.
    pub fn noise(&self) -> f64 {
        T::ROUNDOFF * self.squared_noise.max(0.0).sqrt()
    }

    /// The same for the output that is rounded most. Under a polynomial, a long row's can be far
    /// worse than those of the support vectors.
    pub fn worst_noise(&self) -> f64 {
        let rows = &self.state.problem.rows;
        let (mut largest, mut weighted) = (0.0, 0.0);
        for (row, &in_dataset) in (0..).zip(rows) {
            let scale = self.dataset.rounding_scale(in_dataset);
            largest = scale.max(largest);
            weighted += (self.state.coefficient(row) * scale.sqrt()).powi(2);
        }
        T::ROUNDOFF * f64::sqrt(weighted) * f64::sqrt(largest)
    }

    /// The largest gap that meets the problem's tolerance.
    pub fn allowed_gap(&self) -> f64 {
        self.state.problem.tol * self.unit(&self.state.extremes())
    }

    fn squared_noise_of(&self, row: u32) -> f64 {
        (self.state.coefficient(row)
            * self.dataset.rounding_scale(self.state.problem.rows[row as usize]))
        .powi(2)
    }

    /// The size of gap that counts as 1.
    fn unit(&self, extremes: &Extremes) -> f64 {
        if self.state.problem.margin != Margin::Variable {
            return 1.0;
        }
        // The levels lie within the gap of their middles, so this never overstates the margin by
        // much, and never asks for more than the gap can tell yet.
        let margin = (extremes.middle(1) - extremes.middle(0)) / 2.0;
        margin.max(extremes.gap()).min(1.0)
    }

    /// Runs until the gap over all variables is at most `tol`, or the noise passes `noise_limit`.
    pub fn run(&mut self, tol: f64, noise_limit: f64) -> Result<Ending, Error> {
        let control = self.dataset.control();
        let (mut best_gap, mut idle_rounds) = (f64::INFINITY, 0);
        let (mut halved_gap, mut halved_at) = (f64::INFINITY, self.iterations);
        let [fewest, for_each] = STALLED_ITERATIONS;
        let stalled_after = fewest.max(for_each * self.state.beta.len() as u64);
        // The gap at which the rows set aside are next looked at again.
        let mut review_gap = f64::NAN;
        loop {
            control.check()?;
            let mut extremes = self.state.extremes();
            if review_gap.is_nan() || extremes.gap() <= review_gap.max(tol * self.unit(&extremes)) {
                self.state.review(&self.gram, &extremes, tol)?;
                extremes = self.state.extremes();
                if self.state.problem.margin == Margin::Variable && self.street_has_closed() {
                    return Err(Error::VanishingMargin);
                }
                if extremes.gap() <= tol * self.unit(&extremes) {
                    return Ok(Ending::Converged);
                }
                review_gap = extremes.gap() * REVIEW_AFTER;
            }
            let (gap, unit) = (extremes.gap(), self.unit(&extremes));
            if self.noise() > noise_limit * unit {
                return Ok(Ending::TooNoisy);
            }
            if let Some(limit) = control.iteration_limit.filter(|&limit| self.iterations > limit) {
                return Err(Error::TooManyIterations { limit });
            }
            self.state.shrink(&extremes);
            let gain = self.round(
                &extremes,
                0.9 * (tol * unit).max(if self.state.has_shrunk() { review_gap } else { 0.0 }),
            )?;
            if !gain.is_finite() {
                return Ok(Ending::TooNoisy);
            }
            self.total_gain += gain;
            let progressed = gap < 0.99 * best_gap || gain > 1e-15 * self.total_gain;
            (best_gap, idle_rounds) =
                (best_gap.min(gap), if progressed { 0 } else { idle_rounds + 1 });
            if gap <= halved_gap / 2.0 {
                (halved_gap, halved_at) = (gap, self.iterations);
            }
            if idle_rounds > PATIENCE || self.iterations - halved_at > stalled_after {
                return Ok(Ending::Stalled);
            }
            if self.state.problem.margin == Margin::Hard {
                self.stretch_to_best_multiple()?;
            }
        }
    }

    /// Optimises one working set, no further than `final_gap`, and returns the objective's gain.
    fn round(&mut self, extremes: &Extremes, final_gap: f64) -> Result<f64, Error> {
        let is_everything = self.working_set.renew(&self.state, extremes);
        let (state, control) = (&self.state, self.dataset.control());
        let members: Vec<usize> =
            self.working_set.members.iter().map(|&member| member as usize).collect();
        let rows: Vec<u32> = members.iter().map(|&member| state.row_of(member)).collect();
        let variables: Vec<Variable> =
            members.iter().map(|&member| state.problem.variables[member]).collect();
        let middles = [extremes.middle(0), extremes.middle(1)];
        let relative_score = |state: &State<'_>, at: usize| {
            state.score(members[at]) - middles[usize::from(variables[at].group)]
        };
        let scores: Vec<f64> = (0..members.len()).map(|at| relative_score(state, at)).collect();
        let before: Vec<f64> = members.iter().map(|&member| state.beta[member]).collect();

        self.gram.follow(&state.active)?;
        let mut subproblem = Subproblem::new(
            Block::new(&mut self.gram, &rows)?,
            &variables,
            before.clone(),
            &scores,
        )?;
        let share = if is_everything { 200.0 * T::ROUNDOFF } else { ROUND_GOAL };
        let limit =
            members.len() as u64 * if state.problem.margin == Margin::Soft { 100 } else { 4 };
        let iterations = subproblem.solve(
            final_gap.max(share * extremes.gap()),
            limit,
            &mut self.pacing,
            control,
        )?;
        if is_everything {
            subproblem.polish(iterations);
        }
        self.squared_spread = self.squared_spread.max(subproblem.squared_spread());
        let (after, (lines, held)) = (subproblem.beta, subproblem.block.into_lines());
        self.iterations += iterations;
        control.report_round(iterations, extremes.gap() / self.unit(extremes));

        let moved = || (0..members.len()).filter(|&at| after[at] != before[at]);
        for at in moved() {
            self.squared_noise -= self.squared_noise_of(rows[at]);
            self.state.beta[members[at]] = after[at];
            self.squared_noise += self.squared_noise_of(rows[at]);
        }
        let describe = |at: usize| Move {
            member: at,
            change: Change { row: rows[at], amount: after[at] - before[at] },
            is_free: variables[at].is_free(after[at]),
        };
        apply(
            &mut self.state,
            &mut self.gram,
            &moved().map(describe).collect::<Vec<_>>(),
            &rows,
            (lines, held),
        )?;
        let change = |at: usize| after[at] - before[at];
        let (then, now) = moved().fold((0.0, 0.0), |(then, now), at| {
            (then + change(at) * scores[at], now + change(at) * relative_score(&self.state, at))
        });
        self.state.travelled += f64::abs(then - now).sqrt();
        Ok((then + now) / 2.0)
    }

    /// Any feasible α bounds the street's width by 2‖w‖/Σα.
    fn street_has_closed(&self) -> bool {
        let total: f64 = self.state.beta.iter().map(|beta| beta.abs()).sum();
        let squared_w = self.state.objective_terms().1;
        // The sigmoid kernel, which the hard margin never has, can make it truly negative.
        let squared_w =
            if self.state.problem.margin == Margin::Hard { squared_w } else { squared_w.abs() };
        // Only `f64` can tell so narrow a street from rounding error.
        T::ROUNDOFF < 1e-10
            && total > 0.0
            && 4.0 * squared_w <= (NARROWEST_STREET * total).powi(2) * self.squared_spread
    }

    /// Under a hard margin any multiple of α is feasible. Taking the best one makes α grow
    /// geometrically when no street exists, so that the bound on its width closes quickly.
    fn stretch_to_best_multiple(&mut self) -> Result<(), Error> {
        if self.street_has_closed() {
            return Err(Error::NotSeparable);
        }
        let (total, squared_w) = self.state.objective_terms();
        if total > 1.1 * squared_w {
            self.state.rescale(total / squared_w);
            self.squared_noise *= (total / squared_w).powi(2);
        }
        Ok(())
    }

    /// The solution of a run that has converged, with this `error` in its outputs.
    pub fn into_solution(mut self, error: f64) -> Result<Solution, Error> {
        self.state.snap_to_bounds();
        let mut extremes = self.state.extremes();
        // Without a free variable, a level lies midway between the extremes of all the others.
        if extremes.lacks_free_variable() {
            self.state.review(&self.gram, &extremes, f64::INFINITY)?;
            extremes = self.state.extremes();
        }
        let (linear, squared_w) = self.state.objective_terms();
        Ok(Solution {
            levels: extremes.levels(),
            objective: linear - squared_w / 2.0,
            gap: extremes.gap() + 2.0 * error,
            iterations: self.iterations,
            beta: self.state.beta,
        })
    }
}
