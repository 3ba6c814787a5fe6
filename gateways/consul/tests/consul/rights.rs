//! A caller has the rights that it has at the entries' names.

use gateway_consul::{Contexts, Error};
use naming_core::{Name, Rights};
use serde_json::json;

use crate::zone::{Zone, each};

#[track_caller]
fn assert_denied(zone: &mut Zone, lines: &[&str]) {
    for line in lines {
        let (line, body) = line.split_once(" with ").unwrap_or((line, ""));
        let outcome = match line.strip_prefix("GET ") {
            Some(path) => zone.answer(path).map(drop),
            None => zone.send(line, body).map(drop),
        };
        assert!(matches!(outcome, Err(Error::Denied(_))), "{line}: {outcome:?}");
    }
}

#[test]
fn a_token_for_some_keys_has_no_others() {
    let mut zone = Zone::new();
    zone.put("kv/apple", "");
    zone.limit_to("/kv/app", Rights::WRITE);
    zone.put("kv/app/a", "");
    assert_eq!(
        [zone.get("kv/?keys"), zone.get("kv/app?keys")],
        [json!(["app/a"]), json!(["app/a"])]
    );
    assert_denied(
        &mut zone,
        &[
            "GET kv/apple",
            "GET kv/missing",
            "GET kv/other/?recurse",
            "PUT kv/App/a",
            "PUT kv/apple?cas=0",
            "DELETE kv/apple",
            "DELETE kv/app?recurse",
            "GET catalog/services",
            "PUT agent/service/deregister/x",
            "PUT agent/check/pass/x",
            r#"PUT agent/service/register with {"Name": "web"}"#,
        ],
    );
    zone.limit_to("/", Rights::READ);
    assert_denied(&mut zone, &["PUT kv/app/a", "DELETE kv/app/?recurse", "PUT session/create"]);
    zone.limit_to("/", Rights::RESOLVE);
    assert_eq!(zone.get("kv/apple")[0]["Key"], "apple");
    assert_denied(&mut zone, &["GET kv/?keys", "GET health/service/web"]);
}

#[test]
fn a_token_for_one_service_has_no_other() {
    let mut zone = Zone::new();
    zone.register(r#"{"Name": "db", "ID": "1", "Check": {"TTL": "1m"}}"#);
    zone.limit_to("/services/web", Rights::WRITE);
    assert_denied(
        &mut zone,
        &["PUT agent/service/deregister/1", "PUT agent/service/deregister/none"],
    );
    assert!(matches!(zone.send("PUT agent/check/pass/service:1", ""), Err(Error::NoTtl(_))));
    zone.register(r#"{"Name": "web", "ID": "1"}"#);
    assert_eq!(zone.get("catalog/services"), json!({"web": []}));
    assert_eq!(each(&zone.get("health/state/any"), "/CheckID"), json!(["serfHealth"]));
    assert_denied(&mut zone, &["GET health/service/db", "GET session/list", "PUT session/create"]);
    zone.limit_to("/", Rights::WRITE);
    assert!(matches!(zone.send("PUT agent/service/deregister/1", ""), Err(Error::Ambiguous(..))));
}

#[test]
fn a_session_belongs_to_those_who_may_write_what_its_creator_could() {
    let mut zone = Zone::new();
    let wide = zone.session("");
    zone.put(&format!("kv/app/held?acquire={wide}"), "");
    zone.limit_to("/kv/app", Rights::WRITE);
    assert_denied(&mut zone, &[&format!("PUT kv/app/held?release={wide}")]);
    let own = zone.session("");
    assert_eq!(zone.put(&format!("kv/app/lock?acquire={own}"), ""), "true");
    assert_eq!(each(&zone.get("session/list"), "/ID"), json!([own]));
    assert_eq!(zone.get(&format!("session/info/{wide}")), json!([]));
    for (subtree, rights, id) in [
        ("/kv/app", Rights::WRITE, &wide),
        ("/kv/other", Rights::WRITE, &own),
        ("/", Rights::READ, &own),
    ] {
        zone.limit_to(subtree, rights);
        let lines = ["session/renew/", "session/destroy/", "kv/app/b?acquire="]
            .map(|it| format!("PUT {it}{id}"));
        assert_denied(&mut zone, &lines.each_ref().map(String::as_str));
    }
    zone.limit_to("/kv", Rights::WRITE);
    zone.put(&format!("session/destroy/{own}"), "");
    assert_eq!(each(&zone.get("session/list"), "/ID"), json!([wide]));
}

#[test]
fn the_contexts_lie_apart_within_the_zone() {
    let name = |text: &str| text.parse::<Name>().unwrap();
    let contexts =
        |services, keys| Contexts::new(&name("/eu"), Some(&name(services)), Some(&name(keys)));
    assert_eq!(contexts("/eu/services", "eu/kv"), Contexts::new(&name("/eu"), None, None));
    for (services, keys) in
        [("/us/a", "/eu/b"), ("/eu", "/eu/b"), ("/eu/a", "/eu/A/b"), ("/eu/a", "/eu/.Revoked")]
    {
        assert!(contexts(services, keys).is_err(), "{services} {keys}");
    }
}

#[test]
fn a_delete_takes_no_context_that_is_published_or_above_the_token() {
    let mut zone = Zone::new();
    zone.put("kv/shown/a/b", "");
    let list = name_model::Gateway::Dns.list(&Name::root()).unwrap();
    let publish = name_model::publication::start(
        &list.child("test").unwrap(),
        "/kv/shown/a".parse().unwrap(),
        &[],
    );
    zone.update(|it| Ok(it.create_context_all(&list)?.followed_by(publish?)));
    zone.delete("kv/?recurse");
    zone.limit_to("/kv/team/app", Rights::WRITE);
    zone.put("kv/team/app/a", "");
    zone.delete("kv/team/app/a");
    assert_eq!(zone.names("/kv"), ["/kv/shown", "/kv/shown/a", "/kv/team"]);
}

#[test]
fn a_member_with_other_contexts_than_the_zone_has_recorded_serves_nothing() {
    let mut zone = Zone::new();
    zone.put("kv/lock", "");
    zone.contexts = Contexts::new(&Name::root(), None, Some(&"/other".parse().unwrap())).unwrap();
    assert!(matches!(zone.send("PUT kv/lock?cas=0", ""), Err(Error::OtherContexts { .. })));
    assert!(matches!(zone.answer("kv/lock"), Err(Error::OtherContexts { .. })));
    zone.update(|it| it.unbind("/.consul/contexts"));
    assert_eq!(zone.put("kv/lock?cas=0", ""), "true");
    assert_eq!(Contexts::recorded(&zone.directory), Some(zone.contexts));
}
