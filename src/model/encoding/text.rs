//! Text: the TF-IDF of its terms, with each sort of term brought to one length.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use svm::{Budget, Reservation};

use super::category::refuse_nested;
use super::terms::{self, Bags, Lexicon, SORTS, TERM_BYTES, TermSet};
use super::{Block, Encoder, Encoding, Entries, Fitting, Key, TrainingColumn};
use crate::error::Result;
use crate::input::{Cells, Distinct, Source};
use crate::model::{ColumnKind, ColumnReport};

/// In bytes. A longer cell is refused.
const LONGEST_TEXT: usize = 1 << 20;
/// Of each sort, the terms that most rows have are kept.
const MOST_TERMS: usize = 100_000;
/// From this many rows on, a term must be in two of them. In fewer, little would be left.
const ENOUGH_ROWS: usize = 50;
/// Beside other columns, a text counts about as much as four numbers. Alone, its length is 1.
const LENGTH_AMONG_OTHERS: f64 = std::f64::consts::SQRT_2;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Text {
    /// Its features: the words and pairs, then the runs of characters.
    vocabularies: Arc<[Vocabulary; SORTS]>,
    /// The length that each sort of term is brought to.
    length: f64,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Vocabulary {
    terms: TermSet,
    /// Each term's inverse document frequency.
    rarities: Vec<f32>,
}

/// Each distinct text is counted once.
struct Counted {
    codes: Vec<u32>,
    bags: [Bags; SORTS],
    /// The terms of a row, on average.
    row_len: usize,
    held: Reservation,
}

pub struct TextColumn {
    counted: Counted,
    terms: [TermSet; SORTS],
}

struct Texts<Counts> {
    counted: Counts,
    text: Text,
    /// In training, the place of each of the column's terms in a fold's vocabulary.
    places: Option<[Vec<Option<u32>>; SORTS]>,
    _held: Option<Reservation>,
}

impl Counted {
    fn new(source: Source<'_>, distinct: Distinct, lexicon: Lexicon<'_>) -> Result<Self> {
        refuse_nested(source, &distinct)?;
        let rows = || distinct.first_rows.iter().map(|&row| row as usize);
        if let Some(row) = rows().find(|&row| source.cells.get(row).text().len() > LONGEST_TEXT) {
            return Err(source.refuse(
                row,
                "text_too_long",
                "is longer than the limit of 1 MiB for a cell of text",
            ));
        }
        let mut held = source.reserve(4 * distinct.codes.len())?;
        let text = |cell| {
            if source.spelling().missing.is_missing(cell) { Cow::from("") } else { cell.text() }
        };
        let bags = terms::count(distinct.cells(source.cells).map(text), lexicon, &mut held)?;
        let terms =
            |&code: &u32| bags.iter().map(|bags| bags.get(code as usize).len()).sum::<usize>();
        let row_len =
            distinct.codes.iter().map(terms).sum::<usize>().div_ceil(distinct.codes.len());
        Ok(Self { codes: distinct.codes, bags, row_len, held })
    }
}

impl TextColumn {
    pub fn read(source: Source<'_>, distinct: Distinct) -> Result<Self> {
        let mut terms = Default::default();
        Ok(Self { counted: Counted::new(source, distinct, Lexicon::Growing(&mut terms))?, terms })
    }

    /// The vocabulary of one sort, and the place in it of each of the column's terms.
    fn choose(&self, sort: usize, rows: &[u32]) -> (Vocabulary, Vec<Option<u32>>) {
        let mut counts = vec![0u32; self.terms[sort].len()];
        for &row in rows {
            let bag = self.counted.bags[sort].get(self.counted.codes[row as usize] as usize);
            bag.iter().for_each(|&(term, _)| counts[term as usize] += 1);
        }
        let fewest = if rows.len() < ENOUGH_ROWS { 1 } else { 2 };
        let mut kept: Vec<usize> =
            (0..counts.len()).filter(|&term| counts[term] >= fewest).collect();
        if kept.len() > MOST_TERMS {
            // A tie goes to the earlier term, so that a run is never kept without its beginning.
            kept.select_nth_unstable_by_key(MOST_TERMS, |&term| (u32::MAX - counts[term], term));
            kept.truncate(MOST_TERMS);
            kept.sort_unstable();
        }
        let mut places = vec![None; counts.len()];
        (0..).zip(&kept).for_each(|(place, &term)| places[term] = Some(place));
        let rarity =
            |&term: &usize| 1.0 + ((1 + rows.len()) as f32 / (1 + counts[term]) as f32).ln();
        let terms = kept.iter().map(|&term| self.terms[sort][term].clone()).collect();
        (Vocabulary { terms, rarities: kept.iter().map(rarity).collect() }, places)
    }
}

impl TrainingColumn for TextColumn {
    fn kind(&self) -> ColumnKind {
        ColumnKind::Text
    }

    fn key(&self, row: usize) -> Option<Key> {
        Some(Key::Code(self.counted.codes[row]))
    }

    fn most_features(&self) -> usize {
        self.terms.iter().map(|terms| terms.len().min(MOST_TERMS)).sum()
    }

    fn fit(&self, rows: &[u32], fitting: Fitting) -> Result<(Encoding, Box<dyn Block + '_>)> {
        let all_terms: usize = self.terms.iter().map(TermSet::len).sum();
        let held = self
            .counted
            .held
            .budget()
            .reserve(20 * all_terms + self.most_features() * 2 * TERM_BYTES)?;
        let [(words, word_places), (runs, run_places)] = [0, 1].map(|sort| self.choose(sort, rows));
        let length = if fitting.is_alone { 1.0 } else { LENGTH_AMONG_OTHERS };
        let text = Text { vocabularies: [words, runs].into(), length };
        let places = Some([word_places, run_places]);
        let block = Texts { counted: &self.counted, text: text.clone(), places, _held: Some(held) };
        Ok((Encoding::Text(text), Box::new(block)))
    }
}

impl Text {
    /// Each single word, with its feature.
    pub fn words(&self) -> impl Iterator<Item = (usize, &str)> {
        self.vocabularies[0]
            .terms
            .iter()
            .map(|term| &**term)
            .enumerate()
            .filter(|(_, term)| !term.contains(' '))
    }

    pub fn features_of(&self, text: &str, memory: &Budget) -> Result<Entries> {
        let (mut entries, bags) = (
            Entries::new(),
            terms::count([text.into()].into_iter(), self.lexicon(), &mut memory.nothing())?,
        );
        self.weigh(|sort| bags[sort].get(0).iter().copied(), &mut entries);
        Ok(entries)
    }

    fn lexicon(&self) -> Lexicon<'_> {
        Lexicon::Fixed(self.vocabularies.each_ref().map(|vocabulary| &vocabulary.terms))
    }

    /// Appends the features of a text whose `terms` of each sort are given by their places.
    #[inline]
    fn weigh<Terms: Iterator<Item = (u32, f32)>>(
        &self,
        terms: impl Fn(usize) -> Terms,
        entries: &mut Entries,
    ) {
        let mut first_feature = 0;
        for (sort, vocabulary) in self.vocabularies.iter().enumerate() {
            let (first_entry, mut squares) = (entries.len(), 0.0);
            for (place, frequency) in terms(sort) {
                let value = f64::from(frequency * vocabulary.rarities[place as usize]);
                squares += value * value;
                entries.push((first_feature + place, value));
            }
            // Values that `f32` holds halve the model's file.
            let factor = self.length / f64::sqrt(squares);
            entries[first_entry..]
                .iter_mut()
                .for_each(|(_, value)| *value = f64::from((*value * factor) as f32));
            first_feature += vocabulary.terms.len() as u32;
        }
    }
}

