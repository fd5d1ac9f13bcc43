//! Housekeeping that any process may do at any time.

use std::time::Duration;

use super::{Store, to_json};
use crate::error::{Error, Kind, Result};

const MOST_TRIES: i64 = 3;
/// Pieces that nothing refers to may belong to a save still under way, but not for this long.
const ORPHAN_AGE: Duration = Duration::from_secs(3600);

impl Store {
    /// Requeues the jobs whose workers went silent, or fails them if they cannot run again.
    /// Also drops the input of finished jobs.
    pub async fn reap(&self) -> Result<()> {
        let lost = |code: &'static str, message: &str| {
            to_json(&Error::new(Kind::Unavailable, code, message).details)
        };
        let fail = "UPDATE jobs SET state = 'failed', error = COALESCE(error, CASE WHEN waited = 1 THEN $1 ELSE $2 END), lease_until = NULL, finished_at = {now} \
                    WHERE state IN ('queued', 'running') AND lease_until < {now} AND (waited = 1 OR tries >= $3)";
        let fail = (self.sql(fail).bind(lost("interrupted", "the process that was training stopped; send the request again, or use `wait=false` to survive that")))
            .bind(lost("worker_lost", "its worker stopped during each of three tries; it may need more memory than the machine has"))
            .bind(MOST_TRIES);
        self.write(fail).await?;
        let requeue = "UPDATE jobs SET state = 'queued', lease_until = NULL, progress = NULL WHERE state = 'running' AND lease_until < {now} AND waited = 0 AND tries < $1";
        self.write(self.sql(requeue).bind(MOST_TRIES)).await?;
        let inputs = "DELETE FROM blobs WHERE id IN \
            (SELECT blob_id FROM jobs WHERE blob_id IS NOT NULL AND finished_at IS NOT NULL)";
        self.erase(self.sql(inputs)).await?;
        let forget = "UPDATE jobs SET request = NULL, blob_id = NULL, blob_size = NULL \
                      WHERE blob_id IS NOT NULL AND finished_at IS NOT NULL AND NOT EXISTS (SELECT 1 FROM blobs WHERE id = jobs.blob_id)";
        self.erase(self.sql(forget)).await
    }

    /// Forgets old jobs, and frees the pieces of saves that never completed.
    pub async fn sweep(&self, job_retention: Duration) -> Result<()> {
        self.erase(
            self.sql("DELETE FROM jobs WHERE finished_at < {now} - $1 AND blob_id IS NULL")
                .bind(job_retention.as_millis() as i64),
        )
        .await?;
        self.free_orphans(ORPHAN_AGE).await
    }

    /// A blob's first piece is written with the row that refers to it.
    async fn free_orphans(&self, age: Duration) -> Result<()> {
        let delete = "DELETE FROM blobs WHERE piece > 0 AND NOT EXISTS (SELECT 1 FROM blobs first WHERE first.id = blobs.id AND first.piece = 0) AND created_at <= {now} - $1";
        self.erase(self.sql(delete).bind(age.as_millis() as i64)).await
    }

    /// With no other process on the database, every lease and unfinished save is a dead one's.
    pub(super) async fn recover_alone(&self) -> Result<()> {
        self.write(self.sql("UPDATE jobs SET lease_until = 0 WHERE lease_until IS NOT NULL"))
            .await?;
        self.reap().await?;
        self.free_orphans(Duration::ZERO).await
    }
}
