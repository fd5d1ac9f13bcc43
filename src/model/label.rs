use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Serialize, Serializer};
use utoipa::ToSchema;

use crate::input::Cell;

/// A class, as the caller wrote it.
#[derive(Debug, Clone, PartialEq, PartialOrd, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Label {
    Bool(bool),
    Number(f64),
    Text(String),
}

impl Label {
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

    pub fn of_cell(cell: &Cell) -> Option<Self> {
        match cell {
            Cell::Blank | Cell::Nested => None,
            Cell::Bool(value) => Some(Self::Bool(*value)),
            Cell::Number(number) => Some(Self::Number(*number)),
            Cell::Text(text) => Some(Self::Text(text.to_string())),
        }
    }

    pub fn cell(&self) -> Cell {
        match self {
            Self::Bool(value) => Cell::Bool(*value),
            Self::Number(number) => Cell::Number(*number),
            Self::Text(text) => Cell::Text(text.as_str().into()),
        }
    }

    /// The place among `labels` of the one that `cell` spells: `"1"` and `1.0` both find 1.
    pub fn find(labels: &[Self], cell: &Cell) -> Option<usize> {
        let text = cell.to_string();
        let number = text.trim().parse::<f64>().ok();
        let exactly = labels.iter().position(|label| match label {
            Self::Text(own) => *own == text,
            Self::Number(own) => Some(*own) == number,
            Self::Bool(_) => false,
        });
        let loosely = |label: &Self| {
            let own = label.to_string();
            own.trim().eq_ignore_ascii_case(text.trim())
                || number.is_some() && own.parse().ok() == number
        };
        exactly.or_else(|| labels.iter().position(loosely))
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
        self.cell().fmt(out)
    }
}
