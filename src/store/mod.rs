//! Models and jobs in SQLite or PostgreSQL, with one set of queries for both.
//!
//! A blob is written in pieces, and becomes real in the one short transaction that refers to it.
//! Every call has a deadline.

mod blobs;
mod connect;
mod disk;
mod jobs;
mod live;
mod migrations;
mod models;
mod records;
mod upkeep;

use std::time::Duration;

use serde::de::DeserializeOwned;
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::query::Query;
use sqlx::{Any, AnyPool, AssertSqlSafe, Row, Transaction};

pub use blobs::Blob;
pub use jobs::{
    Claim, Idempotency, JobRecord, JobState, NewJob, Precedent, StoredInput, StoredRequest,
};
pub use live::Promotion;
pub use models::{Head, NewVersion};
pub use records::Description;

use crate::error::{Error, Kind, Result};

const DEADLINE: Duration = Duration::from_secs(15);

pub struct Store {
    readers: AnyPool,
    /// For SQLite, a single connection, so that writers queue here and not in a busy loop.
    writers: AnyPool,
    dialect: &'static Dialect,
    lease: Duration,
    /// For SQLite.
    disk: Option<disk::Disk>,
}

/// What stands for each `{placeholder}` in a query.
struct Dialect {
    begin: &'static str,
    words: [(&'static str, &'static str); 4],
    /// Gives a row if there is a table `$1`.
    find_table: &'static str,
    /// Keeps processes that start together from migrating together.
    lock_schema: Option<&'static str>,
    /// A blob's pieces, each of which must be sent well within a deadline.
    piece_bytes: usize,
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

    /// Runs a statement that removes users' data, whose traces are then tidied away.
    async fn erase(&self, query: Query<'_, Any, AnyArguments>) -> Result<()> {
        if self.write(query).await? > 0 {
            self.note_deletion();
        }
        Ok(())
    }

    async fn begin(&self) -> Result<Transaction<'static, Any>> {
        Ok(self.writers.begin_with(self.dialect.begin).await?)
    }
}

async fn in_time<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(DEADLINE, call)
        .await
        .unwrap_or_else(|_| Err(unavailable("it did not answer in time")))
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

/// One damaged record must not hide the others.
fn undamaged<T>(rows: &[AnyRow], read: impl Fn(&AnyRow) -> Result<T>) -> Vec<T> {
    let logged = |row| {
        read(row)
            .inspect_err(|error| tracing::error!(%error, "a record is left out of a list"))
            .ok()
    };
    rows.iter().filter_map(logged).collect()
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
        let code = error.as_database_error().and_then(|error| error.code());
        let is_passing = match code.as_deref() {
            // SQLite's FULL, IOERR_WRITE and IOERR_SHMSIZE, and PostgreSQL's disk_full.
            Some("13" | "778" | "4874" | "53100") => return disk::full(),
            // PostgreSQL's classes for connections, standbys, conflicts, resources, locks and shutdowns.
            Some(state) if state.len() == 5 => ["08", "25", "40", "53", "55", "57", "58"]
                .iter()
                .any(|class| state.starts_with(class)),
            // SQLite's BUSY, LOCKED, NOMEM, IOERR, CANTOPEN and PROTOCOL, in the lowest byte.
            Some(number) => number
                .parse()
                .is_ok_and(|number: u32| [5, 6, 7, 10, 14, 15].contains(&(number & 0xff))),
            None => matches!(
                error,
                sqlx::Error::Io(_)
                    | sqlx::Error::Tls(_)
                    | sqlx::Error::Protocol(_)
                    | sqlx::Error::PoolTimedOut
                    | sqlx::Error::PoolClosed
                    | sqlx::Error::WorkerCrashed
            ),
        };
        if is_passing {
            return unavailable(error);
        }
        Self::new(
            Kind::Internal,
            "database_error",
            format!("the database refused this, and will until an operator mends it: {error}"),
        )
    }
}

fn unavailable(cause: impl std::fmt::Display) -> Error {
    Error::new(
        Kind::Unavailable,
        "database_unavailable",
        format!("the database is not available ({cause}); retry shortly"),
    )
}
