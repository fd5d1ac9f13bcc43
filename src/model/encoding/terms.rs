//! Cutting texts into terms and counting them, in any language.
//!
//! A text is lower-cased and split at spaces into chunks. Its terms are of two sorts: the words of
//! those chunks by Unicode's rules, alone and in pairs; and each chunk's short runs of characters,
//! which find what words share and carry the languages that do not space their words.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;
use indexmap::IndexSet;
use svm::Reservation;
use unicode_segmentation::UnicodeSegmentation;

use crate::error::Result;
use crate::input::normalised;

/// The lengths of character runs, counting a space at each end of a chunk.
const RUN_LENGTHS: Range<usize> = 2..6;
/// What a term takes in a set, beside its text.
pub const TERM_BYTES: usize = 72;

/// Words and pairs, then runs of characters.
pub const SORTS: usize = 2;
const WORDS: usize = 0;
const RUNS: usize = 1;

pub type TermSet = IndexSet<Box<str>, foldhash::fast::RandomState>;

/// Where terms get their numbers.
pub enum Lexicon<'a> {
    /// A new term gets the next number.
    Growing(&'a mut [TermSet; SORTS]),
    /// A new term is passed over.
    Fixed([&'a TermSet; SORTS]),
}

/// For each of some texts, its terms of one sort by ascending number, each with 1 + ln(its count).
#[derive(Default)]
pub struct Bags {
    ends: Vec<usize>,
    terms: Vec<(u32, f32)>,
}

impl Bags {
    pub fn get(&self, text: usize) -> &[(u32, f32)] {
        &self.terms[if text == 0 { 0 } else { self.ends[text - 1] }..self.ends[text]]
    }

    fn push(&mut self, numbers: &mut Vec<u32>) {
        numbers.sort_unstable();
        let weigh = |count: usize| if count == 1 { 1.0 } else { 1.0 + (count as f32).ln() };
        self.terms
            .extend(numbers.chunk_by(|a, b| a == b).map(|alike| (alike[0], weigh(alike.len()))));
        self.ends.push(self.terms.len());
        numbers.clear();
    }

    fn bytes(&self) -> usize {
        8 * (self.ends.capacity() + self.terms.capacity())
    }
}

/// What a chunk gave when it was first met. Most chunks recur.
struct Chunk {
    words: Range<usize>,
    runs: Range<usize>,
}

struct Counter<'a> {
    lexicon: Lexicon<'a>,
    /// Of the new terms.
    term_bytes: usize,
    chunks: HashMap<Box<str>, Chunk>,
    chunk_bytes: usize,
    /// The chunks' words, each as its place in its chunk and its number.
    words: Vec<(Range<usize>, Option<u32>)>,
    runs: Vec<u32>,
}

/// The terms of each text. `held` grows to cover them, and any new terms of the lexicon.
pub fn count<'t>(
    texts: impl Iterator<Item = Cow<'t, str>>,
    lexicon: Lexicon<'_>,
    held: &mut Reservation,
) -> Result<[Bags; SORTS]> {
    let mut counter = Counter {
        lexicon,
        term_bytes: 0,
        chunks: HashMap::default(),
        chunk_bytes: 0,
        words: Vec::new(),
        runs: Vec::new(),
    };
    let (mut bags, mut numbers): ([Bags; SORTS], [Vec<u32>; SORTS]) = Default::default();
    let (before, mut pair) = (held.bytes(), String::new());
    let kept = |bags: &[Bags; SORTS], counter: &Counter<'_>| {
        before + bags.iter().map(Bags::bytes).sum::<usize>() + counter.term_bytes
    };
    for text in texts {
        // Each character may start a new run of every length.
        let needed = kept(&bags, &counter)
            + counter.scratch_bytes()
            + text.len() * RUN_LENGTHS.len() * TERM_BYTES;
        if needed > held.bytes() {
            held.resize(needed + needed / 4)?;
        }
        counter.cut(&normalised(&text).to_lowercase(), &mut numbers, &mut pair);
        bags.iter_mut().zip(&mut numbers).for_each(|(bags, numbers)| bags.push(numbers));
    }
    held.shrink_to(kept(&bags, &counter));
    Ok(bags)
}

impl Counter<'_> {
    fn scratch_bytes(&self) -> usize {
        self.chunk_bytes + 32 * self.words.capacity() + 4 * self.runs.capacity()
    }

    fn cut(&mut self, text: &str, numbers: &mut [Vec<u32>; SORTS], pair: &mut String) {
        let mut previous = "";
        for chunk in text.split_whitespace() {
            let (words, runs) = match self.chunks.get(chunk) {
                Some(known) => (known.words.clone(), known.runs.clone()),
                None => self.learn(chunk),
            };
            numbers[RUNS].extend_from_slice(&self.runs[runs]);
            for at in words {
                let (place, number) = self.words[at].clone();
                numbers[WORDS].extend(number);
                if !previous.is_empty() {
                    pair.clear();
                    pair.extend([previous, " ", &chunk[place.clone()]]);
                    numbers[WORDS].extend(self.number(WORDS, pair));
                }
                previous = &chunk[place];
            }
        }
    }

    fn learn(&mut self, chunk: &str) -> (Range<usize>, Range<usize>) {
        let (first_word, first_run) = (self.words.len(), self.runs.len());
        for (start, word) in chunk.unicode_word_indices() {
            let number = self.number(WORDS, word);
            self.words.push((start..start + word.len(), number));
        }
        let padded = format!(" {chunk} ");
        let edges: Vec<usize> =
            padded.char_indices().map(|(at, _)| at).chain([padded.len()]).collect();
        for (at, &start) in edges.iter().enumerate() {
            for &end in edges.iter().skip(at + RUN_LENGTHS.start).take(RUN_LENGTHS.len()) {
                // A run is at least as common as any longer one that starts with it.
                let Some(number) = self.number(RUNS, &padded[start..end]) else { break };
                self.runs.push(number);
            }
        }
        let (words, runs) = (first_word..self.words.len(), first_run..self.runs.len());
        self.chunk_bytes += 2 * TERM_BYTES + chunk.len();
        self.chunks.insert(chunk.into(), Chunk { words: words.clone(), runs: runs.clone() });
        (words, runs)
    }

    #[inline]
    fn number(&mut self, sort: usize, term: &str) -> Option<u32> {
        let at = match &mut self.lexicon {
            Lexicon::Fixed(sets) => sets[sort].get_index_of(term)?,
            Lexicon::Growing(sets) => sets[sort].get_index_of(term).unwrap_or_else(|| {
                self.term_bytes += TERM_BYTES + term.len();
                sets[sort].insert_full(term.into()).0
            }),
        };
        Some(at as u32)
    }
}
