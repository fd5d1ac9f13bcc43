//! JSON rows that are objects, whose keys are the columns.

use std::fmt;

use foldhash::{HashMap, HashSet};
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;
use svm::Reservation;

use super::cells::{Text, push};
use super::pieces::Joinable;
use super::{RowReader, Source};
use crate::error::{Error, Place, Result, quoted};
use crate::input::columns::ColumnsBuilder;
use crate::input::{Bounds, Expected, Table, loose_name};

/// Every key makes a cell in every row. Beyond a few, there may be so many for each byte sent.
const FEW_CELLS: usize = 1 << 20;
const CELLS_PER_BYTE: usize = 8;
/// In training, keys that recur are features, and may make this many.
const MOST_TRAINING_CELLS: usize = 32 << 20;
/// What counting a key takes beside its text.
const KEY_BYTES: usize = 128;
const EXPECTING: &str = "an object, like the first row";

struct Records<'a> {
    builder: ColumnsBuilder<'a>,
    exact: HashMap<String, usize>,
    loose: HashMap<String, usize>,
    /// The model's columns, no two of which are the same one, however alike they are spelt.
    known: &'a [&'a str],
    most_columns: usize,
    /// The only keys to read, by their loose spellings.
    chosen: Option<&'a HashSet<String>>,
}

impl Records<'_> {
    /// `guess` is right when records have their keys in one order.
    fn column(&mut self, name: &str, guess: usize) -> Result<usize> {
        let column = match self.builder.names().get(guess) {
            Some(known) if known == name => guess,
            _ if let Some(&exact) = self.exact.get(name) => exact,
            _ if let Some(alike) = self.in_another_case(name) => alike,
            _ if self.exact.len() >= self.most_columns => {
                let message = format!(
                    "the records have over {} different keys, and each has few of them; send only the columns to use, or sparse rows",
                    self.most_columns
                );
                return Err(Error::unusable("too_many_keys", message).field("x"));
            }
            _ => {
                let column = self.builder.add_column(name.into())?;
                self.loose.entry(loose_name(name)).or_insert(column);
                self.exact.insert(name.into(), column);
                column
            }
        };
        if self.builder.is_filled(column) {
            let place = Place::row(self.builder.rows());
            return Err(Error::unusable(
                "duplicate_column",
                format!("{place} has the key {} twice", quoted(name)),
            )
            .at(place)
            .column(name));
        }
        Ok(column)
    }

    /// The column that earlier records had under another spelling of `name`.
    fn in_another_case(&self, name: &str) -> Option<usize> {
        let column = *self.loose.get(&loose_name(name)).filter(|_| self.builder.rows() > 0)?;
        let are_twins =
            [name, &self.builder.names()[column]].iter().all(|name| self.known.contains(name));
        (!are_twins && !self.builder.is_filled(column)).then_some(column)
    }
}

impl<'de> Visitor<'de> for &mut Records<'_> {
    type Value = Result<()>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(EXPECTING)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let (mut filled, mut fault) = (0, None);
        while let Some((Text(name), value)) = map.next_entry::<Text<'_>, &RawValue>()? {
            if self.chosen.is_some_and(|chosen| !chosen.contains(&loose_name(&name))) {
                continue;
            }
            match self.column(name.trim(), filled) {
                Ok(column) => {
                    push(&mut self.builder, column, value).map_err(serde::de::Error::custom)?
                }
                Err(error) => fault = fault.or(Some(error)),
            }
            filled += 1;
        }
        Ok(fault.map_or_else(|| self.builder.end_row(filled), Err))
    }
}

impl Joinable for Records<'_> {
    /// It has no room for a new key, so a piece with one is not read.
    fn for_later(&self, piece: Source<'_>) -> Option<Self> {
        Some(Self {
            builder: self.builder.empty_like(piece.count(b'}')).ok()?,
            exact: self.exact.clone(),
            loose: self.loose.clone(),
            known: self.known,
            most_columns: self.exact.len(),
            chosen: self.chosen,
        })
    }

    fn append(&mut self, later: Self) -> Option<()> {
        self.builder.append(later.builder).ok()
    }
}

impl RowReader for Records<'_> {
    fn read<'de, D: Deserializer<'de>>(
        &mut self,
        _: usize,
        source: D,
    ) -> Result<Result<()>, D::Error> {
        source.deserialize_map(self)
    }
}

/// In how many records each key is, by its loose spelling.
struct Census {
    counts: HashMap<String, usize>,
    held: Reservation,
}

impl<'de> Visitor<'de> for &mut Census {
    type Value = Result<()>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(EXPECTING)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut outcome = Ok(());
        while let Some((Text(name), IgnoredAny)) = map.next_entry()? {
            outcome = outcome.and_then(|()| {
                let count = self.counts.entry(loose_name(&name)).or_default();
                *count += 1;
                Ok(self.held.grow(if *count == 1 { KEY_BYTES + name.len() } else { 0 })?)
            });
        }
        Ok(outcome)
    }
}

impl RowReader for Census {
    fn read<'de, D: Deserializer<'de>>(
        &mut self,
        _: usize,
        source: D,
    ) -> Result<Result<()>, D::Error> {
        source.deserialize_map(self)
    }
}

/// Records whose keys mostly differ would make a table far larger than their bytes. It then has the
/// expected keys and the commonest that recur, which in training must be all that do.
pub(super) fn read_records(
    source: Source<'_>,
    expected: &Expected<'_>,
    bounds: Bounds<'_>,
) -> Result<Table> {
    let capacity = source.count(b'}');
    let most_columns = FEW_CELLS.max(CELLS_PER_BYTE * source.text().len()) / capacity.max(1);
    let read = |chosen: Option<&HashSet<String>>| {
        let new = || {
            Ok(Records {
                builder: ColumnsBuilder::new(capacity, bounds),
                exact: HashMap::default(),
                loose: HashMap::default(),
                known: &expected.names,
                most_columns: if chosen.is_some() { usize::MAX } else { most_columns },
                chosen,
            })
        };
        source.read_all(new)?.0.builder.finish(true)
    };
    let refusal = match read(None) {
        Err(error) if error.details.code == "too_many_keys" => error,
        read => return read,
    };
    let mut census = Census { counts: HashMap::default(), held: bounds.memory.nothing() };
    source.drive(&mut census)?;
    let (lone, mut recurring): (Vec<_>, Vec<_>) =
        census.counts.into_iter().partition(|&(_, count)| count == 1);
    let most_columns =
        most_columns.max(if expected.is_training { MOST_TRAINING_CELLS / capacity } else { 0 });
    if expected.is_training && recurring.len() > most_columns {
        return Err(refusal);
    }
    recurring.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    let commonest = recurring.into_iter().take(most_columns).map(|(key, _)| key);
    let chosen = commonest.chain(expected.names.iter().map(|name| loose_name(name))).collect();
    Ok(Table { lone_keys: lone.len(), ..read(Some(&chosen))? })
}
