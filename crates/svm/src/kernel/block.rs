//! Kernel values among the rows of a working set.
//!
//! A line is computed when its variable first moves. Most members of a large set never do, so the
//! set can be large, and choose its moves well, at little cost.

use super::gram::{Gram, Source, translate};
use super::operator::Operator;
use super::panels::Panels;
use super::simd::{Aligned, Real, padded};
use crate::{Error, Reservation};

pub struct Block<'a, T> {
    gram: &'a Gram<'a, T>,
    rows: &'a [u32],
    /// The rows' places in the source, or in the cache's lines.
    places: Vec<u32>,
    panels: Option<Panels<T>>,
    /// Padded, and empty until computed.
    lines: Vec<Aligned<T>>,
    fetched: usize,
    held: Reservation,
}

impl<'a, T: Real> Block<'a, T> {
    pub fn new<'g: 'a>(gram: &'a mut Gram<'g, T>, rows: &'a [u32]) -> Result<Self, Error> {
        let places = match &gram.cache {
            Some(cache) => rows.iter().map(|&row| cache.place(row)).collect(),
            None => translate(gram.index, rows),
        };
        // A block of all the active rows has the very lines that the cache has.
        let lines = gram.cache.as_mut().and_then(|cache| cache.surrender(rows));
        let lines = lines.unwrap_or_else(|| rows.iter().map(|_| Aligned::default()).collect());
        let held = gram.control.memory.reserve(lines.iter().map(Aligned::bytes).sum())?;
        Ok(Self { gram, rows, places, panels: None, lines, fetched: 0, held })
    }

    /// K(x, x) for each row, to within rounding of what the lines hold.
    pub fn diagonal(&self) -> impl Iterator<Item = f64> {
        self.rows.iter().map(|&row| {
            let row = self.gram.index[row as usize];
            match self.gram.source {
                Source::Computed { layout, samples } => {
                    layout.kernel.on_diagonal(samples.squared_norm(row))
                }
                Source::Stored { values, stride } => values[row as usize * (stride + 1)].f64(),
            }
        })
    }

    /// How many lines are best computed together. Costly ones are slow to stream alone and cannot
    /// then be shared out, and the more have been needed, the more of a batch will be.
    pub fn batch(&self) -> usize {
        match self.gram.source {
            Source::Computed { layout, .. } if layout.cycles_per_value >= 4.0 => {
                (self.fetched / 6).clamp(8, 48)
            }
            _ => 1,
        }
    }

    #[inline(always)]
    pub fn has(&self, member: usize) -> bool {
        !self.lines[member].is_empty()
    }

    /// The member must have been through [`compute`](Self::compute).
    #[inline(always)]
    pub fn line(&self, member: usize) -> &[T] {
        &self.lines[member]
    }

    pub fn compute(&mut self, members: &[usize]) -> Result<(), Error> {
        let (gram, len) = (self.gram, padded(self.rows.len()));
        self.held.grow(members.len() * len * size_of::<T>())?;
        self.fetched += members.len();
        let mut missing = Vec::new();
        for &member in members {
            let row = self.rows[member];
            let known = match gram.source {
                Source::Stored { values, stride } => {
                    Some(&values[gram.index[row as usize] as usize * stride..])
                }
                Source::Computed { .. } => gram.cache.as_ref().and_then(|cache| cache.line(row)),
            };
            let Some(known) = known else {
                missing.push(member);
                continue;
            };
            self.lines[member] = Aligned::zeros(len);
            self.lines[member]
                .iter_mut()
                .zip(&self.places)
                .for_each(|(out, &place)| *out = known[place as usize]);
        }
        let (Source::Computed { layout, samples }, false) = (gram.source, missing.is_empty())
        else {
            return Ok(());
        };
        if self.panels.is_none() {
            self.held.grow(layout.panel_bytes::<T>(self.rows.len()))?;
        }
        let panels = self.panels.get_or_insert_with(|| {
            Panels::pack(layout, samples, &translate(gram.index, self.rows))
        });
        let rows: Vec<u32> =
            missing.iter().map(|&member| gram.index[self.rows[member] as usize]).collect();
        let lines = Operator { layout, samples, panels }.lines(&rows, gram.control)?;
        missing.into_iter().zip(lines).for_each(|(member, line)| self.lines[member] = line);
        Ok(())
    }

    /// The lines, empty where they were not computed, with their share of the memory budget.
    pub fn into_lines(self) -> (Vec<Aligned<T>>, Reservation) {
        (self.lines, self.held)
    }
}
