//! Watches, as an agent keeps them going.

use naming_core::service::{Answer, Caching, Command, Error, Event, Navigation, Request};
use naming_core::{Change, Error as Refusal, Search, Update};
use protocol_core::NodeId;
use protocol_sim::Fault;

use super::hierarchy::{AGENT, US, plan, plans, start};
use super::world::{Plan, World, name, secs, zone};

const WATCH: u64 = u64::MAX;
const A: NodeId = NodeId(0);
const B: NodeId = NodeId(1);

/// What the agent has been told since the last call, with a word for each change.
fn watch_events(world: &mut World) -> Vec<String> {
    let describe = |change: &Change<u32>| match change {
        Change::Put(record) => format!("+{}", record.name),
        change => format!("-{}", change.name()),
    };
    let events = world.events().into_iter().filter(|(node, _)| *node == AGENT);
    let told = events.flat_map(|(_, event)| match event {
        Event::Changed { changes, .. } if changes.commits.is_empty() => vec!["live".into()],
        Event::Changed { changes, .. } => {
            changes.commits.iter().flat_map(|it| &it.changes).map(describe).collect()
        }
        Event::WatchStalled { .. } => vec!["stalled".into()],
        Event::WatchEnded { error: Error::Refused(Refusal::StartAgain), .. } => {
            vec!["start again".into()]
        }
        event => panic!("{event:?}"),
    });
    told.collect()
}

fn watch(world: &mut World, text: &str) {
    world.command(AGENT, Command::watch(WATCH, name(text), None));
    world.wait(secs(1));
    assert_eq!(watch_events(world), ["live"]);
}

#[test]
fn a_watch_gets_each_change_at_once_and_is_quiet_between() {
    for plan in plans() {
        let mut world = start(plan);
        watch(&mut world, "/home/west");
        world.update(US, Update::new().bind("/us/new", 1).unwrap().lease("/us/new", secs(100)));
        assert_eq!(watch_events(&mut world), ["+/us/new"]);
        world.wait(secs(99));
        assert_eq!(watch_events(&mut world), [""; 0]);
        world.wait(secs(1));
        assert_eq!(watch_events(&mut world), ["-/us/new"]);

        world.command(AGENT, Command::cancel(WATCH));
        world.update(US, Update::new().unbind("/us/web"));
        assert_eq!(watch_events(&mut world), [""; 0]);
    }
}

#[test]
fn a_long_timeout_does_not_keep_a_watch_waiting_for_a_lost_server() {
    let patient =
        plan(Navigation::Iterative, Caching::Both).configure(|_, it| it.timeout = secs(99));
    let mut world = start(patient);
    watch(&mut world, "/us");
    world.inject([Fault::Restart(US)]);
    world.update(US, Update::new().bind("/us/a", 1));
    world.wait(secs(3));
    assert_eq!(watch_events(&mut world), ["+/us/a"]);
}

#[test]
fn a_watch_that_was_cut_off_says_so_and_then_misses_nothing() {
    let mut world = start(plan(Navigation::Iterative, Caching::Both));
    watch(&mut world, "/us");
    world.inject([Fault::Partition(vec![AGENT])]);
    world.update(US, Update::new().bind("/us/a", 1));
    world.update(US, Update::new().unbind("/us/a"));
    world.inject([Fault::Restart(US)]);
    world.update(US, Update::new().bind("/us/b", 1));
    world.wait(secs(60));
    assert_eq!(watch_events(&mut world), ["stalled"]);
    world.inject([Fault::Heal]);
    world.wait(secs(2));
    assert_eq!(watch_events(&mut world), ["+/us/a", "-/us/a", "+/us/b"]);
}

#[test]
fn a_watch_resumed_at_the_oldest_kept_revision_gets_its_delete_or_start_again() {
    for (later_commits, expected) in [(2, "-/w/a"), (3, "start again")] {
        let mut world = Plan::new(8, [zone("/", &[A]).keep_history(3)]).start();
        let bound =
            world.update(A, Update::new().create_context_all("/w").unwrap().bind("/w/a", 1));
        world.update(A, Update::new().unbind("/w/a"));
        for number in 0..later_commits {
            world.update(A, Update::new().rebind("/other", number));
        }
        world.command(AGENT, Command::watch(WATCH, name("/w"), Some(bound)));
        world.wait(secs(1));
        assert_eq!(watch_events(&mut world), [expected]);
    }
}

#[test]
fn a_watch_from_the_revision_of_a_stale_read_gets_what_the_read_missed() {
    let mut world = Plan::new(8, [zone("/", &[A, B]).asynchronous()]).start();
    world.update(A, Update::new().bind("/a", 1));
    world.inject([Fault::Partition(vec![A])]);
    world.update(A, Update::new().bind("/b", 1));
    let read = world.ask(AGENT, Request::Search(name("/"), Search::children()));
    assert!(matches!(read.result, Ok(Answer::Page(page)) if page.entries.len() == 1));
    world.inject([Fault::Heal, Fault::Crash(B)]);
    world.command(AGENT, Command::watch(WATCH, name("/"), read.revision));
    world.wait(secs(1));
    assert_eq!(watch_events(&mut world), ["+/b"]);
}

