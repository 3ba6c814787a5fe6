//! A plan is made on one state and applied to a later one.

use gateway_consul::Plan;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

use crate::zone::{Zone, at, write};

type Line = (String, String);

fn random_write(rng: &mut ChaCha8Rng, zone: &Zone, sessions: &[String]) -> Line {
    let (key, session) =
        (["kv/a", "kv/a/b", "kv/a/c"].choose(rng).unwrap(), sessions.choose(rng).unwrap());
    let index = zone.get(key)[0]["ModifyIndex"].as_u64().unwrap_or(0);
    let line = match rng.random_range(0..20) {
        0..4 => format!("PUT {key}?flags={}", rng.random_range(0..2)),
        4..6 => format!("PUT {key}?cas={index}"),
        6..12 => format!("PUT {key}?acquire={session}"),
        12..14 => format!("PUT {key}?release={session}"),
        14 => format!("DELETE {key}"),
        15 => format!("DELETE {key}?cas={index}"),
        16 => format!("DELETE {key}?recurse"),
        _ => format!("PUT session/destroy/{session}"),
    };
    (line, rng.random_range(0..3).to_string())
}

fn state(zone: &Zone) -> Value {
    Value::from([zone.get("kv/?recurse"), zone.get("session/list"), zone.names("/.consul").into()])
}

#[test]
fn an_update_that_another_overtakes_either_fails_or_does_what_a_new_plan_would() {
    let (mut conflicts, mut survivors) = (0, 0);
    for seed in 0..3000 {
        let (mut rng, mut zone) = (ChaCha8Rng::seed_from_u64(seed), Zone::new());
        let terms = [r#"{"LockDelay": 0}"#, r#"{"LockDelay": 0, "Behavior": "delete"}"#, ""];
        let sessions = terms.map(|it| zone.session(it));
        let mut run = |zone: &mut Zone, count| {
            for _ in 0..count {
                let (line, body) = random_write(&mut rng, zone, &sessions);
                let _ = zone.send(&line, &body);
            }
            random_write(&mut rng, zone, &sessions)
        };
        let (line, body) = run(&mut zone, 6);
        let plan = zone.plan(&write(&line, &body).unwrap()).ok().filter(|it| !it.update.is_empty());
        let Some(plan) = plan else { continue };
        run(&mut zone, 1 + seed % 3);

        let mut expected = Zone::of(zone.directory.clone());
        if let Err(error) = zone.directory.apply(zone.now, &plan.update) {
            assert!(Plan::is_conflict(&error), "seed {seed}: {error}");
            conflicts += 1;
            continue;
        }
        survivors += 1;
        assert_eq!(expected.send(&line, &body).as_deref(), Ok("true"), "seed {seed}: {line}");
        let (mut got, mut wanted) = (state(&zone), state(&expected));
        // A write of the value that is there already need not change the index.
        for key in
            [&mut got, &mut wanted].into_iter().filter_map(|it| it[0].as_array_mut()).flatten()
        {
            key["ModifyIndex"].take();
        }
        assert_eq!(got, wanted, "seed {seed}: {line}");
    }
    assert!(conflicts > 200 && survivors > 200, "{conflicts} {survivors}");
}

#[test]
fn plain_writes_to_one_key_do_not_conflict() {
    let mut zone = Zone::new();
    zone.put("kv/hot", "a");
    zone.put("kv/hot", "b");
    for plan in ["c", "d", "e"].map(|it| zone.plan(&write("PUT kv/hot", it).unwrap()).unwrap()) {
        zone.directory.apply(zone.now, &plan.update).unwrap();
    }
    assert_eq!(zone.answer("kv/hot?raw").unwrap().body, b"e");
}

/// The update has every right, so an alias would lead it to where the caller has none.
#[test]
fn no_update_follows_an_alias() {
    for (context, line, body) in [
        ("/kv/a", "PUT kv/a/b", "new"),
        ("/kv/a", "PUT kv/a/c", "new"),
        ("/kv/a", "DELETE kv/a/b", ""),
        ("/kv/a", "DELETE kv/a/?recurse", ""),
        ("/services/web", "PUT agent/service/register", r#"{"Name": "web", "ID": "c"}"#),
        ("/services/web", "PUT agent/service/deregister/b", ""),
    ] {
        let mut zone = Zone::new();
        zone.put("kv/a/b", "old");
        zone.register(r#"{"Name": "web", "ID": "b"}"#);
        let plan = zone.plan(&write(line, body).unwrap()).unwrap();
        zone.update(|it| it.create_context_all("/secret")?.bind("/secret/b", at("db:1")));
        zone.update(|it| it.unbind_recursive(context)?.bind_alias(context, "/secret"));
        let before = zone.directory.clone();
        assert!(Plan::is_conflict(&zone.directory.apply(zone.now, &plan.update).unwrap_err()));
        let _ = zone.send(line, body);
        assert!(zone.directory == before, "{line}");
    }
}
