//! How good a model's answers are.

use serde::{Deserialize, Serialize};
use svm::Answers;
use utoipa::ToSchema;

use super::Label;

/// The right answers.
#[derive(Clone, Copy)]
pub enum Truth<'a> {
    /// A label past the end of `classes` is one that the model does not know.
    Classes {
        classes: &'a [Label],
        labels: &'a [u32],
    },
    Values(&'a [f64]),
}

/// A metric that is undefined is `null`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Metrics {
    Classification(ClassificationMetrics),
    Regression(RegressionMetrics),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ClassificationMetrics {
    pub rows: usize,
    pub accuracy: f64,
    /// The mean recall of the classes that have rows.
    pub balanced_accuracy: Option<f64>,
    /// For two classes, the area under the ROC curve of the decision values.
    pub auc: Option<f64>,
    /// For a model with probabilities.
    pub log_loss: Option<f64>,
    pub classes: Vec<Label>,
    /// A line for each true class and a column for each predicted one.
    pub confusion: Vec<Vec<usize>>,
    pub per_class: Vec<ClassMetrics>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ClassMetrics {
    pub class: Label,
    pub rows: usize,
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub f1: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RegressionMetrics {
    pub rows: usize,
    #[schema(required = true)]
    pub rmse: Option<f64>,
    #[schema(required = true)]
    pub mae: Option<f64>,
    #[schema(required = true)]
    pub r2: Option<f64>,
}

/// What a search can optimise.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    Accuracy,
    BalancedAccuracy,
    F1,
    Auc,
    LogLoss,
    Rmse,
    Mae,
    R2,
}

impl Metric {
    pub const NAMES: &[&str] =
        &["accuracy", "balanced_accuracy", "f1", "auc", "log_loss", "rmse", "mae", "r2"];

    pub fn is_for_regression(self) -> bool {
        matches!(self, Self::Rmse | Self::Mae | Self::R2)
    }

    /// How far a score is from perfect.
    pub fn loss(self, score: f64) -> f64 {
        if matches!(self, Self::LogLoss | Self::Rmse | Self::Mae) { score } else { 1.0 - score }
    }
}

impl Metrics {
    pub fn of(truth: Truth<'_>, answers: &Answers) -> Self {
        match truth {
            Truth::Classes { classes, labels } => {
                Self::Classification(classification(classes, labels, answers))
            }
            Truth::Values(values) => Self::Regression(regression(values, &answers.values)),
        }
    }

    /// `f1` is that of the second class when there are two, and otherwise the mean.
    pub fn get(&self, metric: Metric) -> Option<f64> {
        match (self, metric) {
            (Self::Classification(scores), Metric::Accuracy) => Some(scores.accuracy),
            (Self::Classification(scores), Metric::BalancedAccuracy) => scores.balanced_accuracy,
            (Self::Classification(scores), Metric::F1) => match &scores.per_class[..] {
                [_, positive] => positive.f1,
                all => mean(all.iter().filter_map(|class| class.f1)),
            },
            (Self::Classification(scores), Metric::Auc) => scores.auc,
            (Self::Classification(scores), Metric::LogLoss) => scores.log_loss,
            (Self::Regression(scores), Metric::Rmse) => scores.rmse,
            (Self::Regression(scores), Metric::Mae) => scores.mae,
            (Self::Regression(scores), Metric::R2) => scores.r2,
            _ => None,
        }
    }
}

fn ratio(above: f64, below: f64) -> Option<f64> {
    Some(above / below).filter(|ratio| ratio.is_finite())
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    ratio(sum, count)
}

fn classification(classes: &[Label], labels: &[u32], answers: &Answers) -> ClassificationMetrics {
    let count = classes.len();
    let (mut confusion, mut predicted) = (vec![vec![0; count]; count], vec![0; count]);
    for (&label, &answer) in labels.iter().zip(&answers.classes) {
        predicted[answer as usize] += 1;
        if let Some(line) = confusion.get_mut(label as usize) {
            line[answer as usize] += 1;
        }
    }
    let of_class = |at: usize| {
        let (right, rows) = (confusion[at][at] as f64, confusion[at].iter().sum::<usize>());
        let (precision, recall) =
            (ratio(right, f64::from(predicted[at])), ratio(right, rows as f64));
        ClassMetrics {
            class: classes[at].clone(),
            rows,
            precision,
            recall,
            f1: ratio(2.0 * right, rows as f64 + f64::from(predicted[at])),
        }
    };
    let per_class: Vec<ClassMetrics> = (0..count).map(of_class).collect();
    let surprise = |(line, &label): (&[f64], &u32)| {
        -line.get(label as usize).copied().unwrap_or(0.0).max(f64::EPSILON).ln()
    };
    ClassificationMetrics {
        rows: labels.len(),
        accuracy: (0..count).map(|at| confusion[at][at]).sum::<usize>() as f64
            / labels.len() as f64,
        balanced_accuracy: mean(per_class.iter().filter_map(|class| class.recall)),
        auc: (count == 2).then(|| auc(labels, &answers.values)).flatten(),
        log_loss: mean(answers.probabilities.chunks(count).zip(labels).map(surprise)),
        classes: classes.to_vec(),
        confusion,
        per_class,
    }
}

/// The share of positive and negative pairs that are in the right order; a tie counts half.
fn auc(labels: &[u32], values: &[f64]) -> Option<f64> {
    let mut scored: Vec<(f64, u32)> = values
        .iter()
        .copied()
        .zip(labels.iter().copied())
        .filter(|&(_, label)| label < 2)
        .collect();
    scored.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (mut positives, mut negatives, mut ordered) = (0.0, 0.0, 0.0);
    for tie in scored.chunk_by(|a, b| a.0 == b.0) {
        let up: f64 = tie.iter().map(|&(_, label)| f64::from(label)).sum();
        let down = tie.len() as f64 - up;
        ordered += up * (negatives + down / 2.0);
        (positives, negatives) = (positives + up, negatives + down);
    }
    ratio(ordered, positives * negatives)
}

fn regression(truth: &[f64], answers: &[f64]) -> RegressionMetrics {
    let errors = || truth.iter().zip(answers).map(|(truth, answer)| truth - answer);
    let squared = mean(errors().map(|error| error * error));
    let centre =
        mean(truth.iter().copied()).filter(|_| truth.iter().any(|&value| value != truth[0]));
    let variance =
        centre.and_then(|centre| mean(truth.iter().map(|value| (value - centre).powi(2))));
    let r2 =
        squared.zip(variance).and_then(|(squared, variance)| ratio(variance - squared, variance));
    RegressionMetrics {
        rows: truth.len(),
        rmse: squared.map(f64::sqrt),
        mae: mean(errors().map(f64::abs)),
        r2,
    }
}
