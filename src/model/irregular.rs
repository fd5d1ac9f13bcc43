//! Cells that are answered although they are unlike training's: missing, unseen or out of range.

use strum::EnumCount;

use super::encoding::Encoding;
use super::profile::{ColumnProfile, Range};
use super::{Binding, Model, Warning, WarningCode};
use crate::error::{Error, Result, quoted};
use crate::input::{Data, Table};

/// Of the columns with one kind of irregular cell, only so many get a warning each.
const MOST_WARNINGS: usize = 50;

#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumCount, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Irregularity {
    Filled,
    Unseen,
    OutOfRange,
}

/// The cells of one column that are irregular in one way.
pub struct IrregularCells {
    pub kind: Irregularity,
    pub first_row: usize,
    pub more_rows: usize,
    /// What is wrong with the first.
    pub fault: String,
    /// What follows from it.
    pub outcome: String,
}

/// What was noticed in some rows.
#[derive(Default)]
pub struct Irregularities {
    pub warnings: Vec<Warning>,
    counts: [usize; Irregularity::COUNT],
}

impl Irregularity {
    fn code(self) -> WarningCode {
        match self {
            Self::Filled => WarningCode::FilledIn,
            Self::Unseen => WarningCode::UnseenCategory,
            Self::OutOfRange => WarningCode::OutOfRange,
        }
    }
}

impl IrregularCells {
    /// For the `rows` that have no value.
    pub fn gaps(
        mut rows: impl Iterator<Item = usize>,
        stand_in: impl FnOnce() -> String,
    ) -> Option<Self> {
        Some(Self {
            kind: Irregularity::Filled,
            first_row: rows.next()?,
            more_rows: rows.count(),
            fault: "is missing".into(),
            outcome: format!("{} was used", stand_in()),
        })
    }
}

impl Irregularities {
    pub fn count(&self, kind: Irregularity) -> usize {
        self.counts[kind as usize]
    }

    /// With `strict` they are an error.
    pub fn note(
        &mut self,
        found: IrregularCells,
        table: &Table,
        column: &str,
        strict: bool,
    ) -> Result<()> {
        let (place, code) = (table.place(found.first_row), found.kind.code());
        let fault = format!("{place}, column {} {}", quoted(column), found.fault);
        if strict {
            let message = format!("{fault}; without `strict` it is answered");
            return Err(Error::unusable(code.into(), message).at(place).column(column));
        }
        self.counts[found.kind as usize] += 1 + found.more_rows;
        let others = match found.more_rows {
            0 => String::new(),
            count => format!(", there and in {count} more rows"),
        };
        if self.warnings.iter().filter(|warning| warning.code == code).count() < MOST_WARNINGS {
            self.warnings.push(Warning::new(code, format!("{fault}; {}{others}", found.outcome)));
        }
        Ok(())
    }
}

impl Model {
    /// Reads a table by the schema. With `strict`, its first irregular cell is an error.
    pub(super) fn bind<'a>(
        &'a self,
        table: &'a mut Table,
        strict: bool,
    ) -> Result<(Binding<'a>, Irregularities)> {
        let schema = &self.pipeline.schema;
        schema.conform(table)?;
        let profiles = self.profile.as_ref().map_or(&[][..], |profile| &profile.columns);
        let suspects = suspect_rows(table, profiles);
        if suspects.as_ref().is_some_and(|rows| !rows.is_empty()) {
            table.check_finite("this model was trained on complete rows")?;
        }
        let (binding, mut found) = schema.bind(table, strict)?;
        let columns = std::cell::LazyCell::new(|| schema.column_map());
        for (column, profile) in profiles.iter().enumerate() {
            let Some(range) = &profile.range else { continue };
            let is_out = |&row: &usize| range.excludes(binding.reading(column, row));
            let rows = match &suspects {
                Some(rows) => rows.iter().copied().filter(is_out).collect(),
                None => binding.rows_outside(column, range.fences),
            };
            let Some(&first_row) = rows.first() else { continue };
            let cells = IrregularCells {
                kind: Irregularity::OutOfRange,
                first_row,
                more_rows: rows.len() - 1,
                fault: describe(
                    binding.reading(column, first_row),
                    range,
                    columns.encoding(column),
                ),
                outcome: "the answer is a guess".into(),
            };
            found.note(cells, binding.table, &columns.name(column), strict)?;
        }
        Ok((binding, found))
    }
}

/// Of a matrix, the rows with a value that is out of range or not finite. One pass finds both.
fn suspect_rows(table: &Table, profiles: &[ColumnProfile]) -> Option<Vec<usize>> {
    let Data::Matrix(rows) = &table.data else { return None };
    let fences =
        profiles.iter().map(|own| own.range.map_or([f64::MIN, f64::MAX], |range| range.fences));
    let (least, most): (Vec<f64>, Vec<f64>) = fences.map(|[least, most]| (least, most)).unzip();
    Some(rows.outside(&least, &most))
}

fn describe(reading: f64, range: &Range, encoding: Option<&Encoding>) -> String {
    let [least, most] = range.seen;
    match encoding {
        Some(Encoding::Date(date)) => {
            let [moment, first] = [reading, least].map(|moment| date.spelling.text(moment));
            format!("is {moment}, long before the first date that training saw, {first}")
        }
        Some(Encoding::Vector(_)) => {
            let [distance, least, most] = [reading, least, most].map(short);
            format!("lies {distance} from the mean vector, where training saw {least} to {most}")
        }
        _ => {
            let [value, least, most] = [reading, least, most].map(short);
            format!("is {value}, far outside the {least} to {most} that training saw")
        }
    }
}

/// In seven digits, which hides the noise of a value that came as `f32`.
fn short(value: f64) -> String {
    let rounded: f64 = format!("{value:.6e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-5..1e15).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}
