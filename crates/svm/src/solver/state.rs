//! The current point and its gradient, with shrinking.
//!
//! A variable's score is its target minus its row's output Σ βⱼK(xⱼ, x): the slope of the
//! objective. The point is optimal when, within each group, no variable that can rise scores
//! higher than one that can fall.
//!
//! Shrinking only postpones work. Rows set aside together remember the coefficients of that
//! moment, and later catch up on the net change alone, if they need to at all.

use twofloat::TwoFloat;

use super::problem::Problem;
use crate::Error;
use crate::index::{By, Member, ProblemRow, VariableId};
use crate::kernel::simd::Real;
use crate::kernel::{Block, Change, Gram};

/// A row has settled when it lies this share of the worst violation on the right side.
const CAUTION: f64 = 0.4;
/// Shrinking waits until it would drop this share of the active rows.
const WORTH_SHRINKING: f64 = 0.15;
const SHRINKING_SAMPLE: usize = 256;
/// A variable this near a bound, as a share of the largest one, is off it only by rounding.
const ROUNDING_RESIDUE: f64 = 1e-13;

/// The highest score that can rise and the lowest that can fall, in each group.
#[derive(Debug, Clone, Copy)]
pub struct Extremes {
    pub rising: [f64; 2],
    pub falling: [f64; 2],
    /// The number of variables strictly between their bounds.
    free_counts: [usize; 2],
    free_sums: [f64; 2],
}

impl Extremes {
    pub fn gap(&self) -> f64 {
        (self.rising[0] - self.falling[0]).max(self.rising[1] - self.falling[1]).max(0.0)
    }

    pub fn free(&self) -> usize {
        self.free_counts[0] + self.free_counts[1]
    }

    /// Whether a group has variables, but none strictly between its bounds.
    pub fn lacks_free_variable(&self) -> bool {
        let exists =
            |group: usize| self.rising[group].is_finite() || self.falling[group].is_finite();
        self.free_counts[0] == 0 || self.free_counts[1] == 0 && exists(1)
    }

    /// Each group's multiplier: the mean score of its free variables, as in LIBSVM.
    pub fn levels(&self) -> [f64; 2] {
        [0, 1].map(|group| match self.free_counts[group] {
            0 => self.middle(group),
            count => self.free_sums[group] / count as f64,
        })
    }

    /// Halfway between a group's extremes, or the only one that it has.
    pub fn middle(&self, group: usize) -> f64 {
        match (self.rising[group].is_finite(), self.falling[group].is_finite()) {
            (true, true) => (self.rising[group] + self.falling[group]) / 2.0,
            (true, false) => self.rising[group],
            (false, true) => self.falling[group],
            (false, false) => 0.0,
        }
    }
}

struct Generation {
    rows: Vec<ProblemRow>,
    /// The rows that stayed active, with their coefficients at the time.
    snapshot: Vec<(ProblemRow, f64)>,
    travelled: f64,
}

pub struct State<'a> {
    pub problem: &'a Problem,
    pub beta: By<VariableId, f64>,
    /// Up to date for the active rows.
    pub outputs: By<ProblemRow, f64>,
    /// In ascending order.
    pub active: Vec<ProblemRow>,
    /// The length of the path that w has taken in the kernel's space.
    pub travelled: f64,
    shrunk: Vec<Generation>,
}

impl<'a> State<'a> {
    pub fn new<T: Real>(
        problem: &'a Problem,
        beta: By<VariableId, f64>,
        gram: &Gram<'_, T>,
    ) -> Result<Self, Error> {
        let (active, outputs) =
            (problem.rows.places().collect(), By::filled(problem.rows.len(), 0.0));
        let mut state = Self { problem, beta, outputs, active, travelled: 0.0, shrunk: Vec::new() };
        let changes = state.changes_since(state.active.iter().map(|&row| (row, 0.0)));
        state.outputs = gram.sums(&changes, &state.active)?.into();
        Ok(state)
    }

    pub fn count_active_variables(&self) -> usize {
        self.active.len() * self.problem.variables_per_row()
    }

    #[inline]
    pub fn active_variables(&self) -> impl Iterator<Item = VariableId> {
        self.problem.variables_among(&self.active)
    }

    pub fn is_active(&self, variable: VariableId) -> bool {
        self.active.binary_search(&self.problem.row_of(variable)).is_ok()
    }

    #[inline]
    pub fn score(&self, variable: VariableId) -> f64 {
        self.problem.variables[variable].target - self.outputs[self.problem.row_of(variable)]
    }

