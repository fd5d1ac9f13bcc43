//! What the cells of a column with some text in it are.

use crate::input::{Cell, Coded, Table, looks_like_date};

/// Fewer rows than this cannot show that a column is different in every row for a reason.
pub const ENOUGH_TO_TELL: usize = 10;

/// Each cell that occurs in `rows`, or in any row, with how often.
pub fn occurring<'a>(
    coded: &'a Coded,
    rows: Option<&[u32]>,
) -> impl Iterator<Item = (&'a Cell, usize)> + use<'a> {
    let mut counts = vec![0; coded.dictionary.len()];
    match rows {
        Some(rows) => rows.iter().for_each(|&row| counts[coded.codes[row as usize] as usize] += 1),
        None => coded.codes.iter().for_each(|&code| counts[code as usize] += 1),
    }
    coded.dictionary.iter().zip(counts).filter(|&(_, count)| count > 0)
}

#[derive(Default, Clone, Copy)]
struct Tally {
    rows: usize,
    distinct: usize,
}

#[derive(Default)]
pub struct Census {
    numbers: Tally,
    words: Tally,
    /// Among the words.
    dates: Tally,
    phrases: Tally,
    /// Words that would be numbers under another decimal mark.
    misspelt_numbers: Tally,
    /// Words that stand where a calculation failed, like `#DIV/0!`.
    failures: Tally,
    has_nested: bool,
    pub has_fractions: bool,
    /// Whether a number is written like 007.
    has_padded: bool,
    widths_differ: bool,
}

impl Census {
    pub fn of(table: &Table, coded: &Coded, rows: Option<&[u32]>) -> Self {
        let (mut census, mut width) = (Self::default(), None);
        for (cell, count) in occurring(coded, rows) {
            let add = |tally: &mut Tally, counts: bool| {
                if counts {
                    *tally = Tally { rows: tally.rows + count, distinct: tally.distinct + 1 };
                }
            };
            let written = cell.to_string();
            let text = written.trim();
            match table.spelling.number_of(cell) {
                Some(number) if number.is_nan() => {}
                Some(number) if !matches!(cell, Cell::Bool(_)) => {
                    add(&mut census.numbers, true);
                    census.has_fractions |= number.fract() != 0.0;
                    census.has_padded |= text.len() >= 3
                        && text.starts_with('0')
                        && text.bytes().all(|byte| byte.is_ascii_digit());
                    census.widths_differ |= *width.get_or_insert(text.len()) != text.len();
                }
                _ => {
                    add(&mut census.words, true);
                    add(&mut census.dates, looks_like_date(text));
                    add(&mut census.phrases, text.contains(' '));
                    add(&mut census.misspelt_numbers, table.spelling.depends_on_decimal(text));
                    add(
                        &mut census.failures,
                        text.parse().is_ok_and(f64::is_infinite)
                            || text.starts_with('#') && text.ends_with(['!', '?']),
                    );
                    census.has_nested |= *cell == Cell::Nested;
                }
            }
        }
        census
    }

    /// Whether it has words, or codes like 007 and 120 whose width no number would keep.
    pub fn has_text(&self) -> bool {
        self.words.rows > 0 || self.has_padded && !self.widths_differ
    }

    /// Whether the words are more likely mistakes in a column of numbers than categories, as the
    /// `3+` after 0, 1 and 2 is.
    pub fn is_numbers_with_strays(&self) -> bool {
        let (numbers, words) = (self.numbers, self.words);
        let few_words =
            numbers.rows >= 19 * words.rows || words.rows <= 2 && numbers.rows >= 3 * words.rows;
        let are_amounts = self.has_fractions && numbers.rows > words.rows
            || numbers.distinct >= ENOUGH_TO_TELL && numbers.distinct >= 2 * words.distinct;
        let are_codes = self.has_padded
            && !self.has_fractions
            && (!self.widths_differ || numbers.distinct < ENOUGH_TO_TELL);
        let are_failed_numbers = 2 * self.misspelt_numbers.rows > words.rows
            || self.failures.rows == words.rows && numbers.rows > 0;
        words.rows > 0
            && !are_codes
            && (few_words || are_amounts && words.distinct <= ENOUGH_TO_TELL || are_failed_numbers)
    }

    /// The kind of useless column that it is, and how that shows.
    pub fn objection(&self, is_named_id: bool) -> Option<(&'static str, &'static str)> {
        let (rows, distinct) =
            (self.numbers.rows + self.words.rows, self.numbers.distinct + self.words.distinct);
        let mostly_distinct = 2 * distinct > rows && distinct > 2 * ENOUGH_TO_TELL
            || distinct == rows && rows >= if is_named_id { 3 } else { ENOUGH_TO_TELL };
        if self.has_nested && 2 * self.words.rows > rows {
            Some(("nested", "it holds lists or objects, whose values need columns of their own"))
        } else if 10 * self.dates.rows >= 9 * rows {
            Some(("date", "it holds dates or times"))
        } else if mostly_distinct && 2 * self.phrases.rows > rows {
            Some(("text", "it is free text, different in most rows"))
        } else {
            mostly_distinct.then_some(("identifier", "it is an identifier, different in most rows"))
        }
    }
}
