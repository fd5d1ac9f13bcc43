//! Named models: the database is the truth, and the [`ModelMap`] its cache.
//!
//! A change commits first and reaches the map second, in a task that outlives its request. Other
//! processes' changes arrive by polling, and a miss asks the database.

mod map;

use std::sync::Arc;
use std::time::{Duration, Instant};

use svm::{Budget, Reservation, Urgency};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

pub use map::Loaded;

use crate::config::Settings;
use crate::error::{Error, Kind, Result, quoted};
use crate::input::Bounds;
use crate::model::{Model, Signature, Warning, WarningCode};
use crate::model_file::native;
use crate::pool::{Lanes, Priority, USUAL_LANES};
use crate::progress::Progress;
use crate::store::{Claim, Description, Head, NewVersion, Promotion, Store};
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

/// A model with its file and its share of the memory budget, ready to publish.
pub struct Publication {
    model: Model,
    file: Vec<u8>,
    held: Reservation,
}

impl Publication {
    pub fn new(model: Model, memory: &Budget) -> Result<Self> {
        // This is also the most that loading it takes, so whatever is published can be loaded.
        let held = memory.reserve(model.bytes() + 2 * model.file_bytes())?;
        Ok(Self { file: native::write(&model)?, model, held })
    }

    pub fn signature(&self) -> Signature {
        self.model.signature()
    }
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
        let metrics = Metrics::new(&settings);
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

    /// Refuses early a new version that would break the live one's callers. Publishing checks again.
    pub async fn check_replaceable(
        &self,
        id: &str,
        signature: &Signature,
        promotion: Promotion,
    ) -> Result<()> {
        let live =
            if promotion == Promotion::IfCompatible { self.store.live(id).await? } else { None };
        let Some(objection) = live.and_then(|live| live.objection(id, signature)) else {
            return Ok(());
        };
        let message = format!(
            "{objection}. Use another `id`, `promote=false` to keep the live version, or `promote=true` to replace it"
        );
        Err(Error::new(Kind::Conflict, "incompatible_version", message).field("promote"))
    }

    /// A job's result outlasts an outage of the database, until its token or the time limit ends that.
    pub async fn publish(
        self: &Arc<Self>,
        id: String,
        publication: Publication,
        promotion: Promotion,
        job: Option<(Claim, Progress, CancellationToken)>,
    ) -> Result<Description> {
        let this = self.clone();
        to_the_end(async move {
            let Publication { model, file, mut held } = publication;
            let claim = job.as_ref().map(|(claim, progress, _)| (claim, progress));
            let (signature, deadline) =
                (model.signature(), Instant::now() + this.settings.time_limit);
            let (head, description) = loop {
                let new = NewVersion {
                    id: &id,
                    file: &file,
                    report: &model.report,
                    signature: &signature,
                    promotion,
                    claim,
                };
                match this.store.publish(new).await {
                    // A training is worth another try, and its claim keeps it from publishing twice.
                    Err(error)
                        if error.details.code == "database_unavailable"
                            && job
                                .as_ref()
                                .is_some_and(|(.., given_up)| !given_up.is_cancelled())
                            && Instant::now() < deadline =>
                    {
                        tracing::warn!(%error, "the result cannot be saved yet");
                        tokio::time::sleep(POLL).await
                    }
                    outcome => break outcome?,
                }
            };
            drop(file);
            if this.settings.role != crate::config::Role::Worker {
                held.shrink_to(model.bytes());
                this.map.insert(&head, description.version, model, held);
            }
            Ok(description)
        })
        .await
    }

    /// Makes a version live even if that breaks callers, as a rollback may have to, and says how.
    pub async fn promote(self: &Arc<Self>, id: String, version: u32) -> Result<Description> {
        // A version that cannot be loaded must not go live.
        let signature = self.get(&id, Some(version)).await?.model.signature();
        let this = self.clone();
        to_the_end(async move {
            let (head, replaced) = this.store.promote(&id, version).await?.unzip();
            this.record(head, &id, Some(version))?;
            let described = this.store.describe(&id, Some(version)).await?;
            let mut description = described.ok_or_else(|| not_found(&id, Some(version)))?;
            if let Some(replaced) = replaced.flatten().filter(|replaced| replaced.version != version) {
                description.breaks = replaced.broken_by(&signature);
                let warning = |breaks: &String| {
                    let message = format!("this may break the callers of version {}, which was the live one: it {breaks}", replaced.version);
                    Warning::new(WarningCode::BreaksCallers, message)
                };
                description.report.warnings.extend(description.breaks.iter().map(warning));
            }
            Ok(description)
        })
        .await
    }

    /// Deletes one version, or the whole model.
    pub async fn delete(self: &Arc<Self>, id: String, version: Option<u32>) -> Result<()> {
        let this = self.clone();
        to_the_end(async move {
            this.record(this.store.delete(&id, version).await?, &id, version)?;
            this.store.tidy().await;
            Ok(())
        })
        .await
    }

    fn record(&self, head: Option<Head>, id: &str, version: Option<u32>) -> Result<()> {
        self.map.advance(&[head.ok_or_else(|| not_found(id, version))?]);
        Ok(())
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
