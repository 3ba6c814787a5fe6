//! Servers that all take updates.

use naming_core::service::{Error, Event, NotSymmetric};
use naming_core::{Protection, Update};
use protocol_core::NodeId;
use protocol_sim::Fault;

use super::world::{Plan, World, not_found, secs, zone};

pub(super) const SERVERS: [NodeId; 3] = [NodeId(0), NodeId(1), NodeId(2)];
pub(super) const A: NodeId = SERVERS[0];
pub(super) const B: NodeId = SERVERS[1];
pub(super) const C: NodeId = SERVERS[2];

pub(super) fn plan() -> Plan {
    Plan::new(3, [zone("/", &SERVERS).symmetric()])
}

fn tombstones(world: &World) -> [usize; 3] {
    SERVERS.map(|server| world.node(server).tombstones("/"))
}

#[track_caller]
pub(super) fn assert_all_hold(world: &World, names: &[&str]) {
    for server in SERVERS {
        assert_eq!(world.names(server), names, "at {server}");
    }
}

#[test]
fn a_name_deleted_during_a_partition_stays_deleted() {
    for is_compacted in [[false; 3], [true; 3], [true, true, false], [false, false, true]] {
        let mut world = plan().start();
        world.update(
            C,
            Update::new()
                .create_context_all("/c")
                .unwrap()
                .bind("/c/gone", 1)
                .unwrap()
                .bind("/kept", 2),
        );
        world.inject([Fault::Partition(vec![C])]);
        world.update(A, Update::new().unbind_recursive("/c"));
        world.wait(secs(3600));
        assert_eq!((world.resolve(C, "/c/gone"), tombstones(&world)), (Ok(1), [2, 2, 0]));

        world.inject([Fault::Restart(A), Fault::Restart(C), Fault::Heal]);
        world.wait(secs(5));
        assert_all_hold(&world, &["/kept"]);
        assert_eq!(tombstones(&world), [0; 3]);

        (0..3).filter(|&index| is_compacted[index]).for_each(|index| world.compact(SERVERS[index]));
        world.inject(SERVERS.map(Fault::Restart));
        world.wait(secs(5));
        assert_all_hold(&world, &["/kept"]);
        assert_eq!(tombstones(&world), [0; 3]);
        assert!(!world.events().iter().any(|(_, event)| matches!(event, Event::Conflict(_))));
    }
}

#[test]
fn a_message_from_before_a_collected_delete_brings_nothing_back() {
    let mut world = plan().start();
    world.update(C, Update::new().bind("/gone", 1));
    let old = world.traffic.take();
    world.update(A, Update::new().unbind("/gone"));
    world.wait(secs(5));
    assert_eq!(tombstones(&world), [0; 3]);
    for server in SERVERS {
        let mut node = plan().node(server, &world.node(server).checkpoint());
        for (from, _, bytes) in old.iter().filter(|(from, to, _)| *to == server && *from != server)
        {
            super::malformed::deliver(&mut node, *from, bytes).unwrap();
        }
        assert_eq!(node.directory("/").unwrap().records().count(), 1);
    }
}

#[test]
fn an_attribute_from_an_old_copy_does_not_revive_a_name_whose_tombstone_is_gone() {
    let mut world = plan().start();
    world.update(A, Update::new().bind("/gone", 1));
    let copy = world.node(A).checkpoint();
    world.update(B, Update::new().unbind("/gone"));
    world.wait(secs(5));
    world.compact(B);
    world.inject([Fault::Partition(vec![A])]);
    world.restart_from(A, copy);
    world.update(A, Update::new().set_attribute("/gone", "note", "x"));
    // B pulls as it starts, and so before A does.
    world.inject([Fault::Heal, Fault::Restart(B)]);
    world.wait(secs(5));
    assert_all_hold(&world, &[]);
}

#[test]
fn an_old_copy_loses_a_leased_name_that_was_removed() {
    let mut world = plan().start();
    world.update(A, Update::new().bind("/gone", 1).unwrap().lease("/gone", secs(3600)));
    let copy = world.node(A).checkpoint();
    world.update(B, Update::new().unbind("/gone"));
    world.wait(secs(5));
    world.restart_from(A, copy);
    world.wait(secs(5));
    assert_all_hold(&world, &[]);
}

