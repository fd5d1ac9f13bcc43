//! A small summary of what training saw, to notice rows that are unlike it.
//!
//! Each cell is summarised by its [reading](super::encoding::Block::reading). Text and vectors
//! are also told apart by which of a few training rows they are nearest to.

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use svm::{Budget, Statistics};

use super::encoding::{Encoding, Entries};
use super::histogram::{Comparison, PARTS_OF_AMOUNTS, PARTS_OF_CODES};
use super::{Binding, Histogram, Schema, spread_out};
use crate::error::Result;
use crate::input::{DAY, Data};

/// A wider matrix is summarised as one vector.
const MOST_MATRIX_COLUMNS: usize = 1024;
/// Histograms count about so many cells, in a number of rows between the other two.
const COUNTED_CELLS: usize = 1 << 17;
const COUNTED_ROWS: (usize, usize) = (512, 2048);
const LANDMARKS: usize = 8;
/// A landmark keeps no more entries than this, so that a long text does not make a large model.
const LONGEST_LANDMARK: usize = 2048;
/// A range from this many values is only half trusted.
const FEW_VALUES: f64 = 30.0;
/// Values closer than this share of their size may differ only by rounding.
const ROUNDING: f64 = 1e-5;
/// However short a time training covered, dates this much earlier are ordinary.
const LEAST_DATE_MARGIN: f64 = 366.0 * DAY as f64;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// One for each used column, or one for a wide matrix. A precomputed kernel has none.
    pub columns: Vec<ColumnProfile>,
    /// Out of fold, if the model was validated.
    pub answers: Option<Histogram>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ColumnProfile {
    readings: Histogram,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<Range>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    regions: Option<Regions>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Range {
    /// The least and the most that training saw.
    pub seen: [f64; 2],
    /// Beyond these a reading is out of range.
    pub fences: [f64; 2],
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Regions {
    landmarks: Vec<Vec<(u32, f32)>>,
    /// Of the number of each row's nearest landmark.
    nearest: Histogram,
}

/// The cells that one [`ColumnProfile`] stands for.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    binding: &'a Binding<'a>,
    /// `None` for the whole rows of a wide matrix.
    column: Option<usize>,
}

impl<'a> Cells<'a> {
    /// In the order of [`Profile::columns`].
    pub fn all(schema: &Schema, binding: &'a Binding<'a>) -> Vec<Self> {
        if is_summarised_whole(schema) {
            return vec![Self { binding, column: None }];
        }
        (0..schema.row_len()).map(|column| Self { binding, column: Some(column) }).collect()
    }

    fn write(self, row: u32, entries: &mut Entries) {
        entries.clear();
        self.binding.write_cell(self.column, row as usize, entries);
    }

    fn readings(self, rows: &[u32]) -> Vec<f64> {
        let mut entries = Entries::new();
        let reading = |&row: &u32| match self.column {
            Some(column) => self.binding.reading(column, row as usize),
            None => {
                self.write(row, &mut entries);
                entries.iter().map(|(_, value)| value * value).sum::<f64>().sqrt()
            }
        };
        rows.iter().map(reading).collect()
    }
}

pub fn is_summarised_whole(schema: &Schema) -> bool {
    !schema.is_table() && schema.row_len() > MOST_MATRIX_COLUMNS
}

impl Profile {
    /// `rows` are the training rows of `binding`.
    pub fn new(
        schema: &Schema,
        binding: &Binding<'_>,
        rows: &[u32],
        answers: Option<Histogram>,
        memory: &Budget,
    ) -> Result<Self> {
        let cells = Cells::all(schema, binding);
        let count = (COUNTED_CELLS / cells.len().max(1)).clamp(COUNTED_ROWS.0, COUNTED_ROWS.1);
        let counted: Vec<u32> =
            spread_out(rows.len(), count).into_iter().map(|at| rows[at as usize]).collect();
        let has_features =
            matches!(binding.table.data, Data::Matrix(_)) && !is_summarised_whole(schema);
        let copied =
            if has_features && !binding.borrows(rows.len()) { binding.row_bytes() } else { 0 };
        let _held = memory.reserve(rows.len() * copied + cells.len() * 512)?;
        // A matrix is gone through row by row, once for all its columns.
        let statistics = has_features.then(|| Statistics::of(&binding.rows(rows)));
        let encodings: Vec<&Encoding> = schema.used().map(|column| column.encoding).collect();
        let summarise = |(at, &cells): (usize, &Cells<'_>)| {
            let seen = || match &statistics {
                Some(statistics) => [statistics.min[at], statistics.max[at]],
                None => extremes(rows.iter().map(|&row| binding.reading(at, row as usize))),
            };
            ColumnProfile::new(cells, encodings.get(at).copied(), &counted, seen)
        };
        Ok(Self { columns: cells.par_iter().enumerate().map(summarise).collect(), answers })
    }

    pub fn bytes(&self) -> usize {
        let regions = |regions: &Regions| {
            regions.nearest.bytes()
                + regions.landmarks.iter().map(|own| 8 * own.len()).sum::<usize>()
        };
        let column = |own: &ColumnProfile| {
            size_of::<ColumnProfile>()
                + own.readings.bytes()
                + own.regions.as_ref().map_or(0, regions)
        };
        self.columns.iter().map(column).sum()
    }

    /// Whether it could be that of `schema`, as one from an imported file need not be.
    pub fn fits(&self, schema: &Schema) -> bool {
        let (is_whole, count) = (is_summarised_whole(schema), self.columns.len());
        let is_sound = |own: &ColumnProfile| {
            let regions_fit =
                |own: &Regions| own.nearest.is_sound() && own.landmarks.len() <= LANDMARKS;
            own.readings.is_sound()
                && own.regions.as_ref().is_none_or(regions_fit)
                && !(is_whole && own.range.is_some())
        };
        (count == 0 || count == if is_whole { 1 } else { schema.row_len() })
            && self.columns.iter().all(is_sound)
            && self.answers.as_ref().is_none_or(Histogram::is_sound)
    }
}

impl ColumnProfile {
    /// A matrix has no `encoding`. `seen` gives the extremes of all rows, and not only of `rows`.
    fn new(
        cells: Cells<'_>,
        encoding: Option<&Encoding>,
        rows: &[u32],
        seen: impl FnOnce() -> [f64; 2],
    ) -> Self {
        let values = cells.readings(rows);
        let histogram = |parts| Histogram::new(values.iter().copied(), parts);
        let regions = || Some(Regions::new(cells, rows));
        let (readings, range, regions) = match encoding {
            Some(Encoding::Category(_)) => (histogram(PARTS_OF_CODES), None, None),
            Some(Encoding::Date(date)) if date.spelling.is_clock => {
                (histogram(PARTS_OF_AMOUNTS), None, None)
            }
            // Time moves on, so only gaps and dates from long before are unlike training.
            Some(Encoding::Date(_)) => {
                let seen = seen();
                let earliest = seen[0] - (seen[1] - seen[0]).max(LEAST_DATE_MARGIN);
                let range = Range { seen, fences: [earliest, f64::MAX] };
                let readings = Histogram::split_at(earliest, values.iter().copied());
                (readings, (seen[0] <= seen[1]).then_some(range), None)
            }
            Some(Encoding::Text(_)) => (histogram(PARTS_OF_AMOUNTS), None, regions()),
            None if cells.column.is_none() => (histogram(PARTS_OF_AMOUNTS), None, regions()),
            Some(Encoding::Vector(_)) => {
                (histogram(PARTS_OF_AMOUNTS), Range::of(seen(), &values), regions())
            }
            Some(Encoding::Number(_)) | None => {
                (histogram(PARTS_OF_AMOUNTS), Range::of(seen(), &values), None)
            }
        };
        Self { readings, range, regions }
    }

    /// The one of its views in which `rows` have moved most.
    pub fn compare(&self, cells: Cells<'_>, rows: &[u32]) -> Comparison {
        let by_reading = self.readings.compare(cells.readings(rows).into_iter());
        let by_region = self.regions.as_ref().map(|regions| {
            regions.nearest.compare(nearest(&regions.landmarks, cells, rows).into_iter())
        });
        by_region.filter(|other| other.excess > by_reading.excess).unwrap_or(by_reading)
    }
}

impl Range {
    /// The fences are as far beyond what was `seen` as that is wide, and further if few of the
    /// `values` differ from their median. A column that never varied has no range.
    fn of(seen: [f64; 2], values: &[f64]) -> Option<Self> {
        let [least, most] = seen;
        let mut present: Vec<f64> =
            values.iter().copied().filter(|value| !value.is_nan()).collect();
        let median = super::encoding::median(&mut present);
        let varying = present.iter().filter(|&&value| value != median).count().max(1);
        let margin = (most - least) * (1.0 + FEW_VALUES / varying as f64);
        let fences = [(least - margin).max(f64::MIN), (most + margin).min(f64::MAX)];
        (most - least > ROUNDING * most.abs()).then_some(Self { seen, fences })
    }

    /// False for NaN.
    #[inline]
    pub fn excludes(&self, reading: f64) -> bool {
        reading < self.fences[0] || reading > self.fences[1]
    }
}

impl Regions {
    fn new(cells: Cells<'_>, rows: &[u32]) -> Self {
        let mut entries = Entries::new();
        let landmark = |at: u32| {
            cells.write(rows[at as usize], &mut entries);
            let kept = entries.iter().map(|&(feature, value)| (feature, value as f32));
            kept.filter(|(_, value)| value.is_normal()).take(LONGEST_LANDMARK).collect()
        };
        let landmarks: Vec<_> =
            spread_out(rows.len(), LANDMARKS).into_iter().map(landmark).collect();
        let nearest = Histogram::new(nearest(&landmarks, cells, rows).into_iter(), PARTS_OF_CODES);
        Self { landmarks, nearest }
    }
}

/// For each row, the number of the landmark that it has the smallest angle to.
fn nearest(landmarks: &[Vec<(u32, f32)>], cells: Cells<'_>, rows: &[u32]) -> Vec<f64> {
    let mut by_feature: HashMap<u32, [f32; LANDMARKS]> = HashMap::default();
    for (at, landmark) in landmarks.iter().enumerate() {
        let length = landmark.iter().map(|(_, value)| value * value).sum::<f32>().sqrt();
        for &(feature, value) in landmark {
            by_feature.entry(feature).or_default()[at] = value / length;
        }
    }
    let of_row = |entries: &mut Entries, &row: &u32| {
        let mut products = [0.0; LANDMARKS];
        cells.write(row, entries);
        for (feature, value) in entries.iter() {
            let Some(theirs) = by_feature.get(feature) else { continue };
            products.iter_mut().zip(theirs).for_each(|(sum, their)| *sum += *value as f32 * their);
        }
        let best = (0..landmarks.len()).max_by(|&a, &b| products[a].total_cmp(&products[b]));
        best.unwrap_or(0) as f64
    };
    rows.par_iter().with_min_len(256).map_init(Entries::new, of_row).collect()
}

fn extremes(values: impl Iterator<Item = f64>) -> [f64; 2] {
    values.fold([f64::MAX, f64::MIN], |[least, most], value| [least.min(value), most.max(value)])
}
