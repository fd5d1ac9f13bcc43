//! What a LIBSVM file has no place for, given beside it: column names, labels and a scaler.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use svm::Kernel;

use crate::error::{Error, Result, quoted};
use crate::input::options::{Shape, Spec, spec};
use crate::input::{NumberSpelling, Options};
use crate::model::encoding::{Encoding, Number, median};
use crate::model::{Input, Inputs, Label, Model, Scale, Scaler, Usage};

pub const ATTACHMENTS: &[Spec] = &[
    spec("columns", Shape::Various, "For a LIBSVM file, the name of each feature."),
    spec(
        "classes",
        Shape::Various,
        "For a LIBSVM file, a sorted JSON list of labels to stand for its own in ascending order.",
    ),
    spec(
        "scaler",
        Shape::Various,
        "For a LIBSVM file, JSON with `offsets` and `factors`: the kernel sees (value − offset) × factor.",
    ),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GivenScaler {
    offsets: Vec<f64>,
    factors: Vec<f64>,
}

pub fn attach(mut model: Model, options: &Options) -> Result<Model> {
    let width = model.pipeline.schema.width();
    let check_count = |option: &str, count: usize| match model.predictor.svm().kernel {
        Kernel::Precomputed => {
            Err(Error::option(option, "cannot be given for a precomputed kernel"))
        }
        _ if count == width => Ok(()),
        _ => {
            Err(Error::option(option, format!("is for {count} features, and the file has {width}")))
        }
    };
    let wanted = r#"like {"offsets": [0, 5], "factors": [1, 0.1]}"#;
    if let Some(GivenScaler { offsets, factors }) = json(options, "scaler", wanted)? {
        check_count("scaler", offsets.len()).and(check_count("scaler", factors.len()))?;
        model.pipeline.scaler = Some(Scaler::new(offsets, factors, Vec::new()));
        model.report.params.scale = Scale::Standard;
    }
    if let Some(names) = options.items("columns")? {
        check_count("columns", names.len())?;
        model.pipeline.schema.inputs =
            Inputs::Table { columns: columns(&model, names)?, named: true };
        model.report.columns = model.pipeline.schema.column_reports();
    }
    if let Some(classes) = json::<Vec<Label>>(options, "classes", r#"a list like ["no", "yes"]"#)? {
        let count = model.report.classes.as_ref().map_or(0, Vec::len);
        if count == 0 || classes.len() != count {
            let fault = format!("has {} labels, and the file has {count} classes", classes.len());
            return Err(Error::option("classes", fault));
        }
        if !classes
            .is_sorted_by(|a, b| a < b && std::mem::discriminant(a) == std::mem::discriminant(b))
        {
            return Err(Error::option("classes", "must be different, of one type and sorted"));
        }
        model.report.classes = Some(classes);
    }
    Ok(model)
}

fn json<T: DeserializeOwned>(options: &Options, name: &str, wanted: &str) -> Result<Option<T>> {
    let parse = |value: &Value| match value {
        Value::String(text) => serde_json::from_str(text),
        value => T::deserialize(value),
    };
    let parsed = options.get(name).map(parse).transpose();
    parsed.map_err(|error| Error::option(name, format!("must be {wanted}: {error}")))
}

/// The support vectors are the only training rows at hand, so they give each column's median.
fn columns(model: &Model, names: Vec<String>) -> Result<Vec<Input>> {
    let mut seen = foldhash::HashSet::default();
    if let Some(name) = names.iter().find(|&name| !seen.insert(name)) {
        return Err(Error::option("columns", format!("names {} twice", quoted(name))));
    }
    let (sample, scaler) = (model.sample(), model.pipeline.scaler.as_ref());
    let column = |(feature, name): (usize, String)| {
        let unscaled = |value| scaler.map_or(value, |scaler| scaler.unscaled(feature, value));
        let mut values: Vec<f64> =
            sample.rows.iter().map(|row| unscaled(row.get(feature))).collect();
        if !values.iter().all(|value| value.is_finite()) {
            return Err(Error::option(
                "scaler",
                format!("has too small a factor for {}", quoted(&name)),
            ));
        }
        let number = Number {
            median: median(&mut values),
            flags_gaps: false,
            spelling: NumberSpelling::default(),
        };
        Ok(Input { name, usage: Usage::Used(Encoding::Number(number)) })
    };
    names.into_iter().enumerate().map(column).collect()
}
