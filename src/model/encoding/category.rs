//! A category: one feature for each value that training saw, the missing one included.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use svm::Reservation;

use super::{Block, Encoder, Encoding, Entries, Fitting, IrregularCells, Key, TrainingColumn};
use crate::error::{Result, quoted};
use crate::input::{Cell, Cells, Distinct, Markers, Source};
use crate::model::codes::{CodeBook, Leniency, loose_code, spelling_of};
use crate::model::{ColumnKind, ColumnReport, Irregularity};

/// Codes of at most this many letters may differ by case alone, as `aa` and `Aa` do.
const LONGEST_CASED_CODE: usize = 2;
/// Even then, a spelling this many times rarer than another is a slip.
const SLIP_RARITY: usize = 10;
/// What a category takes beside its text, in the list and in the book.
const ENTRY_BYTES: usize = 200;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Category {
    /// Sorted, with `None` for the missing category.
    pub categories: Vec<Option<String>>,
    leniency: Leniency,
    #[serde(skip)]
    book: Arc<OnceLock<CodeBook>>,
}

pub struct CategoryColumn {
    codes: Vec<u32>,
    /// The category that each distinct cell is counted as.
    categories: Vec<Option<String>>,
    _held: Reservation,
}

struct Categories<'a> {
    codes: Cow<'a, [u32]>,
    /// The feature of each distinct cell, unless training never saw it.
    features: Vec<Option<u32>>,
}

impl PartialEq for Category {
    fn eq(&self, other: &Self) -> bool {
        (&self.categories, self.leniency) == (&other.categories, other.leniency)
    }
}

impl Category {
    pub fn new(categories: Vec<Option<String>>, leniency: Leniency) -> Self {
        Self { categories, leniency, book: Arc::default() }
    }

    fn find(&self, cell: Cell<'_>, missing: &Markers) -> Option<u32> {
        let gap = || matches!(self.categories.first(), Some(None)).then_some(0);
        if missing.is_surely_missing(cell) {
            return gap();
        }
        let names = || self.categories.iter().map(|category| category.as_deref().unwrap_or(""));
        let book = self.book.get_or_init(|| CodeBook::new(names(), self.leniency));
        book.find(cell).or_else(|| gap().filter(|_| missing.is_missing(cell)))
    }
}

impl CategoryColumn {
    /// The spellings of one category are brought together here, from the training `rows`.
    pub fn read(source: Source<'_>, distinct: Distinct, rows: &[u32]) -> Result<Self> {
        refuse_nested(source, &distinct)?;
        let missing = &source.spelling().missing;
        let text_bytes: usize = distinct.cells(source.cells).map(|cell| cell.text().len()).sum();
        let held = source.reserve(
            4 * (distinct.codes.len() + text_bytes) + distinct.first_rows.len() * ENTRY_BYTES,
        )?;
        let counts = distinct.counts(rows.iter().map(|&row| row as usize));
        let spelling =
            |cell| (!missing.is_surely_missing(cell)).then(|| spelling_of(cell).into_owned());
        let mut categories =
            merge_spellings(distinct.cells(source.cells).map(spelling).collect(), &counts);

        // `NA` is how this column writes a gap, unless it also has another way.
        let is_gap = |category: &Option<String>| {
            category.as_deref().is_none_or(|text| missing.is_usual_marker(text))
        };
        let mut gaps = categories
            .iter()
            .zip(&counts)
            .filter(|&(category, &count)| count > 0 && is_gap(category));
        if gaps.next().is_some_and(|(first, _)| gaps.all(|(other, _)| other == first)) {
            categories
                .iter_mut()
                .filter(|category| is_gap(category))
                .for_each(|category| *category = None);
        }
        Ok(Self { codes: distinct.codes, categories, _held: held })
    }
}

/// Gives those that differ only loosely, as by case, the commonest of their spellings.
fn merge_spellings(spellings: Vec<Option<String>>, counts: &[usize]) -> Vec<Option<String>> {
    let mut totals: HashMap<&str, usize> = HashMap::default();
    for (spelling, count) in spellings.iter().zip(counts) {
        if let Some(spelling) = spelling {
            *totals.entry(spelling).or_default() += count;
        }
    }
    let mut commonest: HashMap<String, (usize, &str)> = HashMap::default();
    for (&spelling, &total) in &totals {
        let best = commonest.entry(loose_code(spelling)).or_default();
        *best = (total, spelling).max(*best);
    }
    let may_be_cased = totals.keys().all(|spelling| spelling.chars().count() <= LONGEST_CASED_CODE);
    let merged = |spelling: &String| {
        let (most, usual) = commonest[&loose_code(spelling)];
        let is_own_code = may_be_cased
            && usual.eq_ignore_ascii_case(spelling)
            && SLIP_RARITY * totals[spelling.as_str()] > most;
        if is_own_code { spelling.clone() } else { usual.to_owned() }
    };
    spellings.iter().map(|spelling| spelling.as_ref().map(merged)).collect()
}

