//! Finding rows that are equal.

use foldhash::{HashMap, HashMapExt};

use super::{Row, Rows};
use crate::kernel::simd::dot;
use crate::parallel::for_each;

/// Merging costs a little for every row, so it needs at least this share of them to be repeats.
const WORTH_MERGING: f64 = 0.02;
const ROWS_PER_PIECE: usize = 512;

impl Rows {
    /// For each row, the first that equals it. `None` if hardly any repeat.
    pub(crate) fn originals(&self) -> Option<Vec<u32>> {
        let mut random = fastrand::Rng::with_seed(0);
        let direction: Vec<f64> = (0..self.width()).map(|_| random.f64()).collect();
        let mut projections = vec![0.0; self.len()];
        for_each(
            projections.chunks_mut(ROWS_PER_PIECE),
            self.stored() as f64,
            |piece, projections| {
                let mut dense = Vec::new();
                for (row, out) in (piece * ROWS_PER_PIECE..).zip(projections) {
                    match self.row(row) {
                        row @ Row::Sparse(..) => {
                            row.for_each(|at, value| *out += value * direction[at])
                        }
                        row => {
                            dense.resize(direction.len(), 0.0);
                            row.write_dense(&mut dense);
                            *out = dot(&dense, &direction);
                        }
                    }
                }
            },
        );
        let mut firsts = HashMap::with_capacity(self.len());
        let original = |(row, projection): (usize, f64)| {
            let first = *firsts.entry(projection.to_bits()).or_insert(row);
            (if first != row && self.row(first) == self.row(row) { first } else { row }) as u32
        };
        let originals: Vec<u32> = projections.into_iter().enumerate().map(original).collect();
        let repeats = (0..).zip(&originals).filter(|&(row, &first)| row != first).count();
        (repeats as f64 > WORTH_MERGING * self.len() as f64).then_some(originals)
    }
}
