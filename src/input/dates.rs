//! A column of dates. Training settles its [`DateSpelling`] once, and that reads every later cell
//! by its own text alone.

use serde::{Deserialize, Serialize};

use super::date_text::{clock_text, iso_text};
use super::options::finite;
use super::{Cell, DAY, DateOrder, DateReadings, Numeral, Source};
use crate::error::{Error, Result, quoted};

/// Spreadsheets count this many days up to 1970.
const SPREADSHEET_EPOCH: f64 = 25_569.0;
/// The years 1900 to 2200, in seconds from 1970. A number outside them is not taken for a date.
const PLAUSIBLE: std::ops::Range<f64> = -2.21e9..7.26e9;

/// How a date can be written as one number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DateUnit {
    /// Like 20260301 or 20260301093000.
    Compact,
    SpreadsheetDays,
    /// From 1970, as pandas writes dates in JSON.
    Milliseconds,
    Seconds,
    Microseconds,
    Nanoseconds,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DateSpelling {
    /// For cells like 01/02/2026, unless training had none.
    pub order: Option<DateOrder>,
    /// Whether the cells are times of day alone.
    pub is_clock: bool,
    /// The earliest and latest moment in training.
    pub range: [f64; 2],
}

impl DateUnit {
    const ALL: [Self; 6] = [
        Self::Compact,
        Self::SpreadsheetDays,
        Self::Milliseconds,
        Self::Seconds,
        Self::Microseconds,
        Self::Nanoseconds,
    ];

    /// The first unit in which all the numbers are dates.
    pub fn of(numbers: impl Iterator<Item = f64> + Clone) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|unit| numbers.clone().all(|number| unit.moment(number).is_some()))
    }

    /// A count so small that it would be an amount, or a date in a larger unit, is none.
    fn moment(self, number: f64) -> Option<f64> {
        let counted = |per_second: f64| {
            let seconds = number / per_second;
            (seconds.abs() >= 1e8 || seconds % DAY as f64 == 0.0 && per_second > 1.0)
                .then(|| seconds.floor())
        };
        let moment = match self {
            Self::Compact if number.fract() != 0.0 || !(1e7..1e14).contains(&number) => {
                return None;
            }
            Self::Compact => DateReadings::of(&number.to_string())?.dmy? as f64,
            Self::SpreadsheetDays if number < 10_000.0 => return None,
            Self::SpreadsheetDays => ((number - SPREADSHEET_EPOCH) * DAY as f64).round(),
            Self::Seconds => counted(1.0)?,
            Self::Milliseconds => counted(1e3)?,
            Self::Microseconds => counted(1e6)?,
            Self::Nanoseconds => counted(1e9)?,
        };
        PLAUSIBLE.contains(&moment).then_some(moment)
    }
}

impl DateSpelling {
    /// The spelling and the moments of a training column.
    pub fn settle(source: Source<'_>) -> Result<(Self, Vec<f64>)> {
        let (mut shown, mut dates, mut clocks) = ([None; 2], 0usize, 0usize);

        for (row, cell) in source.cells.iter().enumerate() {
            let Some(readings) = readings_of(cell) else { continue };
            (dates, clocks) = (
                dates + usize::from(readings.has_date()),
                clocks + usize::from(readings.clock.is_some()),
            );

            if let Some(order) = readings.shows() {
                shown[order as usize].get_or_insert(row);
            }
        }
        let is_clock = clocks > dates;
        let order = match shown {
            _ if is_clock => None,
            [Some(day_first), Some(month_first)] => {
                let (earlier, later) = (day_first.min(month_first), day_first.max(month_first));
                let (place, text) =
                    (source.table.place(earlier), quoted(&source.cells.get(earlier).text()));
                return Err(source.refuse(
                    later,
                    "not_a_date",
                    format!("has its day and month in another order than {text} in {place}"),
                ));
            }
            [Some(_), None] => Some(DateOrder::Dmy),
            [None, Some(_)] => Some(DateOrder::Mdy),
            [None, None] => source.spelling().date_order,
        };
        let mut spelling = Self { order, is_clock, range: [PLAUSIBLE.start, PLAUSIBLE.end] };
        let unit = DateUnit::of(
            source
                .cells
                .iter()
                .filter_map(number_of)
                .map(|number| source.spelling().missing.unless_marker(number))
                .filter(|number| !number.is_nan()),
        );
        let moments = spelling.read_as(source, order, unit)?;
        let present = || moments.iter().copied().filter(|moment| !moment.is_nan());
        spelling.range =
            [present().reduce(f64::min), present().reduce(f64::max)].map(|end| end.unwrap_or(0.0));
        Ok((spelling, moments))
    }

