//! An inference request, as a thin layer on the same prediction as `/predict`.

use std::io::Write;
use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use svm::Control;
use utoipa::ToSchema;

use super::output::{OUTPUT_NAMES, OutputTensor};
use crate::error::{Error, Result, listed, quoted};
use crate::http::answer::Field;
use crate::http::body::header;
use crate::http::work::Work;
use crate::http::{App, reply};
use crate::input::{Bounds, Format, Payload, Table, Tensor, read_tensors};
use crate::model::{Detail, Model, Predictions};
use crate::registry::Loaded;

const HEADER_LENGTH: &str = "inference-header-content-length";

/// Unknown fields are ignored, because clients add their own.
#[derive(Deserialize, ToSchema)]
pub struct InferenceRequest<'a> {
    id: Option<String>,
    #[serde(borrow)]
    inputs: Vec<Tensor<'a>>,
    /// `predict` alone by default; also `decision_function` and `predict_proba`.
    #[schema(inline)]
    outputs: Option<Vec<RequestedOutput>>,
    #[schema(inline)]
    parameters: Option<Parameters>,
}

#[derive(Deserialize, ToSchema)]
struct RequestedOutput {
    name: String,
    #[schema(inline)]
    parameters: Option<Parameters>,
}

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
struct Parameters {
    /// On the request: whether outputs come back in binary.
    binary_data_output: Option<bool>,
    /// On an output: the same for it alone.
    binary_data: Option<bool>,
}

#[derive(Serialize, ToSchema)]
pub struct InferenceResponse<'a> {
    model_name: &'a str,
    model_version: String,
    id: String,
    outputs: Vec<OutputTensor<'a>>,
    /// `warnings` says if a cell was filled in, unseen or out of range.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    parameters: Option<serde_json::Value>,
}

struct Asked {
    id: Option<String>,
    /// Each one's place in [`OUTPUT_NAMES`], and whether it goes back in binary.
    outputs: Vec<(usize, bool)>,
}

pub async fn infer(app: App, loaded: Arc<Loaded>, request: Request) -> Result<Response> {
    let json_length = request
        .headers()
        .contains_key(HEADER_LENGTH)
        .then(|| header(request.headers(), HEADER_LENGTH).parse().unwrap_or(usize::MAX));
    let request_id = header(request.headers(), crate::http::middleware::REQUEST_ID).to_owned();
    let read = move |loaded: &Loaded, payload, bounds: Bounds<'_>| {
        read(&loaded.model, &payload, bounds, json_length)
    };
    Work::score(
        app,
        loaded,
        request,
        read,
        Model::prediction_cycles,
        move |loaded, mut table, asked, control| {
            let is_bare = asked.outputs.iter().all(|&(at, _)| at == 0);
            let detail = if is_bare { Detail::Predictions } else { Detail::All };
            let predictions = loaded.model.predict(&mut table, false, detail, control)?;
            app.registry.count(loaded, table.len(), &predictions);
            answer(loaded, &predictions, &asked.outputs, asked.id.unwrap_or(request_id), control)
        },
    )
    .await
}

fn read(
    model: &Model,
    payload: &Payload,
    bounds: Bounds<'_>,
    json_length: Option<usize>,
) -> Result<(Table, Asked)> {
    let bytes = payload.decompressed(bounds)?;
    let too_long = || {
        Error::unreadable(
            "invalid_tensor",
            "Inference-Header-Content-Length must be the length of the JSON at the start of the body",
        )
    };
    let (json, binary) =
        bytes.split_at_checked(json_length.unwrap_or(bytes.len())).ok_or_else(too_long)?;
    let request: InferenceRequest<'_> = serde_json::from_slice(json).map_err(|error| {
        let message = format!("the body is not an inference request: {error}");
        if error.is_data() {
            Error::unusable("invalid_request", message)
        } else {
            Error::unreadable("invalid_json", message)
        }
    })?;
    let all_binary =
        request.parameters.and_then(|parameters| parameters.binary_data_output).unwrap_or(false);
    let available = || (0..OUTPUT_NAMES.len()).filter(|&at| model.outputs()[at]);
    let requested = |output: &RequestedOutput| {
        let unknown = || {
            Error::option(
                "outputs",
                format!(
                    "asks for {}; this model has {}",
                    quoted(&output.name),
                    listed(available().map(|at| OUTPUT_NAMES[at]))
                ),
            )
        };
        let at = available().find(|&at| OUTPUT_NAMES[at] == output.name).ok_or_else(unknown)?;
        Ok((
            at,
            output.parameters.and_then(|parameters| parameters.binary_data).unwrap_or(all_binary),
        ))
    };
    let mut outputs =
        request.outputs.iter().flatten().map(requested).collect::<Result<Vec<_>>>()?;
    if outputs.len() > OUTPUT_NAMES.len() {
        return Err(Error::option("outputs", "names an output twice"));
    }
    if outputs.is_empty() {
        outputs.push((0, all_binary));
    }
    let table = read_tensors(
        &request.inputs,
        binary,
        &model.pipeline.schema.expected(Format::Json, false),
        bounds,
    )?;
    Ok((table, Asked { id: request.id, outputs }))
}

fn answer(
    loaded: &Loaded,
    predictions: &Predictions,
    outputs: &[(usize, bool)],
    id: String,
    control: &Control,
) -> Result<Response> {
    let fields = Field::all(&loaded.model, predictions);
    let in_binary = outputs.iter().filter(|&&(_, is_binary)| is_binary);
    let _binary = control.memory.reserve(in_binary.map(|&(at, _)| fields[at].size()).sum())?;
    let mut binary = Vec::new();
    let warnings: Vec<&str> = predictions
        .irregularities
        .warnings
        .iter()
        .map(|warning| warning.message.as_str())
        .collect();
    let response = InferenceResponse {
        model_name: &loaded.id,
        model_version: loaded.version.to_string(),
        id,
        outputs: outputs
            .iter()
            .map(|&(at, is_binary)| {
                OutputTensor::new(OUTPUT_NAMES[at], fields[at], is_binary.then_some(&mut binary))
            })
            .collect(),
        parameters: (!warnings.is_empty())
            .then(|| serde_json::json!({"warnings": warnings.join("\n")})),
    };
    if binary.is_empty() {
        return reply::json(&response, &control.memory);
    }
    let mut buffer = reply::Buffer::new(&control.memory);
    let written = serde_json::to_writer(&mut buffer, &response).map_err(std::io::Error::from);
    let json_length = buffer.len();
    let written = written.and_then(|()| {
        binary.chunks(reply::Buffer::LARGEST_PIECE).try_for_each(|piece| buffer.write_all(piece))
    });
    let mut reply = buffer.into_response("application/octet-stream", written)?;
    reply.headers_mut().insert(HEADER_LENGTH, json_length.into());
    Ok(reply)
}
