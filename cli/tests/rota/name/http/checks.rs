//! HTTP and TCP checks, against servers of the test's own.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

use super::{Api, FLAG, start};
use crate::name::group::Group;
use crate::process::until;

/// A web server that gives every request the same answer, and keeps its first line.
struct Target {
    address: SocketAddr,
    state: Arc<Mutex<(String, Vec<String>)>>,
}

impl Target {
    fn new(status: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let target = Self {
            address: listener.local_addr().unwrap(),
            state: Arc::new(Mutex::new((status.into(), Vec::new()))),
        };
        let state = Arc::clone(&target.state);
        thread::spawn(move || {
            for mut socket in listener.incoming().flatten() {
                let lines = BufReader::new(&socket).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|it| !it.is_empty()).collect();
                let (status, requests) = &mut *state.lock().unwrap();
                requests.push(head.first().cloned().unwrap_or_default());
                let _ = write!(socket, "HTTP/1.1 {status}\r\n\r\nsecret");
            }
        });
        target
    }

    fn requests(&self) -> Vec<String> {
        self.state.lock().unwrap().1.clone()
    }
}

fn registration(name: &str, mut check: Value) -> String {
    check["Interval"] = "1s".into();
    json!({"Name": name, "Check": check}).to_string()
}

#[track_caller]
fn await_check(api: &Api, name: &str, status: &str, output: &str) {
    until(|| {
        let check = &api.get(&format!("health/service/{name}")).json()[0]["Checks"][1];
        assert!(!check.to_string().contains("secret"));
        check["Status"] == status && check["Output"].as_str().unwrap().contains(output)
    });
}

#[test]
fn checks_follow_their_targets_and_no_redirect() {
    let (_group, [api]) = start("--http-check-networks 127.0.0.1");
    let (target, elsewhere) = (Target::new("200 OK"), Target::new("200 OK"));
    // This one accepts connections, and never answers.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent_at = silent.local_addr().unwrap();
    for (name, check) in [
        (
            "web",
            json!({"HTTP": format!("http://localhost:{}/up", target.address.port()), "Method": "HEAD"}),
        ),
        ("slow", json!({"HTTP": format!("http://{silent_at}"), "Timeout": "100ms"})),
        ("tcp", json!({"TCP": silent_at, "DeregisterCriticalServiceAfter": "1m"})),
    ] {
        api.put("agent/service/register", &registration(name, check));
    }
    await_check(&api, "web", "passing", "200");
    await_check(&api, "slow", "critical", "no answer within 100ms");
    await_check(&api, "tcp", "passing", "connected");
    assert_eq!(target.requests()[0], "HEAD /up HTTP/1.1");

    target.state.lock().unwrap().0 =
        format!("302 Found\r\nLocation: http://{}/", elsewhere.address);
    drop(silent);
    await_check(&api, "web", "critical", "302");
    await_check(&api, "tcp", "critical", "refused");
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn nothing_is_dialled_outside_the_listed_networks() {
    let target = Target::new("200 OK");
    let by_address = registration("web", json!({"TCP": target.address}));
    let (_off, [api]) = start("");
    let reply = api.send("PUT agent/service/register", &by_address);
    assert!(reply.status == 400 && reply.body.contains("checks are off"), "{reply:?}");

    let (_group, [api]) = start("--http-check-networks 127.0.0.2/32");
    assert_eq!(api.send("PUT agent/service/register", &by_address).status, 400);
    let by_name = json!({"HTTP": format!("http://localhost:{}", target.address.port())});
    api.put("agent/service/register", &registration("web", by_name));
    await_check(&api, "web", "critical", "may not dial localhost");
    assert!(target.requests().is_empty());
}

#[test]
fn a_primary_without_the_settings_keeps_the_timers_and_dials_nothing() {
    let target = Target::new("200 OK");
    let mut group = Group::start(1, &format!("{FLAG} --http-check-networks 127.0.0.0/8"));
    let api = Api::of(&mut group, 0);
    let probed = json!({"TCP": target.address, "DeregisterCriticalServiceAfter": "2s"});
    api.put("agent/service/register", &registration("web", probed));
    await_check(&api, "web", "passing", "");
    let ttl = json!({"TTL": "2s", "Status": "passing", "DeregisterCriticalServiceAfter": "1s"});
    api.put("agent/service/register", &json!({"Name": "db", "Check": ttl}).to_string());
    group.kill(0);
    group.start_all("");
    until(|| group.output("list /services/db").is_empty());
    assert!(group.output("show /services/web/web").contains(".health=warning"));
}

#[test]
fn a_full_zone_still_fails_checks() {
    for mode in ["primary", "symmetric"] {
        let (_group, [api, _]) = start(&format!("--max-zone 40000 --mode {mode}"));
        let check = json!({"TTL": "1h", "Status": "passing"});
        api.put("agent/service/register", &json!({"Name": "web", "Check": check}).to_string());
        let mut size = 0;
        for step in [10_000, 1000, 100, 10, 1] {
            while api.send("PUT kv/filler", &"x".repeat(size + step)).status != 507 {
                size += step;
            }
        }
        api.put("agent/check/fail/service:web?note=down", "");
        await_check(&api, "web", "critical", "down");
        assert_eq!(api.send("PUT kv/more", "").status, 507);
    }
}

#[test]
fn a_symmetric_member_that_was_cut_off_undoes_nothing_by_its_timers() {
    let (group, [api, _, lonely]) = start("--mode symmetric");
    let register = |name: &str, port: u16, ttl: &str| {
        let check = json!({"TTL": ttl, "Status": "passing"});
        api.put(
            "agent/service/register",
            &json!({"Name": name, "Port": port, "Check": check}).to_string(),
        );
    };
    for name in ["gone", "moved", "silent"] {
        register(name, 1, "3s");
    }
    until(|| lonely.get("agent/services").json().get("silent").is_some());
    group.cut_off(2);
    api.put("agent/service/deregister/gone", "");
    register("moved", 2, "1h");
    // By the second expiry, the timers of the third member have long been due.
    await_check(&api, "silent", "critical", "TTL expired");
    api.put("agent/check/pass/service:silent", "");
    await_check(&api, "silent", "critical", "TTL expired");
    group.heal();
    lonely.put("kv/last", "");
    until(|| {
        api.get("kv/last").status == 200
            && lonely.get("agent/services").json()["moved"]["Port"] == 2
    });
    assert_eq!(api.get("catalog/services").json(), json!({"moved": [], "silent": []}));
}
