//! The packed side of a product: the rows that become a tile's columns.

use super::flags::FlagPanels;
use super::layout::Layout;
use super::quantised::QuantisedPanels;
use super::samples::{Entry, Sample, Samples};
use super::simd::{Aligned, Real, padded};
use crate::Precision;
use crate::parallel::for_each;

/// Columns in one panel.
pub const PANEL: usize = 64;

/// Head features are held as panels: for each feature, its values in [`PANEL`] columns side by
/// side. Tail features are held as postings: for each, the columns that have it.
pub struct Panels<T> {
    len: usize,
    head: usize,
    values: Aligned<T>,
    /// In place of `values`, in that precision.
    pub quantised: Option<QuantisedPanels>,
    pub flags: Option<FlagPanels>,
    first_in_tail: usize,
    posting_starts: Vec<u32>,
    postings: Vec<Entry<T>>,
    half_norms: Aligned<T>,
    /// The columns as rows, if the kernel [needs their differences](super::distance).
    columns: Samples<T>,
}

impl<T: Real> Panels<T> {
    pub fn pack(layout: &Layout, samples: &Samples<T>, columns: &[u32]) -> Self {
        let (len, is_quantised) = (columns.len(), samples.precision() == Precision::I16);
        let head = if is_quantised { 0 } else { layout.head };
        let mut values = Aligned::zeros(len.next_multiple_of(PANEL) * head);
        let cycles = len as f64 * layout.row_len.min(head as f64);
        let panels = values.as_chunks_mut::<PANEL>().0.chunks_mut(head.max(1));
        for_each(panels.zip(columns.chunks(PANEL)), cycles, |_, (panel, rows)| {
            fill(panel, samples, rows)
        });
        let mut half_norms = Aligned::zeros(padded(len));
        half_norms
            .iter_mut()
            .zip(columns)
            .for_each(|(half_norm, &row)| *half_norm = samples.half_norm(row));
        let (posting_starts, postings) = invert(layout, samples, columns);
        Self {
            len,
            head,
            values,
            quantised: is_quantised.then(|| {
                QuantisedPanels::pack(layout.head.div_ceil(2), len, |at| {
                    samples.quantised(columns[at])
                })
            }),
            flags: (!layout.flags.is_empty()).then(|| {
                FlagPanels::pack(layout.flags.clone(), len, |at| samples.flags(columns[at]).0)
            }),
            first_in_tail: layout.tail.start,
            posting_starts,
            postings,
            half_norms,
            columns: samples.select(if layout.keeps_columns() { columns } else { &[] }),
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The panel that holds `column`, one strip a feature.
    #[inline(always)]
    pub fn panel(&self, column: usize) -> &[[T; PANEL]] {
        &self.values.as_chunks().0[column / PANEL * self.head..][..self.head]
    }

    /// The columns that have a tail feature, in ascending order.
    #[inline(always)]
    pub fn postings(&self, slot: u32) -> &[Entry<T>] {
        let span = &self.posting_starts[slot as usize - self.first_in_tail..][..2];
        &self.postings[span[0] as usize..span[1] as usize]
    }

    pub fn columns(&self) -> &Samples<T> {
        &self.columns
    }

    pub fn half_norms(&self) -> &[T] {
        &self.half_norms
    }
}

fn fill<T: Real>(panel: &mut [[T; PANEL]], samples: &Samples<T>, rows: &[u32]) {
    let (mut dense, mut count) = ([&[][..]; PANEL], 0);
    for (lane, &row) in rows.iter().enumerate() {
        match samples.get(row) {
            Sample::Dense(values) => (dense[lane], count) = (values, lane + 1),
            _ => samples
                .head(row)
                .iter()
                .for_each(|entry| panel[entry.index as usize][lane] = entry.value),
        }
    }
    // Transposing a stretch of features at a time keeps it in the first-level cache.
    for (first, strips) in (0..).step_by(PANEL).zip(panel.chunks_mut(PANEL)) {
        for (lane, values) in dense[..count].iter().enumerate() {
            strips.iter_mut().zip(&values[first..]).for_each(|(strip, &value)| strip[lane] = value);
        }
    }
}

/// A counting sort of the columns' tail entries by feature.
fn invert<T: Real>(
    layout: &Layout,
    samples: &Samples<T>,
    columns: &[u32],
) -> (Vec<u32>, Vec<Entry<T>>) {
    if layout.tail.is_empty() {
        return Default::default();
    }
    let place = |entry: &Entry<T>| entry.index as usize - layout.tail.start;
    let mut starts = vec![0u32; layout.tail.len() + 1];
    for entry in columns.iter().flat_map(|&row| samples.tail(row)) {
        starts[place(entry)] += 1;
    }
    let mut total = 0;
    for start in &mut starts {
        total += *start;
        *start = total;
    }
    let mut postings = vec![Entry::default(); total as usize];
    for (column, &row) in columns.iter().enumerate().rev() {
        for entry in samples.tail(row) {
            let start = &mut starts[place(entry)];
            *start -= 1;
            postings[*start as usize] = Entry { index: column as u32, value: entry.value };
        }
    }
    (starts, postings)
}
