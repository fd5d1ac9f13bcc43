//! Where a request's work runs: on the spot if it takes microseconds, and otherwise on a pool.

use std::sync::Arc;

use axum::response::Response;
use svm::{Control, Predictor};

use super::{App, Service};
use crate::error::Result;
use crate::input::{Payload, Table};
use crate::pool::Pool;
use crate::registry::Loaded;

/// A body this small is read on the request's own thread, unless it is compressed.
const TINY_BODY: usize = 32 << 10;
const SMALL_BODY: usize = 256 << 10;
/// One row cannot be split, so moving it only adds a wait, until it would hold others up.
const LONE_ROW_CYCLES: f64 = 1e6;

/// More than this would hold up the small requests behind it.
const QUICK_CYCLES: f64 = 1e8;

struct CancelOnDrop(Control);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Service {
    /// Runs `work` on a pool, and cancels it if the client leaves.
    pub(super) async fn offload<T: Send + 'static>(
        &self,
        pool: &Pool,
        work: impl FnOnce(&Control) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let guard = CancelOnDrop(Control::new(self.registry.memory.clone()));
        let control = guard.0.clone();
        pool.run(move || work(&control)).await
    }
}

/// `read` turns the body into rows and whatever else `answer` needs.
pub async fn score<Asked: Send + 'static>(
    app: App,
    loaded: Arc<Loaded>,
    payload: Payload,
    read: impl FnOnce(&Loaded, Payload) -> Result<(Table, Asked)> + Send + 'static,
    answer: impl FnOnce(&Loaded, Table, Asked, &Control) -> Result<Response> + Send + 'static,
) -> Result<Response> {
    let is_plain = !payload.may_unpack();
    if !is_plain || payload.bytes.len() > TINY_BODY {
        // A row takes at least two bytes a value, which bounds the work.
        let most_rows = payload.bytes.len() / (2 * loaded.model.pipeline.schema.row_len()).min(200);
        let is_light = payload.content_encoding.is_empty()
            && payload.bytes.len() <= SMALL_BODY
            && most_rows as f64 * loaded.model.predictor.cycles_per_row() < QUICK_CYCLES;
        let pool = if is_light { &app.quick } else { &app.bulk };
        return app
            .offload(pool, move |control| {
                read(&loaded, payload)
                    .and_then(|(table, asked)| answer(&loaded, table, asked, control))
            })
            .await;
    }
    let (table, asked) = read(&loaded, payload)?;
    let cycles = table.len() as f64 * loaded.model.predictor.cycles_per_row();
    if cycles < if table.len() == 1 { LONE_ROW_CYCLES } else { Predictor::SERIAL_CYCLES } {
        return answer(&loaded, table, asked, &Control::new(app.registry.memory.clone()));
    }
    app.offload(if cycles < QUICK_CYCLES { &app.quick } else { &app.bulk }, move |control| {
        answer(&loaded, table, asked, control)
    })
    .await
}
