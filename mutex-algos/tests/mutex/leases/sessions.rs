//! One session for all that a client holds, and claims that ask only a majority.

use mutex_algos::named::Event;

use super::host::Do;
use super::tamper::Tamper;
use super::world::{FOR_EVER, LEASE, World, ms};

fn hold_many(world: &mut World, node: u64, count: usize) -> Vec<u64> {
    for name in 0..count {
        world.ask_for(node, &name.to_string(), FOR_EVER);
    }
    (0..count).map(|_| world.next_grant(LEASE).0).collect()
}

#[test]
fn idle_traffic_is_one_heartbeat_and_its_answer_however_much_is_held() {
    for locks in [1, 1500] {
        let mut world = World::steady(1, false);
        hold_many(&mut world, 3, locks);
        world.stay_quiet(LEASE + ms(100));
        let before = world.sim.counts().sent;
        world.stay_quiet(10 * LEASE);
        assert_eq!(world.sim.counts().sent - before, 10 * 4 * 3 * 2);
    }
}

#[test]
fn a_short_hold_costs_three_messages_for_each_voter_of_a_majority() {
    let mut world = World::steady(1, false);
    let mut enter = |times| {
        let before = world.sim.counts().sent;
        for name in 0..times {
            world.ask_for(3, &format!("{name} of {times}"), FOR_EVER);
            let (ticket, _) = world.next_grant(ms(20));
            world.release(ticket);
        }
        world.sim.counts().sent - before
    };
    enter(2);
    assert_eq!(enter(50), 50 * 3 * 2);
}

#[test]
fn a_voter_that_falls_silent_delays_only_the_first_requests() {
    for silent in 0..3 {
        let mut world = World::steady(1, false);
        let enter = |world: &mut World| {
            let (began, (ticket, _)) = (world.sim.now(), world.hold(3));
            world.release(ticket);
            world.sim.now().abs_diff(began)
        };
        enter(&mut world);
        world.cut_off(&[silent]);
        let slow = (0..2000).filter(|_| enter(&mut world) > ms(2)).count();
        assert!(slow <= 3, "{slow} requests waited for voter {silent}");
    }
}

/// The holder's first two voters forget it one after the other. A waiter then asks just those.
#[test]
fn an_answer_that_does_not_name_the_voters_run_renews_forgotten_votes() {
    let run = |tamper| {
        let mut world = World::steady(2, false);
        for node in 0..5 {
            world.set_flags(node, |flags| flags.tamper = tamper);
            world.restart(node);
        }
        world.stay_quiet(2 * LEASE);
        world.hold(3);
        for voter in 0..2 {
            world.stay_quiet(LEASE + ms(100));
            world.restart(voter);
        }
        world.stay_quiet(LEASE + ms(100));
        world.ask(4);
        world.stay_quiet(2 * LEASE);
    };
    run(None);
    let panic = std::panic::catch_unwind(|| run(Some(Tamper::NamelessRuns))).unwrap_err();
    assert!(panic.downcast_ref::<String>().unwrap().starts_with("two holders"));
}

#[test]
fn thousands_of_holders_on_a_slow_link_outlive_restarts_and_a_change() {
    let mut world = World::new(3, 1, 0);
    let holders = hold_many(&mut world, 3, 3000);
    for voter in 0..3 {
        world.restart(voter);
        world.stay_quiet(LEASE + ms(100));
    }
    world.tell(3, Do::Lag(ms(80)));
    world.set_voters(0, &[0]).unwrap();
    world.stay_quiet(2 * LEASE);
    world.tell(3, Do::Lag(ms(0)));
    for ticket in holders {
        world.release(ticket);
    }
    world.stay_quiet(LEASE / 2);
    assert_eq!(world.health(0).locks, 0);
}

/// Its session goes on, so nothing expires by itself.
#[test]
fn a_lost_lock_is_released_by_a_client_that_the_voters_still_hear() {
    let mut world = World::steady(2, false);
    let (holder, _) = world.hold(3);
    let waiter = world.ask(4);
    (0..3).for_each(|voter| world.tell(voter, Do::Lose(|to, _| to == 3)));
    assert_eq!(world.next_within(LEASE), Some(Event::Lost(holder)));
    // The drift margin is a fifth of the lease.
    world.stay_quiet(LEASE / 5);
    assert_eq!(world.next_grant(ms(2)).0, waiter);
}

#[test]
fn a_release_that_crosses_a_change_of_voters_still_hands_over() {
    for millis in 0..20 {
        let mut world = World::durable(3, 2, millis);
        let (holder, _) = world.hold(3);
        let waiter = world.ask(4);
        world.stay_quiet(ms(20));
        world.begin_change(4, &[0]);
        world.stay_quiet(ms(millis));
        world.release(holder);
        assert_eq!(world.next_grant(LEASE / 10).0, waiter);
    }
}
