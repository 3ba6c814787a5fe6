//! Instances, as both APIs see them.

use gateway_consul::Error;
use naming_core::{Filter, Search};
use serde_json::json;

use crate::zone::{Zone, at, each};

#[test]
fn an_instance_is_an_entry_that_either_api_can_change() {
    let mut zone = Zone::new();
    let web = r#"{"Name": "web", "ID": "one", "Address": "fd00::1", "Port": 80, "Tags": ["b", "a"],
        "Meta": {"version": "2", "dns": "A 192.0.2.1"}}"#;
    zone.register(web);
    let (name, names) = ("/services/web/one", zone.directory.names());
    assert_eq!(names.resolve(name).unwrap(), [at("[fd00::1]:80")]);
    let filter: Filter = "(&(tag=a)(version=2)(!(dns=*)))".parse().unwrap();
    assert_eq!(
        names.search("/", &Search::new(filter)).unwrap().entries[0].name().to_string(),
        name
    );
    let revision = zone.directory.revision();
    zone.register(web);
    assert_eq!(zone.directory.revision(), revision);

    let shown = |zone: &Zone| {
        ["Address", "Port", "Tags", "Meta"].map(|it| zone.get("agent/services")["one"][it].clone())
    };
    let given = [
        json!("fd00::1"),
        json!(80),
        json!(["b", "a"]),
        json!({"version": "2", "dns": "A 192.0.2.1"}),
    ];
    assert_eq!(shown(&zone), given);
    zone.update(|it| {
        it.rebind(name, at("db:1"))?
            .add_attribute_value(name, "tag", "c")?
            .set_attribute(name, "version", "3")
    });
    zone.update(|it| it.set_attribute(name, "dns-ttl", "5"));
    assert_eq!(
        shown(&zone),
        [
            json!("db"),
            json!(1),
            json!(["a", "b", "c"]),
            json!({"version": "3", "dns": "A 192.0.2.1"})
        ]
    );
    zone.register(web);
    assert_eq!(shown(&zone), given);
    assert!(zone.directory.names().lookup(name).unwrap().attribute("dns-ttl").is_some());
}

#[test]
fn entries_that_other_clients_have_bound_are_instances() {
    let mut zone = Zone::new();
    zone.update(|it| {
        it.create_context_all("/services/api")?
            .bind("/services/api/a", at("https://user:secret@api.example/v1"))?
            .add_address("/services/api/a", at("10.0.0.2"))?
            .bind("/services/api/b", at("[::1]:81"))?
            .set_attribute("/services/api/b", ".health", "critical")?
            .bind_alias("/services/api/c", "a")?
            .bind("/services/db", at("db.example:5432"))?
            .set_attribute("/services/db", "tag", "main")
    });
    assert_eq!(zone.get("catalog/services"), json!({"api": [], "db": ["main"]}));
    let all = zone.get("catalog/service/API");
    assert_eq!(each(&all, "/ServiceID"), json!(["a", "a#2", "b"]));
    assert_eq!(each(&all, "/ServiceAddress"), json!(["api.example", "10.0.0.2", "::1"]));
    assert_eq!(each(&all, "/ServicePort"), json!([443, 0, 81]));
    assert_eq!(each(&zone.get("health/service/api?passing"), "/Service/ID"), json!(["a", "a#2"]));
    assert_eq!(each(&zone.get("health/service/db?tag=MAIN"), "/Service/ID"), json!(["db"]));
    zone.put("agent/service/deregister/b", "");
    assert_eq!(zone.names("/services/api"), ["/services/api/a", "/services/api/c"]);
}

#[test]
fn an_instance_without_an_address_has_that_of_its_caller() {
    let mut zone = Zone::new();
    zone.register(r#"{"Name": "web", "Port": 80}"#);
    assert_eq!(zone.directory.names().resolve("/services/web/web").unwrap(), [at("10.0.0.1:80")]);
    let entry = &zone.get("health/service/web")[0];
    assert_eq!([&entry["Node"]["Address"], &entry["Service"]["Address"]], ["10.0.0.1", ""]);
}

#[test]
fn hosts_do_not_replace_or_remove_each_others_instances_by_accident() {
    let mut zone = Zone::new();
    let checked = |name| format!(r#"{{"Name": "{name}", "ID": "1", "Check": {{"TTL": "1m"}}}}"#);
    zone.register(r#"{"Name": "anonymous"}"#);
    zone.register(&checked("old"));
    zone.register(&checked("web"));
    zone.host = [10, 0, 0, 2].into();
    let refusal = zone.send("PUT agent/service/register", r#"{"Name": "anonymous"}"#);
    assert_eq!(refusal, Err(Error::NeedsId("/services/anonymous/anonymous".parse().unwrap())));
    zone.register(&checked("db"));
    zone.put("agent/check/pass/service:1", "");
    assert_eq!(each(&zone.get("health/state/passing"), "/ServiceName"), json!(["", "db"]));
    assert_eq!(
        zone.get("agent/services").as_object().unwrap().keys().collect::<Vec<_>>(),
        ["1", "anonymous", "web/1"]
    );

    zone.host = [10, 0, 0, 3].into();
    assert!(matches!(zone.send("PUT agent/service/deregister/1", ""), Err(Error::Ambiguous(..))));
    zone.host = [10, 0, 0, 1].into();
    zone.put("agent/service/deregister/1", "");
    assert_eq!(zone.get("catalog/services"), json!({"anonymous": [], "db": []}));
}

#[test]
fn a_service_keeps_its_spelling_beside_a_context_with_another() {
    let mut zone = Zone::new();
    zone.update(|it| {
        it.create_context_all("/services/Web")?.set_attribute("/services/Web", "dns-pool", "false")
    });
    zone.register(r#"{"Name": "web"}"#);
    assert_eq!(zone.get("catalog/services"), json!({"web": []}));
    let context = zone.directory.names().lookup("/services/web").unwrap();
    assert_eq!(context.attribute("dns-pool").unwrap().text(), Some("false"));
}
