//! The records that are made from names, as a client that looks for a service needs them.

use std::collections::BTreeSet;

use super::Served;
use super::dig::{ask_all, dig};

fn published(commands: &str) -> Served {
    let served = Served::start("--dns-transfer 127.0.0.1");
    served.script(commands);
    assert_eq!(served.output("publish /p --dns svc.test"), "");
    served
}

impl Served {
    /// Each record as its name, type and data.
    fn transferred(&self, domain: &str) -> BTreeSet<String> {
        let record = |line: &str| {
            let fields: Vec<_> = line.split_whitespace().collect();
            format!("{} {}", fields[0], fields[3..].join(" "))
        };
        dig(self.dns, &format!("+noall +answer {domain} AXFR")).lines().map(record).collect()
    }
}

#[test]
#[ignore = "needs dig and named-checkzone"]
fn a_host_name_is_a_cname_and_its_port_is_still_served() {
    let served = published("bind /p/db db.example.net:5432 --parents\nalias /p/store /p/db");
    assert_eq!(served.dig("db.svc.test").answer, ["db.svc.test. 30 CNAME db.example.net."]);
    for name in ["_db._tcp", "_store._tcp"] {
        assert_eq!(served.short(&format!("{name}.svc.test SRV")), ["0 1 5432 db.example.net."]);
    }
    served.output("export /p -o svc.zone");
    super::stdout(&mut served.tool("named-checkzone -i local svc.test svc.zone"));
}

#[test]
#[ignore = "needs dig"]
fn a_label_with_dots_resolves_unless_a_context_has_that_name() {
    let served = published(
        "bind /p/api.v2 192.0.2.1:80 --parents
         bind /p/a.b.c/d.e 192.0.2.2 --parents
         alias /p/link /p/api.v2",
    );
    assert_eq!(served.short("API.v2.svc.test"), ["192.0.2.1"]);
    assert_eq!(served.short("link.svc.test"), ["api.v2.svc.test.", "192.0.2.1"]);
    assert_eq!(served.short("d.e.a.b.c.svc.test"), ["192.0.2.2"]);
    for (name, status) in
        [("v2", "NOERROR"), ("b.c", "NOERROR"), ("x.v2", "NXDOMAIN"), ("api", "NXDOMAIN")]
    {
        assert_eq!(served.dig(&format!("{name}.svc.test")).status, status, "{name}");
    }
    served.output("bind /p/v2/other 192.0.2.3 --parents");
    let records = served.transferred("svc.test");
    for record in [
        "api.v2.svc.test. A 192.0.2.1",
        "d.e.a.b.c.svc.test. A 192.0.2.2",
        "other.v2.svc.test. A 192.0.2.3",
    ] {
        assert!(records.contains(record), "{records:#?}");
    }

    served.output("bind /p/v2/api 192.0.2.4");
    assert_eq!(served.short("api.v2.svc.test"), ["192.0.2.4"]);
    assert!(!served.transferred("svc.test").iter().any(|it| it.contains("192.0.2.1")));
    assert!(served.output("publish /p --dns svc.test").starts_with("/p/api.v2: "));
}

#[test]
#[ignore = "needs dig"]
fn each_address_comes_first_at_times() {
    let served = published("bind /p/web 192.0.2.1 192.0.2.2 192.0.2.3 --parents");
    let replies = ask_all(served.dns, &vec!["web.svc.test".into(); 100]);
    assert!(replies.iter().all(|it| it.answer.len() == 3));
    assert_eq!(replies.iter().map(|it| &it.answer[0]).collect::<BTreeSet<_>>().len(), 3);
}

#[test]
#[ignore = "needs dig"]
fn the_names_between_two_zones_exist_and_a_transfer_delegates() {
    let served = published(
        "bind /p/www 192.0.2.1 --parents
         bind /q/db 192.0.2.2 --parents
         publish /q --dns inner.eu.svc.test",
    );
    let between = served.dig("eu.svc.test");
    assert_eq!((&*between.status, between.answer.len()), ("NOERROR", 0));
    assert_eq!(served.dig("other.eu.svc.test").status, "NXDOMAIN");
    assert_eq!(served.short("db.inner.eu.svc.test"), ["192.0.2.2"]);
    let records = served.transferred("svc.test");
    let below: Vec<_> = records.iter().filter(|it| it.contains(".eu.")).collect();
    let host = "ip-127-0-0-1.inner.eu.svc.test.";
    assert_eq!(below, [&format!("inner.eu.svc.test. NS {host}"), &format!("{host} A 127.0.0.1")]);
}

#[test]
#[ignore = "needs dig"]
fn at_a_zone_below_the_upper_one_keeps_its_ds_record_and_its_export_keeps_all() {
    let served = published("bind /p/sub/old 192.0.2.1 --parents\nbind /q/db 192.0.2.2 --parents");
    let zone = format!("sub 30 DS 1 13 2 {}\n", "0".repeat(64));
    served.write("ds.zone", format!("{zone}old.sub 30 A 192.0.2.1\n"));
    served.script("import ds.zone /p --origin svc.test --replace\npublish /q --dns sub.svc.test");
    let records = served.transferred("svc.test");
    assert!(records.iter().any(|it| it.starts_with("sub.svc.test. DS 1 13 2")), "{records:#?}");
    assert!(!records.iter().any(|it| it.contains("old")), "{records:#?}");
    assert!(served.output("export /p --format zone").contains("old.sub.svc.test."));
    assert!(
        served
            .output("publish /p --dns svc.test")
            .contains("since /q is published as sub.svc.test")
    );
}

#[test]
#[ignore = "needs dig"]
fn a_failed_context_stays_hidden_where_another_name_leads_through_it() {
    let served = published(
        "bind /p/old/x 192.0.2.1 --parents
         set /p/old .health=critical
         bind /p/new.old 192.0.2.2
         bind /p/z.ip-127-0-0-1 192.0.2.3",
    );
    assert_eq!(served.dig("x.old.svc.test").status, "NXDOMAIN");
    assert_eq!(served.short("new.old.svc.test"), ["192.0.2.2"]);
    let transfer = dig(served.dns, "+noall +answer svc.test AXFR");
    let counts = ["192.0.2.1", "192.0.2.3", "127.0.0.1"].map(|it| transfer.matches(it).count());
    assert_eq!(counts, [0, 1, 1], "{transfer}");
}
