//! Named models: the database is the truth, and the [`ModelMap`] its cache.
//!
//! A change commits first and reaches the map second, in a task that outlives its request. Other
//! processes' changes arrive by polling, and a miss asks the database.

mod changes;
mod map;

use std::sync::Arc;
use std::time::{Duration, Instant};

use strum::IntoEnumIterator;
use svm::{Budget, Urgency};
use tokio::sync::Mutex;
use tracing::Instrument;

pub use changes::{FinishedJob, Publication};
pub use map::Loaded;

use crate::config::Settings;
use crate::error::{Error, Kind, Result, quoted};
use crate::input::Bounds;
use crate::model::{Irregularity, Label, Predictions};
use crate::model_file::native;
use crate::pool::{Lanes, Priority, USUAL_LANES};
use crate::store::{Head, Store};
use crate::telemetry::Metrics;
use map::ModelMap;

const POLL: Duration = Duration::from_millis(400);

pub struct Registry {
    pub settings: Settings,
    pub store: Store,
    /// Work takes an [account](Budget::account) of its own in it.
    pub memory: Budget,
    pub metrics: Metrics,
    map: Arc<ModelMap>,
    /// Requests that miss the same model queue on one of these, and only the first loads it.
    loading: [Mutex<()>; 16],
    pub loaders: Lanes,
}

