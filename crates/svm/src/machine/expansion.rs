//! Support vectors and coefficients packed for the operator, in one precision.

use super::Svm;
use crate::kernel::simd::Real;
use crate::kernel::{Layout, Operator, Panels, Samples, Weights};

pub struct Expansion<T> {
    panels: Panels<T>,
    weights: Weights<T>,
    /// Each support vector's.
    pub squared_norms: Vec<f64>,
}

impl<T: Real> Expansion<T> {
    pub fn new(layout: &Layout, svm: &Svm) -> Self {
        let samples = Samples::all(layout, &svm.support_vectors);
        let all = samples.indices();
        Self {
            panels: Panels::pack(layout, &samples, &all),
            weights: Weights::new(svm.machines.iter().map(|machine| machine.terms.iter().copied())),
            squared_norms: all.iter().map(|&row| samples.squared_norm(row)).collect(),
        }
    }

    pub fn operator<'a>(&'a self, layout: &'a Layout, samples: &'a Samples<T>) -> Operator<'a, T> {
        Operator { layout, samples, panels: &self.panels }
    }

    /// Σ αᵢyᵢ K(xᵢ, u): a line of machines for each sample.
    pub fn sums(&self, layout: &Layout, samples: &Samples<T>) -> Vec<f64> {
        let mut sums = vec![0.0; samples.len() * self.weights.outputs()];
        self.operator(layout, samples)
            .for_each_tile(&samples.indices(), |tile| self.weights.apply(tile, &mut sums));
        sums
    }

    pub fn cycles_per_row(&self, layout: &Layout) -> f64 {
        (self.panels.len() as f64 * layout.cycles_per_value + self.weights.stored() as f64 / 8.0)
            * size_of::<T>() as f64
            / 4.0
    }
}
