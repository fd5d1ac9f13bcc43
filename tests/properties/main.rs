//! Seeded properties of the readers and the model, called directly.

mod damage;
mod rows;

use std::sync::LazyLock;

use proptest::test_runner::{Config, RngSeed};
use svm::{Answers, Budget, Control};
use widelane::config::{Flags, Settings};
use widelane::error::Result;
use widelane::input::options::READING;
use widelane::input::{Bounds, Format, Payload, Table, Tensor, read_tensors};
use widelane::learn::{self, Plan, Recipe, TRAINING};
use widelane::model::{Detail, Model};
use widelane::progress::Tracker;

static SETTINGS: LazyLock<Settings> = LazyLock::new(|| Settings::load(&Flags::default()).unwrap());
static MEMORY: LazyLock<Budget> = LazyLock::new(|| Budget::new(1 << 30));

fn config(cases: u32) -> Config {
    let usual = Config::default();
    // PROPTEST_CASES and PROPTEST_RNG_SEED ask for a longer or another run.
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { usual.cases } else { cases };
    let rng_seed =
        if usual.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { usual.rng_seed };
    Config { cases, rng_seed, failure_persistence: None, ..usual }
}

fn bounds() -> Bounds<'static> {
    Bounds { settings: &SETTINGS, memory: &MEMORY }
}

fn payload(query: &str, content_type: &str, bytes: impl Into<Vec<u8>>) -> Payload {
    Payload {
        query: query.into(),
        content_type: content_type.into(),
        content_encoding: String::new(),
        bytes: bytes.into().into(),
    }
}

fn plan(payload: &Payload, bounds: Bounds<'_>) -> Result<Plan> {
    let document = payload.open(&[TRAINING, READING], bounds)?;
    let recipe = Recipe::new(&document.options)?;
    Plan::new(document.read(&recipe.expected(), bounds)?, recipe, bounds)
}

fn train(payload: &Payload) -> Result<Model> {
    learn::train(&plan(payload, bounds())?, &Control::default(), &Tracker::default())
}

fn answer(model: &Model, mut table: Table) -> Result<Answers> {
    Ok(model.predict(&mut table, false, Detail::All, &Control::new(MEMORY.clone()))?.answers)
}

fn predict(model: &Model, payload: &Payload, bounds: Bounds<'_>) -> Result<Answers> {
    let document = payload.open(&[READING], bounds)?;
    answer(model, document.read(&model.pipeline.schema.expected(document.format, false), bounds)?)
}

/// `None` if `inputs` is not a JSON list of tensors.
fn infer(
    model: &Model,
    inputs: &[u8],
    binary: &[u8],
    bounds: Bounds<'_>,
) -> Option<Result<Answers>> {
    let tensors: Vec<Tensor<'_>> = serde_json::from_slice(inputs).ok()?;
    let expected = model.pipeline.schema.expected(Format::Json, false);
    Some(read_tensors(&tensors, binary, &expected, bounds).and_then(|table| answer(model, table)))
}
