//! One client's connection, from its first byte to its close.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use axum::Router;
use hyper::rt::{Sleep, Timer};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;

use crate::config::Settings;

/// How long a refused client may go on sending before its connection is cut.
const LINGER: Duration = Duration::from_secs(15);

/// hyper has one timer for a request's headers and the silence before them. This one counts
/// `header_timeout` from a connection's start or a later request's first byte, and `idle_timeout` before that.
#[derive(Clone)]
struct HeaderTimer {
    has_heard: Arc<AtomicBool>,
    header_timeout: Duration,
    idle_timeout: Duration,
}

struct Wait {
    timer: HeaderTimer,
    sleep: Pin<Box<tokio::time::Sleep>>,
    is_idle: bool,
}

impl Wait {
    fn restart(&mut self, is_idle: bool) {
        let length = if is_idle { self.timer.idle_timeout } else { self.timer.header_timeout };
        self.sleep.as_mut().reset(tokio::time::Instant::now() + length);
        self.is_idle = is_idle;
    }
}

impl Future for Wait {
    type Output = ();

    /// hyper polls it whenever it has read and the headers are not whole.
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        if self.is_idle && self.timer.has_heard.load(Relaxed) {
            self.restart(false);
        }
        self.sleep.as_mut().poll(context)
    }
}

impl Sleep for Wait {}

impl Timer for HeaderTimer {
    fn sleep(&self, _: Duration) -> Pin<Box<dyn Sleep>> {
        Box::pin(Wait {
            timer: self.clone(),
            sleep: Box::pin(sleep(self.header_timeout)),
            is_idle: false,
        })
    }

    fn sleep_until(&self, _: Instant) -> Pin<Box<dyn Sleep>> {
        self.sleep(Duration::ZERO)
    }

    /// For each request after the first.
    fn reset(&self, sleep: &mut Pin<Box<dyn Sleep>>, _: Instant) {
        self.has_heard.store(false, Relaxed);
        if let Some(mut wait) = sleep.as_mut().downcast_mut_pin::<Wait>() {
            wait.restart(true);
        }
    }
}

/// Serves requests until the client leaves, or `closing` ends it after the request in flight.
pub async fn converse(
    mut stream: TcpStream,
    router: Router,
    settings: &Settings,
    closing: CancellationToken,
) {
    _ = stream.set_nodelay(true);
    // A client that stops reading would hold its answer's memory for ever.
    #[cfg(target_os = "linux")]
    let _ = rustix::net::sockopt::set_tcp_user_timeout(
        &stream,
        settings.body_timeout.as_millis().min(i32::MAX as u128) as u32,
    );
    let outcome = {
        let has_heard = Arc::new(AtomicBool::new(false));
        let timer = HeaderTimer {
            header_timeout: settings.header_timeout,
            has_heard: has_heard.clone(),
            idle_timeout: settings.idle_timeout,
        };
        let watched = InspectReader::new(&mut stream, move |_| has_heard.store(true, Relaxed));
        let mut builder = http1::Builder::new();
        builder.timer(timer).header_read_timeout(settings.header_timeout);
        let mut connection =
            pin!(builder.serve_connection(TokioIo::new(watched), TowerToHyperService::new(router)));
        match closing.run_until_cancelled(connection.as_mut()).await {
            Some(outcome) => outcome,
            None => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        }
    };
    if outcome.is_err_and(|error| error.is_timeout()) {
        return;
    }
    // Closing on unread bytes resets the connection, and a client that was refused while still
    // sending would see that in place of the answer.
    _ = stream.shutdown().await;
    closing
        .run_until_cancelled(timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())))
        .await;
}
