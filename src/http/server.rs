//! Accepting connections, and stopping without dropping a request.

use std::time::Duration;

use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::connection::converse;
use super::{Service, router};
use crate::config::Settings;
use crate::registry::Registry;

/// For the last answers and the last writes to the database.
const LAST_WORDS: Duration = Duration::from_secs(2);

pub async fn serve(settings: Settings) -> Result<(), String> {
    raise_file_limit();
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
    tokio::spawn(app.return_memory());
    let accept = async {
        let mut generation = closing.child_token();
        loop {
            match listener.accept().await {
                Ok((stream, _)) => drop(connections.spawn(converse(
                    stream,
                    router.clone(),
                    settings,
                    generation.child_token(),
                ))),
                Err(error) => {
                    tracing::error!(%error, "cannot accept a connection, so idle ones are closed");
                    std::mem::replace(&mut generation, closing.child_token()).cancel();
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

/// Each connection is an open file, and the usual soft limit is far below what the system allows.
fn raise_file_limit() {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let most = getrlimit(Resource::Nofile).maximum;
        _ = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });
    }
}
