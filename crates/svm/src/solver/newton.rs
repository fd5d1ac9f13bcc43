//! Newton steps on the free variables of a working set.
//!
//! With K = LLᵀ on the free variables, the Newton direction under linear constraints is L⁻ᵀz,
//! where z is L⁻¹(scores) with the constraints' normals L⁻¹a projected out. The equalities are
//! such constraints, and so is each variable that reaches a bound, so one factorisation serves a
//! whole chain of steps. A small ridge makes a singular K invertible: its flat directions then give
//! long steps that end on a bound, which is where they belong.

use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::{Mat, MatMut, Par, Side};

use super::problem::Variable;
use crate::index::{By, Member};
use crate::kernel::Block;
use crate::kernel::simd::{Real, add_scaled, dot};

/// Bounds the time between two checks for cancellation.
const MOST_STEP_CYCLES: f64 = 1e8;

/// With more free variables than this, those furthest from their level are taken.
const LARGEST_FACE: usize = 1024;

/// The ridge is so many times the error that rounding leaves in the kernel's eigenvalues, and at
/// least this share of its diagonal.
const RIDGE_OVER_ROUNDING: f64 = 16.0;
const LEAST_RIDGE: f64 = 1e-12;
/// The cycles that pairs get for each of Newton's: at first, and at the least and most.
const FIRST_PATIENCE: f64 = 2.0;
const PATIENCE_BOUNDS: (f64, f64) = (0.25, 16.0);

/// Roughly what one more step on a face of `free` variables costs.
fn step_cycles(free: usize) -> f64 {
    1.5 * (free * free) as f64 + 1000.0
}

/// Roughly what factorising `free` variables and taking one step costs, in a set of `len`.
pub fn cycles(free: usize, len: usize) -> f64 {
    let free = free.min(LARGEST_FACE) as f64;
    free.powi(3) / 12.0 + 8.0 * free * free + free * len as f64 + 3000.0
}

/// When Newton's method has its turn. Pairs crawl along a narrow valley that it crosses at once,
/// but elsewhere they are far cheaper, so each gets time as it has lately earned it.
pub struct Pacing {
    pair_cycles: f64,
    pair_gain: f64,
    /// The cycles that pairs get for each of Newton's.
    patience: f64,
}

impl Default for Pacing {
    fn default() -> Self {
        Self { pair_cycles: 0.0, pair_gain: 0.0, patience: FIRST_PATIENCE }
    }
}

impl Pacing {
    /// Records the work of pairs, and says whether a Newton run of `cycles` is due.
    pub fn is_due_after(&mut self, pair_cycles: f64, pair_gain: f64, cycles: f64) -> bool {
        (self.pair_cycles, self.pair_gain) =
            (self.pair_cycles + pair_cycles, self.pair_gain + pair_gain);
        self.pair_cycles >= self.patience * cycles
    }

    pub fn record(&mut self, descent: &Descent) {
        let was_better = descent.gain * self.pair_cycles > self.pair_gain * descent.cycles;
        *self = Self {
            patience: (self.patience * if was_better { 0.5 } else { 2.0 })
                .clamp(PATIENCE_BOUNDS.0, PATIENCE_BOUNDS.1),
            ..Self::default()
        };
    }
}

pub struct Descent {
    /// Each variable that took part, and its new value.
    pub moves: Vec<(Member, f64)>,
    /// In the objective, which never falls.
    gain: f64,
    cycles: f64,
}

pub fn descend<T: Real>(
    block: &Block<'_, T>,
    variables: &By<Member, Variable>,
    beta: &By<Member, f64>,
    scores: &By<Member, f64>,
) -> Descent {
    let mut free: Vec<Member> =
        variables.places().filter(|&at| variables[at].is_free(beta[at])).collect();
    if free.len() > LARGEST_FACE {
        free.select_nth_unstable_by(LARGEST_FACE, |&a, &b| {
            scores[b].abs().total_cmp(&scores[a].abs())
        });
        free.truncate(LARGEST_FACE);
        free.sort_unstable();
    }
    let mut cycles = cycles(free.len(), variables.len());
    let Some(mut face) = Face::new(block, &free, variables, beta, scores) else {
        return Descent { moves: Vec::new(), gain: 0.0, cycles };
    };
    let (step_cycles, most) = (step_cycles(free.len()), cycles + MOST_STEP_CYCLES);
    while cycles < most && face.step() {
        cycles += step_cycles;
    }
    Descent { moves: free.into_iter().zip(face.beta).collect(), gain: face.gain, cycles }
}

/// The face of the box on which the free variables move.
struct Face {
    variables: Vec<Variable>,
    beta: Vec<f64>,
    scores: Vec<f64>,
    pinned: Vec<bool>,
    gain: f64,
    kernel: Mat<f64>,
    factor: Mat<f64>,
    /// An orthonormal basis of the constraints' normals, after L⁻¹.
    normals: Vec<Vec<f64>>,
}

