//! Sequential minimal optimisation within a working set, choosing pairs by second-order
//! information (Fan, Chen and Lin, JMLR 6, 2005).

use pulp::Simd;

use super::newton;
use super::problem::Variable;
use crate::kernel::Block;
use crate::kernel::simd::{Aligned, Lanes, PADDING, Real, add_scaled, arch, padded};
use crate::{Control, Error};

/// Stands in for a curvature that is not positive, as a share of the largest diagonal value.
const LEAST_CURVATURE: f64 = 1e-15;

/// The problem restricted to a working set, everything else held still.
pub struct Subproblem<'a, T> {
    block: &'a Block<T>,
    variables: &'a [Variable],
    pub beta: Vec<f64>,
    scores: Aligned<T>,
    diagonal: Aligned<T>,
    /// For each group: 0 for its variables that can rise, −∞ for all others.
    rise_barriers: Vec<Aligned<T>>,
    /// For each group: 0 for its variables that can fall, +∞ for all others.
    fall_barriers: Vec<Aligned<T>>,
    least_curvature: f64,
    free: usize,
}

impl<'a, T: Real> Subproblem<'a, T> {
    /// `scores` are best given relative to their group's level, which saves `f32` its digits.
    pub fn new(
        block: &'a Block<T>,
        variables: &'a [Variable],
        beta: Vec<f64>,
        scores: &[f64],
    ) -> Self {
        let len = padded(variables.len());
        let groups = if variables.iter().any(|variable| variable.group == 1) { 2 } else { 1 };
        let barriers = |value: f64| (0..groups).map(|_| Aligned::filled(len, value)).collect();
        let mut this = Self {
            block,
            variables,
            beta,
            scores: Aligned::zeros(len),
            diagonal: Aligned::zeros(len),
            rise_barriers: barriers(f64::NEG_INFINITY),
            fall_barriers: barriers(f64::INFINITY),
            least_curvature: 1e-30,
            free: 0,
        };
        for (at, &score) in scores.iter().enumerate() {
            this.scores[at] = T::of(score);
            this.diagonal[at] = block.line(at)[at];
            this.least_curvature =
                this.least_curvature.max(LEAST_CURVATURE * this.diagonal[at].f64().abs());
            this.free += usize::from(variables[at].is_free(this.beta[at]));
            this.set(at, this.beta[at]);
        }
        this
    }

    /// Optimises until the gap is at most `target`, or for `limit` iterations. Returns how many.
    pub fn solve(&mut self, target: f64, limit: u64, control: &Control) -> Result<u64, Error> {
        let (mut iterations, mut credit) = (0, 0.0);
        let len = self.variables.len() as u64;
        while iterations < limit {
            let wanted = len.min(limit - iterations);
            let taken = iterate(self, target, wanted);
            iterations += taken;
            if taken < wanted {
                break;
            }
            control.check()?;
            // Pairs crawl along a narrow valley that Newton's method crosses at once. It runs when
            // the pairs have cost as much as it will, so it can at worst double the time.
            credit += (taken * (len + 100)) as f64;
            if credit
                >= newton::cycles(self.free, self.variables.len()) * super::knob("NEWTON", 1.0)
            {
                credit = -self.take_newton_steps();
            }
        }
        Ok(iterations)
    }

    /// Returns the cycles spent beyond the estimate, roughly.
    fn take_newton_steps(&mut self) -> f64 {
        let scores: Vec<f64> = self.scores.iter().map(|score| score.f64()).collect();
        let (moves, extra_cycles) =
            newton::descend(self.block, self.variables, &self.beta, &scores);
        let mut scores = scores;
        for (at, beta) in moves {
            add_scaled(&mut scores, self.beta[at] - beta, self.block.line(at));
            self.set(at, beta);
        }
        self.scores.iter_mut().zip(scores).for_each(|(out, score)| *out = T::of(score));
        extra_cycles
    }

    #[inline(always)]
    fn set(&mut self, at: usize, beta: f64) {
        let variable = &self.variables[at];
        self.free = self.free + usize::from(variable.is_free(beta))
            - usize::from(variable.is_free(self.beta[at]));
        self.beta[at] = beta;
        let group = usize::from(variable.group);
        self.rise_barriers[group][at] =
            T::of(if beta < variable.upper { 0.0 } else { f64::NEG_INFINITY });
        self.fall_barriers[group][at] =
            T::of(if beta > variable.lower { 0.0 } else { f64::INFINITY });
    }

    /// Moves `riser` up and `faller` down by the best amount that their bounds allow.
    #[inline(always)]
    fn step(&mut self, riser: usize, faller: usize) -> Step {
        let curvature = self.diagonal[riser].f64() + self.diagonal[faller].f64()
            - 2.0 * self.block.line(riser)[faller].f64();
        let slope = self.scores[riser].f64() - self.scores[faller].f64();
        let (upper, lower) = (self.variables[riser].upper, self.variables[faller].lower);
        let (headroom, footroom) = (upper - self.beta[riser], self.beta[faller] - lower);
        let amount = (slope / curvature.max(self.least_curvature)).min(headroom).min(footroom);
        // Landing on a bound must be exact.
        self.set(riser, if amount == headroom { upper } else { self.beta[riser] + amount });
        self.set(faller, if amount == footroom { lower } else { self.beta[faller] - amount });
        Step { riser, faller, amount }
    }

