use super::Rows;

/// Σ coefficient × row.
///
/// When the coefficients sum to zero (`balanced`), rows are measured from the first of them. That
/// changes nothing in exact arithmetic, and keeps the digits of columns that lie far from zero.
pub(crate) fn weighted_sum(rows: &Rows, terms: &[(u32, f64)], balanced: bool) -> Vec<f64> {
    let Some(&(first, _)) = terms.first() else { return vec![0.0; rows.width()] };
    let origin = if balanced {
        rows.row(first as usize).to_dense(rows.width())
    } else {
        vec![0.0; rows.width()]
    };
    let (mut weights, mut seen) = (vec![0.0; rows.width()], vec![0; rows.width()]);
    for &(row, _) in terms {
        rows.row(row as usize)
            .for_each(|feature, value| seen[feature] += usize::from(value != 0.0));
    }
    for &(row, coefficient) in terms {
        rows.row(row as usize).for_each(|feature, value| {
            // A column with zeros in it is not far from zero, and sparse rows would skip them.
            let origin = if seen[feature] == terms.len() { origin[feature] } else { 0.0 };
            weights[feature] += coefficient * (value - origin);
        });
    }
    weights
}
