//! Fixed thread pools for blocking work, kept apart so that one kind cannot starve another.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::error::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    Normal,
    /// Yields the CPU to requests at once.
    Background,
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
        self.0.spawn_fifo(move || {
            if !sender.is_closed() {
                _ = sender.send(catch_unwind(AssertUnwindSafe(work)));
            }
        });
        receiver.await.ok().and_then(Result::ok).unwrap_or_else(|| Err(Error::panicked()))
    }
}

/// On Linux each thread has a niceness of its own.
#[cfg(target_os = "linux")]
fn adopt(priority: Priority) {
    if priority == Priority::Background {
        _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), 19);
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
