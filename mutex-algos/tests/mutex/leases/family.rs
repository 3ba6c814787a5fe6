//! Readers, semaphores and multi-locks. The world checks each grant. The voters are the nodes from 0 up.

use std::collections::BTreeSet;

use mutex_algos::Fenced;
use mutex_algos::named::{Denial, Ending, Event, Target, Ticket, Wait};
use mutex_algos::protocol_sim::Config;

use super::host::Do;
use super::tamper::Tamper;
use super::world::{FOR_EVER, LEASE, World, all, ms, name, permit};

fn worlds(voters: usize, clients: usize) -> impl Iterator<Item = World> {
    (0..30).map(move |seed| World::new(voters, clients, seed))
}

fn read() -> Target {
    Target::Read(name("lock"))
}

/// The requests that enter before things have been quiet for 30 ms.
fn entrants(world: &mut World) -> BTreeSet<Ticket> {
    let events = std::iter::from_fn(|| world.next_within(ms(30)));
    let granted =
        |event| if let Event::Granted { ticket, .. } = event { Some(ticket) } else { None };
    events.filter_map(granted).collect()
}

/// Asks, and waits until the claim is queued.
fn queue(world: &mut World, node: u64, target: Target) -> Ticket {
    let ticket = world.acquire(node, target, FOR_EVER);
    world.stay_quiet(ms(20));
    ticket
}

#[test]
fn readers_enter_together_and_neither_side_passes_the_other() {
    for mut world in worlds(3, 3) {
        let first = [0, 3, 4].map(|node| world.acquire(node, read(), FOR_EVER));
        assert_eq!(entrants(&mut world), first.into());
        let writer = queue(&mut world, 5, Target::Lock(name("lock")));
        let second = [3, 1].map(|node| queue(&mut world, node, read()));
        let last_writer = queue(&mut world, 4, Target::Lock(name("lock")));
        for (leaving, entering) in
            [(&first[..], &[writer][..]), (&[writer], &second), (&second, &[last_writer])]
        {
            for &ticket in leaving {
                world.stay_quiet(ms(20));
                world.release(ticket);
            }
            assert!(entrants(&mut world).iter().eq(entering));
        }
    }
}

#[test]
fn a_fence_admits_all_readers_and_shuts_out_those_that_were_paused() {
    for mut world in worlds(3, 3) {
        let mut data = Fenced::new(0);
        let (_, old_writer) = world.hold(3);
        data.access(old_writer).unwrap();
        world.tell(3, Do::Pause(100 * LEASE));
        let [early, late] = [4, 5].map(|node| {
            world.acquire(node, read(), FOR_EVER);
            let (ticket, token) = world.next_grant(2 * LEASE);
            world.stay_quiet(ms(20));
            (ticket, token)
        });
        assert!(early.1 < late.1 && data.read(late.1).is_ok() && data.read(early.1).is_ok());
        assert!(data.access(old_writer).is_err());

        world.tell(4, Do::Pause(100 * LEASE));
        world.release(late.0);
        world.ask(5);
        data.access(world.next_grant(2 * LEASE).1).unwrap();
        assert!(data.read(early.1).is_err() && data.read(late.1).is_err());
    }
}

#[test]
fn a_try_succeeds_exactly_where_there_is_room() {
    for mut world in worlds(3, 4) {
        for (target, room) in [(read(), 4), (permit("s", 3), 3), (all(&["x", "y"]), 1)] {
            for node in 3..7 {
                world.acquire(node, target.clone(), Wait::Try);
            }
            assert_eq!(entrants(&mut world).len(), room, "{target:?}");
        }
        for target in [Target::Lock(name("lock")), permit("s", 3), Target::Read(name("y"))] {
            world.acquire(0, target, Wait::Try);
            assert!(matches!(world.next_denial(ms(5)), Denial::Busy(Some(_))));
        }
    }
}

