//! Spreading work over the current rayon pool.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

/// Below about this many cycles, waking another thread costs more than it saves.
pub(crate) const WORTH_SPLITTING: f64 = 300_000.0;

/// Runs `task(0..count)` in parallel, and starts no more tasks once one has failed.
///
/// Each thread pulls from one queue. With a plain parallel iterator, a thread that waits for its
/// own tiles would steal further whole tasks and hold the memory of all of them at once.
pub fn run_tasks<T: Send, E: Send>(
    count: usize,
    task: impl Fn(usize) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let next = AtomicUsize::new(0);
    let pull = |_| {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Relaxed);
            if index >= count {
                return done;
            }
            let result = task(index);
            if result.is_err() {
                next.store(count, Relaxed);
            }
            done.push((index, result));
        }
    };
    let threads = rayon::current_num_threads().min(count);
    let mut done: Vec<_> = (0..threads).into_par_iter().flat_map_iter(pull).collect();
    done.sort_unstable_by_key(|&(index, _)| index);
    done.into_iter().map(|(_, result)| result).collect()
}

/// Does `work` on each numbered piece, in parallel if the whole takes enough `cycles`.
pub(crate) fn for_each_piece<P: Send, E: Send>(
    pieces: impl Iterator<Item = P>,
    cycles: f64,
    work: impl Fn(usize, P) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let mut pieces = pieces.enumerate();
    if cycles < WORTH_SPLITTING {
        return pieces.try_for_each(|(index, piece)| work(index, piece));
    }
    let mut pieces: Vec<_> = pieces.collect();
    if let Some((index, only)) = pieces.pop_if(|(index, _)| *index == 0) {
        return work(index, only);
    }
    pieces.into_par_iter().with_max_len(4).try_for_each(|(index, piece)| work(index, piece))
}

/// [`for_each_piece`], for work that cannot fail.
pub(crate) fn for_each<P: Send>(
    pieces: impl Iterator<Item = P>,
    cycles: f64,
    work: impl Fn(usize, P) + Sync,
) {
    let Ok(()) = for_each_piece(pieces, cycles, |index, piece| {
        work(index, piece);
        Ok::<(), std::convert::Infallible>(())
    });
}
