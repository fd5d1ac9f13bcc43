//! What all the problems on one set of rows and one kernel share.

use super::gram::{Change, Gram};
use super::simd::{Real, add_scaled, padded};
use super::{Kernel, Layout, Operator, Panels, Samples, extended};
use crate::{Control, Error, Reservation, Rows, Statistics};

/// With so few rows, `f64` costs nothing that anyone would notice.
const ALWAYS_F64: usize = 200;
/// Fetching a scattered stored value costs about this many cycles.
const STORED_CYCLES: f64 = 2.0;

pub struct Dataset<'a> {
    rows: &'a Rows,
    control: &'a Control,
    source: Source,
    /// For each row, [`Kernel::rounding_scale`].
    rounding_scales: Vec<f64>,
    _held: Reservation,
}

enum Source {
    /// `matrix` holds every kernel value, when the problems would compute most of them anyway.
    Single {
        layout: Layout,
        samples: Samples<f32>,
        matrix: Option<Vec<f32>>,
    },
    Double {
        layout: Layout,
        samples: Samples<f64>,
    },
    Precomputed(Vec<f64>),
}

impl<'a> Dataset<'a> {
    /// `demand` estimates how many kernel values the problems will ask for in all.
    pub fn new(
        rows: &'a Rows,
        kernel: Kernel,
        balanced: bool,
        demand: f64,
        control: &'a Control,
    ) -> Result<Self, Error> {
        let len = rows.len();
        if kernel == Kernel::Precomputed {
            let held = control.memory.reserve(len * len * 8)?;
            let mut values = vec![0.0; len * len];
            rows.iter().zip(values.chunks_mut(len)).for_each(|(row, line)| row.write_dense(line));
            let rounding_scales = (0..len).map(|row| values[row * len + row].abs()).collect();
            return Ok(Self {
                rows,
                control,
                source: Source::Precomputed(values),
                rounding_scales,
                _held: held,
            });
        }
        let mut held = control.memory.reserve(rows.width() * Statistics::BYTES_PER_FEATURE)?;
        let layout = Layout::new(rows, kernel, balanced);
        held.resize(rows.width() * 12 + layout.sample_bytes::<f32>(len))?;
        let single = (len > ALWAYS_F64 && !layout.by_differences)
            .then(|| Samples::<f32>::all(&layout, rows))
            .filter(|samples| kernel.suits_f32(samples.largest_squared_norm()));

        let (rounding_scales, source) = if let Some(samples) = single {
            let (count, bytes) = ((len * len) as f64, len * padded(len) * 4);
            let saves = demand * (layout.cycles_per_value - STORED_CYCLES)
                > count * (layout.cycles_per_value + 1.0);
            let mut matrix = None;
            if saves
                && bytes <= control.cache_bytes
                && held.grow_if_plentiful(bytes + layout.panel_bytes::<f32>(len))
            {
                let all = samples.indices();
                let panels = Panels::pack(&layout, &samples, &all);
                matrix = Some(
                    Operator { layout: &layout, samples: &samples, panels: &panels }
                        .matrix(&all, control)?,
                );
            }
            (rounding_scales(kernel, &samples), Source::Single { layout, samples, matrix })
        } else {
            held.grow(layout.sample_bytes::<f32>(len))?;
            let samples = Samples::<f64>::all(&layout, rows);
            (rounding_scales(kernel, &samples), Source::Double { layout, samples })
        };
        match rounding_scales.iter().position(|scale| !scale.is_finite()) {
            Some(row) => Err(Error::NotFinite { row }),
            None => Ok(Self { rows, control, source, rounding_scales, _held: held }),
        }
    }

