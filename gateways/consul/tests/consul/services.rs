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
    let mut register = |host: u8, body: &str| {
        zone.host = [10, 0, 0, host].into();
        zone.send("PUT agent/service/register", body).map(drop).map_err(|it| it.status().as_u16())
    };
    for (host, body, outcome) in [
        (1, r#"{"Name": "anonymous"}"#, Ok(())),
        (2, r#"{"Name": "anonymous"}"#, Err(409)),
        (1, r#"{"Name": "old", "ID": "1", "Check": {"CheckID": "up", "TTL": "1m"}}"#, Ok(())),
        (1, r#"{"Name": "web", "ID": "1"}"#, Ok(())),
        (2, r#"{"Name": "db", "ID": "1"}"#, Err(409)),
        (2, r#"{"Name": "web", "ID": "2", "Check": {"CheckID": "up", "TTL": "1m"}}"#, Err(409)),
        (2, r#"{"Name": "web", "ID": "1"}"#, Ok(())),
    ] {
        assert_eq!(register(host, body), outcome, "{body}");
    }
    assert_eq!(zone.get("catalog/services"), json!({"anonymous": [], "web": []}));
}

#[test]
fn an_instance_of_a_native_client_is_neither_deregistered_nor_taken_from_its_holder() {
    let (mut zone, name) = (Zone::new(), "/services/db/1");
    zone.register(r#"{"Name": "web", "ID": "1"}"#);
    zone.update(|it| {
        it.create_context_all("/services/db")?
            .bind(name, at("db:1"))?
            .set_attribute(name, ".holder", "x")
    });
    zone.update(|it| it.lease(name, std::time::Duration::from_secs(10)));
    assert_eq!(
        zone.get("agent/services").as_object().unwrap().keys().collect::<Vec<_>>(),
        ["1", "web/1"]
    );
    zone.put("agent/service/deregister/1", "");
    let refusal = Err(Error::NotOurs(name.parse().unwrap()));
    assert_eq!(zone.send("PUT agent/service/deregister/1", ""), refusal);
    assert_eq!(zone.send("PUT agent/service/register", r#"{"Name": "db", "ID": "1"}"#), refusal);
}

#[test]
fn an_entry_that_an_answer_repeats_counts_each_time() {
    let (mut zone, name) = (Zone::new(), "/services/fat");
    let addresses = (0..2000).map(|port| at(&format!("a:{port}"))).collect();
    zone.update(|it| {
        it.create_context_all("/services")?.bind_to(name, naming_core::Binding::Object(addresses))
    });
    zone.update(|it| it.set_attribute(name, "note", "x".repeat(100_000)));
    assert!(crate::zone::read("health/service/fat").is_large(zone.view()));
    assert_eq!(zone.answer("health/service/fat"), Err(Error::AnswerTooLarge(128)));
    assert_eq!(zone.get("catalog/services"), json!({"fat": []}));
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
