//! The one owner of a problem's lines: short ones among the rows of the working set, and a
//! [cache](super::cache) of long ones.
//!
//! A line is computed when its variable first moves. Most members of a large set never do, so the
//! set can be large, and choose its moves well, at little cost. Lines follow the set from round to
//! round where that is cheaper than computing them again.

use super::cache::LineCache;
use super::gram::{Change, Columns, Gram, gather};
use super::simd::{Aligned, Real, padded};
use crate::index::{By, Member, Place, ProblemRow};
use crate::parallel::for_each;
use crate::{Error, Reservation};

/// In CPU cycles: moving a value within a line, and writing one to a new line.
const MOVE_CYCLES: f64 = 1.5;
const WRITE_CYCLES: f64 = 1.0;
/// Lines whose values cost this much are slow to compute alone, and cannot then be shared out.
const WORTH_BATCHING: f64 = 4.0;
/// The more lines have been needed, the more of a batch will be. It is this share of them, within
/// bounds, and a multiple of the smaller, which the products take at once.
const BATCH_SHARE: usize = 12;
const BATCH_BOUNDS: (usize, usize) = (6, 48);
/// Memory is reserved for so many lines ahead, since all threads share the budget's counter.
const RESERVED_AHEAD: usize = 32;
const MOVED_PER_PIECE: usize = 32;

pub struct Block<'a, T> {
    pub gram: Gram<'a, T>,
    cache: LineCache<'a, T>,
    rows: By<Member, ProblemRow>,
    /// The same rows, once a line has needed them.
    columns: Option<Columns<T>>,
    /// Padded, and empty until computed.
    lines: By<Member, Aligned<T>>,
    /// Lines computed in this round.
    fetched: usize,
    line_bytes: usize,
    held: Reservation,
}

impl<'a, T: Real> Block<'a, T> {
    pub fn new(gram: Gram<'a, T>) -> Self {
        let held = gram.control.memory.nothing();
        Self {
            gram,
            cache: LineCache::new(gram),
            rows: By::default(),
            columns: None,
            lines: By::default(),
            fetched: 0,
            line_bytes: 0,
            held,
        }
    }

    pub fn rows(&self) -> &By<Member, ProblemRow> {
        &self.rows
    }

    /// Becomes the block of `rows`, with a line for each member that is `wanted`.
    pub fn follow(&mut self, rows: By<Member, ProblemRow>, wanted: &[Member]) -> Result<(), Error> {
        self.fetched = 0;
        if rows != self.rows {
            let (old_rows, old_lines) =
                (std::mem::replace(&mut self.rows, rows), std::mem::take(&mut self.lines));
            (self.columns, self.lines) = (None, self.rows.map(|_| Aligned::default()));
            self.carry_over(&old_rows, old_lines, wanted)?;
            self.line_bytes = self.lines.iter().map(Aligned::bytes).sum();
            self.held.resize(self.line_bytes)?;
        }
        self.compute(&Vec::from_iter(wanted.iter().copied().filter(|&member| !self.has(member))))
    }

    fn carry_over(
        &mut self,
        old_rows: &By<Member, ProblemRow>,
        mut old_lines: By<Member, Aligned<T>>,
        wanted: &[Member],
    ) -> Result<(), Error> {
        let mut old_places: By<ProblemRow, Option<Member>> = By::filled(self.gram.len(), None);
        for member in old_rows.places() {
            // Regression can have a row twice, and the one with a line is of more use.
            if old_places[old_rows[member]].is_none() || !old_lines[member].is_empty() {
                old_places[old_rows[member]] = Some(member);
            }
        }
        let added: Vec<ProblemRow> =
            self.rows.iter().copied().filter(|&row| old_places[row].is_none()).collect();
        let saved =
            (self.rows.len() - added.len()) as f64 * (self.gram.cycles_per_value() + WRITE_CYCLES);
        if saved <= MOVE_CYCLES * self.rows.len() as f64 {
            return Ok(());
        }
        // A costly line that needs no new values is worth keeping for a variable that may not move.
        let keeps_all = added.is_empty() && self.gram.cycles_per_value() >= WORTH_BATCHING;
        let mut members = if keeps_all { self.rows.places().collect() } else { wanted.to_vec() };
        members.retain(|&member| keeps_all || self.cache.line(self.rows[member]).is_none());
        let take = |member: Member| {
            Some((member, std::mem::take(&mut old_lines[old_places[self.rows[member]]?])))
        };
        let (members, mut lines): (Vec<Member>, Vec<Aligned<T>>) =
            members.into_iter().filter_map(take).filter(|(_, line)| !line.is_empty()).unzip();
        drop(old_lines);

        let (len, mut next_added) = (padded(self.rows.len()), old_rows.len()..);
        let grown = lines.iter().map(|line| line.bytes().max(len * size_of::<T>())).sum::<usize>();
        self.held.resize(grown + lines.len() * padded(added.len()) * size_of::<T>())?;
        let rows: Vec<ProblemRow> = members.iter().map(|&member| self.rows[member]).collect();
        let extras = if added.is_empty() || rows.is_empty() {
            Vec::new()
        } else {
            self.gram.lines(&rows, &self.gram.columns(&added)?)?
        };
        // Where each value is in an old line followed by its extras.
        let source = |&row: &ProblemRow| {
            Some(old_places[row].map(Member::get).or_else(|| next_added.next())? as u32)
        };
        let sources: Vec<u32> = self.rows.iter().filter_map(source).collect();
        let cycles = (lines.len() * len) as f64 * MOVE_CYCLES;
        for_each(lines.chunks_mut(MOVED_PER_PIECE), cycles, |piece, lines| {
            let mut known = Vec::new();
            for (at, line) in (piece * MOVED_PER_PIECE..).zip(lines) {
                known.clear();
                known.extend_from_slice(&line[..old_rows.len()]);
                known.extend_from_slice(extras.get(at).map_or(&[], |extra| extra));
                line.reuse(len);
                line.iter_mut()
                    .zip(&sources)
                    .for_each(|(out, &source)| *out = known[source as usize]);
                line[sources.len()..].fill(T::default());
            }
        });
        members.into_iter().zip(lines).for_each(|(member, line)| self.lines[member] = line);
        Ok(())
    }

