//! What `dig` learns of names that were bound by command.

use std::io::{Read, Write};
use std::net::{TcpStream, UdpSocket};
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::dig::{Reply, dig, serial};
use super::{FLAGS, Served, addresses};
use crate::name::group::Group;
use crate::process::until;

fn prod(commands: &str) -> Served {
    let served = Served::start("");
    served
        .script("bind /prod/db/primary 192.0.2.1:5432 --parents\npublish /prod --dns example.org");
    served.script(commands);
    served
}

#[track_caller]
fn assert_negative(reply: &Reply, status: &str) {
    assert_eq!((&*reply.status, &*reply.flags, reply.answer.len()), (status, "qr aa rd", 0));
    assert!(matches!(&reply.authority[..], [soa] if soa.starts_with("example.org. 5 SOA ")));
}

#[test]
#[ignore = "needs dig"]
fn addresses_ports_aliases_and_delegations_are_records() {
    let served = prod(
        "bind /prod/six 2001:db8::1
         bind /prod/far db.example.net:5432
         alias /prod/main /prod/db/primary
         alias /prod/store /prod/db",
    );
    let reply = served.dig("primary.db.example.org");
    assert_eq!((&*reply.status, &*reply.flags), ("NOERROR", "qr aa rd"));
    assert_eq!(reply.answer, ["primary.db.example.org. 30 A 192.0.2.1"]);
    assert_eq!(served.short("six.example.org AAAA"), ["2001:db8::1"]);
    assert_negative(&served.dig("six.example.org SRV"), "NOERROR");

    for name in ["primary.db.example.org", "_primary._tcp.db.example.org"] {
        let reply = served.dig(&format!("{name} SRV"));
        assert_eq!(reply.answer, [format!("{name}. 30 SRV 0 1 5432 primary.db.example.org.")]);
        assert_eq!(reply.additional, ["primary.db.example.org. 30 A 192.0.2.1"]);
    }
    assert_eq!(served.short("_far._tcp.example.org SRV"), ["0 1 5432 db.example.net."]);
    for name in ["main.example.org", "primary.store.example.org"] {
        assert_eq!(served.short(name), ["primary.db.example.org.", "192.0.2.1"]);
    }

    let eu = Group::start(1, "--zone /prod/eu");
    served.output(&format!("delegate /prod/eu {}", eu.list()));
    let referral = served.dig("www.eu.example.org");
    assert_eq!((&*referral.status, &*referral.flags), ("NOERROR", "qr rd"));
    assert_eq!(referral.authority, ["eu.example.org. 30 NS ip-127-0-0-1.eu.example.org."]);
    assert_eq!(referral.additional, ["ip-127-0-0-1.eu.example.org. 30 A 127.0.0.1"]);

    let supplied = served.dig("example.org NS");
    assert_eq!(supplied.answer, ["example.org. 30 NS ip-127-0-0-1.example.org."]);
    assert_eq!(supplied.additional, ["ip-127-0-0-1.example.org. 30 A 127.0.0.1"]);
}

#[test]
#[ignore = "needs dig"]
fn each_port_goes_with_its_own_address() {
    let served = prod("bind /prod/web 192.0.2.1:80 192.0.2.2:8080");
    let targets =
        ["0 1 80 ip-192-0-2-1.web.example.org.", "0 1 8080 ip-192-0-2-2.web.example.org."];
    assert_eq!(served.sorted("web.example.org SRV"), targets);
    assert_eq!(served.short("ip-192-0-2-2.web.example.org"), ["192.0.2.2"]);
    assert_negative(&served.dig("ip-192-0-2-3.web.example.org"), "NXDOMAIN");
}

#[test]
#[ignore = "needs dig"]
fn a_name_that_only_leads_to_others_exists() {
    let served = prod("bind /prod/e/*/f 192.0.2.2 --parents\nbind /prod/w/* 192.0.2.3 --parents");
    for name in ["db.example.org", "_tcp.db.example.org", "x.e.example.org", "y.x.e.example.org"] {
        assert_negative(&served.dig(name), "NOERROR");
    }
    for name in ["x.db.example.org", "x.*.e.example.org", "_tcp.e.db.example.org"] {
        assert_negative(&served.dig(name), "NXDOMAIN");
    }
    assert_eq!(served.dig("a.b.w.example.org").answer, ["a.b.w.example.org. 30 A 192.0.2.3"]);
}

