//! Which variables the next round optimises.

use super::state::{Extremes, State};

/// Early on, scores say little about which rows will matter, so the size starts here and doubles.
const FIRST_SIZE: usize = 256;
const LARGEST_SIZE: usize = 4096;
/// Up to this many active variables are taken all at once.
const FEW: usize = 2048;
/// Under the linear kernel a round is cheap and few variables stay free, so small sets win.
const LINEAR_SIZE: usize = 256;

pub struct WorkingSet {
    /// Newest first.
    pub members: Vec<u32>,
    size: usize,
    is_linear: bool,
    /// The size whose whole block fits the cache's budget.
    fitting: usize,
    is_member: Vec<bool>,
}

impl WorkingSet {
    pub fn new(variables: usize, is_linear: bool, most_values: usize) -> Self {
        let fitting = most_values.isqrt().max(64);
        Self {
            members: Vec::new(),
            size: FIRST_SIZE / 2,
            is_linear,
            fitting,
            is_member: vec![false; variables],
        }
    }

    /// The usual size, and the number of variables up to which a set takes them all. A larger set
    /// makes each iteration slower, and wastes fewer moves, which each cost every active row.
    fn sizes(&self, active: usize, free: usize) -> [usize; 2] {
        let sizes = match self.is_linear {
            true => [LINEAR_SIZE.max(active.isqrt()), 2 * LINEAR_SIZE],
            false => [(20 * active.isqrt()).max(2 * free).min(LARGEST_SIZE), FEW.max(2 * free)],
        };
        sizes.map(|size| size.min(self.fitting))
    }

    /// Takes the worst violators from each side of each group, and keeps free members of the last
    /// set, without which successive sets would undo each other's work. True if it took them all.
    pub fn renew(&mut self, state: &State<'_>, extremes: &Extremes) -> bool {
        let [wanted, most] = self.sizes(state.active_len(), extremes.free());
        self.size = wanted.min(2 * self.size);
        let mut kept = std::mem::take(&mut self.members);
        if state.active.len() <= most {
            // Of the two variables of a row in regression, one is usually out of the question.
            let matters = |&variable: &usize| {
                state.active_len() == state.active.len() || state.violates(variable, extremes)
            };
            self.members =
                state.active_variables().filter(matters).map(|variable| variable as u32).collect();
            if self.members.len() <= most {
                return true;
            }
            self.members.clear();
        }
        kept.retain(|&variable| state.is_free(variable as usize));
        kept.truncate(self.size / 2);
        kept.iter().for_each(|&variable| self.is_member[variable as usize] = true);

        let groups = if extremes.rising[1] > extremes.falling[1]
            && extremes.rising[0] > extremes.falling[0]
        {
            2
        } else {
            1
        };
        let quota = (self.size - kept.len()) / (2 * groups);
        let mut sides = [0, 1].map(|group| {
            [Best::new(quota, extremes.falling[group]), Best::new(quota, -extremes.rising[group])]
        });
        for variable in state.active_variables() {
            let (rising, falling) = state.offers(variable);
            let [risers, fallers] =
                &mut sides[usize::from(state.problem.variables[variable].group & 1)];
            if (rising > risers.threshold) | (-falling > fallers.threshold)
                && !self.is_member[variable]
            {
                risers.offer(rising, variable as u32);
                fallers.offer(-falling, variable as u32);
            }
        }
        for variable in sides.into_iter().flatten().flat_map(Best::finish) {
            if !std::mem::replace(&mut self.is_member[variable as usize], true) {
                self.members.push(variable);
            }
        }
        self.members.extend(kept);
        self.members.iter().for_each(|&variable| self.is_member[variable as usize] = false);
        false
    }
}

/// The `quota` highest scores above a threshold, in linear time.
pub struct Best {
    quota: usize,
    threshold: f64,
    candidates: Vec<(f64, u32)>,
}

impl Best {
    pub fn new(quota: usize, threshold: f64) -> Self {
        Self { quota, threshold, candidates: Vec::new() }
    }

    #[inline]
    pub fn offer(&mut self, score: f64, variable: u32) {
        if score > self.threshold {
            self.candidates.push((score, variable));
            if self.candidates.len() >= 3 * self.quota {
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

    pub fn finish(mut self) -> impl Iterator<Item = u32> {
        self.prune();
        self.candidates.into_iter().map(|(_, variable)| variable)
    }
}
