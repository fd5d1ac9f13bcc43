//! The candidates of a search, and which of them is ahead.

use svm::Control;

use super::Plan;
use super::fold::Fold;
use super::grid::Point;
use super::validation::{Entry, Validator};
use crate::error::{Error, Result};
use crate::model::{Metric, Outcome, Trial};
use crate::progress::Tracker;

/// Candidates are first compared on about this many held-out rows.
const ROWS_TO_JUDGE_BY: usize = 600;
/// How far behind a candidate may be and go on, over the root of the rows judged: as a share of the
/// loss in regression, and of the loss's root with classes.
const REGRESSION_SLACK: f64 = 1.5;
const CLASSIFICATION_SLACK: f64 = 0.45;

pub struct Race<'a> {
    plan: &'a Plan,
    folds: usize,
    pub validator: Validator<'a>,
    pub entries: Vec<Entry>,
    /// Whether fits are calibrated.
    pub probability: bool,
    tracker: &'a Tracker,
}

impl<'a> Race<'a> {
    pub fn new(
        plan: &'a Plan,
        folds: usize,
        validator: Validator<'a>,
        tracker: &'a Tracker,
    ) -> Self {
        // Probabilities cost five more fits each, so a search only pays for them if it scores them.
        let scores_them = plan.metric == Metric::LogLoss || plan.recipe.threshold.is_some();
        let probability = plan.probability && (!plan.searches() || scores_them);
        Self { plan, folds, validator, entries: Vec::new(), probability, tracker }
    }

    /// Runs every point on every fold.
    pub fn run_all(&mut self, points: &[Point], control: &Control) -> Result<()> {
        self.entries.extend(points.iter().copied().map(Entry::new));
        self.validator.run(&mut self.entries, 0..self.folds, self.probability, control)
    }

    /// Runs the points that are new, giving up on those that fall far behind each other or `rival`.
    /// The result is the best of them all that ran every fold.
    pub fn run(
        &mut self,
        points: impl IntoIterator<Item = Point>,
        rival: Option<usize>,
        control: &Control,
    ) -> Result<Option<usize>> {
        let (first_new, mut field) = (self.entries.len(), Vec::from_iter(rival));
        for point in points {
            field.push(self.entries.iter().position(|entry| entry.point == point).unwrap_or_else(
                || {
                    self.entries.push(Entry::new(point));
                    self.entries.len() - 1
                },
            ));
        }
        let enough =
            (1..self.folds).find(|&folds| self.validator.count_judged(folds) >= ROWS_TO_JUDGE_BY);
        let first = enough.unwrap_or(self.folds).min(self.folds.div_ceil(2));
        let mut done = 0;
        for next in [first, (2 * first).min(self.folds), self.folds] {
            self.validator.run(&mut self.entries, done..next, self.probability, control)?;
            if next < self.folds {
                self.give_up(&field, first_new, next);
            }
            done = next;
        }
        let spared: usize =
            self.entries[first_new..].iter().map(|entry| self.folds - entry.folds()).sum();
        self.tracker.update(|stage| stage.fits_done += spared);
        Ok(self.best_of(field))
    }

    fn give_up(&mut self, field: &[usize], first_new: usize, folds: usize) {
        let running = field.iter().copied().filter(|&at| self.entries[at].dropped.is_none());
        let losses: Vec<(usize, f64)> =
            running.filter_map(|at| Some((at, self.loss_over(at, folds)?))).collect();
        let least = losses.iter().map(|&(_, loss)| loss).fold(f64::INFINITY, f64::min);
        let rows = self.validator.count_judged(folds) as f64;
        let slack = if self.plan.metric.is_for_regression() {
            REGRESSION_SLACK * least
        } else {
            CLASSIFICATION_SLACK * (least + 4.0 / rows).sqrt()
        };
        for (at, _) in losses
            .into_iter()
            .filter(|&(at, loss)| at >= first_new && loss > least + slack / rows.sqrt())
        {
            let reason =
                format!("after {folds} of {} folds it was far behind the best", self.folds);
            self.entries[at].dropped =
                Some((Outcome::Hopeless, Error::unusable("hopeless", reason)));
        }
    }

    fn loss_over(&self, at: usize, folds: usize) -> Option<f64> {
        self.validator.score(&self.entries[at], folds).map(|score| self.plan.metric.loss(score))
    }

    /// For an entry that has run every fold.
    pub fn loss(&self, at: usize) -> f64 {
        self.loss_over(at, self.folds).unwrap_or(f64::INFINITY)
    }

    /// A tie goes to the smaller C, and then to the earlier candidate.
    fn best_of(&self, field: impl IntoIterator<Item = usize>) -> Option<usize> {
        let finished = field.into_iter().filter(|&at| self.entries[at].dropped.is_none());
        let ranked = finished.map(|at| (self.loss(at), self.entries[at].point.c, at));
        ranked
            .min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)).then(a.2.cmp(&b.2)))
            .map(|(.., at)| at)
    }

    pub fn best(&self) -> Result<usize> {
        if let Some(best) = self.best_of(0..self.entries.len()) {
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

    pub fn trials(&self, best: usize, whole: &Fold<'_>) -> Vec<Trial> {
        let trial = |(at, entry): (usize, &Entry)| {
            let (status, reason) = match &entry.dropped {
                Some((outcome, error)) => (*outcome, Some(error.to_string())),
                None => (if at == best { Outcome::Best } else { Outcome::Scored }, None),
            };
            Trial {
                params: entry.point.resolve(self.plan, whole),
                weighting: Some(entry.point.weighting).filter(|&round| round > 0),
                balanced: entry.point.balanced,
                score: self.validator.score(entry, entry.folds()),
                folds: entry.folds(),
                status,
                reason,
            }
        };
        self.entries.iter().enumerate().map(trial).collect()
    }
}
