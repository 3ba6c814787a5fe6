//! Zones that `named-checkzone` refuses or warns of.

use std::fs;

use super::{Served, input};
use crate::process::finish;

const TOP: &str = "$TTL 60\n@ SOA ns hostmaster 1 7200 900 604800 60\n@ NS ns\nns A 192.0.2.1\n";

#[test]
#[ignore = "needs named-checkzone, and the zones in ROTA_TEST_DATA"]
fn we_refuse_what_bind_refuses_and_say_what_it_warns_of() {
    let files = ["ns-without-dot.zone", "ds-at-top.zone", "dsync.zone", "wks.zone"];
    let files = files.map(|it| fs::read_to_string(input(it)).unwrap());
    let records = [
        "",
        "@ NS alias\nalias CNAME ns",
        "@ NS a.d\nd DNAME example.net.",
        "@ NS a.w\n*.w A 192.0.2.2",
        "@ NS a.sub\nsub NS ns.example.net.",
        "* NS ns",
        "* A 192.0.2.2\n@ NS a\na TXT x",
        "* A 192.0.2.2\n@ NS a.b\nb TXT x",
        "@ MX 10 missing",
        "@ MX 10 alias\nalias CNAME ns",
        "@ MX 10 192.0.2.1.",
        "@ MX 0 .",
        "_x._tcp SRV 0 0 1 missing",
        "sub NS ns.sub",
        "sub NS ns.sub\nns.sub A 192.0.2.2",
        "a_b A 192.0.2.2",
        "a CNAME ns\na TXT both",
        "a CNAME ns\na CNAME other",
        "a DNAME b.\na DNAME c.",
        "sub SOA ns hostmaster 1 2 3 4 5",
    ];
    let served = Served::start("");
    for (index, zone) in
        files.into_iter().chain(records.map(|it| format!("{TOP}{it}\n"))).enumerate()
    {
        served.write("a.zone", &zone);
        let (status, _, ours) =
            served.command(&format!("import a.zone /z{index} --origin example.org"));
        // This BIND is older than DSYNC.
        let (refused, theirs, _) = if zone.contains("DSYNC") {
            Default::default()
        } else {
            finish(&mut served.tool("named-checkzone -i local example.org a.zone"))
        };
        let context = format!("{zone}\nours: {ours}\ntheirs: {theirs}");
        assert_eq!(status, 2 * refused, "{context}");
        assert_eq!(
            ours.contains("a.zone"),
            refused != 0 || theirs.lines().count() > 2,
            "{context}"
        );
        assert_eq!(served.command(&format!("list /z{index}")).0, refused, "{context}");
    }
}

#[test]
fn a_control_character_in_a_name_is_an_error() {
    let served = Served::start("");
    for record in ["a\0b A 192.0.2.1", "a\x1b[31m A 192.0.2.1", "a CNAME b\x1bc"] {
        served.write("a.zone", format!("{TOP}{record}\n"));
        let (status, _, messages) = served.command("import a.zone /z --origin example.org");
        assert!(
            status == 2 && messages.contains("control") && !messages.contains('\x1b'),
            "{messages}"
        );
    }
}

#[test]
fn publish_reports_records_that_would_break_the_zone() {
    let served = Served::start("");
    served.write("a.jsonl", r#"{"name":"p","attributes":{"dns":["NS ns.example.net"]}}"#);
    served.output("import a.jsonl /");
    assert!(served.output("publish /p --dns example.org").contains("is a final dot missing?"));
}
