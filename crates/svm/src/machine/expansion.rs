//! Support vectors and coefficients packed for the operator, in one precision.

use super::Svm;
use crate::kernel::simd::{Aligned, Real, padded};
use crate::kernel::{Layout, Operator, Panels, Samples, Weights, cancelling_order};
use crate::{Control, Error, Precision};

/// Whole lines of kernel values are held for as many rows as this has room for, or for enough to
/// share the reading of the panels.
const LINES_BYTES: usize = 256 << 10;
const FEWEST_LINES: usize = 24;
/// What a term costs in CPU cycles: picked out of a line, or as one of a run of coefficients.
const GATHERED_CYCLES: f64 = 3.0;
const RUN_CYCLES: f64 = 0.2;

/// A knockout needs so many classes, and the machines to take this share of the time without it.
const KNOCKOUT_CLASSES: usize = 8;
const KNOCKOUT_SHARE: f64 = 0.1;

pub struct Expansion<T> {
    precision: Precision,
    panels: Panels<T>,
    /// `None` if the machines [gather](Svm::gathers) their terms.
    weights: Option<Weights<T>>,
    /// Each support vector's.
    columns: Vec<u32>,
}

impl<T: Real> Expansion<T> {
    /// `samples` are the support vectors.
    pub fn new(layout: &Layout, svm: &Svm, samples: &Samples<T>) -> Self {
        // Several machines need their support vectors class by class. One can have any order, and
        // one column for those that are equal.
        let (mut order, mut columns) = (samples.indices(), samples.indices());
        let weights = if let [machine] = &svm.machines[..] {
            let originals = svm.support_vectors.originals().unwrap_or_else(|| samples.indices());
            let mut coefficients = vec![0.0; samples.len()];
            machine
                .terms
                .iter()
                .for_each(|&(at, term)| coefficients[originals[at as usize] as usize] += term);
            order.retain(|&at| originals[at as usize] == at);
            let turns = cancelling_order(order.iter().map(|&at| coefficients[at as usize]));
            order = turns.into_iter().map(|turn| order[turn as usize]).collect();
            (0..).zip(&order).for_each(|(column, &at)| columns[at as usize] = column);
            columns = originals.into_iter().map(|original| columns[original as usize]).collect();
            Some(Weights::new(
                [(0..).zip(order.iter().map(|&at| coefficients[at as usize]))].into_iter(),
            ))
        } else {
            let terms = svm.machines.iter().map(|machine| machine.terms.iter().copied());
            (!svm.gathers()).then(|| Weights::new(terms))
        };
        Self {
            precision: samples.precision(),
            panels: Panels::pack(layout, samples, &order),
            weights,
            columns,
        }
    }

    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// Σ αᵢyᵢ K(xᵢ, u): a line of machines for each sample.
    pub fn sums(&self, svm: &Svm, layout: &Layout, samples: &Samples<T>) -> Vec<f64> {
        let Some(weights) = &self.weights else {
            let mut sums = Vec::with_capacity(samples.len() * svm.machines.len());
            self.for_each_row(svm, layout, samples, |sum| {
                sums.extend((0..svm.machines.len()).map(sum))
            });
            return sums;
        };
        let mut sums = vec![0.0; samples.len() * svm.machines.len()];
        let operator = Operator { layout, samples, panels: &self.panels };
        operator.for_each_tile(&samples.indices(), weights.stretch(), |tile| {
            weights.apply(tile, &mut sums)
        });
        sums
    }

    /// Of several machines. Hands `visit`, for each sample, a function from a machine to its sum.
    pub fn for_each_row(
        &self,
        svm: &Svm,
        layout: &Layout,
        samples: &Samples<T>,
        mut visit: impl FnMut(&dyn Fn(usize) -> f64),
    ) {
        let (operator, stride) =
            (Operator { layout, samples, panels: &self.panels }, padded(self.panels.len().max(1)));
        let at_once =
            (LINES_BYTES / size_of::<T>() / stride).max(FEWEST_LINES).min(samples.len().max(1));
        let mut lines = Aligned::zeros(at_once * stride);
        for rows in samples.indices().chunks(at_once) {
            operator.for_each_tile(rows, Operator::<T>::NARROWEST, |tile| {
                tile.copy_to(&mut lines, stride)
            });
            for line in lines.chunks(stride).take(rows.len()) {
                visit(&|machine| match &self.weights {
                    Some(weights) => weights.sum(machine, line),
                    None => svm.machines[machine]
                        .terms
                        .iter()
                        .map(|&(at, term)| term * line[at as usize].f64())
                        .sum(),
                });
            }
        }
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
        let lines = packed.chunks(padded(self.panels.len().max(1)));
        Ok(lines
            .flat_map(|line| self.columns.iter().map(|&column| line[column as usize].f64()))
            .collect())
    }

    pub fn cycles_per_row(&self, svm: &Svm, layout: &Layout) -> f64 {
        self.panels.len() as f64 * layout.cycles_per_value(self.precision) + self.sum_cycles(svm)
    }

    fn sum_cycles(&self, svm: &Svm) -> f64 {
        match &self.weights {
            Some(weights) => RUN_CYCLES * weights.stored() as f64,
            None => GATHERED_CYCLES * svm.terms() as f64,
        }
    }

    /// Whether a [knockout](super::voting::knockout) saves enough of the machines to repay holding whole lines.
    pub fn suits_knockout(&self, svm: &Svm, layout: &Layout) -> bool {
        svm.classes() >= KNOCKOUT_CLASSES
            && self.sum_cycles(svm) >= KNOCKOUT_SHARE * self.cycles_per_row(svm, layout)
    }
}
