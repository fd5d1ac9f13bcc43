//! Reading LIBSVM's model files.

use std::str::FromStr;

use svm::{Kernel, Predictor, Rows, SparseRows, Svm, Task};

use super::pairwise::Pairwise;
use crate::error::{Error, Result, quoted};
use crate::input::options::variant;
use crate::input::{Bounds, Indexing, libsvm};
use crate::model::{
    Candidate, Exhibits, KernelName, Label, MachineType, Model, Params, Pipeline, Report, Scale,
    Schema, Training, Warning, WarningCode,
};

/// In the order of [`KernelName`].
pub const KERNEL_NAMES: [&str; 5] = ["rbf", "linear", "polynomial", "sigmoid", "precomputed"];
const KEYS: [&str; 13] = [
    "svm_type",
    "kernel_type",
    "degree",
    "gamma",
    "coef0",
    "nr_class",
    "total_sv",
    "rho",
    "label",
    "probA",
    "probB",
    "prob_density_marks",
    "nr_sv",
];

fn invalid(cause: impl std::fmt::Display) -> Error {
    Error::unusable("invalid_model_file", format!("the LIBSVM model cannot be used: {cause}"))
}

fn invalid_line(line: usize, cause: impl std::fmt::Display) -> Error {
    invalid(format!("line {line}: {cause}")).line(line)
}

/// Each key before `SV`, with its line and the rest of that line.
struct Header<'a>(Vec<(&'a str, usize, &'a str)>);

impl Header<'_> {
    fn has(&self, key: &str) -> bool {
        self.0.iter().any(|entry| entry.0 == key)
    }

    fn parse<T>(
        &self,
        key: &str,
        count: usize,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Vec<T>> {
        let &(_, line, text) = self
            .0
            .iter()
            .find(|entry| entry.0 == key)
            .ok_or_else(|| invalid(format!("it has no `{key}`")).field(key))?;
        let value = |word: &str| {
            parse(word).ok_or_else(|| {
                invalid_line(line, format!("`{key}` cannot be {}", quoted(word))).field(key)
            })
        };
        let values = text.split_ascii_whitespace().map(value).collect::<Result<Vec<T>>>()?;
        if values.len() != count {
            return Err(invalid_line(
                line,
                format!("`{key}` has {} values where {count} are needed", values.len()),
            )
            .field(key));
        }
        Ok(values)
    }

    fn reals(&self, key: &str, count: usize) -> Result<Vec<f64>> {
        self.parse(key, count, crate::input::options::finite)
    }

    fn whole<T: FromStr>(&self, key: &str) -> Result<T> {
        Ok(self.parse(key, 1, |word| word.parse().ok())?.remove(0))
    }

    fn kernel(&self) -> Result<Kernel> {
        let name = |word: &str| {
            variant::<KernelName>(
                KernelName::NAMES[KERNEL_NAMES.iter().position(|name| *name == word)?],
            )
        };
        let name = self.parse("kernel_type", 1, name)?[0];
        let real = |key: &str, needed: bool| {
            if needed { self.reals(key, 1).map(|values| values[0]) } else { Ok(0.0) }
        };
        let (gamma, coef0) = (
            real("gamma", name.has_gamma())?,
            real("coef0", matches!(name, KernelName::Poly | KernelName::Sigmoid))?,
        );
        Ok(name.with(
            gamma,
            coef0,
            if name == KernelName::Poly { self.whole("degree")? } else { 0 },
        ))
    }

    /// The sorted labels, and the arrangement without its coefficients.
    fn classes(&self, total: usize, bounds: Bounds<'_>) -> Result<(Vec<Label>, Pairwise)> {
        let count: usize = self.whole("nr_class")?;
        bounds.check_classes(count)?;
        let labels = self.reals("label", count)?;
        let mut sorted = labels.clone();
        sorted.sort_by(f64::total_cmp);
        sorted.dedup();
        if sorted.len() < count.max(2) {
            return Err(
                invalid("`label` must have two or more labels, all different").field("label")
            );
        }
        let class_sizes: Vec<usize> = self.parse("nr_sv", count, |word| word.parse().ok())?;
        if class_sizes.iter().copied().fold(0, usize::saturating_add) != total {
            return Err(
                invalid(format!("`nr_sv` does not add up to `total_sv`, {total}")).field("nr_sv")
            );
        }
        let pairs = count * (count - 1) / 2;
        let has_sigmoids = self.has("probA") || self.has("probB");
        let sigmoids = if has_sigmoids {
            self.reals("probA", pairs)?.into_iter().zip(self.reals("probB", pairs)?).collect()
        } else {
            Vec::new()
        };
        let classes =
            labels.iter().map(|label| sorted.partition_point(|other| other < label)).collect();
        Ok((
            sorted.into_iter().map(Label::Number).collect(),
            Pairwise {
                classes,
                class_sizes,
                sigmoids,
                rho: self.reals("rho", pairs)?,
                coefficients: Vec::new(),
            },
        ))
    }
}

