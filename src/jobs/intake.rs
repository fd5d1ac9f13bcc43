//! Taking in a training request: checking it, and then running or queueing it.

use std::sync::Arc;
use std::time::Duration;

use svm::{Budget, Control};
use tokio::sync::OwnedSemaphorePermit;
use tracing::Instrument;

use super::Jobs;
use super::run::Stop;
use crate::error::{Error, Kind, Result};
use crate::input::options::{READING, Shape, Spec, spec};
use crate::input::{Bounds, Document, Payload};
use crate::learn::{self, Plan, Recipe, TRAINING, TableDescription};
use crate::origin::Origin;
use crate::registry::{check_id, not_found};
use crate::store::{
    Claim, Description, Idempotency, JobRecord, JobState, NewJob, Promotion, new_id,
};

const SUBMITTING: &[Spec] = &[
    spec(
        "id",
        Shape::Text,
        "The model's name; one is made up without it. An id that exists gets a new version.",
    ),
    spec(
        "wait",
        Shape::Flag,
        "With `false`, the input is checked and stored, and the answer is a 202 with a job.",
    ),
];

pub const PUBLISHING: &[Spec] = &[spec(
    "promote",
    Shape::Flag,
    "Whether the new version goes live. By default it does, unless that would break callers.",
)];

pub const TRAINING_REQUEST: &[&[Spec]] = &[SUBMITTING, PUBLISHING, TRAINING, READING];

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

/// A training request, read and checked.
pub(super) struct Request {
    pub id: Option<String>,
    pub promotion: Promotion,
    pub plan: Plan,
}

impl Request {
    pub fn read(document: Document, bounds: Bounds<'_>) -> Result<Self> {
        let options = &document.options;
        let (id, promotion) = (options.text("id")?, options.flag("promote")?.into());
        id.as_deref().map(check_id).transpose()?;
        let recipe = Recipe::new(options)?;
        let table = document.read(&recipe.expected(), bounds)?;
        drop(document);
        Ok(Self { id, promotion, plan: Plan::new(table, recipe, bounds)? })
    }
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

    /// What a training would make of the request's table.
    pub async fn describe(&self, payload: Payload, memory: Budget) -> Result<TableDescription> {
        let (registry, _ticket) = (self.registry.clone(), self.admit()?);
        let describing = self.readers.run(move || {
            let bounds = registry.bounds(&memory);
            let document = payload.open(TRAINING_REQUEST, bounds)?;
            let recipe = Recipe::new(&document.options)?;
            let table = document.read(&recipe.expected(), bounds)?;
            drop((document, payload));
            learn::describe(
                &Plan::without_training(table, recipe, bounds)?,
                &Control::new(bounds.memory.clone()),
            )
        });
        describing.await
    }

    pub async fn submit(self: &Arc<Self>, submission: Submission) -> Result<Submitted> {
        let Submission { payload, prefers_async, idempotency_key, origin, memory } = submission;
        let (registry, account, ticket) = (self.registry.clone(), memory.clone(), self.admit()?);
        let reading = self.readers.run(move || {
            let document = payload.open(TRAINING_REQUEST, registry.bounds(&account))?;
            let idempotency =
                idempotency_key.map(|key| Idempotency { key, fingerprint: fingerprint(&document) });
            // A waited training frees its body as soon as it is a table.
            let input =
                (!document.options.flag("wait")?.unwrap_or(!prefers_async)).then_some(payload);
            Ok((Request::read(document, registry.bounds(&account))?, input, idempotency))
        });
        let (request, input, idempotency) = reading.await?;
        let store = &self.registry.store;
        let claim = Claim {
            job: new_id(),
            model: request
                .id
                .clone()
                .unwrap_or_else(|| format!("model-{:010x}", fastrand::u64(..1 << 40))),
            attempt: 1,
        };
        let job = loop {
            if let Some(earlier) = self.replay(idempotency.as_ref(), input.is_none()).await? {
                return Ok(earlier);
            }
            self.registry
                .check_replaceable(&claim.model, &request.plan.signature(), request.promotion)
                .await?;
            if input.is_some() && store.queue_length().await? >= self.registry.settings.max_queue {
                return Err(self.queue_full());
            }
            let state = if input.is_none() && self.slots.has_room() {
                JobState::Running
            } else {
                JobState::Queued
            };
            let new = NewJob {
                id: &claim.job,
                model: &claim.model,
                state,
                input: input.as_ref().map(|payload| (payload, &origin)),
                idempotency: idempotency.as_ref(),
            };
            if let Some(job) = store.create_job(new).await? {
                break job;
            }
        };
        tracing::info!(
            job = claim.job,
            model = claim.model,
            rows = request.plan.data.rows.len(),
            "training accepted"
        );
        if input.is_some() {
            self.queued.notify_one();
            return Ok(Submitted::Queued(job.into()));
        }
        let span = origin.job_span(&claim.job, &claim.model);
        let (this, active) = (self.clone(), self.activate(claim, true, memory));
        let _while_the_client_waits = active.stop_on_drop(Stop::ClientLeft);
        let training = self.tasks.spawn(
            async move {
                let _ticket = ticket;
                this.supervise(&active, async {
                    this.train(&active, active.unless_stopped(this.slots.take()).await?, request)
                        .await
                })
                .await
            }
            .instrument(span),
        );
        training
            .await
            .unwrap_or_else(|_| Err(Error::panicked()))
            .map(|model| Submitted::Trained(model.into()))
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
