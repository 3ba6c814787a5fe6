//! What each member shows, and when.

use name_server::Offer;
use serde_json::json;

use super::start;
use crate::name::group::at;
use crate::process::until;

#[test]
fn each_member_shows_at_once_what_any_has_written() {
    let (group, apis) = start::<3>("");
    let large = "v".repeat(512 << 10);
    for turn in 0..60 {
        let value = if turn < 3 { format!("{turn}{}", &large[1..]) } else { turn.to_string() };
        apis[turn % 3].put("kv/Turn", &value);
        let reply =
            apis[(turn + turn / 3) % 3].get(["kv/Turn?raw", "kv/Turn?raw&consistent"][turn % 2]);
        assert!(reply.body == value, "turn {turn}");
        assert_eq!(
            [reply.header("X-Consul-Knownleader"), reply.header("X-Consul-Lastcontact")],
            ["true", "0"]
        );
    }
    assert!(group.output("show /kv/^turn").contains("value=59"));
    let mut members = group.addresses().iter().map(ToString::to_string).collect::<Vec<_>>();
    assert!(members.iter().any(|it| apis[0].get("status/leader").json() == **it));
    members.sort();
    assert_eq!(apis[1].get("status/peers").json(), json!(members));
}

#[tokio::test(flavor = "multi_thread")]
async fn both_apis_see_the_same_services_in_the_contexts_that_are_set() {
    let (group, [api]) = start("--zone /eu --http-services /eu/run --http-keys /eu/app/settings");
    api.put(
        "agent/service/register",
        r#"{"Name": "web", "ID": "one", "Port": 80, "Tags": ["v1"]}"#,
    );
    api.put("kv/a", "");
    assert_eq!(
        group.output("search /eu (|(tag=v1)(value=*))"),
        "/eu/app/settings/a\n/eu/run/web/one\n"
    );

    let (before, added) = api.watch("health/service/db?passing");
    let offer = Offer::new(at("10.0.0.5:5432")).attribute("role", "main");
    let registration = group.client().register("/eu/run/db/one", offer).await.unwrap();
    let added = added.reply();
    assert_eq!(added.json()[0]["Service"]["Meta"], json!({"role": "main"}));
    let (_, removed) = api.watch("health/service/db?passing");
    registration.release().await.unwrap();
    let removed = removed.reply();
    assert!(
        before < added.index() && added.index() < removed.index() && removed.json() == json!([])
    );
}

#[test]
fn a_blocking_query_outlasts_other_changes_and_times_out_with_its_index() {
    let (_group, apis) = start::<3>("--history 5");
    let watches = apis.each_ref().map(|api| api.watch("kv/app/?recurse"));
    let index = watches[0].0;
    let brief = apis[1].begin(&format!("GET kv/app/?recurse&index={index}&wait=1s"), "");
    assert!(brief.is_held());
    for turn in 0..20 {
        apis[turn % 3].put(&format!("kv/apple/{turn}"), "");
        assert!(apis.iter().all(|api| api.get("kv/a").status == 404));
    }
    assert_eq!(brief.reply().index(), index);
    assert!(watches.iter().all(|(_, it)| it.is_held()));
    apis[0].put("kv/app/a", "");
    assert!(watches.into_iter().all(|(_, it)| it.reply().json()[0]["Key"] == "app/a"));
}

#[test]
fn a_large_tree_is_listed_and_deleted_whole() {
    let (group, [api]) = start("");
    let line = |number| {
        format!(
            "{}\n",
            json!({"name": format!("/kv/tree/k{number}"), "kind": "context", "attributes": {"value": ["1"]}})
        )
    };
    std::fs::write(group.path("keys.jsonl"), (0..20_000).map(line).collect::<String>()).unwrap();
    let (_, watch) = api.watch("kv/tree/?keys");
    group.output("import keys.jsonl /kv/tree");
    assert_eq!(watch.reply().json().as_array().unwrap().len(), 20_000);
    assert_eq!(api.send("DELETE kv/tree/k1?recurse", "").body, "true");
    assert_eq!(api.get("kv/?recurse").json().as_array().unwrap().len(), 20_000 - 11_111);
}

#[test]
fn a_symmetric_group_takes_plain_writes_and_refuses_conditions() {
    let (_group, apis) = start::<3>("--mode symmetric");
    let (_, watch) = apis[1].watch("kv/a/b?raw");
    apis[0].put("kv/a/b", "1");
    assert_eq!(watch.reply().body, "1");
    for line in ["PUT kv/a?cas=0", "PUT session/create"] {
        let reply = apis[2].send(line, "");
        assert!(
            reply.status == 400 && reply.body.contains("a symmetric group refuses"),
            "{reply:?}"
        );
    }
    apis[0].put(
        "agent/service/register",
        r#"{"Name": "web", "Check": {"TTL": "3s", "Status": "passing"}}"#,
    );
    let all_show = |status: &str| {
        apis.iter()
            .all(|it| it.get("health/service/web").json()[0]["Checks"][1]["Status"] == status)
    };
    until(|| all_show("critical"));
    apis[2].put("agent/check/pass/service:web", "");
    until(|| all_show("passing"));
}
