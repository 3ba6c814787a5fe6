//! A primary and its secondaries.

use naming_core::Update;
use naming_core::service::{Command, Error, Event, Rejection, Zone};
use protocol_core::NodeId;
use protocol_sim::Fault;

use super::world::{Plan, World, ms, name, not_found, secs, zone};

pub(super) const SERVERS: [NodeId; 3] = [NodeId(0), NodeId(1), NodeId(2)];
pub(super) const A: NodeId = SERVERS[0];
pub(super) const B: NodeId = SERVERS[1];
pub(super) const C: NodeId = SERVERS[2];
pub(super) const AGENT: NodeId = NodeId(3);

fn start(change: impl FnOnce(Zone) -> Zone) -> World {
    Plan::new(4, [change(zone("/", &SERVERS))]).start()
}

fn promote(world: &mut World, server: NodeId, epoch: u64) {
    world.command(server, Command::promote("/", epoch));
}

#[track_caller]
pub(super) fn assert_all_equal(world: &World) {
    let [a, b, c] = SERVERS.map(|server| world.directory(server, "/"));
    assert!(a == b && b == c, "{a:?}\n{b:?}\n{c:?}");
}

fn reloaded(world: &mut World) -> Vec<NodeId> {
    let events = world.events().into_iter();
    events
        .filter(|(_, event)| matches!(event, Event::Reloaded { .. }))
        .map(|(node, _)| node)
        .collect()
}

fn bind_many(world: &mut World, count: u32) {
    world.update(
        A,
        (0..count).try_fold(Update::new(), |all, number| all.bind(format!("/{number}"), number)),
    );
}

#[test]
fn secondaries_answer_reads_and_pass_updates_to_the_primary() {
    let mut world = start(|zone| zone);
    let outcome = world.ask(C, Update::new().bind("/a", 1).unwrap());
    assert_eq!((outcome.result.is_ok(), outcome.path), (true, vec![A]));
    world.wait(ms(100));
    assert_all_equal(&world);

    world.inject([Fault::Crash(A)]);
    assert_eq!(world.resolve(AGENT, "/a"), Ok(1));
    assert_eq!(world.try_update(AGENT, Update::new().bind("/b", 1)), Err(Error::Unavailable));
}

#[test]
fn a_secondary_that_was_away_gets_only_the_changes() {
    let mut world = start(|zone| zone);
    bind_many(&mut world, 5000);
    let whole = world.bytes_to(C);
    world.inject([Fault::Crash(C)]);
    world.update(A, Update::new().unbind("/7").unwrap().rename("/8", "/eight"));
    world.bytes_to(C);
    world.inject([Fault::Restart(C)]);
    world.wait(secs(1));
    assert_all_equal(&world);
    assert!(world.bytes_to(C) < whole / 100);
    assert_eq!(reloaded(&mut world), []);
}

#[test]
fn a_secondary_that_is_too_far_behind_reloads_in_parts_over_bad_links() {
    for seed in 0..3 {
        let links =
            |it: protocol_sim::Config| it.seed(seed).loss(0.2).duplication(0.2).reorder(true);
        let zone = zone("/", &SERVERS).asynchronous().keep_history(2);
        let mut world = Plan::new(4, [zone]).links(links).start();
        world.inject([Fault::Crash(B), Fault::Crash(C)]);
        let mut bind = |text: String| {
            world.update(
                A,
                Update::new().bind(&text, 0)?.set_attribute(&text, "blob", vec![7; 300_000]),
            );
            Ok::<_, naming_core::Error>(())
        };
        (0..16).try_for_each(|number| bind(format!("/{number}"))).unwrap();
        world.inject([Fault::Restart(B), Fault::Restart(C)]);
        world.wait(ms(500));
        world.update(A, Update::new().unbind("/0"));
        world.wait(secs(40));
        assert_all_equal(&world);
        assert_eq!(reloaded(&mut world).len(), 2);
    }
}

#[test]
fn a_secondary_stops_answering_once_it_may_be_too_stale() {
    let mut world = start(|zone| zone);
    world.update(A, Update::new().bind("/a", 1));
    world.inject([Fault::Partition(vec![C])]);
    world.update(A, Update::new().rebind("/a", 2));
    world.wait(secs(58));
    assert_eq!(world.resolve(C, "/a"), Ok(1));
    world.wait(secs(2));
    assert_eq!(world.resolve(C, "/a"), Err(Error::Unavailable));
    world.inject([Fault::Heal]);
    assert_eq!(world.resolve(C, "/a"), Ok(2));
}

