//! The cells of one column, as they were sent. What they mean is decided later, by the column.

use std::borrow::Cow;
use std::fmt;

use foldhash::HashMap;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cell<'a> {
    Blank,
    Bool(bool),
    /// From a binary format.
    Number(f64),
    /// A number by its format's word, so with a decimal point, and as it was written.
    Numeral(&'a str),
    Text(&'a str),
    /// The JSON of a list or an object.
    Nested(&'a str),
    /// A list of numbers from a binary format.
    Vector(&'a [f64]),
}

#[derive(Clone)]
pub enum Cells {
    /// NaN stands for a blank.
    Numbers(Vec<f64>),
    Written(Written),
    /// `ends` has where each row's values end. A row without any is blank.
    Vectors {
        values: Vec<f64>,
        ends: Vec<usize>,
    },
}

/// Cells of any type, with their text end to end.
#[derive(Clone, Default)]
pub struct Written {
    text: String,
    ends: Vec<u32>,
    types: Vec<Type>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Type {
    Blank,
    False,
    True,
    Numeral,
    Text,
    Nested,
}

/// The different cells of a column, in the order in which they first occur.
#[derive(Clone, Default)]
pub struct Distinct {
    /// Each row's place among them.
    pub codes: Vec<u32>,
    /// The first row of each.
    pub first_rows: Vec<u32>,
}

impl<'a> Cell<'a> {
    /// The cell as a person would write it, without the space around it.
    pub fn text(self) -> Cow<'a, str> {
        match self {
            Self::Numeral(text) | Self::Text(text) | Self::Nested(text) => trim(text).into(),
            other => other.to_string().into(),
        }
    }
}

impl fmt::Display for Cell<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Blank => Ok(()),
            Self::Bool(value) => value.fmt(out),
            Self::Number(value) => (value + 0.0).fmt(out),
            Self::Numeral(text) | Self::Text(text) | Self::Nested(text) => text.fmt(out),
            Self::Vector(values) => write!(out, "{values:?}"),
        }
    }
}

impl Written {
    /// What a cell takes beside its text.
    pub const CELL_BYTES: usize = 5;
    /// The most text that its offsets can reach.
    pub const MOST_BYTES: usize = u32::MAX as usize;

    pub fn with_capacity(rows: usize) -> Self {
        Self {
            text: String::new(),
            ends: Vec::with_capacity(rows),
            types: Vec::with_capacity(rows),
        }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn text_bytes(&self) -> usize {
        self.text.len()
    }

    #[inline]
    pub fn push(&mut self, cell: Cell<'_>) {
        let (text, cell_type) = match cell {
            Cell::Blank => ("", Type::Blank),
            Cell::Bool(false) => ("", Type::False),
            Cell::Bool(true) => ("", Type::True),
            Cell::Numeral(text) => (text, Type::Numeral),
            Cell::Text(text) => (text, Type::Text),
            Cell::Nested(text) => (text, Type::Nested),
            Cell::Number(_) | Cell::Vector(_) => return self.push_binary(cell),
        };
        self.text.push_str(text);
        self.ends.push(self.text.len() as u32);
        self.types.push(cell_type);
    }

    #[cold]
    fn push_binary(&mut self, cell: Cell<'_>) {
        match cell {
            Cell::Number(number) if number.is_nan() => self.push(Cell::Blank),
            Cell::Number(_) => self.push(Cell::Numeral(&cell.to_string())),
            _ => self.push(Cell::Nested(&cell.to_string())),
        }
    }

    pub fn append(&mut self, later: &Self) {
        let offset = self.text.len() as u32;
        self.text.push_str(&later.text);
        self.ends.extend(later.ends.iter().map(|end| end.wrapping_add(offset)));
        self.types.extend_from_slice(&later.types);
    }

    #[inline]
    fn text_of(&self, row: usize) -> &str {
        let start = if row == 0 { 0 } else { self.ends[row - 1] };
        &self.text[start as usize..self.ends[row] as usize]
    }

    #[inline]
    pub fn get(&self, row: usize) -> Cell<'_> {
        match self.types[row] {
            Type::Blank => Cell::Blank,
            Type::False => Cell::Bool(false),
            Type::True => Cell::Bool(true),
            Type::Numeral => Cell::Numeral(self.text_of(row)),
            Type::Text => Cell::Text(self.text_of(row)),
            Type::Nested => Cell::Nested(self.text_of(row)),
        }
    }
}

