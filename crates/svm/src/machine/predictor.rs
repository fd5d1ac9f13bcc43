use std::ops::Range;

use rayon::prelude::*;

use super::probability::couple;
use super::scorer::Scorer;
use super::tiled::Purpose;
use super::voting::{first_best, knockout, vote};
use super::{Svm, Task, class_pairs};
use crate::parallel::WORTH_SPLITTING;
use crate::{Control, Error, Rows};

/// Rows scored together: enough to reuse each support vector while it is in cache.
const BLOCK_ROWS: usize = 192;

/// An [`Svm`] laid out for scoring. It is immutable, so any number of threads can share it.
pub struct Predictor {
    svm: Svm,
    scorer: Scorer,
    biases: Vec<f64>,
    cycles_per_row: f64,
}

/// What a model says about some rows.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Answers {
    /// Each row's class. For one-class, 1 is an inlier and 0 an outlier. Empty for regression.
    pub classes: Vec<u32>,
    /// Each row's decision value or, with more than two classes, a score for each class.
    pub values: Vec<f64>,
    /// One for each class of each row, if the model has them.
    pub probabilities: Vec<f64>,
}

impl Predictor {
    /// Work that costs fewer cycles than this stays on the calling thread.
    pub const SERIAL_CYCLES: f64 = WORTH_SPLITTING;

    /// `svm` must pass [`Svm::check`].
    pub fn new(svm: Svm) -> Self {
        let scorer = Scorer::new(&svm);
        let biases = svm
            .machines
            .iter()
            .map(|machine| machine.bias + scorer.centring_shift(&svm, machine))
            .collect();
        let per_machine = if svm.has_probabilities() { 60.0 } else { 6.0 };
        let cycles_per_row = scorer.cycles_per_row(&svm) + per_machine * svm.machines.len() as f64;
        Self { svm, scorer, biases, cycles_per_row }
    }

    pub fn svm(&self) -> &Svm {
        &self.svm
    }

    /// Roughly what scoring one row costs, in CPU cycles.
    pub fn cycles_per_row(&self) -> f64 {
        self.cycles_per_row
    }

    /// The length of a row's line in [`Answers::values`].
    pub fn values_per_row(&self) -> usize {
        if self.svm.classes() > 2 { self.svm.classes() } else { 1 }
    }

    pub fn predict(&self, rows: &Rows, control: &Control) -> Result<Answers, Error> {
        let parts =
            self.in_blocks(rows, self.block_rows(), self.cycles_per_row, control, |span| {
                Ok(self.decide(&self.decision_values(rows, span)?))
            })?;
        Ok(parts.into_iter().reduce(Answers::followed_by).unwrap_or_default())
    }

    /// The `classes` of [`predict`](Self::predict), which can be quicker alone. Only the rows that are
    /// close to a boundary need exact values, and of many machines only a few need be run.
    pub fn classify(&self, rows: &Rows, control: &Control) -> Result<Vec<u32>, Error> {
        let (Scorer::Tiled(tiled), false) = (&self.scorer, self.svm.has_probabilities()) else {
            return Ok(self.predict(rows, control)?.classes);
        };
        let (doubt, knocks_out) = (tiled.doubt(&self.svm), tiled.suits_knockout(&self.svm));
        let by_knockout = |sum: &dyn Fn(usize) -> f64| {
            let decision = |machine: usize| sum(machine) + self.biases[machine];
            knockout(self.svm.classes(), decision, doubt).map(|class| class as u32).or_else(|| {
                self.classes_beyond(doubt, &Vec::from_iter((0..self.biases.len()).map(decision)))[0]
            })
        };
        let parts =
            self.in_blocks(rows, self.block_rows(), self.cycles_per_row, control, |span| {
                match knocks_out
                    .then(|| tiled.map_rows(&self.svm, rows, span.clone(), by_knockout))
                    .flatten()
                {
                    Some(classes) => Ok(classes),
                    None => {
                        Ok(self
                            .classes_beyond(doubt, &self.evaluate(rows, span, Purpose::Classes)?))
                    }
                }
            })?;
        let classes = parts.concat();
        let doubtful: Vec<u32> =
            (0..rows.len() as u32).filter(|&row| classes[row as usize].is_none()).collect();
        let settled = self.predict(&rows.select(&doubtful), control).map_err(|error| match error {
            Error::NotFinite { row } => Error::NotFinite { row: doubtful[row] as usize },
            other => other,
        });
        let mut settled = settled?.classes.into_iter();
        Ok(classes.into_iter().filter_map(|class| class.or_else(|| settled.next())).collect())
    }

    /// The class for each line of decision values, unless an error of `doubt` could change it.
    fn classes_beyond(&self, doubt: f64, decisions: &[f64]) -> Vec<Option<u32>> {
        let is_certain = |class: usize, line: &[f64]| {
            if let [decision] = line {
                return (decision - self.svm.boundary()).abs() >= doubt;
            }
            // No vote can undo a class that clearly beats every other.
            let is_won = |((negative, positive), &decision): ((usize, usize), &f64)| {
                (class != negative || decision < -doubt) && (class != positive || decision > doubt)
            };
            line.iter().all(|decision| decision.abs() >= doubt)
                || class_pairs(self.svm.classes()).zip(line).all(is_won)
        };
        let judged =
            self.decide(decisions).classes.into_iter().zip(decisions.chunks(self.biases.len()));
        judged.map(|(class, line)| is_certain(class as usize, line).then_some(class)).collect()
    }

