//! How good a model's answers are.

use serde::{Deserialize, Serialize};
use svm::Answers;
use utoipa::ToSchema;

use super::{Label, OperatingPoint, Ranking};

/// The right answers.
#[derive(Clone, Copy)]
pub enum Truth<'a> {
    /// A label past the end of `classes` is one that the model does not know.
    Classes {
        classes: &'a [Label],
        labels: &'a [u32],
        /// Of two classes, the one that matters.
        positive: u32,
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
    /// For two classes, the mean precision at which each `positive` row is found.
    #[serde(default)]
    pub average_precision: Option<f64>,
    /// For a model with probabilities.
    pub log_loss: Option<f64>,
    pub classes: Vec<Label>,
    /// A line for each true class and a column for each predicted one.
    pub confusion: Vec<Vec<usize>>,
    pub per_class: Vec<ClassMetrics>,
    /// Of two classes, the one that matters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub positive: Option<Label>,
    /// For two classes, the threshold that reaches each tenth of the recall.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub precision_recall: Vec<OperatingPoint>,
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
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Metric {
    Accuracy,
    BalancedAccuracy,
    F1,
    Auc,
    AveragePrecision,
    LogLoss,
    Rmse,
    Mae,
    R2,
}

impl Metric {
    pub const NAMES: &[&str] = &[
        "accuracy",
        "balanced_accuracy",
        "f1",
        "auc",
        "average_precision",
        "log_loss",
        "rmse",
        "mae",
        "r2",
    ];

    pub fn is_for_regression(self) -> bool {
        matches!(self, Self::Rmse | Self::Mae | Self::R2)
    }

    /// Whether it judges only the order of the rows, and not the predictions.
    pub fn judges_order(self) -> bool {
        matches!(self, Self::Auc | Self::AveragePrecision)
    }

    /// How far a score is from perfect.
    pub fn loss(self, score: f64) -> f64 {
        if matches!(self, Self::LogLoss | Self::Rmse | Self::Mae) { score } else { 1.0 - score }
    }
}

impl Metrics {
    pub fn of(truth: Truth<'_>, answers: &Answers) -> Self {
        match truth {
            Truth::Classes { classes, labels, positive } => {
                Self::Classification(classification(classes, labels, positive, answers))
            }
            Truth::Values(values) => Self::Regression(regression(values, &answers.values)),
        }
    }

    /// Those of always answering the commonest class, with the classes' shares, or the mean.
    pub fn of_baseline(truth: Truth<'_>) -> Self {
        let answers = match truth {
            Truth::Classes { classes, labels, .. } => {
                let mut shares = vec![0.0; classes.len()];
                labels
                    .iter()
                    .for_each(|&label| shares[label as usize] += 1.0 / labels.len() as f64);
                let commonest = (0..)
                    .zip(&shares)
                    .max_by(|a, b| a.1.total_cmp(b.1))
                    .map_or(0, |(class, _)| class);
                Answers {
                    classes: vec![commonest; labels.len()],
                    values: vec![0.0; labels.len()],
                    probabilities: shares.repeat(labels.len()),
                }
            }
            Truth::Values(values) => Answers {
                values: vec![mean(values.iter().copied()).unwrap_or(0.0); values.len()],
                ..Answers::default()
            },
        };
        Self::of(truth, &answers)
    }

    /// For two classes.
    pub fn of_positive(&self) -> Option<&ClassMetrics> {
        let Self::Classification(scores) = self else { return None };
        scores.per_class.iter().find(|own| Some(&own.class) == scores.positive.as_ref())
    }

    /// `f1` is that of the positive class when there are two, and otherwise the mean.
    pub fn get(&self, metric: Metric) -> Option<f64> {
        match (self, metric) {
            (Self::Classification(scores), Metric::Accuracy) => Some(scores.accuracy),
            (Self::Classification(scores), Metric::BalancedAccuracy) => scores.balanced_accuracy,
            (Self::Classification(scores), Metric::F1) => match self.of_positive() {
                Some(positive) => positive.f1,
                None => mean(scores.per_class.iter().filter_map(|class| class.f1)),
            },
            (Self::Classification(scores), Metric::Auc) => scores.auc,
            (Self::Classification(scores), Metric::AveragePrecision) => scores.average_precision,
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

fn classification(
    classes: &[Label],
    labels: &[u32],
    positive: u32,
    answers: &Answers,
) -> ClassificationMetrics {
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
    let rank = |by: fn(&[u32], u32, &Answers) -> Option<Ranking>| {
        (count == 2).then(|| by(labels, positive, answers)).flatten()
    };
    let ranking = rank(Ranking::by_decision_value);
    ClassificationMetrics {
        rows: labels.len(),
        accuracy: (0..count).map(|at| confusion[at][at]).sum::<usize>() as f64
            / labels.len() as f64,
        balanced_accuracy: mean(per_class.iter().filter_map(|class| class.recall)),
        auc: ranking.as_ref().map(Ranking::auc),
        average_precision: ranking.as_ref().map(Ranking::average_precision),
        positive: (count == 2).then(|| classes[positive as usize].clone()),
        precision_recall: rank(Ranking::for_thresholds)
            .map_or_else(Vec::new, |ranking| ranking.table()),
        log_loss: mean(answers.probabilities.chunks(count).zip(labels).map(surprise)),
        classes: classes.to_vec(),
        confusion,
        per_class,
    }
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
