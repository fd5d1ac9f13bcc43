//! What an axis varies: one column, or one feature of a matrix or a vector. Each of its values is
//! a cell that could be sent.

use std::ops::Range;

use crate::error::Result;
use crate::input::DateSpelling;
use crate::model::encoding::{Date, Encoding, Entries};
use crate::model::{Model, Placed};

/// More bands than these could not be told apart, or read.
const MOST_CATEGORIES: usize = 40;
const MOST_WORDS: usize = 8;

pub struct Dimension<'a> {
    pub name: String,
    /// Those that it sets.
    pub features: Range<usize>,
    form: Form<'a>,
}

enum Form<'a> {
    /// The first feature is the value times this.
    Number(f64),
    Date(&'a Date),
    /// The value is a band's number.
    Bands(Vec<Band>),
}

struct Band {
    label: String,
    /// The feature that a row in this band has.
    marker: usize,
    entries: Entries,
}

impl<'a> Dimension<'a> {
    /// The one that `feature` belongs to. `relevance` ranks features, where only some can be shown.
    pub fn of(
        model: &'a Model,
        feature: usize,
        relevance: &[f64],
        memory: &svm::Budget,
    ) -> Result<Self> {
        let schema = &model.pipeline.schema;
        let lone = |factor: f64| Self {
            name: schema.feature_namer()(feature),
            features: feature..feature + 1,
            form: Form::Number(factor),
        };
        let Some(Placed { name, encoding, features }) =
            schema.used().find(|column| column.features.contains(&feature))
        else {
            return Ok(lone(1.0));
        };
        let most_relevant = |mut labels: Vec<(usize, String)>, most: usize| {
            labels.sort_by(|a, b| {
                relevance[features.start + b.0].total_cmp(&relevance[features.start + a.0])
            });
            labels.truncate(most);
            labels.sort();
            labels.into_iter()
        };
        let form = match encoding {
            Encoding::Number(_) => Form::Number(1.0),
            Encoding::Vector(vector) => return Ok(lone(vector.factor)),
            Encoding::Date(date) => Form::Date(date),
            Encoding::Category(category) => {
                let labels = category
                    .categories
                    .iter()
                    .map(|name| name.as_deref().unwrap_or("(missing)").to_owned());
                let band =
                    |(marker, label)| Band { label, marker, entries: vec![(marker as u32, 1.0)] };
                Form::Bands(
                    most_relevant(labels.enumerate().collect(), MOST_CATEGORIES)
                        .map(band)
                        .collect(),
                )
            }
            Encoding::Text(text) => {
                let words = text.words().map(|(at, word)| (at, word.to_owned())).collect();
                let band = |(marker, label): (usize, String)| {
                    Ok(Band { entries: text.features_of(&label, memory)?, label, marker })
                };
                Form::Bands(most_relevant(words, MOST_WORDS).map(band).collect::<Result<_>>()?)
            }
        };
        Ok(Self { name: name.into(), features, form })
    }

    pub fn band_labels(&self) -> Option<Vec<&str>> {
        let Form::Bands(bands) = &self.form else { return None };
        Some(bands.iter().map(|band| band.label.as_str()).collect())
    }

    pub fn date_spelling(&self) -> Option<&'a DateSpelling> {
        if let Form::Date(date) = self.form { Some(&date.spelling) } else { None }
    }

    /// Appends the features, not yet scaled, that `value` stands for.
    pub fn write(&self, value: f64, entries: &mut Entries) {
        let first = entries.len();
        match &self.form {
            Form::Number(factor) => entries.push((0, value * factor)),
            Form::Date(date) => date.write(value, entries),
            Form::Bands(bands) => {
                let band = bands.get(value.round() as usize).or(bands.last());
                entries.extend(band.into_iter().flat_map(|band| &band.entries));
            }
        }
        entries[first..].iter_mut().for_each(|(feature, _)| *feature += self.features.start as u32);
    }

    /// The value of a row with these unscaled features; `None` if it is in none of the bands.
    pub fn read(&self, unscaled: impl Fn(usize) -> f64) -> Option<f64> {
        let own = |feature: usize| unscaled(self.features.start + feature);
        match &self.form {
            Form::Number(factor) => Some(own(0) / factor),
            Form::Date(date) => Some(date.moment_of(own)),
            Form::Bands(bands) => {
                bands.iter().position(|band| own(band.marker) != 0.0).map(|at| at as f64)
            }
        }
    }
}
