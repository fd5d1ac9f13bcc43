//! What a model says about itself and its training. Stored models hold these as JSON, so a field
//! may be added with a default but never renamed.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use svm::Kernel;
use utoipa::ToSchema;

use super::{Label, Metric, Metrics, Provenance, TargetTransform, Warning};
use crate::input::DateOrder;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Report {
    pub params: Params,
    /// In sorted order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub classes: Option<Vec<Label>>,
    /// After encoding.
    pub n_features: usize,
    /// For a table, every column but the target. Rows sent as arrays follow the used ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub columns: Option<Vec<ColumnReport>>,
    pub training: Training,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threshold: Option<ThresholdReport>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub validation: Option<Validation>,
    /// Every candidate of a search.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub search: Option<Vec<Trial>>,
    #[serde(flatten)]
    pub provenance: Provenance,
    pub warnings: Vec<Warning>,
}

/// Where the positive class begins to be predicted.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ThresholdReport {
    /// Its probability or, without probabilities, the decision value.
    pub value: f64,
    /// Out of fold, if the model was validated.
    pub precision: Option<f64>,
    pub recall: Option<f64>,
}

/// The metrics of out-of-fold predictions. Models of format 1 have nothing more.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Validation {
    #[serde(flatten)]
    pub metrics: Metrics,
    /// What `folds` and `baseline` are in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metric: Option<Metric>,
    /// The metric in each fold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub folds: Vec<Option<f64>>,
    /// The metric of always answering the commonest class or the mean.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<f64>,
    /// With `group`, how many groups the rows are in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub groups: Option<usize>,
}

/// A model's validated `metric`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, ToSchema)]
pub struct Score {
    pub metric: Metric,
    pub value: f64,
}

impl Validation {
    pub fn score(&self) -> Option<Score> {
        let metric = self.metric.unwrap_or(match self.metrics {
            Metrics::Classification(_) => Metric::Accuracy,
            Metrics::Regression(_) => Metric::R2,
        });
        Some(Score { metric, value: self.metrics.get(metric)? })
    }

    pub fn is_at_chance(&self) -> bool {
        super::chance::could_be_luck(&self.metrics, self.groups.unwrap_or(usize::MAX))
    }
}

/// Resolved options. Sent again with the same data, they give the same model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Params {
    #[serde(rename = "type")]
    pub machine_type: MachineType,
    #[serde(flatten)]
    pub candidate: Candidate,
    pub scale: Scale,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scale_target: Option<bool>,
    /// The factor on each column's features.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schema(value_type = std::collections::HashMap<String, f64>)]
    pub column_weights: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub positive: Option<Label>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threshold: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contamination: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tol: Option<f64>,
    /// The options that were given and need no resolving.
    #[serde(flatten)]
    #[schema(ignore)]
    pub others: Map<String, Value>,
}

/// The parameters that a search can vary. Those that do not apply are absent.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Candidate {
    pub kernel: KernelName,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub c: Option<Cost>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gamma: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub degree: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coef0: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nu: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub epsilon: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_transform: Option<TargetTransform>,
}

