/// A fold for each row, seeded, with every stratum spread as evenly as it can be.
pub fn stratified_folds(strata: &[u32], folds: usize, seed: u64) -> Vec<u32> {
    let mut order: Vec<usize> = (0..strata.len()).collect();
    fastrand::Rng::with_seed(seed).shuffle(&mut order);
    order.sort_by_key(|&row| strata[row]);
    let mut assigned = vec![0; strata.len()];
    for (turn, row) in order.into_iter().enumerate() {
        assigned[row] = (turn % folds) as u32;
    }
    assigned
}
