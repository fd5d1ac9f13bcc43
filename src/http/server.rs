//! Accepting connections, and stopping without dropping a request.

use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::{Service, router};
use crate::config::Settings;
use crate::registry::Registry;

/// How long a refused client may go on sending before its connection is cut.
const LINGER: Duration = Duration::from_secs(15);
/// For the last answers and the last writes to the database.
const LAST_WORDS: Duration = Duration::from_secs(2);

pub async fn serve(settings: Settings) -> Result<(), String> {
    let listener = TcpListener::bind(settings.listen).await;
    let listener = listener.map_err(|error| {
        format!("cannot listen on {}: {error}; give another address with --listen", settings.listen)
    })?;
    let address = listener.local_addr().map_err(|error| error.to_string())?;
    let app = Service::start(Registry::open(settings).await?).map_err(|error| error.to_string())?;
    let (settings, router) = (&app.registry.settings, router(app)?);
    let stop_requested =
        stop_signal().map_err(|error| format!("cannot watch for signals: {error}"))?;
    tracing::info!(%address, version = env!("CARGO_PKG_VERSION"), "listening on http://{address}");

    let (connections, closing) = (TaskTracker::new(), CancellationToken::new());
    let accept = async {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => drop(connections.spawn(converse(
                    stream,
                    router.clone(),
                    settings,
                    closing.child_token(),
                ))),
                Err(error) => {
                    tracing::error!(%error, "cannot accept a connection");
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
    };
    let drain = async {
        let is_behind_balancer = stop_requested.await;
        tracing::info!("draining");
        app.draining.cancel();
        app.jobs.stop_working();
        if is_behind_balancer {
            sleep(settings.drain_delay).await;
        }
        is_behind_balancer
    };
    let is_patient = tokio::select! {
        never = accept => never,
        is_behind_balancer = drain => is_behind_balancer,
    };
    drop(listener);
    closing.cancel();
    connections.close();
    _ = timeout(
        if is_patient { settings.drain_timeout } else { Duration::ZERO },
        connections.wait(),
    )
    .await;
    _ = timeout(LAST_WORDS, app.jobs.shut_down()).await;
    _ = timeout(LAST_WORDS, async { tokio::join!(connections.wait(), app.registry.store.close()) })
        .await;
    tracing::info!("stopped");
    Ok(())
}

/// Resolves to true for SIGTERM, and to false for Ctrl-C, which wants a quick end.
fn stop_signal() -> std::io::Result<impl Future<Output = bool>> {
    #[cfg(unix)]
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut terminate = tokio::signal::windows::ctrl_shutdown()?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => true,
            _ = tokio::signal::ctrl_c() => false,
        }
    })
}

async fn converse(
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
    {
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(settings.header_timeout);
        let mut connection = std::pin::pin!(
            builder.serve_connection(TokioIo::new(&mut stream), TowerToHyperService::new(router))
        );
        if closing.run_until_cancelled(connection.as_mut()).await.is_none() {
            connection.as_mut().graceful_shutdown();
            _ = connection.await;
        }
    }
    // Closing on unread bytes resets the connection, and a client that was refused while still
    // sending would see that in place of the answer.
    _ = stream.shutdown().await;
    closing
        .run_until_cancelled(timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())))
        .await;
}
