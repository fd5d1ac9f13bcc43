//! A training request, read and checked, with what it takes from an earlier version.

use serde_json::{Map, Value};

use crate::error::{Error, Result, listed};
use crate::input::options::{READING, Shape, Spec, plain, spec, whole};
use crate::input::{Bounds, Document, Format, Options};
use crate::learn::{Plan, Recipe, TRAINING};
use crate::model::{DataFile, Provenance, Warning, WarningCode, read_metadata};
use crate::registry::{check_id, not_found};
use crate::store::{Precedent, Promotion, Store};

const SUBMITTING: &[Spec] = &[
    spec(
        "id",
        Shape::Text,
        "The model's name; one is made up without it. An id that exists gets a new version.",
    ),
    spec(
        "wait",
        Shape::Flag,
        "With `false`, the input is checked and stored, and the answer is a 202 with a job.",
    ),
    spec(
        "like",
        Shape::Various,
        "`live` or a version number: the options that it was asked for, under any given now. An empty value drops one.",
    ),
];

pub const PUBLISHING: &[Spec] = &[
    spec(
        "promote",
        Shape::Flag,
        "Whether the new version goes live. By default it does, unless it would break callers or validates at chance.",
    ),
    spec(
        "metadata",
        Shape::Various,
        "A map of strings to store with the version; in a query, `owner:risk,run:7`.",
    ),
];

pub const TRAINING_REQUEST: &[&[Spec]] = &[SUBMITTING, PUBLISHING, TRAINING, READING];

/// Giving an option on one side takes the place of all on the other.
const ALTERNATIVES: [[&[&str]; 2]; 2] =
    [[&["gamma"], &["sigma"]], [&["threshold"], &["min_recall", "min_precision"]]];
/// Options of format 1's `params` that are there whether or not they were given.
const ALWAYS_ECHOED: [&str; 3] = ["cv", "seed", "metric"];

pub struct Request {
    pub id: Option<String>,
    pub promotion: Promotion,
    pub plan: Plan,
    pub provenance: Provenance,
}

impl Request {
    pub fn read(
        document: Document,
        precedent: Option<&Precedent>,
        bounds: Bounds<'_>,
    ) -> Result<Self> {
        with_precedent(document, precedent, |document, dropped| {
            let options = &document.options;
            let (id, promote) = (options.text("id")?, options.flag("promote")?);
            let (recipe, metadata) = (Recipe::new(options)?, read_metadata(options)?);
            let promotion = Promotion { promote, min_score: recipe.min_score };
            let like = precedent.filter(|_| options.has("like")).map(|earlier| earlier.version);
            let (options, sent, name) = (
                Some(repeatable(options)),
                document.sent.clone(),
                document.labelling.file_name.clone(),
            );
            let plan = move || {
                let table = document.read(&recipe.expected(), bounds)?;
                drop(document);
                Plan::new(table, recipe, bounds)
            };
            let (data, plan) = rayon::join(move || DataFile::new(&sent, name), plan);
            let provenance = Provenance {
                options,
                like,
                data: Some(data),
                metadata: metadata.unwrap_or_default(),
            };
            let mut plan = plan?;
            plan.data.warnings.extend(dropped);
            Ok(Self { id, promotion, plan, provenance })
        })
    }
}

/// The version that `like` names, or else the one that the request would replace.
pub async fn find_precedent(store: &Store, options: &Options) -> Result<Option<Precedent>> {
    let like = options.one("like", "`live` or a version number", |text| match text {
        "live" => Some(None),
        number => whole(number).and_then(|number| u32::try_from(number).ok()).map(Some),
    })?;
    let Some(id) = options.text("id")? else {
        let unnamed = || Err(Error::option("like", "needs the `id` of the model to take after"));
        return like.map_or(Ok(None), |_| unnamed());
    };
    check_id(&id)?;
    let found = store.describe(&id, like.flatten()).await;
    let Some(version) = like else {
        // A damaged record must not keep a model from being replaced.
        let live = found.ok().flatten().filter(|found| found.live);
        return Ok(live.map(|live| {
            let mut echoed = live.report.params.others;
            echoed.retain(|name, _| !ALWAYS_ECHOED.contains(&name.as_str()));
            Precedent {
                version: live.version,
                options: live.report.provenance.options.unwrap_or(echoed),
            }
        }));
    };
    let found = found?.ok_or_else(|| not_found(&id, version).within("`like`").field("like"))?;
    if version.is_none() && !found.live {
        let advice = format!("name one, as in `like={}`", found.version);
        return Err(Error::option("like", format!("finds no live version; {advice}")));
    }
    let options = found.report.provenance.options.ok_or_else(|| {
        let message = format!(
            "`like`: version {} does not record the options that it was asked for, since it came from a LIBSVM file or from widelane 0.1.0; give them this once, from its `params`",
            found.version
        );
        Error::unusable("no_options", message).field("like")
    })?;
    Ok(Some(Precedent { version: found.version, options }))
}