pub fn read(text: &str, bounds: Bounds<'_>) -> Result<Model> {
    let _held = bounds.memory.reserve(8 * text.len())?;
    let mut lines = (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty());
    let header = read_header(&mut lines)?;
    let machine_type: MachineType = header.parse("svm_type", 1, variant)?[0];
    let (kernel, total) = (header.kernel()?, header.whole::<usize>("total_sv")?);
    let (classes, mut pairwise) = match machine_type.classifies() {
        true => {
            header.classes(total, bounds).map(|(classes, pairwise)| (Some(classes), pairwise))?
        }
        false => (None, Pairwise { rho: header.reals("rho", 1)?, ..Pairwise::default() }),
    };
    let (mut vectors, has_zero) = read_vectors(lines, &mut pairwise)?;
    let last_line = text.lines().count();
    if vectors.len() != total {
        return Err(invalid_line(
            last_line,
            format!(
                "the file ends after {} support vectors, but `total_sv` is {total}",
                vectors.len()
            ),
        )
        .field("total_sv"));
    }
    if !text.ends_with('\n') {
        return Err(invalid_line(
            last_line,
            "the file stops in the middle of a line, so it may be cut short; if it is whole, end it with a newline",
        ));
    }
    if !has_zero {
        vectors.count_from_zero();
    }
    vectors.widen(1);

    // An `Svm` keeps its support vectors by sorted class.
    let mut order: Vec<u32> = (0..total as u32).collect();
    let places = pairwise.places(total);
    order.sort_by_key(|&at| places[at as usize]);
    let (task, machines) = pairwise.machines(total);
    let task =
        task.unwrap_or(if machine_type.regresses() { Task::Regression } else { Task::OneClass });
    let mut svm = Svm {
        kernel,
        task,
        support_vectors: Rows::Sparse(vectors).select(&order),
        support_rows: order,
        machines,
        class_weights: Vec::new(),
        threshold: None,
    };
    let mut schema = Schema::matrix(
        svm.support_vectors.width(),
        true,
        if has_zero { Indexing::FromZero } else { Indexing::FromOneOrUnseen },
    );
    if kernel == Kernel::Precomputed {
        let serial = |row: svm::Row<'_>| {
            Some(row.get(0))
                .filter(|serial| has_zero && serial.fract() == 0.0 && *serial >= 1.0)
                .map(|serial| serial as u32 - 1)
        };
        svm.support_rows =
            svm.support_vectors.iter().map(serial).collect::<Option<_>>().ok_or_else(|| {
                invalid(
                    "each support vector of a precomputed kernel must be `0:` and its row's number",
                )
            })?;
        svm.support_vectors = Rows::dense(total, 0, Vec::<f64>::new());
        schema = Schema::matrix(
            svm.support_rows.iter().max().map_or(1, |&last| last as usize + 1),
            true,
            Indexing::AfterSerial,
        );
    }
    bounds.check_features(schema.width())?;
    svm.check().map_err(invalid)?;

    let has_unused = classes.is_none() && (header.has("probA") || header.has("prob_density_marks"));
    let warnings = has_unused.then(|| {
        Warning::new(
            WarningCode::UnusedOption,
            "the file's probability model was not kept: only classifiers give probabilities",
        )
    });
    let others = svm.has_probabilities().then(|| ("probability".to_owned(), true.into()));
    let report = Report {
        params: Params {
            machine_type,
            candidate: Candidate::of_kernel(kernel),
            scale: Scale::None,
            scale_target: None,
            column_weights: Default::default(),
            positive: None,
            threshold: None,
            contamination: None,
            tol: None,
            others: others.into_iter().collect(),
        },
        classes,
        n_features: schema.width(),
        columns: None,
        training: Training { support_vectors: total, ..Training::default() },
        threshold: None,
        validation: None,
        search: None,
        provenance: Default::default(),
        warnings: warnings.into_iter().collect(),
    };
    let _packing = bounds.memory.reserve(svm.bytes())?;
    Ok(Model {
        pipeline: Pipeline { schema, scaler: None, log_target: None },
        predictor: Predictor::new(svm),
        report,
        exhibits: Exhibits::default(),
        profile: None,
    })
}

fn read_header<'a>(lines: impl Iterator<Item = (usize, &'a str)>) -> Result<Header<'a>> {
    let mut header = Header(Vec::new());
    for (number, line) in lines {
        match line.split_once([' ', '\t']).unwrap_or((line, "")) {
            ("SV", _) => return Ok(header),
            (key, _) if header.has(key) => {
                return Err(invalid_line(number, format!("`{key}` is given twice")));
            }
            (key, rest) if KEYS.contains(&key) => header.0.push((key, number, rest)),
            (key, _) => {
                return Err(invalid_line(
                    number,
                    format!("{} is not a field of a LIBSVM model", quoted(key)),
                ));
            }
        }
    }
    Err(invalid("it ends before the line `SV`").field("SV"))
}

/// The support vectors with indices as written, and whether any is 0.
fn read_vectors<'a>(
    lines: impl Iterator<Item = (usize, &'a str)>,
    pairwise: &mut Pairwise,
) -> Result<(SparseRows, bool)> {
    let (mut vectors, mut has_zero, count) =
        (SparseRows::new(0), false, pairwise.coefficients_per_vector());
    for (number, mut line) in lines {
        for _ in 0..count {
            let (word, rest) = line.split_once([' ', '\t']).unwrap_or((line, ""));
            let coefficient =
                fast_float2::parse(word).ok().filter(|coefficient: &f64| coefficient.is_finite());
            pairwise.coefficients.push(coefficient.ok_or_else(|| {
                invalid_line(
                    number,
                    format!(
                        "it must start with {count} coefficients, and {} is not one",
                        quoted(word)
                    ),
                )
            })?);
            line = rest.trim_start();
        }
        has_zero |= libsvm::push_entries(line.as_bytes(), Indexing::Detect, &mut vectors)
            .map_err(|cause| invalid_line(number, cause))?;
    }
    Ok((vectors, has_zero))
}
