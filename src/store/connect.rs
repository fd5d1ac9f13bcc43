//! Opening the database.

use std::time::Duration;

use sqlx::any::AnyPoolOptions;
use sqlx::{AnyConnection, AnyPool, AssertSqlSafe, Connection};

use super::disk::{Disk, PATIENCE};
use super::{DEADLINE, Dialect, Store};
use crate::config::Settings;
use crate::error::{Error, Result};

const SQLITE: Dialect = Dialect {
    begin: "BEGIN IMMEDIATE",
    words: [
        ("{now}", "CAST(unixepoch('subsec') * 1000 AS INTEGER)"),
        ("{skip_locked}", ""),
        ("{bytes}", "BLOB"),
        ("{bytewise}", ""),
    ],
    find_table: "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = $1",
    lock_schema: None,
    piece_bytes: 8 << 20,
};

const POSTGRES: Dialect = Dialect {
    begin: "BEGIN",
    words: [
        ("{now}", "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)"),
        ("{skip_locked}", "FOR UPDATE SKIP LOCKED"),
        ("{bytes}", "BYTEA"),
        ("{bytewise}", "COLLATE \"C\""),
    ],
    find_table: "SELECT 1 WHERE to_regclass($1) IS NOT NULL",
    lock_schema: Some("SELECT pg_advisory_xact_lock(hashtext('widelane schema'))"),
    piece_bytes: 1 << 20,
};

/// `synchronous = FULL` makes a commit survive a power cut as well as a crash.
const SQLITE_SETUP: &str = "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; \
    PRAGMA journal_size_limit = 33554432; PRAGMA secure_delete = FAST;";

impl Store {
    pub async fn open(settings: &Settings) -> Result<Self, String> {
        sqlx::any::install_default_drivers();
        match settings.database_url.split_once("://") {
            _ if settings.database_url.is_empty() => {
                Self::open_sqlite(settings).await.map_err(|error| {
                    format!("cannot use the data folder {}: {error}", settings.data_dir.display())
                })
            }
            Some(("postgres" | "postgresql", _)) => Self::open_postgres(settings)
                .await
                .map_err(|error| format!("cannot use PostgreSQL: {error}")),
            _ => Err(
                "the database URL must start with postgres://; for SQLite, give --data-dir alone"
                    .into(),
            ),
        }
    }

    async fn open_sqlite(settings: &Settings) -> Result<Self> {
        let io = |error: std::io::Error| Error::internal(error.to_string());
        let disk = Disk::open(&settings.data_dir).map_err(io)?;
        let is_alone = disk.presence.try_lock().is_ok();
        if !is_alone {
            // This waits for a process that is starting alone to finish recovering.
            disk.presence.lock_shared().map_err(io)?;
        }
        let path = disk.database();
        let escaped: String =
            form_urlencoded::byte_serialize(path.as_os_str().as_encoded_bytes()).collect();
        let url = format!("sqlite:{}?mode=rwc", escaped.replace('+', "%20"));
        let local = |connections: u32| {
            AnyPoolOptions::new()
                .max_connections(connections)
                .test_before_acquire(false)
                .acquire_timeout(DEADLINE)
        };
        let setup = [PATIENCE, SQLITE_SETUP].concat();
        let writers = connect(local(1), &url, setup.clone()).await?;
        let readers = connect(local(4), &url, setup).await?;
        let store = Self {
            readers,
            writers,
            dialect: &SQLITE,
            lease: settings.job_lease,
            disk: Some(disk),
        };
        // Failing at these, as on a full disk, must not keep stored models from being served.
        let alone_on = store.disk.as_ref().filter(|_| is_alone);
        if let Some(disk) = alone_on
            && let Err(error) = store.convert(disk).await
        {
            tracing::warn!(%error, "until a later start converts the database, its file cannot shrink");
        }
        let room = store.make_room().await;
        store.migrate().await?;
        if let Some(disk) = alone_on {
            if let Err(error) = store.recover_alone().await {
                tracing::warn!(%error, "could not tidy up after the last run");
            }
            disk.presence.unlock().and_then(|()| disk.presence.lock_shared()).map_err(io)?;
        }
        drop(room);
        Ok(store)
    }

    async fn open_postgres(settings: &Settings) -> Result<Self> {
        // A process that freezes inside a transaction must lose its locks before its lease ends.
        let setup = format!(
            "SET idle_in_transaction_session_timeout = {}",
            (settings.job_lease.as_millis() / 2).min(60_000)
        );
        let options =
            AnyPoolOptions::new().max_connections(10).acquire_timeout(Duration::from_secs(2));
        let pool = connect(options, &as_libpq_reads(&settings.database_url)?, setup).await?;
        let store = Self {
            readers: pool.clone(),
            writers: pool,
            dialect: &POSTGRES,
            lease: settings.job_lease,
            disk: None,
        };
        store.migrate().await?;
        Ok(store)
    }

    /// For SQLite, this also folds the write-ahead log into the database file.
    pub async fn close(&self) {
        self.readers.close().await;
        self.writers.close().await;
    }
}

async fn connect(options: AnyPoolOptions, url: &str, setup: String) -> Result<AnyPool> {
    // A pool retries in silence and then only says that it timed out, so one connection goes first.
    let first = async {
        let mut connection = AnyConnection::connect(url).await?;
        sqlx::raw_sql(AssertSqlSafe(setup.clone())).execute(&mut connection).await?;
        Ok::<_, sqlx::Error>(connection)
    };
    let first = tokio::time::timeout(DEADLINE, first)
        .await
        .map_err(|_| Error::internal("it did not answer"))?;
    let first = first.map_err(|error| Error::internal(error.to_string()))?;
    let options = options.after_connect(move |connection, _| {
        let setup = sqlx::raw_sql(AssertSqlSafe(setup.clone()));
        Box::pin(async move { setup.execute(connection).await.map(drop) })
    });
    let pool = options.connect(url).await?;
    _ = first.close().await;
    Ok(pool)
}

/// The URL that makes the driver as strict as libpq would be, where it has the means.
fn as_libpq_reads(url: &str) -> Result<String> {
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let mut pairs: Vec<(String, String)> =
        form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    let mut take = |names: &[&str], variable: &str| {
        let given = pairs.extract_if(.., |(name, _)| names.contains(&name.as_str())).last();
        given.map(|(_, value)| value).or_else(|| std::env::var(variable).ok())
    };
    if take(&["channel_binding"], "PGCHANNELBINDING").is_some_and(|binding| binding == "require") {
        return Err(Error::internal(
            "`channel_binding=require` is not supported; `sslmode=verify-full` also proves who the server is",
        ));
    }
    let mode = take(&["sslmode", "ssl-mode"], "PGSSLMODE");
    let root = take(&["sslrootcert", "ssl-root-cert", "ssl-ca"], "PGSSLROOTCERT");
    let (mode, root) = match (mode.as_deref(), root.as_deref()) {
        (None | Some("verify-full"), Some("system")) => (Some("verify-full"), None),
        (Some(_), Some("system")) => {
            return Err(Error::internal("`sslrootcert=system` needs `sslmode=verify-full`"));
        }
        (Some("require"), Some(root)) => (Some("verify-ca"), Some(root)),
        given => given,
    };
    let mut query = form_urlencoded::Serializer::new(String::new());
    query
        .extend_pairs(pairs)
        .extend_pairs(mode.map(|mode| ("sslmode", mode)))
        .extend_pairs(root.map(|root| ("sslrootcert", root)));
    Ok(format!("{base}?{}", query.finish()))
}
