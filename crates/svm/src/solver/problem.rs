//! The one problem that every formulation reduces to.

use crate::Precision;
use crate::index::{By, Place, ProblemRow, VariableId};

/// Maximise Σ tᵢβᵢ − ½ ΣΣ βᵢβⱼK(xᵢ, xⱼ), with each βᵢ within its bounds and the sum of each
/// group fixed. βᵢ is the signed coefficient αᵢyᵢ, so the solver never sees a label.
pub struct Problem {
    /// The dataset's rows that take part.
    pub rows: By<ProblemRow, u32>,
    /// The same number for each row, row after row.
    pub variables: By<VariableId, Variable>,
    /// A feasible point. It fixes the sum of each group.
    pub start: By<VariableId, f64>,
    pub tol: f64,
    pub margin: Margin,
}

#[derive(Debug, Clone, Copy)]
pub struct Variable {
    pub target: f64,
    pub lower: f64,
    pub upper: f64,
    /// There is a second only when there are two equalities.
    is_in_second_group: bool,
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
        Self { target, lower, upper, is_in_second_group: false }
    }

    /// Puts the negative variables under an equality of their own.
    pub fn grouped_by_sign(self) -> Self {
        Self { is_in_second_group: self.lower < 0.0, ..self }
    }

    pub fn without_room(&self) -> Self {
        Self { lower: 0.0, upper: 0.0, ..*self }
    }

    /// The bound that is not 0.
    pub fn bound(&self) -> f64 {
        self.lower + self.upper
    }

    #[inline(always)]
    pub fn group(&self) -> usize {
        usize::from(self.is_in_second_group)
    }

    #[inline(always)]
    pub fn is_free(&self, beta: f64) -> bool {
        self.lower < beta && beta < self.upper
    }
}

impl Problem {
    /// log₂ of the variables for each row, which are one or two.
    #[inline(always)]
    fn shift(&self) -> u32 {
        u32::from(self.variables.len() > self.rows.len())
    }

    pub fn variables_per_row(&self) -> usize {
        1 << self.shift()
    }

    #[inline(always)]
    pub fn row_of(&self, variable: VariableId) -> ProblemRow {
        ProblemRow::new(variable.get() >> self.shift())
    }

    #[inline(always)]
    pub fn variables_of(
        &self,
        row: ProblemRow,
    ) -> impl Iterator<Item = VariableId> + Clone + use<> {
        (row.get() << self.shift()..(row.get() + 1) << self.shift()).map(VariableId::new)
    }

    /// The variables of `rows`, in order.
    #[inline(always)]
    pub fn variables_among(&self, rows: &[ProblemRow]) -> impl Iterator<Item = VariableId> {
        let shift = self.shift();
        (0..rows.len() << shift)
            .map(move |at| VariableId::new(rows[at >> shift].get() << shift | at & shift as usize))
    }

    /// The dataset's rows with a nonzero coefficient, and that coefficient.
    pub fn terms(&self, beta: &By<VariableId, f64>) -> Vec<(u32, f64)> {
        let coefficients = beta.chunks(self.variables_per_row()).map(|beta| beta.iter().sum());
        self.rows.iter().copied().zip(coefficients).filter(|&(_, sum)| sum != 0.0).collect()
    }
}

pub struct Solution {
    pub beta: By<VariableId, f64>,
    /// The multiplier of each group's equality. With one group, the first is the bias.
    pub levels: [f64; 2],
    pub objective: f64,
    /// The largest KKT violation left.
    pub gap: f64,
    pub iterations: u64,
    /// The one that it was finished in.
    pub precision: Precision,
}
