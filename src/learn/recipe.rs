//! The options of a training, checked into types that cannot be invalid.

use serde_json::Value;

use super::grid::Gamma;
use crate::error::{Error, Result, quoted};
use crate::input::options::{Shape, Spec, finite, one_of, positive, spec, variant, whole};
use crate::input::{Expected, Indexing, Options};
use crate::model::{ColumnKind, KernelName, MachineType, Metric, Scale, TargetTransform};

const SCALES: &[&str] = &["auto", "none", "standard", "robust", "minmax"];
const MOST_FOLDS: u64 = 10_000;

pub const TRAINING: &[Spec] = &[
    spec(
        "type",
        Shape::Choice(MachineType::NAMES),
        "By default `c_svc` for labels and `epsilon_svr` for fractions.",
    ),
    spec(
        "kernel",
        Shape::Various,
        "`rbf` (the default), `linear` (the default for text alone), `laplace`, `poly`, `sigmoid` or `precomputed`; a list searches.",
    ),
    spec(
        "c",
        Shape::Various,
        "The cost of a violation: 1 by default, `inf` for the hard margin; a list searches.",
    ),
    spec("gamma", Shape::Various, "`scale` (the default), `auto` or a number; a list searches."),
    spec("sigma", Shape::Various, "In place of `gamma`: γ = 1/(2σ²)."),
    spec("degree", Shape::Various, "The polynomial's degree: 3 by default; a list searches."),
    spec("coef0", Shape::Number, "The constant in `poly` and `sigmoid`: 0 by default."),
    spec("nu", Shape::Various, "In (0, 1]: 0.5 by default; a list searches."),
    spec(
        "epsilon",
        Shape::Various,
        "The half-width of ε-SVR's tube: 0.1 by default; a list searches.",
    ),
    spec("tol", Shape::Number, "The largest KKT violation to leave: 0.001 by default."),
    spec(
        "scale",
        Shape::Choice(SCALES),
        "How number columns are scaled. `auto` is `robust` unless they are fit as they are.",
    ),
    spec(
        "scale_target",
        Shape::Flag,
        "Whether regression standardises its target: true unless `scale=none` is given.",
    ),
    spec(
        "target_transform",
        Shape::Choice(TargetTransform::NAMES),
        "With `log`, regression learns the target's logarithm. Answers stay in its own units.",
    ),
    spec(
        "contamination",
        Shape::Number,
        "For one-class, the share of training rows to flag: 0.05 unless `nu` is given.",
    ),
    spec(
        "class_weight",
        Shape::Various,
        "`balanced`, `none`, or a map from label to weight; in a query, `a:1,b:5`.",
    ),
    spec(
        "column_weights",
        Shape::Various,
        "A map from column to the factor on its features; in a query, `a:1,b:5`. With `none`, a search learns none.",
    ),
    spec("sample_weight", Shape::Various, "A weight for each row, or the column that holds them."),
    spec("probability", Shape::Flag, "Whether a classifier also gives probabilities."),
    spec("cv", Shape::Whole, "Folds to validate with: 5 by default in a search."),
    spec(
        "search",
        Shape::Choice(&["auto"]),
        "Chooses whichever of the kernel, its parameters, the column weights and the target's transform are not given.",
    ),
    spec(
        "metric",
        Shape::Choice(Metric::NAMES),
        "What a search optimises. With two classes, `f1` and `balanced_accuracy` also choose the threshold.",
    ),
    spec(
        "group",
        Shape::Various,
        "A column whose rows stay in one fold if they share its value. It is not a feature.",
    ),
    spec(
        "order_by",
        Shape::Various,
        "A number or date column. Each fold is judged only on rows later than those it learnt from.",
    ),
    spec(
        "positive",
        Shape::Various,
        "Of two classes, the one that matters: by default the second.",
    ),
    spec(
        "threshold",
        Shape::Number,
        "The positive class's probability from which it is predicted, or without probabilities the decision value.",
    ),
    spec(
        "min_recall",
        Shape::Number,
        "Chooses the threshold that finds this share of the positive rows, out of fold.",
    ),
    spec(
        "min_precision",
        Shape::Number,
        "Chooses the threshold that finds the most positive rows at this precision, out of fold.",
    ),
    spec(
        "min_score",
        Shape::Number,
        "The version goes live only if its validated `metric` is at least this good. It implies `cv`.",
    ),
    spec("seed", Shape::Whole, "Seeds the folds: 0 by default."),
    spec(
        "target",
        Shape::Various,
        "The column to predict: its name, its number from 1, `first` or `last`.",
    ),
    spec("features", Shape::Various, "The only columns to use."),
    spec("ignore", Shape::Various, "Columns to leave out."),
    spec("numeric", Shape::Various, "Columns to read as numbers."),
    spec("categorical", Shape::Various, "Columns to read as categories."),
    spec("text", Shape::Various, "Columns to read as text."),
    spec("dates", Shape::Various, "Columns to read as dates or times."),
    spec(
        "time_limit",
        Shape::Number,
        "Seconds that the training may take, up to the server's setting.",
    ),
];

