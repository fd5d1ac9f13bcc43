//! PostgreSQL as operators really have it: behind TLS, shared, locked down or far away.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use serde_json::json;

use crate::data::{bulky, slow, street};
use crate::harness::{Database, Server, eventually, refusal};

#[test]
#[ignore = "needs PostgreSQL"]
fn tls_is_verified_as_libpq_does() {
    let database = Database::postgres();
    database.use_tls();
    let ca = |name: &str| database.path().join(name).display().to_string();
    let url = |host: &str, query: &str| {
        format!("postgres://test@{host}:{}/postgres?{query}", database.port())
    };
    let (own, other) = (ca("own.crt"), ca("other.crt"));
    for url in [
        url("localhost", &format!("sslmode=verify-full&sslrootcert={own}")),
        url("127.0.0.1", &format!("sslmode=require&sslrootcert={own}")),
        url("127.0.0.1", "sslmode=require"),
    ] {
        Server::on(&database, &[("database_url", &url)]).train(&street());
    }
    for query in ["sslmode=verify-full", "sslrootcert=system"] {
        Server::after(
            &format!("export SSL_CERT_FILE={own}"),
            &database,
            &[("database_url", &url("localhost", query))],
        )
        .train(&street());
    }
    for (url, words) in [
        (url("localhost", &format!("sslmode=require&sslrootcert={other}")), "certificate"),
        (url("127.0.0.1", &format!("sslmode=verify-full&sslrootcert={own}")), "certificate"),
        (url("localhost", "sslrootcert=system"), "certificate"),
        (url("localhost", "sslmode=require&channel_binding=require"), "channel_binding"),
    ] {
        assert!(refusal(&["--database-url", &url]).contains(words), "{url}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn it_starts_beside_another_programs_migrations_and_without_the_right_to_create() {
    let database = Database::postgres();
    database.execute(
        "CREATE TABLE migrations (name TEXT); INSERT INTO migrations VALUES ('a'), ('b'), ('c')",
    );
    Server::on(&database, &[]).train(&street());
    database.execute("CREATE ROLE plain LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC; GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO plain");
    let url = database.setting().1.replace("test@", "plain@");
    assert_eq!(Server::on(&database, &[("database_url", &url)]).train(&street())["version"], 2);

    database.execute("INSERT INTO widelane_migrations VALUES (99)");
    assert!(refusal(&["--database-url", &url]).contains("newer widelane"));
    database.stop();
    assert!(refusal(&["--database-url", &url]).contains("refused"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_start_waits_for_a_long_migration() {
    let database = Database::postgres();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            database
                .execute("SELECT pg_advisory_xact_lock(hashtext('widelane schema')), pg_sleep(18)")
        });
        std::thread::sleep(Duration::from_secs(1));
        Server::on(&database, &[]).train(&street());
    });
}

/// A port that passes bytes on to `port` at a megabyte a second.
fn slow_link(port: u16) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let own = listener.local_addr().unwrap().port();
    let pump = |mut from: TcpStream, mut to: TcpStream| {
        std::thread::spawn(move || {
            let mut buffer = [0; 16 << 10];
            while let Ok(len @ 1..) = from.read(&mut buffer)
                && to.write_all(&buffer[..len]).is_ok()
            {
                std::thread::sleep(Duration::from_micros(len as u64));
            }
            _ = to.shutdown(std::net::Shutdown::Both);
        })
    };
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let Ok(server) = TcpStream::connect(("127.0.0.1", port)) else { return };
            pump(client.try_clone().unwrap(), server.try_clone().unwrap());
            pump(server, client);
        }
    });
    own
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_large_model_is_saved_over_a_slow_link() {
    let database = Database::postgres();
    let url = format!("postgres://test@127.0.0.1:{}/postgres", slow_link(database.port()));
    let model = Server::on(&database, &[("database_url", &url)]).train(&bulky("large", 9000));
    Server::on(&database, &[]).predict(&model, &bulky("", 1)["x"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_finished_result_outlasts_an_outage_of_many_leases() {
    let database = Database::postgres();
    let server = Server::on(&database, &[("job_lease", "2")]);
    let job = server.queue(&slow("m", 10));
    server.until_solving(&job);
    assert!(database.stop());
    eventually("the result waits", || server.log().matches("cannot be saved yet").count() > 3);
    database.start();
    eventually("the database is back", || server.call(&format!("GET {job}")).status == 200);
    let job = server.until_ended(&job);
    assert_eq!([&job["state"], &job["attempts"]], [&json!("succeeded"), &json!(1)]);
}
