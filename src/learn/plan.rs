//! A recipe checked against its table. Whatever can be refused is refused here, before any work.

use serde_json::{Map, Value};

use super::dataset::Dataset;
use super::grid::{Point, Space};
use super::recipe::{ClassWeight, SampleWeight};
use super::targets::class_finder;
use super::threshold::ThresholdRule;
use super::{Recipe, advice};
use crate::error::{Error, Result};
use crate::input::{Bounds, Table};
use crate::model::{MachineType, Metric, Scale, Signature, TargetTransform};
use crate::progress::Phase;

const DEFAULT_FOLDS: usize = 5;
const DEFAULT_CONTAMINATION: f64 = 0.05;

pub struct Plan {
    pub recipe: Recipe,
    pub data: Dataset,
    pub space: Space,
    /// The candidates that were asked for; `search=auto` starts from them.
    pub points: Vec<Point>,
    pub folds: Option<usize>,
    pub metric: Metric,
    pub probability: bool,
    pub scale_target: bool,
    /// Of two classes, the one that matters.
    pub positive: u32,
    pub threshold: Option<ThresholdRule>,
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
        let probability = recipe.probability && machine_type.classifies();
        let classes = if machine_type == MachineType::OneClass {
            2
        } else {
            data.targets.classes().map_or(0, <[_]>::len)
        };
        let threshold = ThresholdRule::of(&recipe, classes, probability)?;
        let metric = metric(&recipe, machine_type, classes, threshold)?;
        let chooses_threshold = threshold.is_some_and(ThresholdRule::chooses);
        let space = Space::new(
            &recipe,
            &data,
            chooses_threshold || metric.judges_order() && threshold.is_none(),
        );
        let points = space.points(&recipe, machine_type, bounds)?;
        let positive = match (&recipe.positive, data.targets.classes()) {
            (Some(label), Some(classes)) => class_finder("positive", classes)(label)?,
            _ => u32::from(machine_type != MachineType::OneClass),
        };
        let contamination =
            recipe.contamination.or(recipe.nu.is_none().then_some(DEFAULT_CONTAMINATION));
        let needs_folds = points.len() > 1 || recipe.asks_for_folds() || chooses_threshold;
        let mut plan = Self {
            folds: recipe.cv.or(needs_folds.then_some(DEFAULT_FOLDS)),
            scale_target: recipe.scale_target.unwrap_or(recipe.scale != Some(Scale::None)),
            contamination: contamination.filter(|_| machine_type == MachineType::OneClass),
            metric,
            probability,
            positive,
            threshold,
            recipe,
            data,
            space,
            points,
        };
        plan.check_folds()?;
        plan.check_min_score()?;
        plan.check_classes_recur()?;
        plan.check_nu()?;
        plan.check_log_target()?;
        plan.check_precomputed()?;
        let advice = advice::before_training(&plan);
        plan.data.warnings.extend(advice);
        Ok(plan)
    }

    pub fn searches(&self) -> bool {
        self.points.len() > 1 || self.recipe.auto_search
    }

    pub fn chooses_threshold(&self) -> bool {
        self.threshold.is_some_and(ThresholdRule::chooses)
    }

    pub fn first_phase(&self) -> Phase {
        match self.folds {
            Some(_) if self.searches() => Phase::Searching,
            Some(_) => Phase::Validating,
            None => Phase::Training,
        }
    }

    pub fn signature(&self) -> Signature {
        self.data.signature(self.probability)
    }

    /// The options that shaped the model and need no resolving.
    pub fn echoed_options(&self) -> Map<String, Value> {
        let (recipe, given) = (&self.recipe, &self.recipe.given);
        // Sent again, a metric that was only implied must not begin to choose a threshold.
        let names_metric = recipe.metric.is_some() && self.folds.is_some()
            || self.searches() && self.metric != Metric::BalancedAccuracy;
        let lists = Recipe::COLUMN_OPTIONS
            .map(|name| (name, given.items(name).ok().flatten().map(Value::from)));
        let texts = [
            "target",
            "group",
            "order_by",
            "delimiter",
            "decimal",
            "date_order",
            "sheet",
            "header",
            "charset",
        ]
        .map(|name| (name, given.get(name).cloned()));
        let others = [
            (
                "class_weight",
                given.get("class_weight").filter(|_| !self.data.class_weights.is_empty()).cloned(),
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
            ("metric", names_metric.then(|| serde_json::json!(self.metric))),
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
        let (data, Some(folds)) = (&self.data, self.folds) else { return Ok(()) };
        match &data.verdicts {
            None if data.machine_type == MachineType::OneClass => Err(Error::option(
                "cv",
                "and searches need labels to judge a `one_class` model by; send `y`, or name their column in `target`",
            )),
            Some(Err(error)) => Err(error.clone()),
            _ => data.arrangement.check(&data.rows, data.truth(), &self.recipe, folds),
        }
    }

    fn check_min_score(&self) -> Result<()> {
        match self.recipe.min_score {
            Some(score) if self.metric.loss(score) < 0.0 => Err(Error::option(
                "min_score",
                format!("is in `{}`, which cannot be as good as {score}", self.metric),
            )),
            _ => Ok(()),
        }
    }

    /// No fold can both learn from a class and be judged on it if the class is one row or group.
    fn check_classes_recur(&self) -> Result<()> {
        let (data, Some(classes)) =
            (&self.data, self.data.targets.classes().filter(|_| self.chooses_threshold()))
        else {
            return Ok(());
        };
        for (class, label) in (0..).zip(classes) {
            let rows: Vec<u32> =
                data.rows.iter().copied().filter(|&row| data.targets.class(row) == class).collect();
            if data.arrangement.count_groups(&rows) < 2 {
                let one = if rows.len() == 1 { "row" } else { "group" };
                let message = format!(
                    "no threshold can be chosen, since class {} is in only one {one}",
                    label.shown()
                );
                return Err(Error::unusable("unreachable", message).field("threshold"));
            }
        }
        Ok(())
    }

    fn check_precomputed(&self) -> Result<()> {
        let changes = [
            ("scale", self.recipe.scale.is_some_and(|scale| scale != Scale::None)),
            ("column_weights", !self.data.column_weights.0.is_empty()),
        ];
        match changes.into_iter().find(|&(_, is_asked)| is_asked && self.recipe.is_precomputed()) {
            Some((option, _)) => {
                Err(Error::option(option, "cannot be applied to a precomputed kernel"))
            }
            None => Ok(()),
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
        let mut rows = self
            .data
            .rows
            .iter()
            .filter(|_| self.recipe.target_transform == Some(TargetTransform::Log));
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

fn metric(
    recipe: &Recipe,
    machine_type: MachineType,
    classes: usize,
    threshold: Option<ThresholdRule>,
) -> Result<Metric> {
    match recipe.metric {
        None if machine_type.regresses() => Ok(Metric::R2),
        None if matches!(threshold, Some(ThresholdRule::AtLeast { .. })) => {
            Ok(Metric::AveragePrecision)
        }
        None if machine_type == MachineType::OneClass => Ok(Metric::Auc),
        None if matches!(recipe.class_weight, Some(ClassWeight::Balanced)) => {
            Ok(Metric::BalancedAccuracy)
        }
        None => Ok(Metric::Accuracy),
        Some(metric) if metric.is_for_regression() != machine_type.regresses() => {
            let fitting = if machine_type.regresses() {
                "rmse, mae or r2"
            } else {
                "accuracy, balanced_accuracy, f1, auc, average_precision or log_loss"
            };
            Err(Error::option(
                "metric",
                format!("does not suit `{}`; use {fitting}", machine_type.name()),
            ))
        }
        Some(metric) if metric.judges_order() && classes > 2 => {
            Err(Error::option("metric", format!("can be `{metric}` only for two classes")))
        }
        Some(Metric::LogLoss) if !(recipe.probability && machine_type.classifies()) => {
            Err(Error::option("metric", "can be `log_loss` only with `probability=true`"))
        }
        Some(metric) => Ok(metric),
    }
}
