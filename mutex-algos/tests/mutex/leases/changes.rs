//! Changes of voters. Nodes 0 to 5 may be voters, and 6 to 9 are clients.

use std::time::Duration;

use mutex_algos::named::{ChangeError, Denial, Event, NotReady};
use mutex_algos::protocol_sim::Config;

use super::host::Do;
use super::world::{LEASE, World, contacts, ms};

/// The newcomers of `next` have been started with it as their list.
fn before_change(voters: usize, next: &[u64], has_disks: bool, seed: u64) -> World {
    let config = Config::new(10).seed(seed).reorder(true).duplication(0.01);
    let mut world = World::start(config, voters, has_disks);
    for &newcomer in next.iter().filter(|&&node| node >= voters as u64) {
        world.restart_with_list(newcomer, next);
    }
    world.stay_quiet(2 * LEASE);
    // Newcomers that list only each other have founded a group of their own.
    world.membership = None;
    world
}

#[test]
fn holders_keep_their_locks_and_waiters_their_places() {
    let changes: [(usize, &[u64]); 6] = [
        (3, &[0, 1, 2, 3, 4]),
        (1, &[0, 1, 2]),
        (3, &[0, 1, 3]),
        (3, &[3, 4, 5]),
        (5, &[4]),
        (1, &[1]),
    ];
    for (voters, next) in changes {
        for seed in 0..20 {
            let mut world = before_change(voters, next, seed % 2 == 0, seed);
            let (mut holder, _) = world.hold(6);
            let waiters =
                [7, 8].map(|node| (world.ask(node), world.stay_quiet(ms(seed * 9 + 5))).0);
            world.set_voters(6, next).unwrap();
            assert_eq!(world.voters(), next);
            (0..6).filter(|node| !next.contains(node)).for_each(|node| world.crash(node));
            world.stay_quiet(3 * LEASE);
            // Node 9 has been idle throughout.
            for waiter in waiters.into_iter().chain([world.ask(9)]) {
                world.release(holder);
                holder = world.next_grant(ms(20)).0;
                assert_eq!(holder, waiter);
            }
        }
    }
}

#[test]
fn a_holder_that_reaches_only_the_old_voters_is_out_before_the_new_grant_alone() {
    for seed in 0..50 {
        let mut world = before_change(3, &[3, 4, 5], true, seed);
        // Their tokens would be far lower.
        (3..6).for_each(|node| world.set_flags(node, |flags| flags.directory = Some(1)));
        for node in 3..6 {
            world.restart(node);
            world.tell(node, Do::SetWallBehind(1000 * LEASE));
        }
        world.stay_quiet(2 * LEASE + ms(seed * 5));
        world.membership = None;
        world.ask(6);
        world.tell(6, Do::Pause(ms(3)));
        world.next_grant(ms(20));
        world.tell(6, Do::Pause(5 * LEASE));
        world.ask(7);
        world.begin_change(8, &[3, 4, 5]);
        while !matches!(world.next_within(5 * LEASE).unwrap(), Event::Granted { .. }) {}
    }
}

#[test]
fn an_interrupted_change_can_be_repeated_or_is_finished_by_the_voters() {
    for millis in (0..40).chain((40..1200).step_by(100)) {
        let mut world = before_change(3, &[2, 3, 4], true, millis);
        world.hold(6);
        world.begin_change(7, &[2, 3, 4]);
        if world.next_within(ms(millis)).is_none() {
            world.restart(7);
        }
        world.stay_quiet(LEASE * (millis % 2) as u32 * 4);
        assert!(
            millis % 2 == 0
                || world.membership.as_ref().is_none_or(|it| it.next_voters().is_empty())
        );
        world.set_voters(7, &[2, 3, 4]).unwrap();
        for node in [0, 1] {
            world.crash(node);
        }
        world.stay_quiet(2 * LEASE);
    }
}

