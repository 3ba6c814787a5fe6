//! What a voter may do after it has forgotten its votes.

use std::time::Duration;

use mutex_algos::named::{Command, Denial, Event, NotReady, Recovery, Wait};
use mutex_algos::protocol_sim::{Action, Config};

use super::host::Do;
use super::world::{LEASE, World, ms};

fn recovery(world: &mut World, voter: u64) -> Option<(Duration, Recovery)> {
    match world.health(voter).not_ready? {
        NotReady::Recovering { left, cause } => Some((left, cause)),
        other => panic!("{other}"),
    }
}

#[test]
fn voters_that_have_crashed_recover_for_a_lease_and_say_so() {
    let mut world = World::durable(3, 2, 0);
    let (holder, _) = world.hold(3);
    (0..3).for_each(|voter| world.restart(voter));
    world.stay_quiet(ms(5));
    assert_eq!(recovery(&mut world, 0), Some((ms(995), Recovery::Crash)));
    world.ask_for(4, "lock", Wait::Try);
    assert!(matches!(world.next_denial(ms(5)), Denial::Recovering(_)));
    world.ask(4);
    assert_eq!(world.next_within(LEASE), Some(Event::Lost(holder)));
    world.next_grant(LEASE);
}

#[test]
fn a_new_group_waits_once_unless_it_is_declared_new() {
    for has_disks in [false, true] {
        let mut world = World::start(Config::new(4), 3, has_disks);
        world.stay_quiet(LEASE / 2);
        assert_eq!(recovery(&mut world, 2), Some((LEASE / 2, Recovery::NewGroup)));

        for voter in 0..3 {
            world.set_flags(voter, |it| (it.is_new, it.directory) = (true, has_disks.then_some(1)));
            world.crash(voter);
        }
        (0..4).for_each(|node| world.restart(node));
        world.ask(3);
        world.next_grant(ms(50));

        // The declaration is now false, and the voter can tell.
        world.restart(0);
        world.stay_quiet(LEASE / 2);
        assert!(recovery(&mut world, 0).is_some());
    }
}

#[test]
fn after_a_clean_stop_a_voter_is_ready_at_once_and_keeps_its_votes() {
    for (voters, seed) in [1, 3].into_iter().flat_map(|it| (0..25).map(move |seed| (it, seed))) {
        let mut world = World::durable(voters as usize, 2, seed);
        let (holder, _) = world.hold(voters);
        let waiter = world.ask(voters + 1);
        for voter in (0..voters).cycle().take(10) {
            world.stop(voter);
            world.restart(voter);
            world.stay_quiet(ms(210));
            assert_eq!(recovery(&mut world, voter), None);
        }
        // Only the stored votes now keep the waiter out.
        world.cut_off(&[voters]);
        (0..voters).for_each(|voter| world.stop(voter));
        (0..voters).for_each(|voter| world.restart(voter));
        assert_eq!(world.next_within(LEASE), Some(Event::Lost(holder)));
        assert_eq!(world.next_grant(LEASE).0, waiter);
    }
}

#[test]
fn after_a_long_stop_a_voter_waits_only_if_its_whole_group_was_down() {
    let mut world = World::durable(3, 0, 0);
    world.stop(0);
    world.stay_quiet(100 * LEASE);
    world.restart(0);
    world.stay_quiet(ms(10));
    assert_eq!(recovery(&mut world, 0), None);

    (0..3).for_each(|voter| world.stop(voter));
    world.stay_quiet(2 * LEASE);
    (0..3).for_each(|voter| world.restart(voter));
    world.stay_quiet(LEASE / 2);
    assert_eq!(recovery(&mut world, 0), Some((LEASE / 2, Recovery::LongStop)));
}

