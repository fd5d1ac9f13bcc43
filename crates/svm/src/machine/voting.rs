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
        *score = votes + squeezed(*score);
    }
    first_best(&votes, precedence)
}

/// The class that beats every other by more than `doubt`, if one does. It would have the most votes,
/// and is found by at most two `decision`s a class, where a vote needs one for each pair.
pub fn knockout(classes: usize, decision: impl Fn(usize) -> f64, doubt: f64) -> Option<usize> {
    // The place of each pair among `class_pairs`.
    let of_pair = |negative: usize, positive: usize| {
        decision(negative * (2 * classes - negative - 1) / 2 + positive - negative - 1)
    };
    let (mut champion, mut is_clear) = (0, true);
    for challenger in 1..classes {
        let lead = of_pair(champion, challenger);
        (champion, is_clear) =
            if lead >= 0.0 { (challenger, true) } else { (champion, is_clear && lead < -doubt) };
    }
    (is_clear && (0..champion).all(|earlier| of_pair(earlier, champion) > doubt))
        .then_some(champion)
}

fn squeezed(sum: f64) -> f64 {
    sum / (3.0 * (sum.abs() + 1.0))
}

/// One of `vote`'s scores, from the machines that pit `class` against each other class in turn.
pub fn class_score(class: usize, decisions: &[f64]) -> f64 {
    let (as_positive, as_negative) = decisions.split_at(class);
    let votes = as_positive.iter().filter(|&&decision| decision >= 0.0).count()
        + as_negative.iter().filter(|&&decision| decision < 0.0).count();
    votes as f64 + squeezed(as_positive.iter().sum::<f64>() - as_negative.iter().sum::<f64>())
}

/// The class with the highest value, a tie going to the one that comes first in `precedence`.
pub fn first_best(values: &[f64], precedence: &[usize]) -> usize {
    precedence
        .iter()
        .fold(precedence[0], |best, &class| if values[class] > values[best] { class } else { best })
}
