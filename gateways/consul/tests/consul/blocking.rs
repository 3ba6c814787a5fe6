//! What wakes a blocking query.

use std::time::Duration;

use gateway_consul::Replication;
use naming_core::Rights;

use crate::zone::{Zone, at, read};

const QUERIES: [&str; 7] = [
    "kv/a",
    "kv/new",
    "kv/a/?recurse",
    "kv/n?keys",
    "health/service/web",
    "catalog/services",
    "session/list",
];

fn woken_by(change: impl FnOnce(&mut Zone)) -> Vec<&'static str> {
    let mut zone = Zone::new();
    for key in ["a", "a/b"] {
        zone.put(&format!("kv/{key}"), "1");
    }
    zone.register(r#"{"Name": "web", "Check": {"TTL": "1m", "Status": "passing"}}"#);
    zone.update(|it| {
        it.bind("/services/web/own", at("a:1"))?.lease("/services/web/own", Duration::from_secs(5))
    });
    let before = QUERIES.map(|it| (it, zone.answer(it).unwrap()));
    change(&mut zone);
    let mut woken = Vec::new();
    for (path, old) in before {
        let mut query = read(path);
        query.index = Some(old.index);
        let has_changed = query.has_changed(zone.view(), query.waits_from(zone.view()).unwrap());
        let new = query.answer(zone.view(), !has_changed).unwrap();
        assert!(if has_changed { new.index > old.index } else { new == old }, "{path}");
        woken.extend(has_changed.then_some(path));
    }
    woken
}

#[test]
fn a_query_wakes_for_what_it_asked_about_with_a_higher_index() {
    let services = ["health/service/web", "catalog/services"];
    assert_eq!(woken_by(|it| drop(it.put("kv/a", "2"))), ["kv/a"]);
    assert_eq!(woken_by(|it| drop(it.delete("kv/a"))), ["kv/a"]);
    assert_eq!(woken_by(|it| drop(it.delete("kv/a/b"))), ["kv/a/?recurse"]);
    assert_eq!(woken_by(|it| drop(it.put("kv/new", ""))), ["kv/new", "kv/n?keys"]);
    assert_eq!(woken_by(|it| drop(it.put("agent/check/fail/service:web", ""))), services);
    assert_eq!(woken_by(|it| it.register(r#"{"Name": "db"}"#)), ["catalog/services"]);
    assert_eq!(woken_by(|it| drop(it.session(""))), ["session/list"]);
    let lapse = |zone: &mut Zone| {
        zone.wait(5);
        zone.update(Ok);
    };
    assert_eq!(woken_by(lapse), services);
}

#[test]
fn nothing_else_wakes_it() {
    let unrelated = |zone: &mut Zone| {
        for key in ["A", "ab", "m", "New", "a"] {
            zone.put(&format!("kv/{key}"), "1");
        }
        zone.put("agent/check/pass/service:web", "");
        zone.update(|it| {
            it.bind("/other", at("a:1"))?.lease("/services/web/own", Duration::from_secs(9))
        });
    };
    assert_eq!(woken_by(unrelated), [""; 0]);

    let mut zone = Zone::new();
    zone.put("kv/apple", "");
    zone.limit_to("/kv/app", Rights::READ);
    assert!(!read("kv/app?recurse").has_changed(zone.view(), 0));
}

#[test]
fn past_the_history_only_a_key_that_exists_is_known_to_be_unchanged() {
    let forget = |zone: &mut Zone| {
        zone.put("kv/z", "");
        zone.directory.keep_history(0);
    };
    assert_eq!(woken_by(forget), QUERIES[1..]);
}

#[test]
fn a_symmetric_member_does_not_wait_on_the_index_of_another() {
    let mut zone = Zone::new();
    zone.replication = Replication::Symmetric { member: 1 };
    let query = read(&format!("kv/?keys&index={}", zone.answer("kv/?keys").unwrap().index));
    assert_eq!(query.waits_from(zone.view()), Some(0));
    zone.replication = Replication::Symmetric { member: 2 };
    assert_eq!(query.waits_from(zone.view()), None);
}
