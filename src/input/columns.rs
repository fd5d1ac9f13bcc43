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
}

impl Coder {
    pub fn of_numbers(numbers: &[f64]) -> Self {
        let mut coder = Self::default();
        numbers.iter().for_each(|&number| {
            _ = coder.push(if number.is_nan() { Cell::Blank } else { Cell::Number(number + 0.0) })
        });
        coder
    }

    /// Returns the bytes that the dictionary grew by.
    fn push(&mut self, cell: Cell) -> usize {
        let key = match &cell {
            Cell::Text(text) => return self.push_text(text),
            Cell::Blank => (0, 0),
            Cell::Nested => (0, 1),
            Cell::Bool(value) => (1, u64::from(*value)),
            Cell::Number(value) => (2, value.to_bits()),
        };
        let next = self.dictionary.len() as u32;
        let code = *self.others.entry(key).or_insert(next);
        self.codes.push(code);
        if code < next {
            return 0;
        }
        self.dictionary.push(cell);
        ENTRY_BYTES
    }

    fn push_text(&mut self, text: &str) -> usize {
        if let Some(&code) = self.texts.get(text) {
            self.codes.push(code);
            return 0;
        }
        self.codes.push(self.dictionary.len() as u32);
        self.texts.insert(text.into(), self.dictionary.len() as u32);
        self.dictionary.push(Cell::Blank);
        ENTRY_BYTES + text.len()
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
            self.coder(self.columns.len() - 1);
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
            (_, cell) => self.dictionary_bytes += self.coder(column).push(cell),
        }
    }

    pub fn push_text(&mut self, column: usize, text: &str) {
        self.dictionary_bytes += self.coder(column).push_text(text);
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

    fn coder(&mut self, column: usize) -> &mut Coder {
        let column = &mut self.columns[column];
        if let Growing::Numbers(numbers) = column {
            let coder = Coder::of_numbers(numbers);
            self.dictionary_bytes += coder.dictionary.len() * ENTRY_BYTES;
            *column = Growing::Coded(coder.into());
        }
        let Growing::Coded(coder) = column else { unreachable!("converted above") };
        coder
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
