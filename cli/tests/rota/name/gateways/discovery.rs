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
    let server = "ip-127-0-0-1.inner.eu.svc.test.";
    assert_eq!(
        below,
        [&format!("inner.eu.svc.test. NS {server}"), &format!("{server} A 127.0.0.1")]
    );
}
