//! Platt scaling: a sigmoid for each machine, fitted on decision values of rows it did not see.

use super::setup::Examples;
use super::{Formulation, Targets, Trainer, largest_feasible_nu, stratified_folds};
use crate::{Error, Sigmoid, Svm, run_tasks};

const FOLDS: usize = 5;

impl Trainer<'_> {
    /// How many fits calibration amounts to, for [`Trainer::new`].
    pub const CALIBRATION_FITS: usize = 4;

    /// Gives each machine of `svm`, which this trainer fitted with these arguments, its sigmoid.
    pub fn calibrate(
        &self,
        svm: &mut Svm,
        formulation: Formulation,
        tol: f64,
        seed: u64,
    ) -> Result<(), Error> {
        let Targets::Classes { labels, .. } = self.set.targets else {
            return Err(Error::Invalid("only classifiers have probabilities"));
        };
        let folds = stratified_folds(labels, FOLDS, seed);
        self.dataset.control().expect_machines(self.machines() * FOLDS);
        let sigmoids = run_tasks(self.machines(), |machine| {
            let all = self.examples(machine);
            let held_out = run_tasks(FOLDS, |fold| {
                let is_held_out = |row: u32| folds[row as usize] as usize == fold;
                self.score_held_out(
                    &all.filter(|row| !is_held_out(row)),
                    &all.filter(is_held_out),
                    formulation,
                    tol,
                )
            })?;
            let points: Option<Vec<_>> = held_out.into_iter().collect();
            // Tiny classes can leave a fold without one, or give values that point backwards.
            if let Some(sigmoid) =
                points.map(|points| Sigmoid::fit(&points.concat())).filter(Sigmoid::rises)
            {
                return Ok(sigmoid);
            }
            let machine = &svm.machines[machine];
            let terms: Vec<_> = machine
                .terms
                .iter()
                .map(|&(at, term)| (svm.support_rows[at as usize], term))
                .collect();
            let bias = machine.bias + self.dataset.centring_shift(&terms);
            Ok::<_, Error>(Sigmoid::fit(
                &all.with_values(self.dataset.sums(&terms, &all.rows)?, bias),
            ))
        })?;
        svm.machines
            .iter_mut()
            .zip(sigmoids)
            .for_each(|(machine, sigmoid)| machine.sigmoid = Some(sigmoid));
        Ok(())
    }

    /// `None` if no machine can be trained without the held-out rows.
    fn score_held_out(
        &self,
        training: &Examples,
        held_out: &Examples,
        formulation: Formulation,
        tol: f64,
    ) -> Result<Option<Vec<[f64; 3]>>, Error> {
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
            return Ok(None);
        }
        let formulation = match formulation {
            Formulation::NuSvc { nu } => {
                Formulation::NuSvc { nu: nu.min(largest_feasible_nu(&class_weights)) }
            }
            other => other,
        };
        match self.solve(formulation, &formulation.set_up(training, tol)) {
            Ok((solved, _)) => Ok(Some(
                held_out
                    .with_values(self.dataset.sums(&solved.terms, &held_out.rows)?, solved.bias),
            )),
            Err(Error::VanishingMargin) => Ok(None),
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

    fn with_values(&self, sums: Vec<f64>, bias: f64) -> Vec<[f64; 3]> {
        sums.into_iter()
            .enumerate()
            .map(|(at, sum)| [sum + bias, self.targets[at], self.weights[at]])
            .collect()
    }
}
