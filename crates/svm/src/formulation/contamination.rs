//! Moving a one-class machine's bias so that it flags a given share of its training rows.

use super::Trainer;
use crate::{Error, Svm, Task};

/// Values closer than this share of the largest count as tied, since scoring rounds differently.
const TIE: f64 = 1e-6;

impl Trainer<'_> {
    /// `svm` must be this trainer's. Rows that tie at the cut all stay inliers.
    pub fn flag_share(&self, svm: &mut Svm, share: f64) -> Result<(), Error> {
        if svm.task != Task::OneClass {
            return Err(Error::Invalid("only one-class machines flag rows"));
        }
        let rows = self.examples(0);
        let values = self.training_values(svm, &svm.machines[0], &rows.rows)?;
        let mut ranked: Vec<(f64, f64)> = values.into_iter().zip(rows.weights).collect();
        ranked.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let bias = svm.machines[0].bias;
        let tie =
            TIE * ranked.iter().fold(0.0, |size, (value, _)| f64::abs(value - bias).max(size));
        let mut left = share * ranked.iter().map(|(_, weight)| weight).sum::<f64>();
        let is_inlier = |&(_, weight): &(f64, f64)| {
            left -= weight;
            left < -weight / 2.0
        };
        let lowest_inlier = ranked[ranked.iter().position(is_inlier).unwrap_or(ranked.len() - 1)].0;
        let highest_outlier = ranked
            .iter()
            .map(|&(value, _)| value)
            .rfind(|&value| value < lowest_inlier - 2.0 * tie);
        svm.machines[0].bias -=
            highest_outlier.map_or(lowest_inlier - tie, |value| value.midpoint(lowest_inlier));
        Ok(())
    }
}
