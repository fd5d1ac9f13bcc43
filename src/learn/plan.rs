//! A recipe checked against its table. Whatever can be refused is refused here, before any work.

use serde_json::{Map, Value};

use super::columns::{self, Wish};
use super::grid::{self, Point};
use super::recipe::{ClassWeight, SampleWeight, weight};
use super::targets::Targets;
use super::{Recipe, advice};
use crate::error::{Error, Result, listed, quoted};
use crate::input::{Bounds, Cell, Data, Indexing, Table};
use crate::model::{
    Field, Label, MachineType, Metric, Scale, Schema, Signature, TargetColumn, Warning,
};

const DEFAULT_FOLDS: usize = 5;
/// What the plan's and a fold's own vectors take for each row.
const BYTES_PER_ROW: usize = 96;

pub struct Plan {
    pub recipe: Recipe,
    /// Without its target.
    pub table: Table,
    pub machine_type: MachineType,
    pub targets: Targets,
    /// The rows that have a target and a weight, in order.
    pub rows: Vec<u32>,
    pub skipped_rows: usize,
    /// One for each row of the table, with its class's weight in it.
    pub weights: Vec<f64>,
    pub schema: Schema,
    /// The candidates that were asked for; `search=auto` starts from them.
    pub points: Vec<Point>,
    pub folds: Option<usize>,
    pub metric: Metric,
    pub probability: bool,
    pub scale_target: bool,
    pub warnings: Vec<Warning>,
}

impl Plan {
    pub fn new(mut table: Table, recipe: Recipe, bounds: Bounds<'_>) -> Result<Self> {
        bounds
            .check_features(table.width().saturating_sub(usize::from(recipe.target.is_some())))?;
        table.held.grow(table.len() * BYTES_PER_ROW + table.width() * 80)?;
        let sparse = table.is_sparse();
        let names_columns = ["features", "ignore", "categorical", "missing"]
            .iter()
            .any(|name| recipe.given.has(name));
        if names_columns || matches!(recipe.sample_weight, Some(SampleWeight::Column(_))) {
            table.split_into_columns(table.width())?;
        }
        table.check_finite("to fill such cells with their column's median, give `missing=nan`")?;
        let mut wishes = columns::wishes(&table, &recipe)?;
        let mut weights = sample_weights(&table, &recipe, &mut wishes)?;
        let (column, position) = table.take_target(recipe.target.as_deref())?.unzip();
        let position = position.flatten();
        if let Some(position) = position.filter(|&position| position < wishes.len()) {
            wishes.remove(position);
        }

        let mut warnings = Vec::new();
        let (mut targets, machine_type) =
            Targets::read(&table, column.as_ref(), recipe.machine_type, bounds, &mut warnings)?;
        let mut rows: Vec<u32> = (0..table.len() as u32).filter(|&row| targets.has(row)).collect();
        let skipped_rows = table.len() - rows.len();
        if let Some(first) = (0..table.len() as u32).find(|&row| !targets.has(row)) {
            let message = format!(
                "{skipped_rows} rows have no target and were skipped, the first being {}; if a marker like NA is a label here, give `missing=blank`",
                table.place(first as usize)
            );
            warnings.push(Warning::new("skipped_rows", message));
        }
        weigh_classes(&targets, &recipe, &rows, &mut weights)?;
        rows.retain(|&row| weights[row as usize] > 0.0);
        for class in targets.keep_classes_of(&rows) {
            warnings.push(Warning::new(
                "class_dropped",
                format!("class {} has no weight and was left out", quoted(&class.to_string())),
            ));
        }
        check_enough_rows(&rows, &targets)?;

        let target = column
            .as_ref()
            .zip(position)
            .map(|(column, position)| TargetColumn { name: column.name.clone(), position });
        let fields = if recipe.is_precomputed() {
            Vec::new()
        } else {
            columns::assign_roles(&table, target.as_ref(), &wishes, &rows, &mut warnings)?
        };
        let schema = Schema {
            width: if fields.is_empty() {
                table.width()
            } else {
                fields.iter().map(Field::width).sum()
            },
            named: table.is_named() && !fields.is_empty(),
            fields,
            sparse,
            target,
            indexing: match table.from_zero {
                _ if recipe.is_precomputed() => Indexing::AfterSerial,
                true => Indexing::FromZero,
                false => Indexing::FromOne,
            },
            spelling: table.spelling.clone(),
        };
        check_features(&schema, bounds)?;
        let points = grid::points(&recipe, machine_type, bounds)?;
        let mut plan = Self {
            folds: recipe.cv.or((points.len() > 1 || recipe.auto_search).then_some(DEFAULT_FOLDS)),
            metric: metric(&recipe, machine_type, &targets)?,
            probability: recipe.probability && machine_type.classifies(),
            scale_target: recipe.scale_target.unwrap_or(recipe.scale != Some(Scale::None)),
            recipe,
            table,
            machine_type,
            targets,
            rows,
            skipped_rows,
            weights,
            schema,
            points,
            warnings,
        };
        plan.check_folds()?;
        plan.check_nu()?;
        plan.check_kernel_matrix()?;
        let advice = advice::before_training(&plan, column.as_ref())?;
        plan.warnings.extend(advice);
        Ok(plan)
    }

