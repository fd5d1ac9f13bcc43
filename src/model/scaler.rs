use std::borrow::Cow;

use serde::Serialize;
use svm::{Rows, SparseRows};
use utoipa::ToSchema;

/// The kernel sees (value − offset) × factor for each feature.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Scaler {
    pub offsets: Vec<f64>,
    /// 0 for a feature that was constant in training.
    pub factors: Vec<f64>,
    /// The features whose zeros do not stay zero.
    #[serde(skip)]
    shifted: Vec<u32>,
}

impl Scaler {
    pub fn new(offsets: Vec<f64>, factors: Vec<f64>) -> Self {
        let shifted = (0..)
            .zip(offsets.iter().zip(&factors))
            .filter(|&(_, (offset, factor))| offset * factor != 0.0)
            .map(|(at, _)| at)
            .collect();
        Self { offsets, factors, shifted }
    }

    #[inline]
    pub fn scaled(&self, feature: usize, value: f64) -> f64 {
        (value - self.offsets[feature]) * self.factors[feature]
    }

    /// A scaled value in the caller's units.
    pub fn unscaled(&self, feature: usize, value: f64) -> f64 {
        self.offsets[feature]
            + if self.factors[feature] == 0.0 { 0.0 } else { value / self.factors[feature] }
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
