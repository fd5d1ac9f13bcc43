use crate::error::{Error, Kind, Result, quoted};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Json,
    JsonLines,
    Csv,
    Tsv,
    Libsvm,
    Npy,
}

impl Format {
    pub const NAMES: &[&str] = &["json", "jsonl", "csv", "tsv", "libsvm", "npy"];

    /// By its name, or by a file's extension.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_str() {
            "json" => Self::Json,
            "jsonl" | "ndjson" => Self::JsonLines,
            "csv" | "data" => Self::Csv,
            "tsv" | "tab" => Self::Tsv,
            "libsvm" | "svm" | "svmlight" => Self::Libsvm,
            "npy" => Self::Npy,
            _ => return None,
        })
    }

    /// `None` for the types that clients send when they were not told one.
    fn of_media_type(essence: &str) -> Result<Option<Self>> {
        Ok(Some(match essence {
            "application/json" => Self::Json,
            "application/x-ndjson" | "application/jsonl" | "application/x-jsonlines" => {
                Self::JsonLines
            }
            "text/csv" | "application/csv" | "application/vnd.ms-excel" => Self::Csv,
            "text/tab-separated-values" => Self::Tsv,
            "text/x-libsvm" => Self::Libsvm,
            "application/x-npy" => Self::Npy,
            ""
            | "application/x-www-form-urlencoded"
            | "text/plain"
            | "application/octet-stream" => return Ok(None),
            _ => {
                return Err(unsupported(&format!("the type {} is not supported", quoted(essence))));
            }
        }))
    }
}

/// What the sender said about a body, or about a form's file.
pub struct Labelling {
    pub media_type: String,
    /// For a form's file, in lower case.
    pub file_name: Option<String>,
}

impl Labelling {
    /// The `Content-Encoding` that the file's name stands for.
    pub fn compression(&self) -> &'static str {
        match self.file_name.as_deref().and_then(|name| name.rsplit_once('.')) {
            Some((_, "gz")) => "gzip",
            Some((_, "zst")) => "zstd",
            _ => "",
        }
    }

    pub fn format(&self) -> Result<Option<Format>> {
        let by_type = Format::of_media_type(&self.media_type);
        let Some(name) = &self.file_name else { return by_type };
        let extension = name.rsplit('.').nth(usize::from(!self.compression().is_empty()));
        let untold = || match name.as_str() {
            "" => unsupported("`data` has no file name; with curl, write `-F data=@file.csv`"),
            _ => {
                unsupported(&format!("the file's name, {}, does not tell its format", quoted(name)))
            }
        };
        extension.and_then(Format::named).or(by_type.ok().flatten()).ok_or_else(untold).map(Some)
    }
}

fn unsupported(cause: &str) -> Error {
    let message = format!(
        "{cause}; give `format` as one of {}, or send application/json, application/x-ndjson, text/csv, \
         text/tab-separated-values, text/x-libsvm or application/x-npy",
        Format::NAMES.join(", ")
    );
    Error::new(Kind::UnsupportedMedia, "unsupported_media_type", message).field("format")
}
