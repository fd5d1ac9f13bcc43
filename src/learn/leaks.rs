//! Finding a column, or two, that give the target away.
//!
//! Rows are put in the order of a column, or of a blend of two, and each one's target is guessed from
//! its neighbours'. That needs no model, and catches any relation, rising or not.

use rayon::prelude::*;

use super::{Plan, spread_out};
use crate::error::{listed, quoted};
use crate::model::encoding::Key;
use crate::model::{Warning, WarningCode};

/// The rows looked at are as many as this many cells allow, within these bounds.
const CELLS: usize = 100_000;
const ROWS: (usize, usize) = (200, 2000);
/// With fewer rows than this, or fewer outside the commonest class, anything can look perfect.
const FEWEST_ROWS: usize = 50;
const FEWEST_OTHERS: usize = 15;
/// The share of a blind guess's error that a leak takes away: of wrong classes, or of squared ranks.
const CLASS_LEAK: f64 = 0.94;
const VALUE_LEAK: f64 = 0.995;
/// Pairs are tried among so many of the most telling columns of amounts, and of codes.
const PAIRED_AMOUNTS: usize = 30;
const PAIRED_CODES: usize = 6;

struct Column<'a> {
    name: &'a str,
    /// Codes are scattered, so that their order says nothing of the file's.
    keys: Vec<f64>,
    is_amount: bool,
    score: f64,
}

/// The targets of the rows looked at, which are in random order.
struct Judge {
    targets: Vec<f64>,
    /// For regression.
    ranks: Option<Vec<f64>>,
    blind_error: f64,
}

/// Rows of plain numbers have no columns that a person could have left in by mistake.
pub fn warning(plan: &Plan) -> Option<Warning> {
    let (data, count) = (&plan.data, plan.data.used().count());
    if !data.table.is_named() || count < 2 {
        return None;
    }
    let places = spread_out(data.rows.len(), (CELLS / count).clamp(ROWS.0, ROWS.1));
    let mut rows: Vec<u32> = places.into_iter().map(|at| data.rows[at as usize]).collect();
    fastrand::Rng::with_seed(0).shuffle(&mut rows);
    let targets = rows.iter().map(|&row| data.targets.as_number(row)).collect::<Option<_>>()?;
    let judge = Judge::new(targets, data.machine_type.regresses())?;
    let used: Vec<_> = data
        .used()
        .filter(|(name, _)| data.arrangement.time_column.as_deref() != Some(name))
        .collect();
    let mut columns: Vec<Column<'_>> = (used.into_par_iter())
        .filter_map(|(name, column)| {
            let key = |&row: &u32| match column.key(row as usize)? {
                Key::Amount(amount) => Some(amount + 0.0),
                Key::Code(code) => Some(scattered(code.into())),
            };
            let keys: Vec<f64> = rows.iter().map(key).collect::<Option<_>>()?;
            Some(Column {
                name,
                score: judge.score(&keys),
                keys,
                is_amount: column.numbers().is_some(),
            })
        })
        .collect();
    columns.sort_by(|a, b| b.score.total_cmp(&a.score));
    let leaks = &columns[..columns.partition_point(|column| column.score >= judge.leak())];
    let culprits = match leaks {
        // If most columns seem to, the task is easy or its rows repeat.
        [_, _, ..] if 2 * leaks.len() >= count => return None,
        [] if count > 2 => leaking_pair(&columns, &judge)
            .map(|[a, b]| format!("{} and {} together give", quoted(a), quoted(b)))?,
        [] => return None,
        [only] => format!("{} alone gives", quoted(only.name)),
        several => {
            format!("each of {} gives", listed(several.iter().map(|column| quoted(column.name))))
        }
    };
    let message = format!(
        "{culprits} the target away almost exactly; a column that is not known yet when you predict belongs in `ignore`"
    );
    Some(Warning::new(WarningCode::PossibleLeak, message))
}

fn scattered(code: u64) -> f64 {
    fastrand::Rng::with_seed(code).f64()
}

/// Amounts are tried as the best sum and the best product, and codes in their combinations.
fn leaking_pair<'a>(columns: &[Column<'a>], judge: &Judge) -> Option<[&'a str; 2]> {
    let of_kind = |is_amount: bool, most: usize| {
        Vec::from_iter(columns.iter().filter(|column| column.is_amount == is_amount).take(most))
    };
    let (amounts, codes) = (of_kind(true, PAIRED_AMOUNTS), of_kind(false, PAIRED_CODES));
    // More than two classes have no order that a blend could fit.
    let is_ordered = judge.ranks.is_some() || judge.targets.iter().all(|&class| class < 2.0);
    let blends = [|value| value, f64::ln].into_iter().filter(|_| is_ordered).filter_map(
        |bend: fn(f64) -> f64| {
            let bent =
                |values: &[f64]| standardised(values.iter().map(|&value| bend(value)).collect());
            let target = if judge.ranks.is_some() {
                bent(&judge.targets)
            } else {
                standardised(judge.targets.clone())
            }?;
            let usable: Vec<(&str, Vec<f64>)> = amounts
                .iter()
                .filter_map(|column| Some((column.name, bent(&column.keys)?)))
                .collect();
            best_blend(&usable, &target)
        },
    );
    let combinations = svm::class_pairs(codes.len()).map(|(a, b)| {
        let keys = codes[a]
            .keys
            .iter()
            .zip(&codes[b].keys)
            .map(|(a, b)| scattered(a.to_bits() ^ b.to_bits().rotate_left(17)));
        ([codes[a].name, codes[b].name], keys.collect::<Vec<f64>>())
    });
    blends
        .chain(combinations)
        .find(|(_, keys)| judge.score(keys) >= judge.leak())
        .map(|(names, _)| names)
}

