//! A recipe checked against its table. Whatever can be refused is refused here, before any work.

use serde_json::{Map, Value};

use super::dataset::Dataset;
use super::grid::{self, Point};
use super::recipe::{ClassWeight, SampleWeight};
use super::targets::Targets;
use super::{Recipe, advice};
use crate::error::{Error, Result};
use crate::input::{Bounds, Table};
use crate::model::{KernelName, MachineType, Metric, Scale, Signature, TargetTransform};

const DEFAULT_FOLDS: usize = 5;
const DEFAULT_CONTAMINATION: f64 = 0.05;

pub struct Plan {
    pub recipe: Recipe,
    pub data: Dataset,
    pub kernels: Vec<KernelName>,
    /// The candidates that were asked for; `search=auto` starts from them.
    pub points: Vec<Point>,
    pub folds: Option<usize>,
    pub metric: Metric,
    pub probability: bool,
    pub scale_target: bool,
    pub target_transform: TargetTransform,
    /// For one-class, the share of training rows to flag, unless `nu` alone decides that.
    pub contamination: Option<f64>,
}

impl Plan {
    pub fn new(table: Table, recipe: Recipe, bounds: Bounds<'_>) -> Result<Self> {
        let data = Dataset::read(table, &recipe, true, bounds)?;
        data.check_features(bounds)?;
        Self::of(data, recipe, bounds)
    }

    /// For describing a table, which need have no target and no usable column.
    pub fn without_training(table: Table, recipe: Recipe, bounds: Bounds<'_>) -> Result<Self> {
        Self::of(Dataset::read(table, &recipe, false, bounds)?, recipe, bounds)
    }

    fn of(data: Dataset, recipe: Recipe, bounds: Bounds<'_>) -> Result<Self> {
        let machine_type = data.machine_type;
        // Text has so many features that a plane separates it, and a curved boundary needs tuning.
        let has_rbf_options = recipe.gamma.is_some() || machine_type == MachineType::OneClass;
        let usual_kernel = if data.has_only_text() && !has_rbf_options {
            KernelName::Linear
        } else {
            KernelName::Rbf
        };
        let kernels = recipe.kernels.clone().unwrap_or(vec![usual_kernel]);
        let points = grid::points(&recipe, &kernels, machine_type, bounds)?;
        let contamination =
            recipe.contamination.or(recipe.nu.is_none().then_some(DEFAULT_CONTAMINATION));
        let mut plan = Self {
            folds: recipe.cv.or((points.len() > 1 || recipe.auto_search).then_some(DEFAULT_FOLDS)),
            metric: metric(&recipe, machine_type, &data.targets)?,
            probability: recipe.probability && machine_type.classifies(),
            scale_target: recipe.scale_target.unwrap_or(recipe.scale != Some(Scale::None)),
            target_transform: recipe
                .target_transform
                .filter(|_| machine_type.regresses())
                .unwrap_or_default(),
            contamination: contamination.filter(|_| machine_type == MachineType::OneClass),
            recipe,
            data,
            kernels,
            points,
        };
        plan.check_folds()?;
        plan.check_nu()?;
        plan.check_log_target()?;
        if plan.recipe.is_precomputed()
            && plan.recipe.scale.is_some_and(|scale| scale != Scale::None)
        {
            return Err(Error::option("scale", "cannot be applied to a precomputed kernel"));
        }
        let advice = advice::before_training(&plan);
        plan.data.warnings.extend(advice);
        Ok(plan)
    }

    pub fn signature(&self) -> Signature {
        self.data.signature(self.probability)
    }

    /// The options that shaped the model and need no resolving.
    pub fn echoed_options(&self) -> Map<String, Value> {
        let (recipe, given) = (&self.recipe, &self.recipe.given);
        let searched = self.points.len() > 1 || recipe.auto_search;
        let lists = Recipe::COLUMN_OPTIONS
            .map(|name| (name, given.items(name).ok().flatten().map(Value::from)));
        let texts = ["target", "delimiter", "decimal", "date_order", "sheet", "header", "charset"]
            .map(|name| (name, given.get(name).cloned()));
        let others = [
            (
                "class_weight",
                given.get("class_weight").filter(|_| self.data.machine_type.classifies()).cloned(),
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
            Some(_) if self.data.machine_type == MachineType::OneClass => Err(Error::option(
                "cv",
                "and searches need labels to score with, which `one_class` has not; give single values, and score the model with /evaluate",
            )),
            Some(folds) if folds > self.data.rows.len() => Err(Error::option(
                "cv",
                format!(
                    "asks for {folds} folds, which is more than the {} rows",
                    self.data.rows.len()
                ),
            )),
            _ => Ok(()),
        }
    }

    fn check_nu(&mut self) -> Result<()> {
        if self.data.machine_type == MachineType::NuSvc {
            let largest = svm::largest_feasible_nu(&self.data.class_totals(&self.data.rows));
            if self.recipe.auto_search && self.recipe.nu.is_none() {
                self.points.iter_mut().for_each(|point| point.nu *= largest);
            }
            if self.points.iter().any(|point| point.nu > largest * (1.0 + 1e-12)) {
                return Err(svm::Error::InfeasibleNu { largest }.into());
            }
        }
        Ok(())
    }

    fn check_log_target(&self) -> Result<()> {
        let is_negative =
            |&&row: &&u32| self.data.targets.as_number(row).is_some_and(|target| target < 0.0);
        let mut rows =
            self.data.rows.iter().filter(|_| self.target_transform == TargetTransform::Log);
        let Some(place) = rows.find(is_negative).map(|&row| self.data.table.place(row as usize))
        else {
            return Ok(());
        };
        Err(Error::option(
            "target_transform",
            format!("cannot be `log`: the target of {place} is negative"),
        )
        .at(place))
    }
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
