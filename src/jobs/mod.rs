//! Trainings as jobs: admission, the blocking pools, progress and cancellation.
//!
//! A waited training runs where it was received, and a queued one on whichever worker claims it.
//! Both go through [`Jobs::supervise`].

mod intake;
mod request;
mod run;
mod worker;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use tokio::sync::{Notify, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use intake::{Submission, Submitted};
pub use request::{PUBLISHING, TRAINING_REQUEST};

use crate::config::Role;
use crate::error::{Error, Kind, Result, quoted};
use crate::pool::{Lanes, Priority, USUAL_LANES};
use crate::registry::{Registry, is_valid_id};
use crate::store::{JobRecord, JobState};
use run::{Active, Stop};

pub struct Jobs {
    registry: Arc<Registry>,
    /// Reads and checks bodies, so that bad input is refused without waiting for a slot.
    pub readers: Lanes,
    pub slots: Lanes,
    /// One for each training request that this process has received whole, and not yet finished.
    tickets: Arc<Semaphore>,
    active: Mutex<HashMap<String, Arc<Active>>>,
    queued: Notify,
    stopping: CancellationToken,
    tasks: TaskTracker,
}

impl Jobs {
    pub fn start(registry: Arc<Registry>) -> Arc<Self> {
        let settings = &registry.settings;
        let (threads, slots) = (settings.threads(), usize::from(settings.max_trainings.get()));
        let jobs = Arc::new(Self {
            readers: Lanes::new("read", USUAL_LANES, threads, Priority::Background),
            slots: Lanes::new("train", slots, threads, Priority::Background),
            tickets: Semaphore::new(slots + settings.max_queue as usize).into(),
            active: Mutex::default(),
            queued: Notify::new(),
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
            registry,
        });
        tokio::spawn(jobs.clone().keep_house());
        if jobs.registry.settings.role != Role::Api {
            jobs.tasks.spawn(jobs.clone().work());
        }
        jobs
    }

    fn active(&self) -> MutexGuard<'_, HashMap<String, Arc<Active>>> {
        self.active.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn stop_where(&self, reason: Stop, applies: impl Fn(&Active) -> bool) {
        self.active()
            .values()
            .filter(|active| applies(active))
            .for_each(|active| active.stop(reason));
    }

    pub async fn get(&self, id: &str) -> Result<JobRecord> {
        let missing = || {
            Error::new(
                Kind::NotFound,
                "not_found",
                format!("there is no job {}; finished jobs expire", quoted(id)),
            )
        };
        let job = if is_valid_id(id) { self.registry.store.job(id).await? } else { None };
        Ok(self.freshen(job.ok_or_else(missing)?))
    }

    /// A job that runs here has newer progress than its last heartbeat.
    pub fn freshen(&self, mut job: JobRecord) -> JobRecord {
        if let Some(active) = self.active().get(&job.id).filter(|_| !job.state.is_final()) {
            (job.state, job.progress) = (active.state(), active.progress());
        }
        job
    }

    pub async fn cancel(&self, id: &str) -> Result<JobRecord> {
        self.get(id).await?;
        self.registry.store.cancel(id).await?;
        self.stop_where(Stop::Cancelled, |active| active.claim.job == id);
        let job = self.get(id).await?;
        if job.state != JobState::Cancelled {
            return Err(Error::new(
                Kind::Conflict,
                "job_finished",
                format!("the job has already {}", job.state.name()),
            ));
        }
        Ok(job)
    }

    /// Deletes a model and stops its trainings. Those elsewhere notice at their next heartbeat.
    pub async fn delete_model(&self, id: String) -> Result<()> {
        let doomed: Vec<Arc<Active>> =
            self.active().values().filter(|active| active.claim.model == id).cloned().collect();
        self.registry.delete(id, None).await?;
        doomed.iter().for_each(|active| active.stop(Stop::Cancelled));
        Ok(())
    }

    /// Claims no more jobs, and hands back the queued ones that are running.
    pub fn stop_working(&self) {
        self.stopping.cancel();
        self.stop_where(Stop::ShuttingDown, |active| !active.waited);
    }

    /// Stops every training, and waits until each has recorded its end.
    pub async fn shut_down(&self) {
        self.stop_working();
        self.stop_where(Stop::ShuttingDown, |_| true);
        self.tasks.close();
        self.tasks.wait().await;
    }
}