#[test]
#[ignore = "needs dig"]
fn a_wildcard_cname_that_leads_to_itself_is_answered() {
    let served = Served::start("");
    served.serve_zone("example.org", "$TTL 60\n*.loop CNAME a.loop\n");
    let cnames =
        ["b", "a"].map(|it| format!("{it}.loop.example.org. 60 CNAME a.loop.example.org."));
    assert_eq!(served.dig("b.loop.example.org").answer, cnames);
}

#[test]
#[ignore = "needs dig"]
fn five_thousand_addresses_give_a_valid_reply_over_both_transports() {
    let served = Served::start("");
    let lines: Vec<_> = (0..20).map(|it| format!("$GENERATE 1-250 big A 10.0.{it}.$")).collect();
    served.serve_zone("example.org", &format!("$TTL 60\n{}", lines.join("\n")));
    assert_eq!(served.output("resolve /example.org/big").lines().count(), 5000);
    for size in ["+noedns", "+bufsize=4096"] {
        let reply = served.dig(&format!("big.example.org +ignore {size}"));
        assert_eq!(
            (&*reply.status, &*reply.flags, reply.answer.len()),
            ("NOERROR", "qr aa tc rd", 0)
        );
    }
    // 65,535 bytes hold the header, the question, the OPT record, and this many of 16 bytes.
    for transport in ["+tcp", ""] {
        let reply = served.dig(&format!("big.example.org {transport}"));
        assert_eq!((&*reply.flags, reply.answer.len()), ("qr aa rd", (65_535 - 12 - 21 - 11) / 16));
    }
}

#[test]
#[ignore = "needs dig"]
fn edns_sets_the_size_and_the_letter_case_is_echoed() {
    let served = Served::start("");
    served.serve_zone("example.org", "$TTL 60\n$GENERATE 1-50 some A 10.0.0.$\n");
    assert_eq!(served.dig("some.example.org +ignore +noedns").flags, "qr aa tc rd");
    assert_eq!(served.dig("some.example.org +ignore +bufsize=800").flags, "qr aa tc rd");
    assert_eq!(served.dig("some.example.org +ignore +bufsize=900").answer.len(), 50);
    assert!(!dig(served.dns, "example.org +noedns").contains("EDNS"));
    assert!(dig(served.dns, "example.org +dnssec").contains("version: 0, flags: do; udp: 1232"));
    assert_eq!(served.dig("example.org +edns=1 +noednsnegotiation").status, "BADVERS");

    assert!(dig(served.dns, "sOmE.ExAmple.oRg").contains(";sOmE.ExAmple.oRg."));
    assert!(served.dig("sOmE.ExAmple.oRg").answer[0].starts_with("sOmE.ExAmple.oRg. 60 A 10.0.0."));
}

#[test]
#[ignore = "needs dig"]
fn only_what_is_published_is_visible() {
    let served = prod("bind /secret 192.0.2.9\nalias /prod/leak /secret\nalias /prod/up /");
    for question in ["example.net", "org NS", ". NS", "example.org CH TXT", "secret"] {
        let reply = served.dig(question);
        assert_eq!((&*reply.status, &*reply.flags), ("REFUSED", "qr rd"), "{question}");
    }
    assert_negative(&served.dig("leak.example.org"), "NOERROR");
    assert_negative(&served.dig("secret.up.example.org"), "NXDOMAIN");
    assert!(dig(served.dns, "example.org AXFR").contains("Transfer failed"));

    served.output("publish / --dns all");
    assert_eq!(served.short("leak.example.org"), ["secret.all."]);
    assert_eq!(served.dig(r"\.published.all").status, "NXDOMAIN");
    served.output("publish /prod --dns example.org --remove");
    assert_eq!(served.dig("primary.db.example.org").status, "REFUSED");
}

#[test]
#[ignore = "needs dig"]
fn text_is_served_as_idna() {
    let served = prod("bind /prod/Bücher 192.0.2.2");
    assert_eq!(served.short("XN--bcher-kva.example.org"), ["192.0.2.2"]);
    served.output("publish /prod --dns münchen.example");
    assert_eq!(served.short("xn--bcher-kva.xn--mnchen-3ya.example"), ["192.0.2.2"]);
}

#[test]
#[ignore = "needs dig"]
fn no_ttl_outlasts_a_lease() {
    let served = prod("bind /prod/job 192.0.2.2:80 --lease 10m --attr dns-ttl=1d");
    let ttl = |record: &String| record.split(' ').nth(1).unwrap().parse::<u32>().unwrap();
    for question in ["job.example.org A", "job.example.org SRV", "_job._tcp.example.org SRV"] {
        let Reply { answer, additional, .. } = served.dig(question);
        assert_eq!(answer.len(), 1);
        assert!(answer.iter().chain(&additional).all(|it| (300..=600).contains(&ttl(it))));
    }
    served.output("bind /prod/brief 192.0.2.3 --lease 1s");
    until(|| served.dig("brief.example.org").status == "NXDOMAIN");
}

