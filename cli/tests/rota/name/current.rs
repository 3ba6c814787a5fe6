//! Reads that show every acknowledged update, and a group that keeps answering.

use std::fs::{self, File};

use name_server::{Client, Error, Role};
use nix::sys::signal::Signal::{SIGCONT, SIGSTOP, SIGTERM};

use crate::name::group::{Group, at, eventually, patient};
use crate::process::{Process, rota, until};

#[tokio::test(flavor = "multi_thread")]
async fn with_the_first_listed_member_cut_off_no_read_misses_a_write() {
    let group = Group::start(3, "");
    group.client().bind("/db", at("old:1")).await.unwrap();
    group.settled().await;
    group.cut_off(0);
    for round in 0..5 {
        group.output(&format!("bind /db new:{round} --replace --timeout 30s"));
        assert_eq!(group.output("resolve /db --timeout 30s"), format!("new:{round}\n"));
    }
    let is_out_of_touch = async || {
        let (_, first) = group.statuses().await.into_iter().find(|it| it.0 == 0)?;
        (first.lag?.as_secs() >= 1).then_some(())
    };
    eventually(is_out_of_touch).await;
    eventually(async || (group.output("resolve /db --stale") == "new:4\n").then_some(())).await;
    let alone = format!("resolve /db --stale --server {}", group.address(0));
    assert_eq!(group.output(&alone), "old:1\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_primary_that_was_paused_serves_no_old_data_and_reports_its_lag() {
    let mut group = Group::start(3, "--max-staleness 1s");
    group.client().bind("/db", at("old:1")).await.unwrap();
    let primary = group.primary().await;
    let mut config = patient([group.address(primary)]);
    config.timeout = std::time::Duration::from_secs(1);
    let lonely = Client::new(config).unwrap();

    group.signal(primary, SIGSTOP);
    group.output("bind /db new:1 --replace --timeout 30s");
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    (0..3).filter(|&it| it != primary).for_each(|index| group.kill(index));
    group.signal(primary, SIGCONT);
    for client in [lonely.stale(), lonely] {
        assert!(matches!(client.resolve("/db").await, Err(Error::Unavailable(_))));
    }
    let (_, status) = eventually(async || group.statuses().await.pop()).await;
    assert!(status.role == Role::Isolated && status.lag.unwrap().as_secs() >= 1, "{status:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_primary_that_is_told_to_stop_hands_over_before_any_timeout() {
    // An election would take over half a minute.
    let mut group = Group::start(3, "");
    group.flags = "--heartbeat 4s".into();
    let client = group.client();
    client.bind("/a", at("db:1")).await.unwrap();
    let primary = group.primary().await;
    for index in (0..3).filter(|&it| it != primary) {
        group.kill(index);
        group.run(index);
        client.bind(format!("/{index}"), at("db:1")).await.unwrap();
        group.settled().await;
    }
    assert_eq!(group.primary().await, primary);
    group.signal(primary, SIGTERM);
    assert_eq!(group.members[primary].process.take().unwrap().status(), Some(0));
    group.output("bind /b db:2 --timeout 10s");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_member_that_is_waiting_sends_clients_on_to_the_group() {
    let mut group = Group::start(3, "");
    group.client().bind("/db", at("db:1")).await.unwrap();
    group.plan(1);
    group.run(3);
    let flags = format!("--server {} --timeout 30s", group.address(3));
    group.output(&format!("bind /other db:2 {flags}"));
    assert_eq!(group.output(&format!("resolve /db {flags}")), "db:1\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_watch_says_when_it_is_stalled_and_when_it_goes_on() {
    let mut group = Group::start(1, "");
    let (path, command) =
        (group.path("messages"), format!("name watch --timeout 1s --server {}", group.list()));
    let mut watch =
        Process::start_with_messages_to(&mut rota(&command), File::create(&path).unwrap());
    let has_said = |words| until(|| fs::read_to_string(&path).unwrap().contains(words));
    has_said("watching after");
    group.kill(0);
    has_said("stalled");
    group.run(0);
    has_said("goes on");
    group.output("bind /db db:1");
    assert!(watch.line().ends_with("put  /db  db:1"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_watch_ends_on_sigterm_although_its_pipe_is_full() {
    let group = Group::start(1, "");
    let start = group.client().bind("/db", at("db:1")).await.unwrap();
    let long = name_server::Update::new().set_attribute("/db", "text", vec![b'x'; 900_000]);
    let update =
        name_server::Update::new().bind("/a", at("db:1")).unwrap().followed_by(long.unwrap());
    group.client().update(update).await.unwrap();
    let mut watch = Process::start(&mut rota(&format!(
        "name watch --json --after {start} --server {}",
        group.list()
    )));
    assert!(watch.line().contains("/a"));
    watch.signal(SIGTERM);
    assert_eq!(watch.status(), Some(0));
}
