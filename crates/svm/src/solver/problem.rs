//! The one problem that every formulation reduces to.

/// Maximise Σ tᵢβᵢ − ½ ΣΣ βᵢβⱼK(xᵢ, xⱼ), with each βᵢ within its bounds and the sum of each
/// group fixed. βᵢ is the signed coefficient αᵢyᵢ, so the solver never sees a label.
pub struct Problem {
    /// The dataset's rows that take part.
    pub rows: Vec<u32>,
    /// The same number for each row, row after row.
    pub variables: Vec<Variable>,
    /// A feasible point. It fixes the sum of each group.
    pub start: Vec<f64>,
    pub tol: f64,
    pub margin: Margin,
}

#[derive(Debug, Clone, Copy)]
pub struct Variable {
    pub target: f64,
    pub lower: f64,
    pub upper: f64,
    /// 0, or 0 and 1 when there are two equalities.
    pub group: u8,
}

/// How the margin bears on stopping.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Margin {
    /// The bounds are finite and the targets set the scale.
    Soft,
    /// There is no upper bound on α, so the problem is unbounded if no street exists.
    Hard,
    /// The margin is half the distance between the groups' levels, and the gap counts in it.
    Variable,
}

impl Variable {
    /// A variable that is positive or negative, as `sign` is, up to `bound` in size.
    pub fn signed(sign: f64, bound: f64, target: f64) -> Self {
        let (lower, upper) = if sign > 0.0 { (0.0, bound) } else { (-bound, 0.0) };
        Self { target, lower, upper, group: 0 }
    }

    /// Puts the negative variables under an equality of their own.
    pub fn grouped_by_sign(self) -> Self {
        Self { group: u8::from(self.lower < 0.0), ..self }
    }

    pub fn is_free(&self, beta: f64) -> bool {
        self.lower < beta && beta < self.upper
    }
}

impl Problem {
    pub fn variables_per_row(&self) -> usize {
        self.variables.len() / self.rows.len()
    }
}

pub struct Solution {
    pub beta: Vec<f64>,
    /// The multiplier of each group's equality. With one group, the first is the bias.
    pub levels: [f64; 2],
    pub objective: f64,
    /// The largest KKT violation left.
    pub gap: f64,
    pub iterations: u64,
}

impl Solution {
    /// The dataset's rows with a nonzero coefficient, and that coefficient.
    pub fn terms(&self, problem: &Problem) -> Vec<(u32, f64)> {
        terms(problem, &self.beta)
    }
}

pub(super) fn terms(problem: &Problem, beta: &[f64]) -> Vec<(u32, f64)> {
    let coefficients = beta.chunks(problem.variables_per_row()).map(|beta| beta.iter().sum());
    problem.rows.iter().copied().zip(coefficients).filter(|&(_, sum)| sum != 0.0).collect()
}