/// Adds to a document the options that its `like` asks for, and has it `read` with the warning, if
/// any, about those of the precedent that it lacks.
pub fn with_precedent<T>(
    mut document: Document,
    precedent: Option<&Precedent>,
    read: impl FnOnce(Document, Option<Warning>) -> Result<T>,
) -> Result<T> {
    let Some(Precedent { version, options: earlier }) = precedent else {
        return read(document, None);
    };
    let is_like = document.options.has("like");
    let absent =
        earlier.iter().filter(|(name, _)| is_repeatable(name) && !is_settled(name, &document));
    let (inherited, lost): (Vec<_>, Vec<_>) =
        absent.partition(|&(name, value)| is_like && !is_list_of_weights(name, value));
    if is_like {
        document.options.retain(|name, value| !(value == "" && is_repeatable(name)));
    }
    for &(name, value) in &inherited {
        document.options.insert(name, value.clone())?;
    }
    read(document, dropped_warning(*version, &lost, is_like)).map_err(|mut error| {
        if let Some((name, _)) =
            inherited.iter().find(|(name, _)| error.details.field.as_ref() == Some(name))
        {
            error.details.error +=
                &format!(" (`{name}` comes from version {version}; `{name}=` drops it)");
        }
        error
    })
}

/// Whether the request has said what it wants in place of the option `name`.
fn is_settled(name: &str, document: &Document) -> bool {
    let given = |name: &&str| document.options.has(name);
    let is_replaced = |[one, other]: &[&[&str]; 2]| {
        one.contains(&name) && other.iter().any(given)
            || other.contains(&name) && one.iter().any(given)
    };
    given(&name)
        || ALTERNATIVES.iter().any(is_replaced)
        || name == "charset" && document.labelling.charset.is_some()
        || name == "target" && (document.labels.is_some() || document.format == Format::Libsvm)
}

fn dropped_warning(version: u32, lost: &[(&String, &Value)], is_like: bool) -> Option<Warning> {
    // A file that is read wrongly is refused, and another target breaks callers.
    let shapes_model = |name: &str| {
        name == "missing"
            || TRAINING.iter().any(|spec| spec.name == name)
                && !["target", "time_limit"].contains(&name)
    };
    let shown = |&(name, value): &(&String, &Value)| match plain(value) {
        text if text.len() <= 60 && !is_list_of_weights(name, value) => format!("`{name}={text}`"),
        _ => format!("`{name}`"),
    };
    let lost: Vec<String> = lost.iter().filter(|(name, _)| shapes_model(name)).map(shown).collect();
    let advice = match is_like {
        true => "a list of weights cannot be repeated, but a column of them can",
        false => "`like=live` repeats the live version's options",
    };
    let message =
        format!("version {version} was given {}, and this one was not; {advice}", listed(&lost));
    (!lost.is_empty()).then(|| Warning::new(WarningCode::OptionsDropped, message))
}

/// Each body tells its own format.
fn is_repeatable(name: &str) -> bool {
    name != "format" && TRAINING.iter().chain(READING).any(|spec| spec.name == name)
}

fn is_list_of_weights(name: &str, value: &Value) -> bool {
    name == "sample_weight" && value.as_str().is_none_or(|text| text.contains([',', '[']))
}

fn repeatable(options: &Options) -> Map<String, Value> {
    let kept = |(name, value): (&str, &Value)| {
        let is_dropped = is_list_of_weights(name, value);
        (name.to_owned(), if is_dropped { Value::Array(Vec::new()) } else { value.clone() })
    };
    options.iter().filter(|(name, _)| is_repeatable(name)).map(kept).collect()
}