    /// The score as a candidate to rise and to fall, with an infinity where a bound forbids it.
    #[inline]
    pub fn offers(&self, variable: VariableId) -> (f64, f64) {
        use std::hint::select_unpredictable as select;
        let (bounds, beta, score) =
            (&self.problem.variables[variable], self.beta[variable], self.score(variable));
        (
            select(beta < bounds.upper, score, f64::NEG_INFINITY),
            select(beta > bounds.lower, score, f64::INFINITY),
        )
    }

    /// Whether it forms a violating pair with any other variable.
    pub fn violates(&self, variable: VariableId, extremes: &Extremes) -> bool {
        let (group, (rising, falling)) =
            (self.problem.variables[variable].group(), self.offers(variable));
        rising >= extremes.falling[group] || falling <= extremes.rising[group]
    }

    pub fn is_free(&self, variable: VariableId) -> bool {
        self.problem.variables[variable].is_free(self.beta[variable])
    }

    pub fn coefficient(&self, row: ProblemRow) -> f64 {
        self.problem.variables_of(row).map(|variable| self.beta[variable]).sum()
    }

    pub fn extremes(&self) -> Extremes {
        let mut found = Extremes {
            rising: [f64::NEG_INFINITY; 2],
            falling: [f64::INFINITY; 2],
            free_counts: [0; 2],
            free_sums: [0.0; 2],
        };
        for variable in self.active_variables() {
            let (group, (rising, falling)) =
                (self.problem.variables[variable].group(), self.offers(variable));
            if rising > found.rising[group] {
                found.rising[group] = rising;
            }
            if falling < found.falling[group] {
                found.falling[group] = falling;
            }
            if rising == falling {
                found.free_counts[group] += 1;
                found.free_sums[group] += rising;
            }
        }
        found
    }

    /// How far a row's variables all lie from their level, on the side that keeps them at a bound.
    #[inline]
    fn slack(&self, row: ProblemRow, levels: [f64; 2]) -> f64 {
        let slack = |variable: VariableId| {
            let (level, (rising, falling)) =
                (levels[self.problem.variables[variable].group()], self.offers(variable));
            (level - rising).min(falling - level)
        };
        self.problem.variables_of(row).map(slack).fold(f64::INFINITY, f64::min)
    }

    pub fn has_shrunk(&self) -> bool {
        !self.shrunk.is_empty()
    }

    /// Sets aside the rows that have settled.
    pub fn shrink(&mut self, extremes: &Extremes) {
        let levels = extremes.levels();
        // A sample says whether a full pass would pay.
        let is_settled =
            |&&row: &&ProblemRow| self.slack(row, levels) > CAUTION * extremes.gap() / 2.0;
        let sample = self.active.iter().step_by(self.active.len() / SHRINKING_SAMPLE + 1);
        if (sample.clone().filter(is_settled).count() as f64)
            < WORTH_SHRINKING * sample.len() as f64
        {
            return;
        }
        let (rows, active): (Vec<ProblemRow>, Vec<ProblemRow>) =
            self.active.iter().partition(is_settled);
        let snapshot = active.iter().map(|&row| (row, self.coefficient(row))).collect();
        self.shrunk.push(Generation { rows, snapshot, travelled: self.travelled });
        self.active = active;
    }

    /// Brings the rows that were set aside up to date and makes them active, but for those that
    /// provably lie further than `clearance` from their level and have no coefficient.
    pub fn review<T: Real>(
        &mut self,
        block: &Block<'_, T>,
        extremes: &Extremes,
        clearance: f64,
    ) -> Result<(), Error> {
        let (levels, mut woken) = ([extremes.middle(0), extremes.middle(1)], Vec::new());
        for mut generation in std::mem::take(&mut self.shrunk) {
            // By Cauchy and Schwarz, an output moves by at most ‖Δw‖ times its row's length.
            let reach = if block.gram.has_unit_rows() {
                self.travelled - generation.travelled
            } else {
                f64::INFINITY
            };
            let is_safe = |&row: &ProblemRow| {
                self.slack(row, levels) > clearance + reach && self.coefficient(row) == 0.0
            };
            let doubtful: Vec<ProblemRow> =
                generation.rows.extract_if(.., |row| !is_safe(row)).collect();
            let sums =
                block.sums(&self.changes_since(generation.snapshot.iter().copied()), &doubtful)?;
            doubtful.iter().zip(sums).for_each(|(&row, sum)| self.outputs[row] += sum);
            woken.extend(doubtful);
            if !generation.rows.is_empty() {
                // Those woken so far were not active when it was set aside, and now may change.
                generation.snapshot.extend(woken.iter().map(|&row| (row, self.coefficient(row))));
                self.shrunk.push(generation);
            }
        }
        self.active.extend(woken);
        self.active.sort();
        Ok(())
    }

