//! Taking in a training request: checking it, and then running or queueing it.

use std::sync::Arc;
use std::time::Duration;

use svm::{Budget, Control};
use tokio::sync::OwnedSemaphorePermit;
use tracing::Instrument;

use super::Jobs;
use super::request::{Request, TRAINING_REQUEST, find_precedent, with_precedent};
use super::run::{Active, Stop};
use crate::error::{Error, Kind, Result};
use crate::input::{Document, Payload};
use crate::learn::{self, Plan, Recipe, TableDescription};
use crate::origin::Origin;
use crate::registry::not_found;
use crate::store::{
    Claim, Description, Idempotency, JobRecord, JobState, NewJob, Precedent, StoredRequest, new_id,
};

pub struct Submission {
    pub payload: Payload,
    pub prefers_async: bool,
    pub idempotency_key: Option<String>,
    pub origin: Origin,
    /// The account that holds the body.
    pub memory: Budget,
}

pub enum Submitted {
    Trained(Box<Description>),
    Queued(Box<JobRecord>),
}

/// The same for a retry, whatever boundary its form has this time.
fn fingerprint(document: &Document) -> String {
    let options = document.options.canonical();
    let parts =
        [&document.bytes, document.labels.as_deref().unwrap_or_default(), options.as_bytes()];
    parts.map(|part| format!("{:x}.{:x}", part.len(), crc32fast::hash(part))).join("-")
}

impl Jobs {
    fn queue_full(&self) -> Error {
        Error::past_limit(
            Kind::Busy,
            "queue_full",
            "too many trainings are waiting, so retry later",
            "max_queue",
            self.registry.settings.max_queue,
        )
    }

    /// Refuses a training before its body is sent. Only one that has arrived takes a place.
    pub fn check_room(&self) -> Result<()> {
        if self.tickets.available_permits() == 0 { Err(self.queue_full()) } else { Ok(()) }
    }

    fn admit(&self) -> Result<OwnedSemaphorePermit> {
        self.tickets.clone().try_acquire_owned().map_err(|_| self.queue_full())
    }

    /// Opens a request as far as its options, which say which version it follows.
    async fn open(
        &self,
        payload: Payload,
        memory: &Budget,
    ) -> Result<(Document, Option<Precedent>)> {
        let (registry, memory) = (self.registry.clone(), memory.clone());
        let opening = move || payload.open(TRAINING_REQUEST, registry.bounds(&memory));
        let document = self.readers.run(opening).await?;
        let precedent = find_precedent(&self.registry.store, &document.options).await?;
        Ok((document, precedent))
    }

    /// What a training would make of the request's table.
    pub async fn describe(&self, payload: Payload, memory: Budget) -> Result<TableDescription> {
        let (registry, _ticket) = (self.registry.clone(), self.admit()?);
        let (document, precedent) = self.open(payload, &memory).await?;
        let describe = move |document: Document, dropped| {
            let (bounds, recipe) = (registry.bounds(&memory), Recipe::new(&document.options)?);
            let table = document.read(&recipe.expected(), bounds)?;
            drop(document);
            let mut plan = Plan::without_training(table, recipe, bounds)?;
            plan.data.warnings.extend(dropped);
            learn::describe(&plan, &Control::new(memory.clone()))
        };
        self.readers.run(move || with_precedent(document, precedent.as_ref(), describe)).await
    }

