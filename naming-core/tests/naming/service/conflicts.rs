//! Concurrent writes in a symmetric zone: what is merged, what wins, and what is listed.

use naming_core::limits::MAX_ATTRIBUTES;
use naming_core::service::{Answer, Conflict, Error, Event, Field, MAX_CONFLICTS, Request, Value};
use naming_core::{Binding, Capabilities, Rights, Update};
use protocol_core::NodeId;
use protocol_sim::Fault;

use super::symmetric::{A, B, C, SERVERS, assert_all_hold, plan};
use super::world::{Built, Plan, World, name, not_found, secs};

/// From `start`, A applies `earlier` and C `later`, neither knowing of the other.
fn race(start: Built, earlier: Built, later: Built) -> World {
    race_in(plan(), start, earlier, later)
}

fn race_in(plan: Plan, start: Built, earlier: Built, later: Built) -> World {
    let mut world = plan.start();
    world.update(A, start);
    world.inject([Fault::Partition(vec![C])]);
    world.update(A, earlier);
    world.update(C, later);
    world.inject([Fault::Heal]);
    world.wait(secs(3));
    world
}

pub(super) fn conflicts_at(
    world: &mut World,
    server: NodeId,
    base: &str,
) -> Result<Vec<Conflict<u32>>, Error> {
    let (mut all, mut next) = (Vec::new(), Some(None));
    while let Some(cursor) = next {
        let request = Request::Conflicts(name(base), cursor);
        let Answer::Conflicts(page) = world.ask(server, request).result? else { panic!() };
        all.extend(page.conflicts);
        next = page.next.map(Some);
    }
    Ok(all)
}

/// Each conflict as `NAME LOST<KEPT`. All servers must list the same.
#[track_caller]
fn listed(world: &mut World) -> Vec<String> {
    let [first, second, third] = SERVERS.map(|server| conflicts_at(world, server, "/").unwrap());
    assert!(first == second && first == third);
    let text = |value: Option<Value<u32>>| match value {
        Some(Value::Binding(Binding::Alias(target))) => target.to_string(),
        Some(Value::Binding(binding)) => format!("{:?}", binding.addresses()),
        Some(Value::Attribute(it)) => format!("{}={}", it.key(), it.text().unwrap()),
        Some(_) => "lease".into(),
        None => "-".into(),
    };
    first.into_iter().map(|it| format!("{} {}<{}", it.name, text(it.lost), text(it.kept))).collect()
}

/// The addresses and attributes of an entry. All servers must show the same.
#[track_caller]
fn shown(world: &World, text: &str) -> String {
    let at = |server| {
        let record = world.directory(server, "/").view(&Rights::READ).entry(text).ok()?;
        let attributes =
            record.attributes.iter().map(|it| format!(" {}={}", it.key(), it.text().unwrap()));
        let lease = if record.expires.is_some() { " leased" } else { "" };
        Some(format!("{:?}{}{lease}", record.addresses(), attributes.collect::<String>()))
    };
    assert!(at(A) == at(B) && at(A) == at(C));
    at(A).unwrap_or("-".into())
}

fn bind(address: u32) -> Built {
    Update::new().rebind("/a", address)
}

fn set(key: &str, value: &str) -> Built {
    Update::new().set_attribute("/a", key, value)
}

fn unbind() -> Built {
    Update::new().unbind_recursive("/a")
}

fn lease(seconds: u64) -> Built {
    Update::new().lease("/a", secs(seconds))
}

fn start() -> Built {
    bind(0)?.set_attribute("/a", "k", "0")
}

#[test]
fn these_races_end_alike_whichever_write_is_later() {
    let unset = |key| Update::new().remove_attribute("/a", key);
    let cases: [(Built, Built, &str, &[&str]); _] = [
        (set("x", "1"), set("y", "2"), "[0] k=0 x=1 y=2", &[]),
        (bind(1), set("k", "1"), "[1] k=1", &[]),
        (bind(1), unset("k"), "[1]", &[]),
        (bind(1), bind(1), "[1] k=0", &[]),
        (set("k", "1"), set("k", "1"), "[0] k=1", &[]),
        (unbind(), unbind(), "-", &[]),
        (unbind(), unset("k"), "-", &[]),
        (unbind(), lease(100), "-", &[]),
        (unbind(), set("x", "1"), "-", &["/a x=1<-"]),
        (unbind(), bind(1), "[1]", &["/a -<[1]"]),
        (lease(100), set("k", "1"), "[0] k=1 leased", &[]),
        (lease(100), bind(1), "[1] k=0", &["/a lease<-"]),
    ];
    for (one, other, entry, conflicts) in cases {
        for (earlier, later) in [(one.clone(), other.clone()), (other, one)] {
            let mut world = race(start(), earlier, later);
            assert_eq!(shown(&world, "/a"), entry);
            assert_eq!(listed(&mut world), conflicts, "{entry}");
        }
    }
}

