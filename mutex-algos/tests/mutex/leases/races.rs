//! Narrow schedules that random faults seldom find. The world checks each grant and each membership.

use super::host::Do;
use super::world::{FOR_EVER, LEASE, World, ms};

/// Voter 2 has voted for the waiter, which then gets the vote that voter 0 had given the holder.
#[test]
fn a_holder_gets_no_second_vote_while_the_first_can_elect_a_waiter() {
    for offset in (0..250).step_by(5) {
        let mut world = World::new(3, 2, offset);
        world.tell(3, Do::Lose(|to, _| to == 2));
        world.tell(2, Do::Lose(|_, message| message.starts_with("Inquire")));
        world.hold(3);
        let entered = world.sim.now();
        // This lifts voter 2's range of tokens above the holder's.
        for _ in 0..5 {
            let other = world.ask_for(4, "other", FOR_EVER);
            world.next_grant(ms(10));
            world.release(other);
        }
        world.pass(ms(offset));
        world.ask(4);
        world.pass((entered + ms(510)).saturating_sub(world.sim.now()));
        world.tell(3, Do::Lose(|to, _| to != 1));
        world.pass(ms(700));
        world.tell(3, Do::Lose(|to, _| to == 0));
        world.pass(2 * LEASE);
    }
}

/// The voter keeps the claim for the shorter lease of that round.
#[test]
fn a_vote_for_a_round_of_an_earlier_epoch_does_not_count() {
    let mut world = World::durable(1, 3, 0);
    let (holder, _) = world.hold(1);
    world.ask(2);
    world.stop(0);
    world.set_flags(0, |flags| flags.max_lease = Some(2 * LEASE));
    world.restart(0);
    world.pass(LEASE);
    world.tell(2, Do::Lose(|_, message| !message.starts_with("Query")));
    while world.membership.as_ref().unwrap().max_lease() == LEASE {
        world.pass(ms(10));
    }
    world.release(holder);
    world.ask(3);
    world.pass(3 * LEASE);
}

/// Node 3 has prepared, and node 4 after it with voters 0 and 2. Voter 0 then restarts without a disk.
#[test]
fn a_voter_without_a_disk_keeps_the_promise_of_its_earlier_run() {
    let mut world = World::new(3, 2, 0);
    world.tell(3, Do::Lose(|_, message| message.starts_with("Accept")));
    world.begin_change(3, &[1]);
    world.pass(ms(20));
    world.tell(4, Do::Lose(|to, message| to == 1 || message.starts_with("Accept")));
    world.begin_change(4, &[2]);
    world.pass(ms(20));
    world.restart(0);
    world.pass(LEASE + ms(20));
    world.tell(3, Do::Lose(|to, message| to == 2 || !message.starts_with("Accept")));
    world.pass(ms(130));
    world.tell(4, Do::Lose(|to, _| to == 1));
    world.pass(3 * LEASE);
    assert!(world.membership.unwrap().epoch() >= 2);
}

#[test]
fn a_holder_that_never_hears_of_a_change_loses_its_lock() {
    let mut world = World::durable(1, 4, 0);
    world.hold(2);
    world.tell(0, Do::Lose(|to, message| to == 2 && message.starts_with("Report")));
    world.restart_with_list(1, &[0, 1, 4]);
    world.begin_change(3, &[1]);
    let waiter = world.ask(3);
    world.pass(3 * LEASE);
    assert_eq!(world.latest_holder("lock"), Some(waiter));
}

/// Each newcomer has founded a group of its own. The second reports while it writes down its move.
#[test]
fn a_newcomer_that_joins_a_used_group_is_not_taken_for_a_voter_of_another() {
    let mut world = World::durable(1, 3, 0);
    for newcomer in [1, 2] {
        world.restart_with_list(newcomer, &[newcomer]);
        world.pass(2 * LEASE);
        assert_eq!(world.set_voters(3, &[newcomer]), Ok(()));
    }
}
