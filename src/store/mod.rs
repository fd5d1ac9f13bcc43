//! Models and jobs in SQLite or PostgreSQL, with one set of queries for both.
//!
//! A blob is written in pieces, and becomes real in the one short transaction that refers to it.
//! Every call has a deadline.

mod blobs;
mod connect;
mod jobs;
mod live;
mod models;
mod upkeep;

use std::time::Duration;

use serde::de::DeserializeOwned;
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::query::Query;
use sqlx::{Any, AnyPool, AssertSqlSafe, Row, Transaction};

pub use blobs::Blob;
pub use jobs::{Claim, Idempotency, JobRecord, JobState, NewJob};
pub use live::Promotion;
pub use models::{Description, Head, NewVersion};

use crate::error::{Error, Kind, Result};

const DEADLINE: Duration = Duration::from_secs(15);

pub struct Store {
    readers: AnyPool,
    /// For SQLite, a single connection, so that writers queue here and not in a busy loop.
    writers: AnyPool,
    dialect: &'static Dialect,
    lease: Duration,
    /// For SQLite, shows other processes that this one is using the folder.
    _presence: Option<std::fs::File>,
}

/// What stands for each `{placeholder}` in a query.
struct Dialect {
    begin: &'static str,
    words: [(&'static str, &'static str); 4],
}

impl Store {
    fn text(&self, template: &'static str) -> AssertSqlSafe<String> {
        AssertSqlSafe(
            self.dialect.words.iter().fold(template.to_owned(), |sql, (placeholder, word)| {
                sql.replace(placeholder, word)
            }),
        )
    }

    fn sql<'q>(&self, template: &'static str) -> Query<'q, Any, AnyArguments> {
        sqlx::query(self.text(template))
    }

    async fn read(&self, query: Query<'_, Any, AnyArguments>) -> Result<Vec<AnyRow>> {
        in_time(async { Ok(query.fetch_all(&self.readers).await?) }).await
    }

    /// Runs one statement, and returns how many rows it changed.
    async fn write(&self, query: Query<'_, Any, AnyArguments>) -> Result<u64> {
        in_time(async { Ok(query.execute(&self.writers).await?.rows_affected()) }).await
    }

    async fn begin(&self) -> Result<Transaction<'static, Any>> {
        Ok(self.writers.begin_with(self.dialect.begin).await?)
    }
}

async fn in_time<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(DEADLINE, call)
        .await
        .unwrap_or_else(|_| Err(sqlx::Error::PoolTimedOut.into()))
}

/// Sorts by time of creation.
pub fn new_id() -> String {
    let millis = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
    format!("{millis:011x}{:013x}", fastrand::u64(..1 << 52))
}

fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("stored types have string keys")
}

fn from_json<T: DeserializeOwned>(row: &AnyRow, column: &str) -> Result<T> {
    let text = row.try_get::<Option<String>, _>(column)?;
    let damaged = |error| {
        Error::new(
            Kind::Internal,
            "corrupt_record",
            format!("a stored `{column}` is damaged: {error}"),
        )
    };
    serde_json::from_str(text.as_deref().unwrap_or("null")).map_err(damaged)
}

fn number(row: &AnyRow, column: &str) -> Result<Option<u32>> {
    Ok(row.try_get::<Option<i64>, _>(column)?.map(|number| number as u32))
}

fn timestamp(row: &AnyRow, column: &str) -> Result<Option<String>> {
    let time = |millis: i64| {
        std::time::UNIX_EPOCH + Duration::from_millis(millis.clamp(0, 1 << 47) as u64)
    };
    Ok(row
        .try_get::<Option<i64>, _>(column)?
        .map(|millis| humantime::format_rfc3339_millis(time(millis)).to_string()))
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        // SQLite's SQLITE_FULL and SQLITE_IOERR_WRITE, and PostgreSQL's disk_full.
        let code = error.as_database_error().and_then(|error| error.code());
        if matches!(code.as_deref(), Some("13" | "778" | "53100")) {
            return Self::new(
                Kind::Unavailable,
                "storage_full",
                "the database cannot write, so its disk is probably full; nothing was changed. Free some space and retry",
            );
        }
        Self::new(
            Kind::Unavailable,
            "database_unavailable",
            format!("the database is not available ({error}); retry shortly"),
        )
    }
}
