//! Training: from a labelled set to an [`Svm`], through one problem per machine.

mod calibration;
mod contamination;
mod folds;
mod setup;
mod trainer;

use serde::{Deserialize, Serialize};

pub use folds::Folds;
pub use trainer::Trainer;

use crate::{Rows, Svm};

/// A kind of machine and its parameters, which mean what they mean in LIBSVM.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Formulation {
    /// An infinite `c` is the hard margin.
    CSvc {
        c: f64,
    },
    NuSvc {
        nu: f64,
    },
    EpsilonSvr {
        c: f64,
        epsilon: f64,
    },
    NuSvr {
        c: f64,
        nu: f64,
    },
    OneClass {
        nu: f64,
    },
}

#[derive(Debug, Clone, Copy)]
pub enum Targets<'a> {
    /// Each label is below `count`, and every class has a row.
    Classes {
        labels: &'a [u32],
        count: usize,
    },
    Values(&'a [f64]),
    None,
}

#[derive(Debug, Clone, Copy)]
pub struct TrainingSet<'a> {
    pub rows: &'a Rows,
    pub targets: Targets<'a>,
    /// One positive weight a row, which multiplies its bound.
    pub weights: &'a [f64],
}

pub struct Fit {
    pub svm: Svm,
    pub summary: Summary,
    /// For regression, the half-width of the tube: ε as given, or as ν-SVR found it.
    pub tube: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub iterations: u64,
    /// The dual objective in its maximised form, summed over machines.
    pub objective: f64,
    /// The largest KKT violation left.
    pub gap: f64,
}

/// The largest ν for which ν-SVC is feasible on every pair of classes of these total weights.
pub fn largest_feasible_nu(class_weights: &[f64]) -> f64 {
    let lightest = class_weights.iter().copied().fold(f64::INFINITY, f64::min);
    let heaviest = class_weights.iter().copied().fold(0.0, f64::max);
    2.0 * lightest / (lightest + heaviest)
}

impl Formulation {
    fn is_valid_for(self, targets: Targets<'_>) -> bool {
        let (is_nu, is_c) = (|nu: f64| nu > 0.0 && nu <= 1.0, |c: f64| c > 0.0 && c.is_finite());
        match (self, targets) {
            (Self::CSvc { c }, Targets::Classes { .. }) => c > 0.0,
            (Self::NuSvc { nu }, Targets::Classes { .. })
            | (Self::OneClass { nu }, Targets::None) => is_nu(nu),
            (Self::EpsilonSvr { c, epsilon }, Targets::Values(_)) => is_c(c) && epsilon >= 0.0,
            (Self::NuSvr { c, nu }, Targets::Values(_)) => is_c(c) && is_nu(nu),
            _ => false,
        }
    }

    /// How many times larger `c` is than in `earlier`, if that solution can seed this one.
    fn growth_since(self, earlier: Self) -> Option<f64> {
        let growth = match (self, earlier) {
            (Self::CSvc { c }, Self::CSvc { c: before })
            | (Self::EpsilonSvr { c, .. }, Self::EpsilonSvr { c: before, .. }) => c / before,
            (Self::NuSvr { c, nu }, Self::NuSvr { c: before, nu: same }) if nu == same => {
                c / before
            }
            _ => return None,
        };
        (growth.is_finite() && growth >= 1.0).then_some(growth)
    }
}

impl TrainingSet<'_> {
    fn check(&self) -> Result<(), &'static str> {
        let len = self.rows.len();
        let targets_fit = match self.targets {
            Targets::Classes { labels, count } => {
                labels.len() == len
                    && count >= 2
                    && labels.iter().all(|&label| (label as usize) < count)
            }
            Targets::Values(values) => {
                values.len() == len && values.iter().all(|value| value.is_finite())
            }
            Targets::None => true,
        };
        if len == 0 || self.rows.width() == 0 {
            Err("it has no rows or no features")
        } else if !targets_fit {
            Err("it needs one valid target a row")
        } else if self.weights.len() != len
            || !self.weights.iter().all(|weight| weight.is_normal() && *weight > 0.0)
        {
            Err("it needs one positive weight a row")
        } else {
            Ok(())
        }
    }
}
