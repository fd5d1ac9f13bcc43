//! The columns that a model was trained on, which decide how later rows are read.

use serde::{Deserialize, Serialize};

use super::encoding::{Encoder, Encoding};
use super::{ColumnKind, ColumnReport};
use crate::input::{Expected, Format, Indexing, Markers, NumberSpelling};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub inputs: Inputs,
    /// Whether the rows came sparse, so that their width was only the largest index seen.
    pub sparse: bool,
    pub target: Option<TargetColumn>,
    pub indexing: Indexing,
    pub missing: Markers,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Inputs {
    /// Rows of plain numbers, used as they are.
    Matrix { width: usize },
    Table {
        /// Every column but the target, in the training data's order.
        columns: Vec<Input>,
        /// Whether they had names of their own.
        named: bool,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TargetColumn {
    pub name: String,
    pub position: usize,
    /// For regression.
    pub spelling: NumberSpelling,
}

/// A column of the training data. `Used` is its [`Encoding`] in a model, and its values in a plan.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Input<Used = Encoding> {
    pub name: String,
    pub usage: Usage<Used>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Usage<Used = Encoding> {
    Used(Used),
    LeftOut(LeftOut),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LeftOut {
    pub kind: ColumnKind,
    pub reason: String,
}

/// A used column, and where its features are.
#[derive(Clone)]
pub struct Placed<'a> {
    pub name: &'a str,
    pub encoding: &'a Encoding,
    pub features: std::ops::Range<usize>,
}

/// The used columns by their number from 0. Each feature of a matrix is a column.
pub struct ColumnMap<'a> {
    used: Vec<Placed<'a>>,
    pub count: usize,
}

impl ColumnMap<'_> {
    pub fn of_feature(&self, feature: usize) -> usize {
        if self.used.is_empty() {
            feature
        } else {
            self.used.partition_point(|column| column.features.end <= feature)
        }
    }

    pub fn features(&self, column: usize) -> std::ops::Range<usize> {
        self.used.get(column).map_or(column..column + 1, |column| column.features.clone())
    }

    /// A matrix has none.
    pub fn encoding(&self, column: usize) -> Option<&Encoding> {
        self.used.get(column).map(|column| column.encoding)
    }

    pub fn name(&self, column: usize) -> String {
        self.used
            .get(column)
            .map_or_else(|| format!("x{}", column + 1), |column| column.name.into())
    }
}

impl<Used> Input<Used> {
    pub fn used(&self) -> Option<&Used> {
        match &self.usage {
            Usage::Used(used) => Some(used),
            Usage::LeftOut(_) => None,
        }
    }
}

impl Input {
    fn report(&self) -> ColumnReport {
        match &self.usage {
            Usage::Used(encoding) => {
                let mut report = ColumnReport::new(&self.name, encoding.encoder().kind(), None);
                encoding.encoder().describe(&mut report);
                report
            }
            Usage::LeftOut(LeftOut { kind, reason }) => {
                ColumnReport::new(&self.name, *kind, Some(reason))
            }
        }
    }
}

impl Schema {
    pub fn matrix(width: usize, sparse: bool, indexing: Indexing) -> Self {
        Self {
            inputs: Inputs::Matrix { width },
            sparse,
            target: None,
            indexing,
            missing: Markers::default(),
        }
    }

    /// None for a matrix.
    pub fn columns(&self) -> &[Input] {
        match &self.inputs {
            Inputs::Matrix { .. } => &[],
            Inputs::Table { columns, .. } => columns,
        }
    }

    pub fn is_table(&self) -> bool {
        matches!(self.inputs, Inputs::Table { .. })
    }

    pub fn is_named(&self) -> bool {
        matches!(self.inputs, Inputs::Table { named: true, .. })
    }