    pub async fn submit(self: &Arc<Self>, submission: Submission) -> Result<Submitted> {
        let Submission { payload, prefers_async, idempotency_key, origin, memory } = submission;
        let (registry, account, ticket) = (self.registry.clone(), memory.clone(), self.admit()?);
        let (document, precedent) = self.open(payload.clone(), &memory).await?;
        // A waited training frees its body as soon as it is a table.
        let input =
            (!document.options.flag("wait")?.unwrap_or(!prefers_async)).then_some(StoredRequest {
                payload,
                origin: origin.clone(),
                precedent: precedent.clone(),
            });
        let reading = self.readers.run(move || {
            let idempotency =
                idempotency_key.map(|key| Idempotency { key, fingerprint: fingerprint(&document) });
            Ok((
                Request::read(document, precedent.as_ref(), registry.bounds(&account))?,
                idempotency,
            ))
        });
        let (request, idempotency) = reading.await?;
        let store = &self.registry.store;
        let claim = Claim {
            job: new_id(),
            model: request
                .id
                .clone()
                .unwrap_or_else(|| format!("model-{:010x}", fastrand::u64(..1 << 40))),
            attempt: 1,
        };
        let rows = request.plan.data.rows.len();
        let accepted = |claim: &Claim| {
            tracing::info!(job = claim.job, model = claim.model, rows, "training accepted")
        };
        // Nothing depends on the record of a plain waited job until it publishes, so it is written meanwhile.
        let is_recorded_first = input.is_some() || idempotency.is_some();
        let state = if input.is_none() && self.slots.has_room() {
            JobState::Running
        } else {
            JobState::Queued
        };
        loop {
            if let Some(earlier) = self.replay(idempotency.as_ref(), input.is_none()).await? {
                return Ok(earlier);
            }
            self.registry
                .check_replaceable(&claim.model, &request.plan.signature(), request.promotion)
                .await?;
            if !is_recorded_first {
                break;
            }
            if input.is_some() && store.queue_length().await? >= self.registry.settings.max_queue {
                return Err(self.queue_full());
            }
            let new = NewJob {
                claim: &claim,
                state,
                input: input.as_ref(),
                idempotency: idempotency.as_ref(),
            };
            match store.create_job(new).await? {
                Some(job) if input.is_some() => {
                    accepted(&claim);
                    self.queued.notify_one();
                    return Ok(Submitted::Queued(job.into()));
                }
                Some(_) => break,
                None => {}
            }
        }
        accepted(&claim);
        let span = origin.job_span(&claim.job, &claim.model);
        let (this, active) = (self.clone(), self.activate(claim, true, memory));
        let _while_the_client_waits = active.stop_on_drop(Stop::ClientLeft);
        let training = async move {
            let _ticket = ticket;
            this.supervise(
                &active,
                this.run_waited(&active, request, (!is_recorded_first).then_some(state)),
            )
            .await
        };
        let model = self.tasks.spawn(training.instrument(span)).await;
        model
            .unwrap_or_else(|_| Err(Error::panicked()))
            .map(|model| Submitted::Trained(model.into()))
    }

    /// `unrecorded` is the state to record the job in, if that is still to do.
    async fn run_waited(
        &self,
        active: &Arc<Active>,
        request: Request,
        unrecorded: Option<JobState>,
    ) -> Result<Description> {
        let record = async {
            let Some(state) = unrecorded else { return Ok(()) };
            let _unrecorded = active.recording.lock().await;
            let new = NewJob { claim: &active.claim, state, input: None, idempotency: None };
            self.registry
                .store
                .create_job(new)
                .await
                .map(drop)
                .inspect_err(|_| active.stop(Stop::Unrecorded))
        };
        let promotion = request.promotion;
        let train = async {
            self.train(active, active.unless_stopped(self.slots.take()).await?, request).await
        };
        let (recorded, trained) = futures_util::future::join(record, train).await;
        self.publish(active, recorded.and(trained)?, promotion).await
    }

    /// The answer of an earlier request with the same key, if there is one to give again.
    async fn replay(
        &self,
        idempotency: Option<&Idempotency>,
        waits: bool,
    ) -> Result<Option<Submitted>> {
        let (Some(idempotency), store) = (idempotency, &self.registry.store) else {
            return Ok(None);
        };
        while let Some((job, fingerprint)) = store.job_with_key(&idempotency.key).await? {
            match job.state {
                _ if fingerprint != idempotency.fingerprint => {
                    return Err(Error::unusable(
                        "idempotency_mismatch",
                        "this Idempotency-Key was used for a different request; use a new key",
                    )
                    .field("Idempotency-Key"));
                }
                // It published nothing, so running again is what a retry is for.
                JobState::Failed | JobState::Cancelled if waits || job.waited => {
                    store.release_key(&job.id).await?
                }
                _ if !waits => return Ok(Some(Submitted::Queued(self.freshen(job).into()))),
                JobState::Succeeded => {
                    let model = store
                        .describe(&job.model, job.version)
                        .await?
                        .ok_or_else(|| not_found(&job.model, job.version))?;
                    return Ok(Some(Submitted::Trained(model.into())));
                }
                _ => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
        Ok(None)
    }
}
