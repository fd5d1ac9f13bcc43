//! How a column's values are spread, and how far other rows have moved from that.

use serde::{Deserialize, Serialize};
use svm::Answers;

/// Amounts are cut into tenths, which keeps the noise of a small sample low. Codes have no order
/// that would make neighbours alike, so each common one needs a bin of its own.
pub const PARTS_OF_AMOUNTS: usize = 10;
pub const PARTS_OF_CODES: usize = 40;

/// Values are compared as `f32`, so that 0.1 is the same from a NumPy file as from a CSV.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    /// Where each bin but the first begins.
    cuts: Vec<f32>,
    /// For each bin, and then for the values that are NaN.
    counts: Vec<u32>,
}

#[derive(Debug, Clone, Copy)]
pub struct Comparison {
    /// The total variation distance, less the most that chance gives on average.
    pub excess: f64,
    /// 1/n + 1/m for the sizes of the two samples, which bounds the variance of the distance.
    pub smallness: f64,
}

fn narrowed(value: f64) -> f32 {
    (value as f32).clamp(f32::MIN, f32::MAX.next_down())
}

impl Histogram {
    /// About `parts` bins with equal shares. A cut value that recurs has a bin to itself, and what
    /// lies beyond either end has another.
    pub fn new(values: impl Iterator<Item = f64>, parts: usize) -> Self {
        let (mut sorted, gaps): (Vec<f32>, Vec<f32>) =
            values.map(narrowed).partition(|value| !value.is_nan());
        // As integers they sort in half the time. Turning the bits of the negative is its own inverse.
        let turn =
            |bits: &mut [i32]| bits.iter_mut().for_each(|bits| *bits ^= (*bits >> 31) & i32::MAX);
        let bits = bytemuck::cast_slice_mut(&mut sorted);
        turn(bits);
        bits.sort_unstable();
        turn(bits);
        let mut cuts = Vec::from_iter(sorted.first().copied());
        for part in (0..=parts).filter(|_| !sorted.is_empty()) {
            let at = part * (sorted.len() - 1) / parts;
            let nearby = &sorted[at.saturating_sub(1)..sorted.len().min(at + 2)];
            let recurs = nearby.windows(2).any(|pair| pair[0] == pair[1]);
            cuts.extend(recurs.then_some(sorted[at]));
            cuts.extend((recurs || part > 0).then(|| sorted[at].next_up()));
        }
        cuts.sort_unstable_by(f32::total_cmp);
        cuts.dedup();
        let ends = cuts.iter().map(|&cut| sorted.partition_point(|&value| value < cut));
        let ends = ends.chain([sorted.len(), sorted.len() + gaps.len()]);
        let counts =
            ends.scan(0, |start, end| Some((end - std::mem::replace(start, end)) as u32)).collect();
        Self { cuts, counts }
    }

    /// Counts only the values under `cut`, the others, and the NaNs.
    pub fn split_at(cut: f64, values: impl Iterator<Item = f64>) -> Self {
        let cuts = vec![narrowed(cut)];
        Self { counts: count(&cuts, values), cuts }
    }

    pub fn of_answers(answers: &Answers) -> Self {
        let parts = if answers.classes.is_empty() { PARTS_OF_AMOUNTS } else { PARTS_OF_CODES };
        Self::new(predictions(answers), parts)
    }

    pub fn compare(&self, values: impl Iterator<Item = f64>) -> Comparison {
        let theirs = count(&self.cuts, values);
        let total = |counts: &[u32]| counts.iter().copied().map(f64::from).sum::<f64>().max(1.0);
        let (own_rows, their_rows) = (total(&self.counts), total(&theirs));
        let smallness = own_rows.recip() + their_rows.recip();
        let excess_in_bin = |(&own, &theirs): (&u32, &u32)| {
            let (own, theirs) = (f64::from(own), f64::from(theirs));
            let pooled = (own + theirs) / (own_rows + their_rows);
            let standard_error = (pooled * (1.0 - pooled) * smallness).sqrt();
            (own / own_rows - theirs / their_rows).abs() - standard_error
        };
        let excess = self.counts.iter().zip(&theirs).map(excess_in_bin).sum::<f64>() / 2.0;
        Comparison { excess: excess.max(0.0), smallness }
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + 4 * (self.cuts.len() + self.counts.len())
    }

    pub fn is_sound(&self) -> bool {
        self.counts.len() == self.cuts.len() + 2 && self.cuts.is_sorted()
    }
}

/// Each row's class, or in regression its value.
pub fn predictions(answers: &Answers) -> impl Iterator<Item = f64> {
    let values = if answers.classes.is_empty() { &answers.values[..] } else { &[] };
    answers.classes.iter().copied().map(f64::from).chain(values.iter().copied())
}

fn count(cuts: &[f32], values: impl Iterator<Item = f64>) -> Vec<u32> {
    let mut counts = vec![0; cuts.len() + 2];
    for value in values.map(narrowed) {
        let bin =
            if value.is_nan() { cuts.len() + 1 } else { cuts.partition_point(|&cut| cut <= value) };
        counts[bin] += 1;
    }
    counts
}