#[test]
fn the_later_write_wins_and_the_loser_stays_until_its_field_is_written() {
    let both = |address, value| bind(address)?.set_attribute("/a", "k", value);
    let mut world = race(start(), both(1, "1"), both(2, "2"));
    let reports = world.events().into_iter().filter(|(_, event)| {
        matches!(event, Event::Conflict(it) if it.field == Field::Binding && *it.stamp.node() == A)
    });
    assert_eq!(reports.count(), 3);

    world.update(B, set("other", "3"));
    world.compact(B);
    world.inject(SERVERS.map(Fault::Restart));
    world.wait(secs(3600));
    assert_eq!(shown(&world, "/a"), "[2] k=2 other=3");
    assert_eq!(listed(&mut world), ["/a [1]<[2]", "/a k=1<k=2"]);
    // The value that it has already will do.
    world.update(B, set("k", "2"));
    assert_eq!(listed(&mut world), ["/a [1]<[2]"]);
    world.update(A, bind(2));
    assert_eq!(listed(&mut world), [""; 0]);

    let mut world = race(start(), set("k", "1"), Update::new().remove_attribute("/a", "k"));
    assert_eq!((shown(&world, "/a"), listed(&mut world)), ("[0]".into(), vec!["/a k=1<-".into()]));
}

#[test]
fn an_attribute_that_lost_to_a_removal_does_not_show_on_the_next_entry() {
    let mut world = race(start(), unbind(), set("x", "1"));
    assert_eq!(conflicts_at(&mut world, B, "/a").unwrap().len(), 1);
    world.update(B, bind(5));
    assert_eq!((shown(&world, "/a"), listed(&mut world)), ("[5]".into(), vec![]));
    assert_eq!(conflicts_at(&mut world, B, "/typo"), not_found("/typo"));
}

#[test]
fn a_write_that_has_seen_another_wins_however_far_its_clock_is_behind() {
    let mut world = plan().links(|it| it.wall_skew(secs(600))).start();
    for (address, server) in (0..).zip([SERVERS, SERVERS].concat()) {
        world.update(server, bind(address));
        assert_eq!(shown(&world, "/a"), format!("[{address}]"));
    }
    assert!(world.events().iter().any(|(_, event)| matches!(event, Event::ClockAhead { .. })));
    assert_eq!(listed(&mut world), [""; 0]);
}

#[test]
fn a_context_stays_for_a_binding_that_its_removal_had_not_seen() {
    let start = || {
        Update::new().create_context_all("/a/d")?.bind("/a/old", 0)?.set_attribute("/a", "k", "0")
    };
    let new = || Update::new().bind("/a/d/new", 1);
    let alias = || unbind()?.bind_alias("/a", "/b");
    for (earlier, later, lost) in
        [(new(), unbind(), "-"), (unbind(), new(), "-"), (new(), alias(), "/b")]
    {
        let mut world = race(start(), earlier, later);
        assert_all_hold(&world, &["/a", "/a/d", "/a/d/new"]);
        assert_eq!(shown(&world, "/a"), "[]");
        assert_eq!(listed(&mut world), [format!("/a {lost}<[]"), "/a/d -<[]".into()]);

        // A later update changes only what it names.
        world.update(B, Update::new().unbind("/a/d/new"));
        assert_all_hold(&world, &["/a", "/a/d"]);
        world.update(B, set("x", "1"));
        assert_eq!((shown(&world, "/a"), listed(&mut world)), ("[] x=1".into(), vec![]));
    }
    let mut world = race(start(), new(), unbind().and_then(|it| it.bind("/a", 7)));
    assert_eq!((shown(&world, "/a"), listed(&mut world)), ("[7]".into(), vec!["/a/d -<[]".into()]));
}

#[test]
fn a_renewal_outlasts_a_concurrent_change_of_address() {
    let mut world = race(
        start().and_then(|it| it.lease("/a", secs(5))),
        lease(20),
        Update::new().add_address("/a", 1),
    );
    world.wait(secs(10));
    assert_eq!((shown(&world, "/a"), listed(&mut world)), ("[0, 1] k=0 leased".into(), vec![]));
    world.update(B, lease(1));
    world.wait(secs(1));
    assert_eq!(shown(&world, "/a"), "-");
}

