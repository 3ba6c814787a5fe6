//! A primary that waits for a majority loses no confirmed update, whichever server is promoted.

use naming_core::Update;
use naming_core::service::{Command, Error, Zone};
use protocol_core::NodeId;
use protocol_sim::Fault;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::world::{Plan, ms, secs, zone};

const SERVERS: [NodeId; 3] = [NodeId(0), NodeId(1), NodeId(2)];
const A: NodeId = SERVERS[0];
const B: NodeId = SERVERS[1];
const C: NodeId = SERVERS[2];
const AGENT: NodeId = NodeId(3);

#[test]
fn a_primary_that_is_cut_off_confirms_nothing() {
    let mut world = Plan::new(4, [zone("/", &SERVERS)]).start();
    world.inject([Fault::Partition(vec![A])]);
    assert_eq!(world.try_update(A, Update::new().bind("/a", 1)), Err(Error::OutcomeUnknown));
}

#[test]
fn a_promoted_server_that_is_behind_first_copies_the_one_that_is_not() {
    let mut world = Plan::new(4, [zone("/", &SERVERS)]).start();
    world.inject([Fault::Crash(C)]);
    world.update(AGENT, Update::new().bind("/a", 1));
    world.inject([Fault::Crash(A), Fault::Crash(B), Fault::Restart(C)]);
    world.command(C, Command::promote("/", 1));
    assert_eq!(world.try_update(AGENT, Update::new().bind("/b", 1)), Err(Error::Unavailable));
    world.inject([Fault::Restart(B)]);
    world.update(AGENT, Update::new().bind("/c", 1));
    assert_eq!([world.names(B), world.names(C)], [["/a", "/c"]; 2]);
}

#[test]
fn a_promoted_server_that_restarts_before_it_has_a_commit_still_takes_over() {
    for compacts in [false, true] {
        let mut world = Plan::new(4, [zone("/", &SERVERS)]).start();
        world.inject([Fault::Crash(C)]);
        world.update(AGENT, Update::new().bind("/a", 1));
        world.inject([Fault::Crash(A), Fault::Crash(B), Fault::Restart(C)]);
        world.command(C, Command::promote("/", 1));
        world.wait(secs(1));
        if compacts {
            world.compact(C);
        }
        world.inject([Fault::Restart(C), Fault::Restart(B)]);
        world.wait(secs(5));
        world.update(AGENT, Update::new().bind("/b", 1));
        assert_eq!([world.names(B), world.names(C)], [["/a", "/b"]; 2]);
    }
}

/// A second recovery could go back behind what a secondary has copied in this term, whose report
/// would then confirm writes that it lacks.
#[test]
fn a_promoted_server_recovers_once_even_if_it_restarts_before_its_first_write() {
    for compacts in [false, true] {
        let mut world = Plan::new(4, [zone("/", &SERVERS)]).start();
        world.inject([Fault::Crash(B), Fault::Crash(C)]);
        for name in ["/a", "/b"] {
            world.try_update(A, Update::new().bind(name, 1)).unwrap_err();
        }
        world.inject([Fault::Crash(A), Fault::Restart(B), Fault::Restart(C)]);
        world.command(B, Command::promote("/", 1));
        world.wait(secs(5));
        world.inject([Fault::Crash(C)]);
        world.try_update(B, Update::new().bind("/other", 1)).unwrap_err();
        world.inject([Fault::Crash(B), Fault::Restart(A), Fault::Restart(C)]);
        world.command(A, Command::promote("/", 2));
        world.wait(secs(5));
        assert_eq!(world.names(C), ["/a", "/b"]);

        if compacts {
            world.compact(A);
        }
        world.inject([Fault::Crash(C), Fault::Restart(A), Fault::Restart(B)]);
        world.wait(secs(5));
        assert_eq!([world.names(A), world.names(B)], [["/a", "/b"]; 2]);
    }
}

/// Binds names under random faults and promotions. Returns how many were confirmed, and lost.
fn confirmed_and_lost(seed: u64, zone: Zone) -> (usize, usize) {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let servers = zone.servers().to_vec();
    let plan = Plan::new(servers.len(), [zone.keep_history(rng.random_range(1..20))]);
    let mut world =
        plan.links(|it| it.seed(seed).loss(0.05).duplication(0.05).reorder(true)).start();
    let (mut confirmed, any) = (Vec::new(), |rng: &mut ChaCha8Rng| *servers.choose(rng).unwrap());
    for step in 1..40 {
        match rng.random_range(0..8) {
            0 => world.inject([Fault::Partition(vec![any(rng)])]),
            1 => world.inject([Fault::Heal]),
            2 => world.inject([Fault::Restart(any(rng))]),
            3 => world.command(any(rng), Command::promote("/", step)),
            4 => world.compact(any(rng)),
            _ => {}
        }
        let name = format!("/{step}");
        let outcome = world.try_update(any(rng), Update::new().bind(&name, 1));
        confirmed.extend(outcome.is_ok().then_some(name));
        world.wait(ms(rng.random_range(0..3) * 500));
    }
    world.inject([Fault::Heal]);
    world.command(any(rng), Command::promote("/", 100));
    world.wait(secs(10));
    world.update(A, Update::new().bind("/last", 1));
    world.wait(secs(5));
    let names = world.names(A);
    assert!(servers.iter().all(|&it| world.names(it) == names), "seed {seed}");
    (confirmed.len(), confirmed.iter().filter(|it| !names.contains(it)).count())
}

#[test]
fn under_random_faults_and_promotions_only_an_asynchronous_zone_loses_confirmed_updates() {
    let (mut confirmed, mut lost_without_majority) = (0, 0);
    for seed in 0..120 {
        let servers: Vec<_> = (0..2 + seed % 4).map(NodeId).collect();
        let (count, lost) = confirmed_and_lost(seed, zone("/", &servers));
        assert_eq!(lost, 0, "seed {seed}");
        confirmed += count;
        if seed < 10 {
            lost_without_majority += confirmed_and_lost(seed, zone("/", &servers).asynchronous()).1;
        }
    }
    assert!(confirmed > 1000 && lost_without_majority > 0, "{confirmed}, {lost_without_majority}");
}
