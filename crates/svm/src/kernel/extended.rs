//! Kernel sums in twice the precision of `f64`, for problems whose terms nearly cancel.

use twofloat::TwoFloat;

use super::Kernel;
use crate::parallel::for_each_piece;
use crate::{Control, Error, Row, Rows};

const SUMS_PER_PIECE: usize = 16;
/// Roughly what one extended product and sum costs.
const CYCLES_PER_PRODUCT: f64 = 20.0;

/// Σ coefficient × K(row, target) for each target. The linear kernel's rows are taken from `centre`.
pub fn sums(
    rows: &Rows,
    kernel: Kernel,
    centre: &[f64],
    terms: &[(u32, f64)],
    targets: &[u32],
    control: &Control,
) -> Result<Vec<f64>, Error> {
    if kernel == Kernel::Linear {
        return Ok(linear_sums(rows, centre, terms, targets));
    }
    let mut sums = vec![0.0; targets.len()];
    let cycles = (terms.len() * rows.stored()) as f64 * CYCLES_PER_PRODUCT;
    let pieces = sums.chunks_mut(SUMS_PER_PIECE).zip(targets.chunks(SUMS_PER_PIECE));
    for_each_piece(pieces, cycles, |_, (sums, targets)| {
        control.check()?;
        for (sum, &target) in sums.iter_mut().zip(targets) {
            let target = rows.row(target as usize);
            let term = |&(row, coefficient): &(u32, f64)| {
                value(kernel, row as usize, rows.row(row as usize), target) * coefficient
            };
            *sum = terms.iter().map(term).fold(TwoFloat::from(0.0), |sum, term| sum + term).hi();
        }
        Ok::<(), Error>(())
    })?;
    Ok(sums)
}

fn linear_sums(rows: &Rows, centre: &[f64], terms: &[(u32, f64)], targets: &[u32]) -> Vec<f64> {
    let zero = TwoFloat::from(0.0);
    let total = terms.iter().fold(zero, |total, &(_, coefficient)| total + coefficient);
    let mut weights: Vec<TwoFloat> = centre.iter().map(|&centre| -total * centre).collect();
    for &(row, coefficient) in terms {
        rows.row(row as usize)
            .for_each(|feature, value| weights[feature] += TwoFloat::new_mul(coefficient, value));
    }
    let shift = weights.iter().zip(centre).fold(zero, |sum, (&weight, &at)| sum - weight * at);
    let project = |&target: &u32| {
        let mut sum = shift;
        rows.row(target as usize).for_each(|feature, value| sum += weights[feature] * value);
        sum.hi()
    };
    targets.iter().map(project).collect()
}

/// Radial and sigmoid values are at most 1, so that `f64` holds them once their argument is right.
fn value(kernel: Kernel, row_number: usize, row: Row<'_>, target: Row<'_>) -> TwoFloat {
    match kernel {
        Kernel::Precomputed => target.get(row_number).into(),
        Kernel::Linear => dot(row, target),
        Kernel::Poly { gamma, coef0, degree } => {
            (dot(row, target) * gamma + coef0).powi(degree as i32)
        }
        Kernel::Sigmoid { gamma, coef0 } => (dot(row, target) * gamma + coef0).hi().tanh().into(),
        Kernel::Laplace { gamma } => (-gamma * squared_distance(row, target).sqrt()).exp().into(),
        Kernel::Rbf { gamma } => (-gamma * squared_distance(row, target)).exp().into(),
    }
}

fn dot(row: Row<'_>, other: Row<'_>) -> TwoFloat {
    let mut sum = TwoFloat::from(0.0);
    row.for_each(|feature, value| sum += TwoFloat::new_mul(value, other.get(feature)));
    sum
}

fn squared_distance(row: Row<'_>, other: Row<'_>) -> f64 {
    (dot(row, row) + dot(other, other) - dot(row, other) * 2.0).hi().max(0.0)
}
