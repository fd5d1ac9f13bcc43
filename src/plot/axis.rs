//! An axis in the caller's units.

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
}

pub struct Tick {
    pub at: String,
    pub label: String,
}

impl Axis {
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

    /// Multiples of 1, 2 or 5 times a power of ten. An axis without a name has none.
    pub fn ticks(&self) -> Vec<Tick> {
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
