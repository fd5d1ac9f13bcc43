//! Some of a plan's rows, with a pipeline fitted on them alone.

use std::borrow::Cow;
use std::sync::OnceLock;

use svm::{
    Control, Folds, Formulation, Predictor, Reservation, Rows, Summary, Threshold, Trainer,
    TrainingSet,
};

use super::arrangement::are_filled;
use super::column_weights::ColumnWeights;
use super::grid::Point;
use super::scaling::{Scaling, Spread};
use super::targets::Targets;
use super::{Plan, spread_out, weights};
use crate::error::{Error, Result};
use crate::model::{Binding, KernelName, LogTarget, Pipeline, Sample, Scale, Scaler};

pub struct Fold<'a> {
    plan: &'a Plan,
    /// Its rows in the table.
    members: &'a [u32],
    pub pipeline: Pipeline,
    pub binding: Binding<'a>,
    pub scale: Scale,
    /// As the kernel sees them.
    pub rows: Cow<'a, Rows>,
    pub labels: Labels,
    weights: Vec<f64>,
    /// The factors that `weights` hold for each of the plan's classes, or none.
    class_weights: Vec<f64>,
    gamma_scale: OnceLock<f64>,
    held: Reservation,
}

pub enum Labels {
    /// `present` has the plan's number for each class that the fold has.
    Classes {
        labels: Vec<u32>,
        present: Vec<u32>,
    },
    /// The solver sees (target − centre) / unit, or the same of its logarithm.
    Values {
        values: Vec<f64>,
        centre: f64,
        unit: f64,
    },
    None,
}

/// How far a fit is taken.
#[derive(Clone, Copy)]
pub struct Finish {
    pub tol: f64,
    pub probability: bool,
    pub threshold: Option<Threshold>,
}

pub struct Fitted {
    pub predictor: Predictor,
    pub summary: Summary,
    pub tube: Option<f64>,
}

impl<'a> Fold<'a> {
    /// `scale` is `None` for `auto`. A part of the rows is given the whole's, so that every fold
    /// validates the same method.
    pub fn new(
        plan: &'a Plan,
        members: &'a [u32],
        scale: Option<Scale>,
        (point, column_weights): (&Point, &ColumnWeights),
        control: &Control,
    ) -> Result<Self> {
        let extrapolates = point.kernel == KernelName::Linear;
        let (schema, binding) =
            plan.data.encode(members, scale.unwrap_or(Scale::Robust), extrapolates)?;
        let balance =
            point.balanced.then(|| weights::balanced(&plan.data.class_totals(&plan.data.rows)));
        let weight = |&row: &u32| {
            plan.data.weights[row as usize]
                * balance
                    .as_ref()
                    .map_or(1.0, |factors| factors[plan.data.targets.class(row) as usize])
        };
        let weights: Vec<f64> = members.iter().map(weight).collect();
        let targets = members.iter().filter_map(|&row| plan.data.targets.as_number(row));
        let log_target = point.log_target.then(|| LogTarget::fit(targets));
        let labels = Labels::of(plan, members, &weights, log_target)?;
        let mut pipeline = Pipeline { schema, scaler: None, log_target };
        let (mut rows, mut held) = pipeline.features(&binding, members, control)?;
        let (gamma_scale, mut resolved) = (OnceLock::new(), Scale::None);
        if plan.recipe.is_precomputed() {
            if members.len() < rows.width() {
                held.grow(members.len().pow(2) * 8)?;
                rows =
                    Cow::Owned(rows.select_columns(
                        &members.iter().map(|&row| row as usize).collect::<Vec<_>>(),
                    ));
            }
        } else if scale != Some(Scale::None) && rows.width() > 0 {
            let spread = Spread::of(&rows);
            let linear_targets = match &labels {
                Labels::Values { values, .. } if extrapolates => Some(&values[..]),
                _ => None,
            };
            let scaling = Scaling {
                schema: &pipeline.schema,
                asked: scale,
                linear_targets,
                memory: &control.memory,
            };
            (resolved, pipeline.scaler) = scaling.fit(&rows, &spread)?;
            if pipeline.scaler.is_none() && column_weights.0.is_empty() {
                gamma_scale.get_or_init(|| spread.gamma_scale());
            }
        }
        if !column_weights.0.is_empty() {
            let columns = pipeline.schema.column_map();
            let scaler =
                pipeline.scaler.take().unwrap_or_else(|| Scaler::bending(rows.width(), Vec::new()));
            pipeline.scaler = Some(scaler.weighted(
                column_weights.0.iter().map(|&(column, weight)| (columns.features(column), weight)),
            ));
        }
        if let Some(scaler) = pipeline.scaler.as_ref().filter(|_| rows.width() > 0) {
            if !matches!(rows, Cow::Owned(Rows::F64(_))) {
                held.grow(members.len() * scaler.row_bytes(binding.row_bytes()))?;
            }
            rows = Cow::Owned(scaler.apply(rows));
            held.shrink_to(rows.bytes());
        }
        Ok(Self {
            plan,
            members,
            pipeline,
            binding,
            scale: resolved,
            class_weights: balance.unwrap_or_else(|| plan.data.class_weights.clone()),
            rows,
            labels,
            weights,
            gamma_scale,
            held,
        })
    }

