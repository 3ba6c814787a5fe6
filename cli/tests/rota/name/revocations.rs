//! A revoked token stays revoked.

use std::fs;
use std::time::Duration;

use name_server::naming_core::Error::Denied;
use name_server::{Client, Error, PublicKey, Token, Update};

use crate::name::group::{Group, at, patient};
use crate::name::tokens::Keys;
use crate::name::zones::three_zones;
use crate::process::until;

fn revoke(keys: &Keys, file: &str, by: &str) -> String {
    format!("token revoke {} {}", keys.path(file).display(), keys.flag(by))
}

#[track_caller]
fn assert_revoked(group: &Group, words: &str) {
    let (status, _, messages) = group.command(words);
    assert!(status == 1 && messages.contains("revoked"), "{words}: {messages}");
}

#[test]
fn a_revocation_that_cannot_reach_the_delegation_fails_and_says_where() {
    let keys = Keys::new();
    let [root, ..] = &three_zones(&keys.server_flag(), &keys.flag("admin"));
    for (file, grant) in [("eu", "/eu --rights all"), ("deputy", "/eu --rights all")] {
        keys.issue(file, grant);
    }
    keys.issue("wider", "/ --rights read");
    keys.issue("writer", "/eu --rights write");
    let both = "revoked in /eu\nrevoked in /eu/de\n";
    assert_eq!(root.output(&revoke(&keys, "writer", "eu")), both);

    let by_id = format!("token revoke {} {}", "0".repeat(32), keys.flag("eu"));
    for words in [revoke(&keys, "deputy", "eu"), revoke(&keys, "wider", "eu"), by_id] {
        let (status, output, messages) = root.command(&words);
        assert_eq!((status, &*output), (1, both));
        assert!(messages.contains("NOT revoked in /, "), "{messages}");
    }
    root.output(&revoke(&keys, "deputy", "admin"));
    assert_revoked(root, &format!("unbind /eu {}", keys.flag("deputy")));
}

#[test]
fn a_zone_that_is_delegated_later_gets_the_revocations_first() {
    let keys = Keys::new();
    let root = Group::start(1, &keys.server_flag());
    let lower = |zone| {
        let parents = format!("--zone {zone} --parent-servers {}", root.list());
        Group::start(1, &format!("{} {parents}", keys.server_flag()))
    };
    let (eu, mut us) = (lower("/eu"), lower("/us"));
    let (old, own) = (keys.issue("old", "/ --rights all"), keys.issue("own", "/eu --rights all"));
    root.output(&revoke(&keys, "old", "admin"));

    root.output(&format!("delegate /eu {} {own}", eu.list()));
    assert_revoked(&eu, &format!("bind /eu/db db:1 {old}"));

    us.kill(0);
    let admin = keys.flag("admin");
    let (status, _, messages) =
        root.command(&format!("delegate /us {} --timeout 1s {admin}", us.list()));
    assert!(status == 3 && messages.contains("revocations could not be copied"), "{messages}");
    assert_eq!(root.output(&format!("list {admin}")), ".revoked\neu\n");
}

#[test]
fn a_lower_zone_that_is_rebuilt_takes_over_the_revocations_and_its_backup() {
    let keys = Keys::new();
    let (root, admin) = (Group::start(1, &keys.server_flag()), keys.flag("admin"));
    let flags = format!("{} --zone /eu --parent-servers {}", keys.server_flag(), root.list());
    let (mut eu, mut us) = (Group::start(1, &flags), Group::start(1, &flags.replace("/eu", "/us")));
    let [first, second] = ["first", "second"].map(|file| keys.issue(file, "/"));
    root.output(&format!("delegate /eu {} {admin}", eu.list()));
    root.output(&revoke(&keys, "first", "admin"));
    eu.output(&format!("export /eu -o backup {admin}"));
    root.output(&revoke(&keys, "second", "admin"));
    assert_eq!(root.command(&format!("delegate /eu {} --replace {admin}", us.list())).0, 3);
    us.kill(0);
    root.output(&format!("list /eu {admin}"));

    eu.kill(0);
    fs::remove_dir_all(eu.data(0)).unwrap();
    eu.run(0);
    until(|| eu.command(&format!("list /eu {second}")).0 == 1);
    eu.output(&format!("import backup /eu {admin}"));
    for token in [first, second] {
        assert_revoked(&eu, &format!("list /eu {token}"));
    }
}

