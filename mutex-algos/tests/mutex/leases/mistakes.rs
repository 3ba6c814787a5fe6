//! An operator's mistakes. The world checks at each grant that there is one holder, and that tokens rise.

use std::time::Duration;

use mutex_algos::named::{Denial, Event, NotReady, Wait};
use mutex_algos::protocol_sim::Config;

use super::host::Do;
use super::world::{Flags, LEASE, World, contacts, ms};

/// Nodes 0 to 4 may be voters, and 5 and 6 are clients.
fn world(voters: usize, has_disks: bool, seed: u64) -> World {
    let mut world = World::start(Config::new(7).seed(seed).reorder(true), voters, has_disks);
    world.stay_quiet(2 * LEASE);
    world
}

#[test]
fn a_rolling_restart_with_another_list_makes_no_second_group() {
    let changes: [(_, &[u64]); 4] =
        [(3, &[0, 1, 2, 3, 4]), (1, &[0, 1, 2]), (3, &[0, 1, 3]), (3, &[0])];
    for (voters, list) in changes {
        for (seed, has_disks) in (0..20).map(|seed| (seed, seed % 2 == 0)) {
            let mut world = world(voters, has_disks, seed);
            world.hold(5);
            world.restart_with_list(6, list);
            world.ask(6);
            for &node in list.iter().rev() {
                world.restart_with_list(node, list);
                let is_refused = world.member(node).is_none();
                assert_eq!(is_refused, has_disks && node < voters as u64);
                world.pass(2 * LEASE);
            }
            assert_eq!(world.voters(), (0..voters as u64).collect::<Vec<_>>());
        }
    }
}

#[test]
fn voters_with_disks_found_no_group_without_all_of_their_list() {
    let mut world = world(1, true, 0);
    world.hold(5);
    world.cut_off(&[0, 5]);
    for node in [1, 2, 6] {
        world.restart_with_list(node, &[0, 1, 2]);
    }
    world.ask_for(6, "lock", Wait::WhileReachable(5 * LEASE));
    let denial = world.next_denial(10 * LEASE).to_string();
    assert!(denial.starts_with("1 is not ready: it waits for 0: a new group"), "{denial}");
    world.heal();
    world.stay_quiet(LEASE);
    assert_eq!(world.health(1).not_ready, Some(NotReady::NotAVoter(contacts(&[0]))));
}

#[test]
fn a_voter_that_has_agreed_to_a_list_starts_with_no_other() {
    for millis in 0..60 {
        let mut world = World::start(Config::new(3).write_delay(ms(10)).seed(millis), 3, true);
        world.stay_quiet(ms(millis));
        world.crash(2);
        world.stay_quiet(LEASE);
        world.restart_with_list(2, &[2]);
        assert!(world.membership.is_none() || world.member(2).is_none(), "after {millis} ms");
    }
}

#[test]
fn voters_without_disks_start_as_a_majority_and_the_last_joins() {
    let mut world = World::start(Config::new(4), 3, false);
    world.crash(0);
    world.ask(3);
    world.next_grant(2 * LEASE);
    world.restart(0);
    world.stay_quiet(2 * LEASE);
    world.crash(1);
    world.stay_quiet(2 * LEASE);
}

#[test]
fn a_majority_without_disks_gives_way_to_the_group_of_a_voter_that_it_missed() {
    let mut world = world(1, false, 0);
    world.hold(5);
    world.cut_off(&[1, 2]);
    for node in [1, 2] {
        world.restart_with_list(node, &[0, 1, 2]);
    }
    world.stay_quiet(2 * LEASE);
    assert_eq!(world.health(1).not_ready, None);
    world.heal();
    world.stay_quiet(LEASE);
    assert_eq!(world.health(1).not_ready, Some(NotReady::NotAVoter(contacts(&[0]))));
}

#[test]
fn a_rolling_restart_with_a_shorter_lease_or_none_loses_no_lock() {
    for (has_disks, max_lease) in
        [false, true].into_iter().flat_map(|it| [(it, None), (it, Some(LEASE))])
    {
        let directory = has_disks.then_some(0);
        let flags = Flags {
            list: vec![0, 1, 2],
            directory,

            max_lease: Some(30 * LEASE),
            is_new: true,
            ..Flags::default()
        };
        let mut world = World::with_flags(Config::new(5), vec![flags; 5]);
        world.stay_quiet(LEASE);
        world.hold(3);
        world.ask(4);
        for voter in 0..3 {
            world.set_flags(voter, |flags| flags.max_lease = max_lease);
            world.restart(voter);
            while world.health(voter).not_ready.is_some() {
                world.stay_quiet(ms(100));
            }
        }
        world.stay_quiet(100 * LEASE);
        assert_eq!(world.membership.unwrap().max_lease(), max_lease.unwrap_or(30 * LEASE));
    }
}

