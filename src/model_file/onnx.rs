//! Export to ONNX's machine-learning operators. The one input, `X`, is `f32` rows of the used
//! columns in the caller's units, with NaN for a missing number.

use prost::Message;
use svm::{Control, Kernel, Task};

use super::onnx_check::agrees_in_f32;
use super::onnx_graph::{Chain, ML};
use super::onnx_proto::{Attribute, FLOAT, INT64, ModelProto, OperatorSet, STRING, ValueInfo};
use super::pairwise::Pairwise;
use super::{cannot_export, refuse_all_but_numbers, refuse_laplace};
use crate::error::Result;
use crate::model::{Candidate, Label, Model};

const FORMAT: &str = "ONNX";

/// Protocol buffers stop at 2 GB.
const MOST_VALUES: usize = 400_000_000;

pub fn write(model: &Model, control: &Control) -> Result<Vec<u8>> {
    refuse_all_but_numbers(model, FORMAT)?;
    refuse_laplace(model, FORMAT)?;
    let svm = model.predictor.svm();
    let (count, width) = (svm.support_vectors.len(), svm.support_vectors.width());
    if svm.kernel == Kernel::Precomputed || count == 0 {
        return Err(cannot_export(
            FORMAT,
            "it has no operator for a model without support vectors of its own",
        ));
    }
    if count * width > MOST_VALUES {
        return Err(cannot_export(
            FORMAT,
            format!(
                "it stores support vectors densely, and {count} × {width} values pass its 2 GB"
            ),
        ));
    }
    let _held =
        control.memory.reserve(count * (width + svm.classes()) * 16 + svm.machines.len() * 64)?;
    if !agrees_in_f32(model, control)? {
        return Err(cannot_export(
            FORMAT,
            "its operators compute in 32 bits, which changes this model's decision values; try a smaller `c`, or features nearer to 0",
        ));
    }
    let mut chain = Chain::of_pipeline(&model.pipeline);

    let (pairwise, kernel) = (Pairwise::of(svm), Candidate::of_kernel(svm.kernel));
    let (places, per_vector) = (pairwise.places(count), pairwise.coefficients_per_vector());
    let mut attributes = vec![
        Attribute::string(
            "kernel_type",
            ["RBF", "LINEAR", "POLY", "SIGMOID"][kernel.kernel as usize],
        ),
        Attribute::floats(
            "kernel_params",
            [kernel.gamma, kernel.coef0, kernel.degree.map(f64::from)]
                .map(|value| value.unwrap_or(0.0)),
        ),
        Attribute::floats(
            "support_vectors",
            places
                .iter()
                .flat_map(|&place| svm.support_vectors.row(place as usize).to_dense(width)),
        ),
        Attribute::floats(
            "coefficients",
            (0..per_vector).flat_map(|column| {
                pairwise.coefficients[column..].iter().step_by(per_vector).copied()
            }),
        ),
        Attribute::floats("rho", pairwise.rho.iter().map(|rho| -rho)),
    ];
    if pairwise.classes.is_empty() {
        attributes.extend([
            Attribute::int("n_supports", count as i64),
            Attribute::int("one_class", (svm.task == Task::OneClass).into()),
        ]);
        if let Some(log) = model.pipeline.log_target {
            chain.add(ML, "SVMRegressor", &["logarithm"], attributes);
            chain.add("", "Exp", &["shifted"], Vec::new());
            chain.apply("Sub", [log.shift], "unbounded");
            chain.add("", "Relu", &["prediction"], Vec::new());
        } else {
            chain.add(ML, "SVMRegressor", &["prediction"], attributes);
        }
        chain.graph.output.push(ValueInfo::rows("prediction", FLOAT, Some(1)));
    } else {
        add_classifier(&mut chain, model, &pairwise, attributes)?;
    }
    let opset_import = [("", 13), (ML, 2)]
        .map(|(domain, version)| OperatorSet { domain: domain.into(), version })
        .into();
    Ok(ModelProto {
        ir_version: 7,
        producer_name: "widelane".into(),
        graph: Some(chain.graph),
        opset_import,
    }
    .encode_to_vec())
}