impl Encoder for Text {
    fn kind(&self) -> ColumnKind {
        ColumnKind::Text
    }

    fn width(&self) -> usize {
        self.vocabularies.iter().map(|vocabulary| vocabulary.terms.len()).sum()
    }

    fn feature_name(&self, column: &str, feature: usize) -> String {
        let [words, runs] = &*self.vocabularies;
        match feature.checked_sub(words.terms.len()) {
            None => format!("{column}: {}", words.terms[feature]),
            Some(at) => {
                let run = &runs.terms[at];
                let [before, after] = [run.starts_with(' '), run.ends_with(' ')]
                    .map(|is_end| if is_end { "" } else { "…" });
                format!("{column}: [{before}{}{after}]", run.trim())
            }
        }
    }

    fn read<'a>(&'a self, source: Source<'a>) -> Result<Box<dyn Block + 'a>> {
        let _held = source.reserve(source.cells.len() * Cells::DISTINCT_BYTES)?;
        let counted = Counted::new(source, source.cells.distinct(), self.lexicon())?;
        Ok(Box::new(Texts { counted, text: self.clone(), places: None, _held: None }))
    }

    fn describe(&self, report: &mut ColumnReport) {
        report.terms = Some(self.width());
    }

    fn bytes(&self) -> usize {
        let terms = self.vocabularies.iter().flat_map(|vocabulary| &vocabulary.terms);
        terms.map(|term| TERM_BYTES + term.len()).sum()
    }

    fn is_sound(&self) -> bool {
        self.vocabularies
            .iter()
            .all(|vocabulary| vocabulary.terms.len() == vocabulary.rarities.len())
    }
}

impl<Counts: std::borrow::Borrow<Counted> + Send + Sync> Block for Texts<Counts> {
    fn row_len(&self) -> usize {
        self.counted.borrow().row_len
    }

    fn write(&self, row: usize, entries: &mut Entries) {
        let counted = self.counted.borrow();
        let terms = |sort: usize| {
            let places = self.places.as_ref().map(|places| &places[sort]);
            let place = move |term: u32| places.map_or(Some(term), |places| places[term as usize]);
            let bag = counted.bags[sort].get(counted.codes[row] as usize);
            bag.iter().filter_map(move |&(term, frequency)| Some((place(term)?, frequency)))
        };
        self.text.weigh(terms, entries);
    }

    /// How many of its terms are in the vocabulary.
    fn reading(&self, row: usize) -> f64 {
        let mut entries = Entries::new();
        self.write(row, &mut entries);
        entries.len() as f64
    }
}
