//! The training data as a recipe reads it: its rows, their targets and weights, and its columns.

use rayon::prelude::*;

use super::arrangement::{Arrangement, Arranging};
use super::column_weights::{self, ColumnWeights};
use super::columns::{self, PlannedColumn, Surveys};
use super::recipe::SampleWeight;
use super::targets::{TargetReader, Targets, read_verdicts};
use super::weights::{check_weights, class_totals, class_weights, sample_weights};
use super::{Recipe, precomputed};
use crate::error::{Error, Result, listed, quoted};
use crate::input::{Bounds, Data, Indexing, Table, loose_name};
use crate::model::encoding::{Fitting, TrainingColumn};
use crate::model::signature::{Answers, CellType, Meaning};
use crate::model::{
    Binding, ColumnKind, Input, Inputs, MachineType, Scale, Schema, Signature, TargetColumn, Usage,
    Warning, WarningCode, skip_totals,
};

/// What the vectors of the data set and of a fold take for each row.
const BYTES_PER_ROW: usize = 96;
const BYTES_PER_COLUMN: usize = 80;

pub struct Dataset {
    /// A matrix, or else only what is known about the rows, since `columns` has their values.
    pub table: Table,
    /// Every column but the target. A matrix has none.
    pub columns: Vec<PlannedColumn>,
    pub target: Option<TargetColumn>,
    pub targets: Targets,
    /// For one-class, the labels that it may be judged by, or why there are none.
    pub verdicts: Option<Result<Targets>>,
    pub arrangement: Arrangement,
    /// As they were given.
    pub column_weights: ColumnWeights,
    pub machine_type: MachineType,
    /// The rows that have a target and a weight, in order.
    pub rows: Vec<u32>,
    pub skipped_rows: usize,
    /// One for each row of the table, with its class's weight in it.
    pub weights: Vec<f64>,
    /// One for each class, or none.
    pub class_weights: Vec<f64>,
    pub warnings: Vec<Warning>,
    sparse: bool,
    indexing: Indexing,
}