    /// Brings the active rows' outputs up to date after the members of a block have moved. Its
    /// lines serve for its own rows, so no kernel value is computed twice.
    pub fn apply<T: Real>(
        &mut self,
        block: &Block<'_, T>,
        moves: &[(Member, f64)],
    ) -> Result<(), Error> {
        let mut is_done = By::filled(self.outputs.len(), false);
        if block.gram.folded().is_none() {
            for (&row, sum) in block.rows().iter().zip(block.inner_sums(moves)?.iter()) {
                // Regression can have a row in the working set twice.
                if !std::mem::replace(&mut is_done[row], true) {
                    self.outputs[row] += sum;
                }
            }
        }
        let change =
            |&(member, amount): &(Member, f64)| Change { row: block.rows()[member], amount };
        let others: Vec<ProblemRow> =
            self.active.iter().copied().filter(|&row| !is_done[row]).collect();
        let sums = block.sums(&Vec::from_iter(moves.iter().map(change)), &others)?;
        others.into_iter().zip(sums).for_each(|(row, sum)| self.outputs[row] += sum);
        Ok(())
    }

    /// Takes the drift of many rounded steps out of each group's sum. The smallest free variable
    /// takes it up, since that has the finest digits. The outputs must then be computed anew.
    pub fn restore_sums(&mut self) {
        let (variables, start) = (&self.problem.variables, &self.problem.start);
        for group in [0, 1] {
            let members = || variables.places().filter(|&at| variables[at].group() == group);
            let drift = members()
                .fold(TwoFloat::from(0.0), |drift, at| {
                    drift + TwoFloat::new_sub(self.beta[at], start[at])
                })
                .hi();
            let has_room =
                |&at: &VariableId| self.is_free(at) && variables[at].is_free(self.beta[at] - drift);
            if let Some(at) = members()
                .filter(has_room)
                .min_by(|&a, &b| self.beta[a].abs().total_cmp(&self.beta[b].abs()))
            {
                self.beta[at] -= drift;
            }
        }
    }

    /// The active rows that do not lie further than `clearance` on the right side of their level.
    pub fn active_within(&self, clearance: f64, extremes: &Extremes) -> Vec<ProblemRow> {
        let levels = [extremes.middle(0), extremes.middle(1)];
        self.active.iter().copied().filter(|&row| self.slack(row, levels) <= clearance).collect()
    }

    /// Puts a group's free variables on their bounds if they are all off them only by rounding.
    /// Such a residue would otherwise set the group's level alone.
    pub fn snap_to_bounds(&mut self) {
        let variables = &self.problem.variables;
        let residue = ROUNDING_RESIDUE * self.beta.iter().fold(0.0, |most, at| at.abs().max(most));
        for group in [0, 1] {
            let near_bound = |at: VariableId| {
                let bounds = [variables[at].lower, variables[at].upper];
                let bound =
                    bounds.into_iter().find(|bound| (self.beta[at] - bound).abs() <= residue);
                Some((at, bound?))
            };
            let free = self
                .active_variables()
                .filter(|&at| variables[at].group() == group && self.is_free(at));
            for (at, bound) in free.map(near_bound).collect::<Option<Vec<_>>>().unwrap_or_default()
            {
                self.beta[at] = bound;
            }
        }
    }

    fn changes_since(&self, snapshot: impl Iterator<Item = (ProblemRow, f64)>) -> Vec<Change> {
        let change = |(row, before): (ProblemRow, f64)| Change {
            row,
            amount: self.coefficient(row) - before,
        };
        snapshot.map(change).filter(|change| change.amount != 0.0).collect()
    }

    /// Σ tᵢβᵢ and ‖w‖². Every row with a coefficient must be up to date.
    pub fn objective_terms(&self) -> (f64, f64) {
        self.beta.places().fold((0.0, 0.0), |(linear, squared), variable| {
            let (beta, output) = (self.beta[variable], self.outputs[self.problem.row_of(variable)]);
            (linear + beta * self.problem.variables[variable].target, squared + beta * output)
        })
    }

    /// Multiplies the point by `factor`, which the bounds must allow.
    pub fn rescale(&mut self, factor: f64) {
        let remembered = self
            .shrunk
            .iter_mut()
            .flat_map(|generation| &mut generation.snapshot)
            .map(|(_, before)| before);
        self.beta
            .iter_mut()
            .chain(self.outputs.iter_mut())
            .chain(remembered)
            .for_each(|value| *value *= factor);
        // Remembered outputs grew with it, and so did their distance from the present ones.
        self.travelled *= factor;
        self.shrunk.iter_mut().for_each(|generation| generation.travelled *= factor);
    }
}