    /// K(x, x) for each row.
    pub fn diagonal(&self) -> impl Iterator<Item = f64> {
        self.rows.iter().map(|&row| self.gram.on_diagonal(row))
    }

    /// How many lines are best computed together.
    pub fn batch(&self) -> usize {
        let batch = (self.fetched / BATCH_SHARE)
            .next_multiple_of(BATCH_BOUNDS.0)
            .clamp(BATCH_BOUNDS.0, BATCH_BOUNDS.1);
        if self.gram.cycles_per_value() >= WORTH_BATCHING { batch } else { 1 }
    }

    #[inline(always)]
    pub fn has(&self, member: Member) -> bool {
        !self.lines[member].is_empty()
    }

    /// The member must have been through [`compute`](Self::compute).
    #[inline(always)]
    pub fn line(&self, member: Member) -> &[T] {
        &self.lines[member]
    }

    #[inline(always)]
    pub fn value(&self, member: Member, other: Member) -> f64 {
        self.lines[member][other.get()].f64()
    }

    pub fn compute(&mut self, members: &[Member]) -> Result<(), Error> {
        if members.is_empty() {
            return Ok(());
        }
        let bytes = padded(self.rows.len()) * size_of::<T>();
        (self.fetched, self.line_bytes) =
            (self.fetched + members.len(), self.line_bytes + members.len() * bytes);
        if self.line_bytes > self.held.bytes() {
            self.held.resize(self.line_bytes + RESERVED_AHEAD.min(self.rows.len()) * bytes)?;
        }
        let cached = |&member: &Member| Some((member, self.cache.line(self.rows[member])?));
        let (known, long): (Vec<Member>, Vec<&[T]>) = members.iter().filter_map(cached).unzip();
        if !known.is_empty() {
            let lines =
                gather(&long, &Vec::from_iter(self.rows.iter().map(|row| row.get() as u32)));
            known.into_iter().zip(lines).for_each(|(member, line)| self.lines[member] = line);
        }
        let missing = members.iter().filter(|&&member| !self.has(member));
        let (members, rows): (Vec<Member>, Vec<ProblemRow>) =
            missing.map(|&member| (member, self.rows[member])).unzip();
        if !members.is_empty() {
            let columns = match &mut self.columns {
                Some(columns) => columns,
                none => none.insert(self.gram.columns(&self.rows)?),
            };
            let lines = self.gram.lines(&rows, columns)?;
            members.into_iter().zip(lines).for_each(|(member, line)| self.lines[member] = line);
        }
        Ok(())
    }

    /// Keeps long lines for members that are likely to move again, if that pays and there is room.
    pub fn keep(&mut self, members: impl Iterator<Item = Member>) -> Result<(), Error> {
        if self.rows.len() >= self.gram.len() {
            return Ok(());
        }
        let room = self.gram.control.cache_bytes.saturating_sub(self.held.bytes());
        self.cache.keep(members.map(|member| self.rows[member]).collect(), room)
    }

    /// Σ amount × K(changed row, target) for each of the `targets`.
    pub fn sums(&self, changes: &[Change], targets: &[ProblemRow]) -> Result<Vec<f64>, Error> {
        self.cache.sums(changes, targets)
    }

    /// The same for each member, from the lines of those that moved.
    pub fn inner_sums(&self, moves: &[(Member, f64)]) -> Result<By<Member, f64>, Error> {
        let lines: Vec<(f64, &[T])> =
            moves.iter().map(|&(member, amount)| (amount, self.line(member))).collect();
        self.gram.combine(&lines, self.rows.len()).map(By::from)
    }
}
