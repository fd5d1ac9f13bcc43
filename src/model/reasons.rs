//! A row's answer as a baseline and an effect for each column.
//!
//! Typical training rows are turned into the row a column at a time, in seeded random orders. The
//! mean change that each column makes is its Shapley value, and those add up.

use std::borrow::Cow;

use foldhash::HashMap;
use serde::Serialize;
use svm::{Blend, Control, Reservation, Row, class_score};
use utoipa::ToSchema;

use super::encoding::Encoding;
use super::{Label, Mixer, Model, Sample};
use crate::error::Result;
use crate::input::{Column, Data, Table};

/// A row is compared with as many training rows as about this many cycles allow, within these bounds.
pub const EFFORT: f64 = 2e7;
const COMPARED: (usize, usize) = (8, 64);

#[derive(Serialize, ToSchema)]
pub struct Reason {
    column: String,
    /// The row's cell. A vector, and a cell that is missing, have none.
    value: Option<Label>,
    /// How much higher the answer is for it than for typical training rows' cells.
    effect: f64,
}

pub struct Reasoner<'a> {
    model: &'a Model,
    mixer: Mixer<'a>,
    sample: Cow<'a, Sample>,
    /// Places in the sample, ready to be swapped.
    typical: Vec<(usize, Blend)>,
    cells: Cells<'a>,
    _held: Reservation,
}

enum Cells<'a> {
    Matrix(&'a svm::Rows),
    /// Each used column, with its numbers if it has them.
    Columns(Vec<(&'a Column, Option<Cow<'a, [f64]>>)>),
}

impl<'a> Reasoner<'a> {
    /// `table` must have been conformed to the model.
    pub fn new(model: &'a Model, table: &'a Table, control: &Control) -> Result<Self> {
        let schema = &model.pipeline.schema;
        let (mixer, sample) = (Mixer::new(model.predictor.svm(), schema, control)?, model.sample());
        let count =
            ((EFFORT / mixer.cycles(&sample)) as usize).clamp(COMPARED.0, COMPARED.1) / 2 * 2;
        let held = control.memory.reserve(
            (count + 2 * rayon::current_num_threads()) * mixer.swapper.blend_bytes()
                + 8 * table.len() * table.columns().len(),
        )?;
        let start = |at: usize| (at, mixer.swapper.start(sample.rows.row(at)));
        let typical = sample.typical(count).into_iter().map(start).collect();
        let read = |(used, column): (super::Placed<'a>, &'a Column)| match used.encoding {
            Encoding::Number(number) => {
                Ok((column, Some(number.spelling.read(table.source(column))?)))
            }
            _ => Ok((column, None)),
        };
        let cells = match &table.data {
            Data::Matrix(rows) => Cells::Matrix(rows),
            Data::Columns { .. } => Cells::Columns(
                schema.used().zip(schema.match_columns(table)?).map(read).collect::<Result<_>>()?,
            ),
        };
        Ok(Self { model, mixer, sample, typical, cells, _held: held })
    }

    /// The baseline and the `top` largest reasons for the table's row `index`, whose `features` gave
    /// `answer`: the score of `class` if there are more than two, and otherwise the one value.
    pub fn explain(
        &self,
        index: usize,
        features: Row<'_>,
        (class, answer): (Option<usize>, f64),
        top: usize,
    ) -> (f64, Vec<Reason>) {
        let (swapper, machines) = (&self.mixer.swapper, self.mixer.machines_of(class));
        let score = |blend: &mut Blend| {
            let values = swapper.decision_values(blend, &machines, None);
            match (class, self.model.pipeline.log_target) {
                (Some(class), _) => class_score(class, &values),
                (None, Some(log)) => log.undo(values[0]),
                (None, None) => values[0],
            }
        };
        let (mut baseline, mut effects, share) =
            (0.0, HashMap::<usize, f64>::default(), 1.0 / self.typical.len() as f64);
        for (turn, (at, start)) in (0u64..).zip(&self.typical) {
            let mut blend = start.clone();
            let mut before = score(&mut blend);
            baseline += share * before;
            let mut steps = if top > 0 {
                self.mixer.steps(self.sample.rows.row(*at), features)
            } else {
                Vec::new()
            };
            // Each order is followed by its reverse, which cancels most of its luck.
            fastrand::Rng::with_seed(turn / 2).shuffle(&mut steps);
            if turn % 2 == 1 {
                steps.reverse();
            }
            for (column, swaps) in steps {
                swapper.swap(&mut blend, &swaps);
                let after = score(&mut blend);
                *effects.entry(column).or_default() += share * (after - before);
                before = after;
            }
        }
        let unmoved: Vec<usize> = (0..self.mixer.columns.count)
            .filter(|column| !effects.contains_key(column))
            .take(top)
            .collect();
        let mut effects: Vec<(usize, f64)> =
            effects.into_iter().chain(unmoved.into_iter().map(|column| (column, 0.0))).collect();
        effects.sort_unstable_by(|a, b| b.1.abs().total_cmp(&a.1.abs()).then(a.0.cmp(&b.0)));
        // The answer may have been rounded in 32 bits.
        let rounding = answer - baseline - effects.iter().map(|(_, effect)| effect).sum::<f64>();
        effects.iter_mut().take(1).for_each(|(_, effect)| *effect += rounding);
        effects.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        let reason = |(column, effect): (usize, f64)| Reason {
            column: self.mixer.columns.name(column),
            value: self.cell(index, column),
            effect,
        };
        (baseline, effects.into_iter().take(top).map(reason).collect())
    }

    fn cell(&self, row: usize, column: usize) -> Option<Label> {
        match &self.cells {
            Cells::Matrix(rows) => Some(Label::Number(rows.row(row).get(column))),
            Cells::Columns(columns) => match &columns[column] {
                (_, Some(numbers)) => (!numbers[row].is_nan()).then(|| Label::Number(numbers[row])),
                (column, None) => Label::of_cell(column.cells.get(row)),
            },
        }
    }
}
