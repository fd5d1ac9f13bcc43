//! The shared map of named, loaded models. Reading it takes no lock.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use arc_swap::ArcSwap;
use foldhash::HashMap;
use svm::Reservation;

use crate::model::Model;
use crate::store::Head;
use crate::telemetry::ModelSeries;

/// A model that was asked for within this many milliseconds is in use.
const IN_USE: u64 = 30_000;

/// One version of a model, in memory. It never changes.
pub struct Loaded {
    pub id: String,
    pub version: u32,
    pub model: Model,
    /// Where its answers are counted, once it has given any.
    pub(super) series: OnceLock<ModelSeries>,
    /// The map's clock when it was last asked for, or else loaded.
    last_used: AtomicU64,
    was_asked_for: AtomicBool,
    held: Reservation,
}

impl Loaded {
    pub fn bytes(&self) -> usize {
        self.held.bytes()
    }
}

/// Entries stay after a deletion, so that an older state cannot come back.
#[derive(Clone)]
struct Entry {
    revision: i64,
    live: Option<u32>,
    loaded: Vec<Arc<Loaded>>,
}

type Entries = HashMap<Arc<str>, Arc<Entry>>;

#[derive(Default)]
pub struct ModelMap {
    entries: ArcSwap<Entries>,
    /// Writers copy the map, one at a time.
    writing: Mutex<()>,
    /// Milliseconds, advanced by [`tick`](Self::tick), so that a lookup reads no real clock.
    clock: AtomicU64,
}

impl ModelMap {
    pub fn get(&self, id: &str, version: Option<u32>) -> Option<Arc<Loaded>> {
        let entries = self.entries.load();
        let entry = entries.get(id)?;
        let version = version.or(entry.live)?;
        let loaded = entry.loaded.iter().find(|loaded| loaded.version == version)?;
        self.mark_used(loaded);
        Some(loaded.clone())
    }

    pub fn mark_used(&self, loaded: &Loaded) {
        let now = self.clock.load(Relaxed);
        if loaded.last_used.load(Relaxed) != now || !loaded.was_asked_for.load(Relaxed) {
            loaded.last_used.store(now, Relaxed);
            loaded.was_asked_for.store(true, Relaxed);
        }
    }

    fn edit(&self, change: impl FnOnce(&mut Entries)) {
        let _writing = self.writing.lock().unwrap_or_else(PoisonError::into_inner);
        let mut entries = Entries::clone(&self.entries.load());
        change(&mut entries);
        self.entries.store(entries.into());
    }

    pub fn clear(&self) {
        self.edit(Entries::clear);
    }

    /// Records states that are newer than those held.
    pub fn advance(&self, heads: &[Head]) {
        self.edit(|entries| heads.iter().for_each(|head| _ = advance(entries, head)));
    }

    /// Keeps a version that existed at `head`, unless it may have been deleted since.
    pub fn insert(
        &self,
        head: &Head,
        version: u32,
        model: Model,
        held: Reservation,
    ) -> Arc<Loaded> {
        let loaded = Arc::new(Loaded {
            id: head.id.clone(),
            version,
            model,
            series: OnceLock::new(),
            last_used: self.clock.load(Relaxed).into(),
            was_asked_for: false.into(),
            held,
        });
        self.edit(|entries| {
            let entry = advance(entries, head);
            if entry.revision == head.revision || entry.live == Some(version) {
                entry.loaded.retain(|other| other.version != version);
                entry.loaded.push(loaded.clone());
            }
        });
        loaded
    }

    fn loaded(&self) -> Vec<Arc<Loaded>> {
        self.entries.load().values().flat_map(|entry| entry.loaded.iter().cloned()).collect()
    }

    pub fn len(&self) -> usize {
        self.loaded().len()
    }

    fn unload(&self, victims: &[Arc<Loaded>]) {
        if !victims.is_empty() {
            self.edit(|entries| {
                for victim in victims {
                    if let Some(entry) = entries.get_mut(victim.id.as_str()) {
                        Arc::make_mut(entry)
                            .loaded
                            .retain(|loaded| loaded.version != victim.version);
                    }
                }
            });
        }
    }

    /// Sets the clock, and unloads the models that have been idle for longer than `idle_time`.
    pub fn tick(&self, now: Duration, idle_time: Duration) {
        let now = now.as_millis() as u64;
        self.clock.store(now, Relaxed);
        let mut idle = self.loaded();
        idle.retain(|loaded| {
            u128::from(now.saturating_sub(loaded.last_used.load(Relaxed))) > idle_time.as_millis()
        });
        self.unload(&idle);
    }

    /// Unloads the least recently used models that free `bytes`, or none if all would not. Only
    /// what is pressing takes one that is in use.
    pub fn reclaim(&self, bytes: usize, is_pressing: bool) {
        let mut candidates = self.loaded();
        // Beyond the map's reference and this one, a request is using it.
        candidates.retain(|loaded| Arc::strong_count(loaded) <= 2);
        let is_in_use = |loaded: &Loaded| {
            loaded.was_asked_for.load(Relaxed)
                && loaded.last_used.load(Relaxed) + IN_USE > self.clock.load(Relaxed)
        };
        candidates.retain(|loaded| is_pressing || !is_in_use(loaded));
        candidates.sort_by_cached_key(|loaded| (is_in_use(loaded), loaded.last_used.load(Relaxed)));
        let mut freed = 0;
        if let Some(last) = candidates.iter().position(|loaded| {
            freed += loaded.held.bytes();
            freed >= bytes
        }) {
            self.unload(&candidates[..=last]);
        }
    }
}

/// A head names only the live version, so any other may be gone and is unloaded.
fn advance<'a>(entries: &'a mut Entries, head: &Head) -> &'a mut Entry {
    let fresh = || Arc::new(Entry { revision: -1, live: None, loaded: Vec::new() });
    let entry = Arc::make_mut(entries.entry(head.id.as_str().into()).or_insert_with(fresh));
    if head.revision > entry.revision {
        (entry.revision, entry.live) = (head.revision, head.live);
        entry.loaded.retain(|loaded| Some(loaded.version) == head.live);
    }
    entry
}
