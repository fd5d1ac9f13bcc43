//! Bringing the active rows' outputs up to date after a round, with no kernel value computed twice.

use super::state::State;
use crate::kernel::simd::{Aligned, Real};
use crate::kernel::{Change, Gram};
use crate::{Error, Reservation};

/// What happened to one member of a working set.
pub struct Move {
    pub member: usize,
    pub change: Change,
    /// A variable left between its bounds is likely to move again.
    pub is_free: bool,
}

/// `rows` are the working set's, and `lines` those of its block.
pub fn apply<T: Real>(
    state: &mut State<'_>,
    gram: &mut Gram<'_, T>,
    moves: &[Move],
    rows: &[u32],
    (lines, held): (Vec<Aligned<T>>, Reservation),
) -> Result<(), Error> {
    let State { active, outputs, .. } = state;
    let mut add = |rows: &[u32], sums: Vec<f64>| {
        rows.iter().zip(sums).for_each(|(&row, sum)| outputs[row as usize] += sum)
    };
    let changes = |moves: &[&Move]| moves.iter().map(|moved| moved.change).collect::<Vec<_>>();
    if gram.folded().is_some() {
        add(active, gram.sums(&changes(&Vec::from_iter(moves)), active)?);
        return Ok(());
    }
    if rows == active {
        let terms: Vec<(f64, &[T])> =
            moves.iter().map(|moved| (moved.change.amount, &*lines[moved.member])).collect();
        add(rows, gram.combine(&terms, rows.len())?);
        drop(held);
        gram.keep(rows, lines);
        return Ok(());
    }
    let free = moves.iter().filter(|moved| moved.is_free);
    gram.complete(rows, free.map(|moved| (moved.change.row, &*lines[moved.member])).collect())?;
    let (cached, uncached): (Vec<&Move>, Vec<&Move>) =
        moves.iter().partition(|moved| gram.is_cached(moved.change.row));
    add(active, gram.sums(&changes(&cached), active)?);
    // Regression can have a row in the working set twice.
    let mut inside: Vec<(u32, usize)> = rows.iter().copied().zip(0..).collect();
    inside.sort_unstable();
    inside.dedup_by_key(|(row, _)| *row);
    let terms: Vec<(f64, &[T])> =
        uncached.iter().map(|moved| (moved.change.amount, &*lines[moved.member])).collect();
    let sums = gram.combine(&terms, rows.len())?;
    let (inside_rows, sums): (Vec<u32>, Vec<f64>) =
        inside.into_iter().map(|(row, member)| (row, sums[member])).unzip();
    add(&inside_rows, sums);
    let mut next_inside = inside_rows.iter().peekable();
    let outside: Vec<u32> =
        active.iter().filter(|row| next_inside.next_if_eq(row).is_none()).copied().collect();
    add(&outside, gram.sums(&changes(&uncached), &outside)?);
    Ok(())
}
