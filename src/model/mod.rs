//! A trained model: the [`Pipeline`] from a table to features, the machine, and its [`Report`].

mod attribution;
mod binding;
pub mod codes;
pub mod encoding;
mod evaluation;
mod explanation;
mod label;
mod matching;
mod metrics;
mod prediction;
mod ranking;
mod reasons;
mod report;
mod sample;
mod scaler;
mod schema;
pub mod signature;
mod solution;
mod target;
mod warning;

use svm::Predictor;

pub use attribution::{Importance, Mixer, Probe, Sensitivity};
pub use binding::Binding;
pub use evaluation::skip_totals;
pub use explanation::Explanation;
pub use label::Label;
pub use metrics::{Metric, Metrics, Truth};
pub use prediction::{Detail, Predictions};
pub use ranking::{Cut, OperatingPoint, Ranking};
pub use report::{
    Candidate, ColumnKind, ColumnReport, KernelName, MachineType, Outcome, Params, Report, Scale,
    ThresholdReport, Training, Trial, Validation,
};
pub use sample::Sample;
pub use scaler::{Bend, Scaler};
pub use schema::{ColumnMap, Input, Inputs, LeftOut, Placed, Schema, TargetColumn, Usage};
pub use signature::Signature;
pub use solution::Solution;
pub use target::{LogTarget, TargetTransform};
pub use warning::{Warning, WarningCode};

pub struct Model {
    pub pipeline: Pipeline,
    /// It answers in the caller's units or their logarithm, and its `support_rows` count in the training data.
    pub predictor: Predictor,
    pub report: Report,
    pub exhibits: Exhibits,
}

/// How a table becomes the rows that the kernel sees, and the machine's values become answers.
#[derive(Debug, Clone, PartialEq)]
pub struct Pipeline {
    pub schema: Schema,
    pub scaler: Option<Scaler>,
    pub log_target: Option<LogTarget>,
}

/// What only plots and explanations need.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Exhibits {
    /// For regression, each support vector's target.
    pub support_targets: Vec<f64>,
    /// For regression, the half-width of the tube in the machine's units.
    pub tube: Option<f64>,
    pub sample: Option<Sample>,
}

impl Model {
    /// The memory that it takes when loaded, at most.
    pub fn bytes(&self) -> usize {
        let sample = self.exhibits.sample.as_ref().map_or(0, |sample| sample.rows.bytes());
        let (schema, classes) = (&self.pipeline.schema, self.labels().len());
        let described = schema.bytes() + classes * (classes * 8 + 256);
        self.predictor.svm().bytes() + schema.width() * 24 + described + sample + 4096
    }

    /// What [`svm::Answers::classes`] refers to.
    pub fn labels(&self) -> &[Label] {
        match self.report.params.machine_type {
            MachineType::OneClass => Label::OUTLIER_AND_INLIER,
            _ => self.report.classes.as_deref().unwrap_or_default(),
        }
    }

    /// Of two classes, the one that matters. For one-class, that is the outliers.
    pub fn positive(&self) -> u32 {
        let params = &self.report.params;
        u32::from(
            params.machine_type != MachineType::OneClass
                && params.positive.as_ref() != self.labels().first(),
        )
    }

    /// Whether it has predictions, decision values and probabilities.
    pub fn outputs(&self) -> [bool; 3] {
        [
            true,
            !self.report.params.machine_type.regresses(),
            self.predictor.svm().has_probabilities(),
        ]
    }

    /// The classes of each machine, negative first.
    fn machine_classes(&self) -> Vec<(Option<Label>, Option<Label>)> {
        match &self.report.classes {
            Some(classes) => svm::class_pairs(classes.len())
                .map(|(a, b)| (Some(classes[a].clone()), Some(classes[b].clone())))
                .collect(),
            None => vec![(None, None)],
        }
    }
}
