//! The outer loop: choose a working set, solve it, update the gradient, shrink.

use super::linear;
use super::newton::Pacing;
use super::problem::{Margin, Problem, Solution};
use super::smo::Subproblem;
use super::state::{Extremes, State};
use super::working_set::{Best, WorkingSet};
use crate::index::{By, Member, ProblemRow, VariableId};
use crate::kernel::simd::Real;
use crate::kernel::{Block, Dataset, Gram};
use crate::{Error, Precision};

/// A street narrower than this share of the data's spread counts as none.
const NARROWEST_STREET: f64 = 1e-6;
/// A round ends when its working set's gap is this share of the whole problem's.
const ROUND_GOAL: f64 = 0.4;
/// The rows set aside are looked at again when the gap has fallen to this share. Each look costs
/// about as much as predicting on them.
const REVIEW_AFTER: f64 = 0.005;
/// A round aims a little under the final gap, so that rounding does not call for another.
const FINAL_AIM: f64 = 0.9;
/// A set of all the active variables is solved until its gap has fallen to so many roundoffs of itself.
const ROUNDOFFS_OF_GAP: f64 = 200.0;
/// A round's iterations for each member, at most. An unbounded or variable margin is looked at sooner.
const ITERATIONS_PER_MEMBER: u64 = 100;
const ITERATIONS_PER_MEMBER_UNLESS_SOFT: u64 = 4;
/// A round has made progress if the gap falls to this share of the best, or it adds that of the objective.
const PROGRESS_IN_GAP: f64 = 0.99;
const PROGRESS_IN_OBJECTIVE: f64 = 1e-15;
/// Under a hard margin α is stretched once that would multiply it by this much.
const WORTH_STRETCHING: f64 = 1.1;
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
    pub dataset: &'a Dataset<'a>,
    pub precision: Precision,
    working_set: WorkingSet,
    block: Block<'a, T>,
    pacing: Pacing,
    /// The variables that left a bound in the last round.
    entrants: usize,
    /// The sum of the squares of each row's moves, each of which was rounded on its way into the outputs.
    pub squared_moves: By<ProblemRow, f64>,
    /// Σ (coefficient × the error of its row's values)².
    squared_noise: f64,
    /// The largest squared distance between two rows in the kernel's space, so far as seen.
    squared_spread: f64,
    total_gain: f64,
}

impl<'a, T: Real> Rounds<'a, T> {
    pub fn new(
        dataset: &'a Dataset<'a>,
        gram: Gram<'a, T>,
        precision: Precision,
        problem: &'a Problem,
        beta: By<VariableId, f64>,
    ) -> Result<Self, Error> {
        let beta = linear::head_start(&gram, problem, &beta)?.unwrap_or(beta);
        let state = State::new(problem, beta, &gram)?;
        let squared_moves =
            problem.rows.places().map(|row| state.coefficient(row).powi(2)).collect();
        let mut rounds = Self {
            state,
            working_set: WorkingSet::new(problem.variables.len(), &gram),
            block: Block::new(gram),
            iterations: 0,
            dataset,
            precision,
            pacing: Pacing::default(),
            entrants: 0,
            squared_moves,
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
        self.squared_noise.max(0.0).sqrt()
    }

    /// The rows that lie within `doubt` of their level, all up to date.
    pub fn rows_within(&mut self, doubt: f64) -> Result<Vec<ProblemRow>, Error> {
        let extremes = self.state.extremes();
        let clearance = doubt + extremes.gap();
        self.state.review(&self.block, &extremes, clearance)?;
        Ok(self.state.active_within(clearance, &extremes))
    }

    /// The largest gap that meets the problem's tolerance.
    pub fn allowed_gap(&self) -> f64 {
        self.state.problem.tol * self.unit(&self.state.extremes())
    }

    fn squared_noise_of(&self, row: ProblemRow) -> f64 {
        (self.state.coefficient(row)
            * self.dataset.error(self.precision, self.state.problem.rows[row]))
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
                self.state.review(&self.block, &extremes, tol)?;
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
                FINAL_AIM
                    * (tol * unit).max(if self.state.has_shrunk() { review_gap } else { 0.0 }),
            )?;
            if !gain.is_finite() {
                return Ok(Ending::TooNoisy);
            }
            self.total_gain += gain;
            let progressed =
                gap < PROGRESS_IN_GAP * best_gap || gain > PROGRESS_IN_OBJECTIVE * self.total_gain;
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
        let members = &self.working_set.members;
        let variables = members.map(|&variable| state.problem.variables[variable]);
        let middles = [extremes.middle(0), extremes.middle(1)];
        let relative_score = |state: &State<'_>, member: Member| {
            state.score(members[member]) - middles[variables[member].group()]
        };
        let scores: By<Member, f64> =
            members.places().map(|member| relative_score(state, member)).collect();
        let before = members.map(|&variable| state.beta[variable]);