/// A lease that ends looks the same to a server as a clock that has jumped past it.
#[test]
fn no_clock_ends_a_revocation() {
    let keys = Keys::new();
    let (group, admin) = (Group::start(1, &keys.server_flag()), keys.flag("admin"));
    let (new, old) = (keys.issue("new", "/"), keys.issue("old", "/"));
    group.output(&revoke(&keys, "new", "admin"));
    assert!(!group.output(&format!("export / {admin}")).contains("\"expires\""));

    // As release 24e7bd1 stored and exported one.
    let id = Token::load(keys.path("old")).unwrap().id();
    group.output(&format!("bind /.revoked/{id} revoked --lease 100ms {admin}"));
    group.output(&format!("bind /canary db:1 --lease 100ms {admin}"));
    until(|| group.command(&format!("show /canary {admin}")).0 == 1);
    for token in [&new, &old] {
        assert_revoked(&group, &format!("list {token}"));
    }
    let restored = Group::start(1, &keys.server_flag());
    let line = format!(
        r#"{{"name":".revoked/{id}","addresses":["revoked"],"expires":"2001-01-01T00:00:00Z"}}"#
    );
    fs::write(restored.path("old.jsonl"), line).unwrap();
    restored.output(&format!("import old.jsonl / {admin}"));
    assert_revoked(&restored, &format!("list {old}"));
}

#[test]
fn a_member_that_has_yet_to_hear_of_a_revocation_cannot_undo_it() {
    for attempt in ["unbind /.revoked -r", "bind /.revoked/ID other --lease 1s"] {
        let keys = Keys::new();
        let group = Group::start(2, &format!("--mode symmetric {}", keys.server_flag()));
        let (admin, rogue) = (keys.flag("admin"), keys.issue("rogue", "/ --rights all"));
        let at = |member, words: &str| {
            format!("{words} --timeout 30s --server {}", group.address(member))
        };
        group.output(&at(0, &format!("set /.revoked a=b --parents {admin}")));
        until(|| group.command(&at(1, &format!("show /.revoked {admin}"))).0 == 0);
        group.cut_off(0);
        // Each is one request, which stays with the member that it is sent to.
        let id = Token::load(keys.path("rogue")).unwrap().id().to_string();
        group.output(&at(0, &format!("bind /.revoked/{id} revoked {admin}")));
        group.output(&at(1, &format!("{} {rogue}", attempt.replace("ID", &id))));
        group.heal();
        let has_synced = |member| group.command(&at(member, &format!("export / {admin}"))).0 == 0;
        let shown =
            |member| group.command(&at(member, &format!("resolve /.revoked/{id} {admin}"))).1;
        for member in 0..2 {
            until(|| has_synced(member) && shown(member) == "revoked\n");
            assert_eq!(group.command(&at(member, &format!("list {rogue}"))).0, 1);
        }
    }
}

#[test]
fn only_an_ed25519_key_checks_tokens() {
    // The curve's base point.
    let p256 = "secp256r1/036b17d1f2e12c4247f8bce6e563a440f277037d812deb33a0f4a13945d898c296";
    let error = p256.parse::<PublicKey>().unwrap_err();
    assert_eq!(error.to_string(), "it is not an Ed25519 public key");
}

#[tokio::test(flavor = "multi_thread")]
async fn what_a_token_may_not_do_is_not_logged() {
    let keys = Keys::new();
    let group = Group::start(1, &keys.server_flag());
    let holder = |file: &str| {
        let mut config = patient(group.addresses());
        (config.token, config.timeout) =
            (Token::load(keys.path(file)).ok(), Duration::from_mins(1));
        Client::new(config).unwrap()
    };
    let log_entries = async || holder("admin").status().await.remove(0).1.unwrap().log_entries;
    // This waits for the entry with which the primary starts its term.
    holder("admin").list("/").await.unwrap();
    let before = log_entries().await;
    for (file, grant, name) in [
        ("reader", "/", "/a"),
        ("stranger", "/b --rights all", "/a"),
        ("ruler", "/ --rights administer", "/a"),
        ("writer", "/ --rights write", "/.revoked"),
    ] {
        keys.issue(file, grant);
        let (client, update) = (holder(file), Update::new().bind(name, at("db:1")).unwrap());
        let outcomes =
            [client.update(update.clone()).await.map(drop), client.import(name, update).await];
        assert!(
            outcomes.iter().all(|it| matches!(it, Err(Error::Refused(Denied { .. })))),
            "{outcomes:?}"
        );
    }
    assert_eq!(log_entries().await, before);
}