#[test]
fn a_secondary_with_no_copy_yet_does_not_say_not_found() {
    let mut world = start(|zone| zone);
    world.inject([Fault::Partition(vec![C]), Fault::Restart(C)]);
    world.update(A, Update::new().bind("/a", 1));
    assert_eq!(world.resolve(C, "/a"), Err(Error::Unavailable));
}

#[test]
fn a_higher_epoch_fences_off_the_old_primary() {
    let mut world = start(Zone::asynchronous);
    world.update(A, Update::new().bind("/kept", 1));
    world.inject([Fault::Partition(vec![A])]);
    promote(&mut world, B, 1);
    let lost = world.update(A, Update::new().bind("/lost", 1));
    world.update(AGENT, Update::new().bind("/new", 1));
    world.inject([Fault::Heal]);
    world.wait(secs(3));

    assert_all_equal(&world);
    assert_eq!(world.names(A), ["/kept", "/new"]);
    assert_eq!(SERVERS.map(|server| world.node(server).primary("/")), [Some((B, 1)); 3]);
    assert!(world.events().iter().any(|it| matches!(it, (A, Event::Reloaded { zone, discarded, .. }) if (zone, discarded) == (&name("/"), &lost))));
    world.inject([Fault::Restart(A)]);
    assert_eq!(world.ask(A, Update::new().bind("/later", 1).unwrap()).path, [B]);
}

#[test]
fn a_primary_that_was_replaced_while_down_takes_no_update_on_its_return() {
    let mut world = start(|zone| zone);
    world.inject([Fault::Crash(A)]);
    promote(&mut world, C, 1);
    world.wait(secs(1));
    world.inject([Fault::Restart(A)]);
    assert_eq!(world.ask(A, Update::new().bind("/a", 1).unwrap()).path, [C]);
}

#[test]
fn of_two_promotions_to_one_epoch_one_holds() {
    let mut world = start(|zone| zone);
    promote(&mut world, B, 1);
    promote(&mut world, C, 1);
    world.wait(secs(2));
    assert_eq!(SERVERS.map(|server| world.node(server).primary("/")), [Some((C, 1)); 3]);
    let refusal = world.sim.command(A, Command::promote("/", 1));
    assert_eq!(
        refusal,
        Err(protocol_sim::Error::Rejected { node: A, source: Rejection::OldEpoch(1) })
    );
}

#[test]
fn a_lease_ends_on_time_across_a_promotion() {
    let mut world = start(|zone| zone);
    world.update(A, Update::new().bind("/a", 1).unwrap().lease("/a", secs(10)));
    world.wait(secs(5));
    world.inject([Fault::Crash(A)]);
    promote(&mut world, B, 1);
    world.wait(secs(4));
    assert_eq!(world.resolve(C, "/a"), Ok(1));
    world.wait(secs(1));
    assert_eq!(world.resolve(C, "/a"), not_found("/a"));
}

#[test]
fn a_checkpoint_takes_the_place_of_the_records() {
    let mut world = start(|zone| zone);
    bind_many(&mut world, 10);
    promote(&mut world, B, 4);
    world.update(B, Update::new().lease("/1", secs(500)));
    for server in SERVERS {
        world.compact(server);
    }
    world.update(B, Update::new().unbind("/2"));
    let before = world.directory(B, "/").clone();
    world.inject(SERVERS.map(Fault::Restart));
    assert_all_equal(&world);
    assert_eq!((world.directory(B, "/"), world.node(A).primary("/")), (&before, Some((B, 4))));
}

#[test]
fn a_batch_made_for_an_earlier_run_does_not_count_as_up_to_date() {
    let mut world = Plan::new(4, [zone("/", &SERVERS)]).links(|it| it.distance(C, ms(100))).start();
    world.wait(secs(100));
    bind_many(&mut world, 5000);
    world.wait(ms(200));
    assert_eq!(world.names(C), [""; 0]);
    world.inject([Fault::Crash(C)]);
    world.update(A, Update::new().bind("/new", 1));
    world.wait(secs(3600));
    world.inject([Fault::Restart(C)]);
    while world.directory(C, "/").revision().number == 0 {
        world.wait(ms(10));
    }
    world.inject([Fault::Partition(vec![C])]);
    assert_eq!(world.resolve(C, "/new"), Ok(1));
}
