//! Sequential minimal optimisation within a working set, choosing pairs by second-order
//! information (Fan, Chen and Lin, JMLR 6, 2005).

use pulp::Simd;

use super::newton::{self, Descent, Pacing};
use super::problem::Variable;
use super::working_set::Best;
use crate::index::{By, Member, Place};
use crate::kernel::Block;
use crate::kernel::simd::{Aligned, Lanes, PADDING, Real, add_scaled, arch, padded};
use crate::{Control, Error};

/// Stands in for a curvature that is not positive, as a share of the riser's diagonal value. A share
/// of the largest would cripple the steps of short rows under a steep polynomial.
const LEAST_CURVATURE: f64 = 1e-15;
const TINY_CURVATURE: f64 = 1e-30;

/// An exact answer is worth so many cycles, and this share of those that the pairs took.
const POLISH_CYCLES: f64 = 30_000.0;
const POLISH_SHARE: f64 = 0.1;
/// Iterations between two looks at the control and at Newton's turn.
const ITERATIONS_AT_ONCE: u64 = 256;
/// An iteration costs about a cycle for each member, and so many more.
const ITERATION_CYCLES: u64 = 100;
/// A run is long after so many iterations, and the second number for each free variable.
const LONG_RUN: (usize, usize) = (1000, 4);
/// It then stops for a new working set, unless its own is this small or has this share free.
const TOO_SMALL_TO_SHRINK: usize = 128;
const MOSTLY_FREE: f64 = 2.0 / 3.0;

/// The problem restricted to a working set, everything else held still.
pub struct Subproblem<'a, 'g, T> {
    block: &'a mut Block<'g, T>,
    variables: &'a By<Member, Variable>,
    pub beta: By<Member, f64>,
    scores: Aligned<T>,
    diagonal: Aligned<T>,
    /// For each group: 0 for its variables that can rise, −∞ for all others.
    rise_barriers: Vec<Aligned<T>>,
    /// For each group: 0 for its variables that can fall, +∞ for all others.
    fall_barriers: Vec<Aligned<T>>,
    free: usize,
    /// What pairs have added to the objective since it was last read.
    gain: f64,
}

impl<'a, 'g, T: Real> Subproblem<'a, 'g, T> {
    /// `scores` are best given relative to their group's level, which saves `f32` its digits.
    /// The block has the lines of the free variables.
    pub fn new(
        block: &'a mut Block<'g, T>,
        variables: &'a By<Member, Variable>,
        beta: By<Member, f64>,
        scores: &By<Member, f64>,
    ) -> Self {
        let free = variables.places().filter(|&at| variables[at].is_free(beta[at])).count();
        let diagonal: By<Member, f64> = block.diagonal().collect();
        let len = padded(variables.len());
        let groups = if variables.iter().any(|variable| variable.group() == 1) { 2 } else { 1 };
        let barriers = |value: f64| (0..groups).map(|_| Aligned::filled(len, value)).collect();
        let mut this = Self {
            block,
            variables,
            beta,
            scores: Aligned::zeros(len),
            diagonal: Aligned::zeros(len),
            rise_barriers: barriers(f64::NEG_INFINITY),
            fall_barriers: barriers(f64::INFINITY),
            free,
            gain: 0.0,
        };
        for at in variables.places() {
            this.scores[at.get()] = T::of(scores[at]);
            this.diagonal[at.get()] = T::of(diagonal[at]);
            this.set(at, this.beta[at]);
        }
        this
    }

    /// Optimises until the gap is at most `target`, or for `limit` iterations. Returns how many.
    pub fn solve(
        &mut self,
        target: f64,
        limit: u64,
        pacing: &mut Pacing,
        control: &Control,
    ) -> Result<u64, Error> {
        let (len, mut iterations) = (self.variables.len(), 0);
        while iterations < limit {
            let wanted = (len as u64).min(ITERATIONS_AT_ONCE).min(limit - iterations);
            let taken = iterate(self, target, wanted)?;
            iterations += taken;
            let is_due = pacing.is_due_after(
                (taken * (len as u64 + ITERATION_CYCLES)) as f64,
                std::mem::take(&mut self.gain),
                newton::cycles(self.free, len),
            );
            if taken < wanted {
                break;
            }
            control.check()?;
            if is_due {
                pacing.record(&self.take_newton_steps());
            }
            let is_long = iterations as usize > LONG_RUN.0 + LONG_RUN.1 * self.free;
            if is_long && len > TOO_SMALL_TO_SHRINK && (self.free as f64) < MOSTLY_FREE * len as f64
            {
                break;
            }
        }
        Ok(iterations)
    }

