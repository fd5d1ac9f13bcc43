//! The terms behind a decision value.

use std::borrow::Cow;
use std::sync::OnceLock;

use serde::Serialize;
use svm::{Control, Kernel, Machine, Reservation, Row};
use utoipa::ToSchema;

use super::prediction::blame_row;
use super::reasons::{self, Reason, Reasoner};
use super::{Binding, Irregularities, Label, Model, Warning};
use crate::error::Result;
use crate::input::Table;

/// What one listed term takes, beside a column's name or cell.
const TERM_BYTES: usize = 128;
/// Rows are explained about this many bytes at a time.
const BLOCK_BYTES: usize = 4 << 20;
/// A linear model's planes are kept from row to row if all of them take no more than this.
const KEPT_PLANES_BYTES: usize = 16 << 20;
/// Roughly what laying a stored value of the support vectors out costs, in CPU cycles.
const CYCLES_PER_VALUE: f64 = 30.0;

#[derive(Serialize, ToSchema)]
pub struct Explanation<'a> {
    #[schema(value_type = Label)]
    pub prediction: Cow<'a, Label>,
    /// The mean answer for typical training rows. With every column's `effect` it adds up to the
    /// decision value, which among more than two classes is the predicted one's, or to the prediction.
    pub baseline: f64,
    /// The columns that move the answer most, in that order.
    pub reasons: Vec<Reason>,
    /// The one machine; with more than two classes, those that pit the prediction against another.
    pub machines: Vec<MachineExplanation<'a>>,
}

/// `decision_value` is the sum of each `term` of `support_vectors`, `remainder` and `b`. Under
/// `target_transform=log` it is the logarithm of the prediction.
#[derive(Serialize, ToSchema)]
pub struct MachineExplanation<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    negative: Option<&'a Label>,
    #[serde(skip_serializing_if = "Option::is_none")]
    positive: Option<&'a Label>,
    decision_value: f64,
    /// Those that pull hardest, in that order.
    support_vectors: Vec<SupportTerm<'a>>,
    /// The terms of all the others.
    remainder: f64,
    b: f64,
    /// For the linear kernel, the features that are not 0, largest first. They too add up with `b`.
    #[serde(skip_serializing_if = "Option::is_none")]
    features: Option<Vec<FeatureTerm>>,
}

#[derive(Serialize, ToSchema)]
pub struct SupportTerm<'a> {
    /// In the training data, from 0.
    row: u32,
    /// Its class or target.
    #[schema(value_type = Option<Label>)]
    label: Option<Cow<'a, Label>>,
    /// αᵢyᵢ K(xᵢ, u)
    term: f64,
}

#[derive(Serialize, ToSchema)]
pub struct FeatureTerm {
    feature: String,
    /// wⱼuⱼ, with u as the kernel sees it.
    term: f64,
}

/// What is the same for every row of a table.
pub struct Explainer<'a> {
    model: &'a Model,
    binding: Binding<'a>,
    control: &'a Control,
    top: usize,
    block_rows: usize,
    reasoner: Reasoner<'a>,
    support_classes: Vec<usize>,
    feature_name: Box<dyn Fn(usize) -> String + Sync + 'a>,
    /// Empty if they are not kept.
    planes: Vec<OnceLock<Vec<f64>>>,
    _held: Reservation,
}

impl Model {
    /// Roughly what explaining so many rows costs, in CPU cycles.
    pub fn explanation_cycles(&self, rows: usize) -> f64 {
        rows as f64 * reasons::EFFORT
            + self.predictor.svm().support_vectors.stored() as f64 * CYCLES_PER_VALUE
    }

