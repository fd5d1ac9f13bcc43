//! How a caller watches, bounds and stops a computation.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use crate::{Budget, Error, Precision};

/// Cancellation, limits and progress for one piece of work. Clones share the flag and counters.
#[derive(Clone)]
pub struct Control {
    shared: Arc<Shared>,
    pub memory: Budget,
    /// The most that one solver keeps in kernel values.
    pub cache_bytes: usize,
    pub deadline: Option<Instant>,
    /// The most SMO iterations that one machine may take.
    pub iteration_limit: Option<u64>,
    /// Where training starts if the rows allow it, in place of the precision that is quickest.
    pub first_precision: Option<Precision>,
}

#[derive(Default)]
struct Shared {
    cancelled: AtomicBool,
    machines_done: AtomicU64,
    machines: AtomicU64,
    iterations: AtomicU64,
    kernel_values: AtomicU64,
    gap_bits: AtomicU64,
}

/// A snapshot of the work done under a [`Control`].
#[derive(Debug, Clone, Copy)]
pub struct Progress {
    pub machines_done: u64,
    /// Machines begun or waiting so far.
    pub machines: u64,
    pub iterations: u64,
    /// How many the solvers have computed.
    pub kernel_values: u64,
    /// The KKT violation that a solver reported last.
    pub gap: f64,
}

impl Default for Control {
    fn default() -> Self {
        Self::new(Budget::new(usize::MAX))
    }
}

impl Control {
    pub fn new(memory: Budget) -> Self {
        let shared = Arc::default();
        Self {
            shared,
            memory,
            cache_bytes: 512 << 20,
            deadline: None,
            iteration_limit: None,
            first_precision: None,
        }
    }

    pub fn cancel(&self) {
        self.shared.cancelled.store(true, Relaxed);
    }

    /// Whether the work may go on.
    pub fn check(&self) -> Result<(), Error> {
        if self.shared.cancelled.load(Relaxed) {
            Err(Error::Cancelled)
        } else if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            Err(Error::TimedOut { gap: self.progress().gap })
        } else {
            Ok(())
        }
    }

    pub fn progress(&self) -> Progress {
        Progress {
            machines_done: self.shared.machines_done.load(Relaxed),
            machines: self.shared.machines.load(Relaxed),
            iterations: self.shared.iterations.load(Relaxed),
            kernel_values: self.shared.kernel_values.load(Relaxed),
            gap: f64::from_bits(self.shared.gap_bits.load(Relaxed)),
        }
    }

    pub(crate) fn expect_machines(&self, count: usize) {
        self.shared.machines.fetch_add(count as u64, Relaxed);
    }

    pub(crate) fn finish_machine(&self) {
        self.shared.machines_done.fetch_add(1, Relaxed);
    }

    pub(crate) fn count_kernel_values(&self, count: usize) {
        self.shared.kernel_values.fetch_add(count as u64, Relaxed);
    }

    pub(crate) fn report_round(&self, iterations: u64, gap: f64) {
        self.shared.iterations.fetch_add(iterations, Relaxed);
        self.shared.gap_bits.store(gap.to_bits(), Relaxed);
    }
}
