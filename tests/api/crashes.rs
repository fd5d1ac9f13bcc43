//! `kill -9` and SIGTERM.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use serde_json::{Value, json};

use crate::data::{endless, slow, threshold};
use crate::harness::{Client, Database, Server, eventually};
use crate::versions::served;

on_both_databases!(
    nothing_acknowledged_is_lost_in_fifty_kills,
    a_job_that_keeps_killing_its_worker_fails_after_three_tries,
    no_prediction_fails_during_retrainings_and_rollbacks,
    a_drain_drops_no_request_and_hands_jobs_back,
);

const SHORT_LEASE: (&str, &str) = ("job_lease", "2");

/// What the service has acknowledged. Whatever a request in flight might change is left out.
#[derive(Default)]
struct Ledger {
    /// By `id?version=n`, its threshold, or `None` once it is deleted.
    versions: HashMap<String, Option<u64>>,
    live: HashMap<String, u64>,
    jobs: Vec<(String, String)>,
    count: u64,
}

impl Ledger {
    fn act(&mut self, client: &Client, random: &mut fastrand::Rng) -> Result<(), ureq::Error> {
        self.count += 1;
        let (id, value) = (format!("m{}", random.u8(..4)), self.count);
        let prefix = format!("{id}?version=");
        let mut own: Vec<(String, u64)> = self
            .versions
            .iter()
            .filter(|(path, _)| path.starts_with(&prefix))
            .filter_map(|(path, value)| Some((path.clone(), (*value)?)))
            .collect();
        own.sort();
        match (random.u8(..10), random.choice(own.clone())) {
            (0..=1, Some((path, value))) => {
                self.live.remove(&id);
                client
                    .try_send(
                        &format!("PUT /models/{id}/live"),
                        &[],
                        format!("{{\"version\": {}}}", &path[prefix.len()..]),
                    )?
                    .expect(200);
                self.live.insert(id, value);
            }
            (2, Some(_)) => {
                self.live.remove(&id);
                own.iter().for_each(|(path, _)| _ = self.versions.remove(path));
                client.try_send(&format!("DELETE /models/{id}"), &[], "")?.expect(204);
                self.versions.extend(own.into_iter().map(|(path, _)| (path, None)));
            }
            (3..=4, _) => {
                let id = format!("queued{value}");
                let job = client
                    .try_send("POST /models?wait=false", &[], threshold(&id, value).to_string())?
                    .expect(202);
                self.jobs.push((format!("/jobs/{}", job["id"].as_str().unwrap()), id));
            }
            _ => {
                self.live.remove(&id);
                let model = client
                    .try_send("POST /models", &[], threshold(&id, value).to_string())?
                    .expect(201);
                assert!(
                    self.versions
                        .insert(format!("{prefix}{}", model["version"]), Some(value))
                        .is_none(),
                    "a version number came twice"
                );
                self.live.insert(id, value);
            }
        }
        Ok(())
    }
}

fn nothing_acknowledged_is_lost_in_fifty_kills(database: &Database) {
    let (mut ledger, mut random) = (Ledger::default(), fastrand::Rng::with_seed(9));
    for _ in 0..50 {
        let server = Server::on(database, &[SHORT_LEASE]);
        ledger
            .live
            .iter()
            .for_each(|(id, &value)| assert_eq!(served(&server, id), Some(value), "{id}"));
        let (client, lifetime) =
            (Client::clone(&server), Duration::from_micros(random.u64(..150_000)));
        std::thread::scope(|scope| {
            scope.spawn(|| while ledger.act(&client, &mut random).is_ok() {});
            std::thread::sleep(lifetime);
            drop(server);
        });
    }
    let server = Server::on(database, &[SHORT_LEASE]);
    assert!(
        ledger.versions.len() > 10 && ledger.jobs.len() > 3,
        "too little was done to show anything"
    );
    ledger
        .versions
        .iter()
        .for_each(|(path, &value)| assert_eq!(served(&server, path), value, "{path}"));
    for (job, id) in &ledger.jobs {
        let (job, versions) =
            (server.until_ended(job), server.call(&format!("GET /models/{id}/versions")));
        if job["error"]["code"] == "worker_lost" {
            assert_eq!((&job["attempts"], versions.status), (&json!(3), 404));
        } else {
            assert_eq!(
                (&job["state"], versions.expect(200)["versions"].as_array().unwrap().len()),
                (&json!("succeeded"), 1)
            );
        }
    }
    eventually("no job is left unfinished", || {
        ["queued", "running"]
            .iter()
            .all(|state| server.get(&format!("/jobs?state={state}"))["jobs"] == json!([]))
    });
}

fn a_job_that_keeps_killing_its_worker_fails_after_three_tries(database: &Database) {
    let job = Server::on(database, &[("role", "api")]).queue(&endless("m"));
    for attempt in 1..=3 {
        let server = Server::on(database, &[SHORT_LEASE]);
        eventually("it is tried again", || server.get(&job)["attempts"] == attempt);
    }
    let job = Server::on(database, &[]).until_ended(&job);
    assert_eq!(
        [&job["state"], &job["error"]["code"], &job["attempts"]],
        [&json!("failed"), &json!("worker_lost"), &json!(3)]
    );
}

/// Predicts from three threads during `work`, and checks each answer against its own version.
fn under_load(client: &Client, work: impl FnOnce(&AtomicU64)) {
    let (done, answered) = (AtomicBool::new(false), AtomicU64::new(0));
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                while !done.load(Relaxed) {
                    let answer: Value = client.predict(&json!({"id": "m"}), &json!([0]));
                    crate::harness::assert_close(
                        &answer["decision_values"],
                        &[-answer["version"].as_f64().unwrap()],
                        1e-6,
                    );
                    answered.fetch_add(1, Relaxed);
                    std::thread::sleep(Duration::from_millis(1));
                }
            });
        }
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&answered)));
        done.store(true, Relaxed);
        outcome.unwrap();
    });
}

fn no_prediction_fails_during_retrainings_and_rollbacks(database: &Database) {
    let (writer, replica) = (Server::on(database, &[]), Server::on(database, &[]));
    writer.train(&threshold("m", 1));
    let churn = |answered: &AtomicU64| {
        for version in 2..=101 {
            writer.train(&threshold("m", version));
            writer.promote("m", version - 1).expect(200);
            writer.promote("m", version).expect(200);
            writer.call(&format!("DELETE /models/m/versions/{}", version - 1)).expect(204);
        }
        assert!(answered.load(Relaxed) > 100);
    };
    under_load(&replica, |_| under_load(&writer, churn));
}

fn a_drain_drops_no_request_and_hands_jobs_back(database: &Database) {
    let mut server = Server::on(database, &[("drain_delay", "6"), ("drain_timeout", "100")]);
    server.train(&threshold("m", 1));
    let job = server.queue(&endless("long"));
    server.until_solving(&job);
    std::thread::scope(|scope| {
        let waited = scope.spawn(|| server.post("/models", &slow("waited", 10)).status);
        eventually("the waited training shows", || {
            server.get("/jobs?model=waited")["jobs"] != json!([])
        });
        under_load(&server, |answered| {
            server.signal("TERM");
            eventually("/ready turns off", || server.call("GET /ready").status == 503);
            let before = answered.load(Relaxed);
            eventually("predictions go on", || answered.load(Relaxed) > before + 30);
        });
        assert_eq!(waited.join().unwrap(), 201);
    });
    assert!(server.process.wait().unwrap().success());
    assert_eq!(Server::on(database, &[("role", "api")]).get(&job)["state"], "queued");
}