fn add_classifier(
    chain: &mut Chain,
    model: &Model,
    pairwise: &Pairwise,
    mut attributes: Vec<Attribute>,
) -> Result<()> {
    let (labels, count) = (model.labels(), pairwise.classes.len());
    let whole = |label: &Label| {
        if let Label::Bool(value) = label { Some(i64::from(*value)) } else { label.whole() }
    };
    let wholes: Option<Vec<i64>> = labels.iter().map(whole).collect();
    if wholes.is_none() && matches!(labels[0], Label::Number(_)) {
        return Err(cannot_export(
            FORMAT,
            "its labels are whole numbers or strings, and these are fractions",
        ));
    }
    let listed = |[for_wholes, for_strings]: [&str; 2], order: &[usize]| match &wholes {
        Some(wholes) => {
            Attribute::ints(for_wholes, order.iter().map(|&class| wholes[class]).collect())
        }
        None => Attribute::strings(
            for_strings,
            order.iter().map(|&class| labels[class].to_string()).collect(),
        ),
    };
    chain.graph.output.push(ValueInfo::rows(
        "label",
        if wholes.is_some() { INT64 } else { STRING },
        None,
    ));
    let targets = Attribute::int("targets", count as i64);
    if let [(a, b)] = pairwise.sigmoids[..] {
        // SVMClassifier couples even two classes by iteration, and calls anything near ½ a tie.
        attributes.push(Attribute::int("n_supports", pairwise.coefficients.len() as i64));
        chain.add(ML, "SVMRegressor", &["decision"], attributes);
        let signs = if pairwise.classes[0] == 0 { [-1.0, 1.0] } else { [1.0, -1.0] };
        let line = vec![
            targets,
            Attribute::floats("coefficients", signs.map(|sign| sign * a)),
            Attribute::floats("intercepts", signs.map(|sign| sign * b)),
        ];
        chain.add(ML, "LinearRegressor", &["logits"], line);
        chain.add("", "Sigmoid", &["probabilities"], Vec::new());
    } else {
        attributes.push(listed(["classlabels_ints", "classlabels_strings"], &pairwise.classes));
        attributes.push(Attribute::ints(
            "vectors_per_class",
            pairwise.class_sizes.iter().map(|&size| size as i64).collect(),
        ));
        if pairwise.sigmoids.is_empty() {
            chain.add(ML, "SVMClassifier", &["label", "scores"], attributes);
            return Ok(());
        }
        attributes.push(Attribute::floats("prob_a", pairwise.sigmoids.iter().map(|&(a, _)| a)));
        attributes.push(Attribute::floats("prob_b", pairwise.sigmoids.iter().map(|&(_, b)| b)));
        chain.add(ML, "SVMClassifier", &["voted", "coupled"], attributes);
        let into_sorted_order = (0..count).flat_map(|sorted| {
            pairwise.classes.iter().map(move |&class| f64::from(class == sorted))
        });
        chain.add(
            ML,
            "LinearRegressor",
            &["probabilities"],
            vec![
                targets,
                Attribute::floats("coefficients", into_sorted_order),
                Attribute::floats("intercepts", vec![0.0; count]),
            ],
        );
    }
    // The operator's own label goes by votes, and the service's by weight × probability.
    let weights = model.predictor.svm().probability_weights();
    if !weights.is_empty() {
        chain.apply("Mul", weights, "weighted");
    }
    chain.add(
        "",
        "ArgMax",
        &["likeliest"],
        vec![Attribute::int("axis", 1), Attribute::int("keepdims", 0)],
    );
    let names = listed(["values_int64s", "values_strings"], &Vec::from_iter(0..count));
    chain.add(
        ML,
        "LabelEncoder",
        &["label"],
        vec![Attribute::ints("keys_int64s", (0..count as i64).collect()), names],
    );
    chain.graph.output.push(ValueInfo::rows("probabilities", FLOAT, Some(count)));
    Ok(())
}
