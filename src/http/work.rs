//! Where a request's work runs, and the memory that it holds.
//!
//! Work of microseconds runs on the spot, small work on one pool, and anything else in a lane of its
//! own at a lower priority. So small work never waits for large.

use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;
use svm::{Budget, Control, Predictor, Urgency};

use super::{App, body};
use crate::error::{Kind, Result};
use crate::input::{Bounds, Payload, Table};
use crate::model::Model;
use crate::registry::Loaded;

/// A body this small is read on the request's own thread, unless it is compressed.
const TINY_BODY: usize = 32 << 10;
/// One this small is tried on the quick pool, until it unpacks to need so much memory.
const SMALL_BODY: usize = 256 << 10;
const SMALL_TABLE: usize = 4 << 20;
/// One row cannot be split, so moving it only adds a wait, until it would hold others up.
const LONE_ROW_CYCLES: f64 = 1e6;
/// More than this would hold up the small requests behind it.
const QUICK_CYCLES: f64 = 5e7;
/// Roughly what writing out a byte of a model or a record costs.
const CYCLES_PER_BYTE: f64 = 30.0;

#[derive(Clone)]
pub struct Work {
    app: App,
    /// The request's own account.
    pub memory: Budget,
}

/// Turns a body into rows, and whatever else the route was `Asked`.
pub trait Reading<Asked>:
    Fn(&Loaded, Payload, Bounds<'_>) -> Result<(Table, Asked)> + Copy + Send + 'static
{
}
impl<Asked, F> Reading<Asked> for F where
    F: Fn(&Loaded, Payload, Bounds<'_>) -> Result<(Table, Asked)> + Copy + Send + 'static
{
}

pub trait Answering<Asked>:
    FnOnce(&Loaded, Table, Asked, &Control) -> Result<Response> + Send + 'static
{
}
impl<Asked, F> Answering<Asked> for F where
    F: FnOnce(&Loaded, Table, Asked, &Control) -> Result<Response> + Send + 'static
{
}

type Cycles = fn(&Model, usize) -> f64;

struct CancelOnDrop(Control);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Work {
    pub fn new(app: App) -> Self {
        Self { app, memory: app.registry.memory.account(0, Urgency::Usual) }
    }

    pub fn on(app: App, loaded: &Loaded) -> Self {
        Self { app, memory: app.registry.memory.account(loaded.bytes(), Urgency::PressingIfSmall) }
    }

    pub fn bounds(&self) -> Bounds<'_> {
        self.app.registry.bounds(&self.memory)
    }

    pub fn receive(&self, request: Request) -> impl Future<Output = Result<Payload>> {
        body::receive(request, self.bounds())
    }

    /// Runs a task of about so many CPU cycles on a pool, and cancels it if the client leaves.
    pub async fn run<T: Send + 'static>(
        &self,
        cycles: f64,
        task: impl FnOnce(&Control) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let guard = CancelOnDrop(Control::new(self.memory.clone()));
        let control = guard.0.clone();
        let task = move || task(&control);
        if cycles < QUICK_CYCLES {
            self.app.quick.run(task).await
        } else {
            self.app.bulk.run(task).await
        }
    }

    /// [`run`](Self::run), for a task that goes over so many bytes.
    pub async fn run_over<T: Send + 'static>(
        &self,
        bytes: usize,
        task: impl FnOnce(&Control) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run(bytes as f64 * CYCLES_PER_BYTE, task).await
    }

    /// Receives a request's rows and answers them. `cycles` says what answering so many costs.
    pub async fn score<Asked: Send + 'static>(
        app: App,
        loaded: Arc<Loaded>,
        request: Request,
        read: impl Reading<Asked>,
        cycles: Cycles,
        answer: impl Answering<Asked>,
    ) -> Result<Response> {
        let work = Self::on(app, &loaded);
        let payload = work.receive(request).await?;
        if payload.bytes.len() > TINY_BODY || payload.may_unpack() {
            // Boxed, so that the future of a single row stays small.
            return Box::pin(work.read_on_a_pool(loaded, payload, read, cycles, answer)).await;
        }
        let (table, asked) = read(&loaded, payload, work.bounds())?;
        let cycles = cycles(&loaded.model, table.len());
        if cycles < if table.len() == 1 { LONE_ROW_CYCLES } else { Predictor::SERIAL_CYCLES } {
            return answer(&loaded, table, asked, &Control::new(work.memory.clone()));
        }
        Box::pin(work.run(cycles, move |control| answer(&loaded, table, asked, control))).await
    }

    async fn read_on_a_pool<Asked: Send + 'static>(
        &self,
        loaded: Arc<Loaded>,
        payload: Payload,
        read: impl Reading<Asked>,
        cycles: Cycles,
        answer: impl Answering<Asked>,
    ) -> Result<Response> {
        if payload.bytes.len() <= SMALL_BODY {
            let (work, model, copy) = (self.clone(), loaded.clone(), payload.clone());
            match self
                .app
                .quick
                .run(move || work.memory.within(SMALL_TABLE, || read(&model, copy, work.bounds())))
                .await
            {
                Ok((table, asked)) => {
                    let cycles = cycles(&loaded.model, table.len());
                    return self
                        .run(cycles, move |control| answer(&loaded, table, asked, control))
                        .await;
                }
                Err(error) if error.kind != Kind::TooLarge => return Err(error),
                Err(_) => {}
            }
        }
        let work = self.clone();
        let whole = move |control: &Control| {
            let (table, asked) = read(&loaded, payload, work.bounds())?;
            answer(&loaded, table, asked, control)
        };
        self.run(f64::INFINITY, whole).await
    }
}