#[test]
fn a_run_without_the_directories_gives_no_lower_token_and_no_second_holder() {
    for is_rolling in [false, true] {
        let mut world = world(3, true, 0);
        for (round, directory) in [None, Some(0), Some(1), Some(0)].into_iter().enumerate() {
            // The holder of each round never releases.
            world.ask(5 + round as u64 % 2);
            while !matches!(world.next_within(5 * LEASE).unwrap(), Event::Granted { .. }) {}
            for voter in 0..3 {
                world.set_flags(voter, |flags| flags.directory = directory);
                world.command(voter, mutex_algos::named::Command::Stop);
                while !matches!(world.next_within(LEASE).unwrap(), Event::Stopped(_)) {}
                if is_rolling {
                    world.restart(voter);
                    world.stay_quiet(ms(20));
                }
            }
            (0..3).filter(|_| !is_rolling).for_each(|voter| world.restart(voter));
            world.ask(6 - round as u64 % 2);
            world.pass(3 * LEASE);
            for client in [5, 6] {
                world.restart(client);
            }
        }
    }
}

#[test]
fn a_clock_that_is_corrected_stops_only_a_voter_without_a_disk_and_it_says_so() {
    for has_disks in [false, true] {
        let mut world = world(3, has_disks, 0);
        let (holder, _) = world.hold(5);
        world.release(holder);
        let set_back = Do::SetWallBehind;
        (0..3).for_each(|voter| world.tell(voter, set_back(Duration::from_hours(1))));
        for voter in 0..3 {
            let not_ready = world.health(voter).not_ready;
            assert_eq!(matches!(not_ready, Some(NotReady::ClockBehind(_))), !has_disks);
            world.restart(voter);
            world.tell(voter, set_back(Duration::from_hours(1)));
            world.stay_quiet(2 * LEASE);
        }
        world.ask_for(5, "lock", Wait::WhileReachable(LEASE));
        match world.next_within(3 * LEASE).unwrap() {
            Event::Granted { .. } => assert!(has_disks),
            other => assert!(!has_disks && matches!(other, Event::Denied(_, Denial::NoToken))),
        }
    }
}

#[test]
fn a_client_that_lists_two_groups_uses_neither() {
    let mut world = world(1, true, 0);
    world.restart_with_list(1, &[1]);
    world.stay_quiet(2 * LEASE);
    world.restart_with_list(5, &[0, 1, 2]);
    world.ask_for(5, "lock", Wait::Try);
    let [zero, one] = contacts(&[0, 1]).try_into().unwrap();
    assert_eq!(world.next_denial(LEASE), Denial::TwoGroups(zero, one));
}

#[test]
fn one_voter_with_a_short_lease_shortens_nobodys() {
    let mut world = world(3, true, 0);
    world.set_flags(0, |flags| flags.max_lease = Some(ms(10)));
    world.restart(0);
    world.stay_quiet(5 * LEASE);
    assert_eq!((world.health(0).max_lease, world.membership.as_ref().unwrap().epoch()), (LEASE, 2));
    world.crash(1);
    world.hold(6);
    world.tell(6, Do::Pause(LEASE / 2));
    world.stay_quiet(5 * LEASE);
}

#[test]
fn voters_that_return_to_their_directories_wait_for_a_holder_that_they_cannot_hear() {
    for stays_up in [0, 1] {
        let mut world = world(3, true, 0);
        let switch = |world: &mut World, directory| {
            (stays_up..3).for_each(|voter| world.stop(voter));
            (stays_up..3).for_each(|voter| world.set_flags(voter, |it| it.directory = directory));
            (stays_up..3).for_each(|voter| world.restart(voter));
        };
        world.cut_off(&[0][..stays_up as usize]);
        switch(&mut world, None);
        world.restart(5);
        world.ask(5);
        let (holder, _) = world.next_grant(2 * LEASE);
        world.heal();
        world.stay_quiet(LEASE);
        world.cut_off(&[5]);
        switch(&mut world, Some(0));
        // Clients would tell the voters of the other group.
        for client in [3, 4, 6] {
            world.restart(client);
        }
        world.ask(6);
        assert_eq!(world.next_within(LEASE), Some(Event::Lost(holder)));
        world.next_grant(LEASE);
    }
}