pub struct Recipe {
    pub machine_type: Option<MachineType>,
    pub kernels: Option<Vec<KernelName>>,
    pub c: Option<Vec<f64>>,
    pub gamma: Option<Vec<Gamma>>,
    pub degree: Option<Vec<u32>>,
    pub coef0: Option<f64>,
    pub nu: Option<Vec<f64>>,
    pub epsilon: Option<Vec<f64>>,
    pub tol: f64,
    /// `None` is `auto`.
    pub scale: Option<Scale>,
    pub scale_target: Option<bool>,
    pub target_transform: Option<TargetTransform>,
    pub contamination: Option<f64>,
    pub class_weight: Option<ClassWeight>,
    pub sample_weight: Option<SampleWeight>,
    pub column_weights: Option<Vec<(String, f64)>>,
    pub probability: bool,
    pub cv: Option<usize>,
    pub auto_search: bool,
    pub metric: Option<Metric>,
    pub group: Option<String>,
    pub order_by: Option<String>,
    pub positive: Option<String>,
    pub threshold: Option<f64>,
    pub min_recall: Option<f64>,
    pub min_precision: Option<f64>,
    pub min_score: Option<f64>,
    pub seed: u64,
    pub target: Option<String>,
    pub features: Option<Vec<String>>,
    pub ignore: Vec<String>,
    /// Each column whose kind was given: by which option, the kind, and the column.
    pub kinds: Vec<(&'static str, ColumnKind, String)>,
    pub time_limit: Option<f64>,
    pub given: Options,
}

pub enum ClassWeight {
    Balanced,
    ByLabel(Vec<(String, f64)>),
}

pub enum SampleWeight {
    Column(String),
    List(Vec<f64>),
}

impl Recipe {
    /// The lists that say how to read columns.
    pub const COLUMN_OPTIONS: [&str; 7] =
        ["features", "ignore", "numeric", "categorical", "text", "dates", "missing"];
    pub fn new(options: &Options) -> Result<Self> {
        const POSITIVE: &str = "a number above 0";
        let cost = |text: &str| {
            text.parse().ok().filter(|&c: &f64| c >= 1e-100 && (c <= 1e100 || c.is_infinite()))
        };
        let share = |name| {
            options.one(name, "a number above 0 and at most 1", |text| {
                positive(text).filter(|&share| share <= 1.0)
            })
        };
        let kernels = options.many("kernel", one_of(KernelName::NAMES), variant)?;
        if kernels
            .as_ref()
            .is_some_and(|all| all.len() > 1 && all.contains(&KernelName::Precomputed))
        {
            return Err(Error::option("kernel", "cannot list `precomputed` beside others"));
        }
        Ok(Self {
            machine_type: options.choice("type", MachineType::NAMES)?,
            kernels,
            c: options.many("c", "a number above 0, or `inf`", cost)?,
            gamma: gamma(options)?,
            degree: options.many("degree", "a whole number from 1 to 100", |text| {
                whole(text).filter(|degree| (1..=100).contains(degree)).map(|degree| degree as u32)
            })?,
            coef0: options.one("coef0", "a number", finite)?,
            nu: options.many("nu", "a number above 0 and at most 1", |text| {
                finite(text).filter(|nu| (1e-100..=1.0).contains(nu))
            })?,
            epsilon: options.many("epsilon", "a number that is not negative", |text| {
                finite(text).filter(|&epsilon| epsilon >= 0.0)
            })?,
            tol: options.one("tol", POSITIVE, positive)?.unwrap_or(1e-3),
            scale: options
                .one("scale", one_of(SCALES), |text| {
                    if text == "auto" { Some(None) } else { variant(text).map(Some) }
                })?
                .flatten(),
            scale_target: options.flag("scale_target")?,
            target_transform: options.choice("target_transform", TargetTransform::NAMES)?,
            contamination: options.one("contamination", "a share from 0 to under 1", |text| {
                finite(text).filter(|share| (0.0..1.0).contains(share))
            })?,
            class_weight: class_weight(options)?,
            sample_weight: sample_weight(options)?,
            probability: options.flag("probability")?.unwrap_or(false),
            cv: options.whole("cv", 2, MOST_FOLDS)?.map(|folds| folds as usize),
            auto_search: options
                .one("search", "`auto`", |text| (text == "auto").then_some(()))?
                .is_some(),
            metric: options.choice("metric", Metric::NAMES)?,
            group: options.text("group")?,
            order_by: options.text("order_by")?,
            positive: options.text("positive")?,
            threshold: options.one("threshold", "a number", finite)?,
            min_recall: share("min_recall")?,
            min_precision: share("min_precision")?,
            min_score: options.one("min_score", "a number", finite)?,
            column_weights: weight_map(options, "column_weights")?,
            seed: options.whole("seed", 0, u64::MAX)?.unwrap_or(0),
            target: options.text("target")?,
            features: options.items("features")?,
            ignore: options.items("ignore")?.unwrap_or_default(),
            kinds: kinds(options)?,
            time_limit: options.one("time_limit", POSITIVE, positive)?,
            given: options.clone(),
        })
    }

