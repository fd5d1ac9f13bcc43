//! A column of numbers. Training's [`NumberSurvey`] settles its [`NumberSpelling`] once, and that
//! reads every later cell by its own text alone.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::cells::trim;
use super::numeral::{Numeral, is_padded, is_too_long};
use super::{Cell, Cells, Decimal, Source};
use crate::error::{Error, Result};

/// A number is plausible within this factor of the sizes that training saw.
const PLAUSIBLE_FACTOR: f64 = 10.0;

/// What decides a cell like `1,250`, which has two readings.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct NumberSpelling {
    /// The decimal mark, unless the column gave no sign of one.
    pub decimal: Option<Decimal>,
    /// Whether the other mark stood between thousands.
    pub groups: bool,
    /// The smallest and largest size of a value that is not 0.
    pub sizes: Option<[f64; 2]>,
    pub is_whole: bool,
}

impl NumberSpelling {
    /// For values that came with no marks to go by.
    pub fn of_values(values: impl Iterator<Item = f64>) -> Self {
        let (mut least, mut most, mut is_whole) = (f64::INFINITY, 0.0, true);
        for size in values.map(f64::abs).filter(|&size| size > 0.0) {
            (least, most) = (size.min(least), size.max(most));
            is_whole = is_whole && size == size as i64 as f64;
        }
        let sizes = (most > 0.0).then_some([least, most]);
        Self { decimal: (!is_whole).then_some(Decimal::Point), groups: false, sizes, is_whole }
    }

    /// NaN for the missing. Any other cell that is not a number is an error.
    pub fn read<'a>(&self, source: Source<'a>) -> Result<Cow<'a, [f64]>> {
        let missing = &source.spelling().missing;
        if let Cells::Numbers(numbers) = source.cells
            && missing.is_empty()
            && !numbers.iter().any(|number| number.is_infinite())
        {
            return Ok(numbers.into());
        }
        let read = |(row, cell): (usize, Cell<'_>)| match Numeral::of(cell) {
            Some(numeral) => (self.choose(numeral, source.spelling().decimal))
                .map(|number| missing.unless_marker(number))
                .ok_or_else(|| has_two_readings(source, row)),
            None if missing.is_missing(cell) => Ok(f64::NAN),
            None => truth(cell).map(f64::from).ok_or_else(|| not_a_number(source, row)),
        };
        source.cells.iter().enumerate().map(read).collect()
    }

    #[inline]
    fn choose(&self, numeral: Numeral, asked: Option<Decimal>) -> Option<f64> {
        let (Numeral::Two { mark, fraction, grouped }, None) = (numeral, asked) else {
            return Some(numeral.under(asked.unwrap_or(Decimal::Point)));
        };
        let is_known_mark = self.decimal == Some(mark);
        match (self.is_plausible(fraction), self.is_plausible(grouped)) {
            _ if self.groups && !is_known_mark => Some(grouped),
            // A point groups digits only in a column that is known to use decimal commas.
            (false, true) => {
                let may_group = mark == Decimal::Comma || self.decimal == Some(Decimal::Comma);
                (may_group && !is_known_mark).then_some(grouped)
            }
            (true, false) => Some(fraction),
            _ => (self.decimal.unwrap_or(Decimal::Point) == mark).then_some(fraction),
        }
    }

    fn is_plausible(&self, value: f64) -> bool {
        let is_in_range = |[least, most]: [f64; 2]| {
            (least / PLAUSIBLE_FACTOR..=most * PLAUSIBLE_FACTOR).contains(&value.abs())
        };
        self.sizes.is_some_and(is_in_range) && (!self.is_whole || value.fract() == 0.0)
    }
}

/// How a column whose cells are all numbers, or missing, is written.
#[derive(Default)]
pub struct NumberSurvey {
    /// With NaN for the missing, and cells of two readings as fractions.
    pub values: Vec<f64>,
    /// Whether any cell is like `007`.
    pub has_padded: bool,
    pub has_too_long: bool,
    /// For a point and for a comma: whether a cell shows it to be the decimal mark.
    shown: [bool; 2],
    /// For each mark: the first row that it gives two readings.
    two_readings: [Option<usize>; 2],
    /// Whether a cell of two readings ends in a 0, as no shortest form of a fraction does.
    has_trailing_zero: bool,
    /// Whether a cell is three bare digits, as the small numbers among grouped ones are.
    has_hundreds: bool,
}

