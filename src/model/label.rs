use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Serialize, Serializer};
use utoipa::ToSchema;

use super::codes::{CodeBook, Leniency};
use crate::error::quoted;
use crate::input::Cell;
use crate::input::numeral::is_too_long;
use crate::input::options::finite;

/// A class, as the caller wrote it.
#[derive(Debug, Clone, PartialEq, PartialOrd, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Label {
    Bool(bool),
    Number(f64),
    Text(String),
}

impl Label {
    /// What a one-class model predicts.
    pub const OUTLIER_AND_INLIER: &[Self] = &[Self::Number(-1.0), Self::Number(1.0)];

    /// A cell as it was sent, for an answer. A list or an object has none.
    pub fn of_cell(cell: Cell<'_>) -> Option<Self> {
        match cell {
            Cell::Blank | Cell::Nested(_) | Cell::Vector(_) => None,
            Cell::Bool(value) => Some(Self::Bool(value)),
            Cell::Number(number) => Some(Self::Number(number)),
            // A client would round a long identifier if it came back as a number.
            Cell::Numeral(text)
                if let Some(number) = finite(text).filter(|_| !is_too_long(text)) =>
            {
                Some(Self::Number(number))
            }
            Cell::Numeral(text) | Cell::Text(text) => Some(Self::Text(text.into())),
        }
    }

    /// The label as a whole number, if it is one.
    pub fn whole(&self) -> Option<i64> {
        match *self {
            Self::Number(number) if number.fract() == 0.0 && number.abs() < 9e15 => {
                Some(number as i64)
            }
            _ => None,
        }
    }

    pub fn order(&self, other: &Self) -> Ordering {
        self.partial_cmp(other).unwrap_or(Ordering::Equal)
    }

    /// For a message, with quotes only if it is a string.
    pub fn shown(&self) -> String {
        if let Self::Text(text) = self { quoted(text) } else { self.to_string() }
    }

    /// Finds a cell's place among `labels`: `"1"` and `1.0` both find 1.
    pub fn book(labels: &[Self]) -> CodeBook {
        let texts: Vec<String> = labels.iter().map(Self::to_string).collect();
        let are_strings = matches!(labels.first(), Some(Self::Text(_)));
        let leniency = if are_strings { Leniency::LostSpelling } else { Leniency::AnySpelling };
        CodeBook::new(texts.iter().map(String::as_str), leniency)
    }
}

impl Serialize for Label {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match (self, self.whole()) {
            (_, Some(whole)) => out.serialize_i64(whole),
            (Self::Bool(value), _) => out.serialize_bool(*value),
            (Self::Number(number), _) => out.serialize_f64(*number),
            (Self::Text(text), _) => out.serialize_str(text),
        }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(out),
            Self::Number(number) => number.fmt(out),
            Self::Text(text) => text.fmt(out),
        }
    }
}
