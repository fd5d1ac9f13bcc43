//! Choosing a candidate: the only one, the best of a grid, or the best that a search finds.

use svm::Control;

use super::Plan;
use super::fold::Fold;
use super::grid::Point;
use super::validation::{Entry, Validator};
use crate::error::{Error, Result};
use crate::model::{Metric, Metrics, Outcome, Trial};
use crate::progress::{Phase, Tracker};

/// How often `search=auto` looks around its best point.
const REFINEMENTS: usize = 3;
/// `search=auto` first compares candidates on about this many held-out rows.
const ROWS_TO_JUDGE_BY: usize = 1000;

pub struct Choice {
    pub point: Point,
    pub validation: Option<Metrics>,
    pub trials: Option<Vec<Trial>>,
}

struct Search<'a> {
    plan: &'a Plan,
    folds: usize,
    validator: Validator<'a>,
    entries: Vec<Entry>,
    probability: bool,
}

pub fn choose(
    plan: &Plan,
    whole: &Fold<'_>,
    control: &Control,
    tracker: &Tracker,
) -> Result<Choice> {
    let Some(folds) = plan.folds else {
        return Ok(Choice { point: plan.points[0], validation: None, trials: None });
    };
    let searches = plan.points.len() > 1 || plan.recipe.auto_search;
    tracker.enter(if searches { Phase::Searching } else { Phase::Validating });
    let mut search = Search {
        plan,
        folds,
        validator: Validator::new(plan, folds, whole.scale, control, tracker),
        entries: plan.points.iter().copied().map(Entry::new).collect(),
        // Probabilities cost five more fits each, so a search only pays for them if it scores them.
        probability: plan.probability && (!searches || plan.metric == Metric::LogLoss),
    };
    if plan.recipe.auto_search {
        search.coarse_to_fine(control)?;
    } else {
        search.validator.run(&mut search.entries, 0..folds, search.probability, control)?;
    }
    let best = search.best()?;
    let trials = searches
        .then(|| (0..search.entries.len()).map(|at| search.trial(at, at == best, whole)).collect());
    let mut winner = [search.entries.swap_remove(best)];
    if plan.probability && !search.probability {
        tracker.enter(Phase::Validating);
        winner = [Entry::new(winner[0].point)];
        search.validator.run(&mut winner, 0..folds, true, control)?;
    }
    Ok(Choice { point: winner[0].point, validation: search.validator.metrics(&winner[0]), trials })
}

impl Search<'_> {
    fn coarse_to_fine(&mut self, control: &Control) -> Result<()> {
        // Counting iterations, and not seconds, keeps the result the same on every machine.
        let mut bounded = control.clone();
        bounded.iteration_limit = Some(100_000 + 30 * self.plan.data.rows.len() as u64);
        let first_folds = (ROWS_TO_JUDGE_BY * self.folds)
            .div_ceil(self.plan.data.rows.len())
            .min(self.folds.div_ceil(2));
        let mut first_losses: Vec<Option<f64>> = Vec::new();
        for refinement in 0..=REFINEMENTS {
            self.validator.run(&mut self.entries, 0..first_folds, self.probability, &bounded)?;
            let fresh = first_losses.len()..self.entries.len();
            first_losses.extend(fresh.clone().map(|at| self.loss(at)));
            let least = first_losses.iter().flatten().copied().fold(f64::INFINITY, f64::min);
            for at in fresh {
                if first_losses[at]
                    .is_some_and(|loss| loss > self.hopeless_above(least, first_folds))
                {
                    let reason = Error::unusable(
                        "hopeless",
                        format!(
                            "after {first_folds} of {} folds it was far behind the best",
                            self.folds
                        ),
                    );
                    self.entries[at].dropped.get_or_insert((Outcome::Hopeless, reason));
                }
            }
            self.validator.run(
                &mut self.entries,
                first_folds..self.folds,
                self.probability,
                &bounded,
            )?;
            let mut neighbours = self.entries[self.best()?].point.neighbours(self.plan);
            neighbours.retain(|point| self.entries.iter().all(|entry| entry.point != *point));
            if neighbours.is_empty() || refinement == REFINEMENTS {
                break;
            }
            self.entries.extend(neighbours.into_iter().map(Entry::new));
        }
        Ok(())
    }

    /// A loss that is beyond `least` by more than chance would explain on so few folds.
    fn hopeless_above(&self, least: f64, folds: usize) -> f64 {
        let rows = (self.plan.data.rows.len() * folds) as f64 / self.folds as f64;
        if self.plan.metric.is_for_regression() {
            least * (1.05 + 3.0 / rows.sqrt())
        } else {
            least + 2.5 * ((least + 1.0 / rows) / rows).sqrt()
        }
    }

    fn score(&self, at: usize) -> Option<f64> {
        self.validator.metrics(&self.entries[at])?.get(self.plan.metric)
    }

    fn loss(&self, at: usize) -> Option<f64> {
        self.score(at).map(|score| self.plan.metric.loss(score))
    }

    /// A tie goes to the smaller C, and then to the earlier candidate.
    fn best(&self) -> Result<usize> {
        let ranked =
            |at: usize| (self.loss(at).unwrap_or(f64::INFINITY), self.entries[at].point.c, at);
        let finished =
            (0..self.entries.len()).filter(|&at| self.entries[at].dropped.is_none()).map(ranked);
        if let Some((.., best)) =
            finished.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)))
        {
            return Ok(best);
        }
        let failures = self.entries.iter().filter_map(|entry| entry.dropped.as_ref());
        let (_, error) = failures
            .min_by_key(|(outcome, _)| *outcome == Outcome::Hopeless)
            .expect("no candidate is left");
        Err(error.clone().within(if self.entries.len() > 1 {
            "no candidate could be validated"
        } else {
            "in a validation fold"
        }))
    }

    fn trial(&self, at: usize, is_best: bool, whole: &Fold<'_>) -> Trial {
        let entry = &self.entries[at];
        let (status, reason) = match &entry.dropped {
            Some((outcome, error)) => (*outcome, Some(error.to_string())),
            None => (if is_best { Outcome::Best } else { Outcome::Scored }, None),
        };
        Trial {
            params: entry.point.resolve(self.plan, whole),
            score: self.score(at),
            folds: entry.folds,
            status,
            reason,
        }
    }
}
