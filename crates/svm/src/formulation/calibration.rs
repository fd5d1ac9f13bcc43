//! Platt scaling: a sigmoid for each machine, fitted on decision values of rows it did not see.

use super::setup::Examples;
use super::{Folds, Formulation, Targets, Trainer, largest_feasible_nu};
use crate::machine::Observation;
use crate::{Error, Machine, Precision, Sigmoid, Svm, run_tasks};

impl Trainer<'_> {
    /// LIBSVM's number of folds for calibration.
    pub const CALIBRATION_FOLDS: usize = 5;

    /// Gives each machine of `svm`, which this trainer fitted with these arguments, its sigmoid.
    /// `class_weights` are the factors that the set's weights hold for each class, or none. They
    /// are taken out again, so that the probabilities are those of the rows as they occur.
    pub fn calibrate(
        &self,
        svm: &mut Svm,
        formulation: Formulation,
        tol: f64,
        class_weights: &[f64],
        folds: &Folds,
    ) -> Result<(), Error> {
        let Targets::Classes { labels, .. } = self.set.targets else {
            return Err(Error::Invalid("only classifiers have probabilities"));
        };
        let observe = |examples: &Examples, values: Vec<f64>| -> Vec<Observation> {
            let observation = |(at, decision): (usize, f64)| {
                let class = labels[examples.rows[at] as usize] as usize;
                Observation {
                    decision,
                    is_positive: examples.targets[at] > 0.0,
                    weight: examples.weights[at] / class_weights.get(class).unwrap_or(&1.0),
                }
            };
            values.into_iter().enumerate().map(observation).collect()
        };
        self.dataset.control().expect_machines(self.machines() * folds.count);
        let sigmoids = run_tasks(self.machines(), |machine| {
            let all = self.examples(machine);
            let observations = run_tasks(folds.count, |fold| {
                let training = all.filter(|row| folds.learns_from(fold, row as usize));
                let held_out = all.filter(|row| folds.judges(fold, row as usize));
                let values = self.score_held_out(&training, &held_out.rows, formulation, tol)?;
                Ok::<_, Error>(observe(&held_out, values))
            })?;
            let validated = Sigmoid::fit(&observations.concat());
            if validated.slope > 0.0 || all.smaller_class() >= Self::CALIBRATION_FOLDS {
                return Ok(validated);
            }
            // A class with fewer rows than folds is too small to validate.
            let values = self.training_values(svm, &svm.machines[machine], &all.rows)?;
            Ok::<_, Error>(Sigmoid::fit(&observe(&all, values)))
        })?;
        svm.machines
            .iter_mut()
            .zip(sigmoids)
            .for_each(|(machine, sigmoid)| machine.sigmoid = Some(sigmoid));
        if class_weights.iter().any(|&weight| weight != class_weights[0]) {
            svm.class_weights = class_weights.to_vec();
        }
        Ok(())
    }

    pub(super) fn training_values(
        &self,
        svm: &Svm,
        machine: &Machine,
        rows: &[u32],
    ) -> Result<Vec<f64>, Error> {
        let in_set = |&(at, term): &(u32, f64)| (svm.support_rows[at as usize], term);
        let terms: Vec<_> = machine.terms.iter().map(in_set).collect();
        self.decision_values(
            Precision::F32,
            &terms,
            machine.bias + self.dataset.centring_shift(&terms),
            rows,
        )
    }

    fn decision_values(
        &self,
        precision: Precision,
        terms: &[(u32, f64)],
        bias: f64,
        rows: &[u32],
    ) -> Result<Vec<f64>, Error> {
        Ok(self.dataset.sums(precision, terms, rows)?.into_iter().map(|sum| sum + bias).collect())
    }

    /// No values if no machine can be trained without the held-out rows.
    fn score_held_out(
        &self,
        training: &Examples,
        held_out: &[u32],
        formulation: Formulation,
        tol: f64,
    ) -> Result<Vec<f64>, Error> {
        let weight_of = |sign: f64| {
            training
                .targets
                .iter()
                .zip(&training.weights)
                .filter(|&(&y, _)| y == sign)
                .map(|(_, weight)| weight)
                .sum()
        };
        let class_weights: [f64; 2] = [weight_of(-1.0), weight_of(1.0)];
        if class_weights.contains(&0.0) {
            self.dataset.control().finish_machine();
            return Ok(Vec::new());
        }
        let formulation = match formulation {
            Formulation::NuSvc { nu } => {
                Formulation::NuSvc { nu: nu.min(largest_feasible_nu(&class_weights)) }
            }
            other => other,
        };
        match self.solve(formulation, &formulation.set_up(training, tol)) {
            Ok((solved, _)) => {
                self.decision_values(solved.precision, &solved.terms, solved.bias, held_out)
            }
            Err(Error::VanishingMargin) => Ok(vec![0.0; held_out.len()]),
            Err(error) => Err(error),
        }
    }
}

impl Examples {
    fn filter(&self, keep: impl Fn(u32) -> bool) -> Self {
        let kept = || (0..self.rows.len()).filter(|&at| keep(self.rows[at]));
        Self {
            rows: kept().map(|at| self.rows[at]).collect(),
            targets: kept().map(|at| self.targets[at]).collect(),
            weights: kept().map(|at| self.weights[at]).collect(),
        }
    }

    fn smaller_class(&self) -> usize {
        let positives = self.targets.iter().filter(|&&target| target > 0.0).count();
        positives.min(self.targets.len() - positives)
    }
}
