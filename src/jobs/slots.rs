//! Trainings at once. Each slot has a pool of its own: on a shared one, a short training could
//! wait beneath the stolen work of a long one, and could not be cancelled meanwhile.

use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::error::Result;
use crate::pool::{Pool, Priority};

type Idle = Arc<Mutex<Vec<Pool>>>;

pub struct Slots {
    permits: Arc<Semaphore>,
    idle: Idle,
    threads: usize,
}

pub struct Slot {
    idle: Idle,
    threads: usize,
    _permit: OwnedSemaphorePermit,
}

impl Slots {
    pub fn new(count: usize, threads: usize) -> Self {
        Self { permits: Semaphore::new(count).into(), idle: Idle::default(), threads }
    }

    pub fn has_room(&self) -> bool {
        self.permits.available_permits() > 0
    }

    /// First come, first served.
    pub async fn take(&self) -> Slot {
        let permit =
            self.permits.clone().acquire_owned().await.expect("the semaphore is never closed");
        Slot { idle: self.idle.clone(), threads: self.threads, _permit: permit }
    }
}

impl Slot {
    /// Threads start when a slot is first used, and are kept.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = idle().pop();
        let pool =
            spare.map_or_else(|| Pool::new("train", self.threads, Priority::Background), Ok)?;
        let result = pool.run(work).await;
        idle().push(pool);
        result
    }
}
