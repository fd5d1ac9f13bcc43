//! Building columns cell by cell, within the limits, for every format that has cells.

use svm::Reservation;

use super::cells::Written;
use super::{Bounds, Cell, Cells, Column, Data, Table};
use crate::error::{Error, Kind, Result};

const COLUMN_BYTES: usize = 320;
/// The budget is asked for this much more than is needed, so that it is rarely asked.
const RESERVED_AHEAD: usize = 1 << 16;

pub struct ColumnsBuilder<'a> {
    names: Vec<String>,
    columns: Vec<Written>,
    rows: usize,
    /// How many rows a new column has room for.
    capacity: usize,
    /// Of all the names and the cells' text.
    text_bytes: usize,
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
            text_bytes: 0,
            held: bounds.memory.nothing(),
            bounds,
        }
    }

    pub fn with_columns(
        names: impl IntoIterator<Item = String>,
        capacity: usize,
        bounds: Bounds<'a>,
    ) -> Result<Self> {
        let mut builder = Self::new(capacity, bounds);
        for name in names {
            builder.add_column(name)?;
        }
        Ok(builder)
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Adds a column that is blank in the rows so far.
    pub fn add_column(&mut self, name: String) -> Result<usize> {
        self.bounds.check_features(self.names.len())?;
        self.text_bytes += COLUMN_BYTES + name.len();
        self.names.push(name);
        self.account()?;
        let mut column = Written::with_capacity(self.capacity);
        (0..self.rows).for_each(|_| column.push(Cell::Blank));
        self.columns.push(column);
        Ok(self.columns.len() - 1)
    }

    /// Whether the current row has a cell in this column yet.
    pub fn is_filled(&self, column: usize) -> bool {
        self.rows < self.columns[column].len()
    }

    #[inline]
    pub fn push(&mut self, column: usize, cell: Cell<'_>) {
        let column = &mut self.columns[column];
        let before = column.text_bytes();
        column.push(cell);
        self.text_bytes += column.text_bytes() - before;
    }

    /// A builder for later rows of the same columns, to [`append`](Self::append) when they are read.
    pub fn empty_like(&self, capacity: usize) -> Result<Self> {
        Self::with_columns(self.names.iter().cloned(), capacity, self.bounds)
    }

    pub fn append(&mut self, later: Self) -> Result<()> {
        self.rows += later.rows;
        self.text_bytes += later.columns.iter().map(Written::text_bytes).sum::<usize>();
        self.bounds.check_rows(self.rows)?;
        self.account()?;
        self.columns.iter_mut().zip(&later.columns).for_each(|(own, later)| own.append(later));
        Ok(())
    }

    /// Ends a row in which only `filled` columns may have a cell; the others are blank.
    pub fn end_row(&mut self, filled: usize) -> Result<()> {
        if filled < self.columns.len() {
            let unfilled = self.columns.iter_mut().filter(|column| column.len() == self.rows);
            unfilled.for_each(|column| column.push(Cell::Blank));
        }
        self.rows += 1;
        self.bounds.check_rows(self.rows)?;
        self.account()
    }

    fn account(&mut self) -> Result<()> {
        let cells = self.capacity.max(self.rows) * self.names.len();
        let needed = cells * Written::CELL_BYTES + self.text_bytes;
        if needed > self.held.bytes() {
            self.held.resize(needed + needed / 4 + RESERVED_AHEAD)?;
        }
        Ok(())
    }

    pub fn finish(self, named: bool) -> Result<Table> {
        self.columns.iter().try_for_each(check_size)?;
        let column = |(name, written)| Column { name, cells: Cells::Written(written) };
        let columns = self.names.into_iter().zip(self.columns).map(column).collect();
        Ok(Table::new(Data::Columns { columns, named, len: self.rows }, self.held))
    }
}

pub fn check_size(column: &Written) -> Result<()> {
    if column.text_bytes() > Written::MOST_BYTES {
        return Err(Error::new(Kind::TooLarge, "too_large", "a column has over 4 GiB of text"));
    }
    Ok(())
}

/// The names of columns that have none: their numbers from 1.
pub fn numbered(width: usize) -> impl Iterator<Item = String> {
    (1..=width).map(|number| number.to_string())
}