    pub fn gamma_scale(&self) -> f64 {
        *self.gamma_scale.get_or_init(|| Spread::of(&self.rows).gamma_scale())
    }

    /// The places of up to `count` of its rows.
    pub fn spread(&self, count: usize) -> Vec<u32> {
        spread_out(self.members.len(), count)
    }

    pub fn sample(&self) -> Sample {
        let places = self.spread(Sample::size_for(&self.rows));
        let numbers: Vec<u32> = places.iter().map(|&at| self.members[at as usize]).collect();
        let targets =
            numbers.iter().filter_map(|&row| self.plan.data.targets.as_number(row)).collect();
        Sample { rows: self.rows.select(&places), numbers, targets }
    }

    /// A trainer for about `fits` candidates that share the kernel of `point`.
    pub fn trainer<'b>(
        &'b self,
        point: &Point,
        fits: usize,
        probability: bool,
        control: &'b Control,
    ) -> Result<Trainer<'b>> {
        if self.rows.width() == 0 {
            let message =
                "the rows have no features, since no word or run of characters is in two of them";
            return Err(Error::unusable("no_features", message).field("x"));
        }
        let targets = match &self.labels {
            Labels::Classes { labels, present } => {
                svm::Targets::Classes { labels, count: present.len() }
            }
            Labels::Values { values, .. } => svm::Targets::Values(values),
            Labels::None => svm::Targets::None,
        };
        let set = TrainingSet { rows: &self.rows, targets, weights: &self.weights };
        let fits = fits * if probability { Trainer::CALIBRATION_FOLDS } else { 1 };
        Trainer::new(set, point.kernel(self.plan, self), fits, control).map_err(|error| match error
        {
            svm::Error::NotFinite { row } => {
                let place = self.plan.data.table.place(self.members[row] as usize);
                Error::from(error).within(place).at(place)
            }
            other => other.into(),
        })
    }

    /// For the classes that it has.
    fn class_weights(&self) -> Vec<f64> {
        let Labels::Classes { present, .. } = &self.labels else { return Vec::new() };
        present
            .iter()
            .filter_map(|&class| self.class_weights.get(class as usize).copied())
            .collect()
    }

    /// They follow the plan's groups and order, unless its rows have too few of those.
    fn calibration_folds(&self) -> Folds {
        let (data, seed, usual) =
            (&self.plan.data, self.plan.recipe.seed, Trainer::CALIBRATION_FOLDS);
        let most =
            if data.arrangement.is_plain() { 0 } else { data.arrangement.most_folds(self.members) };
        let arranged = (2..=usual.min(most))
            .rev()
            .map(|count| data.arrangement.folds(self.members, &data.targets, count, seed));
        { arranged }.find(|folds| are_filled(folds, self.members.len())).unwrap_or_else(|| {
            Folds::stratified(
                &Vec::from_iter(self.members.iter().map(|&row| data.targets.class(row))),
                usual,
                seed,
            )
        })
    }

    /// The result answers in the caller's units or their logarithm, and counts its rows in the table.
    pub fn fit(
        &self,
        trainer: &mut Trainer<'_>,
        point: &Point,
        Finish { tol, probability, threshold }: Finish,
        on_calibration: impl FnOnce(),
    ) -> Result<Fitted> {
        let plan = self.plan;
        let mut formulation = point.formulation(plan.data.machine_type);
        if let Formulation::NuSvc { nu } = &mut formulation {
            // A ν that is just feasible for the whole need not be for a fold.
            let totals: Vec<f64> = plan
                .data
                .class_totals(self.members)
                .into_iter()
                .filter(|&total| total > 0.0)
                .collect();
            *nu = nu.min(svm::largest_feasible_nu(&totals));
        }
        let svm::Fit { mut svm, summary, mut tube } = trainer.fit(formulation, tol)?;
        if probability {
            on_calibration();
            trainer.calibrate(
                &mut svm,
                formulation,
                tol,
                &self.class_weights(),
                &self.calibration_folds(),
            )?;
        }
        if let Some(share) = plan.contamination {
            trainer.flag_share(&mut svm, share)?;
        }
        svm.threshold = threshold;
        svm.support_rows.iter_mut().for_each(|row| *row = self.members[*row as usize]);
        if let Labels::Values { centre, unit, .. } = self.labels {
            let machine = &mut svm.machines[0];
            machine.terms.iter_mut().for_each(|(_, term)| *term *= unit);
            machine.bias = machine.bias * unit + centre;
            tube = tube.map(|tube| tube * unit);
            svm.check().map_err(|_| svm::Error::NotFinite { row: 0 })?;
        }
        let _packing = self.held.budget().reserve(svm.bytes())?;
        Ok(Fitted { predictor: Predictor::new(svm), summary, tube })
    }
}