    /// Many classes make many decision values, which only ever exist for one block.
    pub fn block_rows(&self) -> usize {
        BLOCK_ROWS.min((1 << 20) / self.svm.machines.len()).max(1)
    }

    fn in_blocks<T: Send>(
        &self,
        rows: &Rows,
        block: usize,
        cycles_per_row: f64,
        control: &Control,
        work: impl Fn(Range<usize>) -> Result<T, Error> + Sync,
    ) -> Result<Vec<T>, Error> {
        let work = |index: usize| {
            control.check().and_then(|()| work(index * block..rows.len().min((index + 1) * block)))
        };
        let blocks = 0..rows.len().div_ceil(block);
        if blocks.len() < 2 || rows.len() as f64 * cycles_per_row < WORTH_SPLITTING {
            return blocks.map(work).collect();
        }
        blocks.into_par_iter().with_max_len(4).map(work).collect()
    }

    /// Σ αᵢyᵢ K(xᵢ, u) + b: a line of machines for each of a few rows.
    pub fn decision_values(&self, rows: &Rows, span: Range<usize>) -> Result<Vec<f64>, Error> {
        self.evaluate(rows, span, Purpose::Values)
    }

    fn evaluate(
        &self,
        rows: &Rows,
        span: Range<usize>,
        purpose: Purpose,
    ) -> Result<Vec<f64>, Error> {
        let mut values = self.scorer.sums(&self.svm, rows, span.clone(), purpose);
        for (row, line) in span.zip(values.chunks_mut(self.biases.len())) {
            line.iter_mut().zip(&self.biases).for_each(|(value, bias)| *value += bias);
            if !line.iter().fold(true, |finite, value| finite & value.is_finite()) {
                return Err(Error::NotFinite { row });
            }
        }
        Ok(values)
    }

    /// Maps each row by its number, K(xᵢ, row) for every support vector, and its decision values.
    pub fn map_kernel_lines<T: Send>(
        &self,
        rows: &Rows,
        control: &Control,
        map: impl Fn(usize, &[f64], &[f64]) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        let unfolded = Scorer::unfolded(&self.svm);
        // What `map` costs is not known, so it is always shared out.
        let parts =
            self.in_blocks(rows, self.block_rows().min(16), f64::INFINITY, control, |span| {
                let kernel = unfolded.as_ref().unwrap_or(&self.scorer).kernel_lines(
                    &self.svm,
                    rows,
                    span.clone(),
                    control,
                )?;
                let (decisions, stride) =
                    (self.decision_values(rows, span.clone())?, kernel.len() / span.len());
                let lines = span.zip(decisions.chunks(self.biases.len())).enumerate();
                Ok(lines
                    .map(|(at, (row, decisions))| {
                        map(row, &kernel[at * stride..][..self.svm.support_rows.len()], decisions)
                    })
                    .collect::<Vec<T>>())
            })?;
        Ok(parts.into_iter().flatten().collect())
    }

    fn decide(&self, decisions: &[f64]) -> Answers {
        let (lines, count) = (decisions.chunks(self.biases.len()), self.svm.classes());
        let mut answers = Answers::default();
        match &self.svm.task {
            Task::Classification { precedence, .. } if count > 2 => {
                answers.values = vec![0.0; lines.len() * count];
                let scored = lines.clone().zip(answers.values.chunks_mut(count));
                answers.classes =
                    scored.map(|(line, scores)| vote(line, precedence, scores) as u32).collect();
            }
            task => {
                answers.values = decisions.to_vec();
                if *task != Task::Regression {
                    answers.classes =
                        decisions.iter().map(|&value| u32::from(value >= 0.0)).collect();
                }
            }
        }
        if let Task::Classification { precedence, .. } = &self.svm.task
            && self.svm.has_probabilities()
        {
            answers.probabilities = vec![0.0; lines.len() * count];
            let mut weighted = vec![0.0; count];
            for ((line, out), class) in
                lines.zip(answers.probabilities.chunks_mut(count)).zip(&mut answers.classes)
            {
                couple(&self.svm.machines, line, precedence, out);
                weighted.copy_from_slice(out);
                weighted
                    .iter_mut()
                    .zip(&self.svm.class_weights)
                    .for_each(|(p, weight)| *p *= weight);
                *class = first_best(&weighted, precedence) as u32;
            }
        }
        if let Some(threshold) = self.svm.threshold {
            threshold.apply(&mut answers);
        }
        answers
    }
}

impl Answers {
    pub fn followed_by(mut self, later: Self) -> Self {
        if self == Self::default() {
            return later;
        }
        self.classes.extend(later.classes);
        self.values.extend(later.values);
        self.probabilities.extend(later.probabilities);
        self
    }
}
