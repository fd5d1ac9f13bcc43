//! A number: its value, and a flag for gaps if training had any. The scaler does the rest.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{Block, Encoder, Encoding, Entries, Fitting, IrregularCells, TrainingColumn};
use super::{gaps, median, present};
use crate::error::Result;
use crate::input::{NumberSpelling, Source};
use crate::model::{ColumnKind, ColumnReport, Scale};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Number {
    /// Stands in for a missing cell.
    pub median: f64,
    /// Whether a second feature is 1 where the cell is missing.
    pub flags_gaps: bool,
    pub spelling: NumberSpelling,
}

pub struct NumberColumn {
    pub values: Vec<f64>,
    pub spelling: NumberSpelling,
}

struct Numbers<'a> {
    values: Cow<'a, [f64]>,
    median: f64,
    flags_gaps: bool,
}

impl Number {
    fn block<'a>(&self, values: Cow<'a, [f64]>) -> Box<dyn Block + 'a> {
        Box::new(Numbers { values, median: self.median, flags_gaps: self.flags_gaps })
    }
}

impl TrainingColumn for NumberColumn {
    fn kind(&self) -> ColumnKind {
        ColumnKind::Number
    }

    fn most_features(&self) -> usize {
        1
    }

    fn fit(&self, rows: &[u32], fitting: Fitting) -> Result<(Encoding, Box<dyn Block + '_>)> {
        let mut present = present(&self.values, rows);
        let number = Number {
            flags_gaps: present.len() < rows.len() && fitting.scale == Scale::Robust,
            median: median(&mut present),
            spelling: self.spelling.clone(),
        };
        let block = number.block(Cow::Borrowed(&self.values));
        Ok((Encoding::Number(number), block))
    }

    fn numbers(&self) -> Option<&[f64]> {
        Some(&self.values)
    }
}

impl Encoder for Number {
    fn kind(&self) -> ColumnKind {
        ColumnKind::Number
    }

    fn width(&self) -> usize {
        1 + usize::from(self.flags_gaps)
    }

    fn feature_name(&self, column: &str, feature: usize) -> String {
        if feature == 0 { column.into() } else { format!("{column}=(missing)") }
    }

    fn read<'a>(&'a self, source: Source<'a>) -> Result<Box<dyn Block + 'a>> {
        Ok(self.block(self.spelling.read(source)?))
    }

    fn describe(&self, report: &mut ColumnReport) {
        report.median = Some(self.median);
    }
}

impl Block for Numbers<'_> {
    fn row_len(&self) -> usize {
        1
    }

    #[inline]
    fn write(&self, row: usize, entries: &mut Entries) {
        let value = self.values[row];
        entries.push((0, if value.is_nan() { self.median } else { value }));
        if self.flags_gaps && value.is_nan() {
            entries.push((1, 1.0));
        }
    }

    #[inline]
    fn reading(&self, row: usize) -> f64 {
        self.values[row]
    }

    fn substitutions(&self, _: Source<'_>) -> Option<IrregularCells> {
        IrregularCells::gaps(gaps(&self.values), || {
            format!("the training median, {},", self.median)
        })
    }
}
