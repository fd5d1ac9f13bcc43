use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use svm::{Rows, SparseRows};
use utoipa::ToSchema;

/// The kernel sees (value − offset) × factor for each feature, after any bend.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Scaler {
    pub offsets: Vec<f64>,
    /// 0 for a feature that was constant in training.
    pub factors: Vec<f64>,
    /// By ascending feature.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub bends: Vec<Bend>,
    /// The features whose zeros do not stay zero.
    #[serde(skip)]
    shifted: Vec<u32>,
}

/// What is done to a feature with a heavy tail or wild cells, in this order.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Bend {
    /// From 0.
    pub feature: usize,
    /// The value becomes asinh(value / `asinh_unit`).
    pub asinh_unit: Option<f64>,
    /// It is then kept within these bounds.
    #[schema(value_type = Option<Vec<f64>>)]
    pub clip: Option<[f64; 2]>,
}

impl Bend {
    #[inline]
    pub fn apply(&self, value: f64) -> f64 {
        let value = self.asinh_unit.map_or(value, |unit| (value / unit).asinh());
        self.clip.map_or(value, |[low, high]| value.max(low).min(high))
    }
}

impl Scaler {
    pub fn new(offsets: Vec<f64>, factors: Vec<f64>, bends: Vec<Bend>) -> Self {
        let mut scaler = Self { offsets, factors, bends, shifted: Vec::new() };
        let features = 0..scaler.offsets.len().min(scaler.factors.len()) as u32;
        scaler.shifted = features.filter(|&at| scaler.scaled(at as usize, 0.0) != 0.0).collect();
        scaler
    }

    /// One that only bends.
    pub fn bending(width: usize, bends: Vec<Bend>) -> Self {
        Self::new(vec![0.0; width], vec![1.0; width], bends)
    }

    /// Multiplies each span of features by its weight.
    pub fn weighted(
        mut self,
        weights: impl Iterator<Item = (std::ops::Range<usize>, f64)>,
    ) -> Self {
        for (features, weight) in weights {
            self.factors[features].iter_mut().for_each(|factor| *factor *= weight);
        }
        Self::new(self.offsets, self.factors, self.bends)
    }

    #[inline]
    fn bend_of(&self, feature: usize) -> Option<&Bend> {
        self.bends
            .binary_search_by_key(&feature, |bend| bend.feature)
            .ok()
            .map(|at| &self.bends[at])
    }

    #[inline]
    pub fn bent(&self, feature: usize, value: f64) -> f64 {
        self.bend_of(feature).map_or(value, |bend| bend.apply(value))
    }

    #[inline]
    pub fn scaled(&self, feature: usize, value: f64) -> f64 {
        (self.bent(feature, value) - self.offsets[feature]) * self.factors[feature]
    }

    /// A scaled value in the caller's units.
    pub fn unscaled(&self, feature: usize, value: f64) -> f64 {
        let factor = self.factors[feature];
        let value = self.offsets[feature] + if factor == 0.0 { 0.0 } else { value / factor };
        self.bend_of(feature)
            .and_then(|bend| bend.asinh_unit)
            .map_or(value, |unit| value.sinh() * unit)
    }

    /// The memory that [`apply`](Self::apply) may need for a row that takes `row_bytes`.
    pub fn row_bytes(&self, row_bytes: usize) -> usize {
        2 * row_bytes + 12 * self.shifted.len()
    }

    /// Features beyond those trained on are dropped, as `svm-scale` drops them.
    pub fn apply(&self, rows: Cow<'_, Rows>) -> Rows {
        let (len, width) = (rows.len(), self.offsets.len());
        let mut values = match rows {
            Cow::Owned(Rows::F64(values)) if values.ncols() == width => {
                values.into_raw_vec_and_offset().0
            }
            rows if matches!(*rows, Rows::Sparse(_)) && 2 * self.shifted.len() < width => {
                return Rows::Sparse(self.apply_sparsely(&rows));
            }
            rows => {
                let mut values = vec![0.0; len * width];
                rows.iter()
                    .zip(values.chunks_mut(width))
                    .for_each(|(row, line)| row.write_dense(line));
                values
            }
        };
        for line in values.chunks_mut(width) {
            self.bends.iter().for_each(|bend| line[bend.feature] = bend.apply(line[bend.feature]));
            for ((value, offset), factor) in line.iter_mut().zip(&self.offsets).zip(&self.factors) {
                *value = (*value - offset) * factor;
            }
        }
        Rows::dense(len, width, values)
    }

    fn apply_sparsely(&self, rows: &Rows) -> SparseRows {
        let width = self.offsets.len();
        let mut scaled =
            SparseRows::with_capacity(width, rows.stored() + rows.len() * self.shifted.len());
        for row in rows.iter() {
            let mut shifted = self.shifted.iter().copied().peekable();
            let mut add = |feature: usize, value: f64| {
                while let Some(absent) = shifted
                    .next_if(|&at| at as usize <= feature)
                    .filter(|&at| at as usize != feature)
                {
                    scaled.push(absent, self.scaled(absent as usize, 0.0));
                }
                if feature < width {
                    scaled.push(feature as u32, self.scaled(feature, value));
                }
            };
            row.for_each(&mut add);
            add(width, 0.0);
            scaled.end_row();
        }
        scaled
    }
}