impl Dataset {
    /// Unless it `needs_target`, a table without one is read as for one-class.
    pub fn read(
        mut table: Table,
        recipe: &Recipe,
        needs_target: bool,
        bounds: Bounds<'_>,
    ) -> Result<Self> {
        bounds
            .check_features(table.width().saturating_sub(usize::from(recipe.target.is_some())))?;
        table.held.grow(table.len() * BYTES_PER_ROW + table.width() * BYTES_PER_COLUMN)?;
        let sparse = table.is_sparse();
        if recipe.names_columns() || matches!(recipe.sample_weight, Some(SampleWeight::Column(_))) {
            table.split_into_columns(table.width())?;
        }
        table.check_finite("to fill such cells with their column's median, give `missing=nan`")?;
        let totals = if recipe.is_precomputed() { 0..0 } else { table.totals() };
        let mut instructions = columns::instructions(&table, recipe)?;
        let mut weights = sample_weights(&table, recipe, &mut instructions)?;
        let arranging = Arranging::find(&table, recipe, &mut instructions)?;
        let given_weights = column_weights::find(&table, recipe)?;
        let (mut column, position) = table.take_target(recipe.target.as_deref())?.unzip();
        let position = position.flatten();
        if let Some(position) = position.filter(|&position| position < instructions.len()) {
            instructions.remove(position);
        }
        let mut warnings = Vec::from_iter(skip_totals(&mut table, totals.clone(), column.as_mut()));
        if table.lone_keys > 0 {
            let message =
                format!("{} keys are each in only one record, and were left out", table.lone_keys);
            warnings.push(Warning::new(WarningCode::ColumnLeftOut, message));
        }
        if recipe.is_precomputed() {
            precomputed::check(&mut table)?;
        }

        // A row without a target says nothing about its columns either.
        let reader = TargetReader::new(&table, column.as_ref(), recipe.machine_type, needs_target)?;
        let lacks_target =
            |&row: &u32| reader.is_missing(row as usize) && !totals.contains(&(row as usize));
        let skipped: Vec<u32> = (0..table.len() as u32).filter(lacks_target).collect();
        if let Some(&first) = skipped.first() {
            let message = format!(
                "{} rows have no target and were skipped, the first being {}; if a marker like NA is a label here, give `missing=blank`",
                skipped.len(),
                table.place(first as usize)
            );
            warnings.push(Warning::new(WarningCode::SkippedRows, message));
        }
        let mut rows: Vec<u32> = (0..table.len() as u32)
            .filter(|&row| !reader.is_missing(row as usize) && !totals.contains(&(row as usize)))
            .collect();
        check_weights(&table, &weights, &rows)?;
        rows.retain(|&row| weights[row as usize] > 0.0);
        table.blank(&others(&rows, table.len()));
        table.held.grow(table.len() * table.columns().len() * 8)?;
        let surveys = Surveys::of(&table, &instructions);
        let decimal = surveys.decimal(reader.survey());
        let (mut targets, machine_type, spelling) =
            reader.read(&table, column.as_ref(), decimal, bounds, &mut warnings)?;

        let mut class_weights = class_weights(&targets, recipe, &rows, &weights)?;
        if !class_weights.is_empty() {
            rows.iter().for_each(|&row| {
                weights[row as usize] *= class_weights[targets.class(row) as usize]
            });
            rows.retain(|&row| weights[row as usize] > 0.0);
            let mut totals = class_totals(&targets, &rows, &weights).into_iter();
            class_weights.retain(|_| totals.next().is_some_and(|total| total > 0.0));
        }
        for class in targets.keep_classes_of(&rows) {
            let message =
                format!("class {} has no weight and was left out", quoted(&class.to_string()));
            warnings.push(Warning::new(WarningCode::ClassDropped, message));
        }
        check_enough_rows(&rows, &targets)?;

        let arrangement = arranging.read(&table, &rows)?;
        let labels = column.as_ref().filter(|_| machine_type == MachineType::OneClass);
        let verdicts =
            labels.map(|column| read_verdicts(&table, column, recipe.positive.as_deref()));
        let target = column.zip(position).map(|(column, position)| TargetColumn {
            name: column.name,
            position,
            spelling,
        });
        let cell_bytes: usize = table.columns().iter().map(|column| column.cells.bytes()).sum();
        let columns =
            columns::read(&mut table, &instructions, (surveys, decimal), &rows, &mut warnings)?;
        table.held.shrink_to(table.held.bytes().saturating_sub(cell_bytes));
        columns::check_names(&columns, target.as_ref().map(|target| target.name.as_str()))?;
        let column_weights = among_used(given_weights, &columns, &mut warnings);
        let indexing = match table.from_zero {
            _ if recipe.is_precomputed() => Indexing::AfterSerial,
            true => Indexing::FromZero,
            false => Indexing::FromOne,
        };
        let skipped_rows = skipped.len() + totals.len();
        Ok(Self {
            table,
            columns,
            target,
            targets,
            verdicts,
            arrangement,
            column_weights,
            machine_type,
            rows,
            skipped_rows,
            weights,
            class_weights,
            warnings,
            sparse,
            indexing,
        })
    }

    pub fn used(&self) -> impl Iterator<Item = (&str, &dyn TrainingColumn)> {
        self.columns.iter().filter_map(|column| Some((column.name.as_str(), &**column.used()?)))
    }

    /// What answers are judged against.
    pub fn truth(&self) -> &Targets {
        self.verdicts.iter().flatten().next().unwrap_or(&self.targets)
    }

    pub fn count_used(&self) -> usize {
        self.table.width() + self.used().count()
    }

    fn is_matrix(&self) -> bool {
        matches!(self.table.data, Data::Matrix(_))
    }

    pub fn has_only_text(&self) -> bool {
        !self.is_matrix() && self.used().all(|(_, column)| column.kind() == ColumnKind::Text)
    }

    /// Each class's total weight among `rows`.
    pub fn class_totals(&self, rows: &[u32]) -> Vec<f64> {
        class_totals(&self.targets, rows, &self.weights)
    }

    pub fn check_features(&self, bounds: Bounds<'_>) -> Result<()> {
        let features = self.table.width()
            + self.used().map(|(_, column)| column.most_features()).sum::<usize>();
        if features > 0 {
            return bounds.check_features(features);
        }
        let reasons = self.columns.iter().filter_map(|column| match &column.usage {
            Usage::LeftOut(left_out) => {
                Some(format!("{} ({})", quoted(&column.name), left_out.reason))
            }
            Usage::Used(_) => None,
        });
        let advice = match self.columns.len() {
            0 => "in a CSV, check the `delimiter`".into(),
            _ => format!("left out were {}. Name those to use in `features`", listed(reasons)),
        };
        Err(Error::unusable("no_features", format!("the rows have no features; {advice}"))
            .field("x"))
    }

