//! Σ αᵢyᵢ K(xᵢ, u) for every machine, by the cheapest way that is accurate.

use std::ops::Range;
use std::sync::OnceLock;

use super::expansion::Expansion;
use super::{Svm, Task};
use crate::kernel::simd::{Real, dot};
use crate::kernel::{Layout, Samples};
use crate::{Control, Error, Kernel, Row, Rows};

/// `f32` is used only if it agrees with `f64` to this share of the margin.
const ACCURACY: f64 = 1e-4;
/// A model that costs fewer cycles a row than this always uses `f64`.
const ALWAYS_F64: f64 = 200.0;
/// No row's error is taken to be more than this many times the largest among the probes.
const SAFETY: f64 = 10.0;
const PROBES: usize = 32;
/// Many classes have many decision values for each probe, and get fewer probes.
const MOST_PROBED: usize = 1 << 20;

pub enum Scorer {
    /// The linear kernel, with one w a machine.
    Folded(Vec<Vec<f64>>),
    /// A precomputed kernel, whose values are in the rows.
    Lookup,
    Tiled(Box<Tiled>),
}

pub struct Tiled {
    layout: Layout,
    single: Option<Single>,
    /// Beside `single`, only packed once a row needs it.
    double: OnceLock<Expansion<f64>>,
}

struct Single {
    expansion: Expansion<f32>,
    /// The largest squared norm of a row that it may score.
    reach: f64,
    /// Its largest error on the probes, if that is too much for decision values.
    excess_error: Option<f64>,
}

/// Whether sums may be rougher than a decision value has to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    Full,
    Rough,
}

impl Scorer {
    pub fn new(svm: &Svm) -> Self {
        let vectors = &svm.support_vectors;
        match svm.kernel {
            Kernel::Precomputed => Self::Lookup,
            Kernel::Linear
                if svm.machines.len() == 1
                    || svm.machines.len() * vectors.width() <= vectors.stored().max(1 << 16) =>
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
            Self::Tiled(tiled) => match &tiled.single {
                Some(single) => single.expansion.cycles_per_row(svm, &tiled.layout),
                None => tiled.double(svm).cycles_per_row(svm, &tiled.layout),
            },
        }
    }

    /// How far [`Precision::Rough`] sums may be off, if they differ from the full ones at all.
    pub fn rough_error(&self) -> Option<f64> {
        let Self::Tiled(tiled) = self else { return None };
        Some(SAFETY * tiled.single.as_ref()?.excess_error?)
    }

    /// A line of machines for each row of `span`, on this thread.
    pub fn sums(
        &self,
        svm: &Svm,
        rows: &Rows,
        span: Range<usize>,
        precision: Precision,
    ) -> Vec<f64> {
        let mut sums = Vec::new();
        match self {
            Self::Tiled(tiled) => return tiled.sums(svm, rows, span, precision),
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
        let samples = Samples::new(&tiled.layout, rows, span.len(), |at| span.start + at);
        tiled.double(svm).kernel_lines(&tiled.layout, &samples, control)
    }

    /// What centring the rows takes out of a machine's sums.
    pub fn centring_shift(&self, svm: &Svm, machine: &super::Machine) -> f64 {
        match self {
            Self::Tiled(tiled) => tiled.layout.centring_shift(&svm.support_vectors, &machine.terms),
            _ => 0.0,
        }
    }
}

impl Tiled {
    fn in_double(layout: Layout) -> Self {
        Self { layout, single: None, double: OnceLock::new() }
    }

    fn new(svm: &Svm) -> Self {
        let balanced = svm.machines.iter().all(super::Machine::is_balanced);
        let mut tiled = Self::in_double(Layout::new(&svm.support_vectors, svm.kernel, balanced));
        if svm.support_vectors.len() as f64 * tiled.layout.cycles_per_value >= ALWAYS_F64
            && !tiled.layout.by_differences
        {
            let single = Expansion::<f32>::new(&tiled.layout, svm);
            let largest = single.squared_norms.iter().copied().fold(0.0, f64::max);
            if let Some((error, margin)) =
                svm.kernel.suits_f32(largest).then(|| tiled.probe(svm, &single)).flatten()
            {
                // Far from the support vectors a radial kernel fades, where the other kernels' errors grow.
                let reach = if svm.kernel.is_radial() { 1e30 } else { 4.0 * largest };
                let excess_error = (error > 0.7 * ACCURACY * margin).then_some(error);
                if excess_error.is_none() {
                    tiled.double = OnceLock::new();
                }
                let is_useful = excess_error.is_none()
                    || svm.task != Task::Regression && SAFETY * error < 0.05 * margin;
                tiled.single =
                    is_useful.then_some(Single { expansion: single, reach, excess_error });
            }
        }
        tiled
    }

