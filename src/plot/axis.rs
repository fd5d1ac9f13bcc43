//! An axis in the caller's units.

use super::dimension::Dimension;
use crate::input::{DAY, DateSpelling};

/// The width of a letter in a tick's label, and the most that a band's label may have inside the plot.
const LETTER_WIDTH: f64 = 6.6;
const LONGEST_INSIDE: usize = 24;
const DATE_TICKS: u32 = 4;
/// The share of the data's range left empty at each end.
const MARGIN: f64 = 0.08;

#[derive(Clone)]
pub struct Axis {
    pub name: String,
    low: f64,
    high: f64,
    /// Where `low` is in the picture, and how far from there `high` is.
    start: f64,
    length: f64,
    marking: Marking,
}

#[derive(Clone)]
enum Marking {
    Numbers,
    Dates(DateSpelling),
    Bands(Vec<String>),
}

pub struct Tick {
    pub at: String,
    pub label: String,
}

impl Axis {
    pub fn of(
        dimension: &Dimension<'_>,
        values: impl Iterator<Item = f64>,
        start: f64,
        length: f64,
    ) -> Self {
        let plain = Self::around(&dimension.name, values, start, length);
        match (dimension.band_labels(), dimension.date_spelling()) {
            (Some(labels), _) => {
                let (high, labels) =
                    (labels.len().max(1) as f64 - 0.5, labels.into_iter().map(Into::into));
                Self { low: -0.5, high, marking: Marking::Bands(labels.collect()), ..plain }
            }
            (_, Some(spelling)) if spelling.is_clock => Self {
                low: 0.0,
                high: DAY as f64,
                marking: Marking::Dates(spelling.clone()),
                ..plain
            },
            (_, Some(spelling)) => Self { marking: Marking::Dates(spelling.clone()), ..plain },
            _ => plain,
        }
    }

    pub fn around(name: &str, values: impl Iterator<Item = f64>, start: f64, length: f64) -> Self {
        let (low, high) = values
            .map(|value| value.clamp(-1e300, 1e300))
            .fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        let (low, high) = if low > high { (0.0, 0.0) } else { (low, high) };
        let margin = if high - low > 1e-12 * high.abs() {
            MARGIN * (high - low)
        } else {
            low.abs().max(1.0)
        };
        Self {
            name: super::fit_text(name, 50),
            low: low - margin,
            high: high + margin,
            start,
            length,
            marking: Marking::Numbers,
        }
    }

    /// The units that one unit of the picture spans.
    pub fn resolution(&self) -> f64 {
        (self.high - self.low) / self.length.abs()
    }

    pub fn zoom_out_to(&mut self, resolution: f64) {
        let (middle, half) = (self.low.midpoint(self.high), resolution * self.length.abs() / 2.0);
        (self.low, self.high) = (middle - half, middle + half);
    }

    pub fn position(&self, value: f64) -> f64 {
        self.start + (value - self.low) / (self.high - self.low) * self.length
    }

    pub fn value_at(&self, position: f64) -> f64 {
        self.low + (position - self.start) / self.length * (self.high - self.low)
    }

    /// Whether its labels run along it. Those of narrow bands run across it, inside the plot.
    pub fn has_room(&self) -> bool {
        let Marking::Bands(labels) = &self.marking else { return true };
        labels
            .iter()
            .all(|label| label.chars().count() as f64 * LETTER_WIDTH < 1.0 / self.resolution())
    }

    /// The positions between its bands.
    pub fn dividers(&self) -> Vec<String> {
        let count = if let Marking::Bands(labels) = &self.marking { labels.len() } else { 0 };
        (1..count).map(|at| format!("{:.1}", self.position(at as f64 - 0.5))).collect()
    }

    pub fn ticks(&self) -> Vec<Tick> {
        let tick =
            |value: f64, label: String| Tick { at: format!("{:.1}", self.position(value)), label };
        match &self.marking {
            Marking::Numbers => self.number_ticks(),
            Marking::Bands(labels) => {
                let most = if self.has_room() { usize::MAX } else { LONGEST_INSIDE };
                (0..)
                    .zip(labels)
                    .map(|(at, label)| tick(f64::from(at), super::fit_text(label, most)))
                    .collect()
            }
            Marking::Dates(spelling) => {
                let step = (self.high - self.low) / f64::from(DATE_TICKS);
                let unit = if step >= DAY as f64 { DAY as f64 } else { 60.0 };
                let moments = (0..DATE_TICKS)
                    .map(|at| ((self.low + (f64::from(at) + 0.5) * step) / unit).round() * unit);
                moments.map(|moment| tick(moment, spelling.text(moment))).collect()
            }
        }
    }

    /// Whether its labels are short enough to stand upright beside it.
    pub fn has_numbers(&self) -> bool {
        matches!(self.marking, Marking::Numbers)
    }

    /// Multiples of 1, 2 or 5 times a power of ten. An axis without a name has none.
    fn number_ticks(&self) -> Vec<Tick> {
        let size = self.low.abs().max(self.high.abs());
        let rough = (self.high - self.low) / if size >= 1e6 { 4.0 } else { 8.0 };
        let power = 10f64.powf(rough.log10().floor());
        let step = power
            * [1.0, 2.0, 5.0]
                .into_iter()
                .find(|multiple| multiple * power >= rough)
                .unwrap_or(10.0);
        let decimals = (-step.log10().floor()).max(0.0) as usize;
        let values = (0..12)
            .map(|at| ((self.low / step).ceil() + f64::from(at)) * step + 0.0)
            .take_while(|&value| value <= self.high && !self.name.is_empty());
        let label = |value: f64| {
            if size < 1e11 && decimals <= 6 {
                format!("{value:.decimals$}")
            } else {
                format!("{value:.2e}")
            }
        };
        values
            .map(|value| Tick {
                at: format!("{:.1}", self.position(value)),
                label: label(value).replace('-', "−"),
            })
            .collect()
    }
}
