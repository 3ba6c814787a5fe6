//! Leaders and their observers. The world checks the order and the values of what is observed.

use std::time::Duration;

use mutex_algos::named::{Ending, Event, Observation};
use mutex_algos::protocol_sim::Config;

use super::host::Do;
use super::world::{FOR_EVER, LEASE, World, leadership, ms};

/// What observers see in this time: each value, `-` for no leader, and `?` for out of touch.
fn seen(world: &mut World, span: Duration) -> String {
    let end = world.sim.now() + span;
    let events = std::iter::from_fn(|| world.next_within(end.saturating_sub(world.sim.now())));
    let show = |event| match event {
        Event::Observed(_, Observation::Leader(leader)) => {
            leader.value.as_str().unwrap().to_owned()
        }
        Event::Observed(_, Observation::NoLeader) => "-".into(),
        Event::Observed(_, Observation::OutOfTouch) => "?".into(),
        _ => String::new(),
    };
    events.map(show).collect()
}

/// Node 3 leads with `a`, node 4 waits with `b`, and node 5 observes. Returns the leader's ticket.
fn elect(world: &mut World) -> u64 {
    world.observe(5, "lock");
    assert_eq!(seen(world, ms(10)), "-");
    let leader = world.acquire(3, leadership("lock", "a"), FOR_EVER);
    assert_eq!(seen(world, ms(10)), "a");
    world.acquire(4, leadership("lock", "b"), FOR_EVER);
    assert_eq!(seen(world, ms(10)), "");
    leader
}

#[test]
fn a_resignation_reaches_the_observers_in_four_message_delays() {
    let mut world = World::start(Config::new(6).delay(ms(1)..=ms(1)), 3, false);
    world.stay_quiet(2 * LEASE);
    let leader = elect(&mut world);
    world.publish(leader, "A");
    assert_eq!(seen(&mut world, ms(2)), "A");
    assert_eq!(seen(&mut world, 3 * LEASE), "");
    world.release(leader);
    assert_eq!([2, 2].map(|millis| seen(&mut world, ms(millis))), ["-", "b"]);
}

#[test]
fn a_leader_that_dies_or_is_broken_is_replaced() {
    for seed in 0..40 {
        let mut world = World::new(3, 3, seed);
        elect(&mut world);
        if seed % 2 == 0 {
            world.crash(3);
        } else {
            world.end_lease(0, "lock", Ending::Break);
        }
        assert!(matches!(&*seen(&mut world, LEASE + ms(10)), "-b" | "b"));
    }
}

#[test]
fn an_observer_that_is_cut_off_says_so_and_then_catches_up() {
    for (seed, side) in (0..40).zip([&[5][..], &[5, 0]].into_iter().cycle()) {
        let mut world = World::new(3, 3, seed);
        let leader = elect(&mut world);
        world.stay_quiet(ms(seed * 7));
        world.cut_off(side);
        world.release(leader);
        assert_eq!(seen(&mut world, LEASE), "?");
        assert_eq!(seen(&mut world, ms(seed * 100)), "");
        world.heal();
        assert_eq!(seen(&mut world, LEASE / 2), "b");
    }
}

#[test]
fn restarts_and_a_change_of_voters_show_no_change_of_leader() {
    let mut world = World::durable(3, 4, 0);
    elect(&mut world);
    for voter in 0..3 {
        world.restart(voter);
        assert_eq!(seen(&mut world, LEASE + ms(100)), "");
    }
    world.restart_with_list(6, &[0, 1, 6]);
    world.set_voters(4, &[6]).unwrap();
    assert_eq!(seen(&mut world, 2 * LEASE), "");
    world.stop(6);
    world.restart(6);
    assert!(matches!(&*seen(&mut world, 2 * LEASE), "" | "?a"));
}

#[test]
fn voters_that_have_forgotten_the_leader_do_not_say_that_there_is_none() {
    let mut world = World::durable(3, 3, 0);
    elect(&mut world);
    (0..3).for_each(|voter| world.restart(voter));
    assert_eq!(seen(&mut world, ms(999)), "?");
    assert!(seen(&mut world, LEASE).ends_with('b'));
}

#[test]
fn a_plain_holder_keeps_candidates_out_but_is_no_leader() {
    let mut world = World::new(3, 3, 0);
    let (holder, _) = world.hold(3);
    world.observe(5, "lock");
    world.acquire(4, leadership("lock", "b"), FOR_EVER);
    assert_eq!(seen(&mut world, LEASE), "-");
    world.release(holder);
    assert_eq!(seen(&mut world, ms(10)), "b");
}

#[test]
fn values_that_follow_each_other_closely_are_merged() {
    let mut world = World::new(3, 3, 0);
    let leader = elect(&mut world);
    for value in 0..1000 {
        world.publish(leader, &format!("{value};"));
    }
    assert_eq!(seen(&mut world, LEASE), "0;999;");
}

#[test]
fn an_observer_that_falls_far_behind_is_sent_only_the_latest_state() {
    let mut world = World::start(Config::new(6).delay(ms(1)..=ms(1)).trace(true), 3, false);
    world.stay_quiet(2 * LEASE);
    world.observe(5, "lock");
    assert_eq!(seen(&mut world, ms(10)), "-");
    world.tell(5, Do::Pause(ms(650)));
    for _ in 0..300 {
        let leader = world.acquire(3, leadership("lock", &"x".repeat(4096)), FOR_EVER);
        world.next_grant(ms(5));
        world.release(leader);
    }
    world.acquire(4, leadership("lock", "last"), FOR_EVER);
    assert!(seen(&mut world, ms(100)).ends_with("last"));
    // Each term makes two reports at each voter, and the trace has a line as each is sent or arrives.
    let reports = world.sim.trace().to_string().matches("Leader").count();
    assert!((300..1500).contains(&reports), "{reports}");
}