#[test]
#[ignore = "needs dig"]
fn a_change_is_visible_at_once_and_raises_the_serial() {
    let mut served = prod("");
    let first = serial(served.dns, "example.org").unwrap();
    for round in 1..=10 {
        served.output(&format!("bind /prod/www 192.0.2.{round} --replace"));
        assert_eq!(served.short("www.example.org"), [format!("192.0.2.{round}")]);
        assert_eq!(serial(served.dns, "example.org"), Some(first + round));
    }
    served.script("bind /production 192.0.2.1\nunbind /prod/www");
    assert_negative(&served.dig("www.example.org"), "NXDOMAIN");
    served.restart();
    until(|| serial(served.dns, "example.org") == Some(first + 11));
}

#[test]
#[ignore = "needs dig"]
fn every_member_of_a_group_answers_and_raises_its_serial() {
    for mode in ["primary", "symmetric"] {
        let mut group = Group::start(3, &format!("{FLAGS} --mode {mode}"));
        let members = [0, 1, 2].map(|index| addresses(&mut group, index)[0]);
        group.output("bind /prod/www 192.0.2.0 --parents --timeout 30s");
        group.output("publish /prod --dns example.org");
        let mut serials = [0; 3];
        for round in 1..4 {
            group.output(&format!("bind /prod/www 192.0.2.{round} --replace"));
            for (member, last) in members.into_iter().zip(&mut serials) {
                until(|| dig(member, "+short www.example.org") == format!("192.0.2.{round}\n"));
                until(|| serial(member, "example.org").is_some_and(|it| it > *last));
                *last = serial(member, "example.org").unwrap();
            }
        }
        assert!(mode == "symmetric" || serials == [serials[0]; 3]);
    }
}

#[test]
fn a_malformed_packet_harms_nothing() {
    const QUERY: &[u8] = b"\x12\x34\x01\0\0\x01\0\0\0\0\0\x01\
        \x07primary\x02db\x07example\x03org\0\0\x01\0\x01\0\0\x29\x04\xd0\0\0\0\0\0\0";
    let served = prod("");
    let socket = || {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.connect(served.dns).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        socket
    };
    let (noisy, quiet, mut rng) = (socket(), socket(), ChaCha8Rng::seed_from_u64(1));
    let ask = |query: &[u8]| {
        let mut reply = [0; 512];
        quiet.send(query).unwrap();
        let length = quiet.recv(&mut reply).unwrap();
        reply[..length].to_vec()
    };
    let good = ask(QUERY);
    assert!(good.windows(6).any(|it| it == [0, 4, 192, 0, 2, 1]));

    let looping = [&QUERY[..12], b"\xc0\x0c\0\x01\0\x01"].concat();
    for malformed in [&QUERY[..12], &QUERY[..20], &QUERY[..QUERY.len() - 1], &looping] {
        assert_eq!(ask(malformed)[..4], [0x12, 0x34, 0x81, 1], "FORMERR");
    }
    // A reply to either of these would come before the good one.
    quiet.send(&good).unwrap();
    quiet.send(&QUERY[..11]).unwrap();
    for _ in 0..200 {
        let mut stream = TcpStream::connect(served.dns).unwrap();
        for _ in 0..25 {
            let mut bytes = QUERY[..QUERY.len() - rng.random_range(0..3)].to_vec();
            for _ in 0..rng.random_range(1..4) {
                bytes[rng.random_range(0..QUERY.len() - 2)] = rng.random();
            }
            noisy.send(&bytes).unwrap();
            let _ = stream.write_all(&[&[0, bytes.len() as u8], &bytes[..]].concat());
        }
        let _ = stream.write_all(b"\xff\xffshort");
        let _ = stream.shutdown(std::net::Shutdown::Write);
        let _ = stream.read_to_end(&mut Vec::new());
        assert_eq!(ask(QUERY), good);
    }
    assert!(!served.log(0).contains("panicked"));
}

#[test]
#[ignore = "needs dig"]
fn a_chain_stops_where_another_zone_begins() {
    let served = prod(
        "bind /other/x 192.0.2.9 --parents
         publish /other --dns sub.example.org
         alias /prod/far /other/x",
    );
    let reply = served.dig("far.example.org");
    assert_eq!(reply.status, "NOERROR");
    assert_eq!(reply.answer, ["far.example.org. 30 CNAME x.sub.example.org."]);
}
