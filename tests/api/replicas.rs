//! Several processes on one database.

use serde_json::json;

use crate::data::{endless, slow, threshold};
use crate::harness::{Database, Server, eventually};
use crate::versions::served;

on_both_databases!(replicas_follow_each_other, another_worker_finishes_the_job_of_a_killed_one);

struct Cluster {
    replicas: [Server; 2],
    workers: Vec<Server>,
}

impl Cluster {
    fn start(database: &Database) -> Self {
        let start = |role: &str| Server::on(database, &[("role", role), ("job_lease", "3")]);
        Self {
            replicas: [start("api"), start("api")],
            workers: vec![start("worker"), start("worker")],
        }
    }

    /// Queues a training, and takes out the worker that is running it.
    fn busy_worker(&mut self, body: &serde_json::Value) -> (String, Server) {
        let job = self.replicas[0].queue(body);
        let is_busy = |worker: &Server| worker.metric("trainings_active") == 1.0;
        eventually("a worker takes the job", || self.workers.iter().any(is_busy));
        (job, self.workers.remove(self.workers.iter().position(is_busy).unwrap()))
    }

    fn assert_published_once(&self, job: &str) {
        let job = self.replicas[1].until_ended(job);
        assert_eq!(
            [&job["state"], &job["version"], &job["attempts"]],
            [&json!("succeeded"), &json!(1), &json!(2)]
        );
        assert_eq!(
            self.replicas[0].get("/models/m/versions")["versions"].as_array().unwrap().len(),
            1
        );
    }
}

fn replicas_follow_each_other(database: &Database) {
    let mut cluster = Cluster::start(database);
    let [one, other] = &cluster.replicas;
    assert_eq!(served(other, "m"), None);
    one.train(&threshold("m", 1));
    assert_eq!(served(other, "m"), Some(1));
    one.train(&threshold("m", 2));
    assert_eq!(served(other, "m?version=2"), Some(2));
    one.promote("m", 1).expect(200);
    eventually("the rollback arrives", || served(other, "m") == Some(1));
    one.call("DELETE /models/m").expect(204);
    eventually("the deletion arrives", || served(other, "m").is_none());
    one.train(&threshold("m", 3));
    assert_eq!(served(other, "m"), Some(3));

    let (job, worker) = cluster.busy_worker(&endless("long"));
    worker.call("GET /models").expect(404);
    cluster.replicas[1].call(&format!("POST {job}/cancel")).expect(200);
    eventually("the worker stops", || worker.metric("trainings_active") == 0.0);
}

fn another_worker_finishes_the_job_of_a_killed_one(database: &Database) {
    let mut cluster = Cluster::start(database);
    let (job, worker) = cluster.busy_worker(&slow("m", 40));
    drop(worker);
    cluster.assert_published_once(&job);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_worker_paused_past_its_lease_cannot_publish() {
    let database = Database::postgres();
    let mut cluster = Cluster::start(&database);
    let (job, worker) = cluster.busy_worker(&slow("m", 40));
    worker.signal("STOP");
    cluster.assert_published_once(&job);
    worker.signal("CONT");
    eventually("the paused worker gives up", || {
        worker.metric("trainings_total{state=\"cancelled\"}") == 1.0
    });
    cluster.assert_published_once(&job);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn predictions_go_on_while_postgres_is_down_and_all_recover() {
    let database = Database::postgres();
    let mut cluster = Cluster::start(&database);
    cluster.replicas[0].train(&threshold("loaded", 5));
    assert_eq!(served(&cluster.replicas[1], "loaded"), Some(5));
    let (job, _worker) = cluster.busy_worker(&slow("m", 40));
    assert!(database.stop());
    for replica in &cluster.replicas {
        replica.post("/models", &threshold("loaded", 6)).refused(
            503,
            "database_unavailable",
            "retry",
        );
        replica.get("/ready");
        assert_eq!(served(replica, "loaded"), Some(5));
    }
    database.start();
    let [one, other] = &cluster.replicas;
    assert_eq!(one.until_ended(&job)["version"], 1);
    other.train(&threshold("loaded", 7));
    eventually("the new version arrives", || served(one, "loaded") == Some(7));
}
