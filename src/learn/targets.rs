//! What is to be predicted: classes or values, read from the target column.

use super::census::Census;
use crate::error::{Error, Result, listed, quoted};
use crate::input::{Bounds, Cell, Column, Table, Values, loose_name};
use crate::model::{Label, MachineType, Warning};

/// With more distinct whole numbers than this, they may as well be amounts as classes.
const MOST_ASSUMED_CLASSES: usize = 30;

/// One entry for each row of the table.
pub enum Targets {
    Classes {
        classes: Vec<Label>,
        labels: Vec<Option<u32>>,
    },
    /// NaN where a row has none.
    Values(Vec<f64>),
    None,
}

impl Targets {
    /// Reads the targets, and with them settles the type of machine if it was not given.
    pub fn read(
        table: &Table,
        column: Option<&Column>,
        asked: Option<MachineType>,
        bounds: Bounds<'_>,
        warnings: &mut Vec<Warning>,
    ) -> Result<(Self, MachineType)> {
        let column = match (column, asked) {
            (_, Some(MachineType::OneClass)) => return Ok((Self::None, MachineType::OneClass)),
            (Some(column), _) => column,
            (None, _) => return Err(no_target(table)),
        };
        let numbers = table.numbers(&column.name, &column.values);
        if let Some(regression) = asked.filter(|asked| asked.regresses()) {
            return Ok((Self::Values(numbers?.into_owned()), regression));
        }
        let has_text = |is: &dyn Fn(&str) -> bool| matches!(&column.values, Values::Coded(coded) if coded.dictionary.iter().any(|cell| matches!(cell, Cell::Text(text) if is(text.trim()))));
        let has_bool = matches!(&column.values, Values::Coded(coded) if coded.dictionary.iter().any(|cell| matches!(cell, Cell::Bool(_))));
        // Strings that the sender chose may be any labels, unless most are fractions.
        let has_strays = |census: Census| {
            census.is_numbers_with_strays() && (!table.typed || census.has_fractions)
        };
        let numbers = match numbers {
            Err(error) if matches!(column.values, Values::Numbers(_)) => return Err(error),
            Err(error) if has_strays(Census::of(table, &column.values.coded(), None)) => {
                return Err(error);
            }
            numbers => numbers.ok().filter(|_| !has_bool),
        };
        if asked.is_none()
            && let Some(numbers) = &numbers
            && numbers.iter().any(|number| number.fract().abs() > 0.0)
        {
            return Ok((Self::Values(numbers.to_vec()), MachineType::EpsilonSvr));
        }
        // Strings stay strings, and so do codes like 007.
        let stays_text =
            has_text(&|text| table.typed || table.spelling.lossless_number(text).is_none());
        let as_numbers = numbers
            .as_ref()
            .filter(|_| !stays_text)
            .map(|numbers| Values::Numbers(numbers.to_vec()));
        let (classes, labels) =
            classes_of(table, column, as_numbers.as_ref().unwrap_or(&column.values))?;
        if asked.is_none() && numbers.is_some() && classes.len() > MOST_ASSUMED_CLASSES {
            let message = format!(
                "the target has {} distinct whole numbers, which may be classes or amounts; give `type=c_svc` to classify or `type=epsilon_svr` to regress",
                classes.len()
            );
            return Err(Error::unusable("ambiguous_type", message).field("type"));
        }
        bounds.check_classes(classes.len())?;
        if asked.is_none() && as_numbers.is_some() && classes.len() > 2 {
            let message = format!(
                "the target's {} whole numbers were taken as classes; if they are amounts, give `type=epsilon_svr`",
                classes.len()
            );
            warnings.push(Warning::new("assumed_type", message));
        }
        warnings.extend(near_duplicates(&classes));
        Ok((Self::Classes { classes, labels }, asked.unwrap_or(MachineType::CSvc)))
    }

    pub fn classes(&self) -> Option<&[Label]> {
        match self {
            Self::Classes { classes, .. } => Some(classes),
            _ => None,
        }
    }

    /// A row's class; 0 if there are no classes.
    pub fn class(&self, row: u32) -> u32 {
        match self {
            Self::Classes { labels, .. } => labels[row as usize].unwrap_or(0),
            _ => 0,
        }
    }

    /// A row's value or class, if it has one.
    pub fn as_number(&self, row: u32) -> Option<f64> {
        match self {
            Self::Classes { labels, .. } => labels[row as usize].map(f64::from),
            Self::Values(values) => Some(values[row as usize]).filter(|value| !value.is_nan()),
            Self::None => None,
        }
    }