    /// The largest squared distance in the kernel's space from one member to the others.
    pub fn squared_spread(&self) -> f64 {
        let Some(from) = self.variables.places().find(|&at| self.block.has(at)) else {
            return 0.0;
        };
        let distance = |at: Member| {
            self.diagonal[from.get()].f64() + self.diagonal[at.get()].f64()
                - 2.0 * self.block.value(from, at)
        };
        self.variables.places().map(distance).fold(0.0, f64::max)
    }

    /// Lands on the exact optimum of the current face, if that costs little beside `iterations`.
    pub fn polish(&mut self, iterations: u64) {
        let len = self.variables.len();
        if newton::cycles(self.free, len)
            <= POLISH_CYCLES + POLISH_SHARE * (iterations as usize * len) as f64
        {
            self.take_newton_steps();
        }
    }

    fn take_newton_steps(&mut self) -> Descent {
        let mut scores: By<Member, f64> = self.scores.iter().map(|score| score.f64()).collect();
        let descent = newton::descend(self.block, self.variables, &self.beta, &scores);
        for &(at, beta) in &descent.moves {
            add_scaled(&mut scores, self.beta[at] - beta, self.block.line(at));
            self.set(at, beta);
        }
        self.scores.iter_mut().zip(scores.iter()).for_each(|(out, &score)| *out = T::of(score));
        descent
    }

    #[inline(always)]
    fn set(&mut self, at: Member, beta: f64) {
        let variable = &self.variables[at];
        self.free = self.free + usize::from(variable.is_free(beta))
            - usize::from(variable.is_free(self.beta[at]));
        self.beta[at] = beta;
        let group = variable.group();
        self.rise_barriers[group][at.get()] =
            T::of(if beta < variable.upper { 0.0 } else { f64::NEG_INFINITY });
        self.fall_barriers[group][at.get()] =
            T::of(if beta > variable.lower { 0.0 } else { f64::INFINITY });
    }

    /// Computes a member's line, in a batch with those of the worst violators on each side.
    #[cold]
    fn fetch(&mut self, member: Member) -> Result<(), Error> {
        let (mut batch, group) = (vec![member], self.variables[member].group());
        let quota = self.block.batch() / 2;
        if quota > 0 {
            let barriers = self.rise_barriers[group].iter().zip(&*self.fall_barriers[group]);
            let offers = self.scores[..self.variables.len()]
                .iter()
                .zip(barriers)
                .map(|(&score, (&rise, &fall))| [(score + rise).f64(), -(score + fall).f64()]);
            // `f64::max` takes several times as long, for the sake of NaN.
            let higher = |a: f64, b: f64| if b > a { b } else { a };
            let extremes =
                offers.clone().fold([f64::MIN; 2], |a, b| [higher(a[0], b[0]), higher(a[1], b[1])]);
            let middle = (extremes[0] - extremes[1]) / 2.0;
            let mut sides = [Best::new(quota, middle), Best::new(quota, -middle)];
            for (at, offers) in self.variables.places().zip(offers) {
                for (side, offer) in sides.iter_mut().zip(offers) {
                    if side.would_take(offer) && at != member && !self.block.has(at) {
                        side.offer(offer, at);
                    }
                }
            }
            batch.extend(sides.into_iter().flat_map(Best::finish).take(2 * quota - 1));
        }
        self.block.compute(&batch)
    }

    #[inline(always)]
    fn least_curvature(&self, riser: Member) -> f64 {
        (LEAST_CURVATURE * self.diagonal[riser.get()].f64().abs()).max(TINY_CURVATURE)
    }

