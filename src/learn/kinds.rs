//! Telling a column's kind from its cells, once, in training.

use super::names::Name;
use crate::input::numeral::is_padded;
use crate::input::{Cell, Cells, DateReadings, DateUnit, Distinct, NumberSurvey, Numeral, Source};
use crate::model::ColumnKind;
use crate::model::codes::loose_code;
use crate::model::encoding::{VectorColumn, is_vector};

/// Fewer rows than this cannot show that a column is different in every row for a reason.
const ENOUGH_TO_TELL: usize = 10;
/// Strings with more different values than this do better as text, which sees what they share.
const MOST_CATEGORIES: usize = 40;
/// Cells of this many words on average are sentences, however few of them differ.
const SENTENCE_WORDS: usize = 5;
/// A column's sort of cell is judged by this many different ones.
const JUDGED_CELLS: usize = 2000;

#[derive(Clone, Copy)]
pub struct Verdict {
    pub kind: ColumnKind,
    /// Why it is of no use, if it seems to be of none. It is of `kind` if it is asked for anyway.
    pub objection: Option<(ColumnKind, &'static str)>,
    /// Why the kind may not be what the caller means.
    pub doubt: Option<&'static str>,
}

/// Where a column stands among the others.
pub struct Setting {
    pub name: Name,
    pub is_first: bool,
    pub is_alone: bool,
    /// Whether another column is called `Y`, which makes `X` a coordinate.
    pub has_y: bool,
}

impl From<ColumnKind> for Verdict {
    fn from(kind: ColumnKind) -> Self {
        Self { kind, objection: None, doubt: None }
    }
}

impl Verdict {
    fn unless(kind: ColumnKind, useless: ColumnKind, reason: &'static str) -> Self {
        Self { objection: Some((useless, reason)), ..kind.into() }
    }
}

/// For a column whose cells are all numbers or missing.
pub fn of_numbers(source: Source<'_>, survey: &NumberSurvey, setting: &Setting) -> Verdict {
    use ColumnKind::{Category, Date, Empty, Identifier, Number, RowNumber};
    let (name, count) = (&setting.name, survey.present().count());
    if count == 0 {
        return Verdict::unless(Empty, Empty, "it has no values");
    }
    if is_dated(survey, name, count) {
        return Date.into();
    }
    if !survey.is_whole() {
        return if has_twin_spellings(source.cells) { Category } else { Number }.into();
    }
    let distinct = std::cell::LazyCell::new(|| {
        survey.present().map(f64::to_bits).collect::<foldhash::HashSet<_>>().len()
    });
    let nearly_all_differ = || *distinct >= 3 && 10 * *distinct >= 9 * count;
    let (least, most) = survey
        .present()
        .fold((f64::MAX, f64::MIN), |(least, most), at| (least.min(at), most.max(at)));
    let could_count_rows = least >= 0.0 && !survey.has_padded;
    let counts_rows = || {
        could_count_rows
            && least <= 1.0
            && most <= source.cells.len() as f64
            && *distinct == count
            && most - least >= count as f64 - 1.0
    };
    let mostly_counts_up = || {
        10 * survey.values.windows(2).filter(|pair| pair[1] == pair[0] + 1.0).count() >= 9 * count
    };
    let is_index = name.is_saved_index(setting.is_first)
        || name.may_be_index()
            && !setting.has_y
            && could_count_rows
            && (*distinct == count && count >= 3 && (setting.is_first || counts_rows())
                || mostly_counts_up())
        || (name.is_id() || setting.is_first && count >= 3 * ENOUGH_TO_TELL) && counts_rows();
    let is_written_as_code = survey.has_too_long || survey.has_padded && has_one_width(source);
    match () {
        _ if is_index && !setting.is_alone => {
            Verdict::unless(Number, RowNumber, "it numbers the rows")
        }
        _ if (name.is_id() && !setting.is_alone
            || is_written_as_code && count >= ENOUGH_TO_TELL)
            && nearly_all_differ() =>
        {
            Verdict::unless(
                if is_written_as_code { Category } else { Number },
                Identifier,
                "it is an identifier, different in nearly every row",
            )
        }
        _ if is_written_as_code => Verdict {
            doubt: Some("its digits have leading zeros, or are too many for a number"),
            ..Category.into()
        },
        _ if name.is_code() && *distinct > 2 && !nearly_all_differ() => Verdict {
            doubt: Some("it has whole numbers, under a name for codes"),
            ..Category.into()
        },
        _ => if has_twin_spellings(source.cells) { Category } else { Number }.into(),
    }
}

/// Whether the numbers are dates in some unit, by their column's name or by their own form.
fn is_dated(survey: &NumberSurvey, name: &Name, count: usize) -> bool {
    /// From 2005 to 2039.
    const RECENT_MILLISECONDS: std::ops::Range<f64> = 1.1e12..2.2e12;
    const MINUTE_MILLISECONDS: f64 = 60_000.0;
    match DateUnit::of(survey.present()) {
        None => false,
        Some(_) if name.is_date() => true,
        Some(DateUnit::SpreadsheetDays) => false,
        Some(DateUnit::Compact) => count >= ENOUGH_TO_TELL && !name.is_code(),
        Some(DateUnit::Milliseconds)
            if !name.is_code() && survey.present().any(|at| at.abs() > 1e11) =>
        {
            name.may_be_moment()
                || survey.present().all(|at| at % MINUTE_MILLISECONDS == 0.0)
                || count >= ENOUGH_TO_TELL
                    && survey.present().all(|at| RECENT_MILLISECONDS.contains(&at))
        }
        Some(_) => name.may_be_moment(),
    }
}

/// Whether all cells are as long as each other, as padded codes are.
fn has_one_width(source: Source<'_>) -> bool {
    let present = source.cells.iter().filter(|&cell| !source.spelling().missing.is_missing(cell));
    let mut widths = present.map(|cell| cell.text().len());
    widths.next().is_some_and(|first| widths.all(|width| width == first))
}

/// Whether a column of few values has one number in two spellings that both recur, as versions 2.1
/// and 2.10 are.
pub fn has_twin_spellings(cells: &Cells) -> bool {
    let Some(distinct) =
        cells.distinct_up_to(MOST_CATEGORIES).filter(|_| matches!(cells, Cells::Written(_)))
    else {
        return false;
    };
    let counts = distinct.counts(0..cells.len());
    let recurring = distinct.cells(cells).zip(counts).filter(|&(_, count)| count > 1);
    let spelt = |(cell, _): (Cell<'_>, _)| {
        let (value, spelling) = (Numeral::of(cell)?.usual_value(), loose_code(&cell.text()));
        let is_bare = spelling.bytes().all(|byte| byte.is_ascii_digit() || b".e".contains(&byte));
        (is_bare && (value.fract() != 0.0 || spelling.contains('e'))).then_some((value, spelling))
    };
    let spellings: Vec<(f64, String)> = recurring.filter_map(spelt).collect();
    spellings.iter().any(|own| spellings.iter().any(|other| own.0 == other.0 && own.1 != other.1))
}

/// Some cells of one sort.
#[derive(Default, Clone, Copy)]
struct Tally {
    rows: usize,
    distinct: usize,
}

/// What the different cells of a column with words in it are.
#[derive(Default)]
pub struct Census {
    all: Tally,
    numbers: Tally,
    dates: Tally,
    lists: Tally,
    /// Without spaces, and with digits or signs among any letters.
    codes: Tally,
    /// What a failed calculation leaves, like `#DIV/0!`.
    failures: Tally,
    /// The words in all those rows.
    words: usize,
    has_fractions: bool,
    has_padded: bool,
}

impl Census {
    pub fn of(source: Source<'_>, distinct: &Distinct) -> Self {
        let mut census = Self::default();
        let cells = distinct.cells(source.cells).zip(distinct.counts(0..source.cells.len()));
        let stride = distinct.first_rows.len().div_ceil(JUDGED_CELLS);
        for (cell, rows) in
            cells.filter(|&(cell, _)| !source.spelling().missing.is_missing(cell)).step_by(stride)
        {
            let add = |tally: &mut Tally, counts: bool| {
                *tally = Tally {
                    rows: tally.rows + rows * usize::from(counts),
                    distinct: tally.distinct + usize::from(counts),
                };
            };
            let (text, numeral) = (cell.text(), Numeral::of(cell));
            let is_list = matches!(cell, Cell::Nested(_)) || is_vector(cell);
            add(&mut census.all, true);
            add(&mut census.numbers, numeral.is_some());
            add(&mut census.lists, is_list);
            add(
                &mut census.dates,
                numeral.is_none() && (text == "NaT" || DateReadings::of(&text).is_some()),
            );
            add(
                &mut census.codes,
                text.is_ascii()
                    && !text.contains(' ')
                    && !text
                        .bytes()
                        .all(|byte| byte.is_ascii_alphabetic() || b"-'".contains(&byte)),
            );
            add(
                &mut census.failures,
                text.parse().is_ok_and(f64::is_infinite)
                    || text.starts_with('#') && text.ends_with(['!', '?']),
            );
            census.words += rows * text.split_whitespace().count();
            census.has_fractions |=
                numeral.is_some_and(|numeral| numeral.usual_value().fract() != 0.0);
            census.has_padded |= is_padded(&text);
        }
        census
    }

