//! LIBSVM and SVMlight text: `label index:value index:value …`.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use svm::{Rows, SparseRows};

use super::{Bounds, Cells, Data, Expected, Table, lost_line_ends};
use crate::error::{Error, Place, Result, quoted};

const PIECE_BYTES: usize = 1 << 18;
/// Stands for index 0 where that is a feature that the model never saw. No file can name it.
const UNSEEN_FEATURE: u32 = u32::MAX - 1;

/// What the indices of a file count from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Indexing {
    /// From 0 if the file has a 0, and otherwise from 1.
    #[default]
    Detect,
    FromZero,
    FromOne,
    /// From 1, with 0 as one more feature: LIBSVM's reading of a model that happens to have no 0.
    FromOneOrUnseen,
    /// From 1, with a row's serial number at 0, as precomputed kernels have it.
    AfterSerial,
}

struct Piece {
    rows: SparseRows,
    labels: Vec<f64>,
    /// Within the piece, from 0.
    lines: Vec<u32>,
    line_count: usize,
    has_zero: bool,
    fault: Option<String>,
}

pub fn read(text: &str, expected: &Expected<'_>, bounds: Bounds<'_>) -> Result<Table> {
    let count = |byte: u8| memchr::memchr_iter(byte, text.as_bytes()).count();
    let entries = count(b':');
    let bytes = entries * 12 + (count(b'\n') + count(b'\r') + 1) * 24;
    // The pieces and the whole exist side by side for a moment.
    let mut held = bounds.memory.reserve(2 * bytes)?;
    let parse = |piece: &&str| parse_piece(piece, expected);
    let pieces = split_at_lines(text);
    let pieces: Vec<Piece> = if pieces.len() > 1 {
        pieces.par_iter().map(parse).collect()
    } else {
        pieces.iter().map(parse).collect()
    };

    let (mut rows, mut labels, mut lines) =
        (SparseRows::with_capacity(0, entries), Vec::new(), Vec::new());
    let (mut first_line, mut has_zero) = (1, false);
    for piece in pieces {
        rows.append(&piece.rows);
        labels.extend(piece.labels);
        lines.extend(piece.lines.iter().map(|line| line + first_line as u32));
        (first_line, has_zero) = (first_line + piece.line_count, has_zero | piece.has_zero);
        match piece.fault {
            Some(fault) if !text.contains(['\n', '\r']) => {
                return Err(lost_line_ends().within(format!("line 1: {fault}")));
            }
            Some(fault) => {
                let place = Place { row: rows.len(), line: Some(first_line) };
                return Err(Error::unreadable(
                    "invalid_libsvm",
                    format!("line {first_line}: {fault}"),
                )
                .at(place));
            }
            None => bounds.check_rows(rows.len())?,
        }
    }
    let from_zero = expected.indexing == Indexing::FromZero
        || expected.indexing == Indexing::Detect && has_zero;
    if !from_zero {
        rows.count_from_zero();
    }
    held.shrink_to(bytes);
    let labels = labels.iter().any(|label| !label.is_nan()).then_some(Cells::Numbers(labels));
    Ok(Table { labels, from_zero, lines, ..Table::new(Data::Matrix(Rows::Sparse(rows)), held) })
}

fn split_at_lines(mut text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    while let Some(end) =
        text.as_bytes().get(PIECE_BYTES..).and_then(|rest| memchr::memchr(b'\n', rest))
    {
        let (piece, rest) = text.split_at(PIECE_BYTES + end + 1);
        pieces.push(piece);
        text = rest;
    }
    pieces.push(text);
    pieces
}

fn parse_piece(text: &str, expected: &Expected<'_>) -> Piece {
    let rows = SparseRows::with_capacity(0, memchr::memchr_iter(b':', text.as_bytes()).count());
    let mut piece = Piece {
        rows,
        labels: Vec::new(),
        lines: Vec::new(),
        line_count: 0,
        has_zero: false,
        fault: None,
    };
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        let end = memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
        let line = rest[..memchr::memchr(b'#', &rest[..end]).unwrap_or(end)].trim_ascii();
        if !line.is_empty()
            && let Err(fault) = piece.add_line(line, expected)
        {
            piece.fault = Some(fault);
            break;
        }
        rest = rest[end..].strip_prefix(b"\r\n").or(rest.get(end + 1..)).unwrap_or_default();
        piece.line_count += 1;
    }
    piece
}

impl Piece {
    fn add_line(&mut self, line: &[u8], expected: &Expected<'_>) -> Result<(), String> {
        let first = token(line);
        let has_label = !first.contains(&b':');
        let label = fast_float2::parse(first).ok().filter(|label: &f64| label.is_finite());
        if label.is_none() && has_label && (expected.is_training || first.len() == line.len()) {
            return Err(format!(
                "it must start with one number as its label, not {}",
                shown(first)
            ));
        }
        self.has_zero |= push_entries(
            if has_label { &line[first.len()..] } else { line },
            expected.indexing,
            &mut self.rows,
        )?;
        self.labels.push(label.unwrap_or(f64::NAN));
        self.lines.push(self.line_count as u32);
        Ok(())
    }
}

/// Adds `index:value …` as a row, with indices as written. Returns whether it had an index 0.
pub fn push_entries(
    mut text: &[u8],
    indexing: Indexing,
    rows: &mut SparseRows,
) -> Result<bool, String> {
    let (mut previous, mut zero) = (None, None);
    loop {
        text = text.trim_ascii_start();
        if text.is_empty() {
            break;
        }
        let Some((index, value, rest)) = entry(text) else {
            if text.starts_with(b"qid:") {
                text = &text[token(text).len()..];
                continue;
            }
            return Err(format!("{} is not an index and a number, like 3:0.5", shown(token(text))));
        };
        if previous >= Some(index) {
            return Err(format!(
                "indices must rise, but {index} follows {}",
                previous.unwrap_or(0)
            ));
        }
        if !value.is_finite() {
            return Err(format!(
                "the value at index {index} is {value}, which is not a finite number"
            ));
        }
        match indexing {
            _ if index > 0 => rows.push(index, value),
            Indexing::Detect | Indexing::FromZero => rows.push(index, value),
            Indexing::FromOne => {
                return Err("it has an index 0, but the model's indices count from 1".into());
            }
            Indexing::FromOneOrUnseen | Indexing::AfterSerial => {}
        }
        zero = zero.or((index == 0).then_some(value));
        (previous, text) = (Some(index), rest);
    }
    if let Some(value) = zero.filter(|_| indexing == Indexing::FromOneOrUnseen) {
        rows.push(UNSEEN_FEATURE, value);
    }
    rows.end_row();
    Ok(zero.is_some())
}

#[inline]
fn entry(text: &[u8]) -> Option<(u32, f64, &[u8])> {
    let (mut index, mut digits) = (0u64, 0);
    while let Some(digit @ b'0'..=b'9') = text.get(digits).filter(|_| digits < 12) {
        (index, digits) = (index * 10 + u64::from(digit - b'0'), digits + 1);
    }
    let text = text[digits..]
        .strip_prefix(b":")
        .filter(|_| digits > 0 && index < u64::from(UNSEEN_FEATURE))?;
    let (value, used) = fast_float2::parse_partial(text).ok()?;
    text.get(used).is_none_or(u8::is_ascii_whitespace).then(|| (index as u32, value, &text[used..]))
}

fn token(text: &[u8]) -> &[u8] {
    text.split(u8::is_ascii_whitespace).next().unwrap_or_default()
}

fn shown(token: &[u8]) -> String {
    quoted(&String::from_utf8_lossy(token))
}
