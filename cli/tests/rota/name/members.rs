//! Members join and leave, and catch up.

use std::fs;

use name_server::{Client, Role};
use nix::sys::signal::Signal::SIGSTOP;
use serde_json::Value;

use crate::name::group::{Group, at, eventually, patient};
use crate::process::{Process, rota};

async fn fill(client: &Client, count: usize) {
    for number in 0..count {
        client.bind(format!("/n{number}"), at("db:1")).await.unwrap();
    }
}

fn change(group: &Group, verb: &str, index: usize) {
    group.output(&format!("member {verb} {} --timeout 30s", group.address(index)));
}

#[tokio::test(flavor = "multi_thread")]
async fn new_members_catch_up_from_a_snapshot_and_can_take_over() {
    let mut group = Group::start(3, "--history 10");
    fill(&group.client(), 100).await;
    let is_compact = async || group.settled().await.iter().all(|(_, it)| it.log_entries <= 30);
    eventually(async || is_compact().await.then_some(())).await;

    group.plan(2);
    for index in [3, 4] {
        group.run(index);
        let waiting = group.statuses().await;
        assert!(waiting.iter().any(|(at, it)| *at == index && it.role == Role::Waiting));
        change(&group, "add", index);
        assert!(group.log(index).contains("caught up from a snapshot"));
    }
    assert!(group.settled().await.iter().all(|(_, it)| it.names == 100 && it.members.len() == 5));

    for index in [0, 1] {
        change(&group, "remove", index);
        group.kill(index);
    }
    group.kill(2);
    let client = Client::new(patient([group.address(3), group.address(4)])).unwrap();
    client.bind("/later", at("db:2")).await.unwrap();
    assert_eq!(client.fresh().list("/").await.unwrap().len(), 101);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_member_that_has_lost_its_data_has_no_vote_until_it_is_added_again() {
    let mut group = Group::start(3, "");
    fill(&group.client(), 5).await;
    group.settled().await;
    // The lowest address is the one that would found a group.
    let wiped = (0..3).min_by_key(|index| group.address(*index)).unwrap();
    group.kill(wiped);
    fs::remove_dir_all(group.data(wiped)).unwrap();
    group.run(wiped);

    let other = (wiped + 1) % 3;
    group.kill(other);
    assert_eq!(group.command("bind /unsafe db:1 --timeout 2s").0, 3);
    group.run(other);
    group.primary().await;
    change(&group, "add", wiped);
    assert!(group.settled().await.iter().all(|(_, it)| it.names >= 5 && it.members.len() == 3));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_that_would_harm_the_group_is_refused() {
    let mut group = Group::start(3, "");
    group.settled().await;
    let (stranger, primary) = (Group::start(1, ""), group.primary().await);
    let (dead, alive) = ((primary + 1) % 3, (primary + 2) % 3);
    group.kill(dead);
    group.plan(1);
    for (words, message) in [
        (format!("add {}", group.address(3)), "cannot reach"),
        (format!("add {}", stranger.list()), "must be started on"),
        (format!("remove {}", stranger.list()), "is not a member"),
        (format!("remove {}", group.address(alive)), "no majority"),
    ] {
        let (status, _, messages) = group.command(&format!("member {words} --timeout 30s"));
        assert!(status == 1 && messages.contains(message), "{words}: {messages}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_status_has_the_role_and_the_lag_of_each_member() {
    let mut group = Group::start(3, "");
    fill(&group.client(), 1).await;
    group.settled().await;
    let behind = (group.primary().await + 1) % 3;
    group.cut_off(behind);
    group.client().bind("/later", at("db:2")).await.unwrap();

    let lines = |group: &Group| -> Vec<Value> {
        let (_, output, _) = group.command("status --json");
        output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let all =
        eventually(async || Some(lines(&group)).filter(|all| all[behind]["role"] == "isolated"))
            .await;
    assert!(all[behind]["behind"] == 1 && all[behind]["lag"].as_f64() > Some(0.0), "{all:?}");
    assert!(all.iter().any(|it| it["behind"] == 0 && it["names"] == 2), "{all:?}");
    group.kill(behind);
    assert_eq!(lines(&group)[behind]["role"], "unreachable");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_single_server_grows_into_a_group_once_it_is_told_of_one() {
    let mut group = Group::start(1, "");
    fill(&group.client(), 5).await;
    group.plan(2);
    (1..3).for_each(|index| group.run(index));
    let (status, _, messages) = group.command(&format!("member add {}", group.address(1)));
    assert!(status == 1 && messages.contains("first start"), "{messages}");

    group.kill(0);
    group.members[0].listed = group.list();
    group.run(0);
    for index in 1..3 {
        change(&group, "add", index);
    }
    assert!(group.settled().await.iter().all(|(_, it)| it.names == 5 && it.members.len() == 3));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_names_can_be_had_from_the_disk_of_a_lone_survivor() {
    let mut group = Group::start(3, "--history 10");
    fill(&group.client(), 45).await;
    group.settled().await;
    let expected = group.output("export / --timeout 30s");
    assert!(group.command("export / --data 0").2.contains("in use"));
    (0..3).for_each(|index| group.kill(index));
    let lacks = r#","lacks":["any updates that had not reached that member"]}"#;
    assert_eq!(group.output("export / --data 0"), expected.replacen('}', lacks, 1));
    assert_eq!(group.command("export /missing --data 0").0, 1);
    assert!(group.command("export / --data typo").0 == 2 && !group.path("typo").exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_secondary_answers_only_stale_reads_by_itself() {
    let mut group = Group::start(3, "");
    fill(&group.client(), 1).await;
    group.settled().await;
    let primary = group.primary().await;
    group.kill(primary);
    group.kill((primary + 1) % 3);
    assert_eq!(group.output("resolve /n0 --stale --timeout 30s"), "db:1\n");
    assert_eq!(group.command("resolve /n0 --timeout 1s").0, 3);
    assert_eq!(group.command("resolve /n0 --fresh --timeout 1s").0, 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hung_member_that_is_listed_first_can_be_removed() {
    let group = Group::start(3, "");
    fill(&group.client(), 1).await;
    group.signal(0, SIGSTOP);
    change(&group, "remove", 0);
    assert!(group.statuses().await.iter().any(|(_, it)| it.members.len() == 2));
}

#[tokio::test(flavor = "multi_thread")]
async fn adding_a_member_goes_on_when_the_primary_freezes() {
    let mut group = Group::start(3, "");
    let update = name_server::Update::new().set_attribute("/", "text", vec![b'x'; 600_000]);
    group.client().update(update.unwrap()).await.unwrap();
    let primary = group.primary().await;
    group.plan(1);
    group.members[3].relay.limit_to(200_000);
    group.run(3);
    let logged = group.statuses().await[primary].1.log_entries;
    let words =
        format!("name member add {} --timeout 30s --server {}", group.address(3), group.list());
    let adding = Process::start_with_messages_to(&mut rota(&words), std::io::stderr());
    eventually(async || (group.statuses().await[primary].1.log_entries > logged).then_some(()))
        .await;
    group.signal(primary, SIGSTOP);
    assert_eq!(adding.status(), Some(0));
    assert!(group.statuses().await.iter().any(|(_, it)| it.members.len() == 4));
}
