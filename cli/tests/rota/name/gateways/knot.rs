//! The same questions to Knot and to the gateway, on the same zones.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::dig::{Reply, ask_all, serial};
use super::{Served, free_address, shared_zones};
use crate::process::{Process, until};

const TYPES: [&str; 12] =
    ["A", "AAAA", "NS", "CNAME", "SOA", "MX", "TXT", "SRV", "DS", "DNAME", "PTR", "TYPE65280"];

impl Served {
    /// `sections` has what its configuration says of zones.
    pub(super) fn start_knot(&self, address: SocketAddr, sections: &str) -> Process {
        let folder = self.path("").display().to_string();
        let config = format!(
            "server:\n listen: 127.0.0.1@{}\n rundir: {folder}\ndatabase:\n storage: {folder}\n\
             template:\n - id: default\n   storage: {folder}\n   zonefile-sync: -1\n{sections}",
            address.port()
        );
        self.write("knot.conf", config);
        Process::start(&mut self.tool("knotd -c knot.conf"))
    }
}

/// Each name of the zone, those above it, and some beside and below it.
fn questions(origin: &str, records: &[String], rng: &mut ChaCha8Rng) -> Vec<String> {
    let mut names = BTreeSet::from(["elsewhere.test.".to_owned()]);
    for owner in records.iter().map(|it| it.split(' ').next().unwrap()) {
        let parents = owner.match_indices('.').map(|(place, _)| &owner[place + 1..]);
        for name in parents.chain([owner]).filter(|it| it.len() > origin.len()) {
            names.extend(["", "x.", "*.", "y.x.", "_tcp."].map(|start| format!("{start}{name}")));
            names.insert(name.replace('*', "x"));
        }
    }
    let mut questions = Vec::new();
    let types_each = (6000 / names.len()).clamp(2, TYPES.len());
    for name in names {
        for rtype in TYPES.sample(rng, types_each) {
            let name = if rng.random() { name.to_uppercase() } else { name.clone() };
            let option = ["", "+noedns", "+norecurse", "+tcp"].choose(rng).unwrap();
            questions.push(format!("-q {name} -t {rtype} +ignore {option}"));
        }
    }
    questions
}

/// Order and letter case are free, and so is which addresses are added unasked.
fn normal(mut reply: Reply) -> Reply {
    if reply.flags.contains("aa") {
        reply.additional.clear();
    }
    for section in [&mut reply.answer, &mut reply.authority, &mut reply.additional] {
        *section = section.iter().map(|record| record.to_ascii_lowercase()).collect();
        section.sort();
    }
    reply
}

#[track_caller]
fn assert_same_replies(origin: &str, zone: &str, rng: &mut ChaCha8Rng) {
    let served = Served::start("");
    served.serve_zone(origin, zone);
    let records = served.compiled(origin, zone);
    // Knot takes a plus sign in a name only with an escape.
    served.write("knot.zone", records.join("\n").replace("+d2", r"\+d2") + "\n");
    let knot = free_address();
    let _knot =
        served.start_knot(knot, &format!("zone:\n - domain: {origin}\n   file: knot.zone\n"));
    until(|| serial(knot, origin).is_some());

    let questions = questions(origin, &records, rng);
    let [ours, theirs] =
        [served.dns, knot].map(|it| ask_all(it, &questions).into_iter().map(normal));
    let all = questions.iter().zip(ours.zip(theirs));
    let different: Vec<_> = all.filter(|(_, (ours, theirs))| ours != theirs).collect();
    let some = &different[..different.len().min(8)];
    assert!(some.is_empty(), "{} of {} differ: {some:#?}", different.len(), questions.len());
}

#[test]
#[ignore = "needs Knot, BIND's tools, and the zones in ROTA_TEST_DATA"]
fn public_zones_get_the_replies_of_knot() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for (origin, zone) in shared_zones() {
        assert_same_replies(origin, &zone, &mut rng);
    }
}

#[test]
#[ignore = "needs Knot, and the zones in ROTA_TEST_DATA"]
fn knot_loads_an_export() {
    let (served, [(origin, zone), ..]) = (Served::start(""), shared_zones());
    served.serve_zone(origin, &zone);
    served.output(&format!("export /{origin} -o knot.zone"));
    let knot = free_address();
    let _knot =
        served.start_knot(knot, &format!("zone:\n - domain: {origin}\n   file: knot.zone\n"));
    until(|| serial(knot, origin).is_some());
    assert_eq!(serial(knot, origin), serial(served.dns, origin));
}

#[test]
#[ignore = "needs Knot and BIND's tools"]
fn wildcards_chains_and_cuts_get_the_replies_of_knot() {
    let zone = include_str!("zones/tricky.zone");
    assert_same_replies("example.org", zone, &mut ChaCha8Rng::seed_from_u64(2));
}

#[test]
#[ignore = "needs Knot and BIND's tools"]
fn random_zones_get_the_replies_of_knot() {
    for mut rng in (0..4).map(ChaCha8Rng::seed_from_u64) {
        let name = |rng: &mut ChaCha8Rng| {
            let labels =
                (0..rng.random_range(1..4)).map(|_| *["a", "b", "x", "*"].choose(rng).unwrap());
            labels.collect::<Vec<_>>().join(".")
        };
        let owners: BTreeSet<_> = (0..20).map(|_| name(&mut rng)).collect();
        let record = |owner: String| match rng.random_range(0..8) {
            0..3 => format!("{owner} CNAME {}\n", name(&mut rng)),
            // What NS means at a wildcard is not defined (RFC 4592, section 4.2).
            3 if !owner.starts_with('*') => format!("{owner} NS ns\n"),
            4 => format!("{owner} TXT text\n"),
            _ => format!("{owner} A 192.0.2.1\n"),
        };
        let records: String = owners.into_iter().map(record).collect();
        let zone = format!("$TTL 60\n@ SOA ns h 1 2 3 4 5\n@ NS ns\nns A 192.0.2.53\n{records}");
        assert_same_replies("example.org", &zone, &mut rng);
    }
}
