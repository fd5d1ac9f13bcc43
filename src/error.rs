//! The one error type: what a caller is told, and which kind of fault it is.

use std::borrow::Cow;
use std::fmt::{self, Display};

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each has one HTTP status.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Kind {
    Unreadable,
    Unauthorized,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    TooSlow,
    Conflict,
    TooLarge,
    UnsupportedMedia,
    Unusable,
    Busy,
    Unavailable,
    #[default]
    Internal,
}

#[derive(Debug, Clone)]
pub struct Error {
    pub kind: Kind,
    pub details: Box<Details>,
}

/// What was wrong, and what would work.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = Error, examples(json!({"error": "row 3 has 2 values, the model takes 4", "code": "wrong_width", "row": 3})))]
pub struct Details {
    pub error: String,
    #[schema(value_type = String)]
    pub code: Cow<'static, str>,
    /// The option or part of the body to blame.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// The row to blame, counted from 1 without the header.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row: Option<usize>,
    /// The line of a text file to blame, counted from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// The name of the column to blame, or its number from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<String>,
}

/// Where a row is, for a person looking for it.
#[derive(Debug, Clone, Copy)]
pub struct Place {
    /// From 0.
    pub row: usize,
    pub line: Option<usize>,
}

impl Place {
    pub fn row(row: usize) -> Self {
        Self { row, line: None }
    }
}

impl Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) if line != self.row + 1 => write!(out, "row {} (line {line})", self.row + 1),
            _ => write!(out, "row {}", self.row + 1),
        }
    }
}

impl Error {
    pub fn new(kind: Kind, code: &'static str, message: impl Into<String>) -> Self {
        let details = Details {
            error: message.into(),
            code: code.into(),
            field: None,
            row: None,
            line: None,
            column: None,
        };
        Self { kind, details: Box::new(details) }
    }

    pub fn unreadable(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(Kind::Unreadable, code, message)
    }

    pub fn unusable(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(Kind::Unusable, code, message)
    }

    /// An option's value cannot be used; the message follows its name.
    pub fn option(name: &str, message: impl Display) -> Self {
        Self::unusable("invalid_option", format!("`{name}` {message}")).field(name)
    }

    /// The input has more of something than a setting allows.
    pub fn past_limit(
        kind: Kind,
        code: &'static str,
        what: impl Display,
        setting: &str,
        limit: impl Display,
    ) -> Self {
        Self::new(
            kind,
            code,
            format!("{what}; the limit is {limit} (the server's `{setting}` setting)"),
        )
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(Kind::Internal, "internal", message)
    }

    pub fn panicked() -> Self {
        Self::internal("a fault in widelane stopped this request; the server's log has the details")
    }

    pub fn field(mut self, field: &str) -> Self {
        self.details.field = Some(field.into());
        self
    }

    pub fn at(mut self, place: Place) -> Self {
        (self.details.row, self.details.line) = (Some(place.row + 1), place.line);
        self
    }

    pub fn line(mut self, line: usize) -> Self {
        self.details.line = Some(line);
        self
    }

    pub fn column(mut self, column: impl ToString) -> Self {
        self.details.column = Some(column.to_string());
        self
    }

    /// Puts some context before the message.
    pub fn within(mut self, context: impl Display) -> Self {
        self.details.error = format!("{context}: {}", self.details.error);
        self
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.details.error)
    }
}

/// A user's text for a message: in quotes, and cut short.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// The first few items, with commas between them.
pub fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    const SHOWN: usize = 12;
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

impl From<svm::OutOfMemory> for Error {
    fn from(refusal: svm::OutOfMemory) -> Self {
        let (needed, limit) = (ByteSize(refusal.needed as u64), ByteSize(refusal.limit as u64));
        if !refusal.could_fit {
            Self::past_limit(
                Kind::TooLarge,
                "too_large",
                format!("this needs at least {needed} of memory"),
                "memory_limit",
                limit,
            )
        } else {
            let message = format!(
                "other work leaves no room for {needed} in the memory limit of {limit}; retry shortly, send less, or raise `memory_limit`"
            );
            Self::new(Kind::Unavailable, "memory_full", message)
        }
    }
}

impl From<svm::Error> for Error {
    fn from(error: svm::Error) -> Self {
        const ADVICE: &str = "try `scale=standard`, a smaller `c` or a larger `tol`";
        match error {
            svm::Error::Cancelled => Self::new(Kind::Conflict, "cancelled", "the training was cancelled"),
            svm::Error::TimedOut { .. } => {
                Self::unusable("not_converged", format!("{error}; raise `time_limit`, or {ADVICE}")).field("time_limit")
            }
            svm::Error::TooManyIterations { .. } => Self::unusable("too_slow", error.to_string()),
            svm::Error::Stalled { .. } => Self::unusable("not_converged", format!("{error}; {ADVICE}")),
            svm::Error::NotSeparable => {
                Self::unusable("not_separable", "the classes cannot be separated under a hard margin; give a finite `c`, or try another `kernel`").field("c")
            }
            svm::Error::VanishingMargin => {
                Self::unusable("vanishing_margin", "the classes overlap so much that no margin is left at this `nu`; raise `nu`, or use `type=c_svc`").field("nu")
            }
            svm::Error::InfeasibleNu { largest } => {
                // Rounded down, so that the number shown is itself feasible.
                let largest = (largest * 1e6 + 1e-7).floor() / 1e6;
                Self::unusable("infeasible_nu", format!("`nu` is infeasible for classes of these sizes; the largest feasible is {largest}")).field("nu")
            }
            svm::Error::NotFinite { .. } => {
                Self::unusable("not_finite", format!("{error}; look for huge values, or try `scale=standard` or a smaller `gamma` or `degree`"))
            }
            svm::Error::Invalid(_) => Self::unusable("invalid_data", error.to_string()),
            svm::Error::OutOfMemory(refusal) => refusal.into(),
        }
    }
}
