//! The course of `search=auto`.
//!
//! Each kernel starts from a few points and climbs to better neighbours. The best model then teaches
//! column weights, under which the kernels climb again, for as long as that helps.

use svm::Control;

use super::Plan;
use super::grid::Point;
use super::race::Race;
use crate::error::Result;
use crate::model::KernelName;

/// The most candidates that it tries beside those it starts from.
pub const MOST_STEPS: usize = 120;
/// In each round, the power of a column's slope that becomes its weight. Early slopes are rough.
pub const POWERS: [f64; 5] = [0.6, 0.9, 1.1, 1.2, 1.2];
/// How many kernels go on after the start.
const LANES: usize = 2;
/// A kernel goes on while its loss is within this share of the best, over the rounds so far.
const LANE_SLACK: f64 = 0.12;
const WIDE_STEP: f64 = 4.0;
const FINE_STEP: f64 = 2.0;
/// A step that takes less than this share off the loss is not followed by another.
const WORTHWHILE: f64 = 0.004;

struct Climb<'a, 'b> {
    plan: &'a Plan,
    race: &'a mut Race<'b>,
    control: &'a Control,
}

/// The result has the teacher and the power of each round of weights.
pub fn search(plan: &Plan, race: &mut Race<'_>, control: &Control) -> Result<Vec<(Point, f64)>> {
    let mut climb = Climb { plan, race, control };
    let mut ends = climb.start()?;
    for end in &mut ends {
        *end = climb.ascend(*end, Moves::All, WIDE_STEP, 2)?;
    }
    // Weights are all one to a plane, which can tilt by itself.
    let is_curved = |&lane: &usize| climb.point(lane).kernel != KernelName::Linear;
    let (mut lanes, mut rounds) =
        (climb.ranked(ends.iter().copied().filter(is_curved)), Vec::new());
    for power in POWERS.into_iter().filter(|_| plan.space.learns_weights) {
        let Some(&teacher) = lanes.first() else { break };
        climb.race.validator.learn_weights(&climb.point(teacher), power, control)?;
        rounds.push((climb.point(teacher), power));
        lanes = climb.reweigh(&lanes, rounds.len())?;
        ends.extend(&lanes);
        if !lanes.first().is_some_and(|&best| climb.is_worthwhile(teacher, best)) {
            break;
        }
    }
    if let Some(&best) = climb.ranked(ends).first() {
        let best = climb.ascend(best, Moves::All, WIDE_STEP, 4)?;
        climb.ascend(best, Moves::GammaAndCost, FINE_STEP, 1)?;
    }
    Ok(rounds)
}

#[derive(Clone, Copy, PartialEq)]
enum Moves {
    GammaAndCost,
    All,
}

impl Climb<'_, '_> {
    fn point(&self, entry: usize) -> Point {
        self.race.entries[entry].point
    }

    fn ranked(&self, entries: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut ranked: Vec<(f64, usize)> =
            entries.into_iter().map(|entry| (self.race.loss(entry), entry)).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        ranked.into_iter().map(|(_, entry)| entry).collect()
    }

    fn is_worthwhile(&self, from: usize, to: usize) -> bool {
        self.race.loss(to) < (1.0 - WORTHWHILE) * self.race.loss(from)
    }

    /// The best start of each kernel that goes on.
    fn start(&mut self) -> Result<Vec<usize>> {
        let (mut curved, mut linear) = (Vec::new(), None);
        let of_kernels = self.plan.points.chunk_by(|a, b| a.kernel == b.kernel);
        for points in of_kernels {
            let is_linear = points[0].kernel == KernelName::Linear;
            let rival = self.ranked(curved.clone()).first().copied().filter(|_| is_linear);
            let best = self
                .race
                .run(points.iter().copied(), rival, self.control)?
                .filter(|&best| Some(best) != rival);
            if is_linear { linear = best } else { curved.extend(best) }
        }
        Ok(self.ranked(curved).into_iter().take(LANES).chain(linear).collect())
    }

    /// Each lane's best under a new weighting, from the best lane. One that is far behind ends here.
    fn reweigh(&mut self, lanes: &[usize], weighting: usize) -> Result<Vec<usize>> {
        let mut ends = Vec::new();
        for &lane in lanes {
            if let Some(entry) =
                self.race.run([Point { weighting, ..self.point(lane) }], None, self.control)?
            {
                ends.push(self.ascend(entry, Moves::GammaAndCost, WIDE_STEP, 1)?);
            }
        }
        let least = ends.iter().map(|&end| self.race.loss(end)).fold(f64::INFINITY, f64::min);
        let allowed = least * (1.0 + LANE_SLACK / weighting as f64);
        Ok(self.ranked(ends.into_iter().filter(|&end| self.race.loss(end) <= allowed)))
    }

    /// Moves to the best neighbour up to `times`, and gives the entry that it ends at.
    fn ascend(&mut self, mut entry: usize, moves: Moves, step: f64, times: usize) -> Result<usize> {
        for _ in 0..times {
            let (point, left) = (
                self.point(entry),
                (self.plan.points.len() + MOST_STEPS).saturating_sub(self.race.entries.len()),
            );
            let others = point.variants(self.plan, step).filter(|_| moves == Moves::All);
            let nearby = point.neighbours(self.plan, step).chain(others).take(left);
            let next = self.race.run(nearby, Some(entry), self.control)?.unwrap_or(entry);
            if !self.is_worthwhile(std::mem::replace(&mut entry, next), next) {
                break;
            }
        }
        Ok(entry)
    }
}
