//! Each kind of machine as a short set-up of the one problem, following LIBSVM.

use super::Formulation;
use crate::solver::{Margin, Problem, Solution, Variable};
use crate::{Error, Precision};

/// The share of `tol` that ν-SVC is solved to. Its margin is only known to within the gap, and the
/// whole solution is divided by that.
const NU_SVC_TOLERANCE: f64 = 0.1;

/// One machine's rows, with a target (±1 for two classes) and a weight for each.
pub struct Examples {
    pub rows: Vec<u32>,
    pub targets: Vec<f64>,
    pub weights: Vec<f64>,
}

/// A solution in the machine's own terms.
pub struct Solved {
    /// The dataset's rows that are support vectors, with their αᵢyᵢ.
    pub terms: Vec<(u32, f64)>,
    pub bias: f64,
    pub objective: f64,
    pub gap: f64,
    pub iterations: u64,
    pub tube: Option<f64>,
    pub precision: Precision,
}

impl Examples {
    fn total_weight(&self) -> f64 {
        self.weights.iter().sum()
    }

    fn each(&self) -> impl Iterator<Item = (f64, f64)> {
        self.targets.iter().copied().zip(self.weights.iter().copied())
    }
}

impl Formulation {
    pub(super) fn set_up(self, examples: &Examples, tol: f64) -> Problem {
        let (each, total) = (examples.each(), examples.total_weight());
        let both_sides = |c: f64, epsilon: f64| {
            move |(z, weight): (f64, f64)| {
                [1.0, -1.0].map(|sign| Variable::signed(sign, c * weight, z - sign * epsilon))
            }
        };
        // `share` is what the variables of each group must add up to in size.
        let (variables, share): (Vec<Variable>, f64) = match self {
            Self::CSvc { c } => {
                (each.map(|(y, weight)| Variable::signed(y, c * weight, y)).collect(), 0.0)
            }
            Self::NuSvc { nu } => (
                each.map(|(y, weight)| Variable::signed(y, weight, 0.0).grouped_by_sign())
                    .collect(),
                nu * total / 2.0,
            ),
            Self::EpsilonSvr { c, epsilon } => {
                (each.flat_map(both_sides(c, epsilon)).collect(), 0.0)
            }
            Self::NuSvr { c, nu } => (
                each.flat_map(both_sides(c, 0.0)).map(Variable::grouped_by_sign).collect(),
                c * nu * total / 2.0,
            ),
            Self::OneClass { nu } => {
                (each.map(|(_, weight)| Variable::signed(1.0, weight, 0.0)).collect(), nu * total)
            }
        };
        let margin = match self {
            Self::CSvc { c } if c.is_infinite() => Margin::Hard,
            Self::NuSvc { .. } => Margin::Variable,
            _ => Margin::Soft,
        };
        let tol = match self {
            // With a tiny ν every output is below `tol`, and LIBSVM stops before it has begun.
            Self::OneClass { .. } => tol * share.min(1.0),
            Self::NuSvc { .. } => tol * NU_SVC_TOLERANCE,
            _ => tol,
        };
        Problem {
            rows: examples.rows.clone().into(),
            start: fill(&variables, share).into(),
            variables: variables.into(),
            tol,
            margin,
        }
    }

    pub(super) fn interpret(self, problem: &Problem, solution: &Solution) -> Result<Solved, Error> {
        let [positive, negative] = solution.levels;
        let (bias, margin) = match self {
            Self::CSvc { .. } | Self::EpsilonSvr { .. } => (positive, 1.0),
            Self::NuSvr { .. } => ((positive + negative) / 2.0, 1.0),
            Self::NuSvc { .. } => ((positive + negative) / 2.0, (negative - positive) / 2.0),
            // Rows on the boundary are only known to within the tolerance: count them in.
            Self::OneClass { .. } => (positive + problem.tol, 1.0),
        };
        if !(margin > 0.0 && margin.recip().is_finite()) {
            return Err(Error::VanishingMargin);
        }
        Ok(Solved {
            terms: problem
                .terms(&solution.beta)
                .into_iter()
                .map(|(row, beta)| (row, beta / margin))
                .collect(),
            bias: bias / margin,
            objective: solution.objective / (margin * margin),
            gap: solution.gap / margin,
            iterations: solution.iterations,
            precision: solution.precision,
            tube: match self {
                Self::EpsilonSvr { epsilon, .. } => Some(epsilon),
                Self::NuSvr { .. } => Some(((positive - negative) / 2.0).max(0.0)),
                _ => None,
            },
        })
    }
}

/// A feasible start: variables go to their bound, in order, until each group has its share.
fn fill(variables: &[Variable], share: f64) -> Vec<f64> {
    let mut left = [share; 2];
    let start = |variable: &Variable| {
        let (left, bound) = (&mut left[variable.group()], variable.bound());
        let size = left.min(bound.abs());
        *left -= size;
        if size > 0.0 { size.copysign(bound) } else { 0.0 }
    };
    variables.iter().map(start).collect()
}
