//! One memory budget, shared by everything that allocates in proportion to its input.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

const SMALL: usize = 1 << 20;
/// A watcher is told whenever use rises past a multiple of this.
const WATCHED_STEP: usize = 4 << 20;

type Watcher = Box<dyn Fn(usize) + Send + Sync>;
type Reclaim = Box<dyn Fn(usize, bool) + Send + Sync>;

/// A number of bytes that reservations are taken from, and one account of them. Clones share both.
#[derive(Clone)]
pub struct Budget(Arc<Account>);

struct Ledger {
    limit: usize,
    used: AtomicUsize,
    reclaim: OnceLock<Reclaim>,
    watcher: OnceLock<Watcher>,
}

/// What one piece of work holds, which tells work that is too large from work that must wait.
struct Account {
    ledger: Arc<Ledger>,
    own: AtomicUsize,
    borrowed: usize,
    most: AtomicUsize,
    urgency: Urgency,
}

/// How much may be given up to make room for an account's reservations.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    Usual,
    PressingIfSmall,
    Pressing,
}

/// A reservation was refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{needed} bytes do not fit in what is left of the memory limit of {limit}")]
pub struct OutOfMemory {
    /// What its account would have held with it.
    pub needed: usize,
    pub limit: usize,
    /// Whether it would be granted if no other account held anything.
    pub could_fit: bool,
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        let ledger = Ledger {
            limit,
            used: AtomicUsize::new(0),
            reclaim: OnceLock::new(),
            watcher: OnceLock::new(),
        };
        Self::open(ledger.into(), 0, Urgency::Usual)
    }

    fn open(ledger: Arc<Ledger>, borrowed: usize, urgency: Urgency) -> Self {
        Self(Arc::new(Account {
            ledger,
            own: 0.into(),
            borrowed,
            most: usize::MAX.into(),
            urgency,
        }))
    }

    /// A new account, for work that relies on `borrowed` bytes that another one holds.
    pub fn account(&self, borrowed: usize, urgency: Urgency) -> Self {
        Self::open(self.0.ledger.clone(), borrowed, urgency)
    }

    /// Runs `work` while this account may take no more than `extra` bytes beyond what it has.
    pub fn within<T>(&self, extra: usize, work: impl FnOnce() -> T) -> T {
        self.0.most.store(self.0.own.load(Relaxed) + extra, Relaxed);
        let result = work();
        self.0.most.store(usize::MAX, Relaxed);
        result
    }

    pub fn limit(&self) -> usize {
        self.0.ledger.limit
    }

    /// By all accounts.
    pub fn used(&self) -> usize {
        self.0.ledger.used.load(Relaxed)
    }

    /// Names who is asked to free a number of bytes before a reservation is refused, and is told
    /// whether that is pressing.
    pub fn on_pressure(&self, reclaim: impl Fn(usize, bool) + Send + Sync + 'static) {
        self.0.ledger.reclaim.get_or_init(|| Box::new(reclaim));
    }

    /// Names who is told, every few megabytes, of bytes that were granted and are about to be allocated.
    pub fn on_growth(&self, watcher: impl Fn(usize) + Send + Sync + 'static) {
        self.0.ledger.watcher.get_or_init(|| Box::new(watcher));
    }

    /// Refuses `extra` bytes that this account could not have even if it were alone.
    pub fn check_possible(&self, extra: usize) -> Result<(), OutOfMemory> {
        self.ceiling(extra).map(drop)
    }

    /// How far all accounts' use may rise for `extra` more bytes in this one.
    fn ceiling(&self, extra: usize) -> Result<usize, OutOfMemory> {
        let (own, limit) = (self.0.own.load(Relaxed).saturating_add(extra), self.limit());
        // Large work leaves a little free, so that it cannot shut out small requests.
        let ceiling = if own < SMALL.max(limit / 128) { limit } else { limit - limit / 32 };
        if own > self.0.most.load(Relaxed) || own.saturating_add(self.0.borrowed) > ceiling {
            return Err(self.refusal(extra, false));
        }
        Ok(ceiling)
    }

    fn refusal(&self, extra: usize, could_fit: bool) -> OutOfMemory {
        let needed = (self.0.own.load(Relaxed) + self.0.borrowed).saturating_add(extra);
        OutOfMemory { needed, limit: self.limit(), could_fit }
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
        let Ok(before) = self.0.ledger.used.fetch_update(Relaxed, Relaxed, within) else {
            return false;
        };
        self.0.own.fetch_add(bytes, Relaxed);
        if let Some(watcher) = self.0.ledger.watcher.get()
            && before / WATCHED_STEP != (before + bytes) / WATCHED_STEP
        {
            // Small grants are told of together.
            watcher(bytes.max(WATCHED_STEP));
        }
        true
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
        let (budget, extra) = (&self.budget, bytes - self.bytes);
        let ceiling = budget.ceiling(extra)?;
        if !budget.take(extra, ceiling) {
            if let Some(reclaim) = budget.0.ledger.reclaim.get() {
                let is_pressing = match budget.0.urgency {
                    Urgency::Usual => false,
                    Urgency::PressingIfSmall => ceiling == budget.limit(),
                    Urgency::Pressing => true,
                };
                reclaim((budget.used() + extra).saturating_sub(ceiling), is_pressing);
            }
            if !budget.take(extra, ceiling) {
                return Err(budget.refusal(extra, true));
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
        self.budget.0.ledger.used.fetch_sub(freed, Relaxed);
        self.budget.0.own.fetch_sub(freed, Relaxed);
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
        let refusal =
            |account: &Budget| account.reserve(41).err().map(|it| (it.needed, it.could_fit));
        assert_eq!(refusal(&budget.account(0, Urgency::Usual)), Some((41, true)));
        assert_eq!(refusal(&budget.account(60, Urgency::Usual)), Some((101, false)));
        assert_eq!(refusal(&budget), Some((101, false)));
        drop(held);
        assert_eq!(budget.reserve(100).unwrap().bytes(), 100);
        assert_eq!(budget.used(), 0);
    }

    #[test]
    fn pressure_frees_memory_only_for_what_could_fit() {
        let budget = Budget::new(100);
        let idle = Mutex::new(budget.account(0, Urgency::Usual).reserve(60).ok());
        budget.on_pressure(move |_, _| drop(idle.lock().unwrap().take()));
        assert!(budget.reserve(101).is_err());
        assert_eq!(budget.used(), 60);
        assert!(budget.reserve(90).is_ok());
    }
}
