//! A primary that starts without its disk, or on a backup, takes nothing from its secondaries.

use naming_core::Update;
use naming_core::service::{Command, Error, Rejection};
use protocol_sim::Fault;

use super::primary::{A, AGENT, B, C, SERVERS, assert_all_equal};
use super::world::{Plan, name, secs, zone};

#[test]
fn a_primary_that_has_lost_its_disk_does_not_empty_the_secondaries() {
    for is_promoted in [false, true] {
        let mut world = Plan::new(4, [zone("/", &SERVERS)]).start();
        if is_promoted {
            world.command(A, Command::promote("/", 1));
        }
        world.update(A, Update::new().bind("/a", 1));
        world.wait(secs(2));
        world.lose_disk(A);
        world.wait(secs(10));
        assert_eq!(world.try_update(AGENT, Update::new().bind("/b", 2)), Err(Error::Unavailable));

        world.command(B, Command::promote("/", 2));
        world.wait(secs(5));
        assert_all_equal(&world);
        assert_eq!(world.resolve(A, "/a"), Ok(1));
    }
}

/// The only secondary that it hears has no commit either, so the term alone shows the loss.
#[test]
fn a_promoted_primary_that_has_lost_its_disk_stays_out_through_restarts() {
    let mut world = Plan::new(4, [zone("/", &SERVERS)]).start();
    world.command(B, Command::promote("/", 1));
    world.wait(secs(2));
    world.inject([Fault::Crash(C)]);
    world.update(AGENT, Update::new().bind("/a", 1));
    world.inject([Fault::Crash(A)]);
    world.lose_disk(B);
    world.inject([Fault::Restart(C)]);
    for compacts in [false, true, false] {
        world.wait(secs(10));
        assert_eq!(world.try_update(AGENT, Update::new().bind("/b", 1)), Err(Error::Unavailable));
        if compacts {
            world.compact(B);
        }
        world.inject([Fault::Restart(B)]);
    }
    world.inject([Fault::Restart(A)]);
    world.command(A, Command::promote("/", 2));
    world.wait(secs(5));
    assert_eq!(SERVERS.map(|server| world.names(server)), [["/a"]; 3]);
}

#[test]
fn a_lost_disk_is_remembered_by_a_server_that_restarts_alone() {
    for kind in 0..8 {
        let [is_promoted, is_asynchronous, compacts] = [1, 2, 4].map(|bit| kind & bit > 0);
        let zone = zone("/", &SERVERS);
        let mut world =
            Plan::new(4, [if is_asynchronous { zone.asynchronous() } else { zone }]).start();
        if is_promoted {
            world.command(A, Command::promote("/", 1));
        }
        world.update(A, Update::new().bind("/a", 1));
        world.wait(secs(2));
        world.lose_disk(A);
        world.wait(secs(5));
        if compacts {
            world.compact(A);
        }
        world.inject([Fault::Partition(vec![A]), Fault::Restart(A)]);
        world.wait(secs(5));
        assert_eq!(world.resolve(A, "/a"), Err(Error::Unavailable), "{kind}");
        assert_eq!(
            world.sim.command(A, Command::promote("/", 2)),
            Err(protocol_sim::Error::Rejected { node: A, source: Rejection::LostDisk(name("/")) })
        );

        // Once it has caught up, it is a server like any other.
        world.inject([Fault::Heal]);
        world.command(B, Command::promote("/", 2));
        world.wait(secs(5));
        world.inject([Fault::Restart(A), Fault::Crash(B)]);
        world.command(A, Command::promote("/", 3));
        world.update(AGENT, Update::new().bind("/b", 1));
        assert_eq!(world.names(A), ["/a", "/b"], "{kind}");
    }
}

#[test]
fn a_promoted_server_does_not_take_the_word_of_one_that_has_lost_its_disk() {
    let mut world = Plan::new(4, [zone("/", &SERVERS)]).start();
    world.inject([Fault::Crash(C)]);
    world.update(AGENT, Update::new().bind("/a", 1));
    world.lose_disk(A);
    world.wait(secs(5));
    world.inject([Fault::Crash(B), Fault::Restart(C)]);
    world.command(C, Command::promote("/", 1));
    assert_eq!(world.try_update(AGENT, Update::new().bind("/b", 1)), Err(Error::Unavailable));
    world.inject([Fault::Restart(B)]);
    world.wait(secs(5));
    assert_eq!(SERVERS.map(|server| world.names(server)), [["/a"]; 3]);
}

#[test]
fn a_primary_that_is_restored_from_a_backup_takes_nothing_from_its_secondaries() {
    let zones = [zone("/", &SERVERS), zone("/", &SERVERS).asynchronous()];
    for (zone, is_empty) in zones.iter().flat_map(|zone| [(zone, true), (zone, false)]) {
        let mut world = Plan::new(4, [zone.clone()]).start();
        world.command(B, Command::promote("/", 1));
        world.wait(secs(2));
        if !is_empty {
            world.update(B, Update::new().set_attribute("/", "k", "old"));
        }
        let backup = world.node(B).checkpoint();
        world.update(B, Update::new().bind("/a", 1));
        world.wait(secs(2));
        world.restart_from(B, backup);
        world.wait(secs(10));
        assert_eq!([world.names(A), world.names(C)], [["/a"]; 2]);
    }
}

/// No secondary is ahead of it by then, so the branch alone shows the loss.
#[test]
fn a_first_primary_that_has_written_on_an_empty_disk_still_learns_of_the_loss() {
    let mut world = Plan::new(4, [zone("/", &SERVERS)]).start();
    world.update(A, Update::new().bind("/a", 1));
    world.wait(secs(2));
    world.inject([Fault::Crash(B), Fault::Crash(C)]);
    world.lose_disk(A);
    world.wait(secs(5));
    assert_eq!(world.try_update(A, Update::new().bind("/b", 1)), Err(Error::OutcomeUnknown));
    world.inject([Fault::Restart(B), Fault::Restart(C)]);
    world.wait(secs(5));
    assert_eq!([world.names(B), world.names(C)], [["/a"]; 2]);
}
