//! Flat options, read the same way from a query, a form or a JSON body.

use std::fmt::Display;

use serde_json::{Map, Value};

use super::{DateOrder, Format};
use crate::error::{Error, Result, listed, quoted};

/// One option, for checking names and for the API description.
pub struct Spec {
    pub name: &'static str,
    pub shape: Shape,
    pub about: &'static str,
}

pub enum Shape {
    Text,
    Number,
    Whole,
    Flag,
    Choice(&'static [&'static str]),
    /// A value, a list or a map; in a query, items with commas between them.
    Various,
}

pub const fn spec(name: &'static str, shape: Shape, about: &'static str) -> Spec {
    Spec { name, shape, about }
}

pub const READING: &[Spec] = &[
    spec(
        "format",
        Shape::Choice(Format::NAMES),
        "The body's format, where its media type or file name does not tell.",
    ),
    spec(
        "delimiter",
        Shape::Text,
        "A CSV's separator: one character, or `tab`, `semicolon` or `space`.",
    ),
    spec("decimal", Shape::Text, "The decimal mark: `point` or `comma`."),
    spec(
        "date_order",
        Shape::Choice(DateOrder::NAMES),
        "Whether 01/02/2026 has its day or its month first, where no cell of its column tells.",
    ),
    spec("sheet", Shape::Text, "A workbook's sheet, by name or by number from 1."),
    spec("header", Shape::Flag, "Whether the first row of a CSV or a sheet names its columns."),
    spec(
        "charset",
        Shape::Text,
        "The text's encoding, if it is not UTF-8 and has no byte-order mark.",
    ),
    spec(
        "missing",
        Shape::Various,
        "More markers for a missing value, which the model remembers. `blank` turns off the usual ones.",
    ),
];

#[derive(Debug, Clone, Default)]
pub struct Options(Map<String, Value>);