impl Candidate {
    pub fn of_kernel(kernel: Kernel) -> Self {
        let (kernel, gamma, coef0, degree) = match kernel {
            Kernel::Linear => (KernelName::Linear, None, None, None),
            Kernel::Precomputed => (KernelName::Precomputed, None, None, None),
            Kernel::Rbf { gamma } => (KernelName::Rbf, Some(gamma), None, None),
            Kernel::Laplace { gamma } => (KernelName::Laplace, Some(gamma), None, None),
            Kernel::Sigmoid { gamma, coef0 } => {
                (KernelName::Sigmoid, Some(gamma), Some(coef0), None)
            }
            Kernel::Poly { gamma, coef0, degree } => {
                (KernelName::Poly, Some(gamma), Some(coef0), Some(degree))
            }
        };
        Self {
            kernel,
            gamma,
            coef0,
            degree,
            c: None,
            nu: None,
            epsilon: None,
            target_transform: None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum MachineType {
    CSvc,
    NuSvc,
    EpsilonSvr,
    NuSvr,
    OneClass,
}

impl MachineType {
    pub const NAMES: &[&str] = &["c_svc", "nu_svc", "epsilon_svr", "nu_svr", "one_class"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    pub fn classifies(self) -> bool {
        matches!(self, Self::CSvc | Self::NuSvc)
    }

    pub fn regresses(self) -> bool {
        matches!(self, Self::EpsilonSvr | Self::NuSvr)
    }

    pub fn has_c(self) -> bool {
        self == Self::CSvc || self.regresses()
    }

    pub fn has_nu(self) -> bool {
        matches!(self, Self::NuSvc | Self::NuSvr | Self::OneClass)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum KernelName {
    Rbf,
    Linear,
    Poly,
    Sigmoid,
    Precomputed,
    Laplace,
}

impl KernelName {
    pub const NAMES: &[&str] = &["rbf", "linear", "poly", "sigmoid", "precomputed", "laplace"];

    pub fn has_gamma(self) -> bool {
        matches!(self, Self::Rbf | Self::Laplace | Self::Poly | Self::Sigmoid)
    }

    pub fn with(self, gamma: f64, coef0: f64, degree: u32) -> Kernel {
        match self {
            Self::Rbf => Kernel::Rbf { gamma },
            Self::Laplace => Kernel::Laplace { gamma },
            Self::Linear => Kernel::Linear,
            Self::Poly => Kernel::Poly { gamma, coef0, degree },
            Self::Sigmoid => Kernel::Sigmoid { gamma, coef0 },
            Self::Precomputed => Kernel::Precomputed,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scale {
    None,
    Standard,
    /// As `standard`, but for gaps, wild cells, heavy tails and rare values.
    Robust,
    Minmax,
}

/// A number, or `"inf"` for the hard margin.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Cost {
    Finite(f64),
    #[schema(value_type = String)]
    Infinite(Inf),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Inf {
    Inf,
}

impl From<f64> for Cost {
    fn from(c: f64) -> Self {
        if c.is_finite() { Self::Finite(c) } else { Self::Infinite(Inf::Inf) }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ColumnReport {
    pub name: String,
    pub kind: ColumnKind,
    pub used: bool,
    /// Why it was left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What a missing number is filled with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub median: Option<f64>,
    /// In the order of their one-hot features; `null` is the missing category.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub categories: Option<Vec<Option<String>>>,
    /// The size of a text's vocabulary.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub terms: Option<usize>,
    /// How a date like 01/02/2026 is read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub date_order: Option<DateOrder>,
    /// The earliest and latest date.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<String>>)]
    pub range: Option<[String; 2]>,
    /// The number of values in a vector.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub length: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ColumnKind {
    Number,
    Category,
    Text,
    Date,
    Vector,
    Identifier,
    RowNumber,
    Empty,
    Nested,
    Weight,
    Ignored,
}

impl ColumnReport {
    /// A column with a `reason` is left out.
    pub fn new(name: &str, kind: ColumnKind, reason: Option<&str>) -> Self {
        Self {
            name: name.into(),
            kind,
            used: reason.is_none(),
            reason: reason.map(Into::into),
            median: None,
            categories: None,
            terms: None,
            date_order: None,
            range: None,
            length: None,
        }
    }
}

/// A model imported from a LIBSVM file has only `support_vectors`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Training {
    pub rows: Option<usize>,
    /// Rows that had no target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skipped_rows: Option<usize>,
    pub support_vectors: usize,
    pub iterations: Option<u64>,
    /// The dual objective in its maximised form, summed over machines.
    pub objective: Option<f64>,
    /// The largest KKT violation left.
    pub gap: Option<f64>,
    pub seconds: Option<f64>,
}

/// One candidate of a search.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Trial {
    pub params: Candidate,
    /// Which round of learnt column weights it had, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weighting: Option<usize>,
    /// Whether the search gave it `class_weight=balanced`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub balanced: bool,
    /// The `metric` over the folds that it ran.
    pub score: Option<f64>,
    pub folds: usize,
    pub status: Outcome,
    /// Why it was given up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Best,
    Scored,
    Hopeless,
    TooSlow,
    Failed,
}
