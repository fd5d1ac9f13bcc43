//! Reading long JSON in parallel.
//!
//! It is cut wherever a row seems to end. The first piece starts at a row, and a piece that starts
//! at one can only be read if it also ends at one. So if all can be read, every cut was right, and
//! if any cannot, the whole is read in one go, which also gives the exact error.

use rayon::prelude::*;

use super::{RowReader, Source};
use crate::error::Result;

const PIECE_BYTES: usize = 256 << 10;
const NEARBY: usize = 64;
/// Only so many pieces for each thread are held beside the whole.
const PIECES_PER_THREAD: usize = 4;

/// A reader whose rows can be read apart and joined.
pub(super) trait Joinable: RowReader + Send + Sync + Sized {
    /// An empty one, for a `piece` that follows what this has read.
    fn for_later(&self, piece: Source<'_>) -> Option<Self>;

    /// `None` if they do not fit together.
    fn append(&mut self, later: Self) -> Option<()>;
}

impl<'a> Source<'a> {
    /// Feeds every row to a `new` reader, and returns that with how many there were.
    pub(super) fn read_all<R: Joinable>(self, new: impl Fn() -> Result<R>) -> Result<(R, usize)> {
        if self.text().len() > 2 * PIECE_BYTES
            && let Some(read) = self.read_in_pieces(new()?)
        {
            return Ok(read);
        }
        let mut reader = new()?;
        let rows = self.drive(&mut reader)?;
        Ok((reader, rows))
    }

    fn read_in_pieces<R: Joinable>(self, mut reader: R) -> Option<(R, usize)> {
        let pieces = self.cut()?;
        let mut rows = self.with_piece(pieces[0], |piece| piece.drive(&mut reader).ok())?;
        for pieces in pieces[1..].chunks(PIECES_PER_THREAD * rayon::current_num_threads()) {
            let read = |piece: Source<'_>| {
                let mut later = reader.for_later(piece)?;
                let rows = piece.drive(&mut later).ok()?;
                Some((later, rows))
            };
            let read: Option<Vec<_>> =
                pieces.par_iter().map(|piece| self.with_piece(piece, read)).collect();
            for (later, count) in read? {
                reader.append(later)?;
                rows += count;
            }
        }
        Some((reader, rows))
    }

    fn with_piece<T>(self, piece: &[u8], read: impl FnOnce(Source<'_>) -> Option<T>) -> Option<T> {
        match self {
            Self::List(_) if piece.trim_ascii().is_empty() => None,
            Self::List(_) => read(Source::List(&[b"[", piece, b"]"].concat())),
            Self::Stream(_) => read(Source::Stream(piece)),
        }
    }

    /// Without a list's brackets, and the commas at its cuts. `None` if a piece would be long.
    fn cut(self) -> Option<Vec<&'a [u8]>> {
        let (mut rest, separator) = match self {
            Self::List(text) => (text.strip_prefix(b"[")?.strip_suffix(b"]")?, b','),
            Self::Stream(text) => (text, b'\n'),
        };
        let brackets = [b"[]", b"{}"]
            .into_iter()
            .find(|pair| rest.trim_ascii_start().first() == Some(&pair[0]));
        let mut pieces = Vec::new();
        while rest.len() > 2 * PIECE_BYTES {
            // Looking only nearby keeps a long stretch of blank lines from taking quadratic time.
            let is_between_rows = |&at: &usize| {
                brackets.is_none_or(|&[opening, closing]| {
                    rest[at - NEARBY..at].trim_ascii_end().last() == Some(&closing)
                        && rest[at + 1..rest.len().min(at + NEARBY)].trim_ascii_start().first()
                            == Some(&opening)
                })
            };
            let separators = memchr::memchr_iter(separator, &rest[PIECE_BYTES..2 * PIECE_BYTES]);
            let at = separators.map(|at| PIECE_BYTES + at).find(is_between_rows)?;
            pieces.push(&rest[..at]);
            rest = &rest[at + 1..];
        }
        pieces.push(rest);
        Some(pieces)
    }
}

/// Where the first long list of rows in `text` lies, by its brackets and quotes alone.
pub(super) fn find_long_list(text: &[u8]) -> Option<std::ops::Range<usize>> {
    let (mut depth, mut start, mut is_quoted, mut next) = (0usize, 0, false, 0);
    while text.len() > PIECE_BYTES {
        let at = next + memchr::memchr3(b'[', b']', b'\\', text.get(next..)?)?;
        is_quoted ^= memchr::memchr_iter(b'"', &text[next..at]).count() % 2 == 1;
        next = at + 1;
        match text[at] {
            b'\\' => next += 1,
            _ if is_quoted => {}
            b'[' => (start, depth) = (if depth == 0 { at } else { start }, depth + 1),
            _ => {
                depth = depth.checked_sub(1)?;
                let has_rows =
                    || matches!(text[start + 1..].trim_ascii_start().first(), Some(b'[' | b'{'));
                if depth == 0 && next - start > PIECE_BYTES && has_rows() {
                    return Some(start..next);
                }
            }
        }
    }
    None
}
