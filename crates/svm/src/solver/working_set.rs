//! Which variables the next round optimises.

use super::state::{Extremes, State};
use crate::index::{By, Member, VariableId};
use crate::kernel::Gram;
use crate::kernel::simd::Real;

/// Early on, scores say little about which rows will matter, so the size starts here and doubles.
const FIRST_SIZE: usize = 256;
/// A larger set makes each iteration slower, and wastes fewer moves, which each cost every active
/// row. The two balance at about so many times the square root of their number.
const SIZE_PER_ROOT: usize = 16;
const LARGEST_SIZE: usize = 4096;
/// However little memory there is for its lines.
const SMALLEST_SIZE: usize = 64;
/// Up to so many active variables are taken all at once, or so many times the free ones.
const FEW: usize = 3000;
const FEW_PER_FREE: usize = 5;
/// Under the linear kernel a round is cheap and few variables stay free, so small sets win.
const LINEAR_SIZE: usize = 256;

pub struct WorkingSet {
    /// Newest first.
    pub members: By<Member, VariableId>,
    size: usize,
    is_linear: bool,
    /// The size whose whole block fits the cache's budget.
    fitting: usize,
    is_member: By<VariableId, bool>,
}

impl WorkingSet {
    pub fn new<T: Real>(variables: usize, gram: &Gram<'_, T>) -> Self {
        Self {
            members: By::default(),
            size: FIRST_SIZE / 2,
            is_linear: gram.folded().is_some(),
            fitting: (gram.control.cache_bytes / size_of::<T>()).isqrt().max(SMALLEST_SIZE),
            is_member: By::filled(variables, false),
        }
    }

    /// The usual size, and the number of variables up to which a set takes them all.
    fn sizes(&self, active: usize, free: usize) -> [usize; 2] {
        let sizes = match self.is_linear {
            true => [LINEAR_SIZE.max(active.isqrt()), 2 * LINEAR_SIZE],
            false => [
                (SIZE_PER_ROOT * active.isqrt()).max(2 * free).min(LARGEST_SIZE),
                FEW.max(FEW_PER_FREE * free),
            ],
        };
        sizes.map(|size| size.min(self.fitting))
    }

    /// Takes the worst violators from each side of each group, beside some of the last set. True if
    /// it took all the variables that matter.
    pub fn renew(&mut self, state: &State<'_>, extremes: &Extremes) -> bool {
        let [wanted, most] = self.sizes(state.count_active_variables(), extremes.free());
        self.size = wanted.min(2 * self.size);
        if state.active.len() <= most {
            // Of the two variables of a row in regression, one is usually out of the question.
            let matters = |&variable: &VariableId| {
                state.problem.variables_per_row() == 1 || state.violates(variable, extremes)
            };
            let all: By<Member, VariableId> = state.active_variables().filter(matters).collect();
            if all.len() <= most {
                self.members = all;
                return true;
            }
        }
        let kept = self.kept(state);
        kept.iter().for_each(|&variable| self.is_member[variable] = true);
        let is_violated = |group: usize| extremes.rising[group] > extremes.falling[group];
        let quota = (self.size - kept.len()) / if is_violated(0) && is_violated(1) { 4 } else { 2 };
        let mut sides = [0, 1].map(|group| {
            [Best::new(quota, extremes.falling[group]), Best::new(quota, -extremes.rising[group])]
        });
        for variable in state.active_variables() {
            let (rising, falling) = state.offers(variable);
            let [risers, fallers] = &mut sides[state.problem.variables[variable].group()];
            if (rising > risers.threshold) | (-falling > fallers.threshold)
                && !self.is_member[variable]
            {
                risers.offer(rising, variable);
                fallers.offer(-falling, variable);
            }
        }
        let violators = sides.into_iter().flatten().flat_map(Best::finish);
        let new =
            violators.filter(|&variable| !std::mem::replace(&mut self.is_member[variable], true));
        self.members = new.chain(kept).collect();
        self.members.iter().for_each(|&variable| self.is_member[variable] = false);
        false
    }

    /// The last set's free members, up to half the size, and others for half of the room that is
    /// left. The worst violators mostly lie to one side, so that a set of them alone would overshoot
    /// after a few moves, and the next would undo it.
    fn kept(&self, state: &State<'_>) -> Vec<VariableId> {
        let (mut kept, mut others): (Vec<VariableId>, Vec<VariableId>) =
            self.members.iter().partition(|&&variable| state.is_free(variable));
        kept.truncate(self.size / 2);
        if !self.is_linear {
            others.retain(|&variable| state.is_active(variable));
            let count = others.len().min((self.size - kept.len()) / 2);
            kept.extend((0..count).map(|at| others[at * others.len() / count]));
        }
        kept
    }
}

/// The `quota` highest scores above a threshold, in linear time.
pub struct Best<Item> {
    quota: usize,
    threshold: f64,
    candidates: Vec<(f64, Item)>,
}

impl<Item> Best<Item> {
    /// Candidates are pruned when they are so many times the quota.
    const BACKLOG: usize = 3;

    pub fn new(quota: usize, threshold: f64) -> Self {
        Self { quota, threshold, candidates: Vec::new() }
    }

    #[inline]
    pub fn would_take(&self, score: f64) -> bool {
        score > self.threshold
    }

    #[inline]
    pub fn offer(&mut self, score: f64, item: Item) {
        if self.would_take(score) {
            self.candidates.push((score, item));
            if self.candidates.len() >= Self::BACKLOG * self.quota {
                self.prune();
            }
        }
    }

    fn prune(&mut self) {
        if self.candidates.len() > self.quota {
            self.threshold =
                self.candidates.select_nth_unstable_by(self.quota, |a, b| b.0.total_cmp(&a.0)).1.0;
            self.candidates.truncate(self.quota);
        }
    }

    pub fn finish(mut self) -> impl Iterator<Item = Item> {
        self.prune();
        self.candidates.into_iter().map(|(_, item)| item)
    }
}
