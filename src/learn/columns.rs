//! What each column of a table is for, and its values for training.

use rayon::prelude::*;

use super::Recipe;
use super::kinds::{self, Census, Setting, Verdict};
use super::names::Name;
use crate::error::{Error, Result, quoted};
use crate::input::{
    Cells, Column, DateSpelling, Decimal, NumberSurvey, Source, Table, common_decimal,
};
use crate::model::encoding::{
    CategoryColumn, DateColumn, NumberColumn, TextColumn, TrainingColumn, VectorColumn,
};
use crate::model::{ColumnKind, Input, LeftOut, Usage, Warning, WarningCode};

pub type PlannedColumn = Input<Box<dyn TrainingColumn>>;
type PlannedUsage = Usage<Box<dyn TrainingColumn>>;

/// What the caller said about a column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Instruction {
    None,
    /// It is named in `features`.
    Use,
    ReadAs(ColumnKind),
    LeaveOut(ColumnKind, &'static str),
}

/// The instruction for each column of the table, which still has its target.
pub fn instructions(table: &Table, recipe: &Recipe) -> Result<Vec<Instruction>> {
    const UNLISTED: Instruction =
        Instruction::LeaveOut(ColumnKind::Ignored, "it is not named in `features`");
    let mut all = vec![
        if recipe.features.is_some() { UNLISTED } else { Instruction::None };
        table.columns().len()
    ];
    for reference in recipe.features.iter().flatten() {
        all[table.find("features", reference)?] = Instruction::Use;
    }
    for (option, kind, reference) in &recipe.kinds {
        match &mut all[table.find(option, reference)?] {
            &mut UNLISTED => {}
            Instruction::ReadAs(other) if other != kind => {
                let message = format!(
                    "names the column {}, which another option makes a {other}",
                    quoted(reference)
                );
                return Err(Error::option(option, message).column(reference));
            }
            own => *own = Instruction::ReadAs(*kind),
        }
    }
    for reference in &recipe.ignore {
        all[table.find("ignore", reference)?] =
            Instruction::LeaveOut(ColumnKind::Ignored, "it is named in `ignore`");
    }
    Ok(all)
}

/// The numbers of each column that may be used, or why it has none.
pub struct Surveys(Vec<Option<Result<NumberSurvey>>>);

impl Surveys {
    pub fn of(table: &Table, instructions: &[Instruction]) -> Self {
        let survey = |(column, instruction): (&Column, &Instruction)| {
            let may_be_numbers = matches!(
                instruction,
                Instruction::None | Instruction::Use | Instruction::ReadAs(ColumnKind::Number)
            );
            may_be_numbers.then(|| NumberSurvey::of(table.source(column)))
        };
        Self(table.columns().par_iter().zip(instructions).map(survey).collect())
    }

    /// The decimal mark that they and the `target` agree on.
    pub fn decimal(&self, target: Option<&NumberSurvey>) -> Option<Decimal> {
        common_decimal(self.0.iter().flatten().flatten().chain(target))
    }
}

/// Takes the columns out of the table, whose rows other than `rows` are blank, and reads each.
pub fn read(
    table: &mut Table,
    instructions: &[Instruction],
    (surveys, decimal): (Surveys, Option<Decimal>),
    rows: &[u32],
    warnings: &mut Vec<Warning>,
) -> Result<Vec<PlannedColumn>> {
    let columns = table.take_columns();
    let is_alone =
        instructions.iter().filter(|at| !matches!(at, Instruction::LeaveOut(..))).count() == 1;
    let has_y = columns.iter().any(|column| column.name == "Y");
    let read = |(position, ((column, &instruction), survey)): (usize, ((Column, _), _))| {
        let name = Name::new(table.is_named().then_some(&column.name));
        let reader = Reader {
            source: table.source(&column),
            rows,
            decimal,
            setting: Setting { name, is_first: position == 0, is_alone, has_y },
        };
        let (usage, warning) = reader.read(instruction, survey)?;
        Ok((Input { name: column.name, usage }, warning))
    };
    let results: Vec<Result<_>> =
        columns.into_par_iter().zip(instructions).zip(surveys.0).enumerate().map(read).collect();
    let (columns, notes): (Vec<PlannedColumn>, Vec<Option<Warning>>) =
        results.into_iter().collect::<Result<_>>()?;
    warnings.extend(notes.into_iter().flatten());
    Ok(columns)
}