#[test]
fn a_watch_ahead_of_a_secondary_waits_for_it() {
    let mut world = Plan::new(8, [zone("/", &[A, B]).asynchronous()]).start();
    world.inject([Fault::Partition(vec![A])]);
    let bound = world.update(A, Update::new().bind("/a", 1));
    world.command(AGENT, Command::watch(WATCH, name("/"), Some(bound)));
    world.wait(secs(10));
    world.inject([Fault::Heal]);
    world.wait(secs(2));
    assert_eq!(watch_events(&mut world), ["stalled", "live"]);
}

#[test]
fn a_watch_goes_on_at_a_promoted_secondary() {
    let mut world = Plan::new(8, [zone("/", &[A, B]).asynchronous()]).start();
    watch(&mut world, "/");
    world.update(A, Update::new().bind("/a", 1));
    world.inject([Fault::Crash(A)]);
    world.command(B, Command::promote("/", 1));
    world.update(B, Update::new().bind("/b", 1));
    world.wait(secs(10));
    assert_eq!(watch_events(&mut world), ["+/a", "+/b"]);
}

#[test]
fn a_watch_that_saw_a_lost_commit_is_told_to_start_again() {
    let mut world = Plan::new(8, [zone("/", &[A, B]).asynchronous()]).start();
    watch(&mut world, "/");
    world.inject([Fault::Partition(vec![B])]);
    world.update(A, Update::new().bind("/lost", 1));
    world.inject([Fault::Crash(A), Fault::Heal]);
    world.command(B, Command::promote("/", 1));
    world.update(B, Update::new().bind("/b", 1));
    world.update(B, Update::new().bind("/c", 1));
    world.wait(secs(10));
    assert_eq!(watch_events(&mut world), ["+/lost", "start again"]);
}

#[test]
fn a_watch_cannot_move_between_symmetric_servers_unnoticed() {
    let mut world = Plan::new(8, [zone("/", &[A, B]).symmetric()]).start();
    watch(&mut world, "/");
    world.update(B, Update::new().bind("/b", 1));
    world.inject([Fault::Crash(A)]);
    world.update(B, Update::new().bind("/c", 1));
    world.wait(secs(10));
    assert_eq!(watch_events(&mut world), ["+/b", "start again"]);
}

#[test]
fn a_watch_on_bad_links_gets_every_change_once_and_in_order() {
    for seed in 0..20 {
        let links =
            |it: protocol_sim::Config| it.seed(seed).loss(0.2).duplication(0.2).reorder(true);
        let mut world = Plan::new(8, [zone("/", &[A, B]).asynchronous()]).links(links).start();
        world.wait(secs(5));
        let first = world.update(A, Update::new().bind("/first", 0));
        world.command(AGENT, Command::watch(WATCH, name("/"), Some(first)));
        let expected: Vec<_> = (0..100).map(|number| format!("+/{number}")).collect();
        for word in &expected {
            world.update(A, Update::new().bind(&word[1..], 0));
        }
        world.wait(secs(60));
        let mut seen = watch_events(&mut world);
        seen.retain(|word| !["live", "stalled"].contains(&word.as_str()));
        assert_eq!(seen, expected, "seed {seed}");
    }
}

#[test]
fn a_symmetric_server_does_not_reuse_a_revision_after_a_restart() {
    let mut world = Plan::new(8, [zone("/", &[A]).symmetric()]).start();
    let change_and_restart = |world: &mut World, update| {
        world.update(A, update);
        world.compact(A);
        world.inject([Fault::Restart(A)]);
    };
    change_and_restart(&mut world, Update::new().bind("/a", 1));
    watch(&mut world, "/");
    world.inject([Fault::Partition(vec![AGENT])]);
    change_and_restart(&mut world, Update::new().unbind("/a").unwrap().bind("/b", 2));
    world.inject([Fault::Heal]);
    world.wait(secs(10));
    assert_eq!(watch_events(&mut world), ["start again"]);
}

#[test]
fn a_watch_does_not_slip_into_another_zone_of_the_same_server() {
    let zones = [zone("/", &[A]), zone("/eu", &[A])];
    let mut world = Plan::new(8, zones.clone()).start();
    world.update(A, Update::new().bind_to("/eu", zones[1].delegation()).unwrap().bind("/svc", 1));
    world.update(A, Update::new().bind("/eu/svc", 2));
    watch(&mut world, "/svc");
    world.update(A, Update::new().unbind("/svc").unwrap().bind_alias("/svc", "/eu/svc"));
    assert_eq!(watch_events(&mut world), ["start again"]);
}

#[test]
fn a_watch_whose_server_holds_nothing_waits_between_tries() {
    let mut world = Plan::new(8, [zone("/", &[A])]).configure(|_, it| it.servers = vec![B]).start();
    world.command(AGENT, Command::watch(WATCH, name("/"), None));
    world.wait(secs(10));
    assert_eq!(watch_events(&mut world), ["stalled"]);
    assert!((40..100).contains(&world.traffic.take().len()));
}
