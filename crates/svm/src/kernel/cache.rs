//! Lines over all of a problem's rows, kept where their values are costly.
//!
//! Nothing is evicted to make room: the solver sweeps its free variables in cycles, where evicting
//! the oldest line would always evict the next one needed.

use super::gram::{Change, Columns, Gram};
use super::simd::{Aligned, Real, padded};
use crate::index::{By, Place, ProblemRow};
use crate::{Error, Reservation};

/// A cheaper value, in CPU cycles, is computed again sooner than it is stored and read back.
const WORTH_CACHING: f64 = 12.0;
/// Picking one value out of a line costs as much as streaming through this many.
const PICKING_COST: usize = 8;

pub struct LineCache<'a, T> {
    gram: Gram<'a, T>,
    /// All the rows, once a line has needed them.
    columns: Option<Columns<T>>,
    /// Empty unless it is kept. There are none if values are cheap.
    lines: By<ProblemRow, Aligned<T>>,
    held: Reservation,
}

impl<'a, T: Real> LineCache<'a, T> {
    pub fn new(gram: Gram<'a, T>) -> Self {
        let is_worthwhile = gram.folded().is_none() && gram.cycles_per_value() >= WORTH_CACHING;
        let lines = (0..if is_worthwhile { gram.len() } else { 0 }).map(|_| Aligned::default());
        Self { gram, columns: None, lines: lines.collect(), held: gram.control.memory.nothing() }
    }

    pub fn line(&self, row: ProblemRow) -> Option<&[T]> {
        self.lines.get(row.get()).map(|line| &**line).filter(|line| !line.is_empty())
    }

    /// Keeps the lines of as many of `rows` as leave the whole within `limit` bytes.
    pub fn keep(&mut self, mut rows: Vec<ProblemRow>, limit: usize) -> Result<(), Error> {
        rows.retain(|&row| self.lines.get(row.get()).is_some_and(|line| line.is_empty()));
        rows.sort_unstable();
        rows.dedup();
        let line_bytes = padded(self.gram.len()) * size_of::<T>();
        // Packing all the rows is only worth it for many lines, so it must take a small share.
        let packing =
            if self.columns.is_none() { self.gram.column_bytes(self.gram.len()) } else { 0 };
        rows.truncate(limit.saturating_sub(self.held.bytes() + 2 * packing) / line_bytes);
        if rows.is_empty() || !self.held.grow_if_plentiful(rows.len() * line_bytes + packing) {
            return Ok(());
        }
        self.held.shrink_to(self.held.bytes() - packing);
        let columns = match &mut self.columns {
            Some(columns) => columns,
            none => none.insert(self.gram.columns(&Vec::from_iter(self.lines.places()))?),
        };
        let lines = self.gram.lines(&rows, columns)?;
        rows.into_iter().zip(lines).for_each(|(row, line)| self.lines[row] = line);
        Ok(())
    }

    /// [`Gram::sums`], from its own lines as far as they go.
    pub fn sums(&self, changes: &[Change], targets: &[ProblemRow]) -> Result<Vec<f64>, Error> {
        let (mut lines, mut others) = (Vec::new(), Vec::new());
        for &change in changes {
            match self.line(change.row) {
                Some(line) => lines.push((change.amount, line)),
                None => others.push(change),
            }
        }
        let mut sums = self.gram.sums(&others, targets)?;
        if lines.is_empty() {
            return Ok(sums);
        }
        let cached = if targets.len() * PICKING_COST < self.gram.len() {
            let places = Vec::from_iter(targets.iter().map(|target| target.get() as u32));
            self.gram.combine_at(&lines, &places)?
        } else {
            let all = self.gram.combine(&lines, self.gram.len())?;
            targets.iter().map(|target| all[target.get()]).collect()
        };
        sums.iter_mut().zip(cached).for_each(|(sum, cached)| *sum += cached);
        Ok(sums)
    }
}
