//! Zone transfers, to real secondaries.

use std::collections::BTreeSet;
use std::fs;
use std::net::SocketAddr;

use nix::sys::signal::Signal;

use super::dig::{ask_all, dig, serial};
use super::{Served, free_address};
use crate::process::{Process, until};

const SECRET: &str = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";

/// Its SOA record asks a secondary to look for changes once a day, so only a notice brings them.
fn primary(flags: &str) -> Served {
    let served = Served::start(flags);
    let zone = "$TTL 60\n@ SOA ns h 41 1d 1d 1w 5\n$GENERATE 1-3000 h$ TXT \"number $\"\n";
    served.serve_zone("example.org", zone);
    served.script(
        "bind /example.org/db/primary 192.0.2.1:5432 --parents
         bind /example.org/web 192.0.2.1:80 192.0.2.2:81
         bind /example.org/bücher 2001:db8::1
         alias /example.org/store /example.org/db",
    );
    served
}

fn signing_primary(flags: &str) -> Served {
    let keys = tempfile::NamedTempFile::new().unwrap();
    let text = format!("key \"k\" {{\n\talgorithm hmac-sha256;\n\tsecret \"{SECRET}\";\n}};\n");
    fs::write(&keys, text).unwrap();
    primary(&format!("--dns-transfer-keys {} {flags}", keys.path().display()))
}

fn assert_follows(served: &Served, secondary: SocketAddr) {
    let questions = [
        "h2999.example.org TXT",
        "example.org NS",
        "_primary._tcp.db.example.org SRV",
        "web.example.org SRV",
        "ip-192-0-2-2.web.example.org A",
        "xn--bcher-kva.example.org AAAA",
        "primary.store.example.org A",
        "new.example.org A",
    ];
    let answers = |server| {
        let replies = ask_all(server, &questions.map(Into::into));
        replies.into_iter().map(|it| BTreeSet::from_iter(it.answer)).collect::<Vec<_>>()
    };
    for address in ["192.0.2.7", "192.0.2.8"] {
        served.output(&format!("bind /example.org/new {address} --replace"));
        let latest = serial(served.dns, "example.org").unwrap();
        until(|| serial(secondary, "example.org") == Some(latest));
        assert!(answers(secondary).iter().all(|answer| !answer.is_empty()));
        assert_eq!(answers(secondary), answers(served.dns));
    }
}

#[test]
#[ignore = "needs Knot and dig"]
fn knot_follows_as_a_secondary() {
    let address = free_address();
    let served = signing_primary(&format!("--dns-notify {address}"));
    let sections = format!(
        "key:\n - id: k\n   algorithm: hmac-sha256\n   secret: {SECRET}\n\
         remote:\n - id: rota\n   address: 127.0.0.1@{}\n   key: k\n\
         acl:\n - id: rota\n   key: k\n   action: notify\n\
         zone:\n - domain: example.org\n   master: rota\n   acl: rota\n",
        served.dns.port()
    );
    let _knot = served.start_knot(address, &sections);
    assert_follows(&served, address);
}

#[test]
#[ignore = "needs NSD and dig"]
fn nsd_follows_as_a_secondary() {
    /// It forks, and only SIGTERM ends its children too.
    struct Nsd(Process);

    impl Drop for Nsd {
        fn drop(&mut self) {
            self.0.signal(Signal::SIGTERM);
            self.0.rest();
        }
    }

    let address = free_address();
    let served = primary(&format!("--dns-transfer 127.0.0.1 --dns-notify {address}"));
    let config = format!(
        "server:\n ip-address: 127.0.0.1@{}\n username: \"\"\n zonesdir: \"{}\"\n database: \"\"\n \
         pidfile: nsd.pid\n xfrdfile: xfrd\n xfrdir: .\n zonelistfile: list\n rrl-ratelimit: 0\n\
         remote-control:\n control-enable: no\n\
         zone:\n name: example.org\n allow-notify: 127.0.0.1 NOKEY\n request-xfr: 127.0.0.1@{} NOKEY\n",
        address.port(),
        served.path("").display(),
        served.dns.port()
    );
    served.write("nsd.conf", config);
    let _nsd = Nsd(Process::start(&mut served.tool("nsd -d -c nsd.conf")));
    assert_follows(&served, address);
}

#[test]
#[ignore = "needs dig"]
fn only_a_listed_address_gets_a_transfer() {
    let served = primary("--dns-transfer 127.0.0.1");
    let latest = serial(served.dns, "example.org").unwrap();
    let lines = |words: &str| dig(served.dns, &format!("+noall +answer {words}")).lines().count();
    let whole = lines("example.org AXFR");
    assert!(whole > 3000);
    assert_eq!(lines("example.org IXFR=41"), whole);
    assert_eq!(lines(&format!("example.org IXFR={latest}")), 1);
    for kind in ["AXFR", "IXFR=41"] {
        let refused = served.dig(&format!("-b 127.0.0.2 +comments example.org {kind}"));
        assert_eq!((&*refused.status, refused.answer.len()), ("REFUSED", 0));
    }
    assert_eq!(served.dig("+comments db.example.org AXFR").status, "NOTAUTH");
}

#[test]
#[ignore = "needs dig"]
fn with_keys_a_transfer_must_be_signed() {
    let served = signing_primary("--dns-transfer 127.0.0.1");
    let (key, other) = (format!("-y hmac-sha256:k:{SECRET}"), SECRET.replace("MDEy", "AAAA"));
    let signed = dig(served.dns, &format!("{key} example.org AXFR"));
    assert!(signed.matches("\tTSIG\t").count() > 1 && signed.contains("h3000"), "{signed}");
    assert!(!signed.contains("verify") && !signed.contains("WARNING"), "{signed}");
    for (flags, status) in [
        (String::new(), "REFUSED"),
        (format!("-b 127.0.0.2 {key}"), "REFUSED"),
        (format!("-y hmac-sha256:k:{other}"), "NOTAUTH"),
        (format!("-y hmac-sha256:unknown:{SECRET}"), "NOTAUTH"),
    ] {
        let reply = served.dig(&format!("{flags} +comments example.org AXFR"));
        assert_eq!((&*reply.status, reply.answer.len()), (status, 0), "{flags}");
    }
    assert_eq!(served.short("h1.example.org TXT").len(), 1);
}

#[test]
#[ignore = "needs dig"]
fn a_transfer_is_not_held_in_memory() {
    // Each alias shows all names of the context again, so a small zone makes a long transfer.
    let (served, long) = (Served::start("--dns-transfer 127.0.0.1"), "x".repeat(58));
    let domain = format!("{long}.org");
    served.serve_zone(&domain, &format!("$GENERATE 1-2000 {long}$.{long} 60 A 192.0.2.1\n"));
    for number in 0..30 {
        served.output(&format!("alias /{domain}/{long}{number} /{domain}/{long}"));
    }
    let process = served.members[0].process.as_ref().unwrap();
    let before = process.peak_bytes();
    let transferred = dig(served.dns, &format!("+noall +answer {domain} AXFR")).len();
    let grown = process.peak_bytes() - before;
    assert!(transferred > 20 << 20 && grown < 6 << 20, "{grown} bytes for {transferred}");
}
