//! Rows that are equal, targets included, are one row whose bounds are the sum of theirs.

use foldhash::{HashMap, HashMapExt};

use super::problem::{Problem, Variable};
use crate::index::{By, Place, ProblemRow, VariableId};

/// What is left of a variable after its rows' bounds is rounding if it is under this share of it.
const RESIDUE: f64 = 1e-12;

pub struct Merger {
    pub problem: Problem,
    /// The merged variable that each of the original ones is part of.
    parents: By<VariableId, VariableId>,
}

impl Merger {
    /// `originals` has, for each row of the dataset, the first that equals it.
    pub fn new(problem: &Problem, originals: &[u32]) -> Self {
        let (mut rows, mut variables, mut start) = (Vec::new(), Vec::<Variable>::new(), Vec::new());
        let (mut firsts, mut parents) = (
            HashMap::with_capacity(problem.rows.len()),
            Vec::with_capacity(problem.variables.len()),
        );
        for (row, own) in ProblemRow::first(problem.rows.len())
            .zip(problem.variables.chunks(problem.variables_per_row()))
        {
            let key = (
                originals[problem.rows[row] as usize],
                own[0].target.to_bits(),
                own[0].lower < 0.0,
            );
            let first = *firsts.entry(key).or_insert(variables.len());
            if first == variables.len() {
                rows.push(problem.rows[row]);
                variables.extend(own.iter().map(Variable::without_room));
                start.resize(variables.len(), 0.0);
            }
            for (parent, variable) in (first..).zip(problem.variables_of(row)) {
                variables[parent].lower += problem.variables[variable].lower;
                variables[parent].upper += problem.variables[variable].upper;
                start[parent] += problem.start[variable];
                parents.push(VariableId::new(parent));
            }
        }
        let merged = Problem {
            rows: rows.into(),
            variables: variables.into(),
            start: start.into(),
            ..*problem
        };
        Self { problem: merged, parents: parents.into() }
    }

    /// Fills each of the `original` variables to its bound in turn, which leaves the fewest support vectors.
    pub fn share_out(
        &self,
        original: &Problem,
        merged: &By<VariableId, f64>,
    ) -> By<VariableId, f64> {
        let mut left = merged.clone();
        let share = |variable: VariableId| {
            let (own, parent) = (&original.variables[variable], self.parents[variable]);
            if merged[parent] == self.problem.variables[parent].bound() {
                return own.bound();
            }
            let rounding = RESIDUE * merged[parent].abs();
            let share = match left[parent].clamp(own.lower, own.upper) {
                share if (share - own.bound()).abs() <= rounding => own.bound(),
                share if share.abs() <= rounding => 0.0,
                share => share,
            };
            left[parent] -= share;
            share
        };
        original.variables.places().map(share).collect()
    }
}
