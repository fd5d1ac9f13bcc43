//! Finding the one category or label that a cell can mean.

use std::borrow::Cow;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::input::numeral::is_padded;
use crate::input::{Cell, Numeral, normalised, truth, unquoted};

/// When a cell is taken for a code that is another spelling of the same number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Leniency {
    /// If it is a bare number, which is what `02110` or `2.50` becomes on its way through a
    /// spreadsheet or a tensor. `2.10` is not taken for `2.1`.
    LostSpelling,
    /// Unless it has leading zeros. This is for codes that were kept as numbers.
    AnySpelling,
}

/// Codes by their spelling, by their loose spelling and by their value. A key that several codes
/// share finds none of them.
#[derive(Debug)]
pub struct CodeBook {
    exact: HashMap<String, Option<u32>>,
    loose: HashMap<String, Option<u32>>,
    /// A value counts as `f64` and as `f32`, in which it may have been sent.
    by_value: HashMap<u64, Option<u32>>,
    leniency: Leniency,
}

impl CodeBook {
    pub fn new<'a>(codes: impl Iterator<Item = &'a str>, leniency: Leniency) -> Self {
        fn enter<K: std::hash::Hash + Eq>(map: &mut HashMap<K, Option<u32>>, key: K, at: u32) {
            map.entry(key)
                .and_modify(|known| *known = known.filter(|&own| own == at))
                .or_insert(Some(at));
        }
        let (mut exact, mut loose, mut by_value) = Default::default();
        for (at, code) in (0..).zip(codes).filter(|(_, code)| !code.is_empty()) {
            enter(&mut exact, code.to_owned(), at);
            enter(&mut loose, loose_code(code), at);
            if let Some(value) = value_of(Cell::Text(code)) {
                enter(&mut by_value, value.to_bits(), at);
                if value.fract() != 0.0 {
                    enter(&mut by_value, f64::from(value as f32).to_bits(), at);
                }
            }
        }
        Self { exact, loose, by_value, leniency }
    }

    pub fn find(&self, cell: Cell<'_>) -> Option<u32> {
        let as_written = if let Cell::Text(text) = cell { self.exact.get(text) } else { None };
        let by_spelling = || {
            let spelling = spelling_of(cell);
            self.exact.get(&*spelling).or_else(|| self.loose.get(&loose_code(&spelling)))
        };
        let by_value = || {
            let (value, text) = (value_of(cell)?, cell.text());
            let may_differ = match self.leniency {
                Leniency::LostSpelling => {
                    truth(cell).is_some()
                        || loose_code(&text).replace(',', ".") == value.to_string()
                }
                Leniency::AnySpelling => !is_padded(&text),
            };
            self.by_value.get(&value.to_bits()).filter(|_| may_differ)
        };
        *as_written.or_else(by_spelling).or_else(by_value)?
    }
}

/// The cell's text, the same in every format.
pub fn spelling_of(cell: Cell<'_>) -> Cow<'_, str> {
    match (truth(cell), cell.text()) {
        (Some(value), _) => (if value { "true" } else { "false" }).into(),
        (_, Cow::Borrowed(text)) => normalised(text),
        (_, owned) => owned,
    }
}

/// A code without what programs and people change unthinkingly: its case, single quotes around it,
/// and the `.0` that a whole number gains in a column with gaps.
pub fn loose_code(code: &str) -> String {
    let code = unquoted(code.trim());
    let is_whole = |text: &&str| {
        let digits = text.strip_prefix('-').unwrap_or(text);
        !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
    };
    code.strip_suffix(".0").filter(is_whole).unwrap_or(code).to_lowercase()
}

fn value_of(cell: Cell<'_>) -> Option<f64> {
    Some(truth(cell).map(f64::from).or_else(|| Some(Numeral::of(cell)?.usual_value()))? + 0.0)
}