impl Labels {
    fn of(plan: &Plan, members: &[u32], weights: &[f64], log: Option<LogTarget>) -> Result<Self> {
        Ok(match &plan.data.targets {
            Targets::None => Self::None,
            Targets::Classes { .. } => {
                let present: Vec<u32> = (0..)
                    .zip(plan.data.class_totals(members))
                    .filter(|&(_, total)| total > 0.0)
                    .map(|(class, _)| class)
                    .collect();
                let labels = members.iter().map(|&row| {
                    present.partition_point(|&class| class < plan.data.targets.class(row)) as u32
                });
                Self::Classes { labels: labels.collect(), present }
            }
            Targets::Values(all) => {
                let value =
                    |&row: &u32| log.map_or(all[row as usize], |log| log.apply(all[row as usize]));
                let values = || members.iter().map(value);
                let mean = |of: &dyn Fn(f64) -> f64| {
                    values().zip(weights).map(|(value, weight)| of(value) * weight).sum::<f64>()
                        / weights.iter().sum::<f64>()
                };
                let centre = mean(&|value| value);
                let deviation = mean(&|value| (value - centre).powi(2)).sqrt();
                if !deviation.is_finite() {
                    return Err(Error::unusable(
                        "not_finite",
                        "the targets are too large to compute with",
                    )
                    .field("y"));
                }
                let varies = deviation > 0.0 && values().any(|other| other != value(&members[0]));
                let unit = if plan.scale_target && varies { deviation } else { 1.0 };
                Self::Values {
                    values: values().map(|value| (value - centre) / unit).collect(),
                    centre,
                    unit,
                }
            }
        })
    }
}