#[test]
fn a_voter_that_was_started_alone_gives_way_and_misleads_no_client() {
    let mut world = world(3, true, 0);
    world.hold(5);
    world.cut_off(&[2, 6]);
    world.set_flags(2, |flags| flags.directory = None);
    world.restart_with_list(2, &[2]);
    world.restart(6);
    world.ask(6);
    world.stay_quiet(5 * LEASE);
    assert_eq!(world.health(2).not_ready, None);
    world.heal();
    world.stay_quiet(LEASE);
    assert_eq!(world.health(2).not_ready, Some(NotReady::OtherDirectory));
}

#[test]
fn a_holder_does_not_go_over_to_a_stranger_at_an_address_that_it_started_with() {
    let mut world = world(1, true, 0);
    let (holder, _) = world.hold(5);
    world.restart_with_list(1, &[0, 1, 2]);
    world.set_voters(6, &[1]).unwrap();
    world.set_flags(0, |flags| flags.directory = Some(1));
    world.restart(0);
    world.stay_quiet(2 * LEASE);
    world.cut_off(&[0, 5]);
    world.restart(0);
    assert_eq!(world.next_within(LEASE), Some(Event::Lost(holder)));
    world.ask_for(5, "lock", Wait::AtMost(3 * LEASE));
    assert!(matches!(world.next_denial(3 * LEASE), Denial::NoMajority { .. }));
}

#[test]
fn a_founder_with_a_short_lease_does_not_lend_it_to_an_absent_voter() {
    let flags =
        |max_lease| Flags { list: vec![0, 1, 2], directory: None, max_lease, ..Flags::default() };
    let mut world =
        World::with_flags(Config::new(3), [Some(ms(10)), Some(LEASE), None].map(flags).into());
    world.crash(2);
    world.stay_quiet(2 * LEASE);
    assert_eq!(world.health(0).max_lease, LEASE);
}

#[test]
fn a_lease_of_an_hour_that_nobody_has_taken_is_soon_undone() {
    let mut world = world(3, true, 0);
    world.hold(5);
    for max_lease in [Duration::from_hours(1), LEASE] {
        for voter in 0..3 {
            world.stop(voter);
            world.set_flags(voter, |flags| flags.max_lease = Some(max_lease));
            world.restart(voter);
            world.stay_quiet(3 * LEASE);
        }
        let membership = world.membership.as_ref().unwrap();
        assert_eq!((membership.max_lease(), membership.next_voters().len()), (max_lease, 0));
    }
}

#[test]
fn a_voter_that_hears_of_another_group_at_its_address_waits_for_that_groups_lease() {
    let mut world = world(3, true, 0);
    let switch = |world: &mut World, voter, directory, max_lease| {
        world.stop(voter);
        world.set_flags(voter, |it| (it.directory, it.max_lease) = (directory, Some(max_lease)));
        world.restart(voter);
    };
    (0..3).for_each(|voter| switch(&mut world, voter, None, 3 * LEASE));
    world.ask_for(5, "lock", Wait::AtMost(ms(1)));
    world.pass(3 * LEASE + ms(500));
    world.restart_with_lease(5, 3 * LEASE);
    world.ask_for(5, "lock", Wait::Try);
    let (holder, _) = world.next_grant(ms(20));
    world.cut_off(&[5]);
    (0..2).for_each(|voter| switch(&mut world, voter, Some(0), LEASE));
    world.ask(6);
    assert_eq!(world.next_within(3 * LEASE), Some(Event::Lost(holder)));
    world.next_grant(LEASE);
}

#[test]
fn a_voter_without_a_disk_follows_the_others_into_the_group_that_they_founded_anew() {
    let mut world = world(3, false, 0);
    world.cut_off(&[2]);
    (0..2).for_each(|voter| world.restart(voter));
    world.stay_quiet(2 * LEASE);
    world.heal();
    world.stay_quiet(2 * LEASE);
    world.crash(0);
    world.ask(5);
    world.next_grant(LEASE);
}

#[test]
fn a_group_in_use_does_not_give_way_while_it_recovers() {
    let mut world = world(1, true, 0);
    world.hold(5);
    world.stay_quiet(ms(20));
    world.crash(0);
    for node in [1, 2] {
        world.set_flags(node, |flags| flags.directory = None);
        world.restart_with_list(node, &[0, 1, 2]);
    }
    world.pass(2 * LEASE);
    world.restart(0);
    world.pass(3 * LEASE);
    assert_eq!(world.health(1).not_ready, Some(NotReady::NotAVoter(contacts(&[0]))));
    world.hold(6);
}
