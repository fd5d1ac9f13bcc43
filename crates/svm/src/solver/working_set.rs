//! Which variables the next round optimises.

use super::state::{Extremes, State};

const FIRST_SIZE: usize = 32;

pub struct WorkingSet {
    /// Newest first.
    pub members: Vec<u32>,
    size: usize,
    is_member: Vec<bool>,
}

impl WorkingSet {
    pub fn new(variables: usize) -> Self {
        Self { members: Vec::new(), size: FIRST_SIZE / 2, is_member: vec![false; variables] }
    }

    /// Takes the worst violators from each side of each group, and keeps free members of the last
    /// set, without which successive sets would undo each other's work.
    ///
    /// The size doubles up to `wanted`: early on, scores say little about which rows will matter.
    pub fn renew(&mut self, state: &State<'_>, extremes: &Extremes, wanted: usize) {
        self.size = wanted.min(2 * self.size);
        let mut kept = std::mem::take(&mut self.members);
        if state.active_len() <= self.size + self.size / 4 {
            self.members = state.active_variables().map(|variable| variable as u32).collect();
            return;
        }
        kept.retain(|&variable| state.is_free(variable as usize));
        kept.truncate((self.size as f64 * crate::solver::knob("KEEP", 0.5)) as usize);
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
    }
}

/// The `quota` highest scores above a threshold, in linear time.
struct Best {
    quota: usize,
    threshold: f64,
    candidates: Vec<(f64, u32)>,
}

impl Best {
    fn new(quota: usize, threshold: f64) -> Self {
        Self { quota, threshold, candidates: Vec::new() }
    }

    #[inline]
    fn offer(&mut self, score: f64, variable: u32) {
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

    fn finish(mut self) -> impl Iterator<Item = u32> {
        self.prune();
        self.candidates.into_iter().map(|(_, variable)| variable)
    }
}
