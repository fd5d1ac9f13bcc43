//! A full disk, deleted data, and damaged records.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::data::{CSV, bulky, street, table, threshold};
use crate::harness::{BINARY, Database, Server, eventually};
use crate::model_files::open_first_format;
use crate::versions::served;

on_both_databases!(a_damaged_record_hides_no_other, a_lasting_fault_is_not_called_an_outage);

fn stored(folder: &Path) -> Vec<u8> {
    ["widelane.db", "widelane.db-wal"]
        .iter()
        .flat_map(|name| std::fs::read(folder.join(name)).unwrap_or_default())
        .collect()
}

/// `start` gives a server whose disk takes a few megabytes, and `fill` uses up what is left of it.
fn get_out_of_a_full_disk(start: impl Fn() -> Server, fill: impl Fn()) {
    let server = start();
    (1..=2).for_each(|version| _ = server.train(&threshold("m", version)));
    let count = (0..99)
        .take_while(|at| server.post("/models", &bulky(&format!("b{at}"), 700)).status == 201)
        .count();
    assert!((2..99).contains(&count));
    fill();
    server.post("/models", &bulky("more", 700)).refused(503, "storage_full", "disk is full");
    server.call("GET /models/more").expect(404);
    server.promote("m", 1).expect(200);
    drop(server);
    fill();

    let server = start();
    assert_eq!(served(&server, "m"), Some(1));
    server.promote("m", 2).expect(200);
    (0..count).for_each(|at| _ = server.call(&format!("DELETE /models/b{at}")).expect(204));
    server.train(&bulky("more", 700));
}

#[test]
fn under_a_limit_on_file_size_it_starts_serves_and_deletes() {
    let database = Database::sqlite();
    get_out_of_a_full_disk(|| Server::after("ulimit -f 16384", &database, &[]), || ());
}

#[test]
#[ignore = "needs to mount a file system"]
fn on_a_mounted_disk_that_something_else_filled_it_starts_serves_and_deletes() {
    struct Mounted(Database);
    impl Drop for Mounted {
        fn drop(&mut self) {
            _ = Command::new("umount").arg(self.0.path()).status();
        }
    }
    let disk = Mounted(Database::sqlite());
    assert!(
        Command::new("mount")
            .args(["-t", "tmpfs", "-o", "size=24m", "tmpfs"])
            .arg(disk.0.path())
            .status()
            .unwrap()
            .success()
    );
    let fill = || {
        assert!(
            std::fs::write(disk.0.path().join(fastrand::u64(..).to_string()), vec![1; 24 << 20])
                .is_err()
        )
    };
    get_out_of_a_full_disk(|| Server::on(&disk.0, &[]), fill);
}

#[test]
fn what_is_deleted_leaves_the_folder() {
    let database = Database::sqlite();
    let server = Server::on(&database, &[]);
    let has_secret = || memchr::memmem::find(&stored(database.path()), b"confidential").is_some();
    server.train(&street());
    for rows in [10, 20_000] {
        let rows = table("note,a,y", rows, |row, _| {
            format!("confidential{row},{}.5,{}", row % 2, row % 2)
        });
        let job = server
            .upload("/models?id=m&target=y&ignore=note&kernel=linear&wait=false", CSV, rows)
            .expect(202);
        server.until_ended(&format!("/jobs/{}", job["id"].as_str().unwrap()));
        eventually("the job's rows are gone", || !has_secret());
    }
    server.train_csv("", "a,y\nconfidential,0\npublic,1\n");
    server.train(&bulky("large", 10_000));
    assert!(has_secret() && stored(database.path()).len() > 10_000_000);
    ["m", "large"]
        .iter()
        .for_each(|id| _ = server.call(&format!("DELETE /models/{id}")).expect(204));
    eventually("the space returns", || !has_secret() && stored(database.path()).len() < 500_000);
}

#[test]
fn a_folder_of_the_first_format_comes_to_shrink_however_often_that_is_interrupted() {
    let (server, database, _) = open_first_format(|_| ());
    server.train(&bulky("large", 20_000));
    let before = server.get("/models");
    drop(server);
    database.execute("PRAGMA auto_vacuum = NONE; VACUUM;");
    for millis in (0..150).step_by(10) {
        let mut process = Command::new(BINARY)
            .args(["--listen", "127.0.0.1:0", "--data-dir"])
            .arg(database.path())
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(std::time::Duration::from_millis(millis));
        process.kill().and_then(|()| process.wait()).unwrap();
    }
    let server = Server::on(&database, &[]);
    assert!(
        before["models"]
            .as_array()
            .unwrap()
            .iter()
            .all(|model| server.get("/models")["models"].as_array().unwrap().contains(model))
    );
    server.predict(&json!({"id": "large"}), &bulky("", 1)["x"]);
    server.call("DELETE /models/large").expect(204);
    eventually("the space returns", || stored(database.path()).len() < 2_000_000);
}

#[test]
fn a_new_folder_is_its_owners_alone() {
    let parent = Database::sqlite();
    let folder = parent.path().join("new");
    Server::after("umask 022", &parent, &[("data_dir", folder.to_str().unwrap())]).train(&street());
    for path in std::fs::read_dir(&folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain([folder.clone()])
    {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn the_manuals_backup_works_during_a_training() {
    assert!(include_str!("../../docs/deploying.md").contains("VACUUM INTO"));
    let (database, copy) = (Database::sqlite(), Database::sqlite());
    let server = Server::on(&database, &[]);
    server.train(&threshold("m", 4));
    server.until_solving(&server.queue(&crate::data::endless("long")));
    database.execute(&format!("VACUUM INTO '{}'", copy.path().join("widelane.db").display()));
    assert_eq!(served(&Server::on(&copy, &[("role", "api")]), "m"), Some(4));
}

fn a_damaged_record_hides_no_other(database: &Database) {
    let server = Server::on(database, &[]);
    (1..=4).for_each(|version| _ = server.train(&threshold("m", version)));
    database.execute("UPDATE versions SET report = '{' WHERE version = 2; UPDATE jobs SET progress = '[' WHERE version = 3");
    for (path, field, expected) in
        [("/models/m/versions", "versions", [1, 3, 4]), ("/jobs", "jobs", [4, 2, 1])]
    {
        let (mut versions, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(from) = cursor {
            let page = server.get(&format!("{path}?limit=2&cursor={from}"));
            versions
                .extend(page[field].as_array().unwrap().iter().map(|item| item["version"].clone()));
            cursor = page["next"].as_str().map(Into::into);
        }
        assert_eq!(versions, expected);
    }
}

fn a_lasting_fault_is_not_called_an_outage(database: &Database) {
    let server = Server::on(database, &[]);
    database.execute("ALTER TABLE jobs RENAME TO misplaced");
    assert_eq!(server.call("GET /jobs").header("retry-after"), "");
    server.post("/models", &street()).refused(500, "database_error", "jobs");
    eventually("the worker says so", || server.log().contains("cannot claim a job"));
}
