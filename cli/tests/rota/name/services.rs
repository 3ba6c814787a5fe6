//! Conditions on versions, `register`, and imports that prune.

use std::fs;
use std::time::Duration;

use nix::sys::signal::Signal::SIGTERM;
use serde_json::Value;

use crate::name::group::Group;
use crate::process::{Process, rota, until};

fn json_key(group: &Group, words: &str, key: &str) -> String {
    let first: Value = serde_json::from_str(group.output(words).lines().next().unwrap()).unwrap();
    first[key].as_str().unwrap().into()
}

/// The command prints a line, and ends with the status that it is told.
fn register(group: &Group, words: &str) -> Process {
    let mut command = rota(&format!("name register {words} --server {} -- sh -c", group.list()));
    Process::start(command.arg("echo running; read status; exit $status"))
}

#[test]
fn a_change_on_a_version_is_made_only_once() {
    let group = Group::start(1, "");
    group.output("bind /db db:1");
    let first = json_key(&group, "show /db --json", "version");
    group.output(&format!("bind /db db:2 --if-version {first}"));
    for words in ["bind /db db:3", "unbind /db", "bind /free db:3"] {
        assert_eq!(group.command(&format!("{words} --if-version {first}")).0, 1, "{words}");
    }
    assert_eq!(group.output("resolve /db"), "db:2\n");
    group.output(&format!(
        "unbind /db --if-version {}",
        json_key(&group, "show /db --json", "version")
    ));
    assert_eq!(group.output("list"), "");
}

#[test]
fn a_watch_from_the_revision_of_a_listing_gets_what_came_after_it() {
    let group = Group::start(1, "");
    group.output("bind /a db:1 --attr role=db");
    let revision = json_key(&group, "list --json", "revision");
    assert_eq!(json_key(&group, "search / (role=db) --json", "revision"), revision);
    group.output("bind /b db:2");
    let mut watch = Process::start(&mut rota(&format!(
        "name watch --after {revision} --server {}",
        group.list()
    )));
    assert!(watch.line().ends_with("put  /b  db:2"));
}

