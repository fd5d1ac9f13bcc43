//! What is to be predicted: classes or values, read from the target column.

use super::kinds::{Census, has_twin_spellings};
use crate::error::{Error, Result, listed, quoted};
use crate::input::{
    Bounds, Cell, Cells, Column, Decimal, NumberSpelling, NumberSurvey, Source, Table, loose_name,
    truth,
};
use crate::model::{Label, MachineType, Warning, WarningCode};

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

/// A target column, surveyed. Its numbers wait for the other columns, which may settle their spelling.
pub struct TargetReader {
    asked: Option<MachineType>,
    /// For each row; empty without a target.
    is_missing: Vec<bool>,
    /// `None` for one-class, and an error if it has words.
    survey: Option<Result<NumberSurvey>>,
}

impl TargetReader {
    pub fn new(
        table: &Table,
        column: Option<&Column>,
        asked: Option<MachineType>,
        needs_target: bool,
    ) -> Result<Self> {
        let is_one_class = asked == Some(MachineType::OneClass);
        let Some(source) = column.filter(|_| !is_one_class).map(|column| table.source(column))
        else {
            let none = Self { asked, is_missing: Vec::new(), survey: None };
            return if is_one_class || !needs_target { Ok(none) } else { Err(no_target(table)) };
        };
        let (survey, missing) = (NumberSurvey::of(source), &table.spelling.missing);
        // Strings that the sender chose may be any labels, `NA` included.
        let has_markers =
            !table.typed || survey.as_ref().is_ok_and(|survey| survey.present().next().is_some());
        let is_missing = |cell| {
            if has_markers { missing.is_missing(cell) } else { missing.is_surely_missing(cell) }
        };
        Ok(Self {
            asked,
            is_missing: source.cells.iter().map(is_missing).collect(),
            survey: Some(survey),
        })
    }

    pub fn is_missing(&self, row: usize) -> bool {
        self.is_missing.get(row) == Some(&true)
    }

    pub fn survey(&self) -> Option<&NumberSurvey> {
        self.survey.as_ref()?.as_ref().ok()
    }

    /// Reads the targets, and with them settles the type of machine if it was not given.
    pub fn read(
        self,
        table: &Table,
        column: Option<&Column>,
        decimal: Option<Decimal>,
        bounds: Bounds<'_>,
        warnings: &mut Vec<Warning>,
    ) -> Result<(Targets, MachineType, NumberSpelling)> {
        let (Some(survey), Some(column), asked) = (self.survey, column, self.asked) else {
            return Ok((Targets::None, MachineType::OneClass, NumberSpelling::default()));
        };
        let source = table.source(column);
        let regresses = match (asked, &survey) {
            (Some(asked), _) => asked.regresses(),
            (None, Ok(survey)) => !survey.is_whole() && !are_labels(source),
            (None, Err(_)) => has_strays(source)?,
        };
        if regresses {
            let (spelling, values) = survey?.settle(source, decimal)?;
            return Ok((
                Targets::Values(values),
                asked.unwrap_or(MachineType::EpsilonSvr),
                spelling,
            ));
        }
        let looks_numeric = survey.is_ok();
        let numbers = match survey {
            Ok(survey) if !keeps_spelling(source, &survey) => {
                Some(Cells::Numbers(survey.settle(source, decimal)?.1))
            }
            Err(error) if matches!(source.cells, Cells::Numbers(_)) => return Err(error),
            _ => None,
        };
        let (classes, labels) = classes_of(
            Source { cells: numbers.as_ref().unwrap_or(source.cells), ..source },
            &self.is_missing,
        )?;
        if asked.is_none() && looks_numeric && classes.len() > MOST_ASSUMED_CLASSES {
            let message = format!(
                "the target has {} distinct whole numbers, which may be classes or amounts; give `type=c_svc` to classify or `type=epsilon_svr` to regress",
                classes.len()
            );
            return Err(Error::unusable("ambiguous_type", message).field("type"));
        }
        bounds.check_classes(classes.len())?;
        if asked.is_none() && looks_numeric && classes.len() > 2 {
            let message = format!(
                "the target's {} numbers were taken as classes; if they are amounts, give `type=epsilon_svr`",
                classes.len()
            );
            warnings.push(Warning::new(WarningCode::AssumedType, message));
        }
        warnings.extend(near_duplicates(&classes));
        Ok((
            Targets::Classes { classes, labels },
            asked.unwrap_or(MachineType::CSvc),
            NumberSpelling::default(),
        ))
    }
}

fn has_strings(source: Source<'_>) -> bool {
    source.table.typed
        && source.cells.iter().any(|cell| {
            matches!(cell, Cell::Text(_)) && !source.spelling().missing.is_missing(cell)
        })
}

/// Whether fractions are labels like versions: a few that recur, as strings or in twin spellings.
fn are_labels(source: Source<'_>) -> bool {
    let recur =
        source.cells.distinct_up_to(MOST_ASSUMED_CLASSES.min(source.cells.len() / 2)).is_some();
    recur && (has_strings(source) || has_twin_spellings(source.cells))
}