impl Cells {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Written(written) => written.len(),
            Self::Vectors { ends, .. } => ends.len(),
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Numbers(numbers) => 8 * numbers.len(),
            Self::Written(written) => written.text_bytes() + Written::CELL_BYTES * written.len(),
            Self::Vectors { values, ends } => 8 * (values.len() + ends.len()),
        }
    }

    #[inline]
    pub fn get(&self, row: usize) -> Cell<'_> {
        match self {
            Self::Numbers(numbers) if numbers[row].is_nan() => Cell::Blank,
            Self::Numbers(numbers) => Cell::Number(numbers[row]),
            Self::Written(written) => written.get(row),
            Self::Vectors { values, ends } => {
                match &values[if row == 0 { 0 } else { ends[row - 1] }..ends[row]] {
                    [] => Cell::Blank,
                    values => Cell::Vector(values),
                }
            }
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Cell<'_>> + Clone {
        (0..self.len()).map(|row| self.get(row))
    }

    /// Makes the cells of `rows`, which ascend, blank.
    pub fn blank(&mut self, rows: &[u32]) {
        match self {
            Self::Numbers(numbers) => rows.iter().for_each(|&row| numbers[row as usize] = f64::NAN),
            Self::Written(written) => {
                rows.iter().for_each(|&row| written.types[row as usize] = Type::Blank)
            }
            Self::Vectors { .. } if rows.is_empty() => {}
            Self::Vectors { values, ends } => {
                let (mut start, mut kept) = (0, 0);
                for (row, end) in (0..).zip(ends) {
                    if rows.binary_search(&row).is_err() {
                        values.copy_within(start..*end, kept);
                        kept += *end - start;
                    }
                    (start, *end) = (*end, kept);
                }
                values.truncate(kept);
            }
        }
    }

    /// What [`distinct`](Self::distinct) takes for each row, at most.
    pub const DISTINCT_BYTES: usize = 80;

    pub fn distinct(&self) -> Distinct {
        self.distinct_up_to(usize::MAX).unwrap_or_default()
    }

    /// `None` as soon as more than `most` cells differ.
    pub fn distinct_up_to(&self, most: usize) -> Option<Distinct> {
        fn group<K: std::hash::Hash + Eq>(
            keys: impl ExactSizeIterator<Item = K>,
            most: usize,
        ) -> Option<Distinct> {
            let (mut known, mut distinct) = (HashMap::default(), Distinct::default());
            for (row, key) in (0..).zip(keys) {
                distinct.codes.push(*known.entry(key).or_insert_with(|| {
                    distinct.first_rows.push(row);
                    distinct.first_rows.len() as u32 - 1
                }));
                if known.len() > most {
                    return None;
                }
            }
            Some(distinct)
        }
        let rows = 0..self.len();
        match self {
            _ if rows.len() == 1 => Some(Distinct { codes: vec![0], first_rows: vec![0] }),
            Self::Numbers(numbers) => group(numbers.iter().map(|number| number.to_bits()), most),
            Self::Written(written) => {
                group(rows.map(|row| (written.types[row], written.text_of(row))), most)
            }
            Self::Vectors { .. } => group(rows, most),
        }
    }
}

impl Distinct {
    pub fn cells<'a>(&self, cells: &'a Cells) -> impl ExactSizeIterator<Item = Cell<'a>> {
        self.first_rows.iter().map(|&row| cells.get(row as usize))
    }

    /// How many of `rows` have each.
    pub fn counts(&self, rows: impl Iterator<Item = usize>) -> Vec<usize> {
        let mut counts = vec![0; self.first_rows.len()];
        rows.for_each(|row| counts[self.codes[row] as usize] += 1);
        counts
    }
}

/// `str::trim`, with a short cut for the usual cell.
#[inline]
pub fn trim(cell: &str) -> &str {
    match cell.as_bytes() {
        [b'!'..=b'~', .., b'!'..=b'~'] | [b'!'..=b'~'] => cell,
        _ => cell.trim(),
    }
}
