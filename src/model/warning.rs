//! What a caller should know about a model or an answer that was still given.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(from = "Stored")]
pub struct Warning {
    pub code: WarningCode,
    pub severity: Severity,
    pub message: String,
}

/// The severity follows from the code, so that stored warnings need not have one.
#[derive(Deserialize)]
struct Stored {
    code: WarningCode,
    message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// The model or the answer is probably useless.
    Serious,
    Note,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum WarningCode {
    AssumedKind,
    AssumedType,
    BadlyScaled,
    BreaksCallers,
    ClassDropped,
    ColumnLeftOut,
    /// Only on one-class models of format 1, which flag half their rows.
    DefaultNu,
    FilledIn,
    HeaderIgnored,
    LowRecall,
    MostlySupportVectors,
    NoBetterThanBaseline,
    NotConvex,
    NotPromoted,
    OptionsDropped,
    OutOfRange,
    PossibleLeak,
    PossibleMissingMarker,
    PredictsOneClass,
    SimilarLabels,
    SkippedRows,
    TargetIgnored,
    TotalsSkipped,
    UnequalClasses,
    UnknownLabels,
    UnseenCategory,
    UnusedOption,
    WildValues,
}

impl Warning {
    pub fn new(code: WarningCode, message: impl Into<String>) -> Self {
        use WarningCode::{
            BadlyScaled, DefaultNu, NoBetterThanBaseline, OutOfRange, PossibleLeak,
            PredictsOneClass,
        };
        let is_serious = matches!(
            code,
            BadlyScaled
                | DefaultNu
                | NoBetterThanBaseline
                | OutOfRange
                | PossibleLeak
                | PredictsOneClass
        );
        Self {
            code,
            severity: if is_serious { Severity::Serious } else { Severity::Note },
            message: message.into(),
        }
    }
}

impl From<Stored> for Warning {
    fn from(Stored { code, message }: Stored) -> Self {
        Self::new(code, message)
    }
}
