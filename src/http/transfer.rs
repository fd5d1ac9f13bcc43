//! Model files out and in.

use axum::extract::{Path, Request, State};
use axum::http::header::{CONTENT_DISPOSITION, LINK};
use axum::response::{AppendHeaders, IntoResponse, Response};
use serde::Deserialize;

use super::extract::{Chosen, Query, VERSION};
use super::work::Work;
use super::{App, reply};
use crate::error::{Error, Kind, Result};
use crate::input::decode_text;
use crate::input::options::{Shape, Spec, one_of, spec, variant};
use crate::jobs::PUBLISHING;
use crate::model::read_metadata;
use crate::model_file::attachments::{ATTACHMENTS, attach};
use crate::model_file::{libsvm_reader, libsvm_writer, native, onnx};
use crate::registry::{Publication, check_id};
use crate::store::{Description, Promotion};

const EXPORTS: &[&str] = &["native", "libsvm", "libsvm-range", "onnx"];
const IMPORTS: &[&str] = &["native", "libsvm"];

pub const EXPORTING: &[Spec] = &[spec(
    "format",
    Shape::Choice(EXPORTS),
    "`native` by default. `libsvm-range` is the scaler, for `svm-scale -r`.",
)];
pub const IMPORTING: &[&[Spec]] = &[
    &[spec("format", Shape::Choice(IMPORTS), "By default it is told from the file.")],
    ATTACHMENTS,
    PUBLISHING,
];

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum FileFormat {
    Native,
    Libsvm,
    LibsvmRange,
    Onnx,
}

/// Export a model
///
/// A format that would predict differently from the service is refused with the reason. The LIBSVM
/// file of a model with a scaler takes rows that `svm-scale -r` has scaled with its range file; it
/// is then named `….scaled.model`, and `Link` points to the range file.
#[utoipa::path(get, path = "/models/{id}/export", tag = "files",
    responses((status = 200, description = "The file", content(("application/octet-stream"), ("text/plain")))))]
pub async fn export(
    State(app): State<App>,
    Query(options): Query,
    Chosen(loaded): Chosen,
) -> Result<Response> {
    options.allow_only(&[EXPORTING, VERSION])?;
    let format = options.choice("format", EXPORTS)?.unwrap_or(FileFormat::Native);
    let work = Work::on(app, &loaded);
    // ONNX is checked by scoring with it.
    let bytes = if format == FileFormat::Onnx { usize::MAX } else { loaded.bytes() };
    let writing = work.run_over(bytes, move |control| {
        const BINARY: &str = "application/octet-stream";
        const TEXT: &str = "text/plain; charset=utf-8";
        let (model, id, version) = (&loaded.model, &loaded.id, loaded.version);
        let (svm, needs_range) = (model.predictor.svm(), format == FileFormat::Libsvm && model.pipeline.scaler.is_some());
        let numbers = svm.support_vectors.stored() + svm.support_rows.len() * svm.classes().max(4) + 2 * model.pipeline.schema.width();
        let held = control.memory.reserve(match format {
            FileFormat::Native => 2 * model.file_bytes(),
            FileFormat::Libsvm => numbers * 48,
            FileFormat::LibsvmRange => model.pipeline.schema.width() * 96,
            FileFormat::Onnx => numbers * 20,
        })?;
        let (bytes, media_type, extension) = match format {
            FileFormat::Native => (native::write(model)?, BINARY, "widelane"),
            FileFormat::Libsvm => (libsvm_writer::write(model)?, TEXT, if needs_range { "scaled.model" } else { "model" }),
            FileFormat::LibsvmRange => (libsvm_writer::range(model)?, TEXT, "range"),
            FileFormat::Onnx => (onnx::write(model, control)?, BINARY, "onnx"),
        };
        let name = (CONTENT_DISPOSITION, format!("attachment; filename=\"{id}-{version}.{extension}\""));
        let range = needs_range.then(|| (LINK, format!("</models/{id}/export?format=libsvm-range&version={version}>; rel=\"related\"; title=\"scale rows with svm-scale -r first\"")));
        Ok((AppendHeaders([name].into_iter().chain(range)), reply::accounted(media_type, bytes, held)).into_response())
    });
    writing.await
}

/// Import a model
///
/// A native or LIBSVM model file becomes the next version of the id.
#[utoipa::path(post, path = "/models/{id}/import", tag = "files",
    request_body(content(("application/octet-stream"), ("text/plain")), description = "The file, alone or as `data` in a form"),
    responses((status = 201, description = "The model", body = Description)))]
pub async fn import(
    State(app): State<App>,
    Path(id): Path<String>,
    request: Request,
) -> Result<Response> {
    check_id(&id)?;
    let work = Work::new(app);
    let payload = work.receive(request).await?;
    let reading = app.bulk.run(move || {
        let bounds = work.bounds();
        let (bytes, labelling, options) = payload.unpack(bounds)?;
        options.allow_only(IMPORTING)?;
        let format = options.one("format", one_of(IMPORTS), |name| {
            variant(name).filter(|_| IMPORTS.contains(&name))
        })?;
        // A safetensors file has its JSON after eight bytes of length.
        let mut model = match format.unwrap_or(if bytes.get(8) == Some(&b'{') {
            FileFormat::Native
        } else {
            FileFormat::Libsvm
        }) {
            FileFormat::Native => match ATTACHMENTS.iter().find(|spec| options.has(spec.name)) {
                Some(spec) => return Err(Error::option(spec.name, "is only for a LIBSVM file")),
                None => native::read(&bytes, bounds)?,
            },
            _ => {
                let (text, _held) = decode_text(&bytes, labelling.encoding(&options)?, bounds)
                    .map_err(not_a_model)?;
                attach(libsvm_reader::read(&text, bounds)?, &options)?
            }
        };
        // Another id's version numbers mean nothing here.
        model.report.provenance.like = None;
        if let Some(metadata) = read_metadata(&options)? {
            model.report.provenance.metadata = metadata;
        }
        bounds.check_features(model.pipeline.schema.width())?;
        bounds.check_classes(model.predictor.svm().classes())?;
        let promotion = Promotion { promote: options.flag("promote")?, min_score: None };
        Ok((Publication::new(model, bounds.memory)?, promotion))
    });
    let (publication, promotion) = reading.await?;
    app.registry.check_replaceable(&id, &publication.signature(), promotion).await?;
    Ok(reply::created(&app.registry.publish(id, publication, promotion, None).await?))
}

fn not_a_model(error: Error) -> Error {
    let message = "this is neither a native nor a LIBSVM model file; a pickle or ONNX file cannot be imported, but examples/from_sklearn.py converts a scikit-learn model";
    if error.kind == Kind::Unreadable {
        Error::unusable("invalid_model_file", message)
    } else {
        error
    }
}