/// Whether the words among a target's numbers are mistakes. Strings that the sender chose are not,
/// unless they are many.
fn has_strays(source: Source<'_>) -> Result<bool> {
    let _held = source.reserve(source.cells.len() * Cells::DISTINCT_BYTES)?;
    let distinct = source.cells.distinct();
    let are_few = distinct.first_rows.len() <= MOST_ASSUMED_CLASSES;
    Ok(!(source.table.typed && are_few) && Census::of(source, &distinct).is_numbers_with_strays())
}

/// Whether labels that are all numbers say more as they were written.
fn keeps_spelling(source: Source<'_>, survey: &NumberSurvey) -> bool {
    let collide = || {
        let spellings = source.cells.distinct();
        let mut spelt: Vec<(u64, String)> = (spellings.first_rows.iter().map(|&row| row as usize))
            .map(|row| (survey.values[row], source.cells.get(row).text()))
            .filter(|(value, text)| {
                value.fract().abs() > 0.0 || !text.contains('.') && text.contains(['e', 'E'])
            })
            .map(|(value, text)| (value.to_bits(), text.to_lowercase()))
            .collect();
        spelt.sort_unstable();
        spelt.windows(2).any(|pair| pair[0].0 == pair[1].0 && pair[0].1 != pair[1].1)
    };
    survey.has_padded || survey.has_too_long || has_strings(source) || collide()
}

impl Targets {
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

/// A function from a label that `option` names to its class.
pub fn class_finder(option: &str, classes: &[Label]) -> impl Fn(&str) -> Result<u32> {
    let book = Label::book(classes);
    move |label| {
        book.find(Cell::Text(label)).ok_or_else(|| {
            let known = listed(classes.iter().map(|class| quoted(&class.to_string())));
            Error::option(
                option,
                format!("names the unknown class {}; the classes are {known}", quoted(label)),
            )
        })
    }
}

/// The labels that a one-class model is judged by, as outliers and inliers. The outliers are those
/// of the class `positive`, or else of −1, or else of the rarer class.
pub fn read_verdicts(table: &Table, column: &Column, positive: Option<&str>) -> Result<Targets> {
    let source = table.source(column);
    let is_missing = TargetReader::new(table, Some(column), None, true)?.is_missing;
    let numbers = NumberSurvey::of(source).ok().map(|survey| Cells::Numbers(survey.values));
    let (classes, labels) = classes_of(
        Source { cells: numbers.as_ref().unwrap_or(source.cells), ..source },
        &is_missing,
    )?;
    if classes.len() != 2 {
        let message = format!(
            "a one-class model is judged by two labels, for outliers and inliers, and {} has {}",
            quoted(&column.name),
            classes.len()
        );
        return Err(Error::unusable("unknown_labels", message).column(&column.name));
    }
    let rows = |class: u32| labels.iter().filter(|&&label| label == Some(class)).count();
    let outlier = match positive {
        Some(label) => class_finder("positive", &classes)(label)?,
        None => u32::from(classes != Label::OUTLIER_AND_INLIER && rows(1) < rows(0)),
    };
    let labels =
        labels.iter().map(|label| label.map(|class| u32::from(class != outlier))).collect();
    Ok(Targets::Classes { classes: Label::OUTLIER_AND_INLIER.to_vec(), labels })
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

/// The sorted classes, and each row's.
fn classes_of(source: Source<'_>, is_missing: &[bool]) -> Result<(Vec<Label>, Vec<Option<u32>>)> {
    let _held = source.reserve(source.cells.len() * Cells::DISTINCT_BYTES)?;
    let (table, coded) = (source.table, source.cells.distinct());
    let cells = || {
        coded
            .first_rows
            .iter()
            .map(|&row| row as usize)
            .map(|row| (!is_missing[row]).then(|| source.cells.get(row)))
    };
    let are_booleans = !table.typed && cells().flatten().all(|cell| truth(cell).is_some());
    // Here numerals have been found to need their spelling, unless they are mixed with other types.
    let are_codes = !table.typed || cells().flatten().all(|cell| matches!(cell, Cell::Numeral(_)));
    let label = |cell: Cell<'_>| match cell {
        Cell::Blank | Cell::Nested(_) | Cell::Vector(_) => None,
        Cell::Number(number) => Some(Label::Number(number + 0.0)),
        _ if are_booleans => truth(cell).map(Label::Bool),
        _ if are_codes => Some(Label::Text(cell.to_string())),
        Cell::Bool(value) => Some(Label::Bool(value)),
        Cell::Numeral(text) => text.parse().ok().map(Label::Number),
        Cell::Text(text) => Some(Label::Text(text.into())),
    };
    let entries: Vec<Option<Label>> = cells().map(|cell| cell.and_then(label)).collect();
    let is_no_label =
        |&row: &usize| !is_missing[row] && entries[coded.codes[row] as usize].is_none();
    if let Some(row) = coded.first_rows.iter().map(|&row| row as usize).find(is_no_label) {
        return Err(source.refuse(row, "mixed_labels", "is not a number, a string or a boolean"));
    }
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
        return Err(Error::unusable("mixed_labels", message).at(place).field(source.name));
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
    Some(Warning::new(WarningCode::SimilarLabels, message))
}
