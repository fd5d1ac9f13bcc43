//! Checking that a table is a kernel matrix.

use crate::error::{Error, Result};
use crate::input::{Data, NumberSurvey, Table};

/// Two values that should be equal may differ by this share of the largest on the diagonal.
const ASYMMETRY: f64 = 1e-4;

/// Makes the table a matrix, and refuses it unless that is square and symmetric.
pub fn check(table: &mut Table) -> Result<()> {
    let (len, width) = (table.len(), table.width());
    let invalid = |message: String| Error::unusable("invalid_kernel", message).field("x");
    if len != width {
        return Err(invalid(format!(
            "a precomputed kernel must be square, with a column for each row; this one is {len} × {width}"
        )));
    }
    table.join_into_matrix(|source| Ok(NumberSurvey::of(source)?.settle(source, None)?.1))?;
    table.check_finite("a precomputed kernel needs every value")?;
    let Data::Matrix(matrix) = &table.data else { return Ok(()) };
    let value = |row: usize, column: usize| matrix.row(row).get(column);
    let scale = (0..len).fold(0.0, |scale, at| value(at, at).abs().max(scale));
    let lopsided = |row: usize| {
        let mut found = None;
        matrix.row(row).for_each(|column, own| {
            found = found.or(((own - value(column, row)).abs() > ASYMMETRY * scale.max(own.abs()))
                .then_some((row, column)));
        });
        found
    };
    let Some((row, column)) = (0..len).find_map(lopsided) else { return Ok(()) };
    let message = format!(
        "a precomputed kernel must be symmetric, but row {0}, column {1} differs from row {1}, column {0}",
        row + 1,
        column + 1
    );
    Err(invalid(message).at(table.place(row)).column(column + 1))
}
