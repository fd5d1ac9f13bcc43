//! Decision values of a row whose features are swapped for another's, a few at a time.
//!
//! A kernel depends on a sum over features. Keeping that sum for each support vector makes a swap
//! cost the features that it changes, and not the whole row.

use std::borrow::Cow;

use super::{Machine, Svm};
use crate::kernel::activate;
use crate::kernel::simd::{add_scaled, padded};
use crate::{Control, Error, Kernel, Reservation, Row, Rows, SparseRows};

/// Roughly what a decision value costs for each support vector, in CPU cycles.
const CYCLES_PER_VECTOR: f64 = 10.0;

pub struct Swapper<'a> {
    kernel: Kernel,
    machines: Cow<'a, [Machine]>,
    /// Each vector's training row, under a radial kernel.
    support_rows: &'a [u32],
    /// A row for each feature: the vectors that have it, and its values less its centre.
    starts: Vec<usize>,
    places: Vec<u32>,
    values: Vec<f64>,
    /// For a radial kernel, the mean of each feature that every vector has. Otherwise 0.
    centres: Vec<f64>,
    centred: Vec<usize>,
    /// The sums of the row that is all centres.
    origin: Vec<f64>,
    zeros: Vec<f64>,
    count: usize,
    _held: Reservation,
}

/// A row part of the way to becoming another.
#[derive(Clone)]
pub struct Blend {
    /// x·z for each vector or, with `shift` added, −‖x−z‖²/2 under a radial kernel.
    sums: Vec<f64>,
    shift: f64,
    kernel_values: Vec<f64>,
}

/// One feature's change.
#[derive(Clone, Copy)]
pub struct Swap {
    pub feature: usize,
    from: f64,
    to: f64,
}

impl Swap {
    /// What makes one row another, by ascending feature.
    pub fn between(from: Row<'_>, to: Row<'_>) -> Vec<Self> {
        let mut swaps = Vec::new();
        from.for_each(|feature, from| {
            swaps.extend((from != 0.0).then(|| Self { feature, from, to: to.get(feature) }));
        });
        to.for_each(|feature, to| {
            swaps.extend((to != 0.0 && from.get(feature) == 0.0).then_some(Self {
                feature,
                from: 0.0,
                to,
            }));
        });
        swaps.retain(|swap| swap.from != swap.to);
        swaps.sort_by_key(|swap| swap.feature);
        swaps
    }

    /// One that goes only a share of the way.
    pub fn partly(self, share: f64) -> Self {
        Self { to: self.to - (1.0 - share) * (self.to - self.from), ..self }
    }

    pub fn squared_length(self) -> f64 {
        (self.to - self.from).powi(2)
    }
}

impl<'a> Swapper<'a> {
    /// `width` is that of the rows that `svm` scores.
    pub fn new(svm: &'a Svm, width: usize, control: &Control) -> Result<Self, Error> {
        let held = control.memory.reserve(
            svm.support_vectors.stored() * 12 + svm.support_rows.len() * 48 + width * 64,
        )?;
        let mut machines = Cow::Borrowed(&svm.machines[..]);
        let support_rows = if svm.kernel.is_radial() { &svm.support_rows[..] } else { &[] };
        let vectors = match (svm.kernel, &svm.machines[..]) {
            (Kernel::Linear, [machine]) => {
                machines = vec![Machine { terms: vec![(0, 1.0)], ..*machine }].into();
                Cow::Owned(Rows::dense(1, width, svm.weights(machine)))
            }
            // Looking a value up is the inner product with a unit vector.
            (Kernel::Precomputed, _) => {
                let mut units = SparseRows::new(width);
                for &row in &svm.support_rows {
                    units.push(row, 1.0);
                    units.end_row();
                }
                Cow::Owned(Rows::Sparse(units))
            }
            _ => Cow::Borrowed(&svm.support_vectors),
        };
        let (count, (starts, places, mut values)) = (vectors.len(), by_feature(&vectors));
        let (mut centres, mut centred, mut origin) =
            (vec![0.0; width], Vec::new(), vec![0.0; padded(count.max(1))]);
        for (feature, span) in starts.windows(2).enumerate().filter(|_| svm.kernel.is_radial()) {
            let own = &mut values[span[0]..span[1]];
            if own.len() == count && count > 0 {
                centres[feature] = own.iter().sum::<f64>() / count as f64;
                own.iter_mut().for_each(|value| *value -= centres[feature]);
                centred.push(feature);
            }
            for (&at, value) in places[span[0]..].iter().zip(own) {
                origin[at as usize] -= value.powi(2) / 2.0;
            }
        }
        let zeros = vec![0.0; origin.len()];
        Ok(Self {
            kernel: svm.kernel,
            machines,
            support_rows,
            starts,
            places,
            values,
            centres,
            centred,
            origin,
            zeros,
            count,
            _held: held,
        })
    }