    /// Moves `riser` up and `faller` down by the best amount that their bounds allow.
    #[inline(always)]
    fn step(&mut self, riser: Member, faller: Member) -> Step {
        let block = &*self.block;
        let curvature = block.value(riser, riser) + block.value(faller, faller)
            - 2.0 * block.value(riser, faller);
        let slope = self.scores[riser.get()].f64() - self.scores[faller.get()].f64();
        let (upper, lower) = (self.variables[riser].upper, self.variables[faller].lower);
        let (headroom, footroom) = (upper - self.beta[riser], self.beta[faller] - lower);
        let amount =
            (slope / curvature.max(self.least_curvature(riser))).min(headroom).min(footroom);
        self.gain += amount * (slope - amount * curvature / 2.0);
        // Landing on a bound must be exact.
        self.set(riser, if amount == headroom { upper } else { self.beta[riser] + amount });
        self.set(faller, if amount == footroom { lower } else { self.beta[faller] - amount });
        Step { riser, faller, amount }
    }

    /// Applies the last step to the scores and, in the same pass, finds the best riser of a group.
    #[inline(always)]
    fn update_and_find_riser<S: Simd>(
        &mut self,
        simd: S,
        step: Option<Step>,
        group: usize,
    ) -> (T, Member) {
        let view = Lanes::<T, S>::view;
        let (up, down, amount) = match step {
            Some(step) => (self.block.line(step.riser), self.block.line(step.faller), step.amount),
            None => (&*self.diagonal, &*self.diagonal, 0.0),
        };
        let (amount, lines) =
            (Lanes::<T, S>::constant(simd, amount), view(up).iter().zip(view(down)));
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
    fn find_faller<S: Simd>(&self, simd: S, riser: Member, group: usize) -> (T, Member) {
        let view = Lanes::<T, S>::view;
        let (top, own) = (
            Lanes::splat(simd, self.scores[riser.get()]),
            Lanes::splat(simd, self.diagonal[riser.get()]),
        );
        let constant = |value: f64| Lanes::<T, S>::constant(simd, value);
        let (zero, minus_two, least) =
            (constant(0.0), constant(-2.0), constant(self.least_curvature(riser)));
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

#[derive(Clone, Copy)]
struct Step {
    riser: Member,
    faller: Member,
    amount: f64,
}

/// Takes up to `limit` steps, the groups in turn. Fewer means that the gap has reached `target`.
#[pulp::with_simd(iterate = arch())]
#[inline(always)]
fn iterate_with<'a, 'b: 'a, 'g: 'b, S: Simd, T: Real>(
    simd: S,
    problem: &'a mut Subproblem<'b, 'g, T>,
    target: f64,
    limit: u64,
) -> Result<u64, Error> {
    let groups = problem.rise_barriers.len();
    let (mut steps, mut settled_groups, mut group, mut pending) = (0, 0, 0, None);
    loop {
        let (top, riser) = problem.update_and_find_riser(simd, pending.take(), group);
        if steps == limit {
            return Ok(steps);
        }
        if top.f64().is_finite() {
            if !problem.block.has(riser) {
                problem.fetch(riser)?;
            }
            let (gap, faller) = problem.find_faller(simd, riser, group);
            if gap.f64() > target && problem.fall_barriers[group][faller.get()].f64() == 0.0 {
                if !problem.block.has(faller) {
                    problem.fetch(faller)?;
                }
                pending = Some(problem.step(riser, faller));
            }
        }
        (steps, settled_groups) =
            if pending.is_some() { (steps + 1, 0) } else { (steps, settled_groups + 1) };
        if settled_groups == groups {
            return Ok(steps);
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
    fn finish(self, simd: S) -> (T, Member) {
        let largest = self.values.largest();
        let never = Lanes::constant(simd, f64::NEG_INFINITY);
        let place =
            Lanes::splat(simd, largest).if_greater(self.values, never, self.places).largest();
        (largest, Member::new(-place.f64() as u32 as usize))
    }
}
