//! Scoring through the operator, in the cheapest precision that is accurate enough.

use std::ops::Range;
use std::sync::OnceLock;

use super::expansion::Expansion;
use super::rough::Rough;
use super::{Machine, Svm};
use crate::kernel::simd::Real;
use crate::kernel::{Layout, Samples};
use crate::{Control, Error, Precision, Rows};

/// A model that costs fewer cycles a row than this uses `f64` alone.
const FEW_CYCLES: f64 = 200.0;

/// What the sums are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Values,
    /// They may be rough, if rows near a boundary are then scored for their values.
    Classes,
}

/// Each precision is packed when it is first needed.
pub struct Tiled {
    pub layout: Layout,
    /// From the cheapest. `None` for one that turned out to be of no use.
    rough: Vec<(Precision, OnceLock<Option<Rough>>)>,
    double: OnceLock<Expansion<f64>>,
}

/// Packing runs parallel work, during which this thread may steal a task that needs the same cell.
/// Filling it afterwards cannot deadlock.
fn get_or_fill<T>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let made = make();
        cell.get_or_init(|| made)
    })
}

impl Tiled {
    pub fn in_double(layout: Layout) -> Self {
        Self { layout, rough: Vec::new(), double: OnceLock::new() }
    }

    pub fn new(svm: &Svm) -> Self {
        let balanced = svm.machines.iter().all(Machine::is_balanced);
        let layout = Layout::new(&svm.support_vectors, svm.kernel, balanced);
        let cycles = svm.support_vectors.len() as f64 * layout.cycles_per_value(Precision::F32);
        let is_tried =
            |&it: &Precision| cycles >= FEW_CYCLES && it >= layout.quickest() && layout.allows(it);
        let tried = [Precision::I16, Precision::F32].into_iter().filter(is_tried);
        Self {
            rough: tried.map(|precision| (precision, OnceLock::new())).collect(),
            ..Self::in_double(layout)
        }
    }

    fn rough(&self, svm: &Svm, purpose: Purpose) -> Option<&Rough> {
        let packed = |(precision, cell)| {
            get_or_fill(cell, || Rough::new(svm, &self.layout, precision)).as_ref()
        };
        (self.rough.iter().map(|(precision, cell)| (*precision, cell)).filter_map(packed))
            .find(|rough| purpose == Purpose::Classes || rough.doubt.is_none())
    }

    fn double(&self, svm: &Svm) -> &Expansion<f64> {
        get_or_fill(&self.double, || {
            Expansion::new(
                &self.layout,
                svm,
                &Samples::all(&self.layout, Precision::F64, &svm.support_vectors),
            )
        })
    }

    pub fn cycles_per_row(&self, svm: &Svm) -> f64 {
        match self.rough(svm, Purpose::Classes) {
            Some(rough) => rough.expansion.cycles_per_row(svm, &self.layout),
            None => self.double(svm).cycles_per_row(svm, &self.layout),
        }
    }

    /// How far sums for [`Purpose::Classes`] may be off.
    pub fn doubt(&self, svm: &Svm) -> f64 {
        self.rough(svm, Purpose::Classes).and_then(|rough| rough.doubt).unwrap_or(0.0)
    }

    pub fn suits_knockout(&self, svm: &Svm) -> bool {
        self.rough(svm, Purpose::Classes)
            .is_some_and(|rough| rough.expansion.suits_knockout(svm, &self.layout))
    }

    fn convert<T: Real>(
        &self,
        precision: Precision,
        rows: &Rows,
        span: &Range<usize>,
    ) -> Samples<T> {
        Samples::new(&self.layout, precision, rows, span.len(), |at| span.start + at)
    }

    /// A line of machines for each row of `span`.
    pub fn sums(&self, svm: &Svm, rows: &Rows, span: Range<usize>, purpose: Purpose) -> Vec<f64> {
        let Some(Rough { expansion, reach, .. }) = self.rough(svm, purpose) else {
            return self.exact_sums(svm, &self.convert(Precision::F64, rows, &span));
        };
        let (samples, width) =
            (self.convert(expansion.precision(), rows, &span), svm.machines.len());
        let mut sums = expansion.sums(svm, &self.layout, &samples);
        let far: Vec<usize> =
            (0..span.len()).filter(|&at| samples.squared_norm(at as u32) > *reach).collect();
        if !far.is_empty() {
            let samples = Samples::new(&self.layout, Precision::F64, rows, far.len(), |at| {
                span.start + far[at]
            });
            for (at, line) in far.iter().zip(self.exact_sums(svm, &samples).chunks(width)) {
                sums[at * width..][..width].copy_from_slice(line);
            }
        }
        sums
    }

    fn exact_sums(&self, svm: &Svm, samples: &Samples<f64>) -> Vec<f64> {
        let mut sums = self.double(svm).sums(svm, &self.layout, samples);
        for (row, line) in (0..).zip(sums.chunks_mut(svm.machines.len())) {
            if !samples.squared_norm(row).is_finite() {
                line.fill(f64::NAN);
            }
        }
        sums
    }

    /// Maps each row of `span` by a function from a machine to its rough sum. `None` if any needs `f64`.
    pub fn map_rows<T>(
        &self,
        svm: &Svm,
        rows: &Rows,
        span: Range<usize>,
        map: impl Fn(&dyn Fn(usize) -> f64) -> T,
    ) -> Option<Vec<T>> {
        let Rough { expansion, reach, .. } = self.rough(svm, Purpose::Classes)?;
        let samples = self.convert(expansion.precision(), rows, &span);
        (samples.largest_squared_norm() <= *reach).then(|| {
            let mut mapped = Vec::with_capacity(span.len());
            expansion.for_each_row(svm, &self.layout, &samples, |sum| mapped.push(map(sum)));
            mapped
        })
    }

    pub fn kernel_lines(
        &self,
        svm: &Svm,
        rows: &Rows,
        span: Range<usize>,
        control: &Control,
    ) -> Result<Vec<f64>, Error> {
        self.double(svm).kernel_lines(
            &self.layout,
            &self.convert(Precision::F64, rows, &span),
            control,
        )
    }
}
