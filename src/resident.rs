//! Keeping the memory that is really resident near what the budget counts.
//!
//! The allocator keeps what is freed for a few seconds, since faulting it in again is slow.

use svm::Budget;

/// Huge pages round what each thread touches up to megabytes, which under this limit is too much.
const LEAST_FOR_HUGE_PAGES: usize = 2 << 30;

/// Gives freed memory back whenever keeping it would take the process past the budget's limit.
pub fn keep_within(budget: &Budget) {
    let limit = budget.limit();
    if limit < LEAST_FOR_HUGE_PAGES {
        #[cfg(target_os = "linux")]
        let _ = rustix::thread::disable_transparent_huge_pages(true);
    }
    budget.on_growth(move |coming| {
        if resident_bytes().is_some_and(|resident| resident + coming > limit) {
            give_back();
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