/// With mean 0 and length 1, and 0 for what is not finite. `None` if nothing varies.
fn standardised(mut values: Vec<f64>) -> Option<Vec<f64>> {
    let finite = || values.iter().filter(|value| value.is_finite());
    let mean = finite().sum::<f64>() / finite().count() as f64;
    let length = finite().map(|value| (value - mean).powi(2)).sum::<f64>().sqrt();
    values
        .iter_mut()
        .for_each(|value| *value = if value.is_finite() { (*value - mean) / length } else { 0.0 });
    length.is_normal().then_some(values)
}

/// The two standardised columns that fit the target best by least squares, and their fit.
fn best_blend<'a>(
    columns: &[(&'a str, Vec<f64>)],
    target: &[f64],
) -> Option<([&'a str; 2], Vec<f64>)> {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let alone: Vec<f64> = columns.iter().map(|(_, values)| dot(values, target)).collect();
    let fit = |(a, b): (usize, usize)| {
        let mutual = dot(&columns[a].1, &columns[b].1);
        let apart = Some(1.0 - mutual * mutual).filter(|&apart| apart > 1e-9)?;
        let factors = [alone[a] - mutual * alone[b], alone[b] - mutual * alone[a]]
            .map(|factor| factor / apart);
        Some((factors[0] * alone[a] + factors[1] * alone[b], [a, b], factors))
    };
    let (_, [a, b], factors) =
        svm::class_pairs(columns.len()).filter_map(fit).max_by(|a, b| a.0.total_cmp(&b.0))?;
    let blend =
        columns[a].1.iter().zip(&columns[b].1).map(|(a, b)| factors[0] * a + factors[1] * b);
    Some(([columns[a].0, columns[b].0], blend.collect()))
}

fn order_by(keys: &[f64]) -> Vec<usize> {
    let mut order: Vec<(f64, usize)> = keys.iter().copied().zip(0..).collect();
    order.sort_by(|a, b| a.0.total_cmp(&b.0));
    order.into_iter().map(|(_, row)| row).collect()
}

impl Judge {
    fn new(targets: Vec<f64>, regresses: bool) -> Option<Self> {
        let (len, order) = (targets.len(), order_by(&targets));
        let (mut ranks, mut before, mut most) = (vec![0.0; len], 0, 0);
        for tie in order.chunk_by(|&a, &b| targets[a] == targets[b]) {
            tie.iter().for_each(|&row| {
                ranks[row] = before as f64 + (tie.len() as f64 - len as f64) / 2.0
            });
            (before, most) = (before + tie.len(), most.max(tie.len()));
        }
        let blind_error = if regresses {
            2.0 * ranks.iter().map(|rank| rank * rank).sum::<f64>()
        } else {
            (len - most) as f64
        };
        (len >= FEWEST_ROWS && len - most >= FEWEST_OTHERS).then(|| Self {
            targets,
            ranks: regresses.then_some(ranks),
            blind_error,
        })
    }

    fn leak(&self) -> f64 {
        if self.ranks.is_some() { VALUE_LEAK } else { CLASS_LEAK }
    }

    /// The share of a blind guess's error that neighbours in the order of `keys` take away.
    fn score(&self, keys: &[f64]) -> f64 {
        let order = order_by(keys);
        let error = match &self.ranks {
            Some(ranks) => {
                order.windows(2).map(|pair| (ranks[pair[0]] - ranks[pair[1]]).powi(2)).sum()
            }
            None => {
                let is_outvoted = |rows: &&[usize]| {
                    let class = |at: usize| self.targets[rows[at]];
                    let agreeing =
                        [0, 1, 3, 4].into_iter().filter(|&at| class(at) == class(2)).count();
                    agreeing < 2 || agreeing == 2 && class(1) != class(2) && class(3) != class(2)
                };
                let wrong = order.windows(5).filter(is_outvoted).count() as f64;
                // A few rows can flatter a column that is merely good.
                wrong + 2.0 * wrong.sqrt()
            }
        };
        1.0 - error / self.blind_error
    }
}
