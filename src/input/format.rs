//! Which format a body has.

use encoding_rs::{Encoding, UTF_8};

use super::Options;
use crate::error::{Error, Kind, Result, quoted};

const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
/// Old `.xls` files start so, and so does a workbook with a password.
pub const COMPOUND_FILE_MAGIC: &[u8] = b"\xd0\xcf\x11\xe0";
const SAMPLE_BYTES: usize = 1 << 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Json,
    JsonLines,
    Csv,
    Tsv,
    Libsvm,
    Npy,
    Parquet,
    Xlsx,
}

impl Format {
    pub const NAMES: &[&str] = &["json", "jsonl", "csv", "tsv", "libsvm", "npy", "parquet", "xlsx"];
    pub const PARQUET_TYPE: &str = "application/vnd.apache.parquet";
    pub const XLSX_TYPE: &str = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet";

    /// By its name, or by a file's extension.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_str() {
            "json" => Self::Json,
            "jsonl" | "ndjson" => Self::JsonLines,
            "csv" => Self::Csv,
            "tsv" | "tab" => Self::Tsv,
            "libsvm" | "svm" | "svmlight" => Self::Libsvm,
            "npy" => Self::Npy,
            "parquet" | "pq" => Self::Parquet,
            "xlsx" | "xlsm" => Self::Xlsx,
            _ => return None,
        })
    }

    /// Whether it has a grid of cells, in which a header may or may not be the first row.
    pub fn is_grid(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv | Self::Xlsx)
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
            Self::PARQUET_TYPE | "application/x-parquet" | "application/parquet" => Self::Parquet,
            Self::XLSX_TYPE => Self::Xlsx,
            ""
            | "application/x-www-form-urlencoded"
            | "text/plain"
            | "application/octet-stream" => return Ok(None),
            _ => {
                return Err(unsupported(&format!("the type {} is not supported", quoted(essence))));
            }
        }))
    }

    fn of_magic(bytes: &[u8]) -> Option<Self> {
        let magic: [(&[u8], Self); 4] = [
            (b"PAR1\x15", Self::Parquet),
            (b"\x93NUMPY", Self::Npy),
            (ZIP_MAGIC, Self::Xlsx),
            (COMPOUND_FILE_MAGIC, Self::Xlsx),
        ];
        // A Parquet file that is whole, encrypted or not, also ends as it starts.
        let is_parquet =
            [b"PAR1", b"PARE"].iter().any(|&end| bytes.starts_with(end) && bytes.ends_with(end));
        let found = magic.into_iter().find(|(start, _)| bytes.starts_with(start));
        found.map(|(_, format)| format).or(is_parquet.then_some(Self::Parquet))
    }

    /// For text that nobody named a format for.
    fn of_text(bytes: &[u8]) -> Self {
        let (text, ..) = UTF_8.decode(&bytes[..bytes.len().min(SAMPLE_BYTES)]);
        let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        let is_entry = |word: &str| {
            word.split_once(':').is_some_and(|(index, value)| {
                (index == "qid" || index.parse::<u32>().is_ok()) && value.parse::<f64>().is_ok()
            })
        };
        let is_libsvm = |line: &str| {
            let mut words = line.split('#').next().unwrap_or_default().split_whitespace();
            words.next().is_some_and(|first| first.parse::<f64>().is_ok() || is_entry(first))
                && words.next().is_some_and(is_entry)
        };
        let is_json = |line: &str| serde_json::from_str::<serde::de::IgnoredAny>(line).is_ok();
        match lines.clone().next() {
            Some(first) if first.starts_with(['{', '[']) => {
                if lines.nth(1).is_some() && is_json(first) { Self::JsonLines } else { Self::Json }
            }
            _ if lines.take(10).any(is_libsvm) => Self::Libsvm,
            _ => Self::Csv,
        }
    }
}

/// What the sender said about a body, or about a form's file.
pub struct Labelling {
    pub media_type: String,
    pub charset: Option<String>,
    /// For a form's file.
    pub file_name: Option<String>,
}

impl Labelling {
    pub fn new(content_type: &str, file_name: Option<String>) -> Self {
        let content_type = content_type.to_ascii_lowercase();
        let mut parts = content_type.split(';').map(str::trim);
        Self {
            media_type: parts.next().unwrap_or_default().into(),
            charset: parts.find_map(|part| Some(part.strip_prefix("charset=")?.replace('"', ""))),
            file_name,
        }
    }

    /// That of the option `charset`, or else of the media type, or else UTF-8.
    pub fn encoding(&self, options: &Options) -> Result<&'static Encoding> {
        let Some(name) = options.text("charset")?.or_else(|| self.charset.clone()) else {
            return Ok(UTF_8);
        };
        Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| {
            let advice = "try utf-8, windows-1252 or utf-16le";
            Error::option("charset", format!("{} is not known; {advice}", quoted(&name)))
        })
    }

    /// The `Content-Encoding` that the file's name stands for.
    pub fn compression(&self) -> &'static str {
        match self.file_name.as_deref().and_then(|name| name.rsplit_once('.')) {
            Some((_, extension)) if extension.eq_ignore_ascii_case("gz") => "gzip",
            Some((_, extension)) if extension.eq_ignore_ascii_case("zst") => "zstd",
            _ => "",
        }
    }

    /// A binary format shows itself. Text goes by its name, then its type, then how it starts.
    pub fn format(&self, bytes: &[u8]) -> Result<Format> {
        let by_type = Format::of_media_type(&self.media_type);
        let told = match &self.file_name {
            None => by_type?,
            Some(name) => {
                let extension = name.rsplit('.').nth(usize::from(!self.compression().is_empty()));
                extension.and_then(Format::named).or(by_type.ok().flatten())
            }
        };
        if let Some(format) = Format::of_magic(bytes).or(told) {
            return Ok(format);
        }
        match Format::of_text(bytes) {
            Format::Csv if memchr::memchr2(b'\n', b'\r', bytes).is_none() => {
                Err(self.not_a_table())
            }
            format => Ok(format),
        }
    }

    fn not_a_table(&self) -> Error {
        if self.file_name.as_deref() == Some("") {
            return unsupported("`data` is not a file; with curl, write `-F data=@file.csv`");
        }
        let message = "the body is not JSON; for a CSV or another file, use `curl --data-binary @file` (not `-d`, which strips line ends) \
                       with its Content-Type, such as text/csv, or with `format`";
        Error::unreadable("invalid_json", message)
    }
}

fn unsupported(cause: &str) -> Error {
    let message = format!(
        "{cause}; give `format` as one of {}, or send a type such as application/json or text/csv",
        Format::NAMES.join(", ")
    );
    Error::new(Kind::UnsupportedMedia, "unsupported_media_type", message).field("format")
}