    /// Fits each column on `members`, which gives a schema and the features of every row.
    pub fn encode(
        &self,
        members: &[u32],
        scale: Scale,
        extrapolates: bool,
    ) -> Result<(Schema, Binding<'_>)> {
        let fitting = Fitting { scale, extrapolates, is_alone: self.used().count() == 1 };
        let fit = |at: usize| {
            let column = &self.columns[at];
            let (usage, block) = match &column.usage {
                Usage::Used(values) => values
                    .fit(members, fitting)
                    .map(|(encoding, block)| (Usage::Used(encoding), Some(block)))?,
                Usage::LeftOut(left_out) => (Usage::LeftOut(left_out.clone()), None),
            };
            Ok((Input { name: column.name.clone(), usage }, block))
        };
        let (columns, blocks): (Vec<Input>, Vec<_>) =
            (0..self.columns.len()).into_par_iter().map(fit).collect::<Result<_>>()?;
        let inputs = match self.table.data {
            Data::Matrix(_) => Inputs::Matrix { width: self.table.width() },
            Data::Columns { named, .. } => Inputs::Table { columns, named },
        };
        let schema = Schema {
            inputs,
            sparse: self.sparse,
            target: self.target.clone(),
            indexing: self.indexing,
            missing: self.table.spelling.missing.clone(),
        };
        let binding = Binding::new(&schema, &self.table, blocks.into_iter().flatten().collect());
        Ok((schema, binding))
    }

    /// That of any model of this data.
    pub fn signature(&self, probabilities: bool) -> Signature {
        let is_named = self.table.is_named();
        let meaning = Meaning {
            cells: self
                .used()
                .map(|(_, column)| CellType::new(column.kind(), column.cell_len()))
                .collect(),
            answers: Answers::new(self.machine_type, self.targets.classes()),
            target: self
                .target
                .as_ref()
                .filter(|_| is_named)
                .map(|target| loose_name(&target.name)),
        };
        Signature {
            names: is_named.then(|| self.used().map(|(name, _)| loose_name(name)).collect()),
            inputs: self.count_used(),
            sparse: self.sparse,
            probabilities,
            meaning: Some(meaning),
        }
    }
}

/// Renumbers weights from all the `columns`, of which a matrix has none, to the used ones.
fn among_used(
    given: Vec<(usize, f64)>,
    columns: &[PlannedColumn],
    warnings: &mut Vec<Warning>,
) -> ColumnWeights {
    let left_out: Vec<usize> =
        (0..columns.len()).filter(|&at| columns[at].used().is_none()).collect();
    let (unused, used): (Vec<_>, Vec<_>) =
        given.into_iter().partition(|(at, _)| left_out.binary_search(at).is_ok());
    if !unused.is_empty() {
        let names = listed(unused.iter().map(|&(at, _)| quoted(&columns[at].name)));
        warnings.push(Warning::new(
            WarningCode::UnusedOption,
            format!("`column_weights` names columns that were left out: {names}"),
        ));
    }
    ColumnWeights(
        used.into_iter()
            .map(|(at, weight)| (at - left_out.partition_point(|&other| other < at), weight))
            .collect(),
    )
}

/// The rows below `len` that are not among `rows`, which ascend.
fn others(rows: &[u32], len: usize) -> Vec<u32> {
    let mut rows = rows.iter().peekable();
    (0..len as u32).filter(|row| rows.next_if_eq(&row).is_none()).collect()
}

fn check_enough_rows(rows: &[u32], targets: &Targets) -> Result<()> {
    match targets.classes() {
        _ if rows.is_empty() => {
            Err(Error::unusable("no_rows", "no row has both a target and a weight above 0")
                .field("y"))
        }
        Some([only]) => {
            let message = format!(
                "every row has the one class {}; a classifier needs two, and `type=one_class` finds outliers with one",
                quoted(&only.to_string())
            );
            Err(Error::unusable("one_class", message).field("y"))
        }
        _ => Ok(()),
    }
}