    pub fn is_precomputed(&self) -> bool {
        self.kernels.as_deref() == Some(&[KernelName::Precomputed])
    }

    /// Whether a matrix must be read as columns.
    pub fn names_columns(&self) -> bool {
        self.group.is_some() || Self::COLUMN_OPTIONS.iter().any(|name| self.given.has(name))
    }

    /// Whether an option needs folds, whatever the data is.
    pub fn asks_for_folds(&self) -> bool {
        self.auto_search
            || ["cv", "group", "order_by", "min_recall", "min_precision", "min_score"]
                .iter()
                .any(|name| self.given.has(name))
    }

    /// What readers should expect of the training data.
    pub fn expected(&self) -> Expected<'_> {
        let is_name = |target: &&String| {
            whole(target).is_none() && !["first", "last"].contains(&target.as_str())
        };
        Expected {
            is_training: true,
            names: self.target.iter().filter(is_name).map(String::as_str).collect(),
            needs_cells: !self.kinds.is_empty(),
            indexing: if self.is_precomputed() { Indexing::AfterSerial } else { Indexing::Detect },
            ..Expected::default()
        }
    }
}

fn kinds(options: &Options) -> Result<Vec<(&'static str, ColumnKind, String)>> {
    use ColumnKind::{Category, Date, Number, Text};
    let mut kinds = Vec::new();
    for (option, kind) in
        [("numeric", Number), ("categorical", Category), ("text", Text), ("dates", Date)]
    {
        kinds.extend(
            options.items(option)?.into_iter().flatten().map(|column| (option, kind, column)),
        );
    }
    Ok(kinds)
}

fn gamma(options: &Options) -> Result<Option<Vec<Gamma>>> {
    let usable = |gamma: f64| (1e-200..=1e200).contains(&gamma).then_some(Gamma::Value(gamma));
    let by_gamma =
        options.many("gamma", "`scale`, `auto` or a number above 0", |text| match text {
            "scale" => Some(Gamma::TimesScale(1.0)),
            "auto" => Some(Gamma::Auto),
            number => usable(positive(number)?),
        })?;
    let by_sigma =
        options.many("sigma", "a number above 0", |text| usable(0.5 / positive(text)?.powi(2)))?;
    if by_gamma.is_some() && by_sigma.is_some() {
        return Err(Error::option("sigma", "and `gamma` say the same thing; give one of them"));
    }
    Ok(by_gamma.or(by_sigma))
}

pub fn weight(value: f64) -> Option<f64> {
    (value == 0.0 || (1e-100..=1e100).contains(&value)).then_some(value)
}

fn class_weight(options: &Options) -> Result<Option<ClassWeight>> {
    if options.get("class_weight").is_some_and(|value| value == "balanced") {
        return Ok(Some(ClassWeight::Balanced));
    }
    Ok(weight_map(options, "class_weight")?.filter(|map| !map.is_empty()).map(ClassWeight::ByLabel))
}

/// A JSON object, or `a:1,b:5`. With `none` it is empty.
fn weight_map(options: &Options, name: &str) -> Result<Option<Vec<(String, f64)>>> {
    let words = if name == "class_weight" { "`balanced`, `none`" } else { "`none`" };
    let wanted = format_args!("{words}, or a map like {{\"a\": 1, \"b\": 5}}; in a query, a:1,b:5");
    let Some(entries) = options.map(name, wanted, |item| item.rsplit_once(':'))? else {
        return Ok(None);
    };
    let checked = |(key, value): (String, Value)| {
        let number = value.as_f64().or_else(|| finite(value.as_str()?.trim()));
        let fault =
            format!("for {} must be a number that is not negative, not {value}", quoted(&key));
        Ok((key, number.and_then(weight).ok_or_else(|| Error::option(name, fault))?))
    };
    entries.into_iter().map(checked).collect::<Result<_>>().map(Some)
}

fn sample_weight(options: &Options) -> Result<Option<SampleWeight>> {
    let Some(mut items) = options.items("sample_weight")? else { return Ok(None) };
    if items.len() == 1 && !options.get("sample_weight").is_some_and(Value::is_array) {
        return Ok(items.pop().map(SampleWeight::Column));
    }
    let number = |(row, text): (usize, &String)| {
        finite(text).ok_or_else(|| {
            Error::option(
                "sample_weight",
                format!("for row {} must be a number, not {}", row + 1, quoted(text)),
            )
        })
    };
    items
        .iter()
        .enumerate()
        .map(number)
        .collect::<Result<_>>()
        .map(|weights| Some(SampleWeight::List(weights)))
}
