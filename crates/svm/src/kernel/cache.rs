//! Kernel rows kept between rounds, within a budget.
//!
//! Lines span a set of columns, and follow it as it changes. Nothing is evicted to make room: the
//! solver sweeps its free variables in cycles, where evicting the oldest line would always evict
//! the next one needed.

use rayon::prelude::*;

use super::simd::{Aligned, Real, padded};
use crate::{Control, Error, Reservation};

const ABSENT: u32 = u32::MAX;

pub struct RowCache<T> {
    /// The rows that each line spans.
    columns: Vec<u32>,
    /// Each row's place in `columns`, or [`ABSENT`].
    places: Vec<u32>,
    lines: Vec<Option<Aligned<T>>>,
    limit: usize,
    has_overflowed: bool,
    held: Reservation,
}

impl<T: Real> RowCache<T> {
    pub fn new(rows: usize, limit: usize, control: &Control) -> Self {
        let (places, lines) = (vec![ABSENT; rows], (0..rows).map(|_| None).collect());
        Self {
            columns: Vec::new(),
            places,
            lines,
            limit,
            has_overflowed: false,
            held: control.memory.nothing(),
        }
    }

    pub fn line(&self, row: u32) -> Option<&[T]> {
        self.lines[row as usize].as_deref()
    }

    pub fn place(&self, row: u32) -> u32 {
        self.places[row as usize]
    }

    pub fn columns(&self) -> &[u32] {
        &self.columns
    }

    /// The places of `rows` in a line, if it spans them all.
    pub fn places(&self, rows: &[u32]) -> Option<Vec<u32>> {
        rows.iter().map(|&row| Some(self.place(row)).filter(|&place| place != ABSENT)).collect()
    }

    /// Whether it has ever had to turn a line away.
    pub fn has_overflowed(&self) -> bool {
        self.has_overflowed
    }

    /// Sets memory aside for one more line, if the budget has it.
    pub fn admit(&mut self) -> bool {
        self.admit_bytes(padded(self.columns.len()) * size_of::<T>())
    }

    fn admit_bytes(&mut self, bytes: usize) -> bool {
        let fits = self.held.bytes() + bytes <= self.limit && self.held.grow_if_plentiful(bytes);
        self.has_overflowed |= !fits;
        fits
    }

    /// Stores a padded line that [`admit`](Self::admit) made room for.
    pub fn insert(&mut self, row: u32, line: Aligned<T>) {
        self.lines[row as usize] = Some(line);
    }

    /// Stores a padded line that exists already, if there is room.
    pub fn keep(&mut self, row: u32, line: Aligned<T>) {
        if self.line(row).is_none() && self.admit_bytes(line.bytes()) {
            self.insert(row, line);
        }
    }

    /// Gives up every line, by column and empty where there is none, if `rows` are the columns.
    pub fn surrender(&mut self, rows: &[u32]) -> Option<Vec<Aligned<T>>> {
        (rows == self.columns).then(|| {
            self.held.shrink_to(0);
            rows.iter().map(|&row| self.lines[row as usize].take().unwrap_or_default()).collect()
        })
    }

    /// Makes the lines span `columns`. `compute(rows, new_columns)` gives the missing values.
    pub fn follow(
        &mut self,
        columns: &[u32],
        compute: impl FnOnce(&[u32], &[u32]) -> Result<Vec<T>, Error>,
    ) -> Result<(), Error> {
        if self.columns == columns {
            return Ok(());
        }
        let old_width = self.columns.len() as u32;
        let mut added = Vec::new();
        let sources: Vec<u32> = (columns.iter())
            .map(|&row| match self.places[row as usize] {
                ABSENT => {
                    added.push(row);
                    old_width + added.len() as u32 - 1
                }
                place => place,
            })
            .collect();
        let old_columns = std::mem::replace(&mut self.columns, columns.to_vec());
        old_columns.iter().for_each(|&row| self.places[row as usize] = ABSENT);
        (0..).zip(columns).for_each(|(place, &row)| self.places[row as usize] = place);

        // Lines that would have to grow by much are cheaper to compute again when needed.
        let worth_keeping = added.len() <= old_columns.len() / 2;
        self.held.shrink_to(0);
        let (len, bytes) = (padded(columns.len()), padded(columns.len()) * size_of::<T>());
        // A line keeps its memory while it fills half of it: new memory is slow to fault in.
        let stays = |line: &Aligned<T>| (bytes..2 * bytes).contains(&line.bytes());
        let (mut rows, mut lines) = (Vec::new(), Vec::new());
        for row in old_columns {
            if let Some(line) = self.lines[row as usize].take()
                && worth_keeping
                && self.places[row as usize] != ABSENT
                && self.admit_bytes(if stays(&line) { line.bytes() } else { bytes })
            {
                rows.push(row);
                lines.push(line);
            }
        }
        if rows.is_empty() {
            return Ok(());
        }
        let extra = compute(&rows, &added)?;
        let stride = extra.len() / rows.len();
        lines.par_iter_mut().enumerate().with_min_len(64).for_each_init(
            Vec::new,
            |known, (at, line)| {
                known.clear();
                known.extend_from_slice(&line[..old_width as usize]);
                known.extend_from_slice(&extra[at * stride..][..stride]);
                if stays(line) {
                    line.reuse(len)
                } else {
                    *line = Aligned::zeros(len)
                }
                line.iter_mut()
                    .zip(&sources)
                    .for_each(|(out, &source)| *out = known[source as usize]);
            },
        );
        rows.into_iter().zip(lines).for_each(|(row, line)| self.insert(row, line));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_follow_the_columns_and_never_pass_the_limit() {
        let control = Control::default();
        let value = |row: u32, column: u32| (100 * row + column) as f32;
        let compute = |rows: &[u32], columns: &[u32]| {
            Ok(rows
                .iter()
                .flat_map(|&row| columns.iter().map(move |&column| value(row, column)))
                .collect())
        };
        let mut cache = RowCache::<f32>::new(50, 1000, &control);
        let mut random = fastrand::Rng::with_seed(1);
        let mut checked = 0;
        for _ in 0..200 {
            let columns: Vec<u32> = (0..50).filter(|_| random.f64() < 0.85).collect();
            cache.follow(&columns, compute).unwrap();
            let mut bytes = 0;
            for &row in &columns {
                let expected = compute(&[row], &columns).unwrap();
                if let Some(line) = cache.line(row) {
                    assert_eq!(line[..columns.len()], expected);
                    checked += 1;
                } else if cache.admit() {
                    let mut line = Aligned::zeros(padded(columns.len()));
                    line[..columns.len()].copy_from_slice(&expected);
                    cache.insert(row, line);
                }
                bytes += cache.lines[row as usize].as_ref().map_or(0, Aligned::bytes);
            }
            assert!(bytes <= 1000);
            assert_eq!(bytes, control.memory.used());
        }
        assert!(checked > 500);
    }
}
