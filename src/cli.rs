//! The command line.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::time::Duration;

use clap::{Parser, Subcommand};

use crate::config::{Flags, Settings};
use crate::{http, telemetry};

/// Trains and serves support vector machines over HTTP.
#[derive(Parser)]
#[command(
    version,
    after_help = "`widelane settings` prints every setting. Each can be given in a --config file or as a WIDELANE_* variable."
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Subcommand)]
enum Command {
    /// Run the service (the default)
    Serve,
    /// Exit with 0 if the service at --listen is healthy
    Health,
    /// Print the default settings, as a file for --config
    Settings,
    /// Print the OpenAPI description
    Openapi,
}

pub fn run() -> Result<(), String> {
    let Cli { command, flags } = Cli::parse();
    let print = |text: &str| {
        std::io::stdout().write_all(text.as_bytes()).map_err(|error| error.to_string())
    };
    match command.unwrap_or(Command::Serve) {
        Command::Serve => serve(Settings::load(&flags)?),
        Command::Health => check_health(Settings::load(&flags)?.listen),
        Command::Settings => print(Settings::DEFAULTS),
        Command::Openapi => print(http::openapi_yaml()),
    }
}

fn serve(settings: Settings) -> Result<(), String> {
    settings.check_exposure()?;
    telemetry::start_logging(&settings);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(settings.threads())
        .enable_all()
        .build();
    let runtime = runtime.map_err(|error| format!("cannot start threads: {error}"))?;
    let result = runtime.block_on(http::serve(settings));
    runtime.shutdown_background();
    result
}

fn check_health(mut address: SocketAddr) -> Result<(), String> {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    let ask = || {
        let patience = Duration::from_secs(3);
        let mut stream = TcpStream::connect_timeout(&address, patience)?;
        stream.set_read_timeout(Some(patience))?;
        stream
            .write_all(b"GET /health HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n")?;
        let mut status = [0; 12];
        stream.read_exact(&mut status).map(|()| status)
    };
    match ask() {
        Ok(status) if status.ends_with(b" 200") => Ok(()),
        Ok(status) => Err(format!("{address} answered {}", String::from_utf8_lossy(&status))),
        Err(error) => Err(format!("{address} did not answer: {error}")),
    }
}
