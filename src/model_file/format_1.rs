//! The schema of format 1, which had numbers and categories, and one decimal mark for all columns.

use serde::Deserialize;
use svm::Rows;

use crate::input::{Decimal, Indexing, Markers, NumberSpelling};
use crate::model::codes::Leniency;
use crate::model::encoding::{Category, Encoding, Number};
use crate::model::{Input, Inputs, LeftOut, Scaler, Schema, TargetColumn, Usage};

/// In a column that reached this size, the mark that was not decimal stood between thousands.
const MAY_BE_GROUPED: f64 = 100.0;

#[derive(Deserialize)]
pub struct OldSchema {
    width: usize,
    fields: Vec<OldField>,
    named: bool,
    sparse: bool,
    target: Option<OldTarget>,
    indexing: Indexing,
    spelling: OldSpelling,
}

#[derive(Deserialize)]
struct OldTarget {
    name: String,
    position: usize,
}

#[derive(Deserialize)]
struct OldField {
    name: String,
    role: OldRole,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum OldRole {
    Number { median: f64 },
    Category { categories: Vec<Option<String>> },
    LeftOut(LeftOut),
}

#[derive(Deserialize)]
struct OldSpelling {
    decimal: Option<OldDecimal>,
    missing: Markers,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum OldDecimal {
    Point,
    Comma,
    /// A comma, though a number that had only a point was read by that.
    Either,
}

impl OldSchema {
    /// The support vectors and their targets show the sizes that each column's numbers had.
    pub fn upgrade(self, vectors: &Rows, scaler: Option<&Scaler>, targets: &[f64]) -> Schema {
        let old = self.spelling.decimal;
        let spelling = |values: &mut dyn Iterator<Item = f64>| {
            let seen = NumberSpelling::of_values(values.map(without_scaling_error));
            let is_large = seen.sizes.is_some_and(|[_, most]| most >= MAY_BE_GROUPED);
            let decimal = if matches!(old, Some(OldDecimal::Comma | OldDecimal::Either)) {
                Decimal::Comma
            } else {
                Decimal::Point
            };
            NumberSpelling {
                decimal: Some(decimal),
                groups: is_large && old != Some(OldDecimal::Either),
                ..seen
            }
        };
        let scaler =
            scaler.filter(|scaler| [scaler.offsets.len(), scaler.factors.len()] == [self.width; 2]);
        let mut feature = 0;
        let column = |OldField { name, role }| {
            let encoding = match role {
                OldRole::LeftOut(left_out) => {
                    return Input { name, usage: Usage::LeftOut(left_out) };
                }
                OldRole::Category { categories } => {
                    Encoding::Category(Category::new(categories, Leniency::AnySpelling))
                }
                OldRole::Number { median } => {
                    let scaler = scaler.filter(|_| feature < self.width);
                    let values = vectors.iter().map(|row| row.get(feature));
                    let mut values = values
                        .map(|value| scaler.map_or(value, |scaler| scaler.unscaled(feature, value)))
                        .chain([median]);
                    Encoding::Number(Number {
                        median,
                        flags_gaps: false,
                        spelling: spelling(&mut values),
                    })
                }
            };
            feature += encoding.encoder().width();
            Input { name, usage: Usage::Used(encoding) }
        };
        let inputs = match self.fields.len() {
            0 => Inputs::Matrix { width: self.width },
            _ => Inputs::Table {
                columns: self.fields.into_iter().map(column).collect(),
                named: self.named,
            },
        };
        let target = self.target.map(|OldTarget { name, position }| TargetColumn {
            name,
            position,
            spelling: spelling(&mut targets.iter().copied()),
        });
        Schema {
            inputs,
            sparse: self.sparse,
            target,
            indexing: self.indexing,
            missing: self.spelling.missing,
        }
    }
}

/// A whole number comes back from being scaled a little off.
fn without_scaling_error(value: f64) -> f64 {
    if (value - value.round()).abs() < 1e-9 { value.round() } else { value }
}
