//! What all the problems on one set of rows and one kernel share.

use std::borrow::Cow;

use super::gram::{Change, Gram};
use super::matrix::Matrix;
use super::simd::{Real, add_scaled};
use super::{Kernel, Layout, Samples, extended};
use crate::index::{Place, ProblemRow};
use crate::parallel::for_each;
use crate::precision::Exposure;
use crate::{Control, Error, Precision, Reservation, Rows, Statistics};

/// With so few rows, `f64` costs nothing that anyone would notice.
const FEW_ROWS: usize = 200;
/// A sparse entry takes three times the room of an `f32`.
const MOSTLY_ZEROS: f64 = 0.25;
/// What finding repeats takes, and then what is known about each row.
const BYTES_PER_ROW: usize = 48;
/// Sums in a finer precision than the rows are held in convert so many terms at a time.
const CONVERTED_AT_ONCE: usize = 1024;

pub struct Dataset<'a> {
    rows: &'a Rows,
    control: &'a Control,
    source: Source<'a>,
    /// For each row the first that equals it, if enough of them repeat.
    originals: Option<Vec<u32>>,
    exposures: Vec<Exposure>,
    _held: Reservation,
}

/// The rows in the first precision.
enum Source<'a> {
    /// `matrix` has each row's place in it.
    Single {
        layout: Layout,
        samples: Samples<f32>,
        matrix: Option<(Matrix, Vec<u32>)>,
    },
    Double {
        layout: Layout,
        samples: Samples<f64>,
    },
    Precomputed(Cow<'a, [f64]>),
}

/// Work on a kernel matrix, whichever type its values have.
pub trait GramWork {
    type Output;

    fn run<T: Real>(self, gram: Gram<'_, T>) -> Result<Self::Output, Error>;
}

impl<'a> Dataset<'a> {
    /// `groups` has the rows of each class. `demand` estimates, from how many distinct rows each has,
    /// how many kernel values the problems will ask for in all.
    pub fn new(
        rows: &'a Rows,
        kernel: Kernel,
        balanced: bool,
        groups: &[Vec<u32>],
        demand: impl FnOnce(&[usize]) -> f64,
        control: &'a Control,
    ) -> Result<Self, Error> {
        let len = rows.len();
        if kernel == Kernel::Precomputed {
            return Self::precomputed(rows, control);
        }
        let mut held = control
            .memory
            .reserve(rows.width() * Statistics::BYTES_PER_FEATURE + len * BYTES_PER_ROW)?;
        let originals = rows.originals();
        let layout = Layout::new(rows, kernel, balanced);
        let wanted = control.first_precision.unwrap_or(if len > FEW_ROWS {
            layout.quickest()
        } else {
            Precision::F64
        });
        let mut hold = |precision| {
            held.resize(
                rows.width() * 12 + len * BYTES_PER_ROW + layout.sample_bytes(precision, len),
            )
        };
        let mut single = None;
        if let Some(precision) = [Precision::I16, Precision::F32]
            .into_iter()
            .find(|&it| it >= wanted && layout.allows(it))
        {
            hold(precision)?;
            single = Some(Samples::<f32>::all(&layout, precision, rows))
                .filter(|samples| kernel.suits_f32(samples.largest_squared_norm()));
        }
        let (exposures, source) = if let Some(samples) = single {
            let original =
                |row: u32| originals.as_ref().map_or(row, |originals| originals[row as usize]);
            let distinct = |rows: &'_ Vec<u32>| {
                Vec::from_iter(rows.iter().copied().filter(|&row| original(row) == row))
            };
            let groups: Vec<Vec<u32>> = groups.iter().map(distinct).collect();
            // Class by class, so that the values that one machine needs lie together.
            let (order, sizes) = (groups.concat(), Vec::from_iter(groups.iter().map(Vec::len)));
            let matrix = Matrix::if_worthwhile(&layout, &samples, &order, demand(&sizes), control)?
                .map(|matrix| {
                    let mut places = vec![0; len];
                    (0..).zip(&order).for_each(|(place, &row)| places[row as usize] = place);
                    (matrix, (0..len as u32).map(|row| places[original(row) as usize]).collect())
                });
            (samples.exposures(kernel), Source::Single { layout, samples, matrix })
        } else {
            hold(Precision::F64)?;
            let samples = Samples::<f64>::all(&layout, Precision::F64, rows);
            (samples.exposures(kernel), Source::Double { layout, samples })
        };
        match exposures.iter().position(|exposure| !exposure.is_finite()) {
            Some(row) => Err(Error::NotFinite { row }),
            None => Ok(Self { rows, control, source, originals, exposures, _held: held }),
        }
    }