    /// It lists the `top` largest reasons and terms of each row.
    pub fn explainer<'a>(
        &'a self,
        table: &'a mut Table,
        top: usize,
        strict: bool,
        control: &'a Control,
    ) -> Result<(Explainer<'a>, Vec<Warning>)> {
        let (binding, Irregularities { warnings, .. }) = self.read(table, strict)?;
        let (table, svm, schema) = (binding.table, self.predictor.svm(), &self.pipeline.schema);
        let (features, plane) = if svm.kernel == Kernel::Linear {
            (binding.row_bytes() / 4, schema.width() * 8)
        } else {
            (0, 0)
        };
        let planes = if (1..=KEPT_PLANES_BYTES).contains(&(plane * svm.machines.len())) {
            svm.machines.len()
        } else {
            0
        };
        let terms = svm.machines.iter().map(|machine| machine.terms.len()).max().unwrap_or(0);
        let listed = svm.classes().saturating_sub(1).max(1) * (top.min(terms) + features + 2)
            + top.min(schema.row_len().max(table.width()));
        let longest_name = schema.used().map(|column| column.name.len()).max().unwrap_or(0);
        let row_bytes = listed * (TERM_BYTES + longest_name);
        let block_rows = (BLOCK_BYTES / row_bytes).clamp(1, table.len());
        let cells: usize = table.columns().iter().map(|column| column.cells.bytes()).sum();
        let held = control.memory.reserve(
            block_rows * row_bytes + cells + (planes + 2 * rayon::current_num_threads()) * plane,
        )?;
        let explainer = Explainer {
            model: self,
            reasoner: Reasoner::new(self, table, control)?,
            binding,
            control,
            top,
            block_rows,
            support_classes: svm.support_classes(),
            feature_name: Box::new(schema.feature_namer()),
            planes: vec![OnceLock::new(); planes],
            _held: held,
        };
        Ok((explainer, warnings))
    }
}

impl<'a> Explainer<'a> {
    /// Every row's explanation, in order.
    pub fn blocks(&self) -> impl Iterator<Item = Result<Vec<Explanation<'a>>>> {
        let len = self.binding.table.len();
        let rows = move |first: usize| {
            Vec::from_iter(first as u32..len.min(first + self.block_rows) as u32)
        };
        (0..len).step_by(self.block_rows).map(move |first| self.block(&rows(first)))
    }

    fn block(&self, indices: &[u32]) -> Result<Vec<Explanation<'a>>> {
        let (model, svm) = (self.model, self.model.predictor.svm());
        let blame = |error| blame_row(error, self.binding.table, indices);
        let (rows, _held) = model.pipeline.features(&self.binding, indices, self.control)?;
        let answers = model.predictor.predict(&rows, self.control).map_err(blame)?;
        let explain = |row: usize, kernel_values: &[f64], decisions: &[f64]| {
            let class = answers.classes.get(row).map(|&class| class as usize);
            let among_many = class.filter(|_| svm.classes() > 2);
            let value = answers.values[among_many.map_or(row, |class| row * svm.classes() + class)];
            let answer = model.pipeline.log_target.map_or(value, |log| log.undo(value));
            let (baseline, reasons) = self.reasoner.explain(
                indices[row] as usize,
                rows.row(row),
                (among_many, answer),
                self.top,
            );
            let machine = |(at, classes)| {
                self.machine(
                    at,
                    classes,
                    rows.row(row),
                    kernel_values,
                    among_many.map_or(value, |_| decisions[at]),
                )
            };
            Explanation {
                prediction: class.map_or(Cow::Owned(Label::Number(answer)), |class| {
                    Cow::Borrowed(&model.labels()[class])
                }),
                baseline,
                reasons,
                machines: svm.machines_of(among_many).map(machine).collect(),
            }
        };
        model.predictor.map_kernel_lines(&rows, self.control, explain).map_err(blame)
    }

    fn machine(
        &self,
        index: usize,
        classes: (usize, usize),
        row: Row<'_>,
        kernel_values: &[f64],
        decision_value: f64,
    ) -> MachineExplanation<'a> {
        let (model, svm) = (self.model, self.model.predictor.svm());
        let machine: &Machine = &svm.machines[index];
        let terms = machine
            .terms
            .iter()
            .map(|&(at, coefficient)| (at as usize, coefficient * kernel_values[at as usize]));
        let describe = |(at, term): (usize, f64)| {
            let class =
                self.support_classes.get(at).map(|&class| Cow::Borrowed(&model.labels()[class]));
            SupportTerm {
                row: svm.support_rows[at],
                label: class.or(model
                    .exhibits
                    .support_targets
                    .get(at)
                    .map(|&target| Cow::Owned(Label::Number(target)))),
                term,
            }
        };
        let support_vectors: Vec<SupportTerm<'_>> =
            largest(terms.collect(), self.top).into_iter().map(describe).collect();
        let features = (svm.kernel == Kernel::Linear).then(|| {
            let weights: Cow<'_, [f64]> = match self.planes.get(index) {
                Some(kept) => kept.get_or_init(|| svm.weights(machine)).into(),
                None => svm.weights(machine).into(),
            };
            let mut terms = Vec::new();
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
        let (negative, positive) = model.labels_of(classes);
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
