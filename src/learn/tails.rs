//! Finding the features whose few largest values would drown out all the others.

use rayon::prelude::*;
use svm::Rows;

use super::spread_out;
use crate::model::Bend;
use crate::model::encoding::median;

/// In deviations from the mean. A feature that reaches no further is not looked at.
pub const LEAST_REACH: f64 = 3.0;
const SAMPLE_ROWS: usize = 4096;
/// Fewer values than this do not show which of them are unusual.
const FEWEST_VALUES: usize = 20;
/// A cell is wild if it is this many times further from the median than nine in ten are.
const WILD_FACTOR: f64 = 10.0;
/// Wild cells are brought in to the other values, or to this many of their deviations.
const CLIP_DEVIATIONS: f64 = 5.0;
/// Positive values more skewed than this have a heavy tail.
const HEAVY_SKEW: f64 = 2.0;

/// The bends for those of `features` that need one.
pub fn bends(rows: &Rows, features: &[usize], linear_targets: Option<&[f64]>) -> Vec<Bend> {
    let sample = spread_out(rows.len(), SAMPLE_ROWS);
    let bend_of = |&feature: &usize| {
        let all = || rows.iter().map(move |row| row.get(feature));
        let values: Vec<f64> =
            sample.iter().map(|&row| rows.row(row as usize).get(feature)).collect();
        let mut bend = Bend { feature, asinh_unit: heavy_tail_unit(&values), clip: None };
        let values: Vec<f64> = values.iter().map(|&value| bend.apply(value)).collect();
        if let Some([low, high]) = fences(&values) {
            let [from, to] =
                [low, high].map(|fence| bend.asinh_unit.map_or(fence, |unit| fence.sinh() * unit));
            if all().any(|value| value < from || value > to) {
                bend.clip = Some(clip_bounds(
                    values.into_iter().filter(|value| (low..=high).contains(value)),
                ));
            }
        }
        let helps = |targets: &[f64]| {
            correlation(all().map(|value| bend.apply(value)), targets) > correlation(all(), targets)
        };
        (bend.asinh_unit.is_some() || bend.clip.is_some())
            .then_some(bend)
            .filter(|_| linear_targets.is_none_or(helps))
    };
    features.par_iter().filter_map(bend_of).collect()
}

/// The bounds beyond which a value is wild. Values at the median, as most may be, do not count.
fn fences(values: &[f64]) -> Option<[f64; 2]> {
    let middle = median(&mut values.to_vec());
    let mut distances: Vec<f64> = values
        .iter()
        .map(|value| (value - middle).abs())
        .filter(|&distance| distance > 0.0)
        .collect();
    let ninth_tenth = (distances.len() >= FEWEST_VALUES).then(|| distances.len() * 9 / 10 - 1)?;
    let reach = WILD_FACTOR * *distances.select_nth_unstable_by(ninth_tenth, f64::total_cmp).1;
    Some([middle - reach, middle + reach])
}

/// Half the median of the positive values, if none is negative and they have a heavy tail.
fn heavy_tail_unit(values: &[f64]) -> Option<f64> {
    let [low, high] = fences(values)?;
    let tame = values.iter().copied().filter(|value| (low..=high).contains(value));
    let mut positive: Vec<f64> = tame.clone().filter(|&value| value > 0.0).collect();
    let [mean, deviation] = moments(positive.iter().copied());
    let skew = positive.iter().map(|value| ((value - mean) / deviation).powi(3)).sum::<f64>()
        / positive.len() as f64;
    let is_heavy =
        positive.len() >= FEWEST_VALUES && skew > HEAVY_SKEW && { tame }.all(|value| value >= 0.0);
    is_heavy.then(|| median(&mut positive) / 2.0).filter(|unit| unit.is_normal())
}

fn clip_bounds(tame: impl Iterator<Item = f64> + Clone) -> [f64; 2] {
    let [mean, deviation] = moments(tame.clone());
    let reach = CLIP_DEVIATIONS * deviation;
    tame.fold([mean - reach, mean + reach], |[low, high], value| [low.min(value), high.max(value)])
}

/// The mean and the deviation.
fn moments(values: impl Iterator<Item = f64> + Clone) -> [f64; 2] {
    let count = values.clone().count() as f64;
    let mean = values.clone().sum::<f64>() / count;
    [mean, (values.map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt()]
}

/// The size of the correlation, times a factor that depends on the targets alone.
fn correlation(values: impl Iterator<Item = f64>, targets: &[f64]) -> f64 {
    let values: Vec<f64> = values.collect();
    let [mean, deviation] = moments(values.iter().copied());
    (values.iter().zip(targets).map(|(value, target)| (value - mean) * target).sum::<f64>()
        / deviation)
        .abs()
}
