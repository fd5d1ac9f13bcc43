//! What callers depend on, so that a new version cannot break them unasked.

use serde::{Deserialize, Serialize};

use super::{Label, MachineType, Model, Role, Schema};
use crate::error::{listed, quoted};
use crate::input::loose_name;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    /// The used columns in order, if they have names.
    names: Option<Vec<String>>,
    /// The places, among the inputs, of the categories.
    categories: Vec<usize>,
    inputs: usize,
    sparse: bool,
    answer: String,
    probabilities: bool,
}

impl Signature {
    pub fn new(
        schema: &Schema,
        machine_type: MachineType,
        classes: &[Label],
        probabilities: bool,
    ) -> Self {
        let answer = match classes.first() {
            _ if machine_type == MachineType::OneClass => "inliers and outliers",
            None => "regression values",
            Some(Label::Bool(_)) => "boolean classes",
            Some(Label::Number(_)) => "numbered classes",
            Some(Label::Text(_)) => "named classes",
        };
        Self {
            names: schema
                .named
                .then(|| schema.used().map(|field| loose_name(&field.name)).collect()),
            categories: schema
                .used()
                .enumerate()
                .filter(|(_, field)| matches!(field.role, Role::Category { .. }))
                .map(|(at, _)| at)
                .collect(),
            inputs: schema.inputs(),
            sparse: schema.sparse,
            answer: answer.into(),
            probabilities,
        }
    }

    /// How replacing `live` with this would break its callers, if it would.
    pub fn breaks(&self, live: &Self) -> Option<String> {
        let columns = |names: &Option<Vec<String>>| match names {
            Some(names) => format!("the columns {}", listed(names.iter().map(|name| quoted(name)))),
            None => "columns without names".into(),
        };
        if self.answer != live.answer {
            Some(format!("answers with {}, and the live one with {}", self.answer, live.answer))
        } else if live.names.is_some() && self.names != live.names {
            Some(format!(
                "takes {}, and the live one {}",
                columns(&self.names),
                columns(&live.names)
            ))
        } else if self.inputs != live.inputs && !(self.sparse && live.sparse) {
            Some(format!("takes {} values a row, and the live one {}", self.inputs, live.inputs))
        } else if let Some(at) =
            live.categories.iter().find(|at| self.categories.binary_search(at).is_err())
        {
            Some(format!("takes a number as value {}, and the live one a category", at + 1))
        } else if live.probabilities && !self.probabilities {
            Some("has no probabilities, and the live one has".into())
        } else {
            None
        }
    }
}

impl Model {
    pub fn signature(&self) -> Signature {
        let classes = self.report.classes.as_deref().unwrap_or_default();
        Signature::new(
            &self.pipeline.schema,
            self.report.params.machine_type,
            classes,
            self.predictor.svm().has_probabilities(),
        )
    }
}
