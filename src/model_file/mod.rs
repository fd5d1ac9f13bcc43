//! Models as files: the native format, which is also how they are stored, LIBSVM's and ONNX.
//!
//! An export either predicts as the service does or is refused with the reason.

pub mod libsvm_reader;
pub mod libsvm_writer;
pub mod native;
pub mod onnx;
mod onnx_check;
mod onnx_proto;
mod pairwise;
mod tensors;

use crate::error::{Error, Result, quoted};
use crate::model::{Model, Role};

fn cannot_export(format: &str, reason: impl std::fmt::Display) -> Error {
    Error::unusable(
        "cannot_export",
        format!("{format} cannot hold this model: {reason}. `format=native` holds any model"),
    )
    .field("format")
}

fn refuse_categories(model: &Model, format: &str) -> Result<()> {
    match model.pipeline.schema.used().find(|field| matches!(field.role, Role::Category { .. })) {
        Some(field) => Err(cannot_export(
            format,
            format!("it takes numbers only, and column {} holds categories", quoted(&field.name)),
        )),
        None => Ok(()),
    }
}
