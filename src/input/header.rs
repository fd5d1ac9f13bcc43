//! Where the table of a CSV or a sheet begins, and whether that is with a header.

use csv::StringRecord;

use super::{Cell, DateReadings, Expected, Markers, Numeral, Options, loose_name, unquoted};
use crate::error::{Error, Result};

/// How far down a header is looked for by name.
const MOST_TITLES: usize = 20;
/// Fewer rows than this cannot show that a value never recurs.
const ENOUGH_ROWS: usize = 10;

/// The first record of the table.
pub struct Start {
    pub record: usize,
    pub has_header: bool,
}

pub fn filled(record: &StringRecord) -> usize {
    record.iter().filter(|cell| !cell.trim().is_empty()).count()
}

/// `sample` holds the first records that are not empty.
pub fn find_start(
    sample: &[StringRecord],
    options: &Options,
    expected: &Expected<'_>,
    missing: &Markers,
) -> Result<Start> {
    let said = options.flag("header")?;
    let mut shapes: Vec<(usize, usize)> =
        sample.iter().map(|record| (record.len(), filled(record))).collect();
    shapes.sort_unstable();
    let (usual_len, usually_filled) = shapes[shapes.len() * 3 / 4];
    let is_short_title = |record: &StringRecord| {
        record.len() < usual_len
            && is_word(&record[0], missing)
            && (2 * filled(record) <= usually_filled + 1 || record[0].starts_with('#'))
    };
    // A spreadsheet pads its title to the table's width, and then it looks like a row with gaps.
    let is_title = |record: &StringRecord| {
        is_short_title(record)
            || filled(record) == 1 && usually_filled > 1
            || 3 * filled(record) <= usually_filled
    };
    let count = |skips: &dyn Fn(&StringRecord) -> bool| {
        sample[..sample.len() - 1].iter().take_while(|record| skips(record)).count()
    };
    let after_titles = count(&is_title);
    let header = match said {
        Some(false) => None,
        _ if let Some(named) = find_by_name(sample, after_titles, expected, missing) => Some(named),
        _ => (said == Some(true) || is_header(&sample[after_titles..], expected, missing)?)
            .then_some(after_titles),
    };
    Ok(Start {
        record: header.unwrap_or_else(|| count(&is_short_title)),
        has_header: header.is_some(),
    })
}

/// The record with most of the known names: the model's, or in training the target's.
fn find_by_name(
    sample: &[StringRecord],
    after_titles: usize,
    expected: &Expected<'_>,
    missing: &Markers,
) -> Option<usize> {
    let names: foldhash::HashSet<String> =
        expected.names.iter().map(|name| loose_name(name)).collect();
    let matches = |at: usize| {
        let record = &sample[at];
        // A value that recurs below is data that happens to be spelt like a name.
        let recurs = |column: usize| {
            sample[at + 1..].iter().any(|other| {
                !other.iter().skip(1).eq(record.iter().skip(1))
                    && other.get(column) == record.get(column)
                    && filled(other) > 1
            })
        };
        let found = record
            .iter()
            .enumerate()
            .filter(|&(column, cell)| {
                names.contains(&loose_name(unquoted(cell))) && !recurs(column)
            })
            .count();
        let is_all_words =
            || record.iter().all(|cell| cell.trim().is_empty() || is_word(cell, missing));
        let is_like_data = |other: &&StringRecord| {
            filled(other) >= filled(record) && other.iter().any(|cell| !is_word(cell, missing))
        };
        let follows_titles = || {
            sample[..at].iter().filter(is_like_data).count() <= 1 && (found > 1 || is_all_words())
        };
        if at <= after_titles || follows_titles() { found } else { 0 }
    };
    let candidates = (0..sample.len().min(MOST_TITLES))
        .filter(|_| !names.is_empty())
        .map(|at| (matches(at), filled(&sample[at]), at));
    candidates
        .rev()
        .max_by_key(|&(matches, filled, _)| (matches, filled))
        .filter(|&(matches, ..)| matches > 0)
        .map(|(.., at)| at)
}

fn is_word(cell: &str, missing: &Markers) -> bool {
    Numeral::of(Cell::Text(cell)).is_none()
        && !missing.is_missing(Cell::Text(cell))
        && DateReadings::of(cell.trim()).is_none()
}

fn is_header(sample: &[StringRecord], expected: &Expected<'_>, missing: &Markers) -> Result<bool> {
    let (first, body) = (&sample[0], &sample[1..]);
    let below = |column: usize| {
        body.iter()
            .filter_map(move |record| record.get(column))
            .map(str::trim)
            .filter(|cell| !missing.is_missing(Cell::Text(cell)))
    };
    let holds_numbers = |column: usize| {
        2 * below(column).filter(|cell| is_word(cell, missing)).count() < below(column).count()
    };
    let cells = || {
        first
            .iter()
            .map(str::trim)
            .enumerate()
            .filter(|(_, cell)| !missing.is_missing(Cell::Text(cell)))
    };
    let (words, numbers): (Vec<_>, Vec<_>) =
        cells().filter(|&(at, _)| holds_numbers(at)).partition(|(_, cell)| is_word(cell, missing));
    let recurs =
        cells().any(|(at, cell)| is_word(cell, missing) && below(at).any(|other| other == cell));
    let has_few_values = |column: usize| {
        2 * below(column).collect::<foldhash::HashSet<_>>().len() <= below(column).count()
    };
    let stands_out = !recurs
        && body.len() >= ENOUGH_ROWS
        && cells().any(|(at, cell)| is_word(cell, missing) && has_few_values(at));
    let ambiguous = |cause: &str| {
        let message = format!(
            "the first row {cause}, so it may be a header or data; give `header=true` or `header=false`"
        );
        Err(Error::unusable("ambiguous_file", message).field("header"))
    };
    match (words.len(), numbers.len()) {
        (1.., 0) => Ok(true),
        _ if recurs => Ok(false),
        (words, numbers) if words > numbers => Ok(true),
        (1.., _) => ambiguous("has both words and numbers above columns of numbers"),
        _ if !expected.is_training || body.is_empty() => Ok(false),
        (_, 0) if stands_out => Ok(true),
        (_, 0) => ambiguous("is text like the others"),
        (_, 3..) if cells().zip(0..).all(|((_, cell), count)| cell == count.to_string()) => {
            ambiguous("counts 0, 1, 2…")
        }
        _ if stands_out => ambiguous("has numbers, but also text that no other row has"),
        _ => Ok(false),
    }
}

/// The names of `width` columns under `header`.
pub fn names(header: Option<&StringRecord>, width: usize) -> impl Iterator<Item = String> {
    (0..width).map(move |at| {
        match header.map(|header| unquoted(header.get(at).unwrap_or("").trim())) {
            Some("") => unnamed(at),
            Some(name) => name.into(),
            None => (at + 1).to_string(),
        }
    })
}

pub fn unnamed(at: usize) -> String {
    format!("unnamed {}", at + 1)
}