/// Voter 1 has voted for a waiter that is dead, and has given the holder a second vote.
#[test]
fn a_clean_stop_keeps_a_second_vote_when_the_first_has_run_out() {
    let mut world = World::durable(3, 3, 0);
    world.cut_off(&[1, 4]);
    world.ask(4);
    let (holder, _) = world.hold(3);
    world.crash(4);
    world.heal();
    world.cut_off(&[2]);
    world.stay_quiet(ms(900));
    // Its timers come last when it resumes.
    world.tell(1, Do::Pause(ms(150)));
    world.command(1, Command::Stop);
    assert!(matches!(world.next_within(LEASE), Some(Event::Stopped(_))));
    world.heal();
    world.cut_off(&[0, 3]);
    world.restart(1);
    world.ask(5);
    assert_eq!(world.next_within(LEASE), Some(Event::Lost(holder)));
}

#[test]
fn the_stored_votes_are_deleted_before_the_next_vote() {
    let mut world = World::start(Config::new(3).write_delay(ms(100)), 1, true);
    world.stay_quiet(2 * LEASE);
    world.stop(0);
    world.restart(0);
    world.ask(1);
    world.next_grant(LEASE);
    world.cut_off(&[1]);
    world.restart(0);
    world.ask(2);
    assert!(matches!(world.next_within(LEASE), Some(Event::Lost(_))));
}

#[test]
fn a_holder_that_left_while_a_voter_was_down_does_not_keep_its_vote() {
    let mut world = World::durable(3, 2, 0);
    for voter in 0..3 {
        let (holder, _) = world.hold(3);
        world.stay_quiet(ms(20));
        world.stop(voter);
        world.release(holder);
        world.stay_quiet(ms(5));
        world.restart(3);
        world.restart(voter);
        world.stay_quiet(ms(210));
    }
    world.hold(4);
}

#[test]
fn a_holder_outlives_a_rolling_restart() {
    let mut world = World::new(3, 2, 0);
    world.hold(3);
    world.ask(4);
    for voter in 0..3 {
        world.restart(voter);
        world.stay_quiet(LEASE + ms(5));
    }
}

/// The world checks that the tokens rise.
fn restart_all_with_wall_clocks_set_back(has_disks: bool, step: Duration) {
    let mut world = World::start(Config::new(4).wall_skew(ms(300)), 3, has_disks);
    for round in 1..=5 {
        world.ask(3);
        let (ticket, _) = world.next_grant(2 * LEASE);
        world.release(ticket);
        for voter in 0..3 {
            world.restart(voter);
            world.tell(voter, Do::SetWallBehind(step * round));
        }
    }
}

#[test]
fn tokens_rise_across_a_restart_of_every_voter() {
    restart_all_with_wall_clocks_set_back(false, LEASE / 2);
    restart_all_with_wall_clocks_set_back(true, Duration::from_hours(1000));
}

#[test]
#[should_panic = "a stale token"]
fn without_disks_a_wall_clock_that_is_set_far_back_lowers_the_tokens() {
    restart_all_with_wall_clocks_set_back(false, Duration::from_hours(1));
}

#[test]
fn no_acquire_waits_for_a_write() {
    let config = Config::new(4).write_delay(10 * LEASE).trace(true);
    let mut world = World::start(config, 3, true);
    world.stay_quiet(60 * LEASE);
    let writes = |world: &World| {
        let steps = world.sim.trace().steps().iter();
        steps.filter(|step| matches!(step.action, Action::Persisted(_))).count()
    };
    let before = writes(&world);
    for _ in 0..1000 {
        let (ticket, _) = world.hold(3);
        world.release(ticket);
    }
    world.stay_quiet(12 * LEASE);
    assert_eq!(writes(&world) - before, 3, "each notes once that the group is in use");
}

/// Each claim that expires uses up 2^16 tokens, so these use up the first reservation.
#[test]
fn the_next_reservation_is_on_disk_before_it_is_needed() {
    let mut world = World::start(Config::new(2).write_delay(10 * LEASE), 1, true);
    world.stay_quiet(60 * LEASE);
    let (_, first) = world.hold(1);
    let mut latest = first;
    while latest.get() - first.get() < LEASE.as_nanos() as u64 {
        world.restart(1);
        world.stay_quiet(LEASE + ms(5));
        latest = world.hold(1).1;
    }
}
