//! The columns that a model was trained on, which decide how later rows are read.

use serde::{Deserialize, Serialize};

use super::report::ColumnReport;
use crate::input::{Expected, Format, Indexing, Spelling};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    /// The number of features, after one-hot encoding.
    pub width: usize,
    /// Every column but the target, in the training data's order. A plain matrix has none.
    pub fields: Vec<Field>,
    /// Whether the columns had names of their own.
    pub named: bool,
    /// Whether the rows came sparse, so that their width was only the largest index seen.
    pub sparse: bool,
    pub target: Option<TargetColumn>,
    pub indexing: Indexing,
    pub spelling: Spelling,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TargetColumn {
    pub name: String,
    pub position: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub role: Role,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Number {
        median: f64,
    },
    /// Sorted, with `None` for the missing category. Each is one feature.
    Category {
        categories: Vec<Option<String>>,
    },
    LeftOut {
        kind: String,
        reason: String,
    },
}

impl Field {
    pub fn is_used(&self) -> bool {
        !matches!(self.role, Role::LeftOut { .. })
    }

    pub fn bytes(&self) -> usize {
        let categories =
            if let Role::Category { categories } = &self.role { &categories[..] } else { &[] };
        256 + self.name.len()
            + categories.iter().flatten().map(|category| 32 + category.len()).sum::<usize>()
    }

    /// The features that it becomes.
    pub fn width(&self) -> usize {
        match &self.role {
            Role::Number { .. } => 1,
            Role::Category { categories } => categories.len(),
            Role::LeftOut { .. } => 0,
        }
    }
}

impl Schema {
    pub fn matrix(width: usize, sparse: bool, indexing: Indexing) -> Self {
        Self {
            width,
            fields: Vec::new(),
            named: false,
            sparse,
            target: None,
            indexing,
            spelling: Spelling::default(),
        }
    }

    pub fn used(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| field.is_used())
    }

    /// The length of a row sent as an array.
    pub fn inputs(&self) -> usize {
        if self.fields.is_empty() { self.width } else { self.used().count() }
    }

    /// The training data's columns, without its target.
    pub fn source_width(&self) -> usize {
        if self.fields.is_empty() { self.width } else { self.fields.len() }
    }

    /// An imported kernel matrix is only known to reach its last support vector.
    pub fn takes_wider_rows(&self) -> bool {
        self.sparse && self.indexing == Indexing::AfterSerial
    }

    pub fn has_categories(&self) -> bool {
        self.fields.iter().any(|field| matches!(field.role, Role::Category { .. }))
    }

    /// For each feature, whether it is a number and not part of a one-hot category.
    pub fn number_features(&self) -> Vec<bool> {
        if self.fields.is_empty() {
            return vec![true; self.width];
        }
        self.used()
            .flat_map(|field| {
                std::iter::repeat_n(matches!(field.role, Role::Number { .. }), field.width())
            })
            .collect()
    }

    pub fn feature_names(&self) -> Vec<String> {
        if self.fields.is_empty() {
            return (1..=self.width).map(|number| format!("x{number}")).collect();
        }
        let names = |field: &Field| match &field.role {
            Role::Category { categories } => categories
                .iter()
                .map(|category| {
                    format!("{}={}", field.name, category.as_deref().unwrap_or("(missing)"))
                })
                .collect(),
            _ => vec![field.name.clone()],
        };
        self.used().flat_map(names).collect()
    }

    /// What readers should expect. A headerless CSV may have all the columns of the training file,
    /// and so may any `labelled` rows.
    pub fn expected(&self, format: Format, labelled: bool) -> Expected {
        let is_csv = matches!(format, Format::Csv | Format::Tsv);
        let mut expected = Expected {
            widths: vec![self.inputs()],
            spelling: self.spelling.clone(),
            indexing: self.indexing,
            ..Expected::default()
        };
        if labelled || is_csv && !self.fields.is_empty() {
            expected.widths.extend([self.source_width(), self.source_width() + 1]);
        }
        if labelled {
            expected.widths.push(self.inputs() + 1);
        }
        if self.takes_wider_rows() {
            expected.widths.clear();
        }
        if is_csv && self.named {
            expected.names = self.fields.iter().map(|field| field.name.clone()).collect();
        }
        expected
    }

    pub fn column_reports(&self) -> Option<Vec<ColumnReport>> {
        let report = |field: &Field| {
            let plain = |kind: &str| ColumnReport {
                name: field.name.clone(),
                kind: kind.into(),
                used: field.is_used(),
                reason: None,
                median: None,
                categories: None,
            };
            match &field.role {
                Role::Number { median } => {
                    ColumnReport { median: Some(*median), ..plain("number") }
                }
                Role::Category { categories } => {
                    ColumnReport { categories: Some(categories.clone()), ..plain("category") }
                }
                Role::LeftOut { kind, reason } => {
                    ColumnReport { reason: Some(reason.clone()), ..plain(kind) }
                }
            }
        };
        (!self.fields.is_empty()).then(|| self.fields.iter().map(report).collect())
    }
}