    /// Seconds from 1970 or from midnight, with NaN for the missing. Any other cell is an error.
    pub fn read(&self, source: Source<'_>) -> Result<Vec<f64>> {
        self.read_as(source, source.spelling().date_order.or(self.order), None)
    }

    fn read_as(
        &self,
        source: Source<'_>,
        order: Option<DateOrder>,
        unit: Option<DateUnit>,
    ) -> Result<Vec<f64>> {
        let read = |(row, cell): (usize, Cell<'_>)| {
            if source.spelling().missing.is_missing(cell) || cell == Cell::Text("NaT") {
                return Ok(f64::NAN);
            }
            let not_a_date = || {
                let wanted = if self.is_clock { "time of day" } else { "date" };
                source.refuse(
                    row,
                    "not_a_date",
                    format!("is not a {wanted}; correct it, or name it in `missing`"),
                )
            };
            if let Some(number) = number_of(cell) {
                return self.count(number, unit).ok_or_else(not_a_date);
            }
            let readings = readings_of(cell).ok_or_else(not_a_date)?;
            let moment = match order {
                _ if self.is_clock => readings.clock.ok_or_else(not_a_date),
                _ if !readings.has_date() => Err(not_a_date()),
                Some(order) => readings.in_order(order).ok_or_else(|| in_another_order(source, row, order)),
                None if readings.dmy == readings.mdy || readings.shows().is_some() => readings.dmy.or(readings.mdy).ok_or_else(not_a_date),
                None => Err(source.refuse(row, "ambiguous_date", "may have its day or its month first; give `date_order=dmy` or `date_order=mdy`").field("date_order")),
            };
            moment.map(|moment| moment as f64)
        };
        source.cells.iter().enumerate().map(read).collect()
    }

    /// A number in `unit`, or else in the unit that brings it nearest to the training dates.
    fn count(&self, number: f64, unit: Option<DateUnit>) -> Option<f64> {
        if self.is_clock {
            return (0.0..1.0).contains(&number).then(|| (number * DAY as f64).round());
        }
        let distance = |moment: &f64| (self.range[0] - moment).max(moment - self.range[1]).max(0.0);
        let units = DateUnit::ALL.into_iter().filter(|&own| unit.is_none_or(|unit| unit == own));
        units
            .filter_map(|unit| unit.moment(number))
            .min_by(|a, b| distance(a).total_cmp(&distance(b)))
    }

    pub fn text(&self, moment: f64) -> String {
        if self.is_clock { clock_text(moment as i64) } else { iso_text(moment as i64) }
    }
}

fn readings_of(cell: Cell<'_>) -> Option<DateReadings> {
    if let Cell::Text(text) = cell { DateReadings::of(text) } else { None }
}

fn number_of(cell: Cell<'_>) -> Option<f64> {
    match cell {
        Cell::Text(text) => finite(text.trim()),
        _ => Numeral::of(cell).map(Numeral::usual_value),
    }
}

fn in_another_order(source: Source<'_>, row: usize, order: DateOrder) -> Error {
    let (first, other) = if order == DateOrder::Dmy { ("day", "mdy") } else { ("month", "dmy") };
    let fault = format!(
        "does not have its {first} first, as this column's dates do; if all these rows are so, give `date_order={other}`"
    );
    source.refuse(row, "not_a_date", fault).field("date_order")
}