    fn double(&self, svm: &Svm) -> &Expansion<f64> {
        // Packing runs parallel work, during which this thread may steal a task that needs the
        // same cell. Filling it afterwards cannot deadlock.
        self.double.get().unwrap_or_else(|| {
            let packed = Expansion::new(&self.layout, svm);
            self.double.get_or_init(|| packed)
        })
    }

    /// The error of `single` on a spread of the support vectors and the outermost one, and the
    /// margin that it counts against. `None` if the model is beyond the range of `f32`.
    fn probe(&self, svm: &Svm, single: &Expansion<f32>) -> Option<(f64, f64)> {
        let norms = &single.squared_norms;
        let outermost = (0..norms.len()).max_by(|&a, &b| norms[a].total_cmp(&norms[b]));
        let probes: Vec<u32> = (0..norms.len())
            .step_by(norms.len() / PROBES.min(MOST_PROBED.div_ceil(svm.machines.len())) + 1)
            .chain(outermost)
            .map(|at| at as u32)
            .collect();
        let rough = || {
            single.sums(
                svm,
                &self.layout,
                &Samples::chosen(&self.layout, &svm.support_vectors, &probes),
            )
        };
        let margin = match svm.task {
            Task::Classification { .. } => 1.0,
            Task::OneClass => {
                svm.machines[0].terms.iter().map(|(_, term)| term).sum::<f64>().min(1.0)
            }
            Task::Regression => {
                let (low, high) = rough()
                    .into_iter()
                    .fold((f64::MAX, f64::MIN), |(low, high), sum| (low.min(sum), high.max(sum)));
                (high - low) / 2.0
            }
        };
        let noise = |machine: &super::Machine| {
            let squares = machine
                .terms
                .iter()
                .map(|&(at, term)| (term * svm.kernel.rounding_scale(norms[at as usize])).powi(2));
            f32::ROUNDOFF * squares.sum::<f64>().sqrt()
        };
        let fits = |&(_, term): &(u32, f64)| term.abs() < 1e15;
        if margin < 1e-9 || !svm.machines.iter().all(|machine| machine.terms.iter().all(fits)) {
            return None;
        }
        let estimate = svm.machines.iter().map(noise).fold(0.0, f64::max);
        if estimate <= ACCURACY * margin / 4.0 {
            return Some((estimate, margin));
        }
        let exact = self.double(svm).sums(
            svm,
            &self.layout,
            &Samples::chosen(&self.layout, &svm.support_vectors, &probes),
        );
        Some((
            rough()
                .iter()
                .zip(exact)
                .map(|(rough, exact)| (rough - exact).abs())
                .fold(0.0, f64::max),
            margin,
        ))
    }

    fn sums(&self, svm: &Svm, rows: &Rows, span: Range<usize>, precision: Precision) -> Vec<f64> {
        if let Some(single) = self
            .single
            .as_ref()
            .filter(|single| precision == Precision::Rough || single.excess_error.is_none())
        {
            let samples = Samples::new(&self.layout, rows, span.len(), |at| span.start + at);
            if samples.largest_squared_norm() <= single.reach {
                return single.expansion.sums(svm, &self.layout, &samples);
            }
        }
        let samples = Samples::new(&self.layout, rows, span.len(), |at| span.start + at);
        let mut sums = self.double(svm).sums(svm, &self.layout, &samples);
        for (row, line) in (0..).zip(sums.chunks_mut(svm.machines.len())) {
            if !samples.squared_norm(row).is_finite() {
                line.fill(f64::NAN);
            }
        }
        sums
    }
}