#[test]
fn a_leased_binding_takes_its_attributes_along_and_leaves_what_it_hid() {
    let lasting = |address| bind(address)?.set_attribute("/a", "k", "1");
    let leased = |seconds| {
        let attributes = bind(2)?.set_attribute("/a", "k", "2")?.set_attribute("/a", "l", "2")?;
        attributes.lease("/a", secs(seconds))
    };
    let race = |earlier, later| race(Update::new().bind("/b", 0), earlier, later);
    for address in [1, 2] {
        let mut world = race(lasting(address), leased(60));
        assert_eq!(shown(&world, "/a"), "[2] k=2 l=2 leased");
        world.update(C, lease(60));
        world.update(C, unbind());
        assert_eq!((shown(&world, "/a"), listed(&mut world)), (format!("[{address}] k=1"), vec![]));
    }
    for mut world in [race(lasting(1), leased(1)), race(leased(1), lasting(1))] {
        assert_eq!((shown(&world, "/a"), listed(&mut world)), ("[1] k=1".into(), vec![]));
        world.update(B, bind(3));
        assert_eq!(shown(&world, "/a"), "[3] k=1");
    }
    let mut world = race(leased(60), lasting(1));
    assert_eq!(listed(&mut world), ["/a [2]<[1]", "/a k=2<k=1", "/a l=2<-"]);
}

#[test]
fn the_binding_of_a_context_is_settled_by_writing_it_again() {
    let below = || Update::new().create_context_all("/a")?.bind("/a/x", 0);
    let start = || Update::new().bind("/b", 0);
    let mut world = race(start(), below(), bind(1));
    assert_eq!((shown(&world, "/a"), listed(&mut world)), ("[1]".into(), vec![]));

    let mut world = race(start(), below(), Update::new().bind_alias("/a", "/b"));
    assert_eq!(listed(&mut world), ["/a /b<[]"]);
    world.update(B, Update::new().overwrite("/a", Binding::Context(vec![])));
    assert_eq!(listed(&mut world), [""; 0]);
    assert_all_hold(&world, &["/a", "/a/x", "/b"]);
}

#[test]
fn attributes_that_only_fit_apart_are_listed_until_there_is_room() {
    let fill = (1..MAX_ATTRIBUTES)
        .try_fold(bind(0).unwrap(), |all, key| all.set_attribute("/a", &key.to_string(), "0"));
    let mut world = race(fill, set("x", "1"), set("y", "2"));
    assert_eq!(listed(&mut world), ["/a 999=0<-"]);
    world.update(B, Update::new().remove_attribute("/a", "1"));
    assert_eq!(listed(&mut world), [""; 0]);
    assert!(shown(&world, "/a").ends_with("999=0 x=1 y=2"));
}

#[test]
fn only_the_newest_losers_are_kept_but_a_binding_outlasts_a_lease_that_hides_it() {
    let flood = |update: Built, address| {
        (0..MAX_CONFLICTS + 5)
            .try_fold(update?, |all, number| all.bind(format!("/n{number:05}"), address))
    };
    let first = |address| bind(address)?.bind("/.revoked", address);
    let leased = first(2).and_then(|it| it.lease("/a", secs(60)));
    let mut world = race(Update::new().bind("/b", 0), flood(first(1), 1), flood(leased, 2));
    world.wait(secs(3));
    let all = listed(&mut world);
    assert_eq!(
        (all.len(), all[..3].join(", ")),
        (MAX_CONFLICTS, "/.revoked [1]<[2], /a [1]<[2], /n00007 [1]<[2]".into())
    );
    world.wait(secs(60));
    assert_eq!(shown(&world, "/a"), "[1]");
}

#[test]
fn a_caller_sees_only_the_conflicts_that_it_may_read() {
    let mut plan = plan();
    plan.guard = Some(|credential, _| {
        let rights = Capabilities::new()
            .grant("/a", Rights::READ)
            .ok()?
            .grant("/b", Rights::RESOLVE)
            .ok()?;
        Some(if credential.as_bytes().is_empty() {
            Box::new(Rights::all())
        } else {
            Box::new(rights)
        })
    });
    let all = |address| bind(address)?.rebind("/b", address)?.rebind("/c", address);
    let mut world = race_in(plan, all(0), all(1), all(2));
    world.credential = naming_core::service::Credential::new("reader");
    assert_eq!(listed(&mut world), ["/a [1]<[2]"]);
    assert_eq!(
        conflicts_at(&mut world, A, "/c"),
        Err(naming_core::Error::Denied { at: name("/c") }.into())
    );
}

#[test]
fn an_empty_context_is_listed_everywhere_once_it_has_lost_its_last_entry() {
    let below = |update: Update<u32>| update.bind("/c/x", 1);
    let mut world = race(
        Ok(Update::new()),
        Update::new().create_context_all("/c").and_then(below),
        Update::new().overwrite("/c", Binding::Context(vec![2])),
    );
    assert_eq!(listed(&mut world), [""; 0]);
    world.update(A, Update::new().unbind("/c/x"));
    assert_eq!(listed(&mut world), ["/c []<[2]"]);
}
