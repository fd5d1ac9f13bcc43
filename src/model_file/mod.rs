//! Models as files: the native format, which is also how they are stored, LIBSVM's and ONNX.
//!
//! An export either predicts as the service does or is refused with the reason.

pub mod attachments;
mod format_1;
pub mod libsvm_reader;
pub mod libsvm_writer;
pub mod native;
pub mod onnx;
mod onnx_check;
mod onnx_graph;
mod onnx_proto;
mod pairwise;
mod tensors;

use crate::error::{Error, Result, quoted};
use crate::model::Model;
use crate::model::encoding::Encoding;

fn cannot_export(format: &str, reason: impl std::fmt::Display) -> Error {
    Error::unusable(
        "cannot_export",
        format!("{format} cannot hold this model: {reason}. `format=native` holds any model"),
    )
    .field("format")
}

fn refuse_laplace(model: &Model, format: &str) -> Result<()> {
    match model.predictor.svm().kernel {
        svm::Kernel::Laplace { .. } => {
            Err(cannot_export(format, "it has no Laplace kernel; train with `kernel=rbf`"))
        }
        _ => Ok(()),
    }
}

fn refuse_all_but_numbers(model: &Model, format: &str) -> Result<()> {
    for column in model.pipeline.schema.used() {
        let held = match column.encoding {
            Encoding::Number(_) => continue,
            Encoding::Category(_) => "categories",
            Encoding::Text(_) => "text",
            Encoding::Date(_) => "dates",
            Encoding::Vector(_) => "vectors",
        };
        return Err(cannot_export(
            format,
            format!("it takes numbers only, and column {} holds {held}", quoted(column.name)),
        ));
    }
    Ok(())
}
