//! From decision values to probabilities.

use serde::{Deserialize, Serialize};

use super::{Machine, class_pairs};

/// Pairwise probabilities are kept this far from 0 and 1, as in LIBSVM.
const LEAST_PROBABILITY: f64 = 1e-7;

/// A slope must explain this much more than the prior alone, in units of log likelihood. That is
/// Akaike's price for one more parameter.
const LEAST_EVIDENCE: f64 = 1.0;

/// A decision value, and what its row really was.
#[derive(Clone, Copy)]
pub(crate) struct Observation {
    pub decision: f64,
    pub is_positive: bool,
    pub weight: f64,
}

/// P(positive) = 1 / (1 + exp(−(slope × f + intercept))).
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Sigmoid {
    pub slope: f64,
    pub intercept: f64,
}

impl Sigmoid {
    pub fn probability(self, decision: f64) -> f64 {
        1.0 / (1.0 + (-self.logit(decision)).exp())
    }

    fn logit(self, decision: f64) -> f64 {
        self.slope * decision + self.intercept
    }

    /// Fits by Newton's method with backtracking, on Platt's smoothed targets (Lin, Lin and Weng,
    /// Machine Learning 68, 2007). Decision values that show no sign of rising with the positive
    /// class give a slope of 0, which answers every row with the prior.
    pub(crate) fn fit(observations: &[Observation]) -> Self {
        let count = observations.len() as f64;
        let positives = observations.iter().filter(|seen| seen.is_positive).count() as f64;
        let mean_weight = observations.iter().map(|seen| seen.weight).sum::<f64>() / count;
        let smoothed = [1.0 / (count - positives + 2.0), (positives + 1.0) / (positives + 2.0)];
        let points: Vec<[f64; 3]> = observations
            .iter()
            .map(|seen| {
                [seen.decision, smoothed[usize::from(seen.is_positive)], seen.weight / mean_weight]
            })
            .collect();
        let loss = |sigmoid: Self| -> f64 {
            let term = |&[f, target, weight]: &[f64; 3]| {
                let z = sigmoid.logit(f);
                weight * (z.max(0.0) + (-z.abs()).exp().ln_1p() - target * z)
            };
            points.iter().map(term).sum()
        };
        let expected: f64 = points.iter().map(|[_, target, weight]| target * weight).sum();
        let odds = if points.is_empty() { 1.0 } else { expected / (count - expected) };
        let prior = Self { slope: 0.0, intercept: odds.ln() };
        let (mut best, mut best_loss) = (prior, loss(prior));
        for _ in 0..100 {
            let ([mut by_slope, mut by_intercept], [mut ff, mut f1, mut ones]) =
                ([0.0; 2], [1e-12, 0.0, 1e-12]);
            for &[f, target, weight] in &points {
                let p = best.probability(f);
                let (residual, variance) = (weight * (p - target), weight * p * (1.0 - p));
                (by_slope, by_intercept) = (by_slope + residual * f, by_intercept + residual);
                (ff, f1, ones) = (ff + variance * f * f, f1 + variance * f, ones + variance);
            }
            let determinant = ff * ones - f1 * f1;
            let step = [
                (f1 * by_intercept - ones * by_slope) / determinant,
                (f1 * by_slope - ff * by_intercept) / determinant,
            ];
            let descent = by_slope * step[0] + by_intercept * step[1];
            let accepted = (0..30).map(|halvings| 0.5f64.powi(halvings)).find_map(|length| {
                let trial = Self {
                    slope: best.slope + length * step[0],
                    intercept: best.intercept + length * step[1],
                };
                Some((trial, loss(trial)))
                    .filter(|&(_, loss)| loss <= best_loss + 1e-4 * length * descent)
            });
            let Some(accepted) = accepted else { break };
            (best, best_loss) = accepted;
            if descent > -1e-9 {
                break;
            }
        }
        // A handful of rows cannot give much evidence, even when they are perfectly in order.
        let needed = LEAST_EVIDENCE.min(loss(prior) / 20.0);
        if best.slope > 0.0 && loss(prior) - best_loss > needed { best } else { prior }
    }
}

/// Couples the machines' pairwise probabilities into one for each class, by the second method of
/// Wu, Lin and Weng (JMLR 5, 2004). Sweeping in `precedence` order and stopping where LIBSVM does
/// reproduces its probabilities for the models it wrote.
pub fn couple(machines: &[Machine], decisions: &[f64], precedence: &[usize], out: &mut [f64]) {
    let count = out.len();
    let pairwise = machines.iter().zip(decisions).map(|(machine, &decision)| {
        let probability = machine.sigmoid.map_or(0.5, |sigmoid| sigmoid.probability(decision));
        probability.clamp(LEAST_PROBABILITY, 1.0 - LEAST_PROBABILITY)
    });
    let mut q = vec![0.0; count * count];
    for ((negative, positive), p) in class_pairs(count).zip(pairwise) {
        if count == 2 {
            return out.copy_from_slice(&[1.0 - p, p]);
        }
        q[negative * count + negative] += p * p;
        q[positive * count + positive] += (1.0 - p) * (1.0 - p);
        q[negative * count + positive] = -p * (1.0 - p);
        q[positive * count + negative] = -p * (1.0 - p);
    }
    out.fill(1.0 / count as f64);
    let dot = |a: &[f64], b: &[f64]| -> f64 { a.iter().zip(b).map(|(a, b)| a * b).sum() };
    let mut qp = vec![0.0; count];
    for _ in 0..count.max(100) {
        qp.iter_mut().zip(q.chunks(count)).for_each(|(qp, line)| *qp = dot(line, out));
        let mut pqp = dot(out, &qp);
        if qp.iter().all(|qp| (qp - pqp).abs() < 0.005 / count as f64) {
            break;
        }
        for &class in precedence {
            let line = &q[class * count..][..count];
            let change = (pqp - qp[class]) / line[class];
            let shrink = 1.0 / (1.0 + change);
            out[class] += change;
            pqp = (pqp + change * (change * line[class] + 2.0 * qp[class])) * shrink * shrink;
            for ((p, qp), q) in out.iter_mut().zip(&mut qp).zip(line) {
                (*p, *qp) = (*p * shrink, (*qp + change * q) * shrink);
            }
        }
    }
}
