//! The native format: a safetensors file whose metadata key `widelane` holds a JSON `Header`,
//! and whose last four bytes are the CRC-32 of all the others.
//!
//! Files of every earlier format number must keep opening. A change that old code would misread
//! takes the next number.

use safetensors::SafeTensors;
use serde::{Deserialize, Serialize};
use svm::{Kernel, Machine, Predictor, Rows, Sigmoid, Svm, Task, Threshold};

use super::format_1::OldSchema;
use super::tensors::{Reader, Writer};
use crate::error::{Error, Result};
use crate::input::Bounds;
use crate::model::{
    Bend, Exhibits, LogTarget, MachineType, Model, Pipeline, Profile, Report, Sample, Scaler,
    Schema,
};

const FORMAT: u32 = 2;
const KEY: &str = "widelane";

/// What parsed metadata takes, for each of its bytes.
const HEADER_GROWTH: usize = 12;

/// `S` is the schema of its format.
#[derive(Serialize, Deserialize)]
struct Header<S> {
    format: u32,
    kernel: Kernel,
    task: Task,
    tube: Option<f64>,
    schema: S,
    #[serde(default)]
    bends: Vec<Bend>,
    #[serde(default)]
    log_target: Option<LogTarget>,
    #[serde(default)]
    class_weights: Vec<f64>,
    #[serde(default)]
    threshold: Option<Threshold>,
    #[serde(default)]
    profile: Option<Profile>,
    report: Report,
}

pub fn write(model: &Model) -> Result<Vec<u8>> {
    let (svm, exhibits) = (model.predictor.svm(), &model.exhibits);
    let terms = || svm.machines.iter().flat_map(|machine| &machine.terms);
    let mut file = Writer::default();
    file.rows("support_vectors", &svm.support_vectors);
    file.borrow("support_rows", &svm.support_rows);
    file.borrow("support_targets", &exhibits.support_targets);
    file.collect("machines.terms", svm.machines.iter().map(|machine| machine.terms.len() as u64));
    file.collect("machines.biases", svm.machines.iter().map(|machine| machine.bias));
    file.collect(
        "machines.sigmoids",
        svm.machines
            .iter()
            .filter_map(|machine| machine.sigmoid)
            .flat_map(|sigmoid| [sigmoid.slope, sigmoid.intercept]),
    );
    file.collect("terms.places", terms().map(|&(place, _)| place));
    file.collect("terms.coefficients", terms().map(|&(_, coefficient)| coefficient));
    if let Some(scaler) = &model.pipeline.scaler {
        file.borrow("scaler.offsets", &scaler.offsets);
        file.borrow("scaler.factors", &scaler.factors);
    }
    if let Some(sample) = &exhibits.sample {
        file.rows("sample", &sample.rows);
        file.borrow("sample.numbers", &sample.numbers);
        file.borrow("sample.targets", &sample.targets);
    }
    // safetensors orders tensors by falling element size, so the only one of bytes comes last.
    file.borrow("checksum", &[0u8; 4]);

    let header = Header {
        format: FORMAT,
        kernel: svm.kernel,
        task: svm.task.clone(),
        tube: exhibits.tube,
        schema: &model.pipeline.schema,
        bends: model.pipeline.scaler.iter().flat_map(|scaler| scaler.bends.clone()).collect(),
        log_target: model.pipeline.log_target,
        class_weights: svm.class_weights.clone(),
        threshold: svm.threshold,
        profile: model.profile.clone(),
        report: model.report.clone(),
    };
    let header =
        serde_json::to_string(&header).map_err(|error| Error::internal(error.to_string()))?;
    let written = file.finish(KEY, header);
    let mut bytes = written.map_err(|error| {
        Error::unusable("too_large", format!("the model cannot be written: {error}"))
    })?;
    let end = bytes.len() - 4;
    let checksum = crc32fast::hash(&bytes[..end]);
    bytes[end..].copy_from_slice(&checksum.to_le_bytes());
    Ok(bytes)
}

pub fn read(bytes: &[u8], bounds: Bounds<'_>) -> Result<Model> {
    let invalid = |cause: String| {
        Error::unusable("invalid_model_file", format!("the model file cannot be used: {cause}"))
    };
    let header_bytes =
        bytes.first_chunk().map_or(0, |&len| u64::from_le_bytes(len).min(bytes.len() as u64));
    let mut held =
        bounds.memory.reserve(3 * bytes.len() + HEADER_GROWTH * header_bytes as usize)?;
    let parts = open(bytes).map_err(invalid)?;
    check(&parts).map_err(|cause| invalid(cause.into()))?;
    let Parts { svm, pipeline, exhibits, profile, report } = parts;
    bounds.check_features(pipeline.schema.width())?;
    held.resize(svm.bytes())?;
    Ok(Model { pipeline, predictor: Predictor::new(svm), report, exhibits, profile })
}

/// A model that has not been checked.
struct Parts {
    svm: Svm,
    pipeline: Pipeline,
    exhibits: Exhibits,
    profile: Option<Profile>,
    report: Report,
}

