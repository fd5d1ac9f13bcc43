//! Some of a plan's rows, with a pipeline fitted on them alone.

use std::borrow::Cow;
use std::sync::OnceLock;

use svm::{Control, Formulation, Predictor, Reservation, Rows, Summary, Trainer, TrainingSet};

use super::grid::Point;
use super::scaling::Spread;
use super::targets::Targets;
use super::{Plan, columns};
use crate::error::{Error, Result};
use crate::model::{Binding, Field, Pipeline, Scale, Schema};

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
    gamma_scale: OnceLock<f64>,
    held: Reservation,
}

pub enum Labels {
    /// `present` has the plan's number for each class that the fold has.
    Classes {
        labels: Vec<u32>,
        present: Vec<u32>,
    },
    /// The solver sees (target − centre) / unit.
    Values {
        values: Vec<f64>,
        centre: f64,
        unit: f64,
    },
    None,
}

pub struct Fitted {
    pub predictor: Predictor,
    pub summary: Summary,
    pub tube: Option<f64>,
}

impl<'a> Fold<'a> {
    pub fn whole(plan: &'a Plan, control: &Control) -> Result<Self> {
        Self::new(plan, &plan.rows, plan.schema.clone(), plan.recipe.scale, control)
    }

    /// `scale` is the whole's, so that every fold validates the same method.
    pub fn part(
        plan: &'a Plan,
        members: &'a [u32],
        scale: Scale,
        control: &Control,
    ) -> Result<Self> {
        let fields = columns::refit(&plan.table, &plan.schema.fields, members)?;
        let width = if fields.is_empty() {
            plan.schema.width
        } else {
            fields.iter().map(Field::width).sum()
        };
        Self::new(
            plan,
            members,
            Schema { fields, width, ..plan.schema.clone() },
            Some(scale),
            control,
        )
    }

    fn new(
        plan: &'a Plan,
        members: &'a [u32],
        schema: Schema,
        scale: Option<Scale>,
        control: &Control,
    ) -> Result<Self> {
        let binding = schema.bind(&plan.table)?;
        let mut pipeline = Pipeline { schema, scaler: None };
        let (mut rows, mut held) = pipeline.features(&binding, members, control)?;
        let gamma_scale = OnceLock::new();
        let mut resolved = Scale::None;
        if plan.is_precomputed() {
            if members.len() < rows.width() {
                held.grow(members.len().pow(2) * 8)?;
                rows =
                    Cow::Owned(rows.select_columns(
                        &members.iter().map(|&row| row as usize).collect::<Vec<_>>(),
                    ));
            }
        } else if scale != Some(Scale::None) {
            let spread = Spread::of(&rows);
            if scale.is_none() && spread.is_fit(&pipeline.schema) {
                gamma_scale.get_or_init(|| spread.gamma_scale());
            } else {
                resolved = scale.unwrap_or(Scale::Standard);
                let scaler = pipeline.scaler.insert(spread.scaler(resolved, &pipeline.schema)?);
                if !matches!(rows, Cow::Owned(Rows::F64(_))) {
                    held.grow(members.len() * scaler.row_bytes(binding.row_bytes()))?;
                }
                rows = Cow::Owned(scaler.apply(rows));
                held.shrink_to(rows.bytes());
            }
        }
        let weights: Vec<f64> = members.iter().map(|&row| plan.weights[row as usize]).collect();
        let labels = Labels::of(plan, members, &weights)?;
        Ok(Self {
            plan,
            members,
            pipeline,
            binding,
            scale: resolved,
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

    /// The places of up to `count` rows, evenly spread but out of step with any cycle in the file.
    pub fn spread(&self, count: usize) -> Vec<u32> {
        let (len, count) = (self.members.len(), count.min(self.members.len()));
        let mut random = fastrand::Rng::with_seed(0);
        (0..count).map(|at| random.usize(at * len / count..(at + 1) * len / count) as u32).collect()
    }

    /// A trainer for about `fits` candidates that share the kernel of `point`.
    pub fn trainer<'b>(
        &'b self,
        point: &Point,
        fits: usize,
        probability: bool,
        control: &'b Control,
    ) -> Result<Trainer<'b>> {
        let targets = match &self.labels {
            Labels::Classes { labels, present } => {
                svm::Targets::Classes { labels, count: present.len() }
            }
            Labels::Values { values, .. } => svm::Targets::Values(values),
            Labels::None => svm::Targets::None,
        };
        let set = TrainingSet { rows: &self.rows, targets, weights: &self.weights };
        let fits = fits * if probability { 1 + Trainer::CALIBRATION_FITS } else { 1 };
        Trainer::new(set, point.kernel(self.plan, self), fits, control).map_err(|error| match error
        {
            svm::Error::NotFinite { row } => {
                let place = self.plan.table.place(self.members[row] as usize);
                Error::from(error).within(place).at(place)
            }
            other => other.into(),
        })
    }

    /// The result answers in the caller's units, and counts its rows in the table.
    pub fn fit(
        &self,
        trainer: &mut Trainer<'_>,
        point: &Point,
        probability: bool,
        on_calibration: impl FnOnce(),
    ) -> Result<Fitted> {
        let (plan, tol) = (self.plan, self.plan.recipe.tol);
        let mut formulation = point.formulation(plan.machine_type);
        if let Formulation::NuSvc { nu } = &mut formulation {
            // A ν that is just feasible for the whole need not be for a fold.
            let totals: Vec<f64> =
                plan.class_totals(self.members).into_iter().filter(|&total| total > 0.0).collect();
            *nu = nu.min(svm::largest_feasible_nu(&totals));
        }
        let svm::Fit { mut svm, summary, mut tube } = trainer.fit(formulation, tol)?;
        if probability {
            on_calibration();
            trainer.calibrate(&mut svm, formulation, tol, &[], plan.recipe.seed)?;
        }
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
    fn of(plan: &Plan, members: &[u32], weights: &[f64]) -> Result<Self> {
        Ok(match &plan.targets {
            Targets::None => Self::None,
            Targets::Classes { .. } => {
                let present: Vec<u32> = (0..)
                    .zip(plan.class_totals(members))
                    .filter(|&(_, total)| total > 0.0)
                    .map(|(class, _)| class)
                    .collect();
                let labels = members.iter().map(|&row| {
                    present.partition_point(|&class| class < plan.targets.class(row)) as u32
                });
                Self::Classes { labels: labels.collect(), present }
            }
            Targets::Values(all) => {
                let values = || members.iter().map(|&row| all[row as usize]);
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
                let varies =
                    deviation > 0.0 && values().any(|value| value != all[members[0] as usize]);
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
