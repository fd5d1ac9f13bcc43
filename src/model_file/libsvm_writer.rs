//! Writing LIBSVM's model files, and the range files of `svm-scale`.

use std::fmt::{Display, Write};

use svm::Kernel;

use super::pairwise::Pairwise;
use super::{cannot_export, refuse_all_but_numbers, refuse_laplace};
use crate::error::{Result, quoted};
use crate::input::Indexing;
use crate::model::{Candidate, Label, Model};

const FORMAT: &str = "a LIBSVM file";

/// The shortest text that reads back as the same number.
struct Real(f64);

impl Display for Real {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.0 == 0.0 || (1e-5..1e15).contains(&self.0.abs()) {
            (self.0 + 0.0).fmt(out)
        } else {
            write!(out, "{:e}", self.0)
        }
    }
}

fn line<T: Display>(text: &mut String, key: &str, values: impl IntoIterator<Item = T>) {
    let values: Vec<String> = values.into_iter().map(|value| value.to_string()).collect();
    if !values.is_empty() {
        text.extend([key, " ", &values.join(" "), "\n"]);
    }
}

fn check_pipeline(model: &Model) -> Result<()> {
    let schema = &model.pipeline.schema;
    refuse_all_but_numbers(model, FORMAT)?;
    refuse_laplace(model, FORMAT)?;
    let flagged = schema
        .used()
        .find(|column| !column.encoding.is_plain_number())
        .map(|column| column.features.start);
    let bent = model
        .pipeline
        .scaler
        .iter()
        .flat_map(|scaler| &scaler.bends)
        .map(|bend| bend.feature)
        .next();
    if let Some(name) = flagged.or(bent).map(schema.feature_namer()) {
        let cause = if flagged.is_some() { "gaps" } else { "a heavy tail or wild cells" };
        let reason = format!(
            "`svm-scale` cannot treat {} as the model does for having {cause}; train with `scale=standard`",
            quoted(&name)
        );
        return Err(cannot_export(FORMAT, reason));
    }
    if model.pipeline.log_target.is_some() {
        return Err(cannot_export(
            FORMAT,
            "it would answer with logarithms; train with `target_transform=none`",
        ));
    }
    let svm = model.predictor.svm();
    if svm.threshold.is_some() && svm.has_probabilities() {
        return Err(cannot_export(
            FORMAT,
            "`svm-predict -b 1` picks the likeliest class whatever the threshold; train without `probability`, and the threshold is exported",
        ));
    }
    if !svm.class_weights.is_empty() {
        let reason = "`svm-predict -b 1` picks the likeliest class whatever the class weights; train without `probability` or without `class_weight`";
        return Err(cannot_export(FORMAT, reason));
    }
    if let Some(marker) = schema.missing.numbers().next() {
        return Err(cannot_export(
            FORMAT,
            format!("it would read the missing-value marker {marker} as a number"),
        ));
    }
    if model.pipeline.scaler.is_some() && schema.indexing == Indexing::FromZero {
        return Err(cannot_export(
            FORMAT,
            "`svm-scale` does not scale index 0; train on indices from 1, or with `scale=none`",
        ));
    }
    Ok(())
}

/// The support vectors are scaled, so a model with a scaler needs its [`range`] file too.
pub fn write(model: &Model) -> Result<Vec<u8>> {
    check_pipeline(model)?;
    let svm = model.predictor.svm();
    let (pairwise, kernel) = (Pairwise::of(svm), Candidate::of_kernel(svm.kernel));
    let whole = |label: &Label| {
        let refusal = || {
            cannot_export(
                FORMAT,
                format!(
                    "its labels are 32-bit whole numbers, and {} is not one",
                    quoted(&label.to_string())
                ),
            )
        };
        label.whole().and_then(|whole| i32::try_from(whole).ok()).ok_or_else(refusal)
    };
    let labels = pairwise
        .classes
        .iter()
        .map(|&class| whole(&model.labels()[class]))
        .collect::<Result<Vec<i32>>>()?;

    let mut text = String::new();
    line(&mut text, "svm_type", [model.report.params.machine_type.name()]);
    line(&mut text, "kernel_type", [super::libsvm_reader::KERNEL_NAMES[kernel.kernel as usize]]);
    line(&mut text, "degree", kernel.degree);
    line(&mut text, "gamma", kernel.gamma.map(Real));
    line(&mut text, "coef0", kernel.coef0.map(Real));
    line(&mut text, "nr_class", [labels.len().max(2)]);
    line(&mut text, "total_sv", [svm.support_rows.len()]);
    line(&mut text, "rho", pairwise.rho.iter().copied().map(Real));
    line(&mut text, "label", &labels);
    line(&mut text, "probA", pairwise.sigmoids.iter().map(|&(a, _)| Real(a)));
    line(&mut text, "probB", pairwise.sigmoids.iter().map(|&(_, b)| Real(b)));
    line(&mut text, "nr_sv", &pairwise.class_sizes);
    text.push_str("SV\n");

    let (first_index, width) = (
        usize::from(model.pipeline.schema.indexing != Indexing::FromZero),
        svm.support_vectors.width(),
    );
    let places = pairwise.places(svm.support_rows.len());
    for (at, (place, coefficients)) in places
        .into_iter()
        .zip(pairwise.coefficients.chunks(pairwise.coefficients_per_vector()))
        .enumerate()
    {
        coefficients.iter().for_each(|&coefficient| _ = write!(text, "{} ", Real(coefficient)));
        let mut entry = |index: usize, value: f64| _ = write!(text, "{index}:{} ", Real(value));
        let row = svm.support_vectors.row(place as usize);
        if svm.kernel == Kernel::Precomputed {
            entry(0, f64::from(svm.support_rows[place as usize] + 1));
        } else {
            // The first vector spells out its first and last features, which tells a reader the width.
            let is_spelt_out = |feature: usize| at == 0 && (feature == 0 || feature + 1 == width);
            if is_spelt_out(0) {
                entry(first_index, row.get(0));
            }
            row.for_each(|feature, value| {
                if value != 0.0 && !is_spelt_out(feature) {
                    entry(first_index + feature, value);
                }
            });
            if width > 1 && is_spelt_out(width - 1) {
                entry(first_index + width - 1, row.get(width - 1));
            }
        }
        text.push('\n');
    }
    Ok(text.into_bytes())
}

/// For `svm-scale -r`. Any scaler is the map that takes two values of each feature to −1 and 1.
pub fn range(model: &Model) -> Result<Vec<u8>> {
    check_pipeline(model)?;
    let scaler = model.pipeline.scaler.as_ref().ok_or_else(|| {
        cannot_export(
            "a range file",
            "it does not scale its features, so its LIBSVM file needs none",
        )
    })?;
    let mut text = "x\n-1 1\n".to_owned();
    for feature in 0..scaler.offsets.len() {
        line(
            &mut text,
            &(feature + 1).to_string(),
            [-1.0, 1.0].map(|end| Real(scaler.unscaled(feature, end))),
        );
    }
    Ok(text.into_bytes())
}