    pub fn control(&self) -> &'a Control {
        self.control
    }

    pub fn rounding_scale(&self, row: u32) -> f64 {
        self.rounding_scales[row as usize]
    }

    /// The `f32` matrix of the given rows, unless the data needs `f64`.
    pub fn single<'b>(&'b self, rows: &'b [u32]) -> Option<Gram<'b, f32>> {
        let Source::Single { layout, samples, matrix } = &self.source else { return None };
        Some(match matrix {
            Some(values) => Gram::stored(values, padded(self.rows.len()), rows, self.control),
            None => Gram::computed(layout, samples, rows, self.control),
        })
    }

    /// Runs `work` on the `f64` matrix of the given rows.
    pub fn with_double<R>(
        &self,
        rows: &[u32],
        work: impl FnOnce(Gram<'_, f64>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        match &self.source {
            Source::Precomputed(values) => {
                work(Gram::stored(values, self.rows.len(), rows, self.control))
            }
            Source::Double { layout, samples } => {
                work(Gram::computed(layout, samples, rows, self.control))
            }
            Source::Single { layout, .. } => {
                let _held = self.control.memory.reserve(layout.sample_bytes::<f64>(rows.len()))?;
                let samples = Samples::chosen(layout, self.rows, rows);
                work(Gram::computed(layout, &samples, &samples.indices(), self.control))
            }
        }
    }

    /// Σ coefficient × K(row, target) for each target, in the working precision.
    pub fn sums(&self, terms: &[(u32, f64)], targets: &[u32]) -> Result<Vec<f64>, Error> {
        let (rows, changes, places) = as_problem(terms, targets);
        match self.single(&rows) {
            Some(gram) => gram.sums(&changes, &places),
            None => self.with_double(&rows, |gram| gram.sums(&changes, &places)),
        }
    }

    /// [`sums`](Self::sums) in `f64`, for a few targets.
    pub fn double_sums(&self, terms: &[(u32, f64)], targets: &[u32]) -> Result<Vec<f64>, Error> {
        let mut sums = vec![0.0; targets.len()];
        for terms in terms.chunks(1024) {
            let (rows, changes, places) = as_problem(terms, targets);
            add_scaled(
                &mut sums,
                1.0,
                &self.with_double(&rows, |gram| gram.sums(&changes, &places))?,
            );
        }
        Ok(sums)
    }

    /// [`sums`](Self::sums) without the error that cancelling terms leave in `f64`.
    pub fn extended_sums(&self, terms: &[(u32, f64)], targets: &[u32]) -> Result<Vec<f64>, Error> {
        let _held = self.control.memory.reserve(self.rows.width() * 24)?;
        let (kernel, centre) = match &self.source {
            Source::Single { layout, .. } | Source::Double { layout, .. } => {
                (layout.kernel, (0..self.rows.width()).map(|at| layout.centre_of(at)).collect())
            }
            Source::Precomputed(_) => (Kernel::Precomputed, Vec::new()),
        };
        extended::sums(self.rows, kernel, &centre, terms, targets, self.control)
    }

    /// See [`Layout::centring_shift`].
    pub fn centring_shift(&self, terms: &[(u32, f64)]) -> f64 {
        match &self.source {
            Source::Single { layout, .. } | Source::Double { layout, .. } => {
                layout.centring_shift(self.rows, terms)
            }
            Source::Precomputed(_) => 0.0,
        }
    }
}

fn rounding_scales<T: Real>(kernel: Kernel, samples: &Samples<T>) -> Vec<f64> {
    (0..samples.len() as u32).map(|row| kernel.rounding_scale(samples.squared_norm(row))).collect()
}

/// Terms and targets as a problem's rows, and the changes and places that refer to those.
fn as_problem(terms: &[(u32, f64)], targets: &[u32]) -> (Vec<u32>, Vec<Change>, Vec<u32>) {
    let rows = targets.iter().copied().chain(terms.iter().map(|&(row, _)| row)).collect();
    let changes =
        (targets.len() as u32..).zip(terms).map(|(row, &(_, amount))| Change { row, amount });
    (rows, changes.collect(), (0..targets.len() as u32).collect())
}