    pub fn is_precomputed(&self) -> bool {
        self.recipe.is_precomputed()
    }

    pub fn signature(&self) -> Signature {
        Signature::new(
            &self.schema,
            self.machine_type,
            self.targets.classes().unwrap_or_default(),
            self.probability,
        )
    }

    /// Each class's total weight among `rows`.
    pub fn class_totals(&self, rows: &[u32]) -> Vec<f64> {
        class_totals(&self.targets, rows, &self.weights)
    }

    /// The options that shaped the model and need no resolving.
    pub fn echoed_options(&self) -> Map<String, Value> {
        let (recipe, given) = (&self.recipe, &self.recipe.given);
        let searched = self.points.len() > 1 || recipe.auto_search;
        let lists = ["features", "ignore", "categorical", "missing"]
            .map(|name| (name, given.items(name).ok().flatten().map(Value::from)));
        let texts = ["target", "delimiter", "decimal", "header", "charset"]
            .map(|name| (name, given.get(name).cloned()));
        let others = [
            (
                "class_weight",
                given.get("class_weight").filter(|_| self.machine_type.classifies()).cloned(),
            ),
            (
                "sample_weight",
                given
                    .get("sample_weight")
                    .filter(|_| matches!(recipe.sample_weight, Some(SampleWeight::Column(_))))
                    .cloned(),
            ),
            ("probability", self.probability.then_some(true.into())),
            ("cv", self.folds.map(Value::from)),
            ("metric", searched.then(|| serde_json::json!(self.metric))),
            ("seed", (self.probability || self.folds.is_some()).then_some(recipe.seed.into())),
        ];
        others
            .into_iter()
            .chain(texts)
            .chain(lists)
            .filter_map(|(name, value)| Some((name.into(), value?)))
            .collect()
    }

    fn check_folds(&self) -> Result<()> {
        match self.folds {
            Some(_) if self.machine_type == MachineType::OneClass => Err(Error::option(
                "cv",
                "and searches need labels to score with, which `one_class` has not; give single values, and score the model with /evaluate",
            )),
            Some(folds) if folds > self.rows.len() => Err(Error::option(
                "cv",
                format!("asks for {folds} folds, which is more than the {} rows", self.rows.len()),
            )),
            _ => Ok(()),
        }
    }

    fn check_nu(&mut self) -> Result<()> {
        if self.machine_type == MachineType::NuSvc {
            let largest = svm::largest_feasible_nu(&self.class_totals(&self.rows));
            if self.recipe.auto_search && self.recipe.nu.is_none() {
                self.points.iter_mut().for_each(|point| point.nu *= largest);
            }
            if self.points.iter().any(|point| point.nu > largest * (1.0 + 1e-12)) {
                return Err(svm::Error::InfeasibleNu { largest }.into());
            }
        }
        Ok(())
    }

    fn check_kernel_matrix(&self) -> Result<()> {
        let (len, width) = (self.table.len(), self.table.width());
        if !self.is_precomputed() {
            return Ok(());
        }
        let invalid = |message: String| Error::unusable("invalid_kernel", message).field("x");
        if len != width {
            return Err(invalid(format!(
                "a precomputed kernel must be square, with a column for each row; this one is {len} × {width}"
            )));
        }
        if self.recipe.scale.is_some_and(|scale| scale != Scale::None) {
            return Err(Error::option("scale", "cannot be applied to a precomputed kernel"));
        }
        let Data::Matrix(matrix) = &self.table.data else {
            return self.schema.bind(&self.table).map(drop);
        };
        let value = |row: usize, column: usize| matrix.row(row).get(column);
        let scale = (0..len).fold(0.0, |scale, at| value(at, at).abs().max(scale));
        let lopsided = |row: usize| {
            let mut found = None;
            matrix.row(row).for_each(|column, own| {
                found = found.or(((own - value(column, row)).abs() > 1e-4 * scale.max(own.abs()))
                    .then_some((row, column)));
            });
            found
        };
        match (0..len).find_map(lopsided) {
            Some((row, column)) => {
                let message = format!(
                    "a precomputed kernel must be symmetric, but row {0}, column {1} differs from row {1}, column {0}",
                    row + 1,
                    column + 1
                );
                Err(invalid(message).at(self.table.place(row)).column(column + 1))
            }
            None => Ok(()),
        }
    }
}

