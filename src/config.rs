//! Settings, from flags, variables, a file and `config/default.toml`, which explains each.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use config::{Config, Environment, File, FileFormat};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

/// The settings that have flags.
#[derive(clap::Args, Default, Serialize)]
pub struct Flags {
    /// A TOML file of settings
    #[arg(long, global = true, value_name = "FILE")]
    #[serde(skip)]
    config: Option<PathBuf>,
    /// The address to listen on [default: 127.0.0.1:8080]
    #[arg(long, global = true, value_name = "ADDR")]
    listen: Option<String>,
    /// The folder of the SQLite database [default: widelane-data]
    #[arg(long, global = true, value_name = "DIR")]
    data_dir: Option<String>,
    /// Keep models and jobs in PostgreSQL, shared with other processes
    #[arg(long, global = true, value_name = "URL")]
    database_url: Option<String>,
    /// What this process does [default: all]
    #[arg(long, global = true, value_parser = ["all", "api", "worker"])]
    role: Option<String>,
    /// Threads for one training, and for large predictions [default: one for each CPU]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<u16>,
    /// The memory budget, like 2GiB [default: 3/4 of the container's or machine's]
    #[arg(long, global = true, value_name = "SIZE")]
    memory_limit: Option<String>,
    /// The bearer token for every route but /health and /ready
    #[arg(long, global = true, value_name = "KEY")]
    api_key: Option<String>,
    /// A second token, which can only predict
    #[arg(long, global = true, value_name = "KEY")]
    predict_key: Option<String>,
    /// Serve without a key on an address that is not loopback
    #[arg(long, global = true, num_args = 0, default_missing_value = "true")]
    no_auth: Option<bool>,
}

/// Not `Debug`, so that the keys cannot reach a log.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    #[serde(deserialize_with = "address")]
    pub listen: SocketAddr,
    pub data_dir: PathBuf,
    #[serde(deserialize_with = "secret")]
    pub database_url: String,
    pub role: Role,
    threads: u16,
    #[serde(deserialize_with = "secret")]
    pub api_key: String,
    #[serde(deserialize_with = "secret")]
    pub predict_key: String,
    no_auth: bool,
    #[serde(deserialize_with = "list")]
    pub cors_origins: Vec<String>,
    #[serde(deserialize_with = "size_or_auto")]
    pub memory_limit: usize,
    #[serde(deserialize_with = "size")]
    pub cache_size: usize,
    #[serde(deserialize_with = "precision_or_auto")]
    pub first_precision: Option<svm::Precision>,
    #[serde(deserialize_with = "seconds")]
    pub model_idle_time: Duration,
    #[serde(deserialize_with = "size")]
    pub max_body: usize,
    #[serde(deserialize_with = "seconds")]
    pub body_timeout: Duration,
    #[serde(deserialize_with = "seconds")]
    pub header_timeout: Duration,
    #[serde(deserialize_with = "seconds")]
    pub idle_timeout: Duration,
    pub max_rows: u32,
    pub max_features: u32,
    pub max_classes: usize,
    pub max_candidates: usize,
    pub max_trainings: std::num::NonZeroU16,
    pub max_queue: u32,
    #[serde(deserialize_with = "seconds")]
    pub time_limit: Duration,
    #[serde(deserialize_with = "seconds")]
    pub job_lease: Duration,
    #[serde(deserialize_with = "seconds")]
    pub job_retention: Duration,
    #[serde(deserialize_with = "seconds")]
    pub drain_delay: Duration,
    #[serde(deserialize_with = "seconds")]
    pub drain_timeout: Duration,
    pub log_format: LogFormat,
    #[serde(deserialize_with = "level")]
    pub log_level: tracing::Level,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    All,
    Api,
    Worker,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogFormat {
    Auto,
    Json,
    Text,
}

impl Settings {
    pub const DEFAULTS: &str = include_str!("../config/default.toml");

    pub fn load(flags: &Flags) -> Result<Self, String> {
        let settings = Self::merge(flags).map_err(|error| match error {
            // The parser goes on to quote the line, which may hold a secret.
            config::ConfigError::FileParse { uri, cause } => format!(
                "bad settings: {}: {}",
                uri.unwrap_or_default(),
                cause.to_string().lines().next().unwrap_or_default()
            ),
            error => format!("bad settings: {error}"),
        })?;
        if settings.job_lease < Duration::from_secs(1) {
            return Err("bad settings: job_lease must be at least 1 second".into());
        }
        Ok(settings)
    }