    /// Applies the last step to the scores and, in the same pass, finds the best riser of a group.
    #[inline(always)]
    fn update_and_find_riser<S: Simd>(&mut self, simd: S, step: Step, group: usize) -> (T, usize) {
        let view = Lanes::<T, S>::view;
        let amount = Lanes::<T, S>::constant(simd, step.amount);
        let lines =
            view(self.block.line(step.riser)).iter().zip(view(self.block.line(step.faller)));
        let scores = Lanes::<T, S>::view_mut(&mut self.scores)
            .iter_mut()
            .zip(view(&self.rise_barriers[group]));
        let mut best = ArgMax::new(simd);
        for ((score, &barrier), (&up, &down)) in scores.zip(lines) {
            let updated = (Lanes::new(simd, down) - Lanes::new(simd, up))
                .mul_add(amount, Lanes::new(simd, *score));
            *score = updated.vector();
            best.see(updated + Lanes::new(simd, barrier));
        }
        best.finish(simd)
    }

    /// The group's gap, and the partner with which `riser` gains most.
    #[inline(always)]
    fn find_faller<S: Simd>(&self, simd: S, riser: usize, group: usize) -> (T, usize) {
        let view = Lanes::<T, S>::view;
        let (top, own) =
            (Lanes::splat(simd, self.scores[riser]), Lanes::splat(simd, self.diagonal[riser]));
        let constant = |value: f64| Lanes::<T, S>::constant(simd, value);
        let (zero, minus_two, least) =
            (constant(0.0), constant(-2.0), constant(self.least_curvature));
        let scores = view(&self.scores).iter().zip(view(&self.fall_barriers[group]));
        let kernel = view(self.block.line(riser)).iter().zip(view(&self.diagonal));
        let (mut best, mut gap) = (ArgMax::new(simd), zero);
        for ((&score, &barrier), (&cross, &diagonal)) in scores.zip(kernel) {
            let slope = (top - (Lanes::new(simd, score) + Lanes::new(simd, barrier))).max(zero);
            let curvature = Lanes::new(simd, cross)
                .mul_add(minus_two, own + Lanes::new(simd, diagonal))
                .max(least);
            gap = gap.max(slope);
            best.see(slope * (slope / curvature));
        }
        (gap.largest(), best.finish(simd).1)
    }
}

#[derive(Clone, Copy, Default)]
struct Step {
    riser: usize,
    faller: usize,
    amount: f64,
}

/// Takes up to `limit` steps, the groups in turn. Fewer means that the gap has reached `target`.
#[pulp::with_simd(iterate = arch())]
#[inline(always)]
fn iterate_with<'a, 'b: 'a, S: Simd, T: Real>(
    simd: S,
    problem: &'a mut Subproblem<'b, T>,
    target: f64,
    limit: u64,
) -> u64 {
    let groups = problem.rise_barriers.len();
    let (mut steps, mut settled_groups, mut group, mut pending) = (0, 0, 0, Step::default());
    loop {
        let (top, riser) = problem.update_and_find_riser(simd, std::mem::take(&mut pending), group);
        if steps == limit {
            return steps;
        }
        let (gap, faller) = problem.find_faller(simd, riser, group);
        let is_pair = top.f64().is_finite() && problem.fall_barriers[group][faller].f64() == 0.0;
        if is_pair && gap.f64() > target {
            pending = problem.step(riser, faller);
            (steps, settled_groups) = (steps + 1, 0);
        } else {
            settled_groups += 1;
            if settled_groups == groups {
                return steps;
            }
        }
        group = groups - 1 - group;
    }
}

/// The largest value of a sequence of vectors and its first place, whatever their width.
struct ArgMax<T: Real, S: Simd> {
    values: Lanes<T, S>,
    /// Places count down from zero, so that the first is the largest.
    places: Lanes<T, S>,
    next: Lanes<T, S>,
    stride: Lanes<T, S>,
}

impl<T: Real, S: Simd> ArgMax<T, S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        let lanes = Lanes::<T, S>::COUNT;
        let countdown: [T; PADDING] = std::array::from_fn(|at| T::of(-(at as f64)));
        let next = Lanes::new(simd, Lanes::<T, S>::view(&countdown)[0]);
        Self {
            values: Lanes::constant(simd, f64::NEG_INFINITY),
            places: next,
            next,
            stride: Lanes::constant(simd, lanes as f64),
        }
    }

    #[inline(always)]
    fn see(&mut self, values: Lanes<T, S>) {
        self.places = values.if_greater(self.values, self.next, self.places);
        self.values = values.max(self.values);
        self.next = self.next - self.stride;
    }

    #[inline(always)]
    fn finish(self, simd: S) -> (T, usize) {
        let largest = self.values.largest();
        let never = Lanes::constant(simd, f64::NEG_INFINITY);
        let place =
            Lanes::splat(simd, largest).if_greater(self.values, never, self.places).largest();
        (largest, -place.f64() as u32 as usize)
    }
}
