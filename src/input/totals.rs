//! Rows that sum the others up, as spreadsheets have them.

use std::ops::Range;

use super::{Cell, Cells, Decimal, Numeral, Table, loose_name};

/// A row of totals may have this many more summaries, such as means, below it.
const MOST_ROWS_BELOW: usize = 2;
/// Among this many rows, one that sums a longer table stands out by its size.
const SAMPLE_ROWS: usize = 200;
const FEWEST_TERMS: usize = 3;
/// A sum of so many terms is no accident, even in one column alone.
const CONVINCING_TERMS: usize = 10;
/// What rounding each cell for display may cost a sum, as a share of it.
const TOLERANCE: f64 = 1e-3;
const LABELS: [&str; 6] = ["total", "sum", "gesamt", "summe", "somme", "totaal"];

impl Table {
    /// A first row that sums all the others, or a row near the end that sums those above it
    /// together with the rows below it.
    pub fn totals(&self) -> Range<usize> {
        let len = self.len();
        let last_rows =
            (len.saturating_sub(MOST_ROWS_BELOW + 1)..len).find(|&row| self.sums_up(row, 0..row));
        let first_row = || if self.sums_up(0, 1..len) { 0..1 } else { 0..0 };
        last_rows.map_or_else(first_row, |row| row..len)
    }

    fn sums_up(&self, row: usize, others: Range<usize>) -> bool {
        let has_number =
            |cells: &&Cells| Numeral::of(cells.get(row)).is_some_and(|at| at.usual_value() != 0.0);
        let candidates: Vec<&Cells> =
            self.columns().iter().map(|column| &column.cells).filter(has_number).collect();
        let stands_out = |cells: &&Cells| {
            let size = |row: usize| {
                Numeral::of(cells.get(row))
                    .map_or(0.0, |at| at.under(Decimal::Comma).abs().max(at.usual_value().abs()))
            };
            let largest = others.clone().take(SAMPLE_ROWS).map(size).fold(0.0, f64::max);
            others.len() <= SAMPLE_ROWS || size(row) > 2.0 * largest
        };
        if others.len() < FEWEST_TERMS || !candidates.iter().any(stands_out) {
            return false;
        }
        let terms: Vec<usize> = candidates
            .iter()
            .filter_map(|cells| terms_of_sum(cells, row, others.clone()))
            .collect();
        let is_labelled = self.columns().iter().any(|column| {
            matches!(column.cells.get(row), Cell::Text(text) if loose_name(text).split(|sign: char| !sign.is_alphabetic()).any(|word| LABELS.contains(&word.trim_end_matches('s'))))
        });
        match terms[..] {
            [] => false,
            _ if is_labelled => true,
            [only] => candidates.len() == 1 && only >= CONVINCING_TERMS,
            _ => 2 * terms.len() > candidates.len(),
        }
    }
}

/// How many values that are not 0 the cell in `row` is the sum of, if it is their sum.
fn terms_of_sum(cells: &Cells, row: usize, others: Range<usize>) -> Option<usize> {
    let total = Numeral::of(cells.get(row))?;
    [Decimal::Point, Decimal::Comma].into_iter().find_map(|decimal| {
        let values =
            others.clone().filter_map(|at| Some(Numeral::of(cells.get(at))?.under(decimal)));
        let (sum, terms) = values
            .fold((0.0, 0), |(sum, terms), value| (sum + value, terms + usize::from(value != 0.0)));
        let is_sum = (sum - total.under(decimal)).abs() <= TOLERANCE * sum.abs();
        (is_sum && terms >= FEWEST_TERMS).then_some(terms)
    })
}
