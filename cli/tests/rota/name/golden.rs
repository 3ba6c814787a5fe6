//! The data directories of two groups of three, as release 24e7bd1 left them after SIGKILL.
//!
//! Each has a lease, a revocation and publications. With a primary, those are in the checkpoint, and
//! the last updates are in the log alone. The key was made for these tests, and guards nothing.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;

use crate::process::{Process, finish, on_a_private_network, rota, until};

/// A directory is tied to these, so the tests have a network of their own.
const MEMBERS: [&str; 3] = ["127.0.0.1:41001", "127.0.0.1:41002", "127.0.0.1:41003"];

fn golden(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/rota/name/golden").join(file)
}

fn unpack(from: &Path, to: &Path) {
    fs::copy(from.join("FORMAT"), to.join("FORMAT")).unwrap();
    for file in ["log.redb", "names.redb"] {
        let mut packed = GzDecoder::new(File::open(from.join(format!("{file}.gz"))).unwrap());
        io::copy(&mut packed, &mut File::create(to.join(file)).unwrap()).unwrap();
    }
}

fn assert_goes_on(mode: &str) {
    let folders = [1, 2, 3].map(|number| {
        let folder = tempfile::tempdir().unwrap();
        unpack(&golden(&format!("{mode}/{number}")), folder.path());
        folder
    });
    let start = |member: usize| {
        let (me, all) = (MEMBERS[member], MEMBERS.join(","));
        let mut serve = rota(&format!("name serve --mode {mode} --listen {me} --group {all}"));
        serve.arg("--token-key").arg(golden("token.pub"));
        Process::start(serve.arg("--data").arg(folders[member].path()))
    };
    let at = |member: usize, token: &str, words: &str| {
        let mut command = rota(&format!("name {words} --server {} --timeout 30s", MEMBERS[member]));
        finish(command.arg("--token-file").arg(golden(&format!("{token}.token"))))
    };

    let [first, _others @ ..] = [0, 1, 2].map(start);
    let expected = fs::read_to_string(golden(&format!("{mode}/export.jsonl"))).unwrap();
    // A symmetric member takes the lease off the revocation as it starts.
    let lease = if mode == "symmetric" { r#","expires":"2426-04-27T16:00:00Z""# } else { "" };
    let expected = expected.replace(lease, "");
    for member in 0..3 {
        assert_eq!(at(member, "admin", "export /"), (0, expected.clone(), String::new()));
        assert_eq!(at(member, "revoked", "resolve /svc/db").0, 1);
    }

    drop(first);
    assert_eq!(at(1, "admin", "bind /svc/new db:9").0, 0);
    let _first = start(0);
    until(|| at(0, "admin", "resolve /svc/new").1 == "db:9\n");
    assert_eq!(at(0, "admin", "resolve /svc/tail").1, "10.0.0.7:80\n");
}

#[test]
#[ignore = "needs root, unshare and ip"]
fn a_released_group_with_a_primary_has_everything_and_takes_updates() {
    on_a_private_network(|| assert_goes_on("primary"));
}

#[test]
#[ignore = "needs root, unshare and ip"]
fn a_released_symmetric_group_has_everything_and_takes_updates() {
    on_a_private_network(|| assert_goes_on("symmetric"));
}
