//! Keeping the memory that is really resident near what the budget counts.
//!
//! The allocator keeps what is freed for a few seconds, since faulting it in again is slow.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use svm::Budget;

/// What is allocated can be several times what was granted, as buffers grow and are copied.
const TRUSTED_PART: usize = 4;
/// Huge pages round what each thread touches up to megabytes, which under this limit is too much.
const LEAST_FOR_HUGE_PAGES: usize = 2 << 30;

/// Gives freed memory back whenever keeping it would take the process past the budget's limit.
pub fn keep_within(budget: &Budget) {
    let limit = budget.limit();
    if limit < LEAST_FOR_HUGE_PAGES {
        #[cfg(target_os = "linux")]
        let _ = rustix::thread::disable_transparent_huge_pages(true);
    }
    // Asking the system is slow, so it is asked again only when a part of the room that it showed is granted.
    let room = AtomicUsize::new(0);
    budget.on_growth(move |coming| {
        if room.fetch_update(Relaxed, Relaxed, |room| room.checked_sub(coming)).is_err()
            && let Some(resident) = resident_bytes()
        {
            room.store(limit.saturating_sub(resident + coming) / TRUSTED_PART, Relaxed);
            if resident + coming > limit {
                give_back();
            }
        }
    });
}

/// Of this thread's heap, and all that no thread owns.
pub fn give_back() {
    mimalloc::collect(true);
}

/// Known on Linux alone.
fn resident_bytes() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes =
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"))?;
    Some(kilobytes.trim().parse::<usize>().ok()? << 10)
}