#[test]
fn a_name_is_held_while_its_command_runs() {
    let group = Group::start(1, "");
    let mut first = register(&group, "/svc/db db:1 --attr role=primary --lease 1s");
    assert_eq!(first.line(), "running");
    assert!(group.output("show /svc/db --json").contains(r#""attributes":{"role":["primary"]}"#));
    assert_eq!(group.command("register /svc/db db:2 -- true").0, 1);

    let mut second = register(&group, "/svc/db db:2 --wait");
    first.tell("7");
    assert_eq!(first.status(), Some(7));
    assert_eq!(second.line(), "running");
    assert_eq!(group.output("resolve /svc/db"), "db:2\n");

    second.signal(SIGTERM);
    assert_eq!(second.status(), Some(128 + 15));
    assert_eq!(group.command("register /svc/db db:3 -- no-such-program").0, 127);
    assert_eq!(group.output("list /svc"), "");
}

#[test]
fn a_process_that_ends_leaves_the_entry_of_its_successor() {
    let group = Group::start(1, "");
    for (name, successor) in [("/restarted", "db:1"), ("/replaced", "db:2 --take-over")] {
        let mut old = register(&group, &format!("{name} db:1"));
        assert_eq!(old.line(), "running");
        let mut new = register(&group, &format!("{name} {successor}"));
        assert_eq!(new.line(), "running");
        old.tell("0");
        assert_eq!(old.status(), Some(0));
        assert_eq!(group.output(&format!("resolve {name}")).trim(), &successor[..4]);

        // An operator's attribute does not make it another's.
        group.output(&format!("set {name} weight=2"));
        new.tell("0");
        until(|| group.command(&format!("resolve {name}")).0 == 1);
    }
}

#[test]
fn pruning_makes_a_context_equal_to_the_file_and_a_dry_run_only_says_how() {
    let group = Group::start(1, "");
    let write = |lines: &[&str]| fs::write(group.path("names.jsonl"), lines.join("\n")).unwrap();
    let same = r#"{"name":"same","addresses":["db:1"],"attributes":{"k":"v"}}"#;
    write(&[
        same,
        r#"{"name":"edited","addresses":["db:1"],"attributes":{"k":"v","old":"1"}}"#,
        r#"{"name":"gone/below","addresses":["db:1"]}"#,
        r#"{"name":"leased","addresses":["db:1"],"expires":"2999-01-01T00:00:00Z"}"#,
        r#"{"name":"was-context/below","addresses":["db:1"]}"#,
        r#"{"name":"was-object","addresses":["db:1"]}"#,
        r#"{"name":"was-zone","servers":["127.0.0.1:1"]}"#,
    ]);
    group.output("import names.jsonl /a/svc --prune");
    group.output("bind /a/beside db:1");
    let (before, version) =
        (group.output("export /"), json_key(&group, "show /a/svc/same --json", "version"));
    write(&[
        same,
        r#"{"name":"edited","addresses":["db:2"],"attributes":{"k":"w"}}"#,
        r#"{"name":"new","target":"same"}"#,
        r#"{"name":"was-context","addresses":["db:1"]}"#,
        r#"{"name":"was-object/below","addresses":["db:1"]}"#,
        r#"{"name":"was-zone","addresses":["db:1"]}"#,
    ]);
    let shown = |flags| {
        group.output(&format!("import names.jsonl /a/svc --dry-run {flags}")).replace("/a/svc/", "")
    };
    let expected = "change  edited\nremove  gone\nremove  gone/below\nremove  leased\nadd     new\n\
        change  was-context\nremove  was-context/below\nchange  was-object\nadd     was-object/below\n\
        change  was-zone\n";
    assert_eq!(shown("--prune"), expected);
    assert_eq!(group.command("import names.jsonl /a/svc --dry-run").0, 1);
    assert_eq!(group.output("export /"), before);

    group.output("import names.jsonl /a/svc --prune");
    group.output("import names.jsonl /fresh");
    assert_eq!(group.output("export /a/svc"), group.output("export /fresh"));
    assert_eq!([shown("--prune"), shown("--replace")], ["", ""]);
    assert_eq!(json_key(&group, "show /a/svc/same --json", "version"), version);
    assert_eq!(group.output("list /a"), "beside\nsvc\n");
}

#[test]
fn pruning_a_zone_keeps_its_publications() {
    let group = Group::start(1, "");
    fs::write(group.path("names.jsonl"), r#"{"name":"zone/www","addresses":["192.0.2.1"]}"#)
        .unwrap();
    group.output("import names.jsonl /");
    group.output("publish /zone --dns example.org");
    group.output("bind /extra db:1");
    assert_eq!(group.output("import names.jsonl / --prune --dry-run"), "remove  /extra\n");
    group.output("import names.jsonl / --prune");
    assert!(group.output("publish /zone").contains("example.org"));

    // The serial has risen since the export, which is no difference.
    group.output("export / -o all.jsonl");
    group.output("bind /zone/new 192.0.2.2");
    group.output("import all.jsonl / --prune");
    assert_eq!(group.output("import all.jsonl / --prune --dry-run"), "");
}

#[test]
fn pruning_at_an_alias_is_refused() {
    let group = Group::start(1, "");
    fs::write(group.path("names.jsonl"), r#"{"name":"www","addresses":["192.0.2.1"]}"#).unwrap();
    group.output("bind /real/db db:1 --parents");
    group.output("alias /link /real");
    group.output("alias /dangling /nowhere");
    let before = group.output("export /");
    for words in ["/link --prune", "/dangling --prune", "/link --replace --dry-run"] {
        let (status, _, message) = group.command(&format!("import names.jsonl {words}"));
        assert!(status == 1 && message.contains("not a context"), "{words}: {message}");
    }
    assert_eq!(group.output("export /"), before);
}

#[test]
fn a_process_leaves_an_entry_that_was_bound_again_or_pruned_for_another() {
    let group = Group::start(1, "");
    let mut old = [0, 1].map(|it| register(&group, &format!("/r/{it} db:1 --lease 1h")));
    assert!(old.iter_mut().all(|it| it.line() == "running"));
    group.output("bind /r/0 db:1 --replace --lease 1h");
    let mut new = register(&group, "/r/1 db:1 --attr who=new --lease 1h");
    assert_eq!(new.line(), "running");
    assert!(!group.output("export /r --format ldif --origin dc=r").contains("holder"));
    let edited = group.output("export /r").replace(r#"["new"]"#, r#"["edited"]"#);
    fs::write(group.path("r.jsonl"), edited).unwrap();
    group.output("import r.jsonl /r --prune");
    for mut process in old {
        process.tell("0");
        assert_eq!(process.status(), Some(0));
    }
    assert_eq!(group.output("list /r"), "0\n1\n");
    new.tell("0");
    assert_eq!(new.status(), Some(0));
    assert_eq!(group.output("list /r"), "0\n");
}

#[test]
fn a_standby_waits_out_an_outage_but_not_for_a_context() {
    let mut group = Group::start(1, "");
    group.output("bind /svc/db db:1 --parents");
    assert_eq!(group.command("register /svc db:2 --wait -- true").0, 1);
    let mut standby = register(&group, "/svc/db db:2 --wait --lease 200ms --timeout 500ms");
    std::thread::sleep(Duration::from_secs(2));
    group.kill(0);
    std::thread::sleep(Duration::from_secs(2));
    group.run(0);
    group.output("unbind /svc/db");
    assert_eq!(standby.line(), "running");
}
