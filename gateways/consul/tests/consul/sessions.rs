//! Sessions and locks.

use std::time::Duration;

use gateway_consul::{Error, Timers};
use serde_json::json;

use crate::zone::{Zone, each, write};

#[test]
fn a_session_lasts_twice_its_ttl_from_its_last_renewal_which_is_no_write() {
    let mut zone = Zone::new();
    let (id, lasting) = (zone.session(r#"{"TTL": "10s"}"#), zone.session(""));
    let revision = zone.directory.revision();
    zone.wait(19);
    zone.put(&format!("session/renew/{id}"), "");
    zone.wait(19);
    assert_eq!(zone.directory.revision(), revision);
    zone.wait(1);
    assert_eq!(each(&zone.get("session/list"), "/ID"), json!([lasting]));
    assert_eq!(
        zone.send(&format!("PUT session/renew/{id}"), ""),
        Err(Error::SessionNotFound(id.clone()))
    );
    assert_eq!(zone.send(&format!("PUT kv/a?acquire={id}"), ""), Err(Error::InvalidSession(id)));
}

#[test]
fn a_new_leader_starts_afresh_and_a_gap_in_the_history_changes_no_timer() {
    let mut zone = Zone::new();
    zone.directory.keep_history(1);
    let id = zone.session(r#"{"TTL": "10s"}"#);
    zone.wait(15);
    zone.timers = Timers::default();
    zone.wait(15);
    zone.put(&format!("kv/a?acquire={id}"), "");
    zone.put("kv/b", "");
    zone.wait(4);
    assert_eq!(zone.get("kv/a")[0]["Session"], id);
    zone.wait(1);
    assert_eq!(zone.get("session/list"), json!([]));
}

#[test]
fn a_renewal_is_not_taken_while_the_end_is_being_committed() {
    let mut zone = Zone::new();
    let id = zone.session(r#"{"TTL": "10s"}"#);
    zone.follow();
    let now = Duration::from_secs(20);
    let [due] = zone.timers.take_due(now).try_into().unwrap();
    let renewal = zone
        .plan(&write(&format!("PUT session/renew/{id}"), "").unwrap())
        .unwrap()
        .renewal
        .unwrap();
    assert!(!zone.timers.renew(&renewal, now) && zone.timers.take_due(now).is_empty());
    zone.timers.finish(&due, now);
    assert!(zone.timers.renew(&renewal, now) && zone.timers.take_due(now).is_empty());
}

#[test]
fn the_end_of_a_session_releases_or_deletes_its_keys_and_delays_their_locks() {
    for (terms, delay, left) in
        [("", 15, 2), (r#"{"behavior": "delete", "lockdelay": "5m"}"#, 60, 0)]
    {
        let mut zone = Zone::new();
        let (first, second) = (zone.session(terms), zone.session(""));
        for key in ["a", "a/b"] {
            assert_eq!(zone.put(&format!("kv/{key}?acquire={first}"), "1"), "true");
        }
        let take = format!("kv/a/b?acquire={second}");
        assert_eq!(
            [zone.put(&take, ""), zone.put(&format!("kv/a?release={second}"), "")],
            ["false"; 2]
        );
        zone.put(&format!("session/destroy/{first}"), "");
        assert_eq!(each(&zone.get("kv/?recurse"), "/Session"), json!(vec![(); left]));
        assert_eq!(zone.names("/kv").len(), left);
        zone.wait(delay - 1);
        assert_eq!(
            [zone.put(&take, ""), zone.put(&format!("kv/c?acquire={second}"), "")],
            ["false", "true"]
        );
        zone.wait(1);
        assert_eq!(zone.put(&take, ""), "true");
        assert_eq!(zone.get("kv/a/b")[0]["LockIndex"], if left > 0 { 2 } else { 1 });
        assert_eq!(zone.names("/.consul/delays"), [""; 0]);
    }
}

#[test]
fn a_key_that_is_restored_without_its_session_is_free() {
    let mut zone = Zone::new();
    let (first, second) = (zone.session(""), zone.session(""));
    zone.put(&format!("kv/a?acquire={first}"), "");
    zone.update(|it| it.unbind(format!("/.consul/sessions/{first}")));
    assert_eq!(zone.get("kv/a")[0].get("Session"), None);
    assert_eq!(zone.put(&format!("kv/a?acquire={second}"), ""), "true");
}

#[test]
fn no_forged_lock_keeps_a_session_from_ending() {
    let mut zone = Zone::new();
    let id = zone.session("");
    let filler =
        vec![0; naming_core::limits::MAX_ATTRIBUTE_BYTES - "value.session".len() - id.len()];
    zone.update(|it| {
        it.create_context_all("/kv/full")?
            .set_attribute("/kv/full", "value", filler)?
            .set_attribute("/kv/full", ".session", &id)?
            .create_context_all("/kv/two")?
            .set_attribute("/kv/two", "value", "")?
            .set_attribute_values("/kv/two", ".session", [&id, "x"])?
            .bind_alias("/kv/alias", "/kv/two")?
            .set_attribute("/kv/alias", "value", "")?
            .set_attribute("/kv/alias", ".session", &id)
    });
    zone.put(&format!("session/destroy/{id}"), "");
    assert_eq!(zone.get("session/list"), json!([]));
}

#[test]
fn copies_elsewhere_have_no_timers_and_no_locks() {
    let mut zone = Zone::new();
    let id = zone.session(r#"{"TTL": "10s", "Behavior": "delete"}"#);
    zone.put(&format!("kv/a?acquire={id}"), "");
    zone.register(
        r#"{"Name": "web", "Check": {"TTL": "1s", "DeregisterCriticalServiceAfter": "1s"}}"#,
    );
    zone.follow();
    let mut copy = name_model::Update::new();
    for record in zone.directory.records() {
        let name = format!("/backup{}", record.name);
        copy = copy.bind_to(&*name, record.binding).unwrap();
        for it in record.attributes {
            copy = copy.set_attribute_values(&*name, it.key(), it.values()).unwrap();
        }
    }
    zone.update(|_| Ok(copy));
    let before = zone.names("/backup");
    zone.wait(20);
    zone.timers = Timers::default();
    zone.wait(20);
    assert_eq!(
        (zone.names("/kv"), zone.names("/services/web"), zone.names("/backup")),
        (vec![], vec![], before)
    );
}
