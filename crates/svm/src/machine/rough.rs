//! Support vectors in a precision under `f64`, and how far that can be trusted.

use std::cell::LazyCell;
use std::convert::Infallible;

use super::expansion::Expansion;
use super::{Machine, Svm, Task};
use crate::Precision;
use crate::kernel::simd::{add_scaled, padded};
use crate::kernel::{Layout, Operator, Panels, Samples};
use crate::precision::{self, PROBES, SAFETY};

/// Decision values agree with `f64` to this share of the margin.
const ACCURACY: f64 = 1e-4;
/// With a doubt of over this share of the margin, too many rows would have to be scored twice.
const MOST_DOUBT: f64 = 0.05;
/// Many classes have many decision values for each probe, and get fewer probes.
const MOST_PROBED: usize = 1 << 20;
/// Probes meet the support vectors in `f64` so many at a time.
const CONVERTED_AT_ONCE: usize = 256;
/// The errors of a kernel that grows with the rows are trusted for squared norms up to so many
/// times the support vectors'. A radial kernel fades, so its rows need only fit `f32`.
const REACH: f64 = 4.0;
const RADIAL_REACH: f64 = 1e30;
/// Under a radial kernel, outlying support vectors spoil only the rows near them. Those beyond this
/// share of them are left to `f64`, if that makes the rest accurate.
const INNER_SHARE: f64 = 0.99;
/// `f32` has no room for sums of larger coefficients, or for the digits of a smaller margin.
const LARGEST_COEFFICIENT: f64 = 1e15;
const SMALLEST_MARGIN: f64 = 1e-9;

pub struct Rough {
    pub expansion: Expansion<f32>,
    /// The largest squared norm of a row that it may score.
    pub reach: f64,
    /// How far its sums may be off, if that is too far for decision values.
    pub doubt: Option<f64>,
}

struct Trial<'a> {
    svm: &'a Svm,
    layout: &'a Layout,
    samples: &'a Samples<f32>,
    expansion: &'a Expansion<f32>,
    /// Each support vector's largest coefficient, and the error of its values.
    terms: Vec<(f64, f64)>,
}

impl Rough {
    /// `None` if the model is beyond this precision, even for classes.
    pub fn new(svm: &Svm, layout: &Layout, precision: Precision) -> Option<Self> {
        let samples = &Samples::<f32>::all(layout, precision, &svm.support_vectors);
        let mut terms: Vec<(f64, f64)> = samples
            .exposures(svm.kernel)
            .into_iter()
            .map(|it| (0.0, precision.error(it)))
            .collect();
        for &(at, term) in svm.machines.iter().flat_map(|machine| &machine.terms) {
            terms[at as usize].0 = term.abs().max(terms[at as usize].0);
        }
        let largest = samples.largest_squared_norm();
        if !svm.kernel.suits_f32(largest)
            || terms.iter().any(|&(term, _)| term >= LARGEST_COEFFICIENT)
        {
            return None;
        }
        let expansion = Expansion::new(layout, svm, samples);
        let trial = Trial { svm, layout, samples, expansion: &expansion, terms };
        let (error, margin) = trial.within(largest)?;
        let reach = if svm.kernel.is_radial() { RADIAL_REACH } else { REACH * largest };
        if error <= ACCURACY * margin {
            return Some(Self { expansion, reach, doubt: None });
        }
        let mut norms: Vec<f64> =
            samples.indices().into_iter().map(|at| samples.squared_norm(at)).collect();
        let inner = *norms
            .select_nth_unstable_by((INNER_SHARE * samples.len() as f64) as usize, f64::total_cmp)
            .1;
        let has_outliers = svm.kernel.is_radial() && largest > REACH * inner;
        if has_outliers && trial.within(inner).is_some_and(|(error, _)| error <= ACCURACY * margin)
        {
            return Some(Self { expansion, reach: inner, doubt: None });
        }
        let is_useful = svm.task != Task::Regression && SAFETY * error < MOST_DOUBT * margin;
        is_useful.then_some(Self { expansion, reach, doubt: Some(SAFETY * error) })
    }
}

impl Trial<'_> {
    /// The error for rows up to a squared norm, and the margin that it counts against.
    fn within(&self, reach: f64) -> Option<(f64, f64)> {
        let Self { svm, layout, samples, expansion, .. } = *self;
        let inside: Vec<u32> =
            samples.indices().into_iter().filter(|&at| samples.squared_norm(at) <= reach).collect();
        let terms: Vec<(f64, f64)> = inside.iter().map(|&at| self.terms[at as usize]).collect();
        let count = PROBES.min(MOST_PROBED.div_ceil(svm.machines.len()));
        let probes: Vec<u32> =
            precision::probes(&terms, count).into_iter().map(|at| inside[at]).collect();
        let rough = LazyCell::new(|| expansion.sums(svm, layout, &samples.select(&probes)));
        let margin = match svm.task {
            Task::Classification { .. } => 1.0,
            Task::OneClass => {
                svm.machines[0].terms.iter().map(|(_, term)| term).sum::<f64>().min(1.0)
            }
            Task::Regression => {
                let (low, high) = rough
                    .iter()
                    .fold((f64::MAX, f64::MIN), |(low, high), &sum| (low.min(sum), high.max(sum)));
                (high - low) / 2.0
            }
        };
        let largest = terms.iter().map(|&(_, error)| error).fold(0.0, f64::max);
        let estimate = |machine: &Machine| {
            precision::estimate(
                machine.terms.iter().map(|&(at, term)| (term, self.terms[at as usize].1)),
                largest,
            )
        };
        let estimate = svm.machines.iter().map(estimate).fold(0.0, f64::max);
        let errors = || {
            probe_exactly(svm, layout, &probes)
                .into_iter()
                .zip(&*rough)
                .map(|(exact, rough)| exact - rough)
        };
        let Ok(error) =
            precision::assess(estimate, ACCURACY * margin, || Ok::<_, Infallible>(errors()));
        (margin >= SMALLEST_MARGIN).then_some((error, margin))
    }
}

/// A line of machines for each of a few support vectors, in `f64`. The few are packed, and not the many.
fn probe_exactly(svm: &Svm, layout: &Layout, probes: &[u32]) -> Vec<f64> {
    let convert =
        |rows: &[u32]| Samples::<f64>::chosen(layout, Precision::F64, &svm.support_vectors, rows);
    let (few, stride) = (convert(probes), padded(probes.len()));
    let panels = Panels::pack(layout, &few, &few.indices());
    let all = Vec::from_iter(0..svm.support_vectors.len() as u32);
    let mut values = vec![0.0; all.len() * stride];
    let cycles = values.len() as f64 * layout.cycles_per_value(Precision::F64);
    let pieces = all.chunks(CONVERTED_AT_ONCE).zip(values.chunks_mut(CONVERTED_AT_ONCE * stride));
    crate::parallel::for_each(pieces, cycles, |_, (rows, lines)| {
        let samples = convert(rows);
        Operator { layout, samples: &samples, panels: &panels }.for_each_tile(
            &samples.indices(),
            Operator::<f64>::NARROWEST,
            |tile| tile.copy_to(lines, stride),
        );
    });
    let mut sums = vec![0.0; probes.len() * svm.machines.len()];
    for (at, machine) in svm.machines.iter().enumerate() {
        let mut own = vec![0.0; probes.len()];
        machine.terms.iter().for_each(|&(place, term)| {
            add_scaled(&mut own, term, &values[place as usize * stride..])
        });
        sums[at..]
            .iter_mut()
            .step_by(svm.machines.len())
            .zip(own)
            .for_each(|(sum, own)| *sum = own);
    }
    sums
}
