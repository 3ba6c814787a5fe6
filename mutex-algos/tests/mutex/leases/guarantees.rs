//! One test for each guarantee. The voters are the nodes from 0 up.

use std::time::Duration;

use mutex_algos::Fenced;
use mutex_algos::named::{Denial, Event, Wait};
use mutex_algos::protocol_sim::Config;

use super::host::Do;
use super::world::{FOR_EVER, LEASE, World, ms};

fn worlds(voters: usize, clients: usize) -> impl Iterator<Item = World> {
    (0..50).map(move |seed| World::new(voters, clients, seed))
}

#[test]
fn a_grant_that_arrives_after_its_deadline_is_not_held() {
    for mut world in worlds(3, 2) {
        let late = world.ask(3);
        world.tell(3, Do::Pause(2 * LEASE));
        world.stay_quiet(ms(10));
        let prompt = world.ask(4);
        assert_eq!(world.next_grant(LEASE + ms(10)).0, prompt);
        world.stay_quiet(3 * LEASE);
        world.release(prompt);
        assert_eq!(world.next_grant(ms(10)).0, late);
    }
}

#[test]
fn an_isolated_holder_learns_of_the_loss_before_anyone_else_enters() {
    // Alone, as a voter, and together with a minority of the voters.
    for cut_off in [&[3][..], &[0], &[3, 0]] {
        for seed in 0..200 {
            let config = Config::new(5).seed(seed).duplication(0.01).drift(0.1);
            let mut world = World::start(config, 3, false);
            world.stay_quiet(2 * LEASE);
            let (holder, _) = world.hold(cut_off[0]);
            let waiter = world.ask(4);
            world.stay_quiet(ms(seed * 7));
            world.cut_off(cut_off);
            assert_eq!(world.next_within(LEASE), Some(Event::Lost(holder)));
            assert_eq!(world.next_grant(LEASE).0, waiter);
        }
    }
}

#[test]
fn cancelling_at_any_step_leaves_the_others_running() {
    for micros in (0..8000).step_by(20) {
        let mut world = World::new(3, 1, micros);
        let tickets = [0, 1, 3].map(|node| world.ask(node));
        let quitter = tickets[micros as usize / 20 % 3];
        let early = world.next_within(Duration::from_micros(micros));
        world.release(quitter);
        let mut served = Vec::new();
        let mut next = early.or_else(|| world.next_within(ms(20)));
        while let Some(Event::Granted { ticket, .. }) = next {
            served.extend((ticket != quitter).then_some(ticket));
            world.release(ticket);
            next = world.next_within(ms(20));
        }
        assert_eq!(served.len(), 2, "after {micros} µs");
    }
}

#[test]
fn a_release_that_is_lost_does_not_block_the_lock() {
    for mut world in worlds(3, 2) {
        let (holder, _) = world.hold(3);
        let waiter = world.ask(4);
        world.stay_quiet(ms(10));
        world.cut_off(&[3]);
        world.release(holder);
        world.stay_quiet(ms(10));
        world.heal();
        // The waiter's next round has the vote repeated, and so the release: no lease runs out.
        assert_eq!(world.next_grant(LEASE / 4 + ms(10)).0, waiter);
    }
}

#[test]
fn a_holder_outlives_any_minority_even_where_a_voter_chose_a_waiter() {
    let minorities: [(usize, &[u64]); 7] =
        [(3, &[0]), (3, &[1]), (3, &[2]), (5, &[0, 1]), (5, &[1, 2]), (5, &[1, 3]), (5, &[3, 4])];
    for (voters, minority) in minorities {
        for (seed, mut world) in (0..).zip(worlds(voters, 2)) {
            let [waiting, holding] = [0, 1].map(|client| voters as u64 + client);
            // The waiter has the older stamp, and the votes of the first minority.
            world.cut_off(&(0..voters as u64 / 2).chain([waiting]).collect::<Vec<_>>());
            let waiter = world.ask(waiting);
            world.stay_quiet(ms(10));
            let (holder, _) = world.hold(holding);
            world.stay_quiet(ms(10));
            world.heal();
            world.stay_quiet(ms(seed * 11));
            for &voter in minority {
                world.crash(voter);
            }
            world.stay_quiet(5 * LEASE);
            world.release(holder);
            assert_eq!(world.next_grant(ms(10)).0, waiter);
        }
    }
}

