//! The classic algorithms behind named locks.

use std::collections::BTreeMap;

use mutex_algos::named::{Command, Denial, Event, PerName, Target, Wait};
use mutex_algos::protocol_core::{Group, NodeId};
use mutex_algos::protocol_sim::{Config, Emitted, Fault, Simulation};
use mutex_algos::{
    Algorithm, Central, GroupFailure, Lamport, Maekawa, RicartAgrawala, SuzukiKasami, TokenRing,
};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::world::{FOR_EVER, ms};

fn acquire(ticket: u64, name: u64, wait: Wait) -> Command {
    Command::acquire(ticket, Target::Lock(name.to_string().parse().unwrap()), wait)
}

/// Ticket `t` is on node `t % 3`, and asks for lock `t % 2`.
fn each_name_is_a_lock_of_its_own<A: Algorithm>(new: fn(Group) -> A) {
    for seed in 0..100 {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut sim =
            Simulation::new(Config::new(3).seed(seed), |group| PerName::new(group, new)).unwrap();
        for ticket in 0..30 {
            let timeout = Wait::AtMost(ms(rng.random_range(0..20)));
            let wait = if ticket < 12 { timeout } else { FOR_EVER };
            sim.command(NodeId(ticket % 3), acquire(ticket, ticket % 2, wait)).unwrap();
        }
        let (mut holders, mut tokens, mut ended) = (BTreeMap::new(), [None; 2], 0);
        while ended < 30 {
            match sim.next_event_by(sim.now() + ms(5)).unwrap().map(|emitted| emitted.event) {
                Some(Event::Granted { ticket, token, .. }) => {
                    assert_eq!(holders.insert(ticket % 2, ticket), None, "seed {seed}");
                    assert!(tokens[ticket as usize % 2].replace(token) < Some(token));
                }
                Some(Event::Denied(0..12, Denial::Busy(None))) => ended += 1,
                Some(other) => panic!("{other:?}"),
                None => {
                    assert!(sim.now() < ms(1000), "seed {seed} is stuck");
                    for ticket in std::mem::take(&mut holders).into_values() {
                        sim.command(NodeId(ticket % 3), Command::Release(ticket)).unwrap();
                        ended += 1;
                    }
                }
            }
        }
        assert_eq!(sim.next_event(), Ok(None));
    }
}

#[test]
fn local_requests_and_timeouts_share_each_lock() {
    each_name_is_a_lock_of_its_own(Central::new);
    each_name_is_a_lock_of_its_own(Lamport::new);
    each_name_is_a_lock_of_its_own(Maekawa::new);
    each_name_is_a_lock_of_its_own(SuzukiKasami::new);
    each_name_is_a_lock_of_its_own(TokenRing::new);
}

#[test]
fn a_failed_group_denies_every_waiter_and_every_later_request() {
    let build = |group| PerName::new(group, RicartAgrawala::new);
    let mut sim = Simulation::new(Config::new(2), build).unwrap();
    sim.inject(&Fault::Crash(NodeId(1))).unwrap();
    let failed = Denial::Failed(GroupFailure::Lost(NodeId(1)));
    for ticket in 0..2 {
        sim.command(NodeId(0), acquire(ticket, ticket, FOR_EVER)).unwrap();
        let Emitted { event, .. } = sim.next_event().unwrap().unwrap();
        assert_eq!(event, Event::Denied(ticket, failed.clone()));
    }
}
