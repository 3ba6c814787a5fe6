//! Checks, and their timers.

use gateway_consul::{Error, Networks, Replication, Verdict};
use http::StatusCode;
use serde_json::json;

use crate::zone::{Zone, each};

fn with_check(check: &str) -> String {
    format!(r#"{{"Name": "web", "Check": {{{check}}}}}"#)
}

/// The status as the API shows it, if the attribute agrees. `gone` without an instance.
#[track_caller]
fn status(zone: &Zone) -> String {
    let Ok(entry) = zone.directory.names().lookup("/services/web/web") else {
        return "gone".into();
    };
    let status = entry.attribute(".health").map_or("passing", |it| it.text().unwrap());
    assert_eq!(zone.get("health/service/web")[0]["Checks"][1]["Status"], status);
    status.into()
}

#[test]
fn a_ttl_check_fails_without_reports_and_its_instance_is_then_removed() {
    let mut zone = Zone::new();
    zone.register(&with_check(r#""TTL": "5s", "DeregisterCriticalServiceAfter": "10s""#));
    zone.wait(9);
    assert_eq!(status(&zone), "critical");
    zone.put("agent/check/pass/service:web", "");
    let revision = zone.directory.revision();
    for _ in 0..5 {
        zone.wait(4);
        zone.put("agent/check/pass/service:web", "");
    }
    zone.wait(4);
    assert_eq!((status(&zone), zone.directory.revision()), ("passing".into(), revision));
    zone.wait(1);
    assert_eq!(zone.get("health/state/critical")[0]["Output"], "TTL expired");
    zone.wait(5);
    zone.put("agent/check/fail/service:web?note=still", "");
    zone.wait(4);
    assert_eq!(status(&zone), "critical");
    zone.wait(1);
    assert_eq!(
        (status(&zone), zone.names("/services")),
        ("gone".into(), vec!["/services/web".into()])
    );
    assert_eq!(
        zone.send("PUT agent/check/pass/service:web", ""),
        Err(Error::NoTtl("service:web".into()))
    );
}

#[test]
fn a_report_renews_only_its_own_check() {
    let mut zone = Zone::new();
    zone.register(r#"{"Name": "web", "Checks": [{"TTL": "5s", "Status": "passing"}, {"TTL": "5s", "CheckID": "x"}]}"#);
    zone.wait(4);
    zone.put(
        "agent/check/update/x",
        &json!({"Status": "warning", "Output": "é".repeat(3000)}).to_string(),
    );
    zone.wait(2);
    let checks = &zone.get("health/service/web")[0]["Checks"];
    assert_eq!(each(checks, "/Status"), json!(["passing", "critical", "warning"]));
    assert_eq!(checks[2]["Output"], "é".repeat(2048));
}

#[test]
fn in_a_symmetric_group_a_report_reaches_the_timers_of_the_other_members() {
    let (mut one, mut other) = (Zone::new(), Zone::new());
    one.replication = Replication::Symmetric { member: 0 };
    one.register(&with_check(r#""TTL": "5s", "Status": "passing""#));
    for _ in 0..3 {
        other.directory = one.directory.clone();
        one.wait(4);
        other.wait(4);
        assert_eq!(status(&other), "passing");
        one.put("agent/check/pass/service:web", "");
    }
}

#[test]
fn a_probe_runs_at_its_interval_and_only_a_new_outcome_is_a_write() {
    let mut zone = Zone::new();
    zone.networks = Networks(vec!["10.0.0.0/8".parse().unwrap()]);
    zone.register(&with_check(
        r#""HTTP": "https://web.example?x=1", "Interval": "10s", "Header": {"X-A": ["b"]}"#,
    ));
    for (code, expected) in
        [(204, "passing"), (429, "warning"), (302, "critical"), (200, "passing")]
    {
        let (mut runs, before) = (0, zone.directory.revision().number);
        zone.wait_and_probe(30, |probe| {
            let request = probe.http.as_ref().unwrap().request().unwrap();
            assert_eq!(
                (&*probe.host, probe.port, request.uri().to_string()),
                ("web.example", 443, "/?x=1".into())
            );
            assert_eq!(
                [&request.headers()["host"], &request.headers()["x-a"]],
                ["web.example", "b"]
            );
            runs += 1;
            Verdict::answered(StatusCode::from_u16(code).unwrap())
        });
        assert_eq!(
            (runs, &*status(&zone), zone.directory.revision().number),
            (3, expected, before + 1)
        );
    }
    assert!(matches!(zone.send("PUT agent/check/pass/service:web", ""), Err(Error::NoTtl(_))));
    for (verdict, expected) in [
        (Verdict::not_run("x"), "warning"),
        (Verdict::failed("y"), "critical"),
        (Verdict::not_run("x"), "critical"),
    ] {
        zone.wait_and_probe(10, |_| verdict.clone());
        assert_eq!(status(&zone), expected);
    }
}

#[test]
fn a_probe_is_refused_outside_the_listed_networks() {
    let mut zone = Zone::new();
    let register = |zone: &mut Zone, address| {
        zone.send(
            "PUT agent/service/register",
            &with_check(&format!(r#""TCP": "{address}", "Interval": "1s""#)),
        )
    };
    assert_eq!(register(&mut zone, "web.example:80"), Err(Error::ChecksAreOff));
    zone.networks =
        Networks(["0.0.0.0/8", "10.0.0.0/8", "::/1"].map(|it| it.parse().unwrap()).into());
    for address in ["192.0.2.1:80", "0.0.0.0:80", "[::]:80", "[::ffff:192.0.2.1]:80"] {
        assert!(matches!(register(&mut zone, address), Err(Error::NotDialled(_))), "{address}");
    }
    for address in ["10.0.0.1:80", "[::ffff:10.0.0.1]:80", "web.example:80"] {
        assert_eq!(register(&mut zone, address), Ok(String::new()));
    }
}
