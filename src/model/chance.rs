//! Telling a model that has learnt something from one that was lucky.

use super::Metrics;

/// A score within so many standard errors of chance is chance. Folds and searches both add luck.
const STANDARD_ERRORS: f64 = 3.0;
/// On a few rows nothing is that far from chance, so this far is always enough.
const CLEAR_LEAD: f64 = 0.25;

/// Whether the out-of-fold answers could be luck, among so many `independent` rows.
pub fn could_be_luck(metrics: &Metrics, independent: usize) -> bool {
    let is_luck =
        |lead: f64, standard_error: f64| lead <= (STANDARD_ERRORS * standard_error).min(CLEAR_LEAD);
    let scores = match metrics {
        Metrics::Classification(scores) => scores,
        Metrics::Regression(scores) => {
            return scores
                .r2
                .is_some_and(|r2| is_luck(r2, 1.0 / independent.min(scores.rows) as f64));
        }
    };
    let (rows, sizes) = (
        scores.rows as f64,
        scores.per_class.iter().map(|own| own.rows as f64).filter(|&rows| rows > 0.0),
    );
    let (count, shrinkage) = (sizes.clone().count() as f64, (independent as f64 / rows).min(1.0));
    let rarity: f64 = sizes.clone().map(|rows| 1.0 / (rows * shrinkage)).sum();
    if let Some(auc) = scores.auc {
        return is_luck(auc - 0.5, (rarity / 12.0).sqrt());
    }
    // Rare classes make the balanced accuracy unsteady, and a very common one blunts the accuracy.
    let commonest = sizes.fold(0.0, f64::max) / rows;
    count > 1.0
        && is_luck(
            scores.accuracy - commonest,
            (commonest * (1.0 - commonest) / (rows * shrinkage)).sqrt(),
        )
        && scores.balanced_accuracy.is_some_and(|score| {
            is_luck(score - 1.0 / count, ((count - 1.0) * rarity).sqrt() / (count * count))
        })
}
