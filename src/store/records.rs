//! Describing stored versions, one at a time or a page at a time.

use serde::Serialize;
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::query::Query;
use sqlx::{Any, Row};
use svm::{Budget, Reservation};
use utoipa::ToSchema;

use super::live::{LiveVersion, signature_of};
use super::{Store, from_json, number, timestamp, undamaged};
use crate::error::{Error, Result};
use crate::model::{Change, Report, Score, Validation, WarningCode};

/// A page ends early once its records have this many bytes.
const PAGE_BYTES: usize = 2 << 20;
/// What a record takes when fetched and parsed, for each of its bytes.
const RECORD_GROWTH: usize = 8;

/// One version of a model.
#[derive(Serialize, ToSchema)]
#[schema(as = Model)]
pub struct Description {
    pub id: String,
    pub version: u32,
    /// Whether this is the version that answers when none is named.
    pub live: bool,
    #[schema(format = DateTime)]
    pub created_at: String,
    /// In a list of versions, how this one would break the callers of the live one. After a
    /// promotion, how it breaks those of the one that it replaced.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub breaks: Vec<String>,
    /// If it was validated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<Score>,
    /// In a list of versions, what differs from the one before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<Change>>,
    #[serde(flatten)]
    pub report: Report,
}

/// A page of versions as they are stored, to be read off the threads that serve requests.
pub struct Records {
    rows: Vec<AnyRow>,
    live: Option<LiveVersion>,
    /// The version before the first, if there is one.
    preceding: Vec<AnyRow>,
    pub bytes: usize,
    /// The cursor of the next page, if there is one.
    pub next: Option<String>,
    _held: Reservation,
}

impl Description {
    pub(super) fn new(
        id: String,
        version: u32,
        live: bool,
        created_at: String,
        mut report: Report,
    ) -> Self {
        report.warnings.retain(|warning| !(live && warning.code == WarningCode::NotPromoted));
        let score = report.validation.as_ref().and_then(Validation::score);
        Self { id, version, live, created_at, breaks: Vec::new(), score, changes: None, report }
    }

    fn of(row: &AnyRow) -> Result<Self> {
        let version = number(row, "version")?;
        Ok(Self::new(
            row.try_get("id")?,
            version.unwrap_or(0),
            version == number(row, "live_version")?,
            timestamp(row, "created_at")?.unwrap_or_default(),
            from_json(row, "report")?,
        ))
    }
}

impl Records {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn read(&self) -> Vec<Description> {
        undamaged(&self.rows, |row| {
            let breaks =
                self.live.as_ref().and_then(|live| Some(live.broken_by(&signature_of(row).ok()?)));
            Ok(Description { breaks: breaks.unwrap_or_default(), ..Description::of(row)? })
        })
    }

    /// For the versions of one model, each with its changes.
    pub fn read_history(&self) -> Vec<Description> {
        let (mut versions, preceding) = (self.read(), undamaged(&self.preceding, Description::of));
        let mut before = preceding.first().map(|version| &version.report);
        for version in &mut versions {
            version.changes = before.map(|before| version.report.changes_since(before));
            before = Some(&version.report);
        }
        versions
    }
}

/// Two queries for the same versions: of their sizes, and of their records.
macro_rules! selections {
    ($rest:literal) => {
        [
            concat!(
                "SELECT CAST(octet_length(v.signature) + octet_length(v.report) AS BIGINT) ",
                selections!(),
                $rest
            ),
            concat!(
                "SELECT m.id, m.live_version, v.version, v.created_at, v.signature, v.report ",
                selections!(),
                $rest
            ),
        ]
    };
    () => {
        "FROM models m JOIN versions v ON v.model_id = m.id "
    };
}

const ONE: &str = selections!(
    "WHERE m.id = $1 AND v.version = COALESCE($2, m.live_version, v.version) \
    ORDER BY v.version DESC LIMIT 1"
)[1];
const PRECEDING: &str =
    selections!("WHERE m.id = $1 AND v.version <= $2 ORDER BY v.version DESC LIMIT 1")[1];
const MODELS: [&str; 2] = selections!(
    "AND v.version = COALESCE(m.live_version, \
    (SELECT MAX(version) FROM versions WHERE model_id = m.id)) WHERE m.id > $1 ORDER BY m.id LIMIT $2"
);
const VERSIONS: [&str; 2] =
    selections!("WHERE m.id = $1 AND v.version > $2 ORDER BY v.version LIMIT $3");

impl Store {
    /// A version, or else the live one, or else the latest.
    pub async fn describe(&self, id: &str, version: Option<u32>) -> Result<Option<Description>> {
        let rows = self.read(self.sql(ONE).bind(id).bind(version.map(i64::from))).await?;
        let parsing =
            tokio::task::spawn_blocking(move || rows.first().map(Description::of).transpose());
        parsing.await.unwrap_or_else(|_| Err(Error::panicked()))
    }

    /// Each model after the id `after`, as [`describe`](Self::describe) gives it.
    pub async fn models(&self, after: &str, limit: u32, memory: &Budget) -> Result<Records> {
        self.page(
            MODELS.map(|sql| self.sql(sql).bind(after)),
            limit,
            |row| Ok(row.try_get("id")?),
            memory,
        )
        .await
    }

    /// Oldest first.
    pub async fn versions(
        &self,
        id: &str,
        after: u32,
        limit: u32,
        memory: &Budget,
    ) -> Result<Records> {
        let queries = VERSIONS.map(|sql| self.sql(sql).bind(id).bind(i64::from(after)));
        let records = self
            .page(queries, limit, |row| Ok(row.try_get::<i64, _>("version")?.to_string()), memory)
            .await?;
        let preceding = self.read(self.sql(PRECEDING).bind(id).bind(i64::from(after))).await?;
        Ok(Records { live: self.live(id).await?, preceding, ..records })
    }

    /// Both queries still lack their limit.
    async fn page(
        &self,
        [sizes, records]: [Query<'_, Any, AnyArguments>; 2],
        limit: u32,
        cursor_of: fn(&AnyRow) -> Result<String>,
        memory: &Budget,
    ) -> Result<Records> {
        let sizes = self.read(sizes.bind(i64::from(limit) + 1)).await?;
        let (mut count, mut bytes) = (0, 0);
        while count < sizes.len().min(limit as usize) && bytes < PAGE_BYTES {
            (count, bytes) = (count + 1, bytes + sizes[count].try_get::<i64, _>(0)? as usize);
        }
        let held = memory.reserve(bytes * RECORD_GROWTH)?;
        let rows = self.read(records.bind(count as i64)).await?;
        let next = rows.last().filter(|_| count < sizes.len()).map(cursor_of).transpose()?;
        Ok(Records { rows, live: None, preceding: Vec::new(), bytes, next, _held: held })
    }
}