    pub fn used(&self) -> impl Iterator<Item = Placed<'_>> + Clone {
        let used = self.columns().iter().filter_map(|column| Some((&column.name, column.used()?)));
        used.scan(0, |next, (name, encoding)| {
            let first = std::mem::replace(next, *next + encoding.encoder().width());
            Some(Placed { name, encoding, features: first..*next })
        })
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        match self.inputs {
            Inputs::Matrix { width } => width,
            Inputs::Table { .. } => self.used().last().map_or(0, |last| last.features.end),
        }
    }

    /// The length of a row sent as an array.
    pub fn row_len(&self) -> usize {
        match &self.inputs {
            Inputs::Matrix { width } => *width,
            Inputs::Table { columns, .. } => columns.iter().filter_map(Input::used).count(),
        }
    }

    /// The training data's columns, without its target.
    pub fn source_width(&self) -> usize {
        match &self.inputs {
            Inputs::Matrix { width } => *width,
            Inputs::Table { columns, .. } => columns.len(),
        }
    }

    /// An imported kernel matrix is only known to reach its last support vector.
    pub fn takes_wider_rows(&self) -> bool {
        self.sparse && self.indexing == Indexing::AfterSerial
    }

    pub fn has_only_numbers(&self) -> bool {
        self.used().all(|column| matches!(column.encoding, Encoding::Number(_)))
    }

    /// The length of the vector that is the only used column, if one is. A row may be just that.
    pub fn lone_vector(&self) -> Option<usize> {
        let mut used = self.used();
        let first = used.next().filter(|first| matches!(first.encoding, Encoding::Vector(_)))?;
        used.next().is_none().then_some(first.features.len())
    }

    /// The features that are a number in the caller's units. The others have their scale already.
    pub fn number_features(&self) -> Vec<usize> {
        match self.inputs {
            Inputs::Matrix { width } => (0..width).collect(),
            Inputs::Table { .. } => {
                let numbers =
                    self.used().filter(|column| matches!(column.encoding, Encoding::Number(_)));
                numbers.map(|column| column.features.start).collect()
            }
        }
    }

    pub fn column_map(&self) -> ColumnMap<'_> {
        ColumnMap { used: self.used().collect(), count: self.row_len() }
    }

    /// A function from a feature to its name.
    pub fn feature_namer(&self) -> impl Fn(usize) -> String + Sync {
        let columns = self.column_map();
        move |feature| match columns.used.get(columns.of_feature(feature)) {
            Some(column) => {
                column.encoding.encoder().feature_name(column.name, feature - column.features.start)
            }
            None => columns.name(feature),
        }
    }

    /// What readers should expect. A headerless CSV may have all the columns of the training file,
    /// and so may any `labelled` rows.
    pub fn expected(&self, format: Format, labelled: bool) -> Expected<'_> {
        let mut widths = vec![self.row_len()];
        widths.extend(self.lone_vector());
        if labelled || format.is_grid() && self.is_table() {
            widths.extend([self.source_width(), self.source_width() + 1]);
        }
        widths.extend(labelled.then(|| self.row_len() + 1));
        let names =
            self.columns().iter().filter(|_| self.is_named()).map(|column| column.name.as_str());
        let vectors = self.used().filter(|column| matches!(column.encoding, Encoding::Vector(_)));
        Expected {
            is_training: false,
            names: names.collect(),
            vectors: vectors.map(|column| column.name).collect(),
            widths: if self.takes_wider_rows() { Vec::new() } else { widths },
            needs_cells: !self.has_only_numbers() && self.lone_vector().is_none(),
            missing: self.missing.clone(),
            indexing: self.indexing,
        }
    }

    pub fn column_reports(&self) -> Option<Vec<ColumnReport>> {
        self.is_table().then(|| self.columns().iter().map(Input::report).collect())
    }

    /// The memory that it and the reports of its columns hold.
    pub fn bytes(&self) -> usize {
        let own = |column: &Input| column.used().map(Encoding::encoder).map_or(0, Encoder::bytes);
        self.columns().iter().map(|column| 512 + 2 * column.name.len() + own(column)).sum()
    }
}
