//! Large updates, in a group that goes on serving.

use std::fmt::Write;
use std::fs;
use std::process::Command;
use std::time::Duration;

use name_server::{Client, Update};
use nix::sys::signal::Signal;

use crate::name::group::{Group, at, eventually, patient};
use crate::process::Process;

/// Enough for a commit that is built as a draft.
const NAMES: usize = 20_000;

fn write_names(group: &Group, file: &str, count: usize) {
    let line = |mut all: String, number| {
        writeln!(all, r#"{{"name":"n{number}","addresses":["db:{number}"]}}"#).unwrap();
        all
    };
    fs::write(group.path(file), (0..count).fold(String::new(), line)).unwrap();
}

async fn copy_at(group: &Group, index: usize) -> Vec<name_server::Record> {
    let client = Client::new(patient([group.address(index)])).unwrap().stale();
    client.search("/", "(&)".parse().unwrap()).await.unwrap().entries
}

#[tokio::test(flavor = "multi_thread")]
async fn an_import_shows_in_one_step_while_other_updates_and_watches_go_on() {
    let mut group = Group::start(3, "--history 1000");
    let client = group.client();
    client
        .update(
            Update::new().create_context_all("/big").unwrap().create_context_all("/small").unwrap(),
        )
        .await
        .unwrap();
    let mut watch = client.watch("/small", None).await.unwrap();
    write_names(&group, "names.jsonl", NAMES);
    let mut writes = 0;
    std::thread::scope(|scope| {
        let import = scope.spawn(|| group.output("import names.jsonl /big --timeout 30s"));
        tokio::task::block_in_place(|| {
            tokio::runtime::Handle::current().block_on(async {
                while !import.is_finished() {
                    // The second is in the import's own context.
                    let update =
                        Update::new().bind(format!("/small/{writes}"), at("db:1")).unwrap();
                    client
                        .update(update.bind(format!("/big/w{writes}"), at("db:1")).unwrap())
                        .await
                        .unwrap();
                    writes += 1;
                    let has_first = client.entry("/big/n0").await.is_ok();
                    assert!(!has_first || client.entry("/big/n9999").await.is_ok());
                }
            });
        });
    });
    for number in 0..writes {
        assert_eq!(
            watch.next().await.unwrap().changes[0].name().to_string(),
            format!("/small/{number}")
        );
    }
    // The primary has moved its draft over those updates, and the others have built theirs afterwards.
    group.output("move /big /moved --timeout 30s");
    assert_eq!(group.settled().await[0].1.names, NAMES + 2 * writes + 2);
    let copy = copy_at(&group, 0).await;
    assert!(copy == copy_at(&group, 1).await && copy == copy_at(&group, 2).await);

    // The checkpoint has the same.
    eventually(async || group.settled().await.iter().all(|it| it.1.log_entries < 3).then_some(()))
        .await;
    (0..3).for_each(|index| group.kill(index));
    (0..3).for_each(|index| group.run(index));
    group.settled().await;
    assert!(copy == copy_at(&group, 1).await);
    group.output("unbind /moved -r --timeout 30s");
    group.kill(1);
    group.run(1);
    assert_eq!(group.settled().await[1].1.names, writes + 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn what_would_pass_the_lowest_limit_of_any_member_is_refused_before_it_is_logged() {
    let mut group = Group::start(3, "");
    group.output("bind /first db:1 --timeout 30s");
    let secondary = (group.primary().await + 1) % 3;
    group.flags = "--max-zone 200000".into();
    group.kill(secondary);
    group.run(secondary);
    let logged = group.settled().await[0].1.log_entries;

    write_names(&group, "many.jsonl", 5000);
    let (status, _, message) = group.command("import many.jsonl /many --timeout 30s");
    assert!(status == 2 && message.contains("limit of 200000 bytes"), "{message}");
    assert!(group.settled().await[0].1.log_entries <= logged + 2);

    write_names(&group, "few.jsonl", 1500);
    group.output("import few.jsonl /few --timeout 30s");
    let client = group.client();
    let mut more = 0;
    while client.bind(format!("/more-{more}"), at("db:1")).await.is_ok() {
        more += 1;
        assert!(more < 1000);
    }
    assert!(group.settled().await.iter().all(|it| (199_000..=200_000).contains(&it.1.size)));
    group.output("bind /first db:2 --replace");
    group.plan(1);
    group.flags = "--max-zone 1000".into();
    group.run(3);
    let (status, _, message) = group.command(&format!("member add {}", group.address(3)));
    assert!(status == 1 && message.contains("more than the max-zone of"), "{message}");
    group.output("unbind /few -r");
    group.output("bind /last db:1");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_member_behind_a_slow_link_catches_up_and_unseats_nobody() {
    // From the log, and then from a snapshot.
    for history in [10_000, 1] {
        let mut group = Group::start(3, &format!("--history {history} --heartbeat 100ms"));
        group.output("bind /first db:1 --timeout 30s");
        let primary = group.primary().await;
        let slow = (primary + 1) % 3;
        group.kill(slow);
        for number in 0..40 {
            let update = Update::new().bind(format!("/{number}"), at("db:1")).unwrap();
            let update = update.set_attribute(format!("/{number}"), "text", vec![b'x'; 30_000]);
            group.client().update(update.unwrap()).await.unwrap();
        }
        let changes = group.log(primary).matches("the group has changed").count();
        group.members[slow].relay.limit_to(375_000);
        group.run(slow);
        assert!(group.output("status --json").lines().any(|it| !it.contains(r#""behind":0"#)));
        assert!(group.settled().await.iter().all(|it| it.1.names == 41));
        assert_eq!(group.log(slow).contains("from a snapshot"), history == 1);
        assert_eq!(group.log(primary).matches("the group has changed").count(), changes);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_default_limit_is_a_share_of_the_address_space_that_is_left() {
    let (folder, mut command) = (tempfile::tempdir().unwrap(), Command::new("prlimit"));
    command.args([&format!("--as={}", 600 << 20), env!("CARGO_BIN_EXE_rota")]).current_dir(&folder);
    command.args(["name", "serve", "--listen", "127.0.0.1:0"]).env("TOKIO_WORKER_THREADS", "4");
    let mut server = Process::start(&mut command);
    let address = server.line().strip_prefix("listening on ").unwrap().parse().unwrap();
    let status = Client::new(patient([address])).unwrap().status().await.remove(0).1.unwrap();
    // An arena for each thread would leave less than half.
    assert!((70 << 20..99 << 20).contains(&status.max_size), "{}", status.max_size);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_stops_while_an_update_waits_for_a_checkpoint() {
    let mut group = Group::start(1, "");
    write_names(&group, "names.jsonl", NAMES);
    group.output("import names.jsonl /0 --timeout 30s");
    // A move is much quicker than its checkpoint, so the third soon has to wait.
    let client = group.client();
    let moves = tokio::spawn(async move {
        for number in 0.. {
            let update = Update::new().rename(format!("/{number}"), format!("/{}", number + 1));
            let _ = client.update(update.unwrap()).await;
        }
    });
    eventually(async || group.client().entry("/0").await.is_err().then_some(())).await;
    tokio::time::sleep(Duration::from_millis(300)).await;
    group.signal(0, Signal::SIGTERM);
    assert_eq!(group.members[0].process.take().unwrap().status(), Some(0));
    moves.abort();
    group.run(0);
    assert_eq!(group.settled().await[0].1.names, NAMES + 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_zone_takes_revocations_and_nothing_beside_them() {
    for mode in ["primary", "symmetric"] {
        let group = Group::start(1, &format!("--mode {mode} --max-zone 5000"));
        let (client, mut count) = (group.client(), 0);
        while client.bind(format!("/{count}"), at("db:1")).await.is_ok() {
            count += 1;
        }
        assert!(count > 10);
        let id = "0123456789abcdef0123456789abcdef".parse().unwrap();
        client.revoke("/", id, None).await.unwrap().remove(0).1.unwrap();
        let both = Update::new().bind("/.revoked/x", at("db:1")).unwrap();
        assert!(client.update(both.bind("/x", at("db:1")).unwrap()).await.is_err());
    }
}
