//! A model's answers as output tensors.

use serde::{Serialize, Serializer};
use utoipa::ToSchema;

use crate::http::answer::Field;
use crate::model::Label;

/// MLServer's names for the predictions, the decision values and the probabilities.
pub const OUTPUT_NAMES: [&str; 3] = ["predict", "decision_function", "predict_proba"];

pub fn datatype(labels: &[Label]) -> &'static str {
    match labels.first() {
        Some(Label::Bool(_)) => "BOOL",
        Some(Label::Text(_)) => "BYTES",
        Some(Label::Number(_)) if labels.iter().all(|label| label.whole().is_some()) => "INT64",
        _ => "FP64",
    }
}

#[derive(Serialize, ToSchema)]
pub struct OutputTensor<'a> {
    name: &'static str,
    datatype: &'static str,
    #[schema(value_type = Vec<usize>)]
    shape: [usize; 2],
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "flat")]
    #[schema(value_type = Option<Vec<Label>>)]
    data: Option<Field<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(inline)]
    parameters: Option<BinarySize>,
}

#[derive(Serialize, ToSchema)]
struct BinarySize {
    binary_data_size: usize,
}

fn flat<S: Serializer>(field: &Option<Field<'_>>, out: S) -> Result<S::Ok, S::Error> {
    match field {
        Some(Field::Numbers { values, .. }) => values.serialize(out),
        labels => labels.serialize(out),
    }
}

impl<'a> OutputTensor<'a> {
    /// With `binary`, the values are appended there and not given in JSON.
    pub fn new(name: &'static str, field: Field<'a>, binary: Option<&mut Vec<u8>>) -> Self {
        let datatype =
            if let Field::Labels { labels, .. } = field { datatype(labels) } else { "FP64" };
        let parameters = binary.map(|bytes| {
            let before = bytes.len();
            match field {
                Field::Numbers { values, .. } => {
                    bytes.extend(values.iter().flat_map(|value| value.to_le_bytes()))
                }
                Field::Labels { labels, classes } => {
                    let packed: Vec<Vec<u8>> =
                        labels.iter().map(|label| pack(label, datatype)).collect();
                    classes
                        .iter()
                        .for_each(|&class| bytes.extend_from_slice(&packed[class as usize]));
                }
            }
            BinarySize { binary_data_size: bytes.len() - before }
        });
        Self {
            name,
            datatype,
            shape: field.shape(),
            data: parameters.is_none().then_some(field),
            parameters,
        }
    }
}

fn pack(label: &Label, datatype: &str) -> Vec<u8> {
    match label {
        Label::Bool(value) => vec![u8::from(*value)],
        Label::Number(number) if datatype == "INT64" => (*number as i64).to_le_bytes().into(),
        Label::Number(number) => number.to_le_bytes().into(),
        Label::Text(text) => [&(text.len() as u32).to_le_bytes(), text.as_bytes()].concat(),
    }
}
