//! Logs and Prometheus metrics.

mod by_model;

use std::io::IsTerminal;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

pub use by_model::ModelSeries;

use crate::config::{LogFormat, Settings};
use by_model::ModelMetrics;

pub fn start_logging(settings: &Settings) {
    let on_terminal = std::io::stderr().is_terminal();
    let filter =
        Targets::new().with_target("widelane", settings.log_level).with_default(Level::ERROR);
    let (logs, format) = (
        tracing_subscriber::registry().with(filter),
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false),
    );
    match settings.log_format {
        LogFormat::Text | LogFormat::Auto if on_terminal => logs.with(format).init(),
        LogFormat::Text => logs.with(format.with_ansi(false)).init(),
        LogFormat::Json | LogFormat::Auto => {
            logs.with(format.json().flatten_event(true).with_span_list(false)).init()
        }
    }
    std::panic::set_hook(Box::new(|panic| tracing::error!(%panic, "panicked")));
}

/// Every label has a bounded number of values.
pub struct Metrics {
    registry: Registry,
    requests: Family<RequestLabels, Counter>,
    request_seconds: Family<[(&'static str, &'static str); 1], Histogram>,
    trainings: Family<[(&'static str, &'static str); 1], Counter>,
    training_seconds: Histogram,
    pub predicted_rows: Counter,
    pub models: ModelMetrics,
    pub trainings_active: Gauge,
    pub models_loaded: Gauge,
    pub memory_reserved: Gauge,
    pub database_up: Gauge,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, prometheus_client::encoding::EncodeLabelSet)]
struct RequestLabels {
    route: &'static str,
    method: &'static str,
    status: u16,
}

/// Where the requests of one route, method and status are counted.
pub struct RequestSeries {
    count: Counter,
    seconds: Histogram,
}

impl RequestSeries {
    pub fn record(&self, time: Duration) {
        self.count.inc();
        self.seconds.observe(time.as_secs_f64());
    }
}

fn add<M: prometheus_client::registry::Metric + Clone>(
    registry: &mut Registry,
    name: &str,
    help: &str,
    metric: M,
) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    /// `cell_kinds` names the ways in which a cell can be irregular.
    pub fn new(settings: &Settings, cell_kinds: Vec<&'static str>) -> Self {
        let mut all = Registry::with_prefix("widelane");
        add::<Gauge>(&mut all, "memory_limit_bytes", "The memory budget", Gauge::default())
            .set(settings.memory_limit as i64);
        let request_seconds = Family::<_, Histogram>::new_with_constructor(|| {
            Histogram::new(exponential_buckets(1e-4, 4.0, 11))
        });
        Self {
            requests: add(&mut all, "http_requests", "Requests answered", Family::default()),
            request_seconds: add(
                &mut all,
                "http_request_duration_seconds",
                "Time to answer",
                request_seconds,
            ),
            trainings: add(
                &mut all,
                "trainings",
                "Trainings ended in this process, by state",
                Family::default(),
            ),
            training_seconds: add(
                &mut all,
                "training_duration_seconds",
                "Time from admission to the end",
                Histogram::new(exponential_buckets(0.01, 4.0, 10)),
            ),
            predicted_rows: add(&mut all, "predicted_rows", "Rows predicted", Counter::default()),
            trainings_active: add(
                &mut all,
                "trainings_active",
                "Trainings running or waiting in this process",
                Gauge::default(),
            ),
            models_loaded: add(
                &mut all,
                "models_loaded",
                "Model versions in memory",
                Gauge::default(),
            ),
            memory_reserved: add(
                &mut all,
                "memory_reserved_bytes",
                "The part of the memory budget in use",
                Gauge::default(),
            ),
            database_up: add(
                &mut all,
                "database_up",
                "Whether the database answered its last poll",
                Gauge::default(),
            ),
            models: ModelMetrics::new(&mut all, cell_kinds),
            registry: all,
        }
    }

    pub fn series(&self, route: &'static str, method: &'static str, status: u16) -> RequestSeries {
        RequestSeries {
            count: self.requests.get_or_create(&RequestLabels { route, method, status }).clone(),
            seconds: self.request_seconds.get_or_create(&[("route", route)]).clone(),
        }
    }

    pub fn record_training(&self, state: &'static str, time: Duration) {
        self.trainings.get_or_create(&[("state", state)]).inc();
        self.training_seconds.observe(time.as_secs_f64());
    }

    pub fn render(&self) -> String {
        let mut text = String::new();
        _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}