#[test]
fn a_waiter_takes_whichever_slot_is_free_first() {
    for (leaver, mut world) in (0..).zip(worlds(3, 2)) {
        let mut holders: Vec<_> =
            (0..4).map(|it| world.acquire(it, permit("s", 4), FOR_EVER)).collect();
        assert_eq!(entrants(&mut world).len(), 4);
        let waiter = queue(&mut world, 4, permit("s", 4));
        world.release(holders.remove(leaver % 4));
        assert_eq!(world.next_grant(ms(5)).0, waiter);
    }
}

#[test]
fn a_busy_semaphore_stays_full_and_no_request_waits_for_a_heartbeat() {
    for (voters, mut world) in
        [1, 3, 5].into_iter().flat_map(|it| worlds(it, 6).map(move |world| (it, world)))
    {
        for node in voters as u64 - 1..voters as u64 + 6 {
            world.acquire(node, permit("s", 3), FOR_EVER);
        }
        for _ in 0..200 {
            let (ticket, _) = world.next_grant(LEASE / 10);
            world.release(ticket);
            world.acquire(world.node_of(ticket), permit("s", 3), FOR_EVER);
        }
        assert_eq!(std::iter::from_fn(|| world.next_within(LEASE / 5)).count(), 3);
    }
}

#[test]
fn a_hand_over_of_a_permit_takes_as_many_messages_for_any_number() {
    let messages = |permits| {
        let mut world = World::start(Config::new(5).delay(ms(1)..=ms(1)), 3, false);
        world.stay_quiet(2 * LEASE);
        let holders: Vec<_> =
            (0..permits).map(|_| world.acquire(3, permit("s", permits), FOR_EVER)).collect();
        assert_eq!(entrants(&mut world).len(), permits);
        let before = world.sim.counts().sent;
        let waiter = queue(&mut world, 4, permit("s", permits));
        world.release(holders[permits - 1]);
        let Some(Event::Granted { ticket, slot, .. }) = world.next_within(ms(2)) else { panic!() };
        assert_eq!((ticket, slot), (waiter, Some(permits - 1)));
        world.sim.counts().sent - before
    };
    assert_eq!([65, 1024].map(messages), [messages(1); 2]);
}

/// Each of three clients reaches two of the voters, and so each voter has two claims.
#[test]
fn voting_for_the_first_two_claims_admits_three() {
    let entered = |tamper| {
        let mut world = World::start(Config::new(6).delay(ms(1)..=ms(1)), 3, false);
        for voter in 0..3 {
            world.set_flags(voter, |flags| flags.tamper = tamper);
            world.restart(voter);
        }
        world.stay_quiet(2 * LEASE);
        world.tell(3, Do::Lose(|to, _| to == 0));
        world.tell(4, Do::Lose(|to, _| to == 1));
        world.tell(5, Do::Lose(|to, _| to == 2));
        for node in 3..6 {
            world.acquire(node, permit("s", 2), FOR_EVER);
        }
        // Past the world's checks, which would stop at the first slot that is used twice.
        let end = world.sim.now() + LEASE;
        let events = std::iter::from_fn(|| world.sim.next_event_by(end).unwrap());
        events.filter(|it| matches!(it.event.1, Event::Granted { .. })).count()
    };
    assert_eq!([entered(Some(Tamper::FirstK)), entered(None)], [3, 2]);
}

#[test]
fn callers_that_disagree_on_the_permits_are_told_so_until_the_name_is_free() {
    let mut world = World::new(3, 2, 0);
    let holder = world.acquire(3, permit("s", 4), FOR_EVER);
    world.next_grant(ms(5));
    for (target, asked) in
        [(permit("s", 1), "a semaphore of 1 permit"), (all(&["a", "s"]), "a lock")]
    {
        world.acquire(4, target, FOR_EVER);
        let text =
            format!("\"s\" is in use as a semaphore of 4 permits, and was asked for as {asked}");
        assert_eq!(world.next_denial(ms(5)).to_string(), text);
    }
    world.release(holder);
    world.stay_quiet(ms(5));
    world.acquire(4, permit("s", 1), FOR_EVER);
    world.next_grant(ms(5));
}

