//! What the caller says about how cells are written, and which of them are missing.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::cells::trim;
use super::options::finite;
use super::{Cell, DateOrder, Decimal, Options};
use crate::error::Result;

const USUAL_MARKERS: &[&str] = &["na", "n/a", "#n/a", "<na>", "nan", "null", "?", "\\n"];
/// In `missing`, this turns the usual markers off.
const ONLY_BLANK: &str = "blank";
const MOST_MARKERS: usize = 100;

/// A request's reading options.
#[derive(Debug, Clone, Default)]
pub struct Spelling {
    pub decimal: Option<Decimal>,
    pub date_order: Option<DateOrder>,
    /// The model's, and the request's.
    pub missing: Markers,
}

/// Markers for a missing value, beside the usual ones.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Markers(Vec<String>);

impl Spelling {
    pub(super) fn new(options: &Options, remembered: &Markers) -> Result<Self> {
        let decimal = options.one("decimal", "point or comma", |text| match text {
            "." | "point" | "dot" => Some(Decimal::Point),
            "," | "comma" => Some(Decimal::Comma),
            _ => None,
        })?;
        let mut missing = remembered.clone();
        for marker in options.items("missing")?.into_iter().flatten().take(MOST_MARKERS) {
            if !missing.0.contains(&marker) {
                missing.0.push(marker);
            }
        }
        Ok(Self { decimal, date_order: options.choice("date_order", DateOrder::NAMES)?, missing })
    }
}

impl Markers {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn numbers(&self) -> impl Iterator<Item = f64> {
        self.0.iter().filter_map(|marker| finite(marker))
    }

    /// NaN in place of a marker.
    #[inline]
    pub fn unless_marker(&self, number: f64) -> f64 {
        if self.numbers().any(|marker| marker == number) { f64::NAN } else { number }
    }

    /// Whether the cell is empty, or a marker that the caller named.
    pub fn is_surely_missing(&self, cell: Cell<'_>) -> bool {
        match cell {
            Cell::Blank => true,
            Cell::Number(number) => self.unless_marker(number).is_nan(),
            Cell::Numeral(text) | Cell::Text(text) => {
                let text = trim(text);
                let is_number = |marker: f64| finite(&text.replace(',', ".")) == Some(marker);
                text.is_empty()
                    || self.0.iter().any(|marker| marker.eq_ignore_ascii_case(text))
                    || self.numbers().any(is_number)
            }
            Cell::Bool(_) | Cell::Nested(_) | Cell::Vector(_) => false,
        }
    }

    /// Whether the text is a word like `NA`, which usually stands for a missing value.
    pub fn is_usual_marker(&self, text: &str) -> bool {
        USUAL_MARKERS.iter().any(|marker| marker.eq_ignore_ascii_case(text))
            && !self.0.iter().any(|marker| marker == ONLY_BLANK)
    }

    pub fn is_missing(&self, cell: Cell<'_>) -> bool {
        self.is_surely_missing(cell)
            || matches!(cell, Cell::Text(text) if self.is_usual_marker(trim(text)))
    }
}

/// One spelling for text that looks the same, such as é in one or two characters.
pub fn normalised(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfkc().collect() }
}

/// A name without its case and surrounding space.
pub fn loose_name(name: &str) -> String {
    normalised(name.trim()).to_lowercase()
}

/// The text inside single quotes, if it is within them.
pub fn unquoted(text: &str) -> &str {
    let inner = text.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
    inner.filter(|inner| !inner.contains('\'')).unwrap_or(text)
}
