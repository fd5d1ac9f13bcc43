//! Scoring a model on labelled rows.

use std::ops::Range;

use svm::Control;

use super::{Detail, Label, Metrics, Model, Truth, Warning, WarningCode};
use crate::error::{Error, Result, listed, quoted};
use crate::input::{Cells, Column, NumberSpelling, Table, find_name};

impl Model {
    /// The targets come beside the rows, from the column `target`, or from the one trained with.
    pub fn evaluate(
        &self,
        table: &mut Table,
        target: Option<&str>,
        strict: bool,
        control: &Control,
    ) -> Result<(Metrics, Vec<Warning>)> {
        let (schema, totals) = (&self.pipeline.schema, table.totals());
        let mut column = self.take_targets(table, target)?;
        let mut warnings = Vec::from_iter(skip_totals(table, totals.clone(), Some(&mut column)));
        let (binding, found) = self.bind(table, strict)?;
        let table = binding.table;
        warnings.extend(found.warnings);
        let _held = control
            .memory
            .reserve(table.len() * (32 * self.labels().len() + 128 + Cells::DISTINCT_BYTES))?;
        let (values, labels);
        let (rows, truth) = if self.report.params.machine_type.regresses() {
            let spelling = schema
                .target
                .as_ref()
                .map_or_else(NumberSpelling::default, |target| target.spelling.clone());
            let numbers = spelling.read(table.source(&column))?;
            let rows: Vec<u32>;
            (rows, values) = (0..)
                .zip(numbers.iter().copied())
                .filter(|(_, value)| !value.is_nan())
                .unzip::<_, _, _, Vec<f64>>();
            (rows, Truth::Values(&values))
        } else {
            let rows: Vec<u32>;
            (rows, labels) = self.match_labels(table, &column, &mut warnings)?;
            (
                rows,
                Truth::Classes {
                    classes: self.labels(),
                    labels: &labels,
                    positive: self.positive(),
                },
            )
        };
        match table.len() - rows.len() - totals.len() {
            0 => {}
            _ if rows.is_empty() => {
                return Err(Error::unusable("no_rows", "no row has a target").column(&column.name));
            }
            skipped => warnings.push(Warning::new(
                WarningCode::SkippedRows,
                format!("{skipped} rows have no target and were skipped"),
            )),
        }
        let needs_values = self.labels().len() <= 2 || self.predictor.svm().has_probabilities();
        let detail = if needs_values { Detail::All } else { Detail::Predictions };
        let answers = self.pipeline.answer(&self.predictor, &binding, &rows, detail, control)?;
        Ok((Metrics::of(truth, &answers), warnings))
    }

    fn take_targets(&self, table: &mut Table, target: Option<&str>) -> Result<Column> {
        if let Some(column) = table.take_target(target)?.map(|(column, _)| column) {
            return Ok(column);
        }
        let schema = &self.pipeline.schema;
        let remembered =
            schema.target.as_ref().and_then(|target| match schema.is_named() && table.is_named() {
                true => find_name(
                    table.columns().iter().map(|column| column.name.as_str()),
                    &target.name,
                    true,
                    table.width(),
                ),
                false => (table.width() == schema.source_width() + 1).then_some(target.position),
            });
        let trained_with = schema.target.as_ref().map_or(String::new(), |target| {
            format!(" (the model was trained on {})", quoted(&target.name))
        });
        let missing = || {
            Error::unusable("missing_target", format!("the data has no targets{trained_with}; send `y`, or name their column in `target`")).field("target")
        };
        Ok(table.remove(remembered.ok_or_else(missing)?))
    }

    /// The rows that have a label, and each one's class.
    fn match_labels(
        &self,
        table: &Table,
        column: &Column,
        warnings: &mut Vec<Warning>,
    ) -> Result<(Vec<u32>, Vec<u32>)> {
        let (distinct, classes) = (column.cells.distinct(), self.labels());
        let book = Label::book(classes);
        let class_of = |cell| match book.find(cell) {
            None if table.spelling.missing.is_missing(cell) => None,
            found => Some(found.unwrap_or(classes.len() as u32)),
        };
        let places: Vec<Option<u32>> = distinct.cells(&column.cells).map(class_of).collect();
        let (rows, labels): (Vec<u32>, Vec<u32>) = (0..)
            .zip(&distinct.codes)
            .filter_map(|(row, &code)| Some((row, places[code as usize]?)))
            .unzip();
        let unknown = labels.iter().filter(|&&label| label as usize == classes.len()).count();
        if unknown > 0 {
            let strangers = distinct
                .cells(&column.cells)
                .zip(&places)
                .filter(|&(_, &place)| place == Some(classes.len() as u32));
            let message = format!(
                "{unknown} of {} rows have labels that are not the model's: {}; the model's are {}",
                labels.len(),
                listed(strangers.map(|(cell, _)| quoted(&cell.to_string()))),
                listed(classes.iter().map(|class| quoted(&class.to_string())))
            );
            let a_class_is_absent = (0..classes.len() as u32).any(|class| !labels.contains(&class));
            if 2 * unknown > labels.len() || classes.len() == 2 && a_class_is_absent {
                return Err(Error::unusable("unknown_labels", message).column(&column.name));
            }
            warnings.push(Warning::new(
                WarningCode::UnknownLabels,
                format!("{message}; they count as wrong"),
            ));
        }
        Ok((rows, labels))
    }
}

/// Blanks the `totals` of a table and of the target that was taken out of it.
pub fn skip_totals(
    table: &mut Table,
    totals: Range<usize>,
    target: Option<&mut Column>,
) -> Option<Warning> {
    let (place, rows) =
        (table.place(totals.clone().next()?), Vec::from_iter(totals.map(|row| row as u32)));
    table.blank(&rows);
    target.into_iter().for_each(|target| target.cells.blank(&rows));
    let below = if rows.len() > 1 { ", with the rows below it" } else { "" };
    let message = format!(
        "{place} is the sum of the other rows, so it was taken for their totals and skipped{below}"
    );
    Some(Warning::new(WarningCode::TotalsSkipped, message))
}