#[test]
fn a_multi_lock_takes_all_or_none_and_never_deadlocks() {
    let lists: [&[&str]; 5] = [&["a", "b"], &["b", "a"], &["b", "c"], &["c", "a", "c"], &["c"]];
    for mut world in worlds(3, 2) {
        for (node, names) in (0..).zip(lists) {
            world.acquire(node, all(names), FOR_EVER);
        }
        let mut entries = [0; 5];
        for _ in 0..200 {
            let (ticket, _) = world.next_grant(LEASE / 50);
            let node = world.node_of(ticket);
            entries[node as usize] += 1;
            world.release(ticket);
            world.acquire(node, all(lists[node as usize]), FOR_EVER);
        }
        assert!(entries.iter().all(|&count| count >= 25), "{entries:?}");
    }
}

#[test]
fn a_multi_lock_that_gives_up_leaves_its_other_names_free() {
    for mut world in worlds(3, 3) {
        world.hold(3);
        world.acquire(4, all(&["free", "lock"]), Wait::AtMost(ms(100)));
        let Denial::Busy(Some(taken)) = world.next_denial(ms(100)) else { panic!() };
        assert_eq!(taken.name.as_str(), "lock");
        world.stay_quiet(ms(5));
        world.ask_for(5, "free", Wait::Try);
        world.next_grant(ms(5));
    }
}

#[test]
fn a_break_ends_only_the_reader_that_it_names() {
    let mut world = World::new(3, 3, 0);
    for node in [3, 4] {
        world.acquire(node, read(), FOR_EVER);
    }
    entrants(&mut world);
    let broken = world.latest_holder("lock").unwrap();
    world.end_lease(5, "lock", Ending::Break);
    assert_eq!(world.next_within(ms(5)), Some(Event::Broken(broken)));
    assert_eq!(world.next_within(LEASE), Some(Event::Lost(broken)));
    world.stay_quiet(3 * LEASE);
}

#[test]
fn every_kind_of_holder_outlives_a_clean_restart_and_a_change_of_voters() {
    let mut world = World::durable(1, 4, 0);
    let targets = [read(), read(), permit("s", 2), permit("s", 2), all(&["x", "y"])];
    for target in targets {
        world.acquire(3, target, FOR_EVER);
    }
    assert_eq!(entrants(&mut world).len(), 5);
    for target in [Target::Lock(name("lock")), permit("s", 2), Target::Read(name("y"))] {
        queue(&mut world, 4, target);
    }
    world.stop(0);
    world.restart(0);
    world.stay_quiet(2 * LEASE);
    world.restart_with_list(1, &[0, 1, 2]);
    world.set_voters(4, &[1]).unwrap();
    world.crash(0);
    world.stay_quiet(3 * LEASE);
}

#[test]
fn a_voter_that_is_late_to_hear_of_a_release_causes_no_mismatch() {
    let mut world = World::start(Config::new(5).delay(ms(1)..=ms(1)), 3, false);
    world.stay_quiet(2 * LEASE);
    let holder = world.acquire(3, permit("s", 4), FOR_EVER);
    world.next_grant(ms(5));
    world.tell(3, Do::Lose(|to, _| to == 0));
    world.release(holder);
    world.acquire(4, permit("s", 5), Wait::Try);
    world.next_grant(ms(5));
}

/// Node 4 enters slot 1 through voters 1 and 2, while voter 0 keeps slot 0 for it.
#[test]
fn a_slot_that_a_holder_did_not_take_is_free_again_at_once() {
    let mut world = World::start(Config::new(6).delay(ms(1)..=ms(1)), 3, false);
    world.stay_quiet(2 * LEASE);
    world.tell(3, Do::Lose(|to, _| to == 0));
    world.tell(5, Do::Lose(|to, _| to == 2));
    let first = world.acquire(3, permit("s", 2), FOR_EVER);
    world.next_grant(ms(5));
    world.tell(0, Do::Pause(ms(2)));
    world.acquire(4, permit("s", 2), FOR_EVER);
    world.next_grant(ms(5));
    world.release(first);
    world.acquire(5, permit("s", 2), FOR_EVER);
    world.next_grant(ms(7));
}
