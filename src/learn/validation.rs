//! Cross-validation of candidates. A held-out row never shapes its fold's pipeline, column weights or solution.

use std::ops::Range;

use svm::{Answers, Control, Folds, Predictor, Reservation, Threshold, run_tasks};

use super::Plan;
use super::column_weights::ColumnWeights;
use super::fold::{Finish, Fold, Labels};
use super::grid::Point;
use crate::error::{Error, Result};
use crate::model::{
    Detail, Histogram, Metrics, Outcome, Ranking, Scale, ThresholdReport, Truth, Validation,
};
use crate::progress::Tracker;

/// The decision value of a fold that learnt from one class alone. Its rows rank beyond all others.
const CERTAIN: f64 = 1e300;
/// LIBSVM's bound on a probability, which also keeps a threshold above 0.
const LEAST_PROBABILITY: f64 = 1e-7;

/// A candidate and its out-of-fold answers so far.
pub struct Entry {
    pub point: Point,
    /// One for each fold that it has run.
    answers: Vec<Answers>,
    /// Why it is no longer in the running.
    pub dropped: Option<(Outcome, Error)>,
}

impl Entry {
    pub fn new(point: Point) -> Self {
        Self { point, answers: Vec::new(), dropped: None }
    }

    pub fn folds(&self) -> usize {
        self.answers.len()
    }
}

/// What the folds say of one candidate.
#[derive(Default)]
pub struct Validated {
    pub validation: Option<Validation>,
    pub threshold: Option<ThresholdReport>,
    pub answers: Option<Histogram>,
}

pub struct Validator<'a> {
    plan: &'a Plan,
    scale: Scale,
    /// Some or all of the plan's.
    rows: &'a [u32],
    folds: Folds,
    /// The rows that each fold is judged on.
    held_out: Vec<Vec<u32>>,
    /// For each [`Point::weighting`], each fold's weights or one for all.
    pub weightings: Vec<Vec<ColumnWeights>>,
    pub tol: f64,
    tracker: &'a Tracker,
    held: Reservation,
}