    fn precomputed(rows: &'a Rows, control: &'a Control) -> Result<Self, Error> {
        let (len, mut held) = (rows.len(), control.memory.nothing());
        let values = if let Rows::F64(values) = rows
            && let Some(values) = values.as_slice()
        {
            Cow::Borrowed(values)
        } else {
            held.grow(len * len * size_of::<f64>())?;
            let mut values = vec![0.0; len * len];
            for_each(values.chunks_mut(len), (len * len) as f64, |row, line| {
                rows.row(row).write_dense(line)
            });
            Cow::Owned(values)
        };
        let exposure =
            |row: usize| Exposure::new(Kernel::Precomputed, values[row * len + row].abs(), 0.0);
        let exposures = (0..len).map(exposure).collect();
        Ok(Self {
            rows,
            control,
            source: Source::Precomputed(values),
            originals: None,
            exposures,
            _held: held,
        })
    }

    /// Whether its rows take less room without their zeros.
    pub fn is_mostly_zeros(&self) -> bool {
        match &self.source {
            Source::Single { layout, .. } | Source::Double { layout, .. } => {
                layout.row_len <= MOSTLY_ZEROS * self.rows.width() as f64
            }
            Source::Precomputed(_) => false,
        }
    }

    pub fn originals(&self) -> Option<&[u32]> {
        self.originals.as_deref()
    }

    pub fn control(&self) -> &'a Control {
        self.control
    }

    /// The cheapest that its rows are held in. Any finer one can be asked for too.
    pub fn first_precision(&self) -> Precision {
        match &self.source {
            Source::Single { samples, .. } => samples.precision(),
            Source::Double { .. } | Source::Precomputed(_) => Precision::F64,
        }
    }

    /// The typical error of a row's kernel values.
    pub fn error(&self, precision: Precision, row: u32) -> f64 {
        precision.error(self.exposures[row as usize])
    }

    /// Runs `work` on the matrix of the given rows.
    pub fn with_gram<W: GramWork>(
        &self,
        precision: Precision,
        rows: &[u32],
        work: W,
    ) -> Result<W::Output, Error> {
        let control = self.control;
        match &self.source {
            Source::Precomputed(values) => {
                work.run(Gram::stored(values, self.rows.len(), rows, control))
            }
            Source::Double { layout, samples } => {
                work.run(Gram::computed(layout, samples, rows, control))
            }
            Source::Single { layout, samples, .. } if precision > samples.precision() => {
                match precision {
                    Precision::F64 => self.with_converted::<f64, W>(layout, precision, rows, work),
                    Precision::I16 | Precision::F32 => {
                        self.with_converted::<f32, W>(layout, precision, rows, work)
                    }
                }
            }
            Source::Single { matrix: Some((matrix, places)), .. } => {
                let places: Vec<u32> = rows.iter().map(|&row| places[row as usize]).collect();
                work.run(Gram::stored(&matrix.values, matrix.stride, &places, control))
            }
            Source::Single { layout, samples, .. } => {
                work.run(Gram::computed(layout, samples, rows, control))
            }
        }
    }

    fn with_converted<T: Real, W: GramWork>(
        &self,
        layout: &Layout,
        precision: Precision,
        rows: &[u32],
        work: W,
    ) -> Result<W::Output, Error> {
        let _held = self.control.memory.reserve(layout.sample_bytes(precision, rows.len()))?;
        let samples = Samples::<T>::chosen(layout, precision, self.rows, rows);
        work.run(Gram::computed(layout, &samples, &samples.indices(), self.control))
    }

    /// Σ coefficient × K(row, target) for each target.
    pub fn sums(
        &self,
        precision: Precision,
        terms: &[(u32, f64)],
        targets: &[u32],
    ) -> Result<Vec<f64>, Error> {
        let at_once = if precision > self.first_precision() {
            CONVERTED_AT_ONCE.max(targets.len())
        } else {
            usize::MAX
        };
        let mut sums = vec![0.0; targets.len()];
        for terms in terms.chunks(at_once) {
            let rows: Vec<u32> =
                targets.iter().copied().chain(terms.iter().map(|&(row, _)| row)).collect();
            add_scaled(
                &mut sums,
                1.0,
                &self.with_gram(precision, &rows, Sums { targets: targets.len(), terms })?,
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

/// On a matrix whose rows are the targets and then those of the terms.
struct Sums<'a> {
    targets: usize,
    terms: &'a [(u32, f64)],
}

impl GramWork for Sums<'_> {
    type Output = Vec<f64>;

    fn run<T: Real>(self, gram: Gram<'_, T>) -> Result<Vec<f64>, Error> {
        let change = |(row, &(_, amount)): (usize, &(u32, f64))| Change {
            row: ProblemRow::new(row),
            amount,
        };
        let changes: Vec<Change> = (self.targets..).zip(self.terms).map(change).collect();
        gram.sums(&changes, &Vec::from_iter(ProblemRow::first(self.targets)))
    }
}
