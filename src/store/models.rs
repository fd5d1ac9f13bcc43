//! Models and their versions.

use sqlx::any::AnyRow;
use sqlx::{Any, Row, Transaction};

use super::live::{LiveVersion, Promotion};
use super::{Blob, Claim, Description, Store, in_time, number, timestamp, to_json};
use crate::error::{Error, Kind, Result};
use crate::model::{Report, Signature, Warning, WarningCode};
use crate::progress::Progress;

/// The state of an id. A higher revision is a later state.
#[derive(Debug, Clone)]
pub struct Head {
    pub id: String,
    pub live: Option<u32>,
    pub revision: i64,
}

pub struct NewVersion<'a> {
    pub id: &'a str,
    pub file: &'a [u8],
    pub report: &'a Report,
    pub signature: &'a Signature,
    pub promotion: Promotion,
    /// The job that succeeds with it. If the claim no longer holds, nothing is published.
    pub claim: Option<(&'a Claim, &'a Progress)>,
}

impl Head {
    fn of(row: &AnyRow) -> Result<Self> {
        Ok(Self {
            id: row.try_get("id")?,
            live: number(row, "live_version")?,
            revision: row.try_get("revision")?,
        })
    }
}

const NEXT_VERSION: &str = "INSERT INTO models VALUES ($1, 1, CASE WHEN $2 = 1 THEN 1 END, $3) \
    ON CONFLICT (id) DO UPDATE SET last_version = models.last_version + 1, revision = $3, \
    live_version = CASE WHEN $2 = 1 THEN models.last_version + 1 ELSE models.live_version END \
    RETURNING id, last_version, live_version, revision";
const INSERT_VERSION: &str =
    "INSERT INTO versions VALUES ($1, $2, {now}, $3, $4, $5, $6) RETURNING created_at";
const PROMOTE: &str = "UPDATE models SET live_version = $2, revision = $3 WHERE id = $1 \
    AND EXISTS (SELECT 1 FROM versions WHERE model_id = $1 AND version = $2) \
    RETURNING id, live_version, revision";

fn not_promoted(obstacle: String) -> Warning {
    let message = format!(
        "this version was stored but not made live, since {obstacle}; PUT /live makes it live"
    );
    Warning::new(WarningCode::NotPromoted, message)
}

impl Store {
    /// Starts a change to the models. Changes commit in the order of their revisions.
    async fn begin_revision(&self) -> Result<(Transaction<'static, Any>, i64)> {
        let mut transaction = self.begin().await?;
        let revision = self
            .sql("UPDATE revision SET value = value + 1 RETURNING value")
            .fetch_one(&mut *transaction)
            .await?
            .try_get(0)?;
        Ok((transaction, revision))
    }

    pub async fn publish(&self, new: NewVersion<'_>) -> Result<(Head, Description)> {
        let blob = self.start_blob(new.file).await?;
        let published = in_time(self.commit_version(&new, &blob)).await;
        if published.is_err() {
            self.abandon_blob(&blob).await;
        }
        published
    }

    async fn commit_version(
        &self,
        new: &NewVersion<'_>,
        blob: &Blob,
    ) -> Result<(Head, Description)> {
        // The revision's lock keeps the live version from changing before the commit.
        let (mut transaction, revision) = self.begin_revision().await?;
        let replaced = match new.promotion.promote {
            None => self.live_version(new.id, &mut *transaction).await?,
            Some(_) => None,
        };
        let obstacle = new.promotion.obstacle(new, replaced.as_ref());
        let (live, mut report) = (obstacle.is_none(), new.report.clone());
        report.warnings.extend(obstacle.map(not_promoted));
        let next = self.sql(NEXT_VERSION).bind(new.id).bind(i64::from(live)).bind(revision);
        let row = next.fetch_one(&mut *transaction).await?;
        let (head, version) = (Head::of(&row)?, number(&row, "last_version")?.unwrap_or(0));
        if let Some((claim, progress)) = new.claim {
            self.succeed(claim, version, progress, &mut transaction).await?;
        }
        self.complete_blob(blob, new.file, &mut transaction).await?;
        let insert = self.sql(INSERT_VERSION).bind(new.id).bind(i64::from(version));
        let insert = insert
            .bind(&blob.id)
            .bind(blob.size as i64)
            .bind(to_json(new.signature))
            .bind(to_json(&report));
        let created_at = timestamp(&insert.fetch_one(&mut *transaction).await?, "created_at")?
            .unwrap_or_default();
        transaction.commit().await?;
        Ok((head, Description::new(new.id.into(), version, live, created_at, report)))
    }