impl Options {
    pub fn from_query(query: &str) -> Result<Self> {
        let mut options = Self::default();
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            options.insert(&name, value.into_owned().into())?;
        }
        Ok(options)
    }

    pub fn insert(&mut self, name: &str, value: Value) -> Result<()> {
        let name = if name == "C" { "c" } else { name };
        match self.0.get(name) {
            _ if value.is_null() => {}
            Some(earlier) if plain(earlier) != plain(&value) => {
                return Err(Error::option(
                    name,
                    "is given twice with different values; a list has commas between its items",
                ));
            }
            _ => drop(self.0.insert(name.into(), value)),
        }
        Ok(())
    }

    /// Refuses any option that is not among `known`, naming the nearest that is.
    pub fn allow_only(&self, known: &[&[Spec]]) -> Result<()> {
        let names = || known.iter().copied().flatten().map(|spec| spec.name);
        let Some(unknown) = self.0.keys().find(|name| !names().any(|known| known == *name)) else {
            return Ok(());
        };
        let advice = match nearest(unknown, names()) {
            Some(name) if strsim::jaro_winkler(&unknown.to_lowercase(), name) > 0.8 => {
                format!("the nearest is `{name}`")
            }
            Some(name) => {
                format!("the nearest is `{name}`, among {}", names().collect::<Vec<_>>().join(", "))
            }
            None => "this route has none".into(),
        };
        Err(Error::unusable(
            "unknown_option",
            format!("{} is not an option here; {advice}", quoted(unknown)),
        )
        .field(unknown))
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    pub fn retain(&mut self, is_kept: impl Fn(&str, &Value) -> bool) {
        self.0.retain(|name, value| is_kept(name, value));
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The same text for the same options, in whatever order and place they came.
    pub fn canonical(&self) -> String {
        let mut entries: Vec<String> =
            self.0.iter().map(|(name, value)| format!("{name}={}", plain(value))).collect();
        entries.sort();
        entries.join("&")
    }

    pub fn text(&self, name: &str) -> Result<Option<String>> {
        match self.get(name) {
            Some(Value::Array(_) | Value::Object(_)) => {
                Err(Error::option(name, "takes a single value"))
            }
            value => Ok(value.map(plain)),
        }
    }

    /// The items of a JSON list, or of text with commas or a JSON list in it.
    pub fn items(&self, name: &str) -> Result<Option<Vec<String>>> {
        let items: Vec<String> = match self.get(name) {
            None => return Ok(None),
            Some(Value::Array(items)) => items.iter().map(plain).collect(),
            Some(Value::String(text)) => match serde_json::from_str::<Vec<Value>>(text) {
                Ok(items) => items.iter().map(plain).collect(),
                Err(_) => text.split(',').map(|item| item.trim().to_owned()).collect(),
            },
            Some(single) => vec![plain(single)],
        };
        Ok(Some(items))
    }

    /// The entries of a JSON object, or of text with one in it or with commas between entries, which
    /// `split` parts into key and value. `none` has no entries.
    pub fn map(
        &self,
        name: &str,
        wanted: impl Display,
        split: fn(&str) -> Option<(&str, &str)>,
    ) -> Result<Option<Vec<(String, Value)>>> {
        let entry = |item| split(item).map(|(key, value)| (key.into(), value.into()));
        let entries = match self.get(name) {
            None => return Ok(None),
            Some(Value::String(text)) if text == "none" => Some(Vec::new()),
            Some(Value::Object(map)) => Some(map.clone().into_iter().collect()),
            Some(Value::String(text)) if text.starts_with('{') => {
                serde_json::from_str::<Map<_, _>>(text).ok().map(Vec::from_iter)
            }
            Some(Value::String(text)) => text.split(',').map(entry).collect(),
            Some(_) => None,
        };
        entries.map(Some).ok_or_else(|| Error::option(name, format!("must be {wanted}")))
    }

    /// Reads a value with `parse`; if that fails, says that it must be `wanted`.
    pub fn one<T>(
        &self,
        name: &str,
        wanted: impl Display,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        self.text(name)?
            .map(|text| parse(text.trim()).ok_or_else(|| refusal(name, &wanted, &text)))
            .transpose()
    }

    /// [`one`](Self::one) for a list, which may not be empty.
    pub fn many<T>(
        &self,
        name: &str,
        wanted: impl Display,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<Vec<T>>> {
        let Some(items) = self.items(name)? else { return Ok(None) };
        if items.is_empty() {
            return Err(Error::option(name, "is an empty list"));
        }
        items
            .iter()
            .map(|item| parse(item).ok_or_else(|| refusal(name, &wanted, item)))
            .collect::<Result<_>>()
            .map(Some)
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        self.one(name, "true or false", |text| match text.to_ascii_lowercase().as_str() {
            "true" | "1" | "yes" => Some(true),
            "false" | "0" | "no" => Some(false),
            _ => None,
        })
    }

    pub fn whole(&self, name: &str, least: u64, most: u64) -> Result<Option<u64>> {
        self.one(name, format_args!("a whole number from {least} to {most}"), |text| {
            whole(text).filter(|value| (least..=most).contains(value))
        })
    }

    /// One of `names`, read as the variant of `T` that serde gives that name.
    pub fn choice<T: serde::de::DeserializeOwned>(
        &self,
        name: &str,
        names: &[&str],
    ) -> Result<Option<T>> {
        self.one(name, one_of(names), variant)
    }
}

/// It is only spelt out if it is shown.
pub fn one_of(names: &[&str]) -> impl Display {
    std::fmt::from_fn(move |out| write!(out, "one of {}", listed(names)))
}

pub fn variant<T: serde::de::DeserializeOwned>(text: &str) -> Option<T> {
    serde_json::from_value(text.to_ascii_lowercase().replace('-', "_").into()).ok()
}

pub fn whole(text: &str) -> Option<u64> {
    text.strip_suffix(".0").unwrap_or(text).parse().ok()
}

pub fn finite(text: &str) -> Option<f64> {
    text.parse().ok().filter(|value: &f64| value.is_finite())
}

pub fn positive(text: &str) -> Option<f64> {
    finite(text).filter(|&value| value > 0.0)
}

pub fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let name: String = name.chars().take(64).flat_map(char::to_lowercase).collect();
    let likeness = |known: &&str| {
        let known: String = known.chars().take(64).flat_map(char::to_lowercase).collect();
        (1e6 * (strsim::normalized_damerau_levenshtein(&name, &known)
            + strsim::jaro_winkler(&name, &known))) as u64
    };
    known.max_by_key(likeness)
}

fn refusal(name: &str, wanted: &impl Display, given: &str) -> Error {
    Error::option(name, format!("must be {wanted}, not {}", quoted(given)))
}

/// A value as it would stand in a query.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