impl NumberSurvey {
    /// Fails at the first cell that is neither.
    pub fn of(source: Source<'_>) -> Result<Self> {
        let missing = &source.spelling().missing;
        let mut survey = Self { values: Vec::with_capacity(source.cells.len()), ..Self::default() };
        for (row, cell) in source.cells.iter().enumerate() {
            let value = match Numeral::of(cell) {
                Some(numeral) => missing.unless_marker(survey.note(row, cell, numeral)),
                None if missing.is_missing(cell) => f64::NAN,
                None => return Err(not_a_number(source, row)),
            };
            survey.values.push(value);
        }
        Ok(survey)
    }

    #[inline]
    fn note(&mut self, row: usize, cell: Cell<'_>, numeral: Numeral) -> f64 {
        let text = if let Cell::Text(text) | Cell::Numeral(text) = cell { trim(text) } else { "" };
        match numeral {
            Numeral::One { value, shows: Some(mark) } => {
                self.shown[mark as usize] = true;
                value
            }
            Numeral::One { value, shows: None } => {
                self.has_hundreds |= (100.0..1000.0).contains(&value.abs());
                self.has_padded |= is_padded(text);
                self.has_too_long |= is_too_long(text);
                value
            }
            Numeral::Two { mark, fraction, grouped } => {
                self.two_readings[mark as usize].get_or_insert(row);
                self.has_trailing_zero |= grouped % 10.0 == 0.0;
                fraction
            }
        }
    }

    pub fn present(&self) -> impl Iterator<Item = f64> + Clone {
        self.values.iter().copied().filter(|value| !value.is_nan())
    }

    pub fn is_whole(&self) -> bool {
        self.present().all(|value| value.fract() == 0.0)
    }

    /// The decimal mark that the column's own cells show.
    pub fn decimal(&self) -> Option<Decimal> {
        match (self.shown, self.two_readings) {
            ([true, false], _) => Some(Decimal::Point),
            ([false, true], _) => Some(Decimal::Comma),
            ([false, false], [None, Some(_)]) if self.has_hundreds => Some(Decimal::Point),
            ([false, false], [Some(_), None]) if self.has_hundreds && self.has_trailing_zero => {
                Some(Decimal::Comma)
            }
            _ => None,
        }
    }

    /// The column's spelling and values. `elsewhere` is the mark that the table's other columns
    /// agree on, which counts if neither the caller nor this column's cells give one.
    pub fn settle(
        self,
        source: Source<'_>,
        elsewhere: Option<Decimal>,
    ) -> Result<(NumberSpelling, Vec<f64>)> {
        let [point, comma] = self.two_readings;
        let elsewhere = elsewhere.filter(|&mark| match mark {
            Decimal::Point => point.or(comma).is_some(),
            Decimal::Comma => source.table.points_may_group || comma.is_some(),
        });
        let decimal = match (source.spelling().decimal.or(self.decimal()).or(elsewhere), comma) {
            (None, Some(row)) => return Err(has_two_readings(source, row)),
            (decimal, _) => decimal.or(point.map(|_| Decimal::Point)),
        };
        let groups = decimal.is_some_and(|mark| self.two_readings[mark.other() as usize].is_some());
        let mut values = self.values;
        if groups {
            let known = NumberSpelling { decimal, groups, ..NumberSpelling::default() };
            values = known.read(source)?.into_owned();
        }
        let seen = NumberSpelling::of_values(values.iter().copied());
        Ok((NumberSpelling { decimal: decimal.or(seen.decimal), groups, ..seen }, values))
    }
}

/// The one mark that all the surveys that show any agree on.
pub fn common_decimal<'a>(surveys: impl Iterator<Item = &'a NumberSurvey>) -> Option<Decimal> {
    let mut marks = surveys.filter_map(NumberSurvey::decimal);
    marks.next().filter(|&first| marks.all(|mark| mark == first))
}

/// A boolean, as its type or as a word.
pub fn truth(cell: Cell<'_>) -> Option<bool> {
    match cell {
        Cell::Bool(value) => Some(value),
        Cell::Text(text) => [false, true]
            .into_iter()
            .zip(["false", "true"])
            .find_map(|(value, word)| word.eq_ignore_ascii_case(trim(text)).then_some(value)),
        _ => None,
    }
}

fn not_a_number(source: Source<'_>, row: usize) -> Error {
    source.refuse(
        row,
        "not_a_number",
        "is not a finite number; correct it, or name it in `missing`",
    )
}

fn has_two_readings(source: Source<'_>, row: usize) -> Error {
    source.refuse(row, "not_a_number", "reads two ways, so give `decimal=comma` or `decimal=point`")
}
