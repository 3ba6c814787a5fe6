//! Requests while members fail.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;

use nix::sys::signal::Signal;

use super::{Api, start};
use crate::process::until;

#[tokio::test]
async fn sessions_instances_and_waiting_queries_outlive_the_member_that_took_them() {
    let (mut group, apis) = start::<3>("");
    let primary = group.primary().await;
    let [taker, one, two] = [0, 1, 2].map(|step| &apis[(primary + step) % 3]);
    let session =
        taker.put("session/create", r#"{"TTL": "1m"}"#).json()["ID"].as_str().unwrap().to_owned();
    taker.put(&format!("kv/lock?acquire={session}"), "");
    taker.put(
        "agent/service/register",
        r#"{"Name": "web", "Check": {"TTL": "4s", "Status": "passing"}}"#,
    );
    let (index, (_, lock)) = (taker.get("kv/?recurse").index(), one.watch("kv/lock?dc=dc1"));
    group.kill(primary);

    two.put(&format!("session/renew/{session}"), "");
    assert!(one.get("kv/?recurse").index() >= index);
    assert_eq!(two.get("kv/lock").json()[0]["Session"], session);
    until(|| two.get("health/state/critical").json()[0]["Output"] == "TTL expired");
    assert!(lock.is_held());
    two.put(&format!("session/destroy/{session}"), "");
    assert_eq!(lock.reply().json()[0].get("Session"), None);
}

/// Creates keys that must not exist. A write that was applied twice would find its own key.
fn create_keys(api: &Api, client: usize, count: &AtomicUsize, stop: &AtomicBool) {
    let mut last = 0;
    for number in (0..).take_while(|_| !stop.load(Relaxed)) {
        let reply = api.send(&format!("PUT kv/{client}/{number}?cas=0"), "");
        if reply.status == 500 {
            continue;
        }
        assert_eq!(reply.body, "true");
        count.fetch_add(1, Relaxed);
        let listed = api.get(&format!("kv/{client}/{number}?keys"));
        if listed.status != 500 {
            assert!(listed.status == 200 && listed.index() > last, "{listed:?}");
            last = listed.index();
        }
    }
}

#[tokio::test]
async fn a_write_is_applied_once_and_indexes_rise_while_primaries_hang() {
    let (group, apis) = start::<3>("");
    for round in 0..4 {
        let (primary, count, stop) =
            (group.primary().await, &AtomicUsize::new(0), &AtomicBool::new(false));
        thread::scope(|scope| {
            let apis =
                (0..16).map(|client| (client + 16 * round, &apis[(primary + 1 + client % 2) % 3]));
            let clients: Vec<_> = apis
                .map(|(client, api)| scope.spawn(move || create_keys(api, client, count, stop)))
                .collect();
            let await_writes = || {
                let enough = count.load(Relaxed) + 50;
                until(|| {
                    count.load(Relaxed) > enough
                        || clients.iter().any(thread::ScopedJoinHandle::is_finished)
                });
            };
            await_writes();
            group.signal(primary, Signal::SIGSTOP);
            await_writes();
            group.signal(primary, Signal::SIGCONT);
            stop.store(true, Relaxed);
        });
        group.settled().await;
    }
}

#[tokio::test]
async fn a_primary_that_is_cut_off_answers_only_stale_reads() {
    let (group, apis) = start::<3>("");
    let primary = group.primary().await;
    let (lonely, other) = (&apis[primary], &apis[(primary + 1) % 3]);
    let session =
        lonely.put("session/create", r#"{"TTL": "1m"}"#).json()["ID"].as_str().unwrap().to_owned();
    lonely.put("kv/a", "old");
    let [(_, waiting), (_, stale)] = ["kv/a?raw", "kv/a?raw&stale"].map(|it| lonely.watch(it));
    group.cut_off(primary);
    until(|| other.send("PUT kv/a", "new").status == 200);

    let newer = format!("GET kv/a?stale&index={}", other.get("kv/a").index());
    let renewal = format!("PUT session/renew/{session}");
    let refused = ["GET kv/a", "PUT kv/a?cas=0", &renewal, &newer].map(|it| lonely.begin(it, ""));
    for reply in refused.into_iter().chain([waiting]).map(super::Pending::reply) {
        assert!(reply.status == 500 && reply.body.starts_with("No cluster leader"), "{reply:?}");
    }
    let reply = lonely.get("kv/a?raw&stale");
    assert_eq!([&reply.body, reply.header("X-Consul-Knownleader")], ["old", "false"]);
    assert!(reply.header("X-Consul-Lastcontact").parse::<u32>().unwrap() > 4000);
    group.heal();
    assert_eq!(stale.reply().body, "new");
}

#[test]
fn writes_that_race_for_one_key_all_get_their_answers() {
    let (_group, apis) = start::<3>("");
    let all = |line: &str| {
        let sent: Vec<_> = (0..48).map(|it| apis[it % 3].begin(line, &it.to_string())).collect();
        sent.into_iter().map(|it| it.reply().body).collect::<Vec<_>>()
    };
    assert_eq!(all("PUT kv/a/hot"), ["true"; 48]);
    let mut swaps = all("PUT kv/a/new?cas=0");
    swaps.sort();
    assert_eq!(swaps[46..], ["false", "true"]);
    assert_eq!(all("DELETE kv/a/?recurse"), ["true"; 48]);
}
