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
/// How often within `header_timeout` an idle connection is looked at.
const LOOKS: u32 = 4;

/// hyper has one timer for a request's headers and the silence before them. This one only counts
/// `header_timeout` from the first byte, or for a new connection from its start.
struct HeaderTimer {
    is_new: AtomicBool,
    has_heard: Arc<AtomicBool>,
    idle_timeout: Duration,
}

struct Wait(Pin<Box<dyn Future<Output = ()> + Send + Sync>>);

impl Future for Wait {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        self.0.as_mut().poll(context)
    }
}

impl Sleep for Wait {}

impl Timer for HeaderTimer {
    fn sleep(&self, header_timeout: Duration) -> Pin<Box<dyn Sleep>> {
        self.has_heard.store(self.is_new.swap(false, Relaxed), Relaxed);
        let (has_heard, mut idle_left) = (self.has_heard.clone(), self.idle_timeout);
        Box::pin(Wait(Box::pin(async move {
            while !has_heard.load(Relaxed) {
                if idle_left.is_zero() {
                    return;
                }
                let look = (header_timeout / LOOKS).max(Duration::from_millis(1)).min(idle_left);
                sleep(look).await;
                idle_left -= look;
            }
            sleep(header_timeout).await;
        })))
    }

    fn sleep_until(&self, deadline: Instant) -> Pin<Box<dyn Sleep>> {
        self.sleep(deadline.saturating_duration_since(Instant::now()))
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
            is_new: true.into(),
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