impl<'a> Validator<'a> {
    /// The rows `unjudged`, which ascend, are only ever learnt from.
    pub fn new(
        plan: &'a Plan,
        (rows, folds): (&'a [u32], Folds),
        unjudged: &[u32],
        scale: Scale,
        control: &Control,
        tracker: &'a Tracker,
    ) -> Self {
        let is_judged = |row: &u32| {
            plan.data.truth().as_number(*row).is_some() && unjudged.binary_search(row).is_err()
        };
        let held_out = |fold: usize| {
            (0..rows.len())
                .filter(|&at| folds.judges(fold, at))
                .map(|at| rows[at])
                .filter(is_judged)
                .collect()
        };
        Self {
            plan,
            scale,
            rows,
            held_out: (0..folds.count).map(held_out).collect(),
            folds,
            weightings: vec![vec![plan.data.column_weights.clone()]],
            tol: plan.recipe.tol,
            tracker,
            held: control.memory.nothing(),
        }
    }

    /// How many rows the first `folds` are judged on.
    pub fn count_judged(&self, folds: usize) -> usize {
        self.held_out[..folds].iter().map(Vec::len).sum()
    }

    fn training_rows(&self, fold: usize) -> Vec<u32> {
        (0..self.rows.len())
            .filter(|&at| self.folds.learns_from(fold, at))
            .map(|at| self.rows[at])
            .collect()
    }

    fn finish(&self, probability: bool) -> Finish {
        Finish { tol: self.tol, probability, threshold: None }
    }

    fn weights(&self, point: &Point, fold: usize) -> &ColumnWeights {
        let own = &self.weightings[point.weighting];
        &own[fold % own.len()]
    }

    /// Adds a weighting, for which each fold fits `teacher` on its own rows.
    pub fn learn_weights(&mut self, teacher: &Point, power: f64, control: &Control) -> Result<()> {
        let learnt = run_tasks(self.folds.count, |index| {
            let (training, weights) = (self.training_rows(index), self.weights(teacher, index));
            let fold =
                Fold::new(self.plan, &training, Some(self.scale), (teacher, weights), control)?;
            let learn = || {
                let fitted = fold.fit(
                    &mut fold.trainer(teacher, 1, false, control)?,
                    teacher,
                    self.finish(false),
                    || (),
                )?;
                weights.next(&fold, &fitted.predictor, power, control)
            };
            let learnt = candidate_only(learn(), control)?;
            self.tracker.update(|stage| stage.fits_done += 1);
            Ok::<_, Error>(learnt.unwrap_or_else(|_| weights.clone()))
        })?;
        self.weightings.push(learnt);
        Ok(())
    }

    /// Runs `folds` for the entries that have come that far and are still in the running.
    pub fn run(
        &mut self,
        entries: &mut [Entry],
        folds: Range<usize>,
        probability: bool,
        control: &Control,
    ) -> Result<()> {
        let classes = self.plan.data.targets.classes().map_or(0, <[_]>::len);
        self.held.resize(
            entries.len() * self.rows.len() * (24 + if probability { 16 * classes } else { 0 }),
        )?;
        // Candidates with one kernel form a chain of rising C, each starting from the last.
        let mut chains: Vec<Vec<usize>> = Vec::new();
        for at in (0..entries.len())
            .filter(|&at| entries[at].dropped.is_none() && entries[at].folds() == folds.start)
        {
            match chains
                .iter_mut()
                .find(|chain| entries[chain[0]].point.shares_trainer_with(&entries[at].point))
            {
                Some(chain) => chain.push(at),
                None => chains.push(vec![at]),
            }
        }
        let order =
            |at: &usize| (entries[*at].point.epsilon, entries[*at].point.nu, entries[*at].point.c);
        chains.iter_mut().for_each(|chain| {
            chain.sort_by(|a, b| {
                order(a).partial_cmp(&order(b)).unwrap_or(std::cmp::Ordering::Equal)
            })
        });
        let results = run_tasks(folds.len() * chains.len(), |task| {
            let points: Vec<Point> =
                chains[task % chains.len()].iter().map(|&at| entries[at].point).collect();
            self.run_chain(folds.start + task / chains.len(), &points, probability, control)
        })?;
        for (results, chain) in results.into_iter().zip(chains.iter().cycle()) {
            for (result, &at) in results.into_iter().zip(chain) {
                let entry = &mut entries[at];
                match result {
                    _ if entry.dropped.is_some() => {}
                    Ok(answers) => entry.answers.push(answers),
                    Err(error) => {
                        entry.dropped = Some((
                            if is_too_slow(&error) { Outcome::TooSlow } else { Outcome::Failed },
                            error,
                        ))
                    }
                }
            }
        }
        Ok(())
    }

    fn run_chain(
        &self,
        index: usize,
        points: &[Point],
        probability: bool,
        control: &Control,
    ) -> Result<Vec<Result<Answers>>> {
        let (training, held_out) = (self.training_rows(index), &self.held_out[index]);
        let shaping = (&points[0], self.weights(&points[0], index));
        let fold = Fold::new(self.plan, &training, Some(self.scale), shaping, control)?;
        if let Labels::Classes { present, .. } = &fold.labels
            && present.len() < 2
        {
            let count = held_out.len();
            let certain = Answers {
                classes: vec![0; count],
                values: vec![if present == &[0] { -CERTAIN } else { CERTAIN }; count],
                probabilities: vec![1.0; if probability { count } else { 0 }],
            };
            return Ok(vec![Ok(self.in_all_classes(certain, present)); points.len()]);
        }
        let answer = |predictor: &Predictor| {
            let answers =
                fold.pipeline.answer(predictor, &fold.binding, held_out, Detail::All, control)?;
            Ok(if let Labels::Classes { present, .. } = &fold.labels {
                self.in_all_classes(answers, present)
            } else {
                answers
            })
        };
        let mut trainer = fold.trainer(&points[0], points.len(), probability, control);
        let mut results: Vec<Result<Answers>> = Vec::new();
        for (at, point) in points.iter().enumerate() {
            let result = match (&mut trainer, results.last()) {
                (Err(error), _) => Err(error.clone()),
                // A larger C would only be slower.
                (_, Some(Err(error))) if is_too_slow(error) && point.c > points[at - 1].c => {
                    Err(error.clone())
                }
                (Ok(trainer), _) => fold
                    .fit(trainer, point, self.finish(probability), || ())
                    .and_then(|fitted| answer(&fitted.predictor)),
            };
            results.push(candidate_only(result, control)?);
            self.tracker.update(|stage| stage.fits_done += 1);
        }
        Ok(results)
    }

    /// Renumbers answers from the classes that a fold has to the plan's.
    fn in_all_classes(&self, mut answers: Answers, present: &[u32]) -> Answers {
        let count = self.plan.data.targets.classes().map_or(0, <[_]>::len);
        if count > 2 {
            answers.values = Vec::new();
        }
        answers.classes.iter_mut().for_each(|class| *class = present[*class as usize]);
        let widen = |line: &[f64]| {
            let mut wide = vec![0.0; count];
            line.iter()
                .zip(present)
                .for_each(|(&probability, &class)| wide[class as usize] = probability);
            wide
        };
        Answers {
            probabilities: answers.probabilities.chunks(present.len()).flat_map(widen).collect(),
            ..answers
        }
    }

    /// Moves an entry's two-class values a `share` of the way to those of the same rows in other folds.
    pub fn blend(&self, entry: &mut Entry, (other, its_validator): (&Entry, &Self), share: f64) {
        let theirs = its_validator.pool(other, 0..self.folds.count).answers;
        let places: foldhash::HashMap<u32, usize> =
            its_validator.held_out.concat().into_iter().zip(0..).collect();
        let mix = |own: &mut [f64], theirs: &[f64], rows: &[u32], width: usize| {
            for (line, row) in own.chunks_mut(width).zip(rows) {
                let others = &theirs[places[row] * width..];
                line.iter_mut().zip(others).for_each(|(own, other)| *own += share * (other - *own));
            }
        };
        for (answers, rows) in entry.answers.iter_mut().zip(&self.held_out) {
            mix(&mut answers.values, &theirs.values, rows, 1);
            mix(&mut answers.probabilities, &theirs.probabilities, rows, 2);
        }
    }

    /// The answers of some folds, end to end, with each row's class or value.
    fn pool(&self, entry: &Entry, folds: Range<usize>) -> Pool<'_> {
        let (truth, rows) = (self.plan.data.truth(), self.held_out[folds.clone()].concat());
        let mut answers =
            entry.answers[folds].iter().cloned().fold(Answers::default(), Answers::followed_by);
        if let Some([_, _]) = truth.classes() {
            let is_usual = |size: &f64| *size < CERTAIN.sqrt();
            let beyond = 1.0
                + answers
                    .values
                    .iter()
                    .map(|value| value.abs())
                    .filter(is_usual)
                    .fold(0.0, f64::max);
            answers.values.iter_mut().for_each(|value| *value = value.clamp(-beyond, beyond));
            answers
                .probabilities
                .iter_mut()
                .for_each(|share| *share = share.max(LEAST_PROBABILITY));
        }
        Pool {
            plan: self.plan,
            labels: rows.iter().map(|&row| truth.class(row)).collect(),
            values: rows.iter().filter_map(|&row| truth.as_number(row)).collect(),
            answers,
        }
    }