impl Face {
    fn new<T: Real>(
        block: &Block<'_, T>,
        free: &[Member],
        variables: &By<Member, Variable>,
        beta: &By<Member, f64>,
        scores: &By<Member, f64>,
    ) -> Option<Self> {
        let len = free.len();
        if len < 2 {
            return None;
        }
        let kernel = Mat::from_fn(len, len, |row, column| block.value(free[column], free[row]));
        let largest = (0..len).fold(0.0, |largest, at| kernel[(at, at)].max(largest));
        let mut ridged = kernel.clone();
        (0..len).for_each(|at| {
            ridged[(at, at)] +=
                largest * (RIDGE_OVER_ROUNDING * T::ROUNDOFF * (len as f64).sqrt()).max(LEAST_RIDGE)
        });
        let mut face = Self {
            variables: free.iter().map(|&at| variables[at]).collect(),
            beta: free.iter().map(|&at| beta[at]).collect(),
            scores: free.iter().map(|&at| scores[at]).collect(),
            pinned: vec![false; len],
            gain: 0.0,
            factor: ridged.llt(Side::Lower).ok()?.L().to_owned(),
            kernel,
            normals: Vec::new(),
        };
        for group in [0, 1] {
            face.constrain(
                face.variables
                    .iter()
                    .map(|variable| f64::from(variable.group() == group))
                    .collect(),
            );
        }
        Some(face)
    }

    /// L⁻¹ of a vector, with the normals projected out.
    fn whiten(&self, mut vector: Vec<f64>) -> Vec<f64> {
        solve_lower_triangular_in_place(self.factor.as_ref(), as_column(&mut vector), Par::Seq);
        for normal in &self.normals {
            let overlap = dot(normal, &vector);
            add_scaled(&mut vector, -overlap, normal);
        }
        vector
    }

    fn constrain(&mut self, normal: Vec<f64>) {
        let mut normal = self.whiten(normal);
        let length = dot(&normal, &normal).sqrt();
        if length > 0.0 {
            normal.iter_mut().for_each(|value| *value /= length);
            self.normals.push(normal);
        }
    }

    fn direction(&self) -> Vec<f64> {
        let unpinned = self
            .scores
            .iter()
            .zip(&self.pinned)
            .map(|(&score, &pinned)| if pinned { 0.0 } else { score });
        let mut direction = self.whiten(unpinned.collect());
        solve_upper_triangular_in_place(
            self.factor.transpose(),
            as_column(&mut direction),
            Par::Seq,
        );
        // Rounding must not let the constraints drift.
        let (mut sums, mut counts) = ([0.0; 2], [0.0; 2]);
        for (at, variable) in self.variables.iter().enumerate().filter(|&(at, _)| !self.pinned[at])
        {
            sums[variable.group()] += direction[at];
            counts[variable.group()] += 1.0;
        }
        for (at, variable) in self.variables.iter().enumerate() {
            let group = variable.group();
            direction[at] =
                if self.pinned[at] { 0.0 } else { direction[at] - sums[group] / counts[group] };
        }
        direction
    }

    /// Goes to the best point along the Newton direction. True if a bound stopped it short.
    fn step(&mut self) -> bool {
        let direction = self.direction();
        let bend: Vec<f64> =
            (0..direction.len()).map(|at| dot(self.kernel.col_as_slice(at), &direction)).collect();
        let (slope, curvature) = (dot(&direction, &self.scores), dot(&direction, &bend));
        let mut length = if curvature > 0.0 { slope / curvature } else { f64::INFINITY };
        let mut blocker = None;
        for (at, variable) in
            self.variables.iter().enumerate().filter(|&(at, _)| direction[at] != 0.0)
        {
            let bound = if direction[at] > 0.0 { variable.upper } else { variable.lower };
            let room = (bound - self.beta[at]) / direction[at];
            if room < length {
                (length, blocker) = (room, Some((at, bound)));
            }
        }
        if !(slope > 0.0 && length.is_finite()) {
            return false;
        }
        for ((beta, variable), direction) in
            self.beta.iter_mut().zip(&self.variables).zip(&direction)
        {
            *beta = (*beta + length * direction).clamp(variable.lower, variable.upper);
        }
        add_scaled(&mut self.scores, -length, &bend);
        self.gain += length * (slope - length * curvature / 2.0);
        let Some((at, bound)) = blocker else { return false };
        (self.beta[at], self.pinned[at]) = (bound, true);
        self.constrain((0..direction.len()).map(|other| f64::from(other == at)).collect());
        self.normals.len() < direction.len()
    }
}

fn as_column(values: &mut [f64]) -> MatMut<'_, f64> {
    let len = values.len();
    MatMut::from_column_major_slice_mut(values, len, 1)
}
