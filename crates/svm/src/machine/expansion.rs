//! Support vectors and coefficients packed for the operator, in one precision.

use super::Svm;
use crate::kernel::simd::{Real, padded};
use crate::kernel::{Layout, Operator, Panels, Samples, Weights, cancelling_order};
use crate::{Control, Error};

pub struct Expansion<T> {
    panels: Panels<T>,
    /// `None` if the machines [gather](Svm::gathers) their terms.
    weights: Option<Weights<T>>,
    /// The support vector in each column.
    order: Vec<u32>,
    /// Each support vector's.
    pub squared_norms: Vec<f64>,
}

impl<T: Real> Expansion<T> {
    pub fn new(layout: &Layout, svm: &Svm) -> Self {
        let samples = Samples::all(layout, &svm.support_vectors);
        // Several machines need their support vectors class by class; one can have any order.
        let (order, weights) = if let [machine] = &svm.machines[..] {
            let mut coefficients = vec![0.0; samples.len()];
            machine.terms.iter().for_each(|&(at, term)| coefficients[at as usize] = term);
            let order = cancelling_order(coefficients.iter().copied());
            let weights = Weights::new(
                [(0..).zip(order.iter().map(|&at| coefficients[at as usize]))].into_iter(),
            );
            (order, Some(weights))
        } else {
            (
                samples.indices(),
                (!svm.gathers()).then(|| {
                    Weights::new(svm.machines.iter().map(|machine| machine.terms.iter().copied()))
                }),
            )
        };
        let squared_norms =
            (0..samples.len() as u32).map(|row| samples.squared_norm(row)).collect();
        Self { panels: Panels::pack(layout, &samples, &order), weights, order, squared_norms }
    }

    /// Σ αᵢyᵢ K(xᵢ, u): a line of machines for each sample.
    pub fn sums(&self, svm: &Svm, layout: &Layout, samples: &Samples<T>) -> Vec<f64> {
        let mut sums = vec![0.0; samples.len() * svm.machines.len()];
        let operator = Operator { layout, samples, panels: &self.panels };
        if let Some(weights) = &self.weights {
            operator.for_each_tile(&samples.indices(), weights.stretch(), |tile| {
                weights.apply(tile, &mut sums)
            });
            return sums;
        }
        let mut line = vec![T::default(); padded(self.panels.len())];
        for (row, sums) in (0..).zip(sums.chunks_mut(svm.machines.len())) {
            operator.for_each_tile(&[row], 1, |tile| {
                line[tile.first_column..][..tile.stride].copy_from_slice(tile.values)
            });
            for (sum, machine) in sums.iter_mut().zip(&svm.machines) {
                *sum = machine.terms.iter().map(|&(at, term)| term * line[at as usize].f64()).sum();
            }
        }
        sums
    }

    /// K(xᵢ, u): a line of support vectors for each sample.
    pub fn kernel_lines(
        &self,
        layout: &Layout,
        samples: &Samples<T>,
        control: &Control,
    ) -> Result<Vec<f64>, Error> {
        let packed = Operator { layout, samples, panels: &self.panels }
            .matrix(&samples.indices(), control)?;
        let (count, mut lines) = (self.order.len(), vec![0.0; samples.len() * self.order.len()]);
        for (line, packed) in
            lines.chunks_mut(count.max(1)).zip(packed.chunks(padded(count.max(1))))
        {
            self.order.iter().zip(packed).for_each(|(&at, value)| line[at as usize] = value.f64());
        }
        Ok(lines)
    }

    pub fn cycles_per_row(&self, svm: &Svm, layout: &Layout) -> f64 {
        let sums = self
            .weights
            .as_ref()
            .map_or_else(|| 2.0 * svm.terms() as f64, |weights| weights.stored() as f64 / 8.0);
        (self.panels.len() as f64 * layout.cycles_per_value + sums) * size_of::<T>() as f64 / 4.0
    }
}
