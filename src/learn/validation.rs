//! Cross-validation of candidates. A held-out row never shapes its fold's pipeline or solution.

use std::ops::Range;

use svm::{Answers, Control, Predictor, Reservation, run_tasks, stratified_folds};

use super::Plan;
use super::fold::{Fold, Labels};
use super::grid::Point;
use super::targets::Targets;
use crate::error::{Error, Result};
use crate::model::{Detail, KernelName, Metrics, Outcome, Scale, Truth};
use crate::progress::Tracker;

/// A candidate and its out-of-fold answers so far.
pub struct Entry {
    pub point: Point,
    /// Fold after fold.
    answers: Answers,
    pub folds: usize,
    /// Why it is no longer in the running.
    pub dropped: Option<(Outcome, Error)>,
}

impl Entry {
    pub fn new(point: Point) -> Self {
        Self { point, answers: Answers::default(), folds: 0, dropped: None }
    }
}

pub struct Validator<'a> {
    plan: &'a Plan,
    scale: Scale,
    /// The fold that holds out each of the plan's rows.
    assigned: Vec<u32>,
    /// The plan's rows, fold after fold.
    held_out: Vec<u32>,
    tracker: &'a Tracker,
    held: Reservation,
}

impl<'a> Validator<'a> {
    pub fn new(
        plan: &'a Plan,
        folds: usize,
        scale: Scale,
        control: &Control,
        tracker: &'a Tracker,
    ) -> Self {
        let strata: Vec<u32> =
            plan.data.rows.iter().map(|&row| plan.data.targets.class(row)).collect();
        let assigned = stratified_folds(&strata, folds, plan.recipe.seed);
        let mut order: Vec<usize> = (0..plan.data.rows.len()).collect();
        order.sort_by_key(|&at| assigned[at]);
        Self {
            plan,
            scale,
            held_out: order.into_iter().map(|at| plan.data.rows[at]).collect(),
            assigned,
            tracker,
            held: control.memory.nothing(),
        }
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
            entries.len()
                * self.plan.data.rows.len()
                * (24 + if probability { 16 * classes } else { 0 }),
        )?;
        // Candidates with one kernel form a chain of rising C, each starting from the last.
        let mut chains: Vec<Vec<usize>> = Vec::new();
        for at in (0..entries.len())
            .filter(|&at| entries[at].dropped.is_none() && entries[at].folds == folds.start)
        {
            match chains
                .iter_mut()
                .find(|chain| entries[chain[0]].point.shares_kernel_with(&entries[at].point))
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
        self.tracker
            .update(|stage| stage.fits += folds.len() * chains.iter().map(Vec::len).sum::<usize>());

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
                    Ok(answers) => {
                        (entry.answers, entry.folds) = (
                            std::mem::take(&mut entry.answers).followed_by(answers),
                            entry.folds + 1,
                        )
                    }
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

    /// The outer error ends the training; an inner one only its candidate.
    fn run_chain(
        &self,
        index: usize,
        points: &[Point],
        probability: bool,
        control: &Control,
    ) -> Result<Vec<Result<Answers>>> {
        let rows = |held_out: bool| -> Vec<u32> {
            self.plan
                .data
                .rows
                .iter()
                .zip(&self.assigned)
                .filter(|&(_, &fold)| (fold as usize == index) == held_out)
                .map(|(&row, _)| row)
                .collect()
        };
        let (training, held_out) = (rows(false), rows(true));
        let extrapolates = points[0].kernel == KernelName::Linear;
        let fold = Fold::new(self.plan, &training, Some(self.scale), extrapolates, control)?;
        if let Labels::Classes { present, .. } = &fold.labels
            && present.len() < 2
        {
            let count = held_out.len();
            let certain = Answers {
                classes: vec![0; count],
                values: vec![0.0; count],
                probabilities: vec![1.0; if probability { count } else { 0 }],
            };
            return Ok(vec![Ok(self.in_all_classes(certain, present)); points.len()]);
        }
        let answer = |predictor: &Predictor| {
            let answers =
                fold.pipeline.answer(predictor, &fold.binding, &held_out, Detail::All, control)?;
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
                    .fit(trainer, point, probability, || ())
                    .and_then(|fitted| answer(&fitted.predictor)),
            };
            control.check()?;
            match result {
                Err(error) if error.kind != crate::error::Kind::Unusable => return Err(error),
                result => results.push(result),
            }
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

    /// The metrics of the folds that an entry has run.
    pub fn metrics(&self, entry: &Entry) -> Option<Metrics> {
        let rows = &self.held_out[..entry.answers.classes.len().max(entry.answers.values.len())];
        let metrics = match &self.plan.data.targets {
            _ if rows.is_empty() => return None,
            Targets::Classes { classes, .. } => {
                let labels: Vec<u32> =
                    rows.iter().map(|&row| self.plan.data.targets.class(row)).collect();
                Metrics::of(Truth::Classes { classes, labels: &labels }, &entry.answers)
            }
            targets => Metrics::of(
                Truth::Values(
                    &rows.iter().filter_map(|&row| targets.as_number(row)).collect::<Vec<_>>(),
                ),
                &entry.answers,
            ),
        };
        Some(metrics)
    }
}

fn is_too_slow(error: &Error) -> bool {
    error.details.code == "too_slow"
}
