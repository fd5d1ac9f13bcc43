use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use sqlx::Connection;
use tempfile::TempDir;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

pub struct Database {
    folder: TempDir,
    /// For PostgreSQL, its port and URL.
    server: Option<(u16, String)>,
}

impl Database {
    pub fn sqlite() -> Self {
        // A space and a question mark show that the path is not read as a URL.
        Self {
            folder: tempfile::Builder::new().prefix("wide lane?").tempdir().unwrap(),
            server: None,
        }
    }

    pub fn postgres() -> Self {
        let folder = TempDir::new().unwrap();
        if folder.path().metadata().unwrap().uid() == 0 {
            chown(folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        // Below the range that the system hands out, so that nothing takes it during a restart.
        let is_free = |port: &u16| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok();
        let port = std::iter::repeat_with(|| fastrand::u16(20_000..32_000)).find(is_free).unwrap();
        let database = Self {
            folder,
            server: Some((port, format!("postgres://test@127.0.0.1:{port}/postgres"))),
        };
        assert!(database.run(
            "initdb",
            &["--username=test", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C"]
        ));
        database.start();
        database
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn setting(&self) -> (&str, &str) {
        self.server
            .as_ref()
            .map_or(("data_dir", self.path().to_str().unwrap()), |(_, url)| ("database_url", url))
    }

    /// For PostgreSQL.
    pub fn port(&self) -> u16 {
        self.server.as_ref().unwrap().0
    }

    /// Runs statements from outside the service, as an operator would.
    pub fn execute(&self, sql: &str) {
        let file: String = form_urlencoded::byte_serialize(
            self.path().join("widelane.db").to_str().unwrap().as_bytes(),
        )
        .collect();
        let url = self
            .server
            .as_ref()
            .map_or(format!("sqlite:{}", file.replace('+', "%20")), |(_, url)| url.clone());
        sqlx::any::install_default_drivers();
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let mut connection = sqlx::AnyConnection::connect(&url).await.unwrap();
            sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
            connection.close().await.unwrap();
        });
    }

    /// Restarts PostgreSQL with a certificate for `localhost` from `own.crt`. `other.crt` is another CA.
    pub fn use_tls(&self) {
        let script = "new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
            for ca in own other; do $new -subj /CN=$ca -keyout $ca.key -out $ca.crt; done
            $new -subj /CN=localhost -CA own.crt -CAkey own.key -keyout data/server.key -out data/server.crt \
                -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE
            chown --reference=data data/server.* && echo 'ssl = on' >> data/postgresql.conf";
        let made =
            Command::new("sh").current_dir(self.path()).args(["-ec", script]).output().unwrap();
        assert!(made.status.success() && self.stop(), "{made:?}");
        self.start();
    }

    fn run(&self, program: &str, arguments: &[&str]) -> bool {
        let programs = std::env::var("POSTGRES_BIN")
            .expect("POSTGRES_BIN names the folder of initdb and pg_ctl");
        let mut command = Command::new(Path::new(&programs).join(program));
        if self.path().metadata().unwrap().uid() == NOBODY {
            command.uid(NOBODY).gid(NOBODY);
        }
        let output =
            command.current_dir(self.path()).args(["-D", "data"]).args(arguments).output().unwrap();
        eprint!("{}", String::from_utf8_lossy(&output.stderr));
        output.status.success()
    }

    pub fn start(&self) {
        let options = format!(
            "-p {} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''",
            self.server.as_ref().unwrap().0
        );
        assert!(self.run("pg_ctl", &["-l", "log", "-o", &options, "-w", "start"]));
    }

    /// As abruptly as a crash.
    pub fn stop(&self) -> bool {
        self.run("pg_ctl", &["-m", "immediate", "-w", "stop"])
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if self.server.is_some() {
            self.stop();
        }
    }
}
