//! One-vs-one voting.

use super::class_pairs;

/// The class with the most votes. `scores` gets scikit-learn's `ovr` values: each class's votes,
/// plus its summed decision values squeezed into (−⅓, ⅓).
pub fn vote(decisions: &[f64], precedence: &[usize], scores: &mut [f64]) -> usize {
    let mut votes = vec![0.0; scores.len()];
    scores.fill(0.0);
    for ((negative, positive), &decision) in class_pairs(scores.len()).zip(decisions) {
        let won = f64::from(decision >= 0.0);
        votes[positive] += won;
        votes[negative] += 1.0 - won;
        scores[positive] += decision;
        scores[negative] -= decision;
    }
    for (score, votes) in scores.iter_mut().zip(&votes) {
        *score = votes + *score / (3.0 * (score.abs() + 1.0));
    }
    first_best(&votes, precedence)
}

/// The class with the highest value, a tie going to the one that comes first in `precedence`.
pub fn first_best(values: &[f64], precedence: &[usize]) -> usize {
    precedence
        .iter()
        .fold(precedence[0], |best, &class| if values[class] > values[best] { class } else { best })
}