pub fn is_valid_id(id: &str) -> bool {
    (1..=64).contains(&id.len())
        && id.starts_with(|first: char| first.is_ascii_alphanumeric())
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

pub fn check_id(id: &str) -> Result<()> {
    if is_valid_id(id) {
        return Ok(());
    }
    Err(Error::option(
        "id",
        format!(
            "cannot be {}; it has up to 64 letters, digits, dots, dashes and underscores, and starts with a letter or digit",
            quoted(id)
        ),
    ))
}

pub fn not_found(id: &str, version: Option<u32>) -> Error {
    match version {
        Some(version) => Error::new(
            Kind::NotFound,
            "not_found",
            format!("there is no version {version} of {}; its /versions lists them", quoted(id)),
        ),
        None => Error::new(
            Kind::NotFound,
            "not_found",
            format!("there is no model {}; GET /models lists them", quoted(id)),
        ),
    }
}

impl Registry {
    pub async fn open(settings: Settings) -> Result<Arc<Self>, String> {
        let (memory, map) = (Budget::new(settings.memory_limit), Arc::new(ModelMap::default()));
        crate::resident::keep_within(&memory);
        let weak = Arc::downgrade(&map);
        // While the database is down, an unloaded model could not come back.
        let metrics = Metrics::new(&settings, Irregularity::iter().map(Into::into).collect());
        let database_up = metrics.database_up.clone();
        memory.on_pressure(move |bytes, is_pressing| {
            if let Some(map) = weak.upgrade().filter(|_| database_up.get() == 1) {
                map.reclaim(bytes, is_pressing);
            }
        });
        let store = Store::open(&settings).await?;
        let revision = store.revision().await.map_err(|error| error.to_string())?;
        let loaders = Lanes::new("load", USUAL_LANES, settings.threads(), Priority::Normal);
        let registry = Arc::new(Self {
            metrics,
            settings,
            store,
            memory,
            map,
            loading: Default::default(),
            loaders,
        });
        registry.metrics.database_up.set(1);
        tokio::spawn(registry.clone().follow(revision));
        Ok(registry)
    }

    pub fn bounds<'a>(&'a self, memory: &'a Budget) -> Bounds<'a> {
        Bounds { settings: &self.settings, memory }
    }

    /// Counts answered rows in the metrics.
    pub fn count(&self, loaded: &Loaded, rows: usize, predictions: &Predictions) {
        let series = loaded.series.get_or_init(|| {
            self.metrics
                .models
                .series(&loaded.id, loaded.model.labels().iter().map(Label::to_string))
        });
        self.metrics.predicted_rows.inc_by(rows as u64);
        series.count_rows(rows, &predictions.answers.classes);
        for kind in Irregularity::iter() {
            series.count_cells(kind as usize, predictions.irregularities.count(kind));
        }
    }

    pub fn loaded_count(&self) -> usize {
        self.map.len()
    }

    /// A version, or the live one.
    pub async fn get(self: &Arc<Self>, id: &str, version: Option<u32>) -> Result<Arc<Loaded>> {
        match self.map.get(id, version) {
            Some(loaded) => Ok(loaded),
            None => {
                // A client that gives up must not undo a load that the next one would start again.
                let (this, id) = (self.clone(), id.to_owned());
                Box::pin(to_the_end(async move { this.load(&id, version).await })).await
            }
        }
    }

    async fn load(self: &Arc<Self>, id: &str, wanted: Option<u32>) -> Result<Arc<Loaded>> {
        let corrupt = |version: u32, cause: &dyn std::fmt::Display| {
            let message = format!(
                "version {version} of {} is damaged in the store ({cause}); roll back, train again or import a backup",
                quoted(id)
            );
            Error::new(Kind::Internal, "corrupt_model", message)
        };
        // A model that is asked for may take the place of one that was asked for earlier.
        let (mut incomplete, memory) = (None, self.memory.account(0, Urgency::Pressing));
        loop {
            let Some((head, version, blob)) = self.store.locate(id, wanted).await? else {
                return Err(self.explain_absence(id, wanted).await);
            };
            let _turn = self.loading[crc32fast::hash(id.as_bytes()) as usize % self.loading.len()]
                .lock()
                .await;
            if let Some(loaded) = self.map.get(id, Some(version)) {
                self.map.advance(&[head]);
                return Ok(loaded);
            }
            // The version may have been deleted since it was located.
            let Some(file) = self.store.read_blob(&blob, &memory).await? else {
                if incomplete.replace(version) == Some(version) {
                    return Err(corrupt(version, &"part of it is missing"));
                }
                continue;
            };
            let (this, account) = (self.clone(), memory.clone());
            let model = self.loaders.run(move || native::read(&file, this.bounds(&account))).await;
            let model = model.map_err(|error| {
                if error.kind == Kind::Unusable { corrupt(version, &error) } else { error }
            })?;
            let held = memory.reserve(model.bytes())?;
            let loaded = self.map.insert(&head, version, model, held);
            self.map.mark_used(&loaded);
            return Ok(loaded);
        }
    }

    async fn explain_absence(&self, id: &str, version: Option<u32>) -> Error {
        match self.store.describe(id, None).await {
            Ok(Some(latest)) if version.is_none() => {
                let message = format!(
                    "{} has no live version; make one live with PUT /models/{id}/live, or add `?version={}`",
                    quoted(id),
                    latest.version
                );
                Error::new(Kind::NotFound, "no_live_version", message)
            }
            Ok(found) => not_found(id, found.and(version)),
            Err(error) => error,
        }
    }

    /// Follows the changes of other processes, and unloads idle models.
    async fn follow(self: Arc<Self>, mut revision: i64) {
        let started = Instant::now();
        loop {
            tokio::time::sleep(POLL).await;
            let heads = self.poll(&mut revision).await;
            let was_up = self.metrics.database_up.set(heads.is_ok().into()) == 1;
            self.map.tick(
                started.elapsed(),
                if heads.is_ok() { self.settings.model_idle_time } else { Duration::MAX },
            );
            match heads {
                Ok(heads) if !heads.is_empty() => self.adopt(heads),
                Ok(_) if !was_up => tracing::info!("the database is back"),
                Err(error) if was_up => tracing::error!(%error, "loaded models keep predicting"),
                _ => {}
            }
        }
    }

    /// The changes since `seen`, which it advances.
    async fn poll(&self, seen: &mut i64) -> Result<Vec<Head>> {
        let latest = self.store.revision().await?;
        if latest < *seen {
            tracing::warn!("the database went back in time, as after a restore; loading afresh");
            self.map.clear();
        }
        let heads = if latest > *seen { self.store.heads_since(*seen).await? } else { Vec::new() };
        *seen = latest;
        Ok(heads)
    }

    /// A model that was in use here is loaded again at once, before a request has to wait for it.
    fn adopt(self: &Arc<Self>, heads: Vec<Head>) {
        let in_use: Vec<String> = heads
            .iter()
            .filter(|head| head.live.is_some() && self.map.get(&head.id, None).is_some())
            .map(|head| head.id.clone())
            .collect();
        self.map.advance(&heads);
        for id in in_use {
            let this = self.clone();
            tokio::spawn(async move { this.get(&id, None).await.map(drop) });
        }
    }
}

/// Runs `work` to its end even if the caller stops waiting.
pub async fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    tokio::spawn(work.in_current_span()).await.unwrap_or_else(|_| Err(Error::panicked()))
}
