//! The records of a CSV, and the pieces in which a long one can be read in parallel.

use csv::StringRecord;

use super::dialect::Dialect;
use crate::error::{Error, Result};

/// Whole records of a file.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    pub text: &'a str,
    /// From 1.
    pub first_line: usize,
}

impl<'a> Piece<'a> {
    pub fn line_ends(self) -> usize {
        memchr::memchr_iter(b'\n', self.text.as_bytes()).count()
    }

    pub fn split_at(self, offset: usize) -> (Self, Self) {
        let (before, after) = self.text.split_at(offset);
        let before = Self { text: before, ..self };
        (before, Self { text: after, first_line: self.first_line + before.line_ends() })
    }

    /// Pieces of about `size` bytes, or the whole if a quoted cell might span two lines.
    pub fn split(mut self, size: usize, quote: u8) -> Vec<Self> {
        let (mut pieces, bytes, mut is_quoted) = (Vec::new(), self.text.as_bytes(), false);
        let ends_inside_quotes = |at: usize| {
            is_quoted ^= bytes[at] == quote;
            is_quoted && bytes[at] == b'\n'
        };
        if bytes.len() > size && !memchr::memchr2_iter(quote, b'\n', bytes).any(ends_inside_quotes)
        {
            while let Some(end) =
                self.text.as_bytes().get(size..).and_then(|rest| memchr::memchr(b'\n', rest))
            {
                let piece;
                (piece, self) = self.split_at(size + end + 1);
                pieces.push(piece);
            }
        }
        pieces.push(self);
        pieces
    }
}

pub struct Records<'a> {
    reader: csv::Reader<&'a [u8]>,
    piece: Piece<'a>,
    dialect: Dialect,
    has_quotes: bool,
}

impl<'a> Records<'a> {
    pub fn new(piece: Piece<'a>, dialect: Dialect) -> Self {
        let has_quotes = piece.text.contains(char::from(dialect.quote));
        Self { reader: dialect.reader(piece.text), piece, dialect, has_quotes }
    }

    /// Reads the next record that is not an empty line, and returns the line that it starts on.
    pub fn next(&mut self, record: &mut StringRecord) -> Result<Option<usize>> {
        while self
            .reader
            .read_record(record)
            .map_err(|error| Error::unreadable("invalid_csv", error.to_string()))?
        {
            let (start, lines_before) = record
                .position()
                .map_or((0, 0), |start| (start.byte() as usize, start.line() as usize - 1));
            let written =
                &self.piece.text.as_bytes()[start..self.reader.position().byte() as usize];
            // The reader's position is before any line ends that it skipped.
            let skipped = written
                .iter()
                .take_while(|byte| b"\r\n".contains(byte))
                .filter(|&&byte| byte == b'\n')
                .count();
            let line = self.piece.first_line + lines_before + skipped;
            if self.has_quotes
                && memchr::memchr2(b'\n', b'\r', record.as_slice().as_bytes()).is_some()
                && !self.closes_its_quotes(written)
            {
                return Err(Error::unreadable(
                    "invalid_csv",
                    format!("line {line} opens a quote that its cell never closes"),
                )
                .line(line));
            }
            // In a table of one column, `""` is how a missing value differs from an empty line.
            if record.len() > 1 || !written.trim_ascii().is_empty() {
                return Ok(Some(line));
            }
        }
        Ok(None)
    }

    /// What follows the first record.
    pub fn after_first(mut self) -> Result<Piece<'a>> {
        self.next(&mut StringRecord::new())?;
        Ok(self.piece.split_at(self.reader.position().byte() as usize).1)
    }

    /// A stray quote swallows the rows up to the next one, which then stands inside a cell.
    fn closes_its_quotes(&self, written: &[u8]) -> bool {
        let parts = || written.split(|&byte| byte == self.dialect.quote);
        let ends_a_cell = |after: &[u8]| {
            after
                .first()
                .is_none_or(|&next| next == self.dialect.delimiter || next.is_ascii_whitespace())
        };
        parts().count() % 2 == 1 && parts().step_by(2).skip(1).all(ends_a_cell)
    }
}
