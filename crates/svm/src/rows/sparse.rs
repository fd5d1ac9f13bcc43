use super::Row;

/// Compressed sparse rows, built by pushing entries in ascending order and ending each row.
#[derive(Debug, Clone, PartialEq)]
pub struct SparseRows {
    width: usize,
    starts: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<f64>,
}

impl SparseRows {
    /// No rows yet. The width grows to hold whatever is pushed.
    pub fn new(width: usize) -> Self {
        Self::with_capacity(width, 0)
    }

    pub fn with_capacity(width: usize, entries: usize) -> Self {
        let (indices, values) = (Vec::with_capacity(entries), Vec::with_capacity(entries));
        Self { width, starts: vec![0], indices, values }
    }

    /// `None` unless the parts describe rows whose indices ascend and stay under `width`.
    pub fn from_parts(
        width: usize,
        starts: Vec<usize>,
        indices: Vec<u32>,
        values: Vec<f64>,
    ) -> Option<Self> {
        let is_row = |span: &[usize]| {
            indices.get(span[0]..span[1]).is_some_and(|row| {
                row.is_sorted_by(|a, b| a < b) && row.last().is_none_or(|&at| (at as usize) < width)
            })
        };
        let sound = starts.first() == Some(&0)
            && starts.last() == Some(&indices.len())
            && indices.len() == values.len()
            && starts.windows(2).all(is_row);
        sound.then_some(Self { width, starts, indices, values })
    }

    #[inline]
    pub fn push(&mut self, index: u32, value: f64) {
        self.width = self.width.max(index as usize + 1);
        if value != 0.0 {
            self.indices.push(index);
            self.values.push(value);
        }
    }

    #[inline]
    pub fn end_row(&mut self) {
        self.starts.push(self.indices.len());
    }

    pub fn append(&mut self, other: &Self) {
        let offset = self.indices.len();
        self.width = self.width.max(other.width);
        self.starts.extend(other.starts[1..].iter().map(|start| start + offset));
        self.indices.extend_from_slice(&other.indices);
        self.values.extend_from_slice(&other.values);
    }

    /// Renumbers rows that count their features from 1. None may hold index 0.
    pub fn count_from_zero(&mut self) {
        self.indices.iter_mut().for_each(|index| *index -= 1);
        self.width = self.width.saturating_sub(1);
    }

    /// Makes the rows at least so wide.
    pub fn widen(&mut self, width: usize) {
        self.width = self.width.max(width);
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// Where each row begins in [`indices`](Self::indices), and where the last one ends.
    pub fn starts(&self) -> &[usize] {
        &self.starts
    }

    pub fn indices(&self) -> &[u32] {
        &self.indices
    }

    pub fn values(&self) -> &[f64] {
        &self.values
    }

    #[inline]
    pub fn row(&self, index: usize) -> Row<'_> {
        let span = self.starts[index]..self.starts[index + 1];
        Row::Sparse(&self.indices[span.clone()], &self.values[span])
    }

    pub(super) fn without_column(&self, column: usize) -> Self {
        let mut rest = Self::with_capacity(self.width - 1, self.values.len());
        for row in 0..self.len() {
            self.row(row).for_each(|feature, value| {
                if feature != column {
                    rest.push((feature - usize::from(feature > column)) as u32, value);
                }
            });
            rest.end_row();
        }
        rest
    }

    pub(super) fn select(&self, rows: &[u32]) -> Self {
        let spans =
            rows.iter().map(|&row| self.starts[row as usize]..self.starts[row as usize + 1]);
        let mut chosen =
            Self::with_capacity(self.width, spans.clone().map(|span| span.len()).sum());
        for span in spans {
            chosen.indices.extend_from_slice(&self.indices[span.clone()]);
            chosen.values.extend_from_slice(&self.values[span]);
            chosen.end_row();
        }
        chosen
    }
}
