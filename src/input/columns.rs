//! Building columns cell by cell, for every format that has cells.

use foldhash::HashMap;
use svm::Reservation;

use super::{Bounds, Cell, Coded, Column, Data, Spelling, Table, Values};
use crate::error::Result;

/// What a dictionary entry takes beside its text.
const ENTRY_BYTES: usize = 96;
const COLUMN_BYTES: usize = 320;
/// The budget is asked for this much more than is needed, so that it is rarely asked.
const RESERVED_AHEAD: usize = 1 << 16;

/// A column holds plain numbers until it meets anything else, and dictionary codes from then on.
enum Growing {
    Numbers(Vec<f64>),
    Coded(Box<Coder>),
}

#[derive(Default)]
pub struct Coder {
    codes: Vec<u32>,
    /// Texts wait in their map until the end, so that each is held once.
    dictionary: Vec<Cell>,
    texts: HashMap<Box<str>, u32>,
    others: HashMap<(u8, u64), u32>,
    /// What the dictionary has grown by since it was last accounted for.
    bytes: usize,
}

impl Coder {
    pub fn of_numbers(numbers: &[f64]) -> Self {
        let mut coder = Self::default();
        for &number in numbers {
            coder.push(if number.is_nan() { Cell::Blank } else { Cell::Number(number + 0.0) });
        }
        coder
    }

    fn push(&mut self, cell: Cell) {
        let code = self.code(cell);
        self.codes.push(code);
    }

    fn code(&mut self, cell: Cell) -> u32 {
        let key = match &cell {
            Cell::Text(text) => return self.code_of_text(text),
            Cell::Blank => (0, 0),
            Cell::Nested => (0, 1),
            Cell::Bool(value) => (1, u64::from(*value)),
            Cell::Number(value) => (2, value.to_bits()),
        };
        *self.others.entry(key).or_insert_with(|| {
            self.bytes += ENTRY_BYTES;
            self.dictionary.push(cell);
            self.dictionary.len() as u32 - 1
        })
    }

    fn code_of_text(&mut self, text: &str) -> u32 {
        self.texts.get(text).copied().unwrap_or_else(|| {
            let code = self.dictionary.len() as u32;
            self.bytes += ENTRY_BYTES + text.len();
            self.texts.insert(text.into(), code);
            self.dictionary.push(Cell::Blank);
            code
        })
    }

    pub fn finish(mut self) -> Coded {
        for (text, code) in self.texts {
            self.dictionary[code as usize] = Cell::Text(text);
        }
        Coded { codes: self.codes, dictionary: self.dictionary }
    }
}

pub struct ColumnsBuilder<'a> {
    names: Vec<String>,
    columns: Vec<Growing>,
    rows: usize,
    /// How many rows each column has room for.
    capacity: usize,
    dictionary_bytes: usize,
    held: Reservation,
    bounds: Bounds<'a>,
}

