//! One memory budget, shared by everything that allocates in proportion to its input.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

const SMALL: usize = 1 << 20;

type Reclaim = Box<dyn Fn(usize) + Send + Sync>;

/// A number of bytes that reservations are taken from. Clones share it.
#[derive(Clone)]
pub struct Budget(Arc<Ledger>);

struct Ledger {
    limit: usize,
    used: AtomicUsize,
    reclaim: OnceLock<Reclaim>,
}

/// A reservation was refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{needed} bytes do not fit in what is left of the memory limit of {limit}")]
pub struct OutOfMemory {
    /// The size that the reservation would have had.
    pub needed: usize,
    pub limit: usize,
    /// Whether it would be granted if nothing else were reserved.
    pub could_fit: bool,
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        Self(Arc::new(Ledger { limit, used: AtomicUsize::new(0), reclaim: OnceLock::new() }))
    }

    pub fn limit(&self) -> usize {
        self.0.limit
    }

    pub fn used(&self) -> usize {
        self.0.used.load(Relaxed)
    }

    /// Names who is asked to free a number of bytes before a reservation is refused.
    pub fn on_pressure(&self, reclaim: impl Fn(usize) + Send + Sync + 'static) {
        self.0.reclaim.get_or_init(|| Box::new(reclaim));
    }

    /// An empty reservation, to grow later.
    pub fn nothing(&self) -> Reservation {
        Reservation { budget: self.clone(), bytes: 0 }
    }

    pub fn reserve(&self, bytes: usize) -> Result<Reservation, OutOfMemory> {
        let mut reservation = self.nothing();
        reservation.resize(bytes)?;
        Ok(reservation)
    }

    fn take(&self, bytes: usize, ceiling: usize) -> bool {
        let within = |used: usize| used.checked_add(bytes).filter(|&sum| sum <= ceiling);
        self.0.used.fetch_update(Relaxed, Relaxed, within).is_ok()
    }
}

/// Bytes held against a [`Budget`] until dropped.
pub struct Reservation {
    budget: Budget,
    bytes: usize,
}

impl Reservation {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    pub fn grow(&mut self, extra: usize) -> Result<(), OutOfMemory> {
        self.resize(self.bytes.saturating_add(extra))
    }

    pub fn resize(&mut self, bytes: usize) -> Result<(), OutOfMemory> {
        if bytes <= self.bytes {
            self.shrink_to(bytes);
            return Ok(());
        }
        let (budget, extra, limit) = (&self.budget, bytes - self.bytes, self.budget.limit());
        // Large work leaves a little free, so that it cannot shut out small requests.
        let ceiling = if bytes < SMALL { limit } else { limit - limit / 32 };
        if !budget.take(extra, ceiling) {
            if let Some(reclaim) = budget.0.reclaim.get().filter(|_| bytes <= ceiling) {
                reclaim(extra.saturating_sub(ceiling.saturating_sub(budget.used())));
            }
            if !budget.take(extra, ceiling) {
                return Err(OutOfMemory { needed: bytes, limit, could_fit: bytes <= ceiling });
            }
        }
        self.bytes = bytes;
        Ok(())
    }

    /// Grows for something that only saves time, leaving a quarter of the budget to real needs.
    pub(crate) fn grow_if_plentiful(&mut self, extra: usize) -> bool {
        let granted = self.budget.take(extra, self.budget.limit() / 4 * 3);
        self.bytes += if granted { extra } else { 0 };
        granted
    }

    pub fn shrink_to(&mut self, bytes: usize) {
        let freed = self.bytes.saturating_sub(bytes);
        self.budget.0.used.fetch_sub(freed, Relaxed);
        self.bytes -= freed;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    #[test]
    fn a_reservation_is_refused_past_the_limit_and_returned_on_drop() {
        let budget = Budget::new(100);
        let held = budget.reserve(60).unwrap();
        assert_eq!(
            budget.reserve(41).err(),
            Some(OutOfMemory { needed: 41, limit: 100, could_fit: true })
        );
        drop(held);
        assert_eq!(budget.reserve(100).unwrap().bytes(), 100);
        assert_eq!(budget.used(), 0);
    }

    #[test]
    fn pressure_frees_memory_only_for_what_could_fit() {
        let budget = Budget::new(100);
        let idle = Mutex::new(budget.reserve(60).ok());
        budget.on_pressure(move |_| drop(idle.lock().unwrap().take()));
        assert!(budget.reserve(101).is_err());
        assert_eq!(budget.used(), 60);
        assert!(budget.reserve(90).is_ok());
    }
}
