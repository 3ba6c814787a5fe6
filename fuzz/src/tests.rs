//! Runs each target on its seeds and on seeded mutations of them, with no fuzzer installed.

use std::path::Path;
use std::{fs, panic};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const MUTATIONS: usize = 500;

fn check(name: &str, target: fn(&[u8]) -> bool) {
    let seeds = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").join(name));
    let mut accepted = 0;
    for path in seeds.unwrap().map(|file| file.unwrap().path()) {
        let (seed, mut rng) = (fs::read(&path).unwrap(), ChaCha8Rng::seed_from_u64(1));
        accepted += usize::from(target(&seed));
        for _ in 0..MUTATIONS {
            let input = mutated(seed.clone(), &mut rng);
            assert!(panic::catch_unwind(|| target(&input)).is_ok(), "{}", input.escape_ascii());
        }
    }
    assert!(accepted > 0, "no seed gets past the parser, so little is checked");
}

fn mutated(mut input: Vec<u8>, rng: &mut ChaCha8Rng) -> Vec<u8> {
    let (at, other) = (rng.random_range(..input.len()), rng.random_range(..input.len()));
    match rng.random_range(0..4) {
        0 => input[at] = rng.random(),
        1 => input.insert(at, input[other]),
        2 => input.truncate(at),
        _ => input.swap(at, other),
    }
    input
}

#[test]
fn name() {
    check("name", crate::names::name);
}

#[test]
fn filter() {
    check("filter", crate::names::filter);
}

#[test]
fn jsonl() {
    check("jsonl", crate::names::jsonl);
}

#[test]
fn zone_file() {
    check("zone_file", crate::dns::zone_file);
}

#[test]
fn dns_query() {
    check("dns_query", crate::dns::query);
}

#[test]
fn ldif() {
    check("ldif", crate::ldap::ldif);
}

#[test]
fn ldap_session() {
    check("ldap_session", crate::ldap::session);
}

#[test]
fn consul() {
    check("consul", crate::consul::requests);
}

#[test]
fn noise_text() {
    check("noise_text", crate::noise::text);
}

#[test]
fn wav() {
    check("wav", crate::noise::wav);
}

#[test]
fn timestamp() {
    check("timestamp", crate::timestamp::bytes);
}
