//! Cases in which a holder must keep its lock, or a free lock must go to somebody.

use mutex_algos::named::{Denial, Ending, Event, Wait};
use mutex_algos::protocol_sim::Config;

use super::host::Do;
use super::world::{LEASE, World, ms};

#[test]
fn of_several_tries_at_once_exactly_one_enters() {
    for (voters, seed) in [1, 3, 5].into_iter().flat_map(|it| (0..300).map(move |seed| (it, seed)))
    {
        let mut world = World::new(voters, 3, seed);
        for node in (0..voters as u64 + 3).rev().take(3 + seed as usize % 2) {
            world.ask_for(node, "lock", Wait::Try);
        }
        let events: Vec<_> = std::iter::from_fn(|| world.next_within(ms(50))).collect();
        let grants = events.iter().filter(|event| matches!(event, Event::Granted { .. })).count();
        assert_eq!((grants, events.len()), (1, 3 + seed as usize % 2), "seed {seed}: {events:?}");
    }
}

#[test]
fn a_waiter_at_any_distance_enters_or_lets_the_others_in() {
    for round_trip in (200..620).step_by(10) {
        let mut world = World::start(Config::new(5).delay(ms(0)..=ms(0)), 3, false);
        world.stay_quiet(2 * LEASE);
        world.tell(3, Do::Lag(ms(round_trip / 2)));
        world.ask(3);
        world.stay_quiet(ms(round_trip / 2 + 5));
        world.ask(4);
        world.next_grant(3 * LEASE);
    }
}

#[test]
fn a_waiter_whose_connection_has_ended_is_passed_over() {
    let mut world = World::start(Config::new(6).detection_delay(ms(1)), 3, false);
    world.stay_quiet(2 * LEASE);
    let (holder, _) = world.hold(3);
    let [_, live] = [4, 5].map(|node| (world.ask(node), world.stay_quiet(ms(20))).0);
    world.crash(4);
    world.stay_quiet(ms(20));
    assert_eq!(world.inspect(3)[0].listed[0].waiters, ["node 5"]);
    world.release(holder);
    assert_eq!(world.next_grant(ms(5)).0, live);
}

/// The waiter dies together with one of the holder's two voters, while it has the third's vote.
#[test]
fn a_holder_outlives_a_voter_whose_own_claim_has_the_third_vote() {
    for seed in 0..50 {
        let mut world = World::new(3, 1, seed);
        world.cut_off(&[2]);
        world.hold(3);
        world.stay_quiet(ms(seed * 5));
        world.heal();
        world.cut_off(&[3]);
        world.ask(0);
        world.stay_quiet(ms(5));
        world.crash(0);
        world.heal();
        world.stay_quiet(5 * LEASE);
    }
}

#[test]
fn a_voter_that_does_not_answer_a_renewal_is_reported_soon() {
    let mut world = World::new(3, 1, 0);
    world.hold(3);
    world.stay_quiet(3 * LEASE);
    assert!(world.unanswered.is_empty());
    world.cut_off(&[1]);
    world.stay_quiet(LEASE / 4 + LEASE / 16);
    assert_eq!(world.unanswered, [1].into());
}

#[test]
fn a_broken_holder_learns_of_it_and_the_next_enters_only_after_its_lease() {
    for seed in 0..50 {
        let mut world = World::durable(3, 2, seed);
        let (holder, _) = world.hold(3);
        let waiter = world.ask(4);
        world.stay_quiet(ms(20 + seed * 7));
        world.end_lease(4, "lock", Ending::Break);
        assert_eq!(world.next_within(ms(5)), Some(Event::Broken(holder)));
        world.tell(3, Do::Tell(mutex_algos::named::Command::Release(holder)));
        assert_eq!(world.next_within(LEASE), Some(Event::Lost(holder)));
        assert_eq!(world.next_grant(LEASE).0, waiter);
        world.stay_quiet(3 * LEASE);
    }
}

#[test]
fn a_break_outlasts_a_clean_restart() {
    let mut world = World::durable(1, 2, 0);
    let (holder, _) = world.hold(1);
    world.stay_quiet(ms(20));
    world.cut_off(&[1]);
    world.end_lease(2, "lock", Ending::Break);
    world.stay_quiet(ms(5));
    world.stop(0);
    world.restart(0);
    world.heal();
    assert_eq!(world.next_within(LEASE), Some(Event::Broken(holder)));
}

#[test]
fn a_dead_holder_can_be_released_on_its_behalf() {
    let mut world = World::new(3, 2, 0);
    world.hold(3);
    let waiter = world.ask(4);
    world.stay_quiet(ms(20));
    world.crash(3);
    world.end_lease(4, "lock", Ending::Release);
    assert_eq!(world.next_grant(ms(5)).0, waiter);
}

#[test]
fn a_denial_says_who_holds_the_lock_and_who_waits() {
    let mut world = World::new(3, 3, 0);
    let (_, token) = world.hold(3);
    world.ask(4);
    world.stay_quiet(2 * LEASE);
    world.ask_for(5, "lock", Wait::Try);
    let denial = world.next_denial(ms(5));
    let text = r#"the lock is taken by "node 3", for 2.0s so far; 1 waiting: ["node 4"]"#;
    assert_eq!(denial.to_string(), text);
    let Denial::Busy(Some(lock)) = denial else { unreachable!() };
    assert_eq!(lock.holders[0].token, Some(token));
}