fn sample_weights(table: &Table, recipe: &Recipe, wishes: &mut [Wish]) -> Result<Vec<f64>> {
    let weights = match &recipe.sample_weight {
        None => return Ok(vec![1.0; table.len()]),
        Some(SampleWeight::List(weights)) if weights.len() == table.len() => weights.clone(),
        Some(SampleWeight::List(weights)) => {
            return Err(Error::option(
                "sample_weight",
                format!("has {} weights for {} rows", weights.len(), table.len()),
            ));
        }
        Some(SampleWeight::Column(reference)) => {
            let at = table.find("sample_weight", reference)?;
            wishes[at] = Wish::Weight;
            table.numbers(reference, &table.columns()[at].values)?.into_owned()
        }
    };
    let Some(row) = weights.iter().position(|&value| weight(value).is_none()) else {
        return Ok(weights);
    };
    let place = table.place(row);
    Err(Error::option(
        "sample_weight",
        format!("for {place} is {}; a weight is a number that is not negative", weights[row]),
    )
    .at(place))
}

fn class_totals(targets: &Targets, rows: &[u32], weights: &[f64]) -> Vec<f64> {
    let mut totals = vec![0.0; targets.classes().map_or(1, <[_]>::len)];
    rows.iter().for_each(|&row| totals[targets.class(row) as usize] += weights[row as usize]);
    totals
}

fn weigh_classes(
    targets: &Targets,
    recipe: &Recipe,
    rows: &[u32],
    weights: &mut [f64],
) -> Result<()> {
    let (Some(classes), Some(class_weight)) = (targets.classes(), &recipe.class_weight) else {
        return Ok(());
    };
    let mut factors = vec![1.0; classes.len()];
    match class_weight {
        ClassWeight::Balanced => {
            let totals = class_totals(targets, rows, weights);
            let mean = totals.iter().sum::<f64>()
                / totals.iter().filter(|&&total| total > 0.0).count() as f64;
            factors =
                totals.iter().map(|&total| if total > 0.0 { mean / total } else { 0.0 }).collect();
        }
        ClassWeight::ByLabel(given) => {
            for (label, weight) in given {
                let known = || listed(classes.iter().map(|class| quoted(&class.to_string())));
                let unknown = || {
                    Error::option(
                        "class_weight",
                        format!(
                            "names the unknown class {}; the classes are {}",
                            quoted(label),
                            known()
                        ),
                    )
                };
                factors[Label::find(classes, &Cell::Text(label.as_str().into()))
                    .ok_or_else(unknown)?] = *weight;
            }
        }
    }
    rows.iter().for_each(|&row| weights[row as usize] *= factors[targets.class(row) as usize]);
    Ok(())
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

fn check_features(schema: &Schema, bounds: Bounds<'_>) -> Result<()> {
    if schema.width == 0 {
        let reasons =
            schema.column_reports().into_iter().flatten().filter_map(|column| {
                Some(format!("{} ({})", quoted(&column.name), column.reason?))
            });
        let advice = match schema.fields.len() {
            0 => "in a CSV, check the `delimiter`".into(),
            _ => format!("left out were {}. Name those to use in `features`", listed(reasons)),
        };
        return Err(Error::unusable("no_features", format!("the rows have no features; {advice}"))
            .field("x"));
    }
    bounds.check_features(schema.width)
}

fn metric(recipe: &Recipe, machine_type: MachineType, targets: &Targets) -> Result<Metric> {
    match recipe.metric {
        None if machine_type.regresses() => Ok(Metric::R2),
        None if matches!(recipe.class_weight, Some(ClassWeight::Balanced)) => {
            Ok(Metric::BalancedAccuracy)
        }
        None => Ok(Metric::Accuracy),
        Some(metric) if metric.is_for_regression() != machine_type.regresses() => {
            let fitting = if machine_type.regresses() {
                "rmse, mae or r2"
            } else {
                "accuracy, balanced_accuracy, f1, auc or log_loss"
            };
            Err(Error::option(
                "metric",
                format!("does not suit `{}`; use {fitting}", machine_type.name()),
            ))
        }
        Some(Metric::Auc) if targets.classes().is_some_and(|classes| classes.len() > 2) => {
            Err(Error::option("metric", "can be `auc` only for two classes"))
        }
        Some(Metric::LogLoss) if !recipe.probability => {
            Err(Error::option("metric", "can be `log_loss` only with `probability=true`"))
        }
        Some(metric) => Ok(metric),
    }
}
