//! Keys, and the names that hold them.

use std::collections::BTreeSet;

use gateway_consul::{Error, MAX_BODY_BYTES, Replication};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;

use crate::zone::{Zone, at, each};

#[test]
fn keys_are_case_sensitive_bytes_under_readable_names() {
    let mut zone = Zone::new();
    for key in ["a", "A", "a/", "a/b", "é", "%25", "/x"] {
        zone.put(&format!("kv/{key}"), key);
    }
    assert_eq!(zone.get("kv/?keys"), json!(["%", "/x", "A", "a", "a/", "a/b", "é"]));
    assert_eq!(zone.get("kv/?keys&separator=/"), json!(["%", "/", "A", "a", "a/", "é"]));
    assert_eq!(zone.answer("kv/a/?raw").unwrap().body, b"a/");
    let labels = ["%", "%/x", "%25", "%c3%a9", "^a", "a", "a/%", "a/b"];
    assert_eq!(zone.names("/kv"), labels.map(|it| format!("/kv/{it}")));
}

#[test]
fn any_keys_are_found_and_deleted_by_any_prefix() {
    let long = [b'k'; 249];
    let parts: [&[u8]; 13] = [
        b"a",
        b"A",
        b"/",
        b"/",
        b"%",
        b"-",
        b"^",
        b"\0",
        b"\xff",
        b"e\xcc\x81",
        b"\xc3\xa9",
        b".",
        &long,
    ];
    let path = |key: &[u8]| format!("kv/{}", percent_encode(key, NON_ALPHANUMERIC));
    for seed in 0..40 {
        let (mut rng, mut zone, mut keys) =
            (ChaCha8Rng::seed_from_u64(seed), Zone::new(), BTreeSet::new());
        for _ in 0..60 {
            let key: Vec<u8> = (0..rng.random_range(1..5))
                .flat_map(|_| parts.choose(&mut rng).unwrap().to_vec())
                .collect();
            zone.put(&path(&key), &path(&key));
            keys.insert(key);
        }
        while let Some(key) = keys.iter().nth(rng.random_range(..keys.len().max(1))).cloned() {
            assert_eq!(zone.answer(&(path(&key) + "?raw")).unwrap().body, path(&key).as_bytes());
            let prefix = &key[..key.len() - rng.random_range(..key.len().min(4))];
            let found: Vec<_> = keys.extract_if(.., |it| it.starts_with(prefix)).collect();
            let found: Vec<_> = found.iter().map(|it| String::from_utf8_lossy(it)).collect();
            assert_eq!(
                each(&zone.get(&(path(prefix) + "?recurse")), "/Key"),
                json!(found),
                "seed {seed}"
            );
            zone.delete(&(path(prefix) + "?recurse"));
        }
        assert_eq!(zone.names("/kv"), [""; 0]);
    }
}

#[test]
fn the_largest_key_and_value_fit_and_larger_ones_are_refused() {
    let (mut zone, value) = (Zone::new(), "v".repeat(MAX_BODY_BYTES));
    for key in ["%ff".repeat(1024), ["%ff".repeat(9).as_str(); 100].join("/")] {
        zone.put(&format!("kv/{key}"), &value);
        assert_eq!(zone.answer(&format!("kv/{key}?raw")).unwrap().body, value.as_bytes());
        let refusal = zone.send(&format!("PUT kv/{key}/"), "").unwrap_err();
        assert_eq!(refusal.to_string(), "invalid key: the limit is 1024 bytes in 100 segments");
    }
    assert_eq!(zone.send("PUT kv/a", &(value + "v")), Err(Error::TooLarge));
}

#[test]
fn indexes_follow_the_life_of_a_key() {
    let mut zone = Zone::new();
    let indexes = |zone: &Zone| {
        ["CreateIndex", "ModifyIndex"].map(|it| zone.get("kv/a")[0][it].as_u64().unwrap())
    };
    zone.put("kv/a/b", "");
    assert_eq!([zone.put("kv/a?cas=2", "1"), zone.put("kv/a?cas=0", "1")], ["false", "true"]);
    zone.put("kv/a", "1");
    zone.put("kv/a/c", "");
    assert_eq!(indexes(&zone), [3, 3]);
    assert_eq!([zone.put("kv/a?cas=0", "2"), zone.put("kv/a?cas=3", "2")], ["false", "true"]);
    zone.put("kv/a?flags=1", "2");
    assert_eq!(indexes(&zone), [3, 6]);
    assert_eq!([zone.delete("kv/a?cas=5"), zone.delete("kv/a?cas=6")], ["false", "true"]);
    zone.put("kv/a", "3");
    assert_eq!((indexes(&zone), &zone.get("kv/a")[0]["Flags"]), ([8, 8], &json!(0)));
}

#[test]
fn a_delete_leaves_what_is_not_a_key() {
    let mut zone = Zone::new();
    for key in ["a/b/c", "a/noted", "a/plain/d"] {
        zone.put(&format!("kv/{key}"), "1");
    }
    zone.update(|it| {
        it.bind("/kv/a/b/db", at("db:1"))?.set_attribute("/kv/a/noted", "owner", "ops")
    });
    zone.update(|it| {
        it.create_context_all("/kv/a/empty")?
            .create_context_all("/kv/a/É")?
            .set_attribute("/kv/a/É", "value", "1")
    });
    assert_eq!(zone.get("kv/?keys"), json!(["a/b/c", "a/noted", "a/plain/d"]));
    zone.delete("kv/?recurse");
    assert_eq!(zone.get("kv/?keys"), json!([]));
    assert_eq!(
        zone.names("/kv/a"),
        ["b", "b/db", "empty", "noted", "É"].map(|it| format!("/kv/a/{it}"))
    );
}

#[test]
fn only_one_spelling_of_a_label_is_a_key() {
    let mut zone = Zone::new();
    let long = "x".repeat(255);
    for label in ["Native", "%41", "%2f", "%zz", "^", "^1", "a%-", &long] {
        let name = format!("/kv/{label}");
        zone.update(|it| it.create_context_all(&*name)?.set_attribute(&*name, "value", "1"));
    }
    assert_eq!(zone.get("kv/?keys"), json!(["native"]));
    assert_eq!(zone.get("kv/native")[0]["Value"], "MQ==");
}

#[test]
fn a_symmetric_group_refuses_what_needs_one_writer() {
    let mut zone = Zone::new();
    zone.replication = Replication::Symmetric { member: 2 };
    zone.put("kv/a/b", "1");
    let session = "00000000-0000-0000-0000-000000000001";
    for (line, what) in [
        ("PUT kv/a?cas=0".into(), "`cas`"),
        ("DELETE kv/a?cas=1".into(), "`cas`"),
        ("PUT session/create".into(), "sessions"),
        (format!("PUT kv/a?acquire={session}"), "sessions"),
        (format!("PUT kv/a?release={session}"), "sessions"),
        (format!("PUT session/renew/{session}"), "sessions"),
    ] {
        assert_eq!(zone.send(&line, ""), Err(Error::Symmetric(what)));
    }
    assert_eq!(zone.answer("kv/a?consistent"), Err(Error::Symmetric("`consistent`")));
    assert_eq!(zone.answer("session/list"), Err(Error::Symmetric("sessions")));
    // Another member may have written `a/c` meanwhile.
    zone.delete("kv/?recurse");
    assert_eq!(zone.names("/kv"), ["/kv/a"]);
}