    pub fn has(&self, row: u32) -> bool {
        matches!(self, Self::None) || self.as_number(row).is_some()
    }

    /// Forgets the classes that none of `rows` has, and returns them.
    pub fn keep_classes_of(&mut self, rows: &[u32]) -> Vec<Label> {
        let Self::Classes { classes, labels } = self else { return Vec::new() };
        let mut places = vec![None; classes.len()];
        rows.iter()
            .filter_map(|&row| labels[row as usize])
            .for_each(|class| places[class as usize] = Some(0));
        let (mut kept, mut dropped) = (Vec::new(), Vec::new());
        for (class, place) in classes.drain(..).zip(&mut places) {
            *place = place.map(|_| kept.len() as u32);
            if place.is_some() { &mut kept } else { &mut dropped }.push(class);
        }
        labels.iter_mut().for_each(|label| *label = label.and_then(|class| places[class as usize]));
        *classes = kept;
        dropped
    }
}

fn no_target(table: &Table) -> Error {
    let advice = if table.is_named() {
        format!(
            "name its column in `target`; from the last, they are {}",
            listed(table.columns().iter().rev().map(|column| quoted(&column.name)))
        )
    } else {
        "send `y`, or give its column as `target=first`, `target=last` or a number".into()
    };
    Error::unusable(
        "missing_target",
        format!(
            "the data has no target; {advice}. To find outliers without one, give `type=one_class`"
        ),
    )
    .field("target")
}

fn classes_of(
    table: &Table,
    column: &Column,
    values: &Values,
) -> Result<(Vec<Label>, Vec<Option<u32>>)> {
    let coded = values.coded();
    let truth = |text: &str| text.trim().to_ascii_lowercase().parse::<bool>().ok();
    let is_missing = |text: &str| {
        if table.typed { text.trim().is_empty() } else { table.spelling.is_missing(text) }
    };
    let all_booleans = !table.typed
        && coded.dictionary.iter().all(
            |cell| matches!(cell, Cell::Text(text) if is_missing(text) || truth(text).is_some()),
        );
    let label = |cell: &Cell| match cell {
        Cell::Text(text) if is_missing(text) => None,
        Cell::Text(text) if all_booleans => truth(text).map(Label::Bool),
        cell => Label::of_cell(cell),
    };
    let entries: Vec<Option<Label>> = coded.dictionary.iter().map(label).collect();
    let mut present = coded
        .codes
        .iter()
        .enumerate()
        .filter_map(|(row, &code)| Some((row, entries[code as usize].as_ref()?)));
    if let Some((_, first)) = present.next()
        && let Some((row, other)) = present
            .find(|(_, other)| std::mem::discriminant(*other) != std::mem::discriminant(first))
    {
        let (place, json) = (table.place(row), |label| serde_json::json!(label));
        let message = format!(
            "{place} has the label {} after {}; labels must be all numbers, all strings or all booleans",
            json(other),
            json(first)
        );
        return Err(Error::unusable("mixed_labels", message).at(place).field(&column.name));
    }
    let mut classes: Vec<Label> = entries.iter().flatten().cloned().collect();
    classes.sort_by(Label::order);
    classes.dedup();
    let place = |entry: &Option<Label>| {
        classes
            .binary_search_by(|class| {
                entry.as_ref().map_or(std::cmp::Ordering::Less, |entry| class.order(entry))
            })
            .ok()
    };
    let places: Vec<Option<u32>> =
        entries.iter().map(|entry| place(entry).map(|at| at as u32)).collect();
    let labels = coded.codes.iter().map(|&code| places[code as usize]).collect();
    Ok((classes, labels))
}

fn near_duplicates(classes: &[Label]) -> Option<Warning> {
    let mut loose: Vec<(String, &Label)> = classes
        .iter()
        .map(|class| (loose_name(class.to_string().trim_end_matches('.')), class))
        .collect();
    loose.sort_by(|a, b| a.0.cmp(&b.0));
    let pair = loose.windows(2).find(|pair| pair[0].0 == pair[1].0)?;
    let message = format!(
        "{} and {} are two classes; if they mean the same, spell them alike",
        quoted(&pair[0].1.to_string()),
        quoted(&pair[1].1.to_string())
    );
    Some(Warning::new("similar_labels", message))
}
