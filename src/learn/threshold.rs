//! Where the positive class begins to be predicted: as given, or as out-of-fold values show.

use super::Recipe;
use crate::error::{Error, Result};
use crate::model::{Cut, Metric, Ranking};

/// A precision that fewer predicted rows than this reach is luck, if there are so many to find.
const FEWEST_PREDICTED: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum ThresholdRule {
    Given(f64),
    /// At least one is there.
    AtLeast {
        recall: Option<f64>,
        precision: Option<f64>,
    },
    BestF1,
    BestBalancedAccuracy,
}

impl ThresholdRule {
    /// `classes` is 2 for one-class, and 0 for regression.
    pub fn of(recipe: &Recipe, classes: usize, has_probabilities: bool) -> Result<Option<Self>> {
        let asked = ["threshold", "min_recall", "min_precision", "positive"]
            .into_iter()
            .find(|name| recipe.given.has(name));
        if classes != 2 {
            let found = if classes == 0 {
                "this is a regression".into()
            } else {
                format!("the target has {classes}")
            };
            return asked.map_or(Ok(None), |option| {
                Err(Error::option(option, format!("needs two classes, and {found}")))
            });
        }
        Ok(match (recipe.threshold, recipe.min_recall, recipe.min_precision, recipe.metric) {
            (Some(value), None, None, _) if has_probabilities && !(0.0 < value && value < 1.0) => {
                return Err(Error::option(
                    "threshold",
                    format!(
                        "is a probability here, so it must be above 0 and under 1, not {value}"
                    ),
                ));
            }
            (Some(value), None, None, _) => Some(Self::Given(value)),
            (Some(_), ..) => {
                return Err(Error::option(
                    "threshold",
                    "cannot be given with `min_recall` or `min_precision`, which choose it",
                ));
            }
            (None, None, None, Some(Metric::F1)) => Some(Self::BestF1),
            (None, None, None, Some(Metric::BalancedAccuracy)) => Some(Self::BestBalancedAccuracy),
            (None, None, None, _) => None,
            (None, recall, precision, _) => Some(Self::AtLeast { recall, precision }),
        })
    }

    pub fn given(self) -> Option<f64> {
        if let Self::Given(value) = self { Some(value) } else { None }
    }

    pub fn chooses(self) -> bool {
        self.given().is_none()
    }

    /// `ranking` is that of the out-of-fold values, if they have both classes.
    pub fn choose(self, ranking: impl FnOnce() -> Option<Ranking>) -> Result<f64> {
        if let Some(value) = self.given() {
            return Ok(value);
        }
        let ranking = ranking().ok_or_else(|| {
            Error::unusable("unreachable", "no threshold can be chosen, since the rows that the folds are judged on lack a class").field("threshold")
        })?;
        let best = |cuts: &[Cut], score: fn(&Ranking, Cut) -> f64| {
            cuts.iter()
                .rev()
                .max_by(|&&a, &&b| score(&ranking, a).total_cmp(&score(&ranking, b)))
                .copied()
        };
        let cuts = &ranking.cuts[..];
        let chosen = match self {
            Self::AtLeast { recall, precision } => {
                let is_short = |cut: &Cut| {
                    ranking.recall(*cut) < recall.unwrap_or(0.0)
                        || precision.is_some()
                            && cut.rows() < FEWEST_PREDICTED.min(ranking.positives)
                };
                let cuts = &cuts[cuts.partition_point(is_short)..];
                let Some(precision) = precision else { return Ok(cuts[0].threshold) };
                let precise: Vec<Cut> =
                    cuts.iter().copied().filter(|cut| cut.precision() >= precision).collect();
                let chosen =
                    best(&precise, if recall.is_some() { Ranking::f1 } else { Ranking::recall });
                chosen.ok_or_else(|| {
                    unreachable_precision(
                        &ranking,
                        best(cuts, |_, cut| cut.precision()).unwrap_or(cuts[0]),
                        precision,
                        recall,
                    )
                })?
            }
            _ => best(
                cuts,
                if self == Self::BestF1 { Ranking::f1 } else { Ranking::balanced_accuracy },
            )
            .unwrap_or(cuts[0]),
        };
        Ok(chosen.threshold)
    }
}

fn unreachable_precision(
    ranking: &Ranking,
    best: Cut,
    precision: f64,
    recall: Option<f64>,
) -> Error {
    let rounded_down = |share: f64| (share * 1e3).floor() / 1e3;
    let beside = recall.map_or(String::new(), |recall| format!(" with a recall of {recall}"));
    let message = format!(
        "`min_precision`: {precision} cannot be reached{beside}; out of fold, the best is a precision of {} at a recall of {}",
        rounded_down(best.precision()),
        rounded_down(ranking.recall(best))
    );
    Error::unusable("unreachable", message).field("min_precision")
}
