//! What is refused, and how.

use std::time::Duration;

use gateway_consul::{Consistency, Request, check_host, check_origin};
use http::{HeaderMap, HeaderName};

use crate::zone::{Zone, read};

#[track_caller]
fn assert_refused(method: &str, path: &str, body: &str, status: u16, words: &str) {
    let error = Request::parse(method, &format!("/v1/{path}"), body.as_bytes()).unwrap_err();
    assert!(
        error.status() == status && error.to_string().contains(words),
        "{path} {body}: {error}"
    );
}

#[test]
fn a_path_or_parameter_that_is_not_served_is_named() {
    for (method, path, status, words) in [
        ("GET", "health/service/web?filter=Service.Port==1", 400, "`filter`"),
        ("GET", "agent/services?filter=x&filter=", 400, "`filter`"),
        ("GET", "kv/a?filter=x", 400, "`filter`"),
        ("GET", "catalog/services?node-meta=a:b", 400, "`node-meta`"),
        ("GET", "catalog/service/web?passing", 400, "`passing`"),
        ("PUT", "kv/a?recurse", 400, "`recurse`"),
        ("PUT", "kv/a?cas=", 400, "`cas`"),
        ("PUT", "kv/a?cas=1&cas=2", 400, "`cas`"),
        ("PUT", "kv/a?flags=-1", 400, "`flags`"),
        ("DELETE", "kv/a?recurse=maybe", 400, "`recurse`"),
        ("DELETE", "kv/", 400, "the key is missing"),
        ("GET", "kv/a?wait=5", 400, "`wait`"),
        ("GET", "kv/a?stale&consistent", 400, "`stale` with `consistent`"),
        ("GET", "kv/a?dc=eu", 500, "No path to datacenter \"eu\""),
        ("PUT", "txn", 501, "/v1/txn"),
        ("GET", "catalog/nodes", 501, "/v1/catalog/nodes"),
        ("PUT", "agent/check/register", 501, "/v1/agent/check/register"),
        ("GET", "agent/service/deregister/web", 405, "PUT"),
        ("GET", "agent/check/pass/web", 405, "PUT"),
        ("POST", "kv/a", 405, "GET, PUT, DELETE"),
    ] {
        assert_refused(method, path, "", status, words);
    }
}

#[test]
fn a_field_that_is_not_served_or_not_valid_is_named() {
    for (fields, words) in [
        (r#""Kind": "connect-proxy""#, "`Kind`"),
        (r#""Connect": {"Native": true}"#, "`Connect`"),
        (r#""Connect": {"SidecarService": {}}"#, "`Connect`"),
        (r#""Port": 70000"#, "`Port`"),
        (r#""Port": 1, "port": 2"#, "`Port`"),
        (r#""Address": "0.0.0.0""#, "`Address`"),
        (r#""Meta": {"a b": ""}"#, "`Meta`"),
        (r#""Check": {"Args": ["sh"], "Interval": "1s"}"#, "a script check (the field `Args`)"),
        (r#""Checks": [{"script": "true", "interval": "1s"}]"#, "a script check"),
        (r#""Check": {"GRPC": "a:1", "Interval": "1s"}"#, "`GRPC`"),
        (r#""Check": {"TTL": "1s", "FailuresBeforeCritical": 3}"#, "`FailuresBeforeCritical`"),
        (r#""Check": {"TTL": "10"}"#, "`TTL`"),
        (r#""Check": {"HTTP": "http://a/"}"#, "Interval"),
        (r#""Check": {"HTTP": "file:///a", "Interval": "1s"}"#, "`HTTP`"),
        (r#""Check": {"HTTP": "http://a:99999/", "Interval": "1s"}"#, "`HTTP`"),
        (r#""Check": {"HTTP": "http://me:secret@a/", "Interval": "1s"}"#, "no credentials"),
        (
            r#""Check": {"HTTP": "http://a/", "Interval": "1s", "Header": {"cookie": ["a"]}}"#,
            "no credentials",
        ),
        (
            r#""Check": {"HTTP": "http://a/", "Interval": "1s", "Header": {"A": ["b\r\nC: d"]}}"#,
            "header value",
        ),
        (r#""Check": {"TCP": "a", "Interval": "1s"}"#, "`TCP`"),
        (r#""Checks": [{"TTL": "1s", "ID": "x"}, {"TTL": "1s", "CheckID": "x"}]"#, "`CheckID`"),
    ] {
        assert_refused(
            "PUT",
            "agent/service/register",
            &format!(r#"{{"Name": "a", {fields}}}"#),
            400,
            words,
        );
    }
    for (body, status, words) in [
        (r#"{"TTL": "9s"}"#, 500, "Invalid Session TTL"),
        (r#"{"Checks": ["service:web"]}"#, 400, "`Checks`"),
        (r#"{"ServiceChecks": [{"ID": "web"}]}"#, 400, "`ServiceChecks`"),
        (r#"{"Behavior": "keep"}"#, 400, "`Behavior`"),
        ("[", 400, "JSON"),
    ] {
        assert_refused("PUT", "session/create", body, status, words);
    }
}

#[test]
fn fields_are_read_as_clients_spell_them() {
    let (mut clean, mut loose) = (Zone::new(), Zone::new());
    clean.register(r#"{"Name": "a", "EnableTagOverride": true, "Check": {"TTL": "1s"}}"#);
    loose.register(
        r#"{"name": "a", "ID": "", "enable_tag_override": true, "Kind": "", "Tags": null, "Connect": {"Native": false},
            "Check": {}, "checks": [{"ttl": 1000000000, "Args": [], "TLSSkipVerify": true, "HTTP": null}]}"#,
    );
    assert!(clean.directory == loose.directory);
}

#[test]
fn a_wait_has_a_default_and_a_limit() {
    let waits = ["index=&wait=", "wait=1.5s", "wait=1h"]
        .map(|it| read(&format!("kv/a?{it}&filter=&dc=dc1")).wait);
    assert_eq!(waits, [300_000, 1500, 600_000].map(Duration::from_millis));
    assert_eq!(read("kv/a?stale=false&index=0").consistency, Consistency::Default);
}

#[test]
fn what_a_web_page_sends_is_refused() {
    let is_taken = |name: &'static str, value: &str| {
        let headers =
            HeaderMap::from_iter([(HeaderName::from_static(name), value.parse().unwrap())]);
        check_origin(&headers).and(check_host(&headers, &["ns.example".into()])).is_ok()
    };
    for host in ["127.0.0.1:8500", "[::1]:8500", "LocalHost", "ns.example:8500"] {
        assert!(is_taken("host", host), "{host}");
    }
    for host in ["page.example", "127.0.0.1.page.example:8500", "localhost.page.example", ""] {
        assert!(!is_taken("host", host), "{host}");
    }
    assert!(!is_taken("origin", "null") && !is_taken("origin", "http://localhost:3000"));
    assert!(!is_taken("sec-fetch-site", "cross-site") && is_taken("sec-fetch-site", "none"));
}