    /// Whether the words are more likely mistakes in a column of numbers than categories, as the
    /// `3+` after 0, 1 and 2 is.
    pub fn is_numbers_with_strays(&self) -> bool {
        let Self { all, numbers, .. } = *self;
        let words =
            Tally { rows: all.rows - numbers.rows, distinct: all.distinct - numbers.distinct };
        let are_few =
            numbers.rows >= 19 * words.rows || words.rows <= 2 && numbers.rows >= 3 * words.rows;
        let are_amounts = self.has_fractions && numbers.rows > words.rows
            || numbers.distinct > 2 * ENOUGH_TO_TELL && numbers.distinct >= 2 * words.distinct;
        let have_failed = self.failures.rows == words.rows && numbers.rows > 0;
        (self.has_fractions || !self.has_padded)
            && (are_few || have_failed || are_amounts && words.distinct <= ENOUGH_TO_TELL)
    }

    pub fn verdict(&self, source: Source<'_>, distinct: &Distinct, setting: &Setting) -> Verdict {
        use ColumnKind::{Category, Date, Identifier, Nested, Number, Text, Vector};
        let (all, is_id) =
            (self.all, setting.name.is_id() || setting.name.is_saved_index(setting.is_first));
        let is_most = |tally: Tally| 2 * tally.rows > all.rows;
        let mostly_differ = 2 * all.distinct > all.rows && all.distinct > 2 * ENOUGH_TO_TELL
            || all.distinct == all.rows && all.rows >= if is_id { 3 } else { ENOUGH_TO_TELL };
        let has_many = distinct.first_rows.len() > MOST_CATEGORIES;
        match () {
            _ if is_most(self.lists) => match vector_len(source) {
                Some(_) => Vector.into(),
                None => Verdict::unless(
                    Nested,
                    Nested,
                    "it holds objects, or lists that are not numbers of one length",
                ),
            },
            _ if 4 * self.dates.rows >= 3 * all.rows => Date.into(),
            _ if mostly_differ && is_id => {
                Verdict::unless(Category, Identifier, "it is an identifier, different in most rows")
            }
            _ if self.is_numbers_with_strays() => Number.into(),
            _ if mostly_differ && is_most(self.codes) && !setting.is_alone => {
                Verdict::unless(Category, Identifier, "it is an identifier, different in most rows")
            }
            _ if mostly_differ || self.words >= SENTENCE_WORDS * all.rows => Text.into(),
            _ if has_many && !is_most(self.codes) => Text.into(),
            _ => Category.into(),
        }
    }
}

pub fn vector_len(source: Source<'_>) -> Option<usize> {
    const JUDGED_LISTS: usize = 100;
    let present = source.cells.iter().filter(|&cell| !source.spelling().missing.is_missing(cell));
    VectorColumn::usual_len(present.take(JUDGED_LISTS))
}
