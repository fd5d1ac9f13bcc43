//! The dual solution, laid out so that every decision value can be recomputed by hand.

use serde::Serialize;
use svm::{Kernel, Machine, Row};
use utoipa::ToSchema;

use super::{Candidate, Label, LogTarget, Model, Scaler};

/// f(u) = Σ αᵢ yᵢ K(xᵢ, u) + b, with u scaled by `scaler` if there is one.
#[derive(Serialize, ToSchema)]
pub struct Solution<'a> {
    /// One for each pair of classes.
    machines: Vec<MachineSolution<'a>>,
    #[serde(flatten)]
    kernel: Candidate,
    /// The training row of each of `support_vectors`, from 0.
    support_rows: Vec<u32>,
    /// As the kernel sees them: encoded and scaled.
    support_vectors: Vec<Vector<'a>>,
    /// For a table, what each feature stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    features: Option<Vec<String>>,
    scaler: Option<&'a Scaler>,
    /// Under `target_transform=log`, the prediction is exp(f) − `shift`.
    #[serde(skip_serializing_if = "Option::is_none")]
    log_target: Option<LogTarget>,
    /// With probabilities, the class with the most weight × probability is predicted.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    #[schema(required = false)]
    class_weights: &'a [f64],
    /// It decides in place of the sign and the class weights. `class` counts from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    threshold: Option<svm::Threshold>,
}

#[derive(Serialize, ToSchema)]
pub struct MachineSolution<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    negative: Option<&'a Label>,
    #[serde(skip_serializing_if = "Option::is_none")]
    positive: Option<&'a Label>,
    /// The training rows of its support vectors, from 0.
    rows: Vec<u32>,
    alpha: Vec<f64>,
    /// 1 or −1. In regression, 1 for a target above the fit.
    y: Vec<i8>,
    b: f64,
    /// For the linear kernel, Σ αᵢ yᵢ xᵢ. It is left out if all machines' would pass 10⁷ numbers.
    #[serde(skip_serializing_if = "Option::is_none")]
    w: Option<Vec<f64>>,
    /// 2/‖w‖
    #[serde(skip_serializing_if = "Option::is_none")]
    margin_width: Option<f64>,
    /// With a scaler that has no `bends`, the same plane in the caller's units.
    #[serde(skip_serializing_if = "Option::is_none")]
    unscaled: Option<Plane>,
    /// P(positive) = 1 / (1 + exp(−(slope × f + intercept)))
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    sigmoid: Option<svm::Sigmoid>,
}

#[derive(Serialize, ToSchema)]
pub struct Plane {
    w: Vec<f64>,
    b: f64,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum Vector<'a> {
    Dense(Vec<f64>),
    /// For models of over 1,000 features that were trained on sparse or one-hot rows.
    Sparse {
        indices: &'a [u32],
        values: &'a [f64],
    },
}

const WIDEST_DENSE: usize = 1000;
const MOST_WEIGHTS: usize = 10_000_000;

impl Model {
    fn shows_weights(&self) -> bool {
        let svm = self.predictor.svm();
        svm.kernel == Kernel::Linear
            && svm.machines.len() * svm.support_vectors.width() <= MOST_WEIGHTS
    }

    /// Rows that were sent dense are shown dense, however they are kept.
    fn shows_sparse_vectors(&self) -> bool {
        let (vectors, schema) = (&self.predictor.svm().support_vectors, &self.pipeline.schema);
        vectors.width() > WIDEST_DENSE && (schema.sparse || !schema.has_only_numbers())
    }

    /// The memory that the solution takes, in numbers of eight bytes.
    pub fn solution_size(&self) -> usize {
        let svm = self.predictor.svm();
        let (vectors, width) = (&svm.support_vectors, svm.support_vectors.width());
        let terms: usize = svm.machines.iter().map(|machine| 2 * machine.terms.len() + 40).sum();
        let weights = if self.shows_weights() { 2 * svm.machines.len() * width } else { 0 };
        let cells = if self.shows_sparse_vectors() {
            2 * vectors.stored()
        } else {
            vectors.len() * (width + 1)
        };
        terms + weights + 6 * width + cells
    }

    pub fn solution(&self) -> Solution<'_> {
        let svm = self.predictor.svm();
        let width = svm.support_vectors.width();
        let schema = &self.pipeline.schema;
        let mut order: Vec<usize> = (0..svm.support_rows.len()).collect();
        order.sort_by_key(|&at| svm.support_rows[at]);
        let vector = |&at: &usize| match svm.support_vectors.row(at) {
            Row::Sparse(indices, values) if self.shows_sparse_vectors() => {
                Vector::Sparse { indices, values }
            }
            row => Vector::Dense(row.to_dense(width)),
        };
        Solution {
            machines: svm
                .machines
                .iter()
                .zip(svm.machines_of(None))
                .map(|(machine, (_, classes))| self.machine_solution(machine, classes))
                .collect(),
            kernel: Candidate::of_kernel(svm.kernel),
            support_rows: order.iter().map(|&at| svm.support_rows[at]).collect(),
            support_vectors: order.iter().map(vector).collect(),
            features: schema.is_table().then(|| (0..width).map(schema.feature_namer()).collect()),
            scaler: self.pipeline.scaler.as_ref(),
            log_target: self.pipeline.log_target,
            class_weights: &svm.class_weights,
            threshold: svm.threshold,
        }
    }

    fn machine_solution(&self, machine: &Machine, classes: (usize, usize)) -> MachineSolution<'_> {
        let (negative, positive) = self.labels_of(classes);
        let svm = self.predictor.svm();
        let mut terms: Vec<(u32, f64)> =
            machine.terms.iter().map(|&(at, term)| (svm.support_rows[at as usize], term)).collect();
        terms.sort_by_key(|&(row, _)| row);
        let w = self.shows_weights().then(|| svm.weights(machine));
        let affine = self.pipeline.scaler.as_ref().filter(|scaler| scaler.bends.is_empty());
        let unscaled = w.as_ref().zip(affine).map(|(w, scaler)| {
            let w: Vec<f64> =
                w.iter().zip(&scaler.factors).map(|(weight, factor)| weight * factor).collect();
            Plane {
                b: machine.bias
                    - w.iter()
                        .zip(&scaler.offsets)
                        .map(|(weight, offset)| weight * offset)
                        .sum::<f64>(),
                w,
            }
        });
        let width =
            w.as_ref().map(|w| 2.0 / w.iter().map(|weight| weight * weight).sum::<f64>().sqrt());
        MachineSolution {
            margin_width: width.filter(|width| width.is_finite() && negative.is_some()),
            negative,
            positive,
            rows: terms.iter().map(|&(row, _)| row).collect(),
            alpha: terms.iter().map(|(_, term)| term.abs()).collect(),
            y: terms.iter().map(|(_, term)| term.signum() as i8).collect(),
            b: machine.bias,
            w,
            unscaled,
            sigmoid: machine.sigmoid,
        }
    }
}
