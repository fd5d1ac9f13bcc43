//! A trained model: the [`Pipeline`] from a table to features, the machine, and its [`Report`].

mod attribution;
mod binding;
mod chance;
mod changes;
pub mod codes;
mod drift;
pub mod encoding;
mod evaluation;
mod explanation;
mod histogram;
mod irregular;
mod label;
mod matching;
mod metrics;
mod prediction;
mod profile;
mod provenance;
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
pub use changes::Change;
pub use drift::Drift;
pub use evaluation::skip_totals;
pub use explanation::{Explainer, Explanation};
pub use histogram::Histogram;
pub use irregular::{Irregularities, Irregularity};
pub use label::Label;
pub use metrics::{Metric, Metrics, Truth};
pub use prediction::{Detail, Predictions};
pub use profile::Profile;
pub use provenance::{DataFile, Provenance, read_metadata};
pub use ranking::{Cut, OperatingPoint, Ranking};
pub use report::{
    Candidate, ColumnKind, ColumnReport, KernelName, MachineType, Outcome, Params, Report, Scale,
    Score, ThresholdReport, Training, Trial, Validation,
};
pub use sample::{Sample, spread_out};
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
    /// Models of format 1 and LIBSVM imports have none.
    pub profile: Option<Profile>,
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
        let described = schema.bytes() + classes * (classes * 8 + 256) + self.profile_bytes();
        self.predictor.svm().bytes() + schema.width() * 24 + described + sample + 4096
    }

    /// The size of its native file, at most.
    pub fn file_bytes(&self) -> usize {
        let svm = self.predictor.svm();
        let sample = self.exhibits.sample.as_ref().map_or(0, |sample| sample.rows.bytes());
        let rows = svm.support_vectors.bytes() + svm.support_rows.len() * 12 + sample;
        let described = self.pipeline.schema.bytes()
            + 3 * self.profile_bytes()
            + self.pipeline.scaler.as_ref().map_or(0, |scaler| scaler.offsets.len() * 16);
        rows + svm.terms() * 12 + svm.machines.len() * 32 + described
    }

    fn profile_bytes(&self) -> usize {
        self.profile.as_ref().map_or(0, Profile::bytes)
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

    /// The labels of a machine's negative and positive class, if it has classes.
    fn labels_of(&self, (negative, positive): (usize, usize)) -> (Option<&Label>, Option<&Label>) {
        self.report.classes.as_ref().map(|classes| (&classes[negative], &classes[positive])).unzip()
    }
}