impl<'a> ColumnsBuilder<'a> {
    /// `capacity` is a guess at the number of rows.
    pub fn new(capacity: usize, bounds: Bounds<'a>) -> Self {
        Self {
            names: Vec::new(),
            columns: Vec::new(),
            rows: 0,
            capacity,
            dictionary_bytes: 0,
            held: bounds.memory.nothing(),
            bounds,
        }
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Adds a column that is blank in the rows so far. A `verbatim` one never holds plain numbers.
    pub fn add_column(&mut self, name: String, verbatim: bool) -> Result<usize> {
        self.bounds.check_features(self.names.len())?;
        self.dictionary_bytes += COLUMN_BYTES + name.len();
        self.names.push(name);
        self.account()?;
        let mut numbers = Vec::with_capacity(if verbatim { 0 } else { self.capacity });
        numbers.resize(self.rows, f64::NAN);
        self.columns.push(Growing::Numbers(numbers));
        if verbatim {
            self.with_coder(self.columns.len() - 1, |_| ());
        }
        Ok(self.columns.len() - 1)
    }

    /// Whether the current row has a cell in this column yet.
    pub fn is_filled(&self, column: usize) -> bool {
        self.rows
            < match &self.columns[column] {
                Growing::Numbers(numbers) => numbers.len(),
                Growing::Coded(coder) => coder.codes.len(),
            }
    }

    #[inline]
    pub fn push(&mut self, column: usize, cell: Cell) {
        match (&mut self.columns[column], cell) {
            (Growing::Numbers(numbers), Cell::Number(number)) => numbers.push(number),
            (Growing::Numbers(numbers), Cell::Blank) => numbers.push(f64::NAN),
            (_, cell) => self.with_coder(column, |coder| coder.push(cell)),
        }
    }

    pub fn push_text(&mut self, column: usize, text: &str) {
        self.with_coder(column, |coder| {
            let code = coder.code_of_text(text);
            coder.codes.push(code);
        });
    }

    /// Adds a cell of a format without types: a number where that loses nothing.
    #[inline]
    pub fn push_untyped(&mut self, column: usize, text: &str, spelling: &Spelling) {
        if let Growing::Numbers(numbers) = &mut self.columns[column]
            && let Some(number) = spelling.lossless_number(text)
        {
            return numbers.push(number);
        }
        self.push_text(column, text);
    }

    /// Turns a column to codes if it is not, and changes it.
    fn with_coder(&mut self, column: usize, change: impl FnOnce(&mut Coder)) {
        let column = &mut self.columns[column];
        if let Growing::Numbers(numbers) = column {
            *column = Growing::Coded(Coder::of_numbers(numbers).into());
        }
        if let Growing::Coded(coder) = column {
            change(coder);
            self.dictionary_bytes += std::mem::take(&mut coder.bytes);
        }
    }

    /// A builder for later rows of the same columns, to [`append`](Self::append) when they are read.
    pub fn empty_like(&self, capacity: usize) -> Result<Self> {
        let mut later = Self::new(capacity, self.bounds);
        for column in &self.columns {
            later.add_column(String::new(), matches!(column, Growing::Coded(_)))?;
        }
        Ok(later)
    }

    pub fn append(&mut self, later: Self) -> Result<()> {
        self.rows += later.rows;
        self.capacity = self.capacity.max(self.rows);
        self.bounds.check_rows(self.rows)?;
        for (column, later) in later.columns.into_iter().enumerate() {
            let Coded { codes, dictionary } = match (&mut self.columns[column], later) {
                (Growing::Numbers(numbers), Growing::Numbers(later)) => {
                    numbers.extend(later);
                    continue;
                }
                (_, Growing::Numbers(later)) => Coder::of_numbers(&later).finish(),
                (_, Growing::Coded(later)) => later.finish(),
            };
            self.with_coder(column, |coder| {
                let own: Vec<u32> = dictionary.into_iter().map(|cell| coder.code(cell)).collect();
                coder.codes.extend(codes.into_iter().map(|code| own[code as usize]));
            });
        }
        self.account()
    }

    /// Ends a row in which only `filled` columns may have a cell; the others are blank.
    pub fn end_row(&mut self, filled: usize) -> Result<()> {
        if filled < self.columns.len() {
            for column in 0..self.columns.len() {
                if !self.is_filled(column) {
                    self.push(column, Cell::Blank);
                }
            }
        }
        self.rows += 1;
        if self.rows > self.capacity {
            self.capacity = 2 * self.rows;
        }
        self.bounds.check_rows(self.rows)?;
        self.account()
    }

    fn account(&mut self) -> Result<()> {
        let needed = self.capacity * self.names.len() * 8 + self.dictionary_bytes;
        if needed > self.held.bytes() {
            self.held.resize(needed + RESERVED_AHEAD)?;
        }
        Ok(())
    }

    pub fn finish(self, named: bool, spelling: Spelling) -> Table {
        let values = self.columns.into_iter().map(|column| match column {
            Growing::Numbers(numbers) => Values::Numbers(numbers),
            Growing::Coded(coder) => Values::Coded(coder.finish()),
        });
        let columns = self
            .names
            .into_iter()
            .zip(values)
            .map(|(name, values)| Column { name, values })
            .collect();
        Table::new(Data::Columns { columns, named, len: self.rows }, spelling, self.held)
    }
}
