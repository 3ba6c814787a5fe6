//! What a group promises while its members die, pause and lose touch.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use name_server::naming_core::{self, Change, Revision};
use name_server::{Client, Error, Offer, Role, Update};
use nix::sys::signal::Signal;
use tokio::task::JoinSet;

use crate::name::group::{Group, at, eventually, patient};

/// Writers that bind new names until they are stopped.
struct Load {
    acknowledged: Arc<Mutex<Vec<String>>>,
    is_over: Arc<AtomicBool>,
    writers: JoinSet<()>,
}

impl Load {
    fn on(client: &Client) -> Self {
        let (acknowledged, is_over) = Default::default();
        let mut load = Self { acknowledged, is_over, writers: JoinSet::new() };
        let next = Arc::new(AtomicU64::new(0));
        for _ in 0..16 {
            let (client, next) = (client.clone(), Arc::clone(&next));
            let (acknowledged, is_over) =
                (Arc::clone(&load.acknowledged), Arc::clone(&load.is_over));
            load.writers.spawn(async move {
                while !is_over.load(SeqCst) {
                    let name = format!("/n{}", next.fetch_add(1, SeqCst));
                    match client.bind(&name, at("db:1")).await {
                        Ok(_) => acknowledged.lock().unwrap().push(name),
                        Err(Error::OutcomeUnknown | Error::Unavailable(_)) => {}
                        // A write that was applied twice would find its own name taken.
                        Err(error) => panic!("{name}: {error}"),
                    }
                }
            });
        }
        load
    }

    async fn goes_on(&self) {
        let count = || self.acknowledged.lock().unwrap().len();
        let goal = count() + 200;
        eventually(async || (count() >= goal).then_some(())).await;
    }

