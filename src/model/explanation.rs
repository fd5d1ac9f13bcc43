//! The terms behind a decision value.

use serde::Serialize;
use svm::{Control, Kernel, Machine, Reservation, Row};
use utoipa::ToSchema;

use super::prediction::blame_row;
use super::reasons::{Reason, Reasoner};
use super::{Label, Model, Warning};
use crate::error::Result;
use crate::input::Table;

/// What one listed term takes in memory and in the answer, at most.
const TERM_BYTES: usize = 300;

#[derive(Serialize, ToSchema)]
pub struct Explanation {
    pub prediction: Label,
    /// The mean answer for typical training rows. With every column's `effect` it adds up to the
    /// decision value, which among more than two classes is the predicted one's, or to the prediction.
    pub baseline: f64,
    /// The columns that move the answer most, in that order.
    pub reasons: Vec<Reason>,
    /// The one machine; with more than two classes, those that pit the prediction against another.
    pub machines: Vec<MachineExplanation>,
}

/// `decision_value` is the sum of each `term` of `support_vectors`, `remainder` and `b`. Under
/// `target_transform=log` it is the logarithm of the prediction.
#[derive(Serialize, ToSchema)]
pub struct MachineExplanation {
    #[serde(skip_serializing_if = "Option::is_none")]
    negative: Option<Label>,
    #[serde(skip_serializing_if = "Option::is_none")]
    positive: Option<Label>,
    decision_value: f64,
    /// Those that pull hardest, in that order.
    support_vectors: Vec<SupportTerm>,
    /// The terms of all the others.
    remainder: f64,
    b: f64,
    /// For the linear kernel, the features that are not 0, largest first. They too add up with `b`.
    #[serde(skip_serializing_if = "Option::is_none")]
    features: Option<Vec<FeatureTerm>>,
}

#[derive(Serialize, ToSchema)]
pub struct SupportTerm {
    /// In the training data, from 0.
    row: u32,
    /// Its class or target.
    label: Option<Label>,
    /// αᵢyᵢ K(xᵢ, u)
    term: f64,
}

#[derive(Serialize, ToSchema)]
pub struct FeatureTerm {
    feature: String,
    /// wⱼuⱼ, with u as the kernel sees it.
    term: f64,
}

/// What is the same for every row.
struct Context<'a> {
    model: &'a Model,
    top: usize,
    support_classes: Vec<usize>,
    machine_classes: Vec<(Option<Label>, Option<Label>)>,
    feature_name: &'a (dyn Fn(usize) -> String + Sync),
    weights: Vec<std::sync::OnceLock<Vec<f64>>>,
}

