//! Predicting from a table.

use std::borrow::Cow;

use svm::{Answers, Control, Predictor, Reservation, Rows, Task};

use super::{Binding, Irregularities, Label, Model, Pipeline, Warning, WarningCode};
use crate::error::{Error, Result};
use crate::input::{Cell, Table, wrong_width};

/// Rows that need encoding or scaling are copied about this much at a time.
const BLOCK_BYTES: usize = 8 << 20;

/// How much of [`Answers`] a caller needs. Classes alone can be quicker.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Predictions,
    All,
}

pub struct Predictions {
    pub answers: Answers,
    pub irregularities: Irregularities,
    _held: Reservation,
}

impl Pipeline {
    /// The rows at `indices` as the kernel sees them, with their share of the memory budget.
    pub fn features<'a>(
        &self,
        binding: &Binding<'a>,
        indices: &[u32],
        control: &Control,
    ) -> Result<(Cow<'a, Rows>, Reservation)> {
        let copied = if binding.borrows(indices.len()) { 0 } else { binding.row_bytes() };
        let mut held = control.memory.reserve(
            indices.len()
                * (copied
                    + self
                        .scaler
                        .as_ref()
                        .map_or(0, |scaler| scaler.row_bytes(binding.row_bytes()))),
        )?;
        let Some(scaler) = &self.scaler else { return Ok((binding.rows(indices), held)) };
        let rows = scaler.apply(binding.rows(indices));
        held.shrink_to(rows.bytes());
        Ok((Cow::Owned(rows), held))
    }

    /// Scores the rows at `indices`, which ascend, a block at a time.
    pub fn answer(
        &self,
        predictor: &Predictor,
        binding: &Binding<'_>,
        indices: &[u32],
        detail: Detail,
        control: &Control,
    ) -> Result<Answers> {
        let row_bytes = self
            .scaler
            .as_ref()
            .map_or(binding.row_bytes(), |scaler| scaler.row_bytes(binding.row_bytes()));
        let block = if self.scaler.is_none() && binding.borrows(indices.len()) {
            usize::MAX
        } else {
            (BLOCK_BYTES / row_bytes.max(1)).max(1024)
        };
        let mut all = Answers::default();
        for indices in indices.chunks(block) {
            let (rows, _held) = self.features(binding, indices, control)?;
            let answers = match detail {
                Detail::Predictions if predictor.svm().task != Task::Regression => predictor
                    .classify(&rows, control)
                    .map(|classes| Answers { classes, ..Answers::default() }),
                _ => predictor.predict(&rows, control),
            };
            all =
                all.followed_by(answers.map_err(|error| blame_row(error, binding.table, indices))?);
        }
        Ok(self.in_own_units(all))
    }

    pub(super) fn in_own_units(&self, mut answers: Answers) -> Answers {
        if let Some(log) = self.log_target {
            answers.values.iter_mut().for_each(|value| *value = log.undo(*value));
        }
        answers
    }
}

pub fn blame_row(error: svm::Error, table: &Table, indices: &[u32]) -> Error {
    let svm::Error::NotFinite { row } = error else { return error.into() };
    let place = table.place(indices[row] as usize);
    Error::unusable("not_finite", format!("{place}: {error}; look for huge values in it")).at(place)
}

impl Model {
    /// Takes the target column out of rows without names that are laid out like the training file.
    fn drop_targets(&self, table: &mut Table) -> Result<Option<Warning>> {
        let schema = &self.pipeline.schema;
        let is_laid_out_so = schema.is_table()
            && !(schema.is_named() && table.is_named() || table.typed)
            && table.width() == schema.source_width() + 1;
        let Some(target) = schema.target.as_ref().filter(|_| is_laid_out_so) else {
            return Ok(None);
        };
        let column = table.remove(target.position);
        let Some(classes) = &self.report.classes else {
            return Ok(Some(Warning::new(
                WarningCode::TargetIgnored,
                format!(
                    "column {} was taken for the target, as in training, and not used",
                    target.position + 1
                ),
            )));
        };
        let book = Label::book(classes);
        // Some test files end each line with a full stop.
        let is_label = |cell: Cell<'_>| {
            table.spelling.missing.is_missing(cell)
                || [cell, Cell::Text(cell.text().trim_end_matches('.'))]
                    .iter()
                    .any(|&cell| book.find(cell).is_some())
        };
        if !column.cells.iter().all(is_label) {
            return Err(wrong_width(table.place(0), table.width() + 1, schema.row_len()));
        }
        Ok(None)
    }

    /// Reads rows that have no targets, with a warning for whatever was assumed.
    pub(super) fn read<'a>(
        &'a self,
        table: &'a mut Table,
        strict: bool,
    ) -> Result<(Binding<'a>, Irregularities)> {
        let (schema, dropped) = (&self.pipeline.schema, self.drop_targets(table)?);
        let by_position = schema.ignores_header(table).then(|| {
            let message = "this model's columns have no names, so the header was ignored and they were read in order";
            Warning::new(WarningCode::HeaderIgnored, message)
        });
        let (binding, mut found) = self.bind(table, strict)?;
        found.warnings.splice(..0, dropped.into_iter().chain(by_position));
        Ok((binding, found))
    }

    /// Roughly what predicting so many rows costs, in CPU cycles.
    pub fn prediction_cycles(&self, rows: usize) -> f64 {
        rows as f64 * self.predictor.cycles_per_row()
    }

    /// With `strict`, a cell that is missing, unseen or out of range is an error.
    pub fn predict(
        &self,
        table: &mut Table,
        strict: bool,
        detail: Detail,
        control: &Control,
    ) -> Result<Predictions> {
        let (binding, irregularities) = self.read(table, strict)?;
        let values = self.predictor.values_per_row()
            + if self.predictor.svm().has_probabilities() { self.labels().len() } else { 0 };
        // Blocks are joined into the whole, so each value exists twice for a moment.
        let held = control.memory.reserve(binding.table.len() * (16 * values + 12))?;
        let indices: Vec<u32> = (0..binding.table.len() as u32).collect();
        Ok(Predictions {
            answers: self.pipeline.answer(&self.predictor, &binding, &indices, detail, control)?,
            irregularities,
            _held: held,
        })
    }
}