    async fn stop(self) -> Vec<String> {
        self.is_over.store(true, SeqCst);
        self.writers.join_all().await;
        self.acknowledged.lock().unwrap().clone()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_acknowledged_binding_outlives_the_primary_a_secondary_and_all_three() {
    // So short that members also die during checkpoints.
    let mut group = Group::start(3, "--history 50");
    let client = group.client();
    let load = Load::on(&client);
    for after_primary in [&[0][..], &[1], &[0, 1, 2]] {
        load.goes_on().await;
        let primary = group.primary().await;
        let victims = after_primary.iter().map(|offset| (primary + offset) % 3);
        victims.clone().for_each(|victim| group.kill(victim));
        if after_primary.len() == 1 {
            load.goes_on().await;
        }
        victims.for_each(|victim| group.run(victim));
    }
    load.goes_on().await;

    let acknowledged = load.stop().await;
    let records = client.fresh().list("/").await.unwrap();
    let found: BTreeSet<_> = records.iter().map(|record| record.name.to_string()).collect();
    let lost: Vec<_> = acknowledged.iter().filter(|name| !found.contains(*name)).collect();
    assert!(lost.is_empty(), "{lost:?}");
    for (_, status) in group.settled().await {
        assert_eq!(status.names, found.len());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn of_many_clients_that_race_for_a_name_across_a_failover_one_wins() {
    let mut group = Group::start(3, "");
    let (reached, last) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicU64::new(u64::MAX)));
    let mut racers = JoinSet::new();
    for racer in 0..12 {
        let (client, reached, last) = (group.client(), Arc::clone(&reached), Arc::clone(&last));
        racers.spawn(async move {
            let mut won = Vec::new();
            for race in (0..).take_while(|race| *race < last.load(SeqCst)) {
                let address = at(format!("racer:{racer}"));
                match client.bind(format!("/r{race}"), address.clone()).await {
                    Ok(_) => won.push((race, address)),
                    Err(Error::Refused(naming_core::Error::AlreadyBound { .. })) => {}
                    Err(error) => panic!("{error}"),
                }
                reached.fetch_max(race, SeqCst);
            }
            won
        });
    }
    for _ in 0..2 {
        let goal = reached.load(SeqCst) + 20;
        eventually(async || (reached.load(SeqCst) > goal).then_some(())).await;
        let primary = group.primary().await;
        group.kill(primary);
        group.primary().await;
        group.run(primary);
    }
    last.store(reached.load(SeqCst) + 20, SeqCst);

    let mut winners = racers.join_all().await.concat();
    winners.sort();
    assert!(winners.iter().map(|(race, _)| *race).eq(0..last.load(SeqCst)), "{winners:?}");
    let client = group.client().fresh();
    for (race, address) in winners {
        assert_eq!(client.resolve(format!("/r{race}")).await.unwrap().addresses(), [address]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_that_is_sent_again_to_the_next_primary_is_applied_once() {
    let mut group = Group::start(3, "");
    let client = group.client();
    let before = client.bind("/before", at("db:1")).await.unwrap();
    group.settled().await;
    let primary = group.primary().await;
    let signal_secondaries = |group: &Group, signal| {
        for offset in [1, 2] {
            group.members[(primary + offset) % 3].process.as_ref().unwrap().signal(signal);
        }
    };

    // The secondaries find the write in their sockets only once the primary is dead.
    signal_secondaries(&group, Signal::SIGSTOP);
    let fail_over = async {
        tokio::time::sleep(Duration::from_millis(200)).await;
        group.kill(primary);
        signal_secondaries(&group, Signal::SIGCONT);
    };
    let (revision, ()) = tokio::join!(client.bind("/once", at("db:2")), fail_over);
    assert_eq!(revision.unwrap().number, before.number + 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_primary_that_is_cut_off_acknowledges_nothing() {
    let group = Group::start(3, "");
    group.client().bind("/before", at("db:1")).await.unwrap();
    group.settled().await;
    let primary = group.primary().await;

    // This client is on the primary's side of the cut.
    let mut config = patient([group.address(primary)]);
    config.timeout = Duration::from_secs(2);
    let lonely = Client::new(config).unwrap();
    assert_eq!(lonely.status().await.len(), 3);
    let others = (0..3).filter(|index| *index != primary);
    group.cut_off(primary);
    others.for_each(|index| group.members[index].relay.bar_known_clients());

    let fresh = lonely.fresh();
    let (write, read) = tokio::join!(lonely.bind("/name", at("lost:1")), fresh.resolve("/before"));
    assert!(matches!(write, Err(Error::OutcomeUnknown | Error::Unavailable(_))), "{write:?}");
    assert!(matches!(read, Err(Error::Unavailable(_))), "{read:?}");
    assert!(matches!(lonely.resolve("/before").await, Err(Error::Unavailable(_))));
    assert!(lonely.stale().resolve("/name").await.unwrap_err().is_not_found());
    assert_eq!(lonely.stale().resolve("/before").await.unwrap().addresses(), [at("db:1")]);
    drop((lonely, fresh));

    let client = group.client();
    client.bind("/name", at("kept:1")).await.unwrap();
    let statuses = group.statuses().await;
    assert!(statuses.iter().any(|(index, it)| *index == primary && it.role == Role::Isolated));
    group.heal();
    group.settled().await;
    assert_eq!(client.fresh().resolve("/name").await.unwrap().addresses(), [at("kept:1")]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lease_ends_although_the_primary_changes_more_often_than_its_length() {
    let mut group = Group::start(3, "");
    let (client, length) = (group.client().fresh(), Duration::from_secs(5));
    let start = SystemTime::now();
    let update = Update::new().bind("/leased", at("db:1")).unwrap();
    client.update(update.lease("/leased", length).unwrap()).await.unwrap();

    // No primary is left in office for longer than a read takes.
    eventually(async || {
        let primary = group.primary().await;
        group.kill(primary);
        let read = client.resolve("/leased").await;
        group.run(primary);
        read.err().map(|error| assert!(error.is_not_found(), "{error}"))
    })
    .await;
    assert!(SystemTime::now() >= start + length);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_renewed_lease_survives_a_paused_old_primary() {
    let group = Group::start(3, "");
    let client = group.client().fresh();
    let offer = Offer::new(at("db:1")).lease(Duration::from_secs(6));
    let _registration = client.register("/db", offer).await.unwrap();
    let first = client.entry("/db").await.unwrap();

    let paused = group.members[group.primary().await].process.as_ref().unwrap();
    paused.signal(Signal::SIGSTOP);
    // By all that the paused one knows, the lease has then ended.
    let end = client.entry("/db").await.unwrap().expires.unwrap() + Duration::from_millis(200);
    eventually(async || (SystemTime::UNIX_EPOCH.elapsed().unwrap() > end).then_some(())).await;
    paused.signal(Signal::SIGCONT);

    group.settled().await;
    client.bind("/later", at("db:2")).await.unwrap();
    let last = client.entry("/db").await.unwrap();
    assert!(last.expires > Some(end));
    assert_eq!(last.version, first.version, "it was bound anew");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_watcher_that_is_disconnected_during_three_changes_gets_all_three_in_order() {
    let mut group = Group::start(3, "");
    let watcher = group.client();
    watcher.bind("/a", at("db:1")).await.unwrap();
    group.settled().await;
    let mut watch = watcher.watch("/", None).await.unwrap();

    // It reaches no member until all have started anew, and know nothing of its watch.
    assert_eq!(watcher.status().await.len(), 3);
    group.members.iter().for_each(|member| member.relay.bar_known_clients());
    let writer = group.client();
    let revisions: [Revision; 3] = [
        writer.bind("/b", at("db:2")).await.unwrap(),
        writer.update(Update::new().rebind("/b", at("db:3")).unwrap()).await.unwrap(),
        writer.unbind("/a").await.unwrap(),
    ];
    for index in 0..3 {
        group.kill(index);
        group.run(index);
    }
    group.heal();

    let mut seen = Vec::new();
    for revision in revisions {
        let commit = watch.next().await.unwrap();
        assert_eq!(commit.revision, revision);
        seen.extend(commit.changes.iter().map(|change| match change {
            Change::Put(record) => format!("{} {}", record.name, record.addresses()[0]),
            other => format!("{} gone", other.name()),
        }));
    }
    assert_eq!(seen, ["/b db:2", "/b db:3", "/a gone"]);
}
