//! Rule 28: tokens that are times.

use std::time::Duration;

use mutex_algos::named::Target;

use super::host::Do;
use super::world::{FOR_EVER, LEASE, World, ms, name};

const HOUR: Duration = Duration::from_hours(1);

fn take_time(world: &mut World) -> Duration {
    world.acquire(3, Target::Time(name("time")), FOR_EVER);
    let (ticket, token) = world.next_grant(LEASE);
    world.release(ticket);
    Duration::from_nanos(token.get())
}

/// How far a time is ahead of the true wall time, once the group has run for a day with these voters' clocks
/// set back by an hour.
fn lead(has_disks: bool, behind: &[u64], down: &[u64]) -> i128 {
    const SIMULATION_STARTS: Duration = Duration::from_hours(490_896);
    let mut world = World::steady(1, has_disks);
    world.pass(24 * HOUR);
    for &node in behind {
        world.tell(node, Do::SetWallBehind(HOUR));
    }
    for &node in down {
        world.crash(node);
    }
    let time = take_time(&mut world);
    time.as_millis().cast_signed() - (SIMULATION_STARTS + world.sim.now()).as_millis().cast_signed()
}

#[test]
fn a_time_leads_the_clocks_of_a_majority_of_the_voters() {
    for has_disks in [false, true] {
        for (behind, down) in
            [(&[][..], &[][..]), (&[0], &[]), (&[1], &[]), (&[3], &[]), (&[], &[0])]
        {
            let lead = lead(has_disks, behind, down);
            assert!((150..=250).contains(&lead), "{lead} with {behind:?} behind, {down:?} down");
        }
        // Now the one right clock is a minority, as one in the future would be.
        assert_eq!(lead(has_disks, &[1, 2], &[]) / 1000, -3599);
    }
}

#[test]
fn times_rise_when_every_clock_is_set_back() {
    let mut world = World::steady(1, true);
    let before = take_time(&mut world);
    (0..4).for_each(|node| world.tell(node, Do::SetWallBehind(HOUR)));
    assert!((before + Duration::from_nanos(1)..before + ms(1)).contains(&take_time(&mut world)));
}