    /// Roughly what it costs, in CPU cycles, to make one row another in `steps` and score each.
    pub fn cycles(&self, steps: usize) -> f64 {
        let squares = self.starts.windows(2).map(|span| ((span[1] - span[0]) as f64).powi(2));
        (steps * self.count) as f64 * CYCLES_PER_VECTOR
            + 4.0 * squares.sum::<f64>() / self.count.max(1) as f64
    }

    /// The memory that a [`Blend`] takes.
    pub fn blend_bytes(&self) -> usize {
        16 * self.origin.len()
    }

    pub fn start(&self, row: Row<'_>) -> Blend {
        let mut blend = Blend { sums: self.origin.clone(), shift: 0.0, kernel_values: Vec::new() };
        let from_centre =
            |&feature: &usize| Swap { feature, from: self.centres[feature], to: row.get(feature) };
        let mut swaps: Vec<Swap> = self.centred.iter().map(from_centre).collect();
        row.for_each(|feature, to| {
            let is_left = to != 0.0 && self.centred.binary_search(&feature).is_err();
            swaps.extend(is_left.then_some(Swap { feature, from: 0.0, to }));
        });
        self.swap(&mut blend, &swaps);
        blend
    }

    pub fn swap(&self, blend: &mut Blend, swaps: &[Swap]) {
        for &Swap { feature, from, to } in swaps {
            let (step, centre) = (to - from, self.centres.get(feature).copied().unwrap_or(0.0));
            if self.kernel.is_radial() {
                blend.shift -= step * (to - centre).midpoint(from - centre);
            }
            let Some(&[start, end]) = self.starts.get(feature..feature + 2) else { continue };
            let values = &self.values[start..end];
            if values.len() == self.count {
                add_scaled(&mut blend.sums, step, values);
            } else {
                for (&at, value) in self.places[start..end].iter().zip(values) {
                    blend.sums[at as usize] += step * value;
                }
            }
        }
    }

    /// The support vector that is this training row, if any is and the kernel peaks there.
    pub fn peak_of(&self, row: u32) -> Option<usize> {
        self.support_rows.iter().position(|&own| own == row)
    }

    /// Those of `machines`, without the term of the support vector at `left_out`.
    pub fn decision_values(
        &self,
        blend: &mut Blend,
        machines: &[usize],
        left_out: Option<usize>,
    ) -> Vec<f64> {
        let Blend { sums, shift, kernel_values } = blend;
        kernel_values.clear();
        kernel_values.extend(sums.iter().map(|sum| sum + *shift));
        activate(self.kernel, [0.0].into_iter(), &self.zeros, kernel_values);
        if let Some(at) = left_out {
            kernel_values[at] = 0.0;
        }
        let value = |&at: &usize| {
            let Machine { terms, bias, .. } = &self.machines[at];
            // Four sums at once do not wait for each other.
            let mut sums = [*bias, 0.0, 0.0, 0.0];
            for terms in terms.chunks(4) {
                for (sum, &(at, term)) in sums.iter_mut().zip(terms) {
                    *sum += term * kernel_values[at as usize];
                }
            }
            sums.iter().sum::<f64>()
        };
        machines.iter().map(value).collect()
    }
}

/// Where each feature's entries start, and their rows and values. Zeros are left out.
fn by_feature(rows: &Rows) -> (Vec<usize>, Vec<u32>, Vec<f64>) {
    let mut starts = vec![0; rows.width() + 1];
    rows.iter().for_each(|row| {
        row.for_each(|feature, value| starts[feature + 1] += usize::from(value != 0.0))
    });
    (0..rows.width()).for_each(|feature| starts[feature + 1] += starts[feature]);
    let total = starts[rows.width()];
    let (mut next, mut places, mut values) = (starts.clone(), vec![0; total], vec![0.0; total]);
    for (place, row) in (0..).zip(rows.iter()) {
        row.for_each(|feature, value| {
            if value != 0.0 {
                (places[next[feature]], values[next[feature]]) = (place, value);
                next[feature] += 1;
            }
        });
    }
    (starts, places, values)
}