impl Model {
    /// Lists the `top` largest terms for each row. The reservation covers them and their text.
    pub fn explain(
        &self,
        table: &mut Table,
        top: usize,
        strict: bool,
        control: &Control,
    ) -> Result<(Vec<Explanation>, Vec<Warning>, Reservation)> {
        let (binding, warnings) = self.read(table, strict)?;
        let table = binding.table;
        let (svm, schema) = (self.predictor.svm(), &self.pipeline.schema);
        let is_linear = svm.kernel == Kernel::Linear;
        let row_length = if is_linear { binding.row_bytes() / 4 } else { 0 };
        let listed = svm.classes().saturating_sub(1).max(1)
            * (top.min(svm.support_rows.len()) + row_length + 2);
        let weights = if is_linear {
            (svm.machines.len().min(table.len() * svm.classes().max(1)) + 8) * schema.width() * 8
        } else {
            0
        };
        let cell_bytes: usize = table.columns().iter().map(|column| column.cells.bytes()).sum();
        let reasons = top.min(schema.row_len().max(table.width()));
        let held = control
            .memory
            .reserve(table.len() * (listed + reasons) * TERM_BYTES + 3 * cell_bytes + weights)?;
        let reasoner = Reasoner::new(self, table, control)?;

        let indices: Vec<u32> = (0..table.len() as u32).collect();
        let (rows, _held) = self.pipeline.features(&binding, &indices, control)?;
        let context = Context {
            model: self,
            top,
            support_classes: svm.support_classes(),
            machine_classes: self.machine_classes(),
            feature_name: &schema.feature_namer(),
            weights: vec![Default::default(); svm.machines.len()],
        };
        let answers = self
            .predictor
            .predict(&rows, control)
            .map_err(|error| blame_row(error, table, &indices))?;
        let value =
            |decision: f64| self.pipeline.log_target.map_or(decision, |log| log.undo(decision));
        let explanations =
            self.predictor.map_kernel_lines(&rows, control, |row, kernel_values, decisions| {
                let prediction = answers.classes.get(row).map_or_else(
                    || Label::Number(value(answers.values[row])),
                    |&class| self.labels()[class as usize].clone(),
                );
                let involves = |&at: &usize| {
                    let (negative, positive) = &context.machine_classes[at];
                    svm.machines.len() == 1
                        || [negative, positive]
                            .iter()
                            .any(|class| class.as_ref() == Some(&prediction))
                };
                let decision = |at: usize| {
                    if svm.machines.len() == 1 { answers.values[row] } else { decisions[at] }
                };
                let machines = (0..svm.machines.len())
                    .filter(involves)
                    .map(|at| context.explain(at, rows.row(row), kernel_values, decision(at)))
                    .collect();
                let answer = match answers.classes.get(row).filter(|_| svm.classes() > 2) {
                    Some(&class) => {
                        (Some(class as usize), answers.values[row * svm.classes() + class as usize])
                    }
                    None => (None, value(answers.values[row])),
                };
                let (baseline, reasons) = reasoner.explain(row, rows.row(row), answer, top);
                Explanation { prediction, baseline, reasons, machines }
            });
        Ok((explanations.map_err(|error| blame_row(error, table, &indices))?, warnings, held))
    }
}

impl Context<'_> {
    fn explain(
        &self,
        index: usize,
        row: Row<'_>,
        kernel_values: &[f64],
        decision_value: f64,
    ) -> MachineExplanation {
        let (model, svm) = (self.model, self.model.predictor.svm());
        let machine: &Machine = &svm.machines[index];
        let terms = machine
            .terms
            .iter()
            .map(|&(at, coefficient)| (at as usize, coefficient * kernel_values[at as usize]));
        let describe = |(at, term): (usize, f64)| {
            let class = self.support_classes.get(at).map(|&class| model.labels()[class].clone());
            SupportTerm {
                row: svm.support_rows[at],
                label: class.or(model
                    .exhibits
                    .support_targets
                    .get(at)
                    .map(|&target| Label::Number(target))),
                term,
            }
        };
        let support_vectors: Vec<SupportTerm> =
            largest(terms.collect(), self.top).into_iter().map(describe).collect();
        let features = (svm.kernel == Kernel::Linear).then(|| {
            let (weights, mut terms) =
                (self.weights[index].get_or_init(|| svm.weights(machine)), Vec::new());
            row.for_each(|feature, value| {
                terms.extend(
                    weights
                        .get(feature)
                        .filter(|_| value != 0.0)
                        .map(|weight| (feature, weight * value)),
                )
            });
            largest(terms, usize::MAX)
                .into_iter()
                .map(|(at, term)| FeatureTerm { feature: (self.feature_name)(at), term })
                .collect()
        });
        let (negative, positive) = self.machine_classes[index].clone();
        let remainder = decision_value
            - machine.bias
            - support_vectors.iter().map(|listed| listed.term).sum::<f64>();
        MachineExplanation {
            negative,
            positive,
            decision_value,
            support_vectors,
            remainder,
            b: machine.bias,
            features,
        }
    }
}

fn largest(mut terms: Vec<(usize, f64)>, count: usize) -> Vec<(usize, f64)> {
    let by_size = |a: &(usize, f64), b: &(usize, f64)| b.1.abs().total_cmp(&a.1.abs());
    if terms.len() > count {
        terms.select_nth_unstable_by(count, by_size);
        terms.truncate(count);
    }
    terms.sort_by(by_size);
    terms
}
