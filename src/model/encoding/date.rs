//! A date or a time: a trend, the weekday, the season and the time of day.

use std::borrow::Cow;
use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

use super::{Block, Encoder, Encoding, Entries, Fitting, IrregularCells, Key, TrainingColumn};
use super::{gaps, median, present};
use crate::error::Result;
use crate::input::{DAY, DateSpelling, Source};
use crate::model::{ColumnKind, ColumnReport};

const YEAR: f64 = 365.2425 * DAY as f64;
/// Dates must span this share of a year for their season to be told from their trend.
const SEASONAL_SPAN: f64 = 0.9;
/// How much each part counts, where a standardised number's deviation is 1. A cycle has a number of
/// harmonics and a length. The day needs sharp and loud ones, for its rush hours.
const TREND_DEVIATION: f64 = 0.7;
const SEASON: (usize, f64) = (3, 1.0);
const TIME_OF_DAY: (usize, f64) = (6, 2.6);
const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
/// The first day of 1970 was a Thursday.
const FIRST_WEEKDAY: i64 = 3;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Date {
    pub spelling: DateSpelling,
    /// In seconds from 1970, or from midnight. It stands in for a missing cell.
    pub median: f64,
    /// The features, in order.
    parts: Vec<Part>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Part {
    /// (moment − centre) × factor. Beyond `held_within`, it keeps its last value.
    Trend {
        centre: f64,
        factor: f64,
        held_within: Option<[f64; 2]>,
    },
    /// 1 in one of seven features.
    Weekday,
    /// A sine and a cosine for each harmonic, with these amplitudes.
    Season(Vec<f64>),
    TimeOfDay(Vec<f64>),
    /// 1 where the cell is missing.
    Gap,
}

pub struct DateColumn {
    /// NaN for the missing.
    pub moments: Vec<f64>,
    pub spelling: DateSpelling,
}

struct Dates<'a> {
    moments: Cow<'a, [f64]>,
    date: Cow<'a, Date>,
}

/// Amplitudes that fade as a bell does, so that moments are alike by how near they are in the cycle.
fn harmonics((count, length): (usize, f64)) -> Vec<f64> {
    let bell = (1..=count).map(|harmonic| (-(harmonic as f64 / count as f64).powi(2)).exp());
    let size = bell.clone().map(|amplitude| amplitude * amplitude).sum::<f64>().sqrt();
    bell.map(|amplitude| length * amplitude / size).collect()
}

impl Part {
    fn width(&self) -> usize {
        match self {
            Self::Trend { .. } | Self::Gap => 1,
            Self::Weekday => WEEKDAYS.len(),
            Self::Season(amplitudes) | Self::TimeOfDay(amplitudes) => 2 * amplitudes.len(),
        }
    }

    fn feature_name(&self, feature: usize) -> String {
        let wave =
            |cycle: &str| format!("{cycle} {} {}", ["sin", "cos"][feature % 2], feature / 2 + 1);
        match self {
            Self::Trend { .. } => "trend".into(),
            Self::Weekday => WEEKDAYS[feature].into(),
            Self::Season(_) => wave("season"),
            Self::TimeOfDay(_) => wave("time of day"),
            Self::Gap => "(missing)".into(),
        }
    }
}

impl Date {
    /// A missing `moment` has the median's trend, and no place in any cycle.
    pub fn write(&self, moment: f64, entries: &mut Entries) {
        let mut first = 0;
        for part in &self.parts {
            let mut cycle = |amplitudes: &[f64], period: f64| {
                let (step_sine, step_cosine) = (TAU * moment.rem_euclid(period) / period).sin_cos();
                let (mut sine, mut cosine) = (0.0, 1.0);
                for (feature, amplitude) in (first..).step_by(2).zip(amplitudes) {
                    (sine, cosine) = (
                        sine * step_cosine + cosine * step_sine,
                        cosine * step_cosine - sine * step_sine,
                    );
                    entries
                        .extend([(feature, amplitude * sine), (feature + 1, amplitude * cosine)]);
                }
            };
            match *part {
                Part::Trend { centre, factor, held_within } => {
                    let [earliest, latest] = held_within.unwrap_or([f64::MIN, f64::MAX]);
                    let moment = if moment.is_nan() { self.median } else { moment };
                    entries.push((first, (moment.max(earliest).min(latest) - centre) * factor));
                }
                Part::Gap => entries.extend(moment.is_nan().then_some((first, 1.0))),
                _ if moment.is_nan() => {}
                Part::Weekday => {
                    let weekday = ((moment as i64).div_euclid(DAY) + FIRST_WEEKDAY).rem_euclid(7);
                    entries.push((first + weekday as u32, 1.0));
                }
                Part::Season(ref amplitudes) => cycle(amplitudes, YEAR),
                Part::TimeOfDay(ref amplitudes) => cycle(amplitudes, DAY as f64),
            }
            first += part.width() as u32;
        }
    }