#[test]
fn a_holder_outlives_a_voter_that_was_also_the_waiter_with_another_vote() {
    for mut world in worlds(3, 1) {
        world.cut_off(&[2]);
        world.hold(3);
        world.stay_quiet(ms(5));
        world.heal();
        world.ask(0);
        world.stay_quiet(ms(20));
        world.crash(0);
        world.stay_quiet(5 * LEASE);
    }
}

#[test]
fn a_waiter_that_reaches_only_a_minority_gives_up_its_vote() {
    let mut world = World::new(3, 2, 0);
    world.cut_off(&[0, 3]);
    world.ask(3);
    world.stay_quiet(ms(10));
    assert_eq!(world.inspect(3)[0].locks, 1);
    world.stay_quiet(2 * LEASE);
    assert_eq!(world.inspect(3)[0].locks, 0);
}

/// Serves a number of entries, each of which asks again at once. Returns who entered.
fn saturate(world: &mut World, entries: usize, within: Duration) -> Vec<u64> {
    let serve = |_| {
        let (ticket, _) = world.next_grant(within);
        world.release(ticket);
        let node = world.node_of(ticket);
        world.ask(node);
        node
    };
    (0..entries).map(serve).collect()
}

#[test]
fn without_faults_no_hand_over_waits_for_a_timer() {
    for voters in [1, 3, 5] {
        for mut world in worlds(voters, 3) {
            for node in 0..voters as u64 + 3 {
                world.ask(node);
            }
            saturate(&mut world, 200, LEASE / 50);
        }
    }
}

#[test]
fn no_hand_over_waits_for_a_voter_that_is_recovering() {
    for mut world in worlds(3, 0) {
        world.restart(0);
        world.stay_quiet(ms(5));
        for node in 0..3 {
            world.ask(node);
        }
        saturate(&mut world, 100, LEASE / 50);
    }
}

#[test]
fn a_client_whose_wall_clock_is_behind_does_not_overtake_again_and_again() {
    for (mut world, is_always_new) in worlds(3, 3).zip([true, false].into_iter().cycle()) {
        let ask_from_behind = |world: &mut World, node| {
            if is_always_new {
                world.restart(node);
            }
            world.tell(node, Do::SetWallBehind(60 * LEASE));
            world.ask(node);
        };
        ask_from_behind(&mut world, 5);
        let (mut holder, _) = world.next_grant(ms(20));
        let (waiter, mut overtakes) = (world.ask(0), 0);
        while holder != waiter {
            world.stay_quiet(ms(20));
            let other = if world.node_of(holder) == 5 { 3 } else { 5 };
            ask_from_behind(&mut world, other);
            world.stay_quiet(ms(20));
            world.release(holder);
            (holder, overtakes) = (world.next_grant(ms(20)).0, overtakes + 1);
            assert!(overtakes <= 2);
        }
    }
}

#[test]
fn overtaking_is_bounded_even_on_a_slow_link() {
    for mut world in worlds(3, 1).take(10) {
        world.tell(3, Do::Lag(ms(50)));
        for node in 0..4 {
            world.ask(node);
        }
        let entered = saturate(&mut world, 500, LEASE);
        // Its claim travels with its release, which holds the others up until the claim is queued.
        let overtakes = entered.split(|&node| node == 3).skip(1).map(<[_]>::len);
        assert!(overtakes.max() <= Some(2 * 3), "{entered:?}");
        // Its first claim is overtaken only while it is on its way.
        assert!(entered.iter().position(|&node| node == 3) < Some(100), "{entered:?}");
    }
}