pub(super) fn refuse_nested(source: Source<'_>, distinct: &Distinct) -> Result<()> {
    let is_nested =
        |&row: &usize| matches!(source.cells.get(row), Cell::Nested(_) | Cell::Vector(_));
    match distinct.first_rows.iter().map(|&row| row as usize).find(is_nested) {
        Some(row) => Err(source.refuse(
            row,
            "invalid_rows",
            "is a list or an object; for several rows, send a list of records",
        )),
        None => Ok(()),
    }
}

impl TrainingColumn for CategoryColumn {
    fn kind(&self) -> ColumnKind {
        ColumnKind::Category
    }

    fn key(&self, row: usize) -> Option<Key> {
        Some(Key::Code(self.codes[row]))
    }

    fn most_features(&self) -> usize {
        self.categories.iter().collect::<foldhash::HashSet<_>>().len()
    }

    fn fit(&self, rows: &[u32], _: Fitting) -> Result<(Encoding, Box<dyn Block + '_>)> {
        let mut occurs = vec![false; self.categories.len()];
        rows.iter().for_each(|&row| occurs[self.codes[row as usize] as usize] = true);
        let occurring = self.categories.iter().zip(occurs).filter(|&(_, occurs)| occurs);
        let mut categories: Vec<Option<String>> =
            occurring.map(|(category, _)| category.clone()).collect();
        categories.sort_unstable();
        categories.dedup();
        let feature = |category| categories.binary_search(category).ok().map(|at| at as u32);
        let block = Categories {
            codes: Cow::Borrowed(&self.codes),
            features: self.categories.iter().map(feature).collect(),
        };
        Ok((Encoding::Category(Category::new(categories, Leniency::LostSpelling)), Box::new(block)))
    }
}

impl Encoder for Category {
    fn kind(&self) -> ColumnKind {
        ColumnKind::Category
    }

    fn width(&self) -> usize {
        self.categories.len()
    }

    fn feature_name(&self, column: &str, feature: usize) -> String {
        format!("{column}={}", self.categories[feature].as_deref().unwrap_or("(missing)"))
    }

    fn read<'a>(&'a self, source: Source<'a>) -> Result<Box<dyn Block + 'a>> {
        let _held = source.reserve(source.cells.len() * Cells::DISTINCT_BYTES)?;
        let distinct = source.cells.distinct();
        refuse_nested(source, &distinct)?;
        let find = |cell| self.find(cell, &source.spelling().missing);
        let features = distinct.cells(source.cells).map(find).collect();
        Ok(Box::new(Categories { codes: distinct.codes.into(), features }))
    }

    fn describe(&self, report: &mut ColumnReport) {
        report.categories = Some(self.categories.clone());
    }

    fn bytes(&self) -> usize {
        self.categories.iter().flatten().map(|category| ENTRY_BYTES + 4 * category.len()).sum()
    }

    fn is_sound(&self) -> bool {
        self.categories.is_sorted()
    }
}

impl Categories<'_> {
    #[inline]
    fn feature(&self, row: usize) -> Option<u32> {
        self.features[self.codes[row] as usize]
    }
}

impl Block for Categories<'_> {
    fn row_len(&self) -> usize {
        1
    }

    #[inline]
    fn write(&self, row: usize, entries: &mut Entries) {
        entries.extend(self.feature(row).map(|feature| (feature, 1.0)));
    }

    fn reading(&self, row: usize) -> f64 {
        self.feature(row).map_or(f64::NAN, f64::from)
    }

    fn substitutions(&self, source: Source<'_>) -> Option<IrregularCells> {
        let mut unseen = (0..self.codes.len()).filter(|&row| self.feature(row).is_none());
        let first_row = unseen.next()?;
        let fault = match &*source.cells.get(first_row).text() {
            "" => "is missing, as it never was in training".into(),
            text => format!("has {}, which training never saw", quoted(text)),
        };
        Some(IrregularCells {
            kind: Irregularity::Unseen,
            first_row,
            more_rows: unseen.count(),
            fault,
            outcome: "it counts as none of the known categories".into(),
        })
    }
}
