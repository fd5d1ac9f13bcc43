//! Which rows each fold of a cross-validation learns from, and which it is judged on.

/// A row may have a part, a period, or both. Fold `k` is judged on the rows of part `k` and period
/// `k + 1`, and learns from those of the other parts and the earlier periods.
#[derive(Debug, Clone)]
pub struct Folds {
    pub count: usize,
    /// One for each row, or none.
    pub parts: Vec<u32>,
    /// One for each row, or none.
    pub periods: Vec<u32>,
}

impl Folds {
    /// Seeded parts, with every stratum spread as evenly as it can be.
    pub fn stratified(strata: &[u32], count: usize, seed: u64) -> Self {
        let mut order: Vec<usize> = (0..strata.len()).collect();
        fastrand::Rng::with_seed(seed).shuffle(&mut order);
        order.sort_by_key(|&row| strata[row]);
        let mut parts = vec![0; strata.len()];
        for (turn, row) in order.into_iter().enumerate() {
            parts[row] = (turn % count) as u32;
        }
        Self { count, parts, periods: Vec::new() }
    }

    pub fn judges(&self, fold: usize, row: usize) -> bool {
        self.parts.get(row).is_none_or(|&part| part as usize == fold)
            && self.periods.get(row).is_none_or(|&period| period as usize == fold + 1)
    }

    pub fn learns_from(&self, fold: usize, row: usize) -> bool {
        self.parts.get(row).is_none_or(|&part| part as usize != fold)
            && self.periods.get(row).is_none_or(|&period| period as usize <= fold)
    }
}
