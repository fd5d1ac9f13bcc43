//! Fixed thread pools for blocking work, kept apart so that one kind cannot starve another.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::error::{Error, Result};

/// How many pieces of large work of one kind run side by side. Later ones wait.
pub const USUAL_LANES: usize = 8;

/// Each is its threads' niceness.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    Normal = 0,
    /// Yields the CPU to small requests at once.
    Bulk = 12,
    /// Yields it to large requests too.
    Background = 19,
}

pub struct Pool(rayon::ThreadPool);

impl Pool {
    pub fn new(name: &'static str, threads: usize, priority: Priority) -> Result<Self> {
        let builder = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .thread_name(move |at| format!("{name}-{at}"))
            .stack_size(8 << 20);
        let built = builder.start_handler(move |_| adopt(priority)).build();
        built.map(Self).map_err(|error| Error::internal(format!("cannot start threads: {error}")))
    }

    /// Runs `work`, whose parallel parts stay on this pool. A panic fails this call alone.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        let span = tracing::Span::current();
        self.0.spawn_fifo(move || {
            if !sender.is_closed() {
                _ = sender.send(span.in_scope(|| catch_unwind(AssertUnwindSafe(work))));
            }
        });
        receiver.await.ok().and_then(Result::ok).unwrap_or_else(|| Err(Error::panicked()))
    }
}

/// A pool for each piece of work, so that the system shares the CPUs among them. On one pool, a
/// short piece could wait beneath a long one, and could not be cancelled meanwhile.
pub struct Lanes(Arc<Shared>);

struct Shared {
    name: &'static str,
    threads: usize,
    priority: Priority,
    permits: Arc<Semaphore>,
    idle: Mutex<Vec<Pool>>,
    was_used: AtomicBool,
}

pub struct Lane {
    lanes: Arc<Shared>,
    _permit: OwnedSemaphorePermit,
}

impl Shared {
    fn idle(&self) -> MutexGuard<'_, Vec<Pool>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Lanes {
    pub fn new(name: &'static str, count: usize, threads: usize, priority: Priority) -> Self {
        let permits = Semaphore::new(count).into();
        Self(Arc::new(Shared {
            name,
            threads,
            priority,
            permits,
            idle: Mutex::default(),
            was_used: false.into(),
        }))
    }

    pub fn has_room(&self) -> bool {
        self.0.permits.available_permits() > 0
    }

    /// First come, first served.
    pub async fn take(&self) -> Lane {
        let permit =
            self.0.permits.clone().acquire_owned().await.expect("the semaphore is never closed");
        Lane { lanes: self.0.clone(), _permit: permit }
    }

    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.take().await.run(work).await
    }

    /// Whether no work has ended since the last call. If so, spare threads end and free their heaps.
    pub fn rest(&self) -> bool {
        let is_resting = !self.0.was_used.swap(false, Relaxed);
        if is_resting {
            self.0.idle().clear();
        }
        is_resting
    }
}

impl Lane {
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (lanes, spare) = (&self.lanes, self.lanes.idle().pop());
        let pool =
            spare.map_or_else(|| Pool::new(lanes.name, lanes.threads, lanes.priority), Ok)?;
        let result = pool.run(work).await;
        lanes.idle().push(pool);
        lanes.was_used.store(true, Relaxed);
        result
    }
}

/// On Linux each thread has a niceness of its own.
#[cfg(target_os = "linux")]
fn adopt(priority: Priority) {
    if priority != Priority::Normal {
        _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), priority as i32);
    }
}

#[cfg(not(target_os = "linux"))]
fn adopt(_: Priority) {}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_fails_one_call_and_the_pool_goes_on() {
        let pool = Pool::new("test", 1, Priority::Normal).unwrap();
        let error = pool.run::<()>(|| panic!("on purpose")).await.unwrap_err();
        assert_eq!(error.details.code, "internal");
        assert_eq!(pool.run(|| Ok(7)).await.unwrap(), 7);
    }
}
