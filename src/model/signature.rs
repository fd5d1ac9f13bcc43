//! What callers depend on, so that a new version cannot break them unasked.

use serde::{Deserialize, Serialize};

use super::{ColumnKind, Label, MachineType, Model, Report};
use crate::error::{listed, quoted};
use crate::input::{loose_name, options::whole};

/// It is stored as JSON beside each version.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    /// The used columns in order, if they have names.
    pub names: Option<Vec<String>>,
    /// The length of a row.
    pub inputs: usize,
    pub sparse: bool,
    pub probabilities: bool,
    /// Versions of format 1 were stored without it, and their reports [give it](Self::complete).
    #[serde(default)]
    pub meaning: Option<Meaning>,
}

/// What the values that go in and come out stand for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Meaning {
    /// Of each used column. A matrix has none, since all its values are numbers.
    pub cells: Vec<CellType>,
    pub answers: Answers,
    /// The target's column, if it had a name.
    pub target: Option<String>,
}

/// What a caller sends for a column.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CellType {
    Number,
    /// A category or text, which is only a matter of how many different values training saw.
    String,
    Date,
    Vector(usize),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answers {
    Classes(Vec<Label>),
    Values,
    Outliers,
}

impl CellType {
    pub fn new(kind: ColumnKind, len: usize) -> Self {
        match kind {
            ColumnKind::Number => Self::Number,
            ColumnKind::Date => Self::Date,
            ColumnKind::Vector => Self::Vector(len),
            _ => Self::String,
        }
    }

    fn describe(self) -> String {
        match self {
            Self::Number => "a number".into(),
            Self::String => "a category or text".into(),
            Self::Date => "a date".into(),
            Self::Vector(len) => format!("a vector of {len}"),
        }
    }
}

impl Answers {
    pub fn new(machine_type: MachineType, classes: Option<&[Label]>) -> Self {
        match classes {
            Some(classes) => Self::Classes(classes.to_vec()),
            None if machine_type.regresses() => Self::Values,
            None => Self::Outliers,
        }
    }

    fn describe(&self) -> String {
        match self {
            Self::Classes(classes) => {
                format!("the classes {}", listed(classes.iter().map(Label::shown)))
            }
            Self::Values => "regression values".into(),
            Self::Outliers => "inliers and outliers".into(),
        }
    }
}

impl Meaning {
    fn of(report: &Report, target: Option<&str>) -> Self {
        let used = report.columns.iter().flatten().filter(|column| column.used);
        Self {
            cells: used
                .map(|column| CellType::new(column.kind, column.length.unwrap_or(1)))
                .collect(),
            answers: Answers::new(report.params.machine_type, report.classes.as_deref()),
            target: target.map(loose_name),
        }
    }

    fn differences(&self, live: &Self, names: Option<&[String]>) -> impl Iterator<Item = String> {
        let answers = (self.answers != live.answers).then(|| {
            let others = match (&self.answers, &live.answers) {
                (Answers::Classes(own), Answers::Classes(theirs)) => {
                    let changed = own
                        .iter()
                        .chain(theirs)
                        .filter(|class| own.contains(class) != theirs.contains(class));
                    format!(" (they differ in {})", listed(changed.map(Label::shown)))
                }
                _ => String::new(),
            };
            format!(
                "answers with {}, and the live one with {}{others}",
                self.answers.describe(),
                live.answers.describe()
            )
        });
        let target =
            self.target.as_ref().zip(live.target.as_ref()).filter(|(own, theirs)| own != theirs);
        let target = target.map(|(own, theirs)| {
            format!("predicts {}, and the live one {}", quoted(own), quoted(theirs))
        });
        let cell =
            |meaning: &Self, at: usize| meaning.cells.get(at).copied().unwrap_or(CellType::Number);
        let changed = (0..self.cells.len().max(live.cells.len()))
            .find(|&at| cell(self, at) != cell(live, at));
        let cells = changed.map(|at| {
            let name = names
                .and_then(|names| names.get(at))
                .map_or_else(|| format!("value {}", at + 1), |name| quoted(name));
            format!(
                "takes {} as {name}, and the live one {}",
                cell(self, at).describe(),
                cell(live, at).describe()
            )
        });
        [answers, target, cells].into_iter().flatten()
    }
}

impl Signature {
    /// Fills in what a version of format 1 lacks.
    pub fn complete(&mut self, report: &Report) {
        let asked = report.params.others.get("target").and_then(|target| target.as_str());
        let is_name =
            |target: &&str| whole(target).is_none() && !["first", "last"].contains(target);
        self.meaning.get_or_insert_with(|| Meaning::of(report, asked.filter(is_name)));
    }

    /// How replacing `live` with this would break its callers. Each way reads on from "it".
    pub fn breaks(&self, live: &Self) -> Vec<String> {
        let columns = |names: &Option<Vec<String>>| match names {
            Some(names) => format!("the columns {}", listed(names.iter().map(|name| quoted(name)))),
            None => "columns without names".into(),
        };
        if live.names.is_some() && self.names != live.names {
            let own = format!(
                "takes {}, and the live one {}",
                columns(&self.names),
                columns(&live.names)
            );
            return vec![own];
        }
        if self.inputs != live.inputs && !(self.sparse && live.sparse) {
            return vec![format!(
                "takes {} values a row, and the live one {}",
                self.inputs, live.inputs
            )];
        }
        let meanings = self.meaning.iter().zip(&live.meaning);
        let probabilities = live.probabilities && !self.probabilities;
        (meanings.flat_map(|(own, live)| own.differences(live, self.names.as_deref())))
            .chain(probabilities.then(|| "has no probabilities, and the live one has".into()))
            .collect()
    }
}

impl Model {
    pub fn signature(&self) -> Signature {
        let schema = &self.pipeline.schema;
        let target = schema.target.as_ref().filter(|_| schema.is_named());
        Signature {
            names: schema
                .is_named()
                .then(|| schema.used().map(|column| loose_name(column.name)).collect()),
            inputs: schema.row_len(),
            sparse: schema.sparse,
            probabilities: self.predictor.svm().has_probabilities(),
            meaning: Some(Meaning::of(&self.report, target.map(|target| target.name.as_str()))),
        }
    }
}
