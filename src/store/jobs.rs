//! The job queue. Whoever runs a job holds a [`Claim`], and every write under it is guarded by
//! its attempt, so a worker that lost its lease can change nothing.

use serde::{Deserialize, Serialize};
use sqlx::any::AnyRow;
use sqlx::{Any, Row, Transaction};
use utoipa::ToSchema;

use super::{Blob, Store, from_json, in_time, number, timestamp, to_json, undamaged};
use crate::error::{Details, Error, Kind, Result};
use crate::input::Payload;
use crate::input::options::variant;
use crate::origin::Origin;
use crate::progress::Progress;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    Queued,
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

impl JobState {
    pub const NAMES: &[&str] = &["queued", "running", "succeeded", "failed", "cancelled"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    pub fn is_final(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

/// One training, waited for or not.
#[derive(Serialize, ToSchema)]
#[schema(as = Job)]
pub struct JobRecord {
    pub id: String,
    pub state: JobState,
    pub model: String,
    /// The version that it published.
    pub version: Option<u32>,
    pub progress: Progress,
    pub error: Option<Details>,
    /// Whether a client is waiting for it.
    pub waited: bool,
    /// How many times it has been started.
    pub attempts: u32,
    #[schema(format = DateTime)]
    pub created_at: String,
    #[schema(format = DateTime)]
    pub finished_at: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Claim {
    pub job: String,
    pub model: String,
    pub attempt: i64,
}

#[derive(Clone)]
pub struct Idempotency {
    pub key: String,
    /// Tells a retry from another request under the same key.
    pub fingerprint: String,
}

/// A queued job's request, whose body is in the blob.
pub struct StoredInput {
    pub request: StoredRequest,
    pub blob: Blob,
}

/// What the column `request` holds.
#[derive(Serialize, Deserialize)]
pub struct StoredRequest {
    #[serde(flatten)]
    pub payload: Payload,
    #[serde(default)]
    pub origin: Origin,
    /// As it was when the job was accepted, since another version may be live when it runs.
    #[serde(default)]
    pub precedent: Option<Precedent>,
}

/// The earlier version that a training repeats or replaces.
#[derive(Clone, Serialize, Deserialize)]
pub struct Precedent {
    pub version: u32,
    pub options: serde_json::Map<String, serde_json::Value>,
}

pub struct NewJob<'a> {
    pub claim: &'a Claim,
    pub state: JobState,
    /// `None` for a job that its client waits for: its creator holds attempt 1 from the start.
    pub input: Option<&'a StoredRequest>,
    pub idempotency: Option<&'a Idempotency>,
}

impl JobRecord {
    fn of(row: &AnyRow) -> Result<Self> {
        let state = variant(&row.try_get::<String, _>("state")?).unwrap_or(JobState::Failed);
        Ok(Self {
            id: row.try_get("id")?,
            state,
            model: row.try_get("model_id")?,
            version: number(row, "version")?,
            progress: from_json::<Option<Progress>>(row, "progress")?.unwrap_or_default(),
            error: if state.is_final() { from_json(row, "error")? } else { None },
            waited: number(row, "waited")? == Some(1),
            attempts: number(row, "attempt")?.unwrap_or(0),
            created_at: timestamp(row, "created_at")?.unwrap_or_default(),
            finished_at: timestamp(row, "finished_at")?,
        })
    }
}

macro_rules! guarded {
    ($change:literal) => {
        concat!(
            "UPDATE jobs SET ",
            $change,
            " WHERE id = $1 AND attempt = $2 AND lease_until IS NOT NULL"
        )
    };
}

impl Store {
    /// `None` if a job already has its idempotency key.
    pub async fn create_job(&self, new: NewJob<'_>) -> Result<Option<JobRecord>> {
        let blob = match new.input {
            Some(request) => Some(self.start_blob(&request.payload.bytes).await?),
            None => self.check_room(0).await.map(|()| None)?,
        };
        let insert = "INSERT INTO jobs (id, model_id, state, waited, attempt, tries, lease_until, created_at, request, blob_id, blob_size, idempotency_key, fingerprint) \
                      VALUES ($1, $2, $3, $4, $4, $4, {now} + $5, {now}, $6, $7, $8, $9, $10) ON CONFLICT (idempotency_key) DO NOTHING RETURNING *";
        let waited = new.input.is_none();
        let insert = (self
            .sql(insert)
            .bind(new.claim.job.as_str())
            .bind(new.claim.model.as_str())
            .bind(new.state.name())
            .bind(i64::from(waited))
            .bind(waited.then_some(self.lease_millis())))
        .bind(new.input.map(to_json))
        .bind(blob.as_ref().map(|blob| blob.id.clone()))
        .bind(blob.as_ref().map(|blob| blob.size as i64))
        .bind(new.idempotency.map(|idempotency| idempotency.key.clone()))
        .bind(new.idempotency.map(|idempotency| idempotency.fingerprint.clone()));
        let created = in_time(async {
            let mut transaction = self.begin().await?;
            let Some(row) = insert.fetch_optional(&mut *transaction).await? else {
                return Ok(None);
            };
            if let Some((blob, StoredRequest { payload, .. })) = blob.as_ref().zip(new.input) {
                self.complete_blob(blob, &payload.bytes, &mut transaction).await?;
            }
            let job = JobRecord::of(&row)?;
            Ok(transaction.commit().await.map(|()| Some(job))?)
        })
        .await;
        if let Some(blob) = blob.filter(|_| !matches!(created, Ok(Some(_)))) {
            self.abandon_blob(&blob).await;
        }
        created
    }

    fn lease_millis(&self) -> i64 {
        self.lease.as_millis() as i64
    }

    /// Takes the oldest queued job.
    pub async fn claim(&self) -> Result<Option<(Claim, StoredInput)>> {
        let claim = "UPDATE jobs SET state = 'running', attempt = attempt + 1, tries = tries + 1, lease_until = {now} + $1, error = NULL \
                     WHERE id = (SELECT id FROM jobs WHERE state = 'queued' AND waited = 0 ORDER BY id LIMIT 1 {skip_locked}) \
                     RETURNING id, model_id, attempt, request, blob_id, blob_size";
        let rows = in_time(async {
            Ok(self.sql(claim).bind(self.lease_millis()).fetch_all(&self.writers).await?)
        })
        .await?;
        let claimed = |row: &AnyRow| {
            let claim = Claim {
                job: row.try_get("id")?,
                model: row.try_get("model_id")?,
                attempt: row.try_get("attempt")?,
            };
            Ok((claim, StoredInput { request: from_json(row, "request")?, blob: Blob::of(row)? }))
        };
        rows.first().map(claimed).transpose()
    }

    /// Renews the lease and records progress. False if the job was cancelled or given to another.
    pub async fn heartbeat(
        &self,
        claim: &Claim,
        state: JobState,
        progress: &Progress,
    ) -> Result<bool> {
        let update = self
            .sql(guarded!("lease_until = {now} + $3, state = $4, progress = $5"))
            .bind(&claim.job)
            .bind(claim.attempt);
        Ok(self
            .write(update.bind(self.lease_millis()).bind(state.name()).bind(to_json(progress)))
            .await?
            == 1)
    }

    pub(super) async fn succeed(
        &self,
        claim: &Claim,
        version: u32,
        progress: &Progress,
        transaction: &mut Transaction<'_, Any>,
    ) -> Result<()> {
        let update = self.sql(guarded!("state = 'succeeded', version = $3, progress = $4, lease_until = NULL, finished_at = {now}"));
        match update
            .bind(&claim.job)
            .bind(claim.attempt)
            .bind(i64::from(version))
            .bind(to_json(progress))
            .execute(&mut **transaction)
            .await?
            .rows_affected()
        {
            1 => Ok(()),
            _ => Err(Error::new(
                Kind::Conflict,
                "cancelled",
                "the training was cancelled, or lost its lease, before it could publish",
            )),
        }
    }

    /// Ends a job as failed or cancelled.
    pub async fn finish(
        &self,
        claim: &Claim,
        state: JobState,
        error: &Details,
        progress: &Progress,
    ) -> Result<()> {
        let update = self.sql(guarded!(
            "state = $3, error = $4, progress = $5, lease_until = NULL, finished_at = {now}"
        ));
        self.write(
            update
                .bind(&claim.job)
                .bind(claim.attempt)
                .bind(state.name())
                .bind(to_json(error))
                .bind(to_json(progress)),
        )
        .await
        .map(drop)
    }

    /// Notes why this try failed, and leaves the job to be tried again when its lease ends.
    pub async fn postpone(&self, claim: &Claim, error: &Details) -> Result<()> {
        let update = self.sql(guarded!("error = $3")).bind(&claim.job).bind(claim.attempt);
        self.write(update.bind(to_json(error))).await.map(drop)
    }

    /// Returns a job to the queue without counting the try.
    pub async fn hand_back(&self, claim: &Claim) -> Result<()> {
        let update = self.sql(guarded!(
            "state = 'queued', tries = tries - 1, lease_until = NULL, progress = NULL"
        ));
        self.write(update.bind(&claim.job).bind(claim.attempt)).await.map(drop)
    }

    pub async fn cancel(&self, id: &str) -> Result<()> {
        let _room = self.make_room().await;
        let update = "UPDATE jobs SET state = 'cancelled', error = NULL, lease_until = NULL, finished_at = {now} WHERE id = $1 AND state IN ('queued', 'running')";
        self.write(self.sql(update).bind(id)).await.map(drop)
    }

    pub(super) async fn cancel_jobs_of(
        &self,
        model: &str,
        transaction: &mut Transaction<'_, Any>,
    ) -> Result<u64> {
        let update = "UPDATE jobs SET state = 'cancelled', error = NULL, lease_until = NULL, finished_at = {now} WHERE model_id = $1 AND state IN ('queued', 'running')";
        Ok(self.sql(update).bind(model).execute(&mut **transaction).await?.rows_affected())
    }

    pub async fn job(&self, id: &str) -> Result<Option<JobRecord>> {
        self.read(self.sql("SELECT * FROM jobs WHERE id = $1").bind(id))
            .await?
            .first()
            .map(JobRecord::of)
            .transpose()
    }

    /// Newest first, from before the id `before`. An empty filter matches all. With them comes the
    /// `before` of the next page, if there is one.
    pub async fn jobs(
        &self,
        model: &str,
        state: &str,
        before: &str,
        limit: u32,
    ) -> Result<(Vec<JobRecord>, Option<String>)> {
        let select = "SELECT * FROM jobs WHERE $1 IN ('', model_id) AND $2 IN ('', state) AND ($3 = '' OR id < $3) ORDER BY id DESC LIMIT $4";
        let rows = self
            .read(self.sql(select).bind(model).bind(state).bind(before).bind(i64::from(limit) + 1))
            .await?;
        let page = &rows[..rows.len().min(limit as usize)];
        let next = page
            .last()
            .filter(|_| rows.len() > page.len())
            .map(|last| last.try_get("id"))
            .transpose()?;
        Ok((undamaged(page, JobRecord::of), next))
    }

    /// The job that has an idempotency key, and its fingerprint.
    pub async fn job_with_key(&self, key: &str) -> Result<Option<(JobRecord, String)>> {
        let rows =
            self.read(self.sql("SELECT * FROM jobs WHERE idempotency_key = $1").bind(key)).await?;
        rows.first().map(|row| Ok((JobRecord::of(row)?, row.try_get("fingerprint")?))).transpose()
    }

    pub async fn release_key(&self, job: &str) -> Result<()> {
        self.write(self.sql("UPDATE jobs SET idempotency_key = NULL WHERE id = $1").bind(job))
            .await
            .map(drop)
    }

    pub async fn queue_length(&self) -> Result<u32> {
        let rows = self
            .read(
                self.sql(
                    "SELECT COUNT(*) AS length FROM jobs WHERE state = 'queued' AND waited = 0",
                ),
            )
            .await?;
        Ok(rows.first().map(|row| number(row, "length")).transpose()?.flatten().unwrap_or(0))
    }
}