    /// The new state, and the version that was live before. `None` if there is no such version.
    pub async fn promote(
        &self,
        id: &str,
        version: u32,
    ) -> Result<Option<(Head, Option<LiveVersion>)>> {
        let _room = self.make_room().await;
        in_time(async {
            let (mut transaction, revision) = self.begin_revision().await?;
            let replaced = self.live_version(id, &mut *transaction).await?;
            let update = self.sql(PROMOTE).bind(id).bind(i64::from(version)).bind(revision);
            let Some(row) = update.fetch_optional(&mut *transaction).await? else {
                return Ok(None);
            };
            transaction.commit().await?;
            Ok(Some((Head::of(&row)?, replaced)))
        })
        .await
    }

    /// Deletes one version, or with `None` all of them and the id's unfinished jobs.
    /// `None` comes back if there was nothing to delete.
    pub async fn delete(&self, id: &str, version: Option<u32>) -> Result<Option<Head>> {
        let _room = self.make_room().await;
        in_time(async {
            let (mut transaction, revision) = self.begin_revision().await?;
            let update = "UPDATE models SET revision = $2, live_version = CASE WHEN $3 = 0 THEN NULL ELSE live_version END WHERE id = $1 RETURNING id, live_version, revision";
            let chosen = i64::from(version.unwrap_or(0));
            let row = self.sql(update).bind(id).bind(revision).bind(chosen).fetch_optional(&mut *transaction).await?;
            let head = row.map_or_else(|| Ok(Head { id: id.into(), live: None, revision }), |row| Head::of(&row))?;
            if version.is_some() && head.live == version {
                let message = format!("version {chosen} is live; make another one live first, or delete the whole model");
                return Err(Error::new(Kind::Conflict, "version_is_live", message));
            }
            let mut deleted = if version.is_none() { self.cancel_jobs_of(id, &mut transaction).await? } else { 0 };
            for delete in [
                "DELETE FROM blobs WHERE id IN (SELECT blob_id FROM versions WHERE model_id = $1 AND $2 IN (0, version))",
                "DELETE FROM versions WHERE model_id = $1 AND $2 IN (0, version)",
            ] {
                deleted += self.sql(delete).bind(id).bind(chosen).execute(&mut *transaction).await?.rows_affected();
            }
            if deleted == 0 {
                return Ok(None);
            }
            transaction.commit().await?;
            self.note_deletion();
            Ok(Some(head))
        })
        .await
    }

    pub async fn revision(&self) -> Result<i64> {
        Ok(self
            .read(self.sql("SELECT value FROM revision"))
            .await?
            .first()
            .map_or(Ok(0), |row| row.try_get(0))?)
    }

    pub async fn heads_since(&self, revision: i64) -> Result<Vec<Head>> {
        self.read(
            self.sql("SELECT id, live_version, revision FROM models WHERE revision > $1")
                .bind(revision),
        )
        .await?
        .iter()
        .map(Head::of)
        .collect()
    }

    /// The id's state and, at that moment, the number and file of a version or of the live one.
    pub async fn locate(
        &self,
        id: &str,
        version: Option<u32>,
    ) -> Result<Option<(Head, u32, Blob)>> {
        let select = "SELECT m.id, m.live_version, m.revision, v.version, v.blob_id, v.blob_size FROM models m \
                      JOIN versions v ON v.model_id = m.id WHERE m.id = $1 AND v.version = COALESCE($2, m.live_version)";
        let rows = self.read(self.sql(select).bind(id).bind(version.map(i64::from))).await?;
        rows.first()
            .map(|row| Ok((Head::of(row)?, number(row, "version")?.unwrap_or(0), Blob::of(row)?)))
            .transpose()
    }

    /// Ascending.
    pub async fn version_numbers(&self, id: &str) -> Result<Vec<u32>> {
        let select =
            self.sql("SELECT version FROM versions WHERE model_id = $1 ORDER BY version").bind(id);
        self.read(select)
            .await?
            .iter()
            .filter_map(|row| number(row, "version").transpose())
            .collect()
    }

    /// Each model that has a live version, with that version.
    pub async fn live_versions(&self) -> Result<Vec<Head>> {
        self.read(self.sql("SELECT id, live_version, revision FROM models WHERE live_version IS NOT NULL ORDER BY id")).await?.iter().map(Head::of).collect()
    }
}
