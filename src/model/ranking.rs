//! Rows of two classes in order of how surely they are the positive one, and each place to cut them.

use serde::{Deserialize, Serialize};
use svm::Answers;
use utoipa::ToSchema;

/// The precision-recall table has a line for each so many-th of the positive rows.
const TABLE_LINES: usize = 10;

/// It has rows of both classes.
pub struct Ranking {
    /// From the strictest to the one that takes every row.
    pub cuts: Vec<Cut>,
    pub positives: usize,
    pub negatives: usize,
}

#[derive(Clone, Copy)]
pub struct Cut {
    /// Halfway between the last row that it takes and the next.
    pub threshold: f64,
    pub true_positives: usize,
    pub false_positives: usize,
}

/// What a `threshold` gives for the positive class.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct OperatingPoint {
    pub threshold: f64,
    pub precision: f64,
    pub recall: f64,
}

impl Cut {
    pub fn rows(self) -> usize {
        self.true_positives + self.false_positives
    }

    pub fn precision(self) -> f64 {
        self.true_positives as f64 / self.rows() as f64
    }
}

impl Ranking {
    pub fn by_decision_value(labels: &[u32], positive: u32, answers: &Answers) -> Option<Self> {
        let sign = if positive == 0 { -1.0 } else { 1.0 };
        Self::new(labels, positive, answers.values.iter().copied(), sign)
    }

    /// By what a threshold is compared with: the probability, or else the decision value.
    pub fn for_thresholds(labels: &[u32], positive: u32, answers: &Answers) -> Option<Self> {
        if answers.probabilities.is_empty() {
            return Self::by_decision_value(labels, positive, answers);
        }
        let probabilities = answers.probabilities.chunks(2).map(|pair| pair[positive as usize]);
        Self::new(labels, positive, probabilities, 1.0)
    }

    /// The larger `sign` × value, the surer. Rows of any third label are left out.
    fn new(
        labels: &[u32],
        positive: u32,
        values: impl Iterator<Item = f64>,
        sign: f64,
    ) -> Option<Self> {
        let known = values.zip(labels).filter(|&(_, &label)| label < 2);
        let mut rows: Vec<(f64, bool)> =
            known.map(|(value, &label)| (sign * value, label == positive)).collect();
        rows.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        let (mut cuts, mut positives, mut negatives) = (Vec::new(), 0, 0);
        for tie in rows.chunk_by(|a, b| a.0 == b.0) {
            let found = tie.iter().filter(|(_, is_positive)| *is_positive).count();
            (positives, negatives) = (positives + found, negatives + tie.len() - found);
            let last = tie[0].0;
            let next =
                rows.get(positives + negatives).map_or(last - last.abs() / 2.0, |next| next.0);
            cuts.push(Cut {
                threshold: sign * last.midpoint(next),
                true_positives: positives,
                false_positives: negatives,
            });
        }
        (positives > 0 && negatives > 0).then_some(Self { cuts, positives, negatives })
    }

    pub fn recall(&self, cut: Cut) -> f64 {
        cut.true_positives as f64 / self.positives as f64
    }

    pub fn f1(&self, cut: Cut) -> f64 {
        2.0 * cut.true_positives as f64 / (self.positives + cut.rows()) as f64
    }

    pub fn balanced_accuracy(&self, cut: Cut) -> f64 {
        self.recall(cut).midpoint(1.0 - cut.false_positives as f64 / self.negatives as f64)
    }

    /// Each cut, after the one before it.
    fn steps(&self) -> impl Iterator<Item = (Cut, Cut)> {
        let none = Cut { threshold: f64::NAN, true_positives: 0, false_positives: 0 };
        [none].into_iter().chain(self.cuts.iter().copied()).zip(self.cuts.iter().copied())
    }

    /// The share of positive and negative pairs that are in the right order; a tie counts half.
    pub fn auc(&self) -> f64 {
        let doubled = |(before, cut): (Cut, Cut)| {
            (cut.false_positives - before.false_positives) as f64
                * (before.true_positives + cut.true_positives) as f64
        };
        self.steps().map(doubled).sum::<f64>()
            / (2.0 * self.positives as f64 * self.negatives as f64)
    }

    /// The mean over the positive rows of the precision at which each is found.
    pub fn average_precision(&self) -> f64 {
        let gain = |(before, cut): (Cut, Cut)| {
            (cut.true_positives - before.true_positives) as f64 * cut.precision()
        };
        self.steps().map(gain).sum::<f64>() / self.positives as f64
    }

    /// The strictest cut that reaches each tenth of the recall.
    pub fn table(&self) -> Vec<OperatingPoint> {
        let line = |cut: Cut| cut.true_positives * TABLE_LINES / self.positives;
        let point = |(_, cut): (Cut, Cut)| OperatingPoint {
            threshold: cut.threshold,
            precision: cut.precision(),
            recall: self.recall(cut),
        };
        self.steps().filter(|&(before, cut)| line(cut) > line(before)).map(point).collect()
    }
}
