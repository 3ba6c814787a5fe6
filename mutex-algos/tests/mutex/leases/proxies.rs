//! Locks in frequent use. Voter 0 is the chair, and voter 1 gives the proxies. The world checks each grant.

use mutex_algos::FencingToken;
use mutex_algos::named::{Denial, Target, Ticket, Wait};

use super::world::{FOR_EVER, LEASE, World, all, ms, name, permit};

fn take_turns(world: &mut World, node: u64, turns: usize) {
    for _ in 0..turns {
        let (ticket, _) = world.hold(node);
        world.release(ticket);
    }
}

/// Only the chair knows of this holder.
fn hold_by_proxy(world: &mut World, node: u64) -> (Ticket, FencingToken) {
    take_turns(world, node, 3);
    world.hold(node)
}

/// The messages for 48 entries, after some to warm up. Each holder asks again at once.
fn cost(nodes: &[u64], target: &Target) -> u64 {
    let (mut world, mut before) = (World::steady(6, false), 0);
    for &node in nodes {
        world.acquire(node, target.clone(), FOR_EVER);
    }
    for entry in 0..72 {
        let (ticket, _) = world.next_grant(ms(20));
        if entry == 23 {
            before = world.sim.counts().sent;
        }
        if entry < 71 {
            world.release(ticket);
            world.acquire(world.node_of(ticket), target.clone(), FOR_EVER);
        }
    }
    world.sim.counts().sent - before
}

/// A driver that batches also merges the release with the claim.
#[test]
fn an_entry_costs_a_claim_a_vote_and_a_release_at_the_chair_alone() {
    let lock = Target::Lock(name("a"));
    assert_eq!(cost(&[3], &lock), 48 * 3);
    assert_eq!(cost(&[3, 4, 5], &lock), 48 * 3);
    assert_eq!(cost(&[0, 1, 2], &lock), 48 * 2);
    assert_eq!(cost(&[3, 4, 5], &Target::Read(name("a"))), 48 * 3);
    assert_eq!(cost(&[3, 4, 5, 6, 7, 8], &permit("a", 3)), 48 * 3);
}

#[test]
fn a_holder_outlives_any_voter() {
    for voter in 0..3 {
        let mut world = World::steady(2, false);
        let (holder, _) = hold_by_proxy(&mut world, 3);
        world.crash(voter);
        let waiter = world.ask(4);
        world.stay_quiet(3 * LEASE);
        world.release(holder);
        assert_eq!(world.next_grant(ms(5)).0, waiter);
    }
}

#[test]
fn a_holder_outlives_the_third_voter_and_a_client_with_a_proxy() {
    let mut world = World::steady(2, false);
    take_turns(&mut world, 4, 3);
    world.stay_quiet(ms(2));
    world.crash(4);
    hold_by_proxy(&mut world, 3);
    world.crash(2);
    world.stay_quiet(3 * LEASE);
}

#[test]
fn a_recall_shows_the_holder_to_a_try_that_cannot_reach_the_chair() {
    let mut world = World::steady(2, false);
    take_turns(&mut world, 4, 1);
    hold_by_proxy(&mut world, 3);
    world.crash(0);
    world.ask_for(4, "lock", Wait::Try);
    assert!(matches!(world.next_denial(LEASE), Denial::Busy(Some(_))));
}

#[test]
fn a_free_lock_does_not_wait_for_the_chair_once_its_proxies_are_back() {
    for (idle, target) in
        [(0, Target::Lock(name("lock"))), (0, all(&["a", "lock"])), (30, all(&["lock"]))]
    {
        let mut world = World::steady(2, false);
        take_turns(&mut world, 3, 10);
        world.stay_quiet(ms(idle));
        world.crash(0);
        world.acquire(4, target, Wait::Try);
        world.next_grant(ms(if idle == 0 { 7 } else { 3 }));
    }
}

#[test]
fn a_node_that_dies_with_a_proxy_delays_nobody_while_the_chair_is_up() {
    for (user, down) in [(3, 3), (3, 2), (2, 2)] {
        let mut world = World::steady(2, false);
        take_turns(&mut world, user, 4);
        world.stay_quiet(ms(2));
        world.crash(user);
        world.crash(down);
        for wait in [Wait::Try, FOR_EVER, FOR_EVER, FOR_EVER, Wait::Try] {
            let ticket = world.ask_for(4, "lock", wait);
            world.next_grant(ms(3));
            world.release(ticket);
        }
    }
}

#[test]
fn a_request_for_another_size_is_refused_only_while_the_semaphore_is_in_use() {
    let mut world = World::steady(2, false);
    let enter = |world: &mut World, node, permits| {
        world.acquire(node, permit("a", permits), FOR_EVER);
        world.next_grant(ms(15)).0
    };
    take_turns(&mut world, 4, 1);
    for is_in_use in [true, false] {
        for _ in 0..4 {
            let holder = enter(&mut world, 3, 3);
            world.release(holder);
        }
        if is_in_use {
            let holder = enter(&mut world, 3, 3);
            world.acquire(4, permit("a", 5), FOR_EVER);
            assert!(matches!(world.next_denial(ms(2)), Denial::Mismatch { .. }));
            world.release(holder);
        } else {
            world.stay_quiet(ms(1));
            enter(&mut world, 4, 5);
        }
    }
}

#[test]
fn a_proxy_that_its_voter_has_forgotten_does_not_count() {
    let mut world = World::steady(2, false);
    take_turns(&mut world, 3, 4);
    world.restart(1);
    let end = world.sim.now() + LEASE + ms(300);
    while world.sim.now() < end {
        take_turns(&mut world, 3, 1);
    }
    world.hold(3);
    world.cut_off(&[0, 3]);
    let waiter = world.ask(4);
    world.pass(2 * LEASE);
    assert_eq!(world.latest_holder("lock"), Some(waiter));
}

/// Voter 1 has only the proxy to show that there may be a holder, and voter 2 nothing.
#[test]
fn a_holder_that_only_the_chair_has_heard_of_keeps_others_out_for_its_lease() {
    let events: [fn(&mut World); 4] = [
        |_| {},
        |world| {
            world.stop(1);
            world.restart(1);
        },
        |world| world.restart(1),
        |world| _ = world.begin_change(4, &[2]),
    ];
    for (event, target) in events
        .into_iter()
        .flat_map(|it| [(it, Target::Lock(name("lock"))), (it, all(&["a", "lock"]))])
    {
        let mut world = World::steady(2, true);
        let (holder, _) = hold_by_proxy(&mut world, 3);
        world.cut_off(&[0, 3]);
        event(&mut world);
        world.pass(LEASE / 2);
        let waiter = world.acquire(4, target, FOR_EVER);
        assert_eq!(world.latest_holder("lock"), Some(holder));
        world.pass(4 * LEASE);
        assert_eq!(world.latest_holder("lock"), Some(waiter));
    }
}
