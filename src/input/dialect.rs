//! How a CSV is laid out: what separates its cells, and what quotes them.

use std::borrow::Cow;

use super::{Expected, Format, Options, loose_name};
use crate::error::{Error, Result};

/// In the order in which they win ties, since commas often stand inside cells as decimal marks.
const DELIMITERS: [u8; 4] = [b'\t', b';', b'|', b','];
/// Text never has this byte, so each line is one cell.
const NO_DELIMITER: u8 = 0;
const SAMPLE_BYTES: usize = 1 << 16;
pub const SAMPLE_RECORDS: usize = 100;

#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: u8,
    pub quote: u8,
}

impl Dialect {
    /// The dialect, and the text without the spaces that only lay it out.
    pub fn detect<'a>(
        text: &'a str,
        format: Format,
        options: &Options,
        expected: &Expected<'_>,
    ) -> Result<(Self, Cow<'a, str>)> {
        let sample = sample_of(text);
        let first_line = sample.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
        let is_lone_name = || {
            expected.widths.first() == Some(&1)
                && expected.names.iter().any(|name| loose_name(name) == loose_name(first_line))
        };
        let delimiter =
            match (asked_delimiter(options)?, first_line.trim_end_matches('\r').as_bytes()) {
                (Some(asked), _) => asked,
                (_, &[b's', b'e', b'p', b'=', declared]) => declared,
                _ if format == Format::Tsv && text.contains('\t') => b'\t',
                _ if is_lone_name() => NO_DELIMITER,
                _ => guess_delimiter(sample, expected),
            };
        let text = without_padding(text, delimiter);
        let [double, single] = [b'"', b'\''].map(|quote| Self { delimiter, quote });
        let sample = sample_of(&text);
        let takes_single_quotes = sample.contains('\'') && single.fit(sample) > double.fit(sample);
        Ok((if takes_single_quotes { single } else { double }, text))
    }

    pub fn reader(self, text: &str) -> csv::Reader<&[u8]> {
        csv::ReaderBuilder::new()
            .delimiter(self.delimiter)
            .quote(self.quote)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes())
    }

    /// How many records have the commonest number of cells; 0 if that number is 1.
    fn fit(self, sample: &str) -> usize {
        let records = self.reader(sample).into_records().take(SAMPLE_RECORDS).flatten();
        let mut widths: Vec<usize> = records.map(|record| record.len()).collect();
        widths.sort_unstable();
        let commonest = widths.chunk_by(|a, b| a == b).max_by_key(|alike| alike.len());
        commonest.filter(|alike| alike[0] > 1).map_or(0, <[_]>::len)
    }

    /// The text without the empty rows at its end.
    pub fn without_empty_end(self, text: &str) -> &str {
        let is_filler =
            |byte: u8| byte == self.delimiter || byte == b'"' || byte.is_ascii_whitespace();
        let content = text.bytes().rposition(|byte| !is_filler(byte)).map_or(0, |last| last + 1);
        // In a table of one column, `""` is how a missing value differs from an empty line.
        let (mut end, mut offset) = (content, content);
        for (at, line) in text[content..].split_inclusive(['\n', '\r']).enumerate() {
            offset += line.len();
            if at == 0 || line.trim() == "\"\"" || line.matches('"').count() % 2 == 1 {
                end = offset;
            }
        }
        &text[..end]
    }
}

fn sample_of(text: &str) -> &str {
    &text[..text.floor_char_boundary(SAMPLE_BYTES)]
}

fn asked_delimiter(options: &Options) -> Result<Option<u8>> {
    let Some(name) = options.text("delimiter")? else { return Ok(None) };
    Ok(Some(match name.as_bytes() {
        b"tab" | b"\\t" => b'\t',
        b"comma" => b',',
        b"semicolon" => b';',
        b"space" => b' ',
        &[byte] if !b"\"\r\n".contains(&byte) => byte,
        _ => {
            let wanted = "must be one character, or comma, semicolon, tab or space";
            return Err(Error::option("delimiter", wanted));
        }
    }))
}

/// The separator under which most rows have the same number of cells.
fn guess_delimiter(sample: &str, expected: &Expected<'_>) -> u8 {
    let present = || DELIMITERS.into_iter().filter(|&sign| sample.contains(char::from(sign)));
    let fit =
        |delimiter: u8| Dialect { delimiter, quote: b'"' }.fit(&without_padding(sample, delimiter));
    let best =
        present().map(|delimiter| (delimiter, fit(delimiter))).rev().max_by_key(|&(_, fit)| fit);
    let lines = sample.lines().filter(|line| !line.trim().is_empty()).take(SAMPLE_RECORDS).count();
    match best {
        Some((delimiter, fit)) if fit >= lines => delimiter,
        // Spaces stand in all text, so they separate only where every line agrees, but for a
        // header without a cell above the rows' names.
        _ if expected.widths.first() != Some(&1)
            && fit(b' ') >= (lines.max(2) - 1).max(best.map_or(0, |(_, fit)| fit + 2)) =>
        {
            b' '
        }
        Some((delimiter, 1..)) => delimiter,
        _ => present().next_back().filter(|&sign| sign == b',').unwrap_or(NO_DELIMITER),
    }
}

/// Removes runs of spaces where they separate, and in a file that separates with `, ` those before
/// a quote, which still opens a quoted cell.
fn without_padding<'a>(text: &'a str, delimiter: u8) -> Cow<'a, str> {
    if delimiter == b' ' {
        return text
            .lines()
            .map(|line| line.split_ascii_whitespace().collect::<Vec<_>>().join(" ") + "\n")
            .collect();
    }
    let delimiter = char::from(delimiter);
    let spaced = format!("{delimiter} \"");
    let separators = || {
        sample_of(text).split('"').step_by(2).flat_map(|unquoted| unquoted.split(delimiter).skip(1))
    };
    if 2 * separators().filter(|cell| cell.starts_with(' ')).count() > separators().count()
        && text.contains(&spaced)
    {
        // Every other stretch between quotes is outside a cell's text.
        let tighten = |(at, part): (usize, &'a str)| match part.strip_suffix(&spaced) {
            Some(before) if at % 2 == 0 => [&part[..=before.len()], "\""],
            _ => [part, ""],
        };
        return text.split_inclusive('"').enumerate().flat_map(tighten).collect();
    }
    text.into()
}