#[test]
fn servers_that_have_each_dropped_a_tombstone_that_the_other_lacks_converge() {
    let mut world = Plan::new(2, [zone("/", &[A, B]).symmetric()]).start();
    world.update(
        A,
        ["/a", "/b", "/kept"].into_iter().try_fold(Update::new(), |all, it| all.bind(it, 1)),
    );
    let copies = [A, B].map(|server| (server, world.node(server).checkpoint()));
    world.update(B, Update::new().unbind("/b"));
    world.wait(secs(5));
    let set_aside = world.node(B).checkpoint();
    for (server, copy) in copies {
        world.restart_from(server, copy);
    }
    world.update(A, Update::new().unbind("/a"));
    world.wait(secs(5));
    assert_eq!(world.names(A), ["/b", "/kept"]);
    world.restart_from(B, set_aside);
    world.wait(secs(5));
    assert_eq!([A, B].map(|server| world.names(server)), [["/kept"]; 2]);
}

#[test]
fn a_renewal_beats_the_end_of_the_lease_at_a_server_that_missed_it() {
    let mut world = plan().start();
    world.update(A, Update::new().bind("/a", 1).unwrap().lease("/a", secs(5)));
    world.inject([Fault::Partition(vec![C])]);
    world.update(A, Update::new().lease("/a", secs(20)));
    world.wait(secs(10));
    assert_eq!(world.resolve(C, "/a"), not_found("/a"));
    world.inject([Fault::Heal]);
    world.wait(secs(2));
    assert_all_hold(&world, &["/a"]);
    world.wait(secs(10));
    assert_all_hold(&world, &[]);
    assert_eq!(tombstones(&world), [0; 3]);
}

#[test]
fn a_server_that_was_away_gets_only_the_changes_and_from_any_peer() {
    let mut world = plan().start();
    world.update(
        A,
        (0..5000).try_fold(Update::new(), |all, number| all.bind(format!("/{number}"), number)),
    );
    let whole = world.bytes_to(C);
    world.inject([Fault::Crash(C)]);
    world.update(A, Update::new().rebind("/7", 77));
    world.bytes_to(C);
    world.inject([Fault::Crash(A), Fault::Restart(C)]);
    world.wait(secs(1));
    assert!(world.bytes_to(C) < whole / 100);
    assert_eq!(world.resolve(C, "/7"), Ok(77));
}

#[test]
fn what_cannot_converge_is_refused() {
    let mut world = plan().start();
    world.update(A, Update::new().bind("/a", 1));
    let first = || Update::new().bind("/b", 2).unwrap();
    let long = vec!["x".repeat(255); 5].join("/");
    let cases = [
        (first().expect("/a", None), NotSymmetric::Condition),
        (first().rename("/a", "/c"), NotSymmetric::Move),
        (first().protect("/a", Some(Protection::owned_by("ops"))), NotSymmetric::Protection),
        (first().create_context_all(format!("/{long}")), NotSymmetric::LongName),
    ];
    for (update, refusal) in cases {
        assert_eq!(world.try_update(B, update), Err(Error::NotSymmetric(refusal)));
    }
    world.wait(secs(2));
    assert_all_hold(&world, &["/a"]);
}

#[test]
fn one_reading_in_the_future_does_not_stay_in_a_servers_stamps() {
    use naming_core::service::Command;
    use protocol_core::{Effect, Input, Now, Protocol};
    let (mut node, mut effects) = (plan().node(A, &[]), Vec::new());
    for (wall, monotonic) in [(1000, 0), (1 << 32, 1), (1002, 2)] {
        let (now, update) =
            (Now { wall: secs(wall), monotonic: secs(monotonic) }, Update::new().rebind("/a", 1));
        node.handle(now, Input::Command(Command::apply(0, "/", update.unwrap())), &mut effects)
            .unwrap();
    }
    let last = effects
        .iter()
        .rev()
        .find_map(|it| if let Effect::Persist(it) = it { Some(it) } else { None });
    assert_eq!(serde_json::json!(last)["shipment"]["to"]["Seen"][0][0], 1_002_000_000_000_u64);
}
