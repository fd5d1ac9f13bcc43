//! Where a version came from: the options that it was asked for, its data, and the caller's notes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use crate::error::{Error, Result, quoted};
use crate::input::Options;

const MOST_METADATA_ENTRIES: usize = 32;
/// In bytes, over all keys and values.
const MOST_METADATA: usize = 4096;
const LONGEST_FILE_NAME: usize = 255;

/// Versions of format 1 and LIBSVM imports have neither `options` nor `data`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Provenance {
    /// The options as they were asked for, which `like` repeats. A list of weights is not kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub options: Option<Map<String, Value>>,
    /// The version that `like` took options from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub like: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<DataFile>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(required = false)]
    pub metadata: Metadata,
}

pub type Metadata = BTreeMap<String, String>;

/// The body that held the rows, or a form's file, after decompression.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DataFile {
    pub sha256: String,
    pub bytes: usize,
    /// A form's file has one.
    pub name: Option<String>,
}

impl DataFile {
    pub fn new(sent: &[u8], name: Option<String>) -> Self {
        let name = name.filter(|name| !name.is_empty());
        Self {
            sha256: Sha256::digest(sent).iter().map(|byte| format!("{byte:02x}")).collect(),
            bytes: sent.len(),
            name: name.map(|name| name.chars().take(LONGEST_FILE_NAME).collect()),
        }
    }
}

/// The option `metadata`, if it was given.
pub fn read_metadata(options: &Options) -> Result<Option<Metadata>> {
    let example = r#"a map of strings like {"owner": "risk"}; in a query, owner:risk,run:7"#;
    let Some(entries) = options.map("metadata", example, |item| item.split_once(':'))? else {
        return Ok(None);
    };
    let as_text = |(key, value): (String, Value)| match value {
        Value::String(text) => Ok((key, text)),
        Value::Number(_) | Value::Bool(_) => Ok((key, value.to_string())),
        _ => Err(Error::option("metadata", format!("must have a string for {}", quoted(&key)))),
    };
    let metadata: Metadata = entries.into_iter().map(as_text).collect::<Result<_>>()?;
    let bytes: usize = metadata.iter().map(|(key, value)| key.len() + value.len()).sum();
    if metadata.len() > MOST_METADATA_ENTRIES || bytes > MOST_METADATA {
        let limit = format!("may have {MOST_METADATA_ENTRIES} entries and {MOST_METADATA} bytes");
        return Err(Error::option("metadata", limit));
    }
    Ok(Some(metadata))
}
