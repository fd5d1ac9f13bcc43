//! Σ αᵢyᵢ K(xᵢ, u) for every machine, by the cheapest way that is accurate.

use std::ops::Range;

use super::Svm;
use super::tiled::{Purpose, Tiled};
use crate::kernel::Layout;
use crate::kernel::simd::dot;
use crate::{Control, Error, Kernel, Row, Rows};

/// Machines whose w together have no more values than this are folded, whatever their support vectors have.
const ALWAYS_FOLDED: usize = 1 << 16;

pub enum Scorer {
    /// The linear kernel, with one w a machine.
    Folded(Vec<Vec<f64>>),
    /// A precomputed kernel, whose values are in the rows.
    Lookup,
    Tiled(Box<Tiled>),
}

impl Scorer {
    pub fn new(svm: &Svm) -> Self {
        let vectors = &svm.support_vectors;
        match svm.kernel {
            Kernel::Precomputed => Self::Lookup,
            Kernel::Linear
                if svm.machines.len() == 1
                    || svm.machines.len() * vectors.width()
                        <= vectors.stored().max(ALWAYS_FOLDED) =>
            {
                Self::Folded(svm.machines.iter().map(|machine| svm.weights(machine)).collect())
            }
            _ => Self::Tiled(Box::new(Tiled::new(svm))),
        }
    }

    pub fn cycles_per_row(&self, svm: &Svm) -> f64 {
        match self {
            Self::Folded(weights) => {
                (weights.len() * svm.support_vectors.stored()) as f64
                    / svm.support_vectors.len().max(1) as f64
            }
            Self::Lookup => 2.0 * svm.terms() as f64,
            Self::Tiled(tiled) => tiled.cycles_per_row(svm),
        }
    }

    /// A line of machines for each row of `span`, on this thread.
    pub fn sums(&self, svm: &Svm, rows: &Rows, span: Range<usize>, purpose: Purpose) -> Vec<f64> {
        let mut sums = Vec::new();
        match self {
            Self::Tiled(tiled) => return tiled.sums(svm, rows, span, purpose),
            Self::Lookup => {
                for row in span.map(|at| rows.row(at)) {
                    let term = |&(at, term): &(u32, f64)| {
                        term * row.get(svm.support_rows[at as usize] as usize)
                    };
                    sums.extend(
                        svm.machines
                            .iter()
                            .map(|machine| machine.terms.iter().map(term).sum::<f64>()),
                    );
                }
            }
            Self::Folded(weights) => {
                let mut dense = Vec::new();
                for row in span.map(|at| rows.row(at)) {
                    if let Row::Sparse(indices, values) = row {
                        let product = |w: &Vec<f64>| -> f64 {
                            indices
                                .iter()
                                .zip(values)
                                .map(|(&at, value)| {
                                    w.get(at as usize).map_or(0.0, |weight| weight * value)
                                })
                                .sum()
                        };
                        sums.extend(weights.iter().map(product));
                    } else {
                        dense.resize(svm.support_vectors.width(), 0.0);
                        row.write_dense(&mut dense);
                        sums.extend(weights.iter().map(|w| dot(w, &dense)));
                    }
                }
            }
        }
        sums
    }

    /// A scorer whose [`kernel_lines`](Self::kernel_lines) are the kernel's own values. That is
    /// this one, unless it folds or centres a linear kernel.
    pub fn unfolded(svm: &Svm) -> Option<Self> {
        let plain = || Tiled::in_double(Layout::new(&svm.support_vectors, svm.kernel, false));
        (svm.kernel == Kernel::Linear).then(|| Self::Tiled(plain().into()))
    }

    /// K(xᵢ, row) in `f64`: for each row of `span`, a line of support vectors.
    pub fn kernel_lines(
        &self,
        svm: &Svm,
        rows: &Rows,
        span: Range<usize>,
        control: &Control,
    ) -> Result<Vec<f64>, Error> {
        let Self::Tiled(tiled) = self else {
            return Ok(span
                .flat_map(|row| {
                    svm.support_rows.iter().map(move |&at| rows.row(row).get(at as usize))
                })
                .collect());
        };
        tiled.kernel_lines(svm, rows, span, control)
    }

    /// What centring the rows takes out of a machine's sums.
    pub fn centring_shift(&self, svm: &Svm, machine: &super::Machine) -> f64 {
        match self {
            Self::Tiled(tiled) => tiled.layout.centring_shift(&svm.support_vectors, &machine.terms),
            _ => 0.0,
        }
    }
}