    /// The plan's metric over an entry's first `folds`, at the threshold that they choose.
    pub fn score(&self, entry: &Entry, folds: usize) -> Option<f64> {
        let mut pool = self.pool(entry, 0..folds);
        let threshold = pool.threshold().unwrap_or_default();
        pool.metrics(threshold)?.get(self.plan.metric)
    }

    /// For an entry that has run every fold.
    pub fn report(&self, entry: &Entry) -> Result<Validated> {
        let (mut all, metric) = (self.pool(entry, 0..self.folds.count), self.plan.metric);
        let (threshold, data) = (all.threshold()?, &self.plan.data);
        let in_fold =
            |fold: usize| self.pool(entry, fold..fold + 1).metrics(threshold)?.get(metric);
        let validation = all.metrics(threshold).map(|metrics| Validation {
            metrics,
            metric: Some(metric),
            folds: (0..self.folds.count).map(in_fold).collect(),
            baseline: Metrics::of_baseline(all.truth()).get(metric),
            groups: self
                .plan
                .recipe
                .group
                .as_ref()
                .map(|_| data.arrangement.count_groups(&data.rows)),
        });
        let positive = validation.as_ref().and_then(|validation| validation.metrics.of_positive());
        let threshold = threshold.map(|value| ThresholdReport {
            value,
            precision: positive.and_then(|own| own.precision),
            recall: positive.and_then(|own| own.recall),
        });
        let answers = validation.is_some().then(|| Histogram::of_answers(&all.answers));
        Ok(Validated { validation, threshold, answers })
    }
}

struct Pool<'a> {
    plan: &'a Plan,
    labels: Vec<u32>,
    values: Vec<f64>,
    answers: Answers,
}

impl Pool<'_> {
    fn truth(&self) -> Truth<'_> {
        match self.plan.data.truth().classes() {
            Some(classes) => {
                Truth::Classes { classes, labels: &self.labels, positive: self.plan.positive }
            }
            None => Truth::Values(&self.values),
        }
    }

    fn threshold(&self) -> Result<Option<f64>> {
        let ranking = || Ranking::for_thresholds(&self.labels, self.plan.positive, &self.answers);
        self.plan.threshold.map(|rule| rule.choose(ranking)).transpose()
    }

    fn metrics(&mut self, threshold: Option<f64>) -> Option<Metrics> {
        if let Some(value) = threshold {
            Threshold { class: self.plan.positive, value }.apply(&mut self.answers);
        }
        (!self.labels.is_empty()).then(|| Metrics::of(self.truth(), &self.answers))
    }
}

/// Parts the errors that end a training, which are the outer ones, from those of one candidate.
fn candidate_only<T>(result: Result<T>, control: &Control) -> Result<Result<T>> {
    control.check()?;
    match result {
        Err(error) if error.kind != crate::error::Kind::Unusable => Err(error),
        result => Ok(result),
    }
}

fn is_too_slow(error: &Error) -> bool {
    error.details.code == "too_slow"
}
