//! Bringing the schema up to date. One that is up to date is only read.

use sqlx::{Any, AssertSqlSafe, Row, Transaction};

use super::Store;
use crate::error::{Error, Result};

/// Each takes the schema one version on. A released one is never edited.
const MIGRATIONS: &[&str] = &[include_str!("schema_1.sql")];

/// The table that lists those applied, and its name if another program has taken the first.
const LEDGERS: [&str; 2] = ["migrations", "widelane_migrations"];

impl Store {
    /// This has no deadline, since a migration takes as long as the data needs.
    pub(super) async fn migrate(&self) -> Result<()> {
        let mut transaction = self.begin().await?;
        if let Some(lock) = self.dialect.lock_schema {
            self.sql(lock).execute(&mut *transaction).await?;
        }
        let is_new = !self.has_table("revision", &mut transaction).await?;
        let is_taken = self.has_table(LEDGERS[usize::from(!is_new)], &mut transaction).await?;
        let ledger = LEDGERS[usize::from(is_taken)];
        let on_ledger = |sql: &str| sqlx::query(AssertSqlSafe(sql.replace("{ledger}", ledger)));
        if is_new {
            on_ledger("CREATE TABLE {ledger} (version BIGINT PRIMARY KEY)")
                .execute(&mut *transaction)
                .await?;
        }
        let count = on_ledger("SELECT COUNT(*) FROM {ledger}").fetch_one(&mut *transaction).await?;
        let applied = count.try_get::<i64, _>(0)? as usize;
        if applied > MIGRATIONS.len() {
            return Err(Error::internal(format!(
                "its schema is version {applied}, from a newer widelane than this one"
            )));
        }
        for (version, migration) in (1i64..).zip(MIGRATIONS).skip(applied) {
            sqlx::raw_sql(self.text(migration)).execute(&mut *transaction).await?;
            on_ledger("INSERT INTO {ledger} VALUES ($1)")
                .bind(version)
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }

    async fn has_table(&self, name: &str, transaction: &mut Transaction<'_, Any>) -> Result<bool> {
        Ok(self
            .sql(self.dialect.find_table)
            .bind(name)
            .fetch_optional(&mut **transaction)
            .await?
            .is_some())
    }
}