    fn merge(flags: &Flags) -> Result<Self, config::ConfigError> {
        let mut sources =
            Config::builder().add_source(File::from_str(Self::DEFAULTS, FileFormat::Toml));
        let defaults = sources.build_cloned()?;
        // The image changes only defaults, so that a mounted file still counts.
        if std::env::var_os("WIDELANE_IN_IMAGE").is_some() {
            let port = std::env::var("PORT")
                .ok()
                .and_then(|port| port.trim().parse().ok())
                .unwrap_or(8080u16);
            let defaults = format!("listen = '0.0.0.0:{port}'\ndata_dir = '/data'");
            sources = sources.add_source(File::from_str(&defaults, FileFormat::Toml));
        }
        if let Some(path) =
            flags.config.clone().or_else(|| std::env::var_os("WIDELANE_CONFIG").map(Into::into))
        {
            sources = sources.add_source(File::from(path).format(FileFormat::Toml));
        }
        // Kubernetes sets variables like WIDELANE_PORT for a Service of this name.
        let is_setting = |name: &str| {
            name.strip_prefix("WIDELANE_")
                .is_some_and(|key| defaults.get::<config::Value>(&key.to_lowercase()).is_ok())
        };
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let variables = variables.filter(|(name, _)| is_setting(name)).collect();
        sources = sources.add_source(Environment::with_prefix("WIDELANE").source(Some(variables)));
        for (key, value) in
            Config::try_from(flags)?.try_deserialize::<config::Map<String, Option<String>>>()?
        {
            sources = sources.set_override_option(key, value)?;
        }
        sources.build()?.try_deserialize()
    }

    pub fn threads(&self) -> usize {
        match self.threads {
            0 => std::thread::available_parallelism().map_or(1, usize::from),
            threads => threads.into(),
        }
    }

    /// Refuses to serve other machines with no key, unless that was asked for.
    pub fn check_exposure(&self) -> Result<(), String> {
        if self.api_key.is_empty() && !self.predict_key.is_empty() {
            return Err(
                "a predict key needs an API key too, or everything else would stay open".into()
            );
        }
        if self.listen.ip().is_loopback() || !self.api_key.is_empty() || self.no_auth {
            return Ok(());
        }
        Err(format!(
            "anyone who can reach {} could read, replace and delete models. Set a key with --api-key or \
             WIDELANE_API_KEY, or pass --no-auth if something in front checks callers. In a container:\n\n  \
             docker run -p 8080:8080 -v widelane-data:/data -e WIDELANE_API_KEY=choose-a-secret widelane\n",
            self.listen
        ))
    }
}

fn address<'de, D: Deserializer<'de>>(source: D) -> Result<SocketAddr, D::Error> {
    let text = String::deserialize(source)?;
    let first = text.to_socket_addrs().ok().and_then(|addresses| addresses.min());
    first.ok_or_else(|| D::Error::custom(format!("{text:?} is not an address like 127.0.0.1:8080")))
}

/// A secret that was kept in a file often ends in a newline.
fn secret<'de, D: Deserializer<'de>>(source: D) -> Result<String, D::Error> {
    Ok(String::deserialize(source)?.trim().into())
}

fn seconds<'de, D: Deserializer<'de>>(source: D) -> Result<Duration, D::Error> {
    const TEN_YEARS: f64 = 315e6;
    Duration::try_from_secs_f64(f64::deserialize(source)?.min(TEN_YEARS)).map_err(D::Error::custom)
}

fn level<'de, D: Deserializer<'de>>(source: D) -> Result<tracing::Level, D::Error> {
    String::deserialize(source)?.parse().map_err(D::Error::custom)
}

/// A list, or in a variable its items with commas between them.
fn list<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<String>, D::Error> {
    let value = config::Value::deserialize(source)?;
    match value.clone().into_string() {
        Ok(text) => Ok(text
            .split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
            .map(Into::into)
            .collect()),
        Err(_) => value.try_deserialize().map_err(D::Error::custom),
    }
}

fn parse_size<E: serde::de::Error>(text: &str) -> Result<usize, E> {
    let size = text
        .parse::<ByteSize>()
        .map_err(|_| E::custom(format!("{text:?} is not a size like 2GiB")))?;
    usize::try_from(size.as_u64()).map_err(E::custom)
}

fn size<'de, D: Deserializer<'de>>(source: D) -> Result<usize, D::Error> {
    parse_size(&String::deserialize(source)?)
}

fn precision_or_auto<'de, D: Deserializer<'de>>(
    source: D,
) -> Result<Option<svm::Precision>, D::Error> {
    let name = String::deserialize(source)?;
    let named = || svm::Precision::deserialize(serde::de::value::StrDeserializer::new(&name));
    (name != "auto").then(named).transpose()
}

fn size_or_auto<'de, D: Deserializer<'de>>(source: D) -> Result<usize, D::Error> {
    let text = String::deserialize(source)?;
    if text != "auto" {
        return parse_size(&text);
    }
    let mut system = sysinfo::System::new()
        .map_err(|_| D::Error::custom("the machine's memory is unknown; give a size"))?;
    system.refresh_memory();
    // A container's limit is on the root of its cgroups, and a systemd unit's on the process's own.
    let own = sysinfo::get_current_pid().ok().and_then(|pid| {
        system.refresh_processes_specifics(
            sysinfo::ProcessesToUpdate::Some(&[pid]),
            false,
            sysinfo::ProcessRefreshKind::nothing(),
        );
        system.process(pid)?.cgroup_limits()
    });
    let container = own
        .into_iter()
        .chain(system.cgroup_limits())
        .map(|limits| limits.total_memory)
        .min()
        .unwrap_or(u64::MAX);
    // The rest is for code, stacks, the database's pages and what the allocator holds back.
    Ok(usize::try_from(system.total_memory().min(container) / 4 * 3).unwrap_or(usize::MAX))
}