fn open(bytes: &[u8]) -> Result<Parts, String> {
    #[derive(Deserialize)]
    struct Numbered {
        format: u32,
    }
    let damaged = |error| format!("it is cut short, or not a native model file ({error})");
    let (_, contents) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
    let json = contents
        .metadata()
        .as_ref()
        .and_then(|metadata| metadata.get(KEY))
        .ok_or("it has no `widelane` metadata")?;
    if bytes
        .split_last_chunk()
        .is_none_or(|(covered, &checksum)| crc32fast::hash(covered) != u32::from_le_bytes(checksum))
    {
        return Err("its `checksum` does not match, so it was damaged".into());
    }
    let unreadable = |error: serde_json::Error| format!("its metadata is not valid: {error}");
    let file = Reader(SafeTensors::deserialize(bytes).map_err(damaged)?);
    match serde_json::from_str::<Numbered>(json).map_err(unreadable)?.format {
        1 => parts(serde_json::from_str(json).map_err(unreadable)?, &file, OldSchema::upgrade),
        FORMAT => {
            parts(serde_json::from_str(json).map_err(unreadable)?, &file, |schema, _, _, _| schema)
        }
        other => Err(format!(
            "its `format` is {other} and this widelane reads up to {FORMAT}; upgrade to open it"
        )),
    }
}

/// `upgrade` is given the support vectors, the scaler and the support vectors' targets.
fn parts<S>(
    header: Header<S>,
    file: &Reader<'_>,
    upgrade: impl FnOnce(S, &Rows, Option<&Scaler>, &[f64]) -> Schema,
) -> Result<Parts, String> {
    let (counts, biases, sigmoids) = (
        file.sizes("machines.terms")?,
        file.get::<f64>("machines.biases")?,
        file.get::<f64>("machines.sigmoids")?,
    );
    let (places, coefficients) =
        (file.get::<u32>("terms.places")?, file.get::<f64>("terms.coefficients")?);
    let total = counts.iter().copied().fold(0, usize::saturating_add);
    if biases.len() != counts.len()
        || ![0, 2 * counts.len()].contains(&sigmoids.len())
        || (places.len(), coefficients.len()) != (total, total)
    {
        return Err("the `machines` and `terms` tensors do not fit each other".into());
    }
    let mut terms = places.into_iter().zip(coefficients);
    let mut sigmoids =
        sigmoids.chunks(2).map(|pair| Sigmoid { slope: pair[0], intercept: pair[1] });
    let machine = |(count, bias)| Machine {
        terms: terms.by_ref().take(count).collect(),
        bias,
        sigmoid: sigmoids.next(),
    };
    let svm = Svm {
        kernel: header.kernel,
        task: header.task,
        support_vectors: file.rows("support_vectors")?,
        support_rows: file.get("support_rows")?,
        machines: counts.into_iter().zip(biases).map(machine).collect(),
        class_weights: header.class_weights,
        threshold: header.threshold,
    };
    let scaler = || {
        Ok::<_, String>(Scaler::new(
            file.get("scaler.offsets")?,
            file.get("scaler.factors")?,
            header.bends,
        ))
    };
    let sample = || {
        Ok::<_, String>(Sample {
            rows: file.rows("sample")?,
            numbers: file.get("sample.numbers")?,
            targets: file.get("sample.targets")?,
        })
    };
    let scaler = file.has("scaler.offsets").then(scaler).transpose()?;
    let sample = file.has("sample.shape").then(sample).transpose()?;
    let exhibits =
        Exhibits { support_targets: file.get("support_targets")?, tube: header.tube, sample };
    let schema =
        upgrade(header.schema, &svm.support_vectors, scaler.as_ref(), &exhibits.support_targets);
    let pipeline = Pipeline { schema, scaler, log_target: header.log_target };
    Ok(Parts { svm, pipeline, exhibits, profile: header.profile, report: header.report })
}

/// A checksum only shows that a file is as its writer left it, and anyone can write one.
fn check(Parts { svm, pipeline, exhibits, profile, report }: &Parts) -> Result<(), &'static str> {
    let Pipeline { schema, scaler, .. } = pipeline;
    let width = schema.width();
    let features_fit = match svm.kernel {
        Kernel::Precomputed => {
            svm.support_vectors.width() == 0
                && svm.support_rows.len() == svm.support_vectors.len()
                && svm.support_rows.iter().all(|&row| (row as usize) < width)
        }
        _ => svm.support_vectors.width() == width,
    };
    let columns_fit = schema.used().all(|column| column.encoding.encoder().is_sound());
    let scaler_fits = |scaler: &Scaler| {
        (scaler.offsets.len(), scaler.factors.len()) == (width, width)
            && scaler.bends.is_sorted_by(|a, b| a.feature < b.feature)
            && scaler.bends.iter().all(|bend| bend.feature < width)
    };
    let task_fits = match (&svm.task, report.params.machine_type) {
        (Task::Classification { .. }, machine_type) => {
            machine_type.classifies()
                && report.classes.as_ref().map(Vec::len) == Some(svm.classes())
        }
        (Task::Regression, machine_type) => machine_type.regresses() && report.classes.is_none(),
        (Task::OneClass, machine_type) => {
            machine_type == MachineType::OneClass && report.classes.is_none()
        }
    };
    let sample_fits = |sample: &Sample| {
        sample.rows.width() == width
            && sample.numbers.len() == sample.rows.len()
            && sample.rows.find_not_finite().is_none()
    };
    if !(1..=u32::MAX as usize).contains(&width)
        || !features_fit
        || !columns_fit
        || schema.target.as_ref().is_some_and(|target| target.position > schema.source_width())
    {
        Err("its `schema` does not fit its support vectors")
    } else if !scaler.as_ref().is_none_or(scaler_fits) {
        Err("its `scaler` does not fit its features")
    } else if !task_fits {
        Err("its `report` does not fit its `task`")
    } else if !exhibits.sample.as_ref().is_none_or(sample_fits) {
        Err("its `sample` does not fit its features")
    } else if !profile.as_ref().is_none_or(|profile| profile.fits(schema)) {
        Err("its `profile` does not fit its columns")
    } else {
        svm.check()
    }
}