        // Lines are quicker together and in parallel. Free variables nearly all move, and so do
        // about as many of the worst violators as did in the last round.
        let (mut likely, bounded): (Vec<Member>, Vec<Member>) =
            members.places().partition(|&member| state.is_free(members[member]));
        let mut worst = Best::new(self.entrants, 0.0);
        if self.block.gram.folded().is_none() {
            for member in bounded {
                worst.offer(
                    if before[member] == variables[member].lower {
                        scores[member]
                    } else {
                        -scores[member]
                    },
                    member,
                );
            }
        }
        likely.extend(worst.finish());
        self.block.follow(members.map(|&variable| state.problem.row_of(variable)), &likely)?;
        let mut subproblem = Subproblem::new(&mut self.block, &variables, before.clone(), &scores);
        let share = if is_everything { ROUNDOFFS_OF_GAP * T::ROUNDOFF } else { ROUND_GOAL };
        let per_member = match state.problem.margin {
            Margin::Soft => ITERATIONS_PER_MEMBER,
            Margin::Hard | Margin::Variable => ITERATIONS_PER_MEMBER_UNLESS_SOFT,
        };
        let goal = final_gap.max(share * extremes.gap());
        let iterations =
            subproblem.solve(goal, members.len() as u64 * per_member, &mut self.pacing, control)?;
        if is_everything {
            subproblem.polish(iterations);
        }
        self.squared_spread = self.squared_spread.max(subproblem.squared_spread());
        let after = subproblem.beta;
        self.iterations += iterations;
        control.report_round(iterations, extremes.gap() / self.unit(extremes));

        let moved = members.places().filter(|&member| after[member] != before[member]);
        let moves: Vec<(Member, f64)> =
            moved.map(|member| (member, after[member] - before[member])).collect();
        self.entrants =
            moves.iter().filter(|&&(member, _)| !variables[member].is_free(before[member])).count();
        for &(member, amount) in &moves {
            let row = self.block.rows()[member];
            self.squared_noise -= self.squared_noise_of(row);
            self.state.beta[members[member]] = after[member];
            self.squared_noise += self.squared_noise_of(row);
            self.squared_moves[row] += amount * amount;
        }
        let moved = moves.iter().map(|&(member, _)| member);
        self.block.keep(moved.filter(|&member| variables[member].is_free(after[member])))?;
        self.state.apply(&self.block, &moves)?;
        let (then, now) = moves.iter().fold((0.0, 0.0), |(then, now), &(member, amount)| {
            (then + amount * scores[member], now + amount * relative_score(&self.state, member))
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
        self.precision == Precision::F64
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
        if total > WORTH_STRETCHING * squared_w {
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
            self.state.review(&self.block, &extremes, f64::INFINITY)?;
            extremes = self.state.extremes();
        }
        let (linear, squared_w) = self.state.objective_terms();
        Ok(Solution {
            levels: extremes.levels(),
            objective: linear - squared_w / 2.0,
            gap: extremes.gap() + 2.0 * error,
            iterations: self.iterations,
            precision: self.precision,
            beta: self.state.beta,
        })
    }
}
