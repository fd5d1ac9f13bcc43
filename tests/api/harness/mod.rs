//! Real processes, and a small client for them.

mod database;
mod reply;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub use database::Database;
pub use reply::{Client, assert_close, numbers};

pub const BINARY: &str = env!("CARGO_BIN_EXE_widelane");

/// A running service. It dereferences to a client for it.
pub struct Server {
    client: Client,
    pub process: Child,
    log: Arc<Mutex<String>>,
    _database: Option<Database>,
}

impl Server {
    pub fn start() -> Self {
        Self::with(&[])
    }

    /// On a new SQLite database, with these settings.
    pub fn with(settings: &[(&str, &str)]) -> Self {
        let database = Database::sqlite();
        let mut server = Self::on(&database, settings);
        server._database = Some(database);
        server
    }

    pub fn on(database: &Database, settings: &[(&str, &str)]) -> Self {
        Self::spawn(Command::new(BINARY), database, settings)
    }

    pub fn spawn(mut command: Command, database: &Database, settings: &[(&str, &str)]) -> Self {
        let defaults = [
            ("listen", "127.0.0.1:0"),
            ("threads", "2"),
            ("log_format", "json"),
            database.setting(),
        ];
        command.envs(
            defaults
                .iter()
                .chain(settings)
                .map(|(name, value)| (format!("WIDELANE_{}", name.to_uppercase()), value)),
        );
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let (mut lines, mut text) = (
            BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok),
            String::new(),
        );
        let address = lines.by_ref().inspect(|line| text += line).find_map(|line| {
            Some(
                serde_json::from_str::<serde_json::Value>(&line).ok()?["address"]
                    .as_str()?
                    .to_owned(),
            )
        });
        let client =
            Client::new(&address.unwrap_or_else(|| panic!("the service did not start: {text}")));
        let log = Arc::new(Mutex::new(String::new()));
        let shared = log.clone();
        std::thread::spawn(move || {
            lines.for_each(|line| shared.lock().unwrap().extend([&line, "\n"]))
        });
        Self { client, process, log, _database: None }
    }

    /// After shell commands that set its limits.
    pub fn after(commands: &str, database: &Database, settings: &[(&str, &str)]) -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("{commands}; exec \"$0\""), BINARY]);
        Self::spawn(shell, database, settings)
    }

    /// In MiB: `VmRSS` is what is resident, and `VmHWM` the most that has been.
    pub fn memory(&self, field: &str) -> f64 {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        status
            .split(field)
            .nth(1)
            .unwrap()
            .split_whitespace()
            .nth(1)
            .unwrap()
            .parse::<f64>()
            .unwrap()
            / 1024.0
    }

    /// A connection that has sent this much, and goes quiet.
    pub fn stall(&self, sent: &[u8]) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.write_all(sent).unwrap();
        stream
    }

    /// An upload that declares one length and sends another.
    pub fn stall_upload(&self, declared: usize, sent: usize) -> TcpStream {
        let head = format!(
            "POST /models HTTP/1.1\r\nhost: localhost\r\ncontent-length: {declared}\r\n\r\n"
        );
        self.stall(&[head.as_bytes(), &vec![b' '; sent]].concat())
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -{name} {}", self.process.id())])
                .status()
                .unwrap()
                .success()
        );
    }
}

impl std::ops::Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

/// Dropping a server is `kill -9`.
impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
        if std::thread::panicking() {
            eprintln!(
                "{}",
                self.log()
                    .lines()
                    .filter(|line| line.contains("ERROR"))
                    .take(10)
                    .collect::<Vec<_>>()
                    .join("\n")
            );
        }
    }
}

/// What the binary says when it will not start with these arguments.
pub fn refusal(arguments: &[&str]) -> String {
    let output =
        Command::new(BINARY).args(["--listen", "127.0.0.1:0"]).args(arguments).output().unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

/// Waits for a condition. The deadline only ends a test that would hang; it measures nothing.
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