#[test]
fn a_holder_that_is_paused_past_its_lease_has_its_late_write_rejected() {
    for mut world in worlds(3, 2) {
        let mut counter = Fenced::new(0);
        let (paused, old) = world.hold(3);
        let read_before_the_pause = *counter.access(old).unwrap();
        world.tell(3, Do::Pause(2 * LEASE));
        world.ask(4);
        let (_, new) = world.next_grant(2 * LEASE);
        let read = *counter.access(new).unwrap();
        assert!(counter.access(old).map(|count| *count = read_before_the_pause + 1).is_err());
        *counter.access(new).unwrap() = read + 10;
        assert_eq!(world.next_within(2 * LEASE), Some(Event::Lost(paused)));
        assert_eq!(counter.into_inner(), 10);
    }
}

#[test]
fn a_dead_holder_is_replaced_within_a_lease_past_five_dead_waiters() {
    for (seed, mut world) in (0..).zip(worlds(3, 7)) {
        world.hold(3);
        let mut last = 0;
        for node in 4..10 {
            last = world.ask(node);
            world.stay_quiet(ms(5 + seed * 3));
        }
        for node in 3..9 {
            world.crash(node);
        }
        assert_eq!(world.next_grant(LEASE + ms(10)).0, last);
    }
}

#[test]
fn a_waiter_that_has_queued_for_ten_leases_enters_and_stays() {
    for mut world in worlds(3, 2) {
        let (holder, _) = world.hold(3);
        let waiter = world.ask_for(4, "lock", Wait::WhileReachable(LEASE));
        world.stay_quiet(10 * LEASE);
        world.release(holder);
        assert_eq!(world.next_grant(ms(5)).0, waiter);
        world.stay_quiet(3 * LEASE);
    }
}

#[test]
fn without_a_majority_a_request_ends_and_says_so() {
    for wait in [Wait::Try, Wait::AtMost(2 * LEASE), Wait::WhileReachable(2 * LEASE)] {
        let mut world = World::new(3, 1, 0);
        world.crash(0);
        world.crash(2);
        world.ask_for(3, "lock", wait);
        assert_eq!(world.next_denial(2 * LEASE), Denial::NoMajority { answering: 1, voters: 3 });
    }
}

#[test]
fn a_try_or_a_timeout_finds_a_held_lock_taken_and_another_free() {
    for mut world in worlds(3, 1) {
        world.hold(0);
        world.stay_quiet(ms(5));
        world.ask_for(3, "lock", Wait::Try);
        assert!(matches!(world.next_denial(ms(5)), Denial::Busy(_)));
        world.ask_for(3, "lock", Wait::AtMost(ms(700)));
        world.stay_quiet(ms(699));
        assert!(matches!(world.next_denial(ms(1)), Denial::Busy(_)));
        world.ask_for(3, "other", Wait::Try);
        world.next_grant(ms(5));
    }
}

#[test]
fn a_lease_above_the_maximum_is_refused() {
    let mut world = World::new(3, 1, 0);
    world.restart_with_lease(3, 2 * LEASE);
    world.ask_for(3, "lock", FOR_EVER);
    assert_eq!(world.next_denial(ms(5)), Denial::LeaseTooLong { lease: 2 * LEASE, max: LEASE });
}

#[test]
fn an_idle_lock_is_forgotten_and_its_tokens_still_rise() {
    let mut world = World::new(3, 2, 0);
    for node in [3, 4, 3] {
        for name in 0..100 {
            world.ask_for(node, &name.to_string(), FOR_EVER);
        }
        let held: Vec<_> = (0..100).map(|_| world.next_grant(ms(10)).0).collect();
        world.stay_quiet(ms(20));
        assert!(world.inspect(0).iter().all(|voter| voter.locks == 100));
        if node == 4 {
            world.crash(node);
        }
        for ticket in held {
            world.release(ticket);
        }
        world.stay_quiet(LEASE);
        assert_eq!(world.inspect(0).iter().map(|voter| voter.locks).collect::<Vec<_>>(), [0; 3]);
    }
}
