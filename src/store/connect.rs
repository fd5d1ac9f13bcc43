//! Opening the database and bringing its schema up to date.

use std::fs::File;
use std::time::Duration;

use sqlx::any::AnyPoolOptions;
use sqlx::{AnyPool, AssertSqlSafe, Row};

use super::{Dialect, Store, in_time};
use crate::config::Settings;
use crate::error::{Error, Result};

/// Each takes the schema one version on. A released one is never edited.
const MIGRATIONS: &[&str] = &[include_str!("schema_1.sql")];

const SQLITE: Dialect = Dialect {
    begin: "BEGIN IMMEDIATE",
    words: [
        ("{now}", "CAST(unixepoch('subsec') * 1000 AS INTEGER)"),
        ("{skip_locked}", ""),
        ("{bytes}", "BLOB"),
        ("{bytewise}", ""),
    ],
};

const POSTGRES: Dialect = Dialect {
    begin: "BEGIN",
    words: [
        ("{now}", "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)"),
        ("{skip_locked}", "FOR UPDATE SKIP LOCKED"),
        ("{bytes}", "BYTEA"),
        ("{bytewise}", "COLLATE \"C\""),
    ],
};

/// `synchronous = FULL` makes a commit survive a power cut as well as a crash.
const SQLITE_SETUP: &str = "PRAGMA busy_timeout = 10000; PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; \
                            PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864;";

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
        std::fs::create_dir_all(&settings.data_dir).map_err(io)?;
        let presence = File::options()
            .create(true)
            .append(true)
            .open(settings.data_dir.join("lock"))
            .map_err(io)?;
        let is_alone = presence.try_lock().is_ok();
        if !is_alone {
            // This waits for a process that is starting alone to finish recovering.
            presence.lock_shared().map_err(io)?;
        }
        let path = settings.data_dir.join("widelane.db");
        let escaped: String =
            form_urlencoded::byte_serialize(path.as_os_str().as_encoded_bytes()).collect();
        let url = format!("sqlite:{}?mode=rwc", escaped.replace('+', "%20"));
        let local = |connections: u32| {
            AnyPoolOptions::new()
                .max_connections(connections)
                .test_before_acquire(false)
                .acquire_timeout(super::DEADLINE)
        };
        let writers = connect(local(1), &url, SQLITE_SETUP.into()).await?;
        let readers = connect(local(4), &url, SQLITE_SETUP.into()).await?;
        let store =
            Self { readers, writers, dialect: &SQLITE, lease: settings.job_lease, _presence: None };
        store.migrate(None).await?;
        if is_alone {
            // Failing here, as on a full disk, must not keep stored models from being served.
            if let Err(error) = store.recover_alone().await {
                tracing::warn!(%error, "could not tidy up after the last run");
            }
            presence.unlock().and_then(|()| presence.lock_shared()).map_err(io)?;
        }
        Ok(Self { _presence: Some(presence), ..store })
    }

    async fn open_postgres(settings: &Settings) -> Result<Self> {
        // A process that freezes inside a transaction must lose its locks before its lease ends.
        let setup = format!(
            "SET idle_in_transaction_session_timeout = {}",
            (settings.job_lease.as_millis() / 2).min(60_000)
        );
        let options =
            AnyPoolOptions::new().max_connections(10).acquire_timeout(Duration::from_secs(2));
        let pool = connect(options, &settings.database_url, setup).await?;
        let store = Self {
            readers: pool.clone(),
            writers: pool,
            dialect: &POSTGRES,
            lease: settings.job_lease,
            _presence: None,
        };
        store.migrate(Some("SELECT pg_advisory_xact_lock(hashtext('widelane schema'))")).await?;
        Ok(store)
    }

    /// `lock` keeps replicas that start together from migrating together.
    async fn migrate(&self, lock: Option<&'static str>) -> Result<()> {
        in_time(async {
            let mut transaction = self.begin().await?;
            if let Some(lock) = lock {
                self.sql(lock).execute(&mut *transaction).await?;
            }
            self.sql("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)")
                .execute(&mut *transaction)
                .await?;
            let applied = self
                .sql("SELECT COUNT(*) FROM migrations")
                .fetch_one(&mut *transaction)
                .await?
                .try_get::<i64, _>(0)? as usize;
            if applied > MIGRATIONS.len() {
                return Err(Error::internal(format!(
                    "its schema is version {applied}, from a newer widelane than this one"
                )));
            }
            for (version, migration) in (1i64..).zip(MIGRATIONS).skip(applied) {
                sqlx::raw_sql(self.text(migration)).execute(&mut *transaction).await?;
                self.sql("INSERT INTO migrations VALUES ($1)")
                    .bind(version)
                    .execute(&mut *transaction)
                    .await?;
            }
            Ok(transaction.commit().await?)
        })
        .await
    }

    /// For SQLite, this also folds the write-ahead log into the database file.
    pub async fn close(&self) {
        self.readers.close().await;
        self.writers.close().await;
    }
}

async fn connect(options: AnyPoolOptions, url: &str, setup: String) -> Result<AnyPool> {
    let options = options.after_connect(move |connection, _| {
        let setup = sqlx::raw_sql(AssertSqlSafe(setup.clone()));
        Box::pin(async move { setup.execute(connection).await.map(drop) })
    });
    Ok(options.connect(url).await?)
}