#[test]
fn of_two_changes_at_once_the_last_to_succeed_stands() {
    for seed in 0..100 {
        let mut world = before_change(3, &[0, 1, 2, 3, 4], true, seed);
        world.hold(6);
        let first = world.begin_change(7, &[0, 1, 3]);
        world.stay_quiet(ms(seed / 10));
        world.begin_change(8, &[1, 2, 4]);
        let mut winner = None;
        for _ in 0..2 {
            match world.next_within(10 * LEASE).unwrap() {
                Event::VotersSet(ticket, Ok(())) => winner = Some(ticket),
                Event::VotersSet(_, Err(error)) => {
                    assert!(matches!(*error, ChangeError::Superseded(_)));
                }
                other => panic!("{other:?}"),
            }
        }
        assert_eq!(world.voters(), if winner.unwrap() == first { [0, 1, 3] } else { [1, 2, 4] });
    }
}

#[test]
fn a_change_whose_newcomers_die_halfway_is_undone() {
    for is_by_hand in [false, true] {
        let mut world = before_change(1, &[0, 1, 2], true, 0);
        let (holder, _) = world.hold(6);
        let change = world.begin_change(7, &[0, 1, 2]);
        world.stay_quiet(LEASE / 2);
        world.release(change);
        world.release(holder);
        (1..3).for_each(|node| world.crash(node));
        assert_eq!(world.voters(), [0, 1, 2]);
        if is_by_hand {
            world.set_voters(7, &[0]).unwrap();
        } else {
            world.stay_quiet(3 * LEASE);
        }
        world.hold(6);
        assert_eq!(world.voters(), [0]);
    }
}

#[test]
fn a_change_that_was_accepted_takes_effect_soon_or_never() {
    for micros in (0..16_000).step_by(100) {
        let mut world = before_change(3, &[2, 3, 4], true, micros);
        world.begin_change(7, &[2, 3, 4]);
        world.next_within(Duration::from_micros(micros));
        world.restart(7);
        world.stay_quiet(3 * LEASE);
        let soon = world.voters();
        let changed = world.membership.as_ref().is_some_and(|it| it.epoch() > 0);
        world.set_flags(2, |flags| flags.max_lease = Some(2 * LEASE));
        world.restart(2);
        world.stay_quiet(5 * LEASE);
        assert_eq!(world.voters(), if changed { soon } else { vec![0, 1, 2] });
    }
}

#[test]
fn a_voter_that_lost_its_disk_votes_again_only_after_a_change() {
    let mut world = before_change(3, &[], true, 0);
    world.hold(6);
    world.set_flags(0, |flags| flags.directory = Some(1));
    world.restart(0);
    world.stay_quiet(5 * LEASE);
    assert_eq!(world.health(0).not_ready, Some(NotReady::OtherDirectory));
    world.set_voters(7, &[0, 1, 2]).unwrap();
    world.crash(1);
    world.stay_quiet(3 * LEASE);
}

#[test]
fn a_change_that_cannot_work_says_why_and_changes_nothing() {
    let mut world = before_change(3, &[3], true, 0);
    world.hold(6);
    world.ask_for(3, "other", mutex_algos::named::Wait::Try);
    world.next_grant(ms(20));
    let three = contacts(&[3]).remove(0);
    assert_eq!(world.set_voters(7, &[0, 1, 3]), Err(ChangeError::OtherGroup(three)));
    assert_eq!(world.set_voters(7, &[0, 1, 4]), Err(ChangeError::Unreachable(contacts(&[4]))));
    // A voter that stays need not be up.
    world.crash(2);
    world.set_voters(7, &[0, 1, 2]).unwrap();
    world.restart(6);
    world.crash(1);
    let no_majority = Denial::NoMajority { answering: 1, voters: 3 };
    assert_eq!(world.set_voters(7, &[0]), Err(ChangeError::Unavailable(no_majority)));
    assert!(world.membership.is_none_or(|it| it.epoch() == 0));
}

#[test]
fn a_voter_that_gains_a_disk_gains_a_durable_seat() {
    let mut world = before_change(3, &[], false, 0);
    world.hold(6);
    for voter in 0..3 {
        world.set_flags(voter, |flags| flags.directory = Some(0));
        world.restart(voter);
        world.stay_quiet(4 * LEASE);
    }
    world.stop(0);
    world.restart(0);
    world.stay_quiet(ms(210));
    assert_eq!(world.health(0).not_ready, None);
}