struct Reader<'a> {
    source: Source<'a>,
    rows: &'a [u32],
    /// The mark that the table's columns agree on.
    decimal: Option<Decimal>,
    setting: Setting,
}

impl Reader<'_> {
    fn read(
        &self,
        instruction: Instruction,
        survey: Option<Result<NumberSurvey>>,
    ) -> Result<(PlannedUsage, Option<Warning>)> {
        let (source, name) = (self.source, quoted(self.source.name));
        let left_out = |kind, reason: &str| Usage::LeftOut(LeftOut { kind, reason: reason.into() });
        let has_words = !matches!(survey, Some(Ok(_)));
        let _held = source.reserve(if has_words {
            source.cells.len() * Cells::DISTINCT_BYTES
        } else {
            0
        })?;
        let mut distinct = None;
        let verdict: Verdict = match (instruction, &survey) {
            (Instruction::LeaveOut(kind, reason), _) => return Ok((left_out(kind, reason), None)),
            (Instruction::ReadAs(kind), _) => kind.into(),
            (_, Some(Ok(survey))) => kinds::of_numbers(source, survey, &self.setting),
            _ => {
                let distinct = distinct.insert(source.cells.distinct());
                Census::of(source, distinct).verdict(source, distinct, &self.setting)
            }
        };
        let distinct = || distinct.unwrap_or_else(|| source.cells.distinct());
        if let Some((kind, reason)) = verdict
            .objection
            .filter(|&(kind, _)| instruction == Instruction::None || kind == verdict.kind)
        {
            let advice = if kind == verdict.kind {
                ""
            } else {
                "; to use it, name it in `features`, `numeric`, `categorical` or `text`"
            };
            let warning = Warning::new(
                WarningCode::ColumnLeftOut,
                format!("column {name} was left out: {reason}{advice}"),
            );
            return Ok((left_out(kind, reason), Some(warning)));
        }
        let column: Box<dyn TrainingColumn> = match verdict.kind {
            ColumnKind::Number => {
                let survey = survey
                    .unwrap_or_else(|| NumberSurvey::of(source))
                    .map_err(suggest_other_kinds)?;
                let (spelling, values) = survey.settle(source, self.decimal)?;
                Box::new(NumberColumn { values, spelling })
            }
            ColumnKind::Text => Box::new(TextColumn::read(source, distinct())?),
            ColumnKind::Date => {
                let (spelling, moments) =
                    DateSpelling::settle(source).map_err(suggest_other_kinds)?;
                Box::new(DateColumn { moments, spelling })
            }
            ColumnKind::Vector => {
                Box::new(VectorColumn::read(source, kinds::vector_len(source).unwrap_or(1))?)
            }
            _ => Box::new(CategoryColumn::read(source, distinct(), self.rows)?),
        };
        let doubt = verdict.doubt.map(|doubt| {
            let message = format!("column {name} was taken for codes, each a category: {doubt}; if they are amounts, name it in `numeric`");
            Warning::new(WarningCode::AssumedKind, message)
        });
        Ok((Usage::Used(column), doubt))
    }
}

fn suggest_other_kinds(mut error: Error) -> Error {
    error.details.error.push_str(", or name the column in `categorical` or `ignore`");
    error
}

/// Refuses two used columns, or one and the target, under one name.
pub fn check_names(columns: &[PlannedColumn], target: Option<&str>) -> Result<()> {
    let mut names: foldhash::HashSet<&str> = target.into_iter().collect();
    match columns.iter().find(|column| column.used().is_some() && !names.insert(&column.name)) {
        Some(Input { name, .. }) => {
            let message = format!("two columns are called {}; rename one", quoted(name));
            Err(Error::unusable("duplicate_column", message).column(name))
        }
        None => Ok(()),
    }
}
