//! Predicting from a table.

use std::borrow::Cow;

use svm::{Answers, Control, Predictor, Reservation, Rows};

use super::{Binding, Model, Pipeline, Warning};
use crate::error::{Error, Result};
use crate::input::Table;

/// Rows that need encoding or scaling are copied about this much at a time.
const BLOCK_BYTES: usize = 8 << 20;

pub struct Predictions {
    pub answers: Answers,
    pub warnings: Vec<Warning>,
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
        table: &Table,
        binding: &Binding<'_>,
        indices: &[u32],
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
            let answers = predictor
                .predict(&self.features(binding, indices, control)?.0, control)
                .map_err(|error| blame_row(error, table, indices))?;
            all = if all.values.is_empty() { answers } else { all.followed_by(answers) };
        }
        Ok(all)
    }
}

pub fn blame_row(error: svm::Error, table: &Table, indices: &[u32]) -> Error {
    let svm::Error::NotFinite { row } = error else { return error.into() };
    let place = table.place(indices[row] as usize);
    Error::unusable("not_finite", format!("{place}: {error}; look for huge values in it")).at(place)
}

impl Model {
    /// With `strict`, a cell that would be filled in or a new category is an error.
    pub fn predict(
        &self,
        table: &mut Table,
        strict: bool,
        control: &Control,
    ) -> Result<Predictions> {
        self.pipeline.schema.conform(table)?;
        let binding = self.pipeline.schema.bind(table)?;
        let warnings = binding.liberties(strict)?;
        let values = self.predictor.values_per_row()
            + if self.predictor.svm().has_probabilities() { self.labels().len() } else { 0 };
        // Blocks are joined into the whole, so each value exists twice for a moment.
        let held = control.memory.reserve(table.len() * (16 * values + 12))?;
        let indices: Vec<u32> = (0..table.len() as u32).collect();
        Ok(Predictions {
            answers: self.pipeline.answer(&self.predictor, table, &binding, &indices, control)?,
            warnings,
            _held: held,
        })
    }
}