    /// The moment that a row's features stand for, as nearly as they tell.
    pub fn moment_of(&self, feature: impl Fn(usize) -> f64) -> f64 {
        match self.parts.first() {
            Some(&Part::Trend { centre, factor, .. }) if factor > 0.0 => {
                centre + feature(0) / factor
            }
            Some(Part::TimeOfDay(_)) => {
                (feature(0).atan2(feature(1)) / TAU).rem_euclid(1.0) * DAY as f64
            }
            _ => self.median,
        }
    }
}

impl TrainingColumn for DateColumn {
    fn kind(&self) -> ColumnKind {
        ColumnKind::Date
    }

    fn key(&self, row: usize) -> Option<Key> {
        Some(Key::Amount(self.moments[row]))
    }

    fn most_features(&self) -> usize {
        1 + WEEKDAYS.len()
    }

    fn fit(&self, rows: &[u32], fitting: Fitting) -> Result<(Encoding, Box<dyn Block + '_>)> {
        let mut moments = present(&self.moments, rows);
        let count = moments.len().max(1) as f64;
        let centre = moments.iter().sum::<f64>() / count;
        let deviation =
            (moments.iter().map(|moment| (moment - centre).powi(2)).sum::<f64>() / count).sqrt();
        let range = moments
            .iter()
            .fold([centre; 2], |[low, high], &moment| [low.min(moment), high.max(moment)]);
        let span = range[1] - range[0];
        let time_of_day = |moment: &f64| moment.rem_euclid(DAY as f64);
        let has_times =
            moments.iter().any(|moment| time_of_day(moment) != time_of_day(&moments[0]));
        let has_days = !self.spelling.is_clock;
        let trend = Part::Trend {
            centre,
            factor: if span > 0.0 { TREND_DEVIATION / deviation } else { 0.0 },
            held_within: (!fitting.extrapolates).then_some(range),
        };
        let parts = [
            has_days.then_some(trend),
            (has_days && span >= (WEEKDAYS.len() as i64 * DAY) as f64).then_some(Part::Weekday),
            (has_days && span >= SEASONAL_SPAN * YEAR).then(|| Part::Season(harmonics(SEASON))),
            (has_times || !has_days).then(|| Part::TimeOfDay(harmonics(TIME_OF_DAY))),
            (moments.len() < rows.len()).then_some(Part::Gap),
        ];
        let date = Date {
            spelling: self.spelling.clone(),
            median: median(&mut moments),
            parts: parts.into_iter().flatten().collect(),
        };
        Ok((
            Encoding::Date(date.clone()),
            Box::new(Dates { moments: Cow::Borrowed(&self.moments), date: Cow::Owned(date) }),
        ))
    }
}

impl Encoder for Date {
    fn kind(&self) -> ColumnKind {
        ColumnKind::Date
    }

    fn width(&self) -> usize {
        self.parts.iter().map(Part::width).sum()
    }

    fn feature_name(&self, column: &str, feature: usize) -> String {
        let names = self.parts.iter().flat_map(|part| (0..part.width()).map(move |at| (part, at)));
        let name = names.skip(feature).map(|(part, at)| part.feature_name(at)).next();
        format!("{column}: {}", name.unwrap_or_default())
    }

    fn read<'a>(&'a self, source: Source<'a>) -> Result<Box<dyn Block + 'a>> {
        Ok(Box::new(Dates {
            moments: self.spelling.read(source)?.into(),
            date: Cow::Borrowed(self),
        }))
    }

    fn describe(&self, report: &mut ColumnReport) {
        report.date_order = self.spelling.order;
        report.range = Some(self.spelling.range.map(|moment| self.spelling.text(moment)));
    }
}

impl Block for Dates<'_> {
    fn row_len(&self) -> usize {
        self.date.width()
    }

    fn write(&self, row: usize, entries: &mut Entries) {
        self.date.write(self.moments[row], entries);
    }

    fn reading(&self, row: usize) -> f64 {
        self.moments[row]
    }

    fn substitutions(&self, _: Source<'_>) -> Option<IrregularCells> {
        let median =
            || format!("the training median, {},", self.date.spelling.text(self.date.median));
        IrregularCells::gaps(gaps(&self.moments), median)
    }
}
